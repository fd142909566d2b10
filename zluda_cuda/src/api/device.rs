//! Devices.

use std::ffi::CStr;

use cuda_abi::driver::*;
use zluda_common::border::Out;
use zluda_common::pci;

use super::write_text;
use crate::device::{CAPABILITY, Device};
use crate::error::{Error, Result};
use crate::{attributes, driver};

pub fn cuDeviceGetCount(count: Out<c_int>) -> Result {
    Ok(count.set(driver::devices()?.len() as c_int)?)
}

pub fn cuDeviceGet(device: Out<CUdevice>, ordinal: c_int) -> Result {
    Ok(device.set(Device::get(ordinal)?.ordinal)?)
}

pub unsafe fn cuDeviceGetName(name: *mut c_char, size: c_int, device: CUdevice) -> Result {
    let device = Device::get(device)?;
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(&device.name, name, size.max(0) as usize) }.map(drop)
}

pub fn cuDeviceGetUuid_v2(uuid: Out<CUuuid>, device: CUdevice) -> Result {
    Ok(uuid.set(CUuuid { bytes: Device::get(device)?.uuid() })?)
}

pub use cuDeviceGetUuid_v2 as cuDeviceGetUuid;

/// The number by which Windows and Direct3D know the adapter.
#[cfg(windows)]
pub unsafe fn cuDeviceGetLuid(
    luid: *mut c_char,
    node_mask: Out<c_uint>,
    device: CUdevice,
) -> Result {
    let properties = &Device::get(device)?.properties;
    crate::error::require(!luid.is_null())?;
    node_mask.set(properties.luidDeviceNodeMask)?;
    // SAFETY: the program's buffer has the eight bytes of a LUID.
    unsafe { luid.cast::<[c_char; 8]>().write(properties.luid) };
    Ok(())
}

pub fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: CUdevice) -> Result {
    Ok(bytes.set(Device::get(device)?.properties.totalGlobalMem)?)
}

pub fn cuDeviceGetAttribute(
    value: Out<c_int>,
    attribute: CUdevice_attribute,
    device: CUdevice,
) -> Result {
    Ok(value.set(attributes::attribute(Device::get(device)?, attribute)?)?)
}

pub fn cuDeviceComputeCapability(major: Out<c_int>, minor: Out<c_int>, device: CUdevice) -> Result {
    Device::get(device)?;
    major.set(CAPABILITY.0)?;
    Ok(minor.set(CAPABILITY.1)?)
}

pub unsafe fn cuDeviceGetPCIBusId(id: *mut c_char, size: c_int, device: CUdevice) -> Result {
    let [domain, bus, slot] = Device::get(device)?.pci_address();
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(&format!("{domain:04X}:{bus:02X}:{slot:02X}.0"), id, size.max(0) as usize) }
        .map(drop)
}

pub fn cuDeviceGetByPCIBusId(device: Out<CUdevice>, id: Option<&CStr>) -> Result {
    let devices = driver::devices()?;
    let address =
        id.and_then(|id| pci::parse_address(id.to_str().ok()?)).ok_or(Error::INVALID_VALUE)?;
    let found =
        devices.iter().find(|it| it.pci_address() == address).ok_or(Error::INVALID_DEVICE)?;
    Ok(device.set(found.ordinal)?)
}

pub fn cuDeviceGetProperties(properties: Out<CUdevprop>, device: CUdevice) -> Result {
    use CUdevice_attribute as Attribute;
    let device = Device::get(device)?;
    let get = |attribute| attributes::attribute(device, attribute);
    Ok(properties.set(CUdevprop {
        maxThreadsPerBlock: attributes::MAX_THREADS_PER_BLOCK as c_int,
        maxThreadsDim: attributes::MAX_BLOCK.map(|size| size as c_int),
        maxGridSize: attributes::MAX_GRID.map(|size| size as c_int),
        sharedMemPerBlock: attributes::DEFAULT_SHARED_BYTES as c_int,
        totalConstantMemory: get(Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: get(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: get(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: get(Attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })?)
}

/// No context can be kept to a part of the GPU.
pub fn cuDeviceGetExecAffinitySupport(
    is_supported: Out<c_int>,
    _kind: CUexecAffinityType,
    device: CUdevice,
) -> Result {
    Device::get(device)?;
    Ok(is_supported.set(0)?)
}
