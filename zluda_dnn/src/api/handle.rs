//! Handles and their streams.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;

use crate::error::Result;
use crate::handle::Handle;

pub fn cudnnCreate(handle: Out<cudnnHandle_t>) -> Result {
    handle.require()?;
    Ok(handle.set(Handle::create()?)?)
}

pub fn cudnnDestroy(handle: cudnnHandle_t) -> Result {
    Handle::destroy(handle)
}

pub fn cudnnSetStream(handle: cudnnHandle_t, stream: cudaStream_t) -> Result {
    Handle::get(handle)?.lock().stream = stream.addr();
    Ok(())
}

pub fn cudnnGetStream(handle: cudnnHandle_t, stream: Out<cudaStream_t>) -> Result {
    Ok(stream.set(Handle::get(handle)?.lock().stream())?)
}
