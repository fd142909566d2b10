//! Memory and events that processes share.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::memory::{self, sharing};

pub fn cuIpcGetMemHandle(handle: Out<CUipcMemHandle>, address: CUdeviceptr) -> Result {
    Life::current()?;
    let allocation = memory::find(address).ok_or(Error::INVALID_VALUE)?.allocation;
    require(allocation.may_be_shared())?;
    Ok(handle.set(CUipcMemHandle { reserved: sharing::export(&allocation)? })?)
}

pub fn cuIpcOpenMemHandle_v2(
    address: Out<CUdeviceptr>,
    handle: CUipcMemHandle,
    flags: c_uint,
) -> Result {
    let life = Life::current()?;
    address.require()?;
    require(flags <= CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0)?;
    Ok(address.set(sharing::open(life, handle.reserved, false)?)?)
}

pub use cuIpcOpenMemHandle_v2 as cuIpcOpenMemHandle;

pub fn cuIpcCloseMemHandle(address: CUdeviceptr) -> Result {
    Life::current().and_then(|_| sharing::close(address, false))
}

pub fn cuIpcGetEventHandle(handle: Out<CUipcEventHandle>, event: CUevent) -> Result {
    Ok(handle.set(CUipcEventHandle { reserved: Event::get(event)?.export()? })?)
}

pub fn cuIpcOpenEventHandle(event: Out<CUevent>, handle: CUipcEventHandle) -> Result {
    let life = Life::current()?;
    event.require()?;
    Ok(event.set(Event::import(life, handle.reserved)?.handle())?)
}
