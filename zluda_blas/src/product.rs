//! The path that every GEMM of real numbers takes: cuBLAS's checks, in cuBLAS's order, then one product.

use cuda_abi::cublas::*;
use zluda_gemm::{Layout, Shape};
use zluda_kernels::product::{Operands, Scalar};

use crate::arguments::{Address, Argument, Int, Op, Size, stored_rows};
use crate::error::{Result, require};
use crate::handle::Handle;
use crate::types::{Types, on_device, scalar};

/// A GEMM function's arguments, unchecked.
#[derive(Clone, Copy)]
pub struct Call {
    pub operations: [Op; 2],
    /// `m`, `n` and `k`.
    pub sizes: [Size; 3],
    /// Alpha and beta, on the host or the device as the handle's pointer mode says.
    pub scalars: [Address; 2],
    /// `A`, `B` and `C`, each with its leading dimension and its stride in the batch.
    pub matrices: [(Address, Int, i64); 3],
    /// Whether those are lists of addresses.
    pub is_listed: bool,
    pub batch: Size,
}

impl Call {
    #[inline(always)]
    pub fn shape(&self, Types { input, output, .. }: Types) -> Result<Shape> {
        let Call {
            operations: [transa, transb],
            sizes: [m, n, k],
            matrices: [a, b, c],
            is_listed,
            batch,
            ..
        } = *self;
        transa.check("transa")?;
        transb.check("transb")?;
        let sizes = [m.narrow("m"), n.narrow("n"), k.narrow("k"), batch.narrow("batchCount")];
        let layout =
            |(_, leading, member): (Address, Int, i64), operation: Op, rows, columns, name| {
                require(leading.0 >= stored_rows(operation.0, rows, columns).max(1), name).map(
                    |()| Layout::by_columns(leading.0, member).transposed_if(operation != Op::NONE),
                )
            };
        let [a, b, c] = [
            layout(a, transa, m, k, "lda"),
            layout(b, transb, k, n, "ldb"),
            layout(c, Op::NONE, m, n, "ldc"),
        ];
        let [m, n, k, batch] = sizes;
        let (m, n, k, batch, a, b, c) = (m?, n?, k?, batch?, a?, b?, c?);
        Ok(Shape { input, output, m, n, k, batch, a, b, c, d: c, bias: None, is_listed })
    }

    /// # Safety
    /// In host pointer mode, each scalar must be null or point to a value of the scalars' type.
    pub unsafe fn run(self, handle: cublasHandle_t, types: Result<Types>) -> Result {
        let (handle, types) = (Handle::get(handle)?, types?);
        let mut shape = self.shape(types)?;
        if shape.m == 0 || shape.n == 0 || shape.batch == 0 {
            return Ok(());
        }
        let handle = &mut *handle.lock();
        let work = handle.context.work_on(handle.stream())?;
        // SAFETY: the contract is the same.
        let read = |name, it: Address| unsafe {
            scalar(name, it.0, types.scalars, handle.has_scalars_on_device())
        };
        let (alpha, beta) = (read("alpha", self.scalars[0])?, read("beta", self.scalars[1])?);
        if matches!(alpha, Scalar::Host(0.0)) {
            shape.k = 0;
        }
        if shape.k == 0 && matches!(beta, Scalar::Host(1.0)) {
            return Ok(());
        }
        let [a, b, c] = self.matrices.map(|it| it.0.0);
        let factor = |name, pointer: *mut c_void| {
            if shape.k == 0 { Ok(pointer.addr()) } else { on_device(name, pointer) }
        };
        let operands =
            Operands::new([factor("A", a)?, factor("B", b)?, on_device("C", c)?], alpha, beta);
        Ok(handle.multiplier.multiply(&work, &shape, &operands)?)
    }
}
