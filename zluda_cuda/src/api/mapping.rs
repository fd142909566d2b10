//! Virtual memory.

use cuda_abi::driver::{CUmemAllocationHandleType as HandleType, *};
use zluda_common::border::Out;

use super::{Value, array};
use crate::context::Context;
use crate::device::Device;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::memory;
use crate::memory::mapping::{self, GRANULARITY, Mapping, Physical};

type Handle = CUmemGenericAllocationHandle;

fn device_at(location: &CUmemLocation) -> Result<&'static Device> {
    match location.type_ {
        CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE => Device::get(location.id),
        CUmemLocationType::CU_MEM_LOCATION_TYPE_INVALID => Err(Error::INVALID_VALUE),
        _ => Err(Error::unsupported("virtual memory on the host")),
    }
}

pub(super) fn ensure_is_descriptor(kind: HandleType) -> Result {
    match kind {
        HandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR if cfg!(unix) => Ok(()),
        HandleType::CU_MEM_HANDLE_TYPE_NONE => Err(Error::INVALID_VALUE),
        other => Err(Error::unsupported_constant(other.name())),
    }
}

/// Compression and RDMA are only wishes.
fn home(
    properties: Option<&CUmemAllocationProp>,
) -> Result<(&'static Device, CUmemAllocationProp)> {
    driver::ensure_running()?;
    let it = *properties.ok_or(Error::INVALID_VALUE)?;
    require(it.type_ == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED)?;
    if it.requestedHandleTypes != HandleType::CU_MEM_HANDLE_TYPE_NONE {
        ensure_is_descriptor(it.requestedHandleTypes)?;
    }
    Ok((device_at(&it.location)?, it))
}

fn physical(handle: Handle) -> Result<std::sync::Arc<Physical>> {
    driver::ensure_running().and_then(|()| Physical::get(handle))
}

fn with_mapping<T>(address: u64, visit: impl FnOnce(&Mapping) -> T) -> Result<T> {
    driver::ensure_running()?;
    memory::find(address)
        .and_then(|it| it.allocation.mapping().map(visit))
        .ok_or(Error::INVALID_VALUE)
}

pub fn cuMemGetAllocationGranularity(
    granularity: Out<usize>,
    properties: Option<&CUmemAllocationProp>,
    which: CUmemAllocationGranularity_flags,
) -> Result {
    home(properties).and(require(which.name().is_some()))?;
    Ok(granularity.set(GRANULARITY)?)
}

pub fn cuMemAddressReserve(
    start: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: CUdeviceptr,
    flags: c_ulonglong,
) -> Result {
    driver::ensure_running()?;
    start.require()?;
    require(flags == 0)?;
    Ok(start.set(mapping::reserve(size, alignment, hint)?)?)
}

pub fn cuMemAddressFree(start: CUdeviceptr, size: usize) -> Result {
    driver::ensure_running().and_then(|()| mapping::unreserve(start, size))
}

pub fn cuMemCreate(
    handle: Out<Handle>,
    size: usize,
    properties: Option<&CUmemAllocationProp>,
    flags: c_ulonglong,
) -> Result {
    let (device, properties) = home(properties)?;
    handle.require()?;
    require(flags == 0)?;
    Ok(handle.set(Physical::create(device, size, properties)?)?)
}

pub fn cuMemRelease(handle: Handle) -> Result {
    physical(handle).map(Physical::release)
}

pub fn cuMemRetainAllocationHandle(handle: Out<Handle>, address: *mut c_void) -> Result {
    let physical = with_mapping(address.addr() as u64, |it| it.physical.clone())?;
    handle.require()?;
    Ok(handle.set(physical.retain())?)
}

pub fn cuMemGetAllocationPropertiesFromHandle(
    properties: Out<CUmemAllocationProp>,
    handle: Handle,
) -> Result {
    Ok(properties.set(physical(handle)?.properties.0)?)
}

pub fn cuMemMap(
    start: CUdeviceptr,
    size: usize,
    offset: usize,
    handle: Handle,
    flags: c_ulonglong,
) -> Result {
    let physical = physical(handle)?;
    require(flags == 0)?;
    // As NVIDIA's driver answers.
    if offset == 0 { physical.map(start, size) } else { Err(Error::NOT_SUPPORTED) }
}

pub fn cuMemUnmap(start: CUdeviceptr, size: usize) -> Result {
    driver::ensure_running().and_then(|()| mapping::unmap(start, size))
}

pub unsafe fn cuMemSetAccess(
    start: CUdeviceptr,
    size: usize,
    wishes: *const CUmemAccessDesc,
    count: usize,
) -> Result {
    driver::ensure_running()?;
    require(count > 0)?;
    let wish = |it: &CUmemAccessDesc| {
        require(it.flags.0 <= 3 && it.flags.name().is_some())
            .and(Ok((device_at(&it.location)?, it.flags)))
    };
    // SAFETY: the program passes as many as it says.
    let wishes = unsafe { array(wishes, count) }?.iter().map(wish).collect::<Result<Vec<_>>>()?;
    mapping::set_access(start, size, &wishes)
}

pub fn cuMemGetAccess(
    flags: Out<c_ulonglong>,
    location: Option<&CUmemLocation>,
    address: CUdeviceptr,
) -> Result {
    driver::ensure_running()?;
    let device = device_at(location.ok_or(Error::INVALID_VALUE)?)?;
    Ok(flags.set(with_mapping(address, |it| it.access(device).0.into())?)?)
}

pub unsafe fn cuMemExportToShareableHandle(
    descriptor: *mut c_void,
    handle: Handle,
    kind: HandleType,
    flags: c_ulonglong,
) -> Result {
    let physical = physical(handle)?;
    require(flags == 0 && !descriptor.is_null()).and_then(|()| ensure_is_descriptor(kind))?;
    // SAFETY: the program gives room for an `int`.
    unsafe { Value::Word(physical.export()? as u32).write(descriptor) }
}

/// HIP does not say whose the memory is, so it is taken to be the current device's.
pub fn cuMemImportFromShareableHandle(
    handle: Out<Handle>,
    descriptor: *mut c_void,
    kind: HandleType,
) -> Result {
    let device = Context::current().map(|it| it.device).or_else(|_| Device::get(0))?;
    handle.require()?;
    ensure_is_descriptor(kind)?;
    let properties = CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location: device.location(),
        ..Default::default()
    };
    Ok(handle.set(Physical::import(descriptor.addr() as c_int, device, properties)?)?)
}
