//! Groups of products, each group a batch of one shape.

use cuda_abi::cublas::{cublasComputeType_t as Compute, *};
use zluda_kernels::Element;

use crate::arguments::{Address, Int, Op, Size};
use crate::error::{Result, require, support};
use crate::handle::Handle;
use crate::product::Call;
use crate::types::Types;

/// The arguments, with an element for each group on the host, or for each product on the device.
struct Groups<N> {
    operations: [*const cublasOperation_t; 2],
    sizes: [*const N; 3],
    scalars: [Address; 2],
    matrices: [(Address, *const N); 3],
    count: N,
    batches: *const N,
}

impl<N: Copy + Into<i64>> Groups<N> {
    /// # Safety
    /// Each array on the host must be null or have an element for each group.
    unsafe fn run(self, handle: cublasHandle_t, types: Result<Types>) -> Result {
        support(
            !Handle::get(handle)?.lock().has_scalars_on_device(),
            "a grouped product in device pointer mode",
        )?;
        let (types, count) = (types?, Size(self.count.into()).narrow("group_count")? as usize);
        let numbers =
            self.sizes.into_iter().chain(self.matrices.map(|it| it.1)).chain([self.batches]);
        let mut arrays =
            numbers.map(<*const N>::is_null).chain(self.operations.map(<*const _>::is_null));
        require(count == 0 || !arrays.any(|is_null| is_null), "an array of sizes or operations")?;
        let calls = || {
            (0..count).scan(0, |first, group| {
                // SAFETY: by this function's contract.
                let number = |array: *const N| unsafe { array.add(group).read() }.into();
                let after = |it: Address, bytes| {
                    Address(if it.0.is_null() { it.0 } else { it.0.wrapping_byte_add(bytes) })
                };
                let call = Call {
                    // SAFETY: by this function's contract.
                    operations: self.operations.map(|it| Op(unsafe { it.add(group).read() })),
                    sizes: self.sizes.map(|it| Size(number(it))),
                    scalars: self.scalars.map(|it| after(it, group * types.scalars.size())),
                    matrices: self.matrices.map(|(list, leading)| {
                        (after(list, *first * size_of::<usize>()), Int(number(leading)), 0)
                    }),
                    is_listed: true,
                    batch: Size(number(self.batches)),
                };
                *first += call.batch.0 as usize;
                Some(call)
            })
        };
        calls().try_for_each(|call| call.shape(types).map(drop))?;
        // SAFETY: the scalars are of the compute type, by cuBLAS's contract.
        calls().try_for_each(|call| unsafe { call.run(handle, Ok(types)) })
    }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmGroupedBatchedEx<N: Copy + Into<i64>>(
    handle: cublasHandle_t, transa: *const cublasOperation_t, transb: *const cublasOperation_t, m: *const N, n: *const N, k: *const N,
    alpha: Address, a: Address, type_a: cudaDataType, lda: *const N, b: Address, type_b: cudaDataType, ldb: *const N,
    beta: Address, c: Address, type_c: cudaDataType, ldc: *const N, count: N, batches: *const N, compute: Compute,
) -> Result {
    let (operations, matrices) = ([transa, transb], [(a, lda), (b, ldb), (c, ldc)]);
    let groups = Groups { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, count, batches };
    // SAFETY: by cuBLAS's contract.
    unsafe { groups.run(handle, Types::named([type_a, type_b, type_c], compute)) }
}

macro_rules! typed {
    ($($name:ident: $element:expr),*) => {$(
        pub unsafe fn $name<N: Copy + Into<i64>>(
            handle: cublasHandle_t, transa: *const cublasOperation_t, transb: *const cublasOperation_t, m: *const N, n: *const N, k: *const N,
            alpha: Address, a: Address, lda: *const N, b: Address, ldb: *const N, beta: Address, c: Address, ldc: *const N, count: N, batches: *const N,
        ) -> Result {
            let (operations, matrices) = ([transa, transb], [(a, lda), (b, ldb), (c, ldc)]);
            // SAFETY: by cuBLAS's contract.
            unsafe { Groups { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, count, batches }.run(handle, Types::all($element)) }
        }
    )*};
}

typed!(cublasSgemmGroupedBatched: Element::F32, cublasDgemmGroupedBatched: Element::F64);

pub use {
    cublasDgemmGroupedBatched as cublasDgemmGroupedBatched_64,
    cublasGemmGroupedBatchedEx as cublasGemmGroupedBatchedEx_64,
    cublasSgemmGroupedBatched as cublasSgemmGroupedBatched_64,
};
