//! `C = alpha * op(A) + beta * op(B)`, between any orders and types.

use cuda_abi::cublas::{cublasLtMatrixTransformDescAttributes_t as Setting, *};
use zluda_kernels::pointwise::Function;
use zluda_kernels::{Array, Dims, View};

use super::attributes::Attributes;
use super::handle;
use super::matmul::Matrix;
use crate::error::{Error, Result, require, support};
use crate::types::{element, on_device};

impl Matrix {
    fn view(&self, name: &'static str, pointer: *const c_void) -> Result<View> {
        let element = element(self.data)
            .ok_or_else(|| Error::Unsupported(format!("a transform of {:?}", self.data)))?;
        let dims = Dims::from_iter(self.sizes.map(|it| it as i32));
        let strides = [self.layout.member, self.layout.row, self.layout.column]
            .map(|it| it.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        support(
            dims.span(&strides).max(dims.product()) < 1 << 31,
            "a transform of 2^31 elements or more",
        )?;
        support(!self.is_listed, "a transform of a list of matrices")?;
        Ok(View {
            array: Array { address: on_device(name, pointer)?, element },
            dims,
            strides: Dims::from_iter(strides),
        })
    }
}

#[rustfmt::skip]
pub unsafe fn cublasLtMatrixTransform(
    lt: cublasLtHandle_t, descriptor: cublasLtMatrixTransformDesc_t,
    alpha: *const c_void, a: *const c_void, of_a: cublasLtMatrixLayout_t, beta: *const c_void, b: *const c_void, of_b: cublasLtMatrixLayout_t,
    c: *mut c_void, of_c: cublasLtMatrixLayout_t, stream: cudaStream_t,
) -> Result {
    handle::check(lt)?;
    // SAFETY: the descriptors are cuBLASLt's.
    let (held, result) = unsafe { (Attributes::read(descriptor, "transformDesc")?, Matrix::read(of_c, 0, "Cdesc")?) };
    support(held.get(Setting::CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE.0) == 0, "a transform with scalars on the device")?;
    let scale = element(cudaDataType(held.get(Setting::CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE.0) as u32)).ok_or(Error::Invalid("the scale type"))?;
    if result.sizes.contains(&0) {
        return Ok(());
    }
    let term = |factor, pointer, layout, operation: Setting, [scalar, name, of]: [&'static str; 3]| {
        // SAFETY: the scalar is on the host, and of the scale type.
        let factor = unsafe { scale.read(factor) }.ok_or(Error::Invalid(scalar))?;
        if factor == 0.0 {
            return Ok((0.0, View::default()));
        }
        // SAFETY: the descriptor is cuBLASLt's.
        let matrix = unsafe { Matrix::read(layout, held.get(operation.0), of) }?;
        require(matrix.sizes == result.sizes, of).and(matrix.view(name, pointer)).map(|it| (factor, it))
    };
    let terms = [
        term(alpha, a, of_a, Setting::CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, ["alpha", "A", "Adesc"])?,
        term(beta, b, of_b, Setting::CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, ["beta", "B", "Bdesc"])?,
    ];
    let output = result.view("C", c)?.output();
    handle::on_stream(stream, |multiplier, work| multiplier.kernels.pointwise(work, Function::Add, &terms, output))
}
