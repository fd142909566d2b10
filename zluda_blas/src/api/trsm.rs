//! The triangular solvers.

#![expect(clippy::too_many_arguments, reason = "these are cuBLAS's signatures")]

use cuda_abi::cublas::*;
use zluda_gemm::{Addressing, Element, Matrix, System};

use crate::error::{Error, Result, require};
use crate::handle::Handle;
use crate::product::{read_scalars, transposes};

/// One function, plain or batched, for one element type.
macro_rules! typed_trsm {
    ($name:ident, $type:ty, $element:expr, $a:ty, $b:ty, $addressing:expr $(, $batch:ident)?) => {
        pub unsafe fn $name(
            handle: cublasHandle_t,
            side: cublasSideMode_t,
            uplo: cublasFillMode_t,
            trans: cublasOperation_t,
            diag: cublasDiagType_t,
            m: c_int,
            n: c_int,
            alpha: *const $type,
            a: $a,
            lda: c_int,
            b: $b,
            ldb: c_int,
            $($batch: c_int,)?
        ) -> Result {
            let handle = Handle::get(handle)?;
            require(side.name().is_some(), "side")?;
            let system = System {
                double: $element == Element::F64,
                left: side == cublasSideMode_t::CUBLAS_SIDE_LEFT,
                upper: is_upper(uplo)?,
                transpose: transposes(trans, "trans")?,
                unit_diagonal: diag == cublasDiagType_t::CUBLAS_DIAG_UNIT,
                m,
                n,
                batch: 1 $(* $batch)?,
                alpha: 0.0,
                a: Matrix { address: a.addr(), leading: lda, batch_stride: 0 },
                b: Matrix { address: b.addr(), leading: ldb, batch_stride: 0 },
                addressing: $addressing,
            };
            require(diag.name().is_some(), "diag")?;
            // SAFETY: the signature gives alpha's type.
            unsafe { solve(&mut handle.lock(), system, alpha.cast(), $element) }
        }
    };
}

typed_trsm!(cublasStrsm_v2, f32, Element::F32, *const f32, *mut f32, Addressing::Strided);
typed_trsm!(cublasDtrsm_v2, f64, Element::F64, *const f64, *mut f64, Addressing::Strided);
#[rustfmt::skip]
typed_trsm!(cublasStrsmBatched, f32, Element::F32, *const *const f32, *const *mut f32, Addressing::Listed, batch);
#[rustfmt::skip]
typed_trsm!(cublasDtrsmBatched, f64, Element::F64, *const *const f64, *const *mut f64, Addressing::Listed, batch);

fn is_upper(uplo: cublasFillMode_t) -> Result<bool> {
    match uplo {
        cublasFillMode_t::CUBLAS_FILL_MODE_UPPER => Ok(true),
        cublasFillMode_t::CUBLAS_FILL_MODE_LOWER => Ok(false),
        _ => Err(Error::Invalid("uplo")),
    }
}

/// # Safety
/// In host pointer mode, `alpha` must be null or point to an `element`.
unsafe fn solve(
    handle: &mut Handle,
    system: System,
    alpha: *const c_void,
    element: Element,
) -> Result {
    let System { m, n, batch, a, b, .. } = system;
    for (size, name) in [(m, "m"), (n, "n"), (batch, "batchCount")] {
        require(size >= 0, name)?;
    }
    require(a.leading >= if system.left { m } else { n }.max(1), "lda")?;
    require(b.leading >= m.max(1), "ldb")?;
    if m == 0 || n == 0 || batch == 0 {
        return Ok(());
    }
    let work = handle.context.work_on(handle.stream())?;
    // SAFETY: the contract is the same.
    let [alpha] = unsafe { read_scalars(&work, handle.pointer_mode, [alpha], element) }?;
    require(b.address != 0 && (alpha == 0.0 || a.address != 0), "A or B")?;
    Ok(handle.multiplier.solve(&work, &System { alpha, ..system })?)
}
