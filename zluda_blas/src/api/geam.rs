//! Sums and transposes of matrices.

#![expect(clippy::too_many_arguments, reason = "these are cuBLAS's signatures")]

use cuda_abi::cublas::*;
use zluda_gemm::{Element, Sum, Term};

use super::gemm::matrix;
use crate::error::{Result, require};
use crate::handle::Handle;
use crate::product::{read_scalars, transposes};

macro_rules! typed_geam {
    ($name:ident, $type:ty, $element:expr) => {
        #[rustfmt::skip]
        pub unsafe fn $name(
            handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
            m: c_int, n: c_int,
            alpha: *const $type, a: *const $type, lda: c_int,
            beta: *const $type, b: *const $type, ldb: c_int,
            c: *mut $type, ldc: c_int,
        ) -> Result {
            let handle = Handle::get(handle)?;
            let term = |transpose, matrix| Term { factor: 0.0, transpose, matrix };
            let a = term(transposes(transa, "transa")?, matrix(a, lda, 0));
            let b = term(transposes(transb, "transb")?, matrix(b, ldb, 0));
            let sum = Sum { double: $element == Element::F64, m, n, a, b, c: matrix(c, ldc, 0) };
            // SAFETY: the signature gives the scalars' type.
            unsafe { add(&mut handle.lock(), sum, [alpha.cast(), beta.cast()], $element) }
        }
    };
}

typed_geam!(cublasSgeam, f32, Element::F32);
typed_geam!(cublasDgeam, f64, Element::F64);

/// # Safety
/// In host pointer mode, each scalar must be null or point to an `element`.
unsafe fn add(
    handle: &mut Handle,
    mut sum: Sum,
    scalars: [*const c_void; 2],
    element: Element,
) -> Result {
    let Sum { m, n, c, .. } = sum;
    require(m >= 0 && n >= 0, "m or n")?;
    require(c.leading >= m.max(1), "ldc")?;
    for (Term { transpose, matrix, .. }, name) in [(sum.a, "lda"), (sum.b, "ldb")] {
        require(matrix.leading >= if transpose { n } else { m }.max(1), name)?;
        let is_in_place = c.address != 0 && matrix.address == c.address;
        require(!is_in_place || !transpose && matrix.leading == c.leading, "C")?;
    }
    if m == 0 || n == 0 {
        return Ok(());
    }
    let work = handle.context.work_on(handle.stream())?;
    // SAFETY: the contract is the same.
    [sum.a.factor, sum.b.factor] =
        unsafe { read_scalars(&work, handle.pointer_mode, scalars, element) }?;
    let is_there = |term: Term| term.factor == 0.0 || term.matrix.address != 0;
    require(is_there(sum.a) && is_there(sum.b) && c.address != 0, "A, B or C")?;
    Ok(handle.multiplier.add(&work, &sum)?)
}
