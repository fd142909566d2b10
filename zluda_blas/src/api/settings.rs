//! Handles and their settings.

use std::ops::RangeInclusive;

use cuda_abi::cublas::*;
use zluda_common::border::Out;

use crate::error::{Result, require};
use crate::handle::Handle;

/// cuBLAS takes any mode in the low four bits, and one flag above them.
const MATH_MODES: RangeInclusive<u32> = 0..=31;

pub fn cublasCreate_v2(handle: Out<cublasHandle_t>) -> Result {
    handle.require()?;
    Ok(handle.set(Handle::create()?)?)
}

pub fn cublasDestroy_v2(handle: cublasHandle_t) -> Result {
    Handle::destroy(handle)
}

pub fn cublasSetStream_v2(handle: cublasHandle_t, stream: cudaStream_t) -> Result {
    let handle = Handle::get(handle)?;
    let handle = &mut *handle.lock();
    (handle.stream, handle.workspace) = (stream.addr(), (0, 0));
    Ok(())
}

pub fn cublasGetStream_v2(handle: cublasHandle_t, stream: Out<cudaStream_t>) -> Result {
    Ok(stream.set(Handle::get(handle)?.lock().stream())?)
}

pub fn cublasSetPointerMode_v2(handle: cublasHandle_t, mode: cublasPointerMode_t) -> Result {
    let handle = Handle::get(handle)?;
    require(mode.name().is_some(), "mode")?;
    handle.lock().pointer_mode = mode;
    Ok(())
}

pub fn cublasGetPointerMode_v2(handle: cublasHandle_t, mode: Out<cublasPointerMode_t>) -> Result {
    Ok(mode.set(Handle::get(handle)?.lock().pointer_mode)?)
}

pub fn cublasSetMathMode(handle: cublasHandle_t, mode: cublasMath_t) -> Result {
    let handle = Handle::get(handle)?;
    require(MATH_MODES.contains(&mode.0), "mode")?;
    handle.lock().math_mode = mode;
    Ok(())
}

pub fn cublasGetMathMode(handle: cublasHandle_t, mode: Out<cublasMath_t>) -> Result {
    Ok(mode.set(Handle::get(handle)?.lock().math_mode)?)
}

pub fn cublasSetAtomicsMode(handle: cublasHandle_t, mode: cublasAtomicsMode_t) -> Result {
    let handle = Handle::get(handle)?;
    require(mode.name().is_some(), "mode")?;
    handle.lock().atomics_mode = mode;
    Ok(())
}

pub fn cublasGetAtomicsMode(handle: cublasHandle_t, mode: Out<cublasAtomicsMode_t>) -> Result {
    Ok(mode.set(Handle::get(handle)?.lock().atomics_mode)?)
}

pub fn cublasSetWorkspace_v2(
    handle: cublasHandle_t,
    workspace: *mut c_void,
    bytes: usize,
) -> Result {
    Handle::get(handle)?.lock().workspace =
        (workspace.addr(), if workspace.is_null() { 0 } else { bytes });
    Ok(())
}

/// It is in no header. cuSOLVER calls it with 1 on each handle that it makes, by its name to say
/// whether cuBLAS's environment variables apply. We read none of those.
pub fn cublasSetEnvironmentMode(handle: cublasHandle_t, _mode: c_int) -> Result {
    Handle::get(handle).map(drop)
}

pub fn cublasSetSmCountTarget(handle: cublasHandle_t, count: c_int) -> Result {
    let handle = Handle::get(handle)?;
    require(count >= 0, "smCountTarget")?;
    handle.lock().multiprocessors = count;
    Ok(())
}

pub fn cublasGetSmCountTarget(handle: cublasHandle_t, count: Out<c_int>) -> Result {
    Ok(count.set(Handle::get(handle)?.lock().multiprocessors)?)
}
