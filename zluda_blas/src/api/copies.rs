//! Copies of vectors and matrices between the host and the GPU. They need no handle.

use std::ptr;

use cuda_abi::cublas::cudaStream_t;
use hip_sys::hipMemcpyKind;
use zluda_common::backend::{self, check_hip};
use zluda_common::driver::Context;
use zluda_common::rocm;

use crate::arguments::{Address, Int};
use crate::error::{Error, Result, require};

/// Copies `columns` of `rows` elements. Each end is an address and its leading dimension. With no
/// `stream` it uses the legacy one, and waits.
///
/// # Safety
/// Both ends must be that large, and stay valid until the copy is done.
unsafe fn copy(
    [rows, columns, element]: [i64; 3],
    from: (Address, Int),
    to: (Address, Int),
    stream: Option<cudaStream_t>,
) -> Result {
    require(element > 0, "elemSize")?;
    require(from.1.0 > 0 && to.1.0 > 0, "an increment or a leading dimension")?;
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let bytes = |count: i64| {
        count.checked_mul(element).and_then(|it| usize::try_from(it).ok()).ok_or(Error::Copy)
    };
    let (width, from_pitch, to_pitch) = (bytes(rows)?, bytes(from.1.0)?, bytes(to.1.0)?);
    let (total, height) = (bytes(rows.saturating_mul(columns))?, columns as usize);
    if from_pitch.min(to_pitch) < width {
        return Err(Error::Copy);
    }
    let (context, hip) = (Context::current()?, rocm::hip().map_err(backend::Error::from)?);
    let work = context.work_on(stream.unwrap_or(ptr::null_mut()))?;
    let (kind, on) = (hipMemcpyKind::hipMemcpyDefault, work.hip_stream());
    // SAFETY: by this function's contract, and the stream is live.
    let queued = check_hip(unsafe {
        match from_pitch.max(to_pitch) == width {
            true => hip.hipMemcpyAsync(to.0.0, from.0.0, total, kind, on),
            false => hip
                .hipMemcpy2DAsync(to.0.0, to_pitch, from.0.0, from_pitch, width, height, kind, on),
        }
    });
    let waited = || {
        if stream.is_some() {
            return Ok(());
        }
        // SAFETY: the stream is live.
        check_hip(unsafe { hip.hipStreamSynchronize(on) })
    };
    queued.and_then(|()| waited()).or(Err(Error::Copy))
}

/// Defines the copies of a vector and of a matrix. The addresses tell the direction, so each serves both.
macro_rules! copies {
    ($($suffix:ident)? ($($stream:ident)?) => $on:expr) => { pastey::paste! {
        pub unsafe fn [<cublasSetVector $($suffix)?>](
            n: Int, element: Int, x: Address, incx: Int, y: Address, incy: Int $(, $stream: cudaStream_t)?
        ) -> Result {
            // SAFETY: the contract is the same.
            unsafe { copy([1, n.0, element.0], (x, incx), (y, incy), $on) }
        }

        pub unsafe fn [<cublasSetMatrix $($suffix)?>](
            rows: Int, columns: Int, element: Int, a: Address, lda: Int, b: Address, ldb: Int $(, $stream: cudaStream_t)?
        ) -> Result {
            require(rows.0 >= 0 && columns.0 >= 0, "rows or cols")?;
            // SAFETY: the contract is the same.
            unsafe { copy([rows.0, columns.0, element.0], (a, lda), (b, ldb), $on) }
        }

        copies!(@twins [<cublasSetVector $($suffix)?>] [<cublasGetVector $($suffix)?>]);
        copies!(@twins [<cublasSetMatrix $($suffix)?>] [<cublasGetMatrix $($suffix)?>]);
    }};
    (@twins $set:ident $get:ident) => { pastey::paste! {
        pub use {$set as [<$set _64>], $set as $get, $set as [<$get _64>]};
    }};
}

copies!(() => None);
copies!(Async (stream) => Some(stream));
