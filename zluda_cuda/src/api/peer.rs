//! One GPU's access to another's memory.

use std::sync::Arc;

use cuda_abi::driver::{CUdevice_P2PAttribute as Attribute, *};
use zluda_common::border::Out;

use crate::context::{Context, Life};
use crate::device::Device;
use crate::error::{Error, Result, require};

pub fn cuDeviceCanAccessPeer(can_access: Out<c_int>, device: CUdevice, peer: CUdevice) -> Result {
    let (device, peer) = (Device::get(device)?, Device::get(peer)?);
    Ok(can_access.set(device.reaches(peer)?.into())?)
}

pub fn cuDeviceGetP2PAttribute(
    value: Out<c_int>,
    attribute: Attribute,
    device: CUdevice,
    peer: CUdevice,
) -> Result {
    if Device::get(device)?.ordinal == Device::get(peer)?.ordinal {
        return Err(Error::INVALID_DEVICE);
    }
    match attribute {
        // Arrays are ordinary memory here.
        Attribute::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED
        | Attribute::CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => {
            cuDeviceCanAccessPeer(value, device, peer)
        }
        // All links are PCIe, and we promise no atomics across them.
        other => require(other.name().is_some()).and_then(|()| Ok(value.set(0)?)),
    }
}

fn named(peer: CUcontext) -> Result<Arc<Life>> {
    let context = Some(peer)
        .filter(|it| !it.is_null())
        .ok_or(Error::INVALID_CONTEXT)
        .and_then(Context::get)?;
    context.life().ok_or(Error::INVALID_CONTEXT)
}

pub fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint) -> Result {
    let (life, peer) = (Life::current()?, named(peer)?);
    require(flags == 0)?;
    if !life.device.reaches(peer.device)? {
        return Err(Error(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED));
    }
    life.device.open(peer.device)?;
    life.peers
        .lock()
        .insert(peer.id)
        .then_some(())
        .ok_or(Error(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED))
}

/// HIP's access is for the whole GPU, where other contexts may need it, so it stays.
pub fn cuCtxDisablePeerAccess(peer: CUcontext) -> Result {
    let was_enabled = Life::current()?.peers.lock().remove(&named(peer)?.id);
    was_enabled.then_some(()).ok_or(Error(CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED))
}
