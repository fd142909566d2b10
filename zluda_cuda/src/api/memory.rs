//! Allocating and freeing device, managed and host memory.

use std::ptr;

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::attributes::PITCH_ALIGNMENT;
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::graph::{self, capture};
use crate::memory::{self, Kind, Owner, Place, sharing};
use crate::{driver, hip};

fn allocate(address: &Out<CUdeviceptr>, kind: Kind, size: usize) -> Result {
    let life = Life::for_unsafe_call()?;
    address.require()?;
    require(size > 0)?;
    Ok(address.set(memory::allocate(&life, kind, size, false)?)?)
}

pub fn cuMemAlloc_v2(address: Out<CUdeviceptr>, size: usize) -> Result {
    allocate(&address, Kind::Device, size)
}

pub fn cuMemAllocPitch_v2(
    address: Out<CUdeviceptr>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: c_uint,
) -> Result {
    driver::ensure_running()?;
    require(matches!(element_size, 4 | 8 | 16))?;
    let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OUT_OF_MEMORY)?;
    pitch.set(row)?;
    allocate(&address, Kind::Device, row.saturating_mul(height))
}

pub fn cuMemAllocManaged(address: Out<CUdeviceptr>, size: usize, flags: c_uint) -> Result {
    use CUmemAttach_flags as Attach;
    driver::ensure_running()?;
    require(matches!(Attach(flags), Attach::CU_MEM_ATTACH_GLOBAL | Attach::CU_MEM_ATTACH_HOST))?;
    allocate(&address, Kind::Managed, size)
}

pub fn cuMemFree_v2(address: CUdeviceptr) -> Result {
    driver::ensure_running().and_then(|()| capture::refuse_unsafe_call())?;
    if address == 0 {
        return Ok(());
    }
    if let Some(block) = graph::memory::free(address) {
        return block.map(drop);
    }
    memory::free(address, |it| !it.is_host_memory() && !it.is_variable)
        .or_else(|error| sharing::close(address, true).or(Err(error)))
}

pub fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Result {
    Life::current()?;
    let (free_bytes, total_bytes) = hip::free_and_total()?;
    free.set_if_wanted(free_bytes);
    total.set_if_wanted(total_bytes);
    Ok(())
}

pub fn cuMemGetAddressRange_v2(
    start: Out<CUdeviceptr>,
    size: Out<usize>,
    address: CUdeviceptr,
) -> Result {
    Life::current()?;
    let place = memory::find(address).ok_or(Error::NOT_FOUND)?;
    start.set_if_wanted(address - place.offset);
    size.set_if_wanted(place.allocation.size);
    Ok(())
}

pub fn cuMemHostAlloc(pointer: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
    let life = Life::for_unsafe_call()?;
    pointer.require()?;
    require(
        flags
            & !(CU_MEMHOSTALLOC_PORTABLE
                | CU_MEMHOSTALLOC_DEVICEMAP
                | CU_MEMHOSTALLOC_WRITECOMBINED)
            == 0,
    )?;
    let address =
        if size == 0 { 0 } else { memory::allocate(&life, Kind::Pinned(flags), size, false)? };
    Ok(pointer.set(ptr::with_exposed_provenance_mut(address as usize))?)
}

pub fn cuMemAllocHost_v2(pointer: Out<*mut c_void>, size: usize) -> Result {
    cuMemHostAlloc(pointer, size, 0)
}

pub fn cuMemFreeHost(pointer: *mut c_void) -> Result {
    driver::ensure_running().and_then(|()| capture::refuse_unsafe_call())?;
    if pointer.is_null() {
        return Ok(());
    }
    memory::free(pointer.addr() as u64, |it| matches!(it.kind, Kind::Pinned(_)))
}

pub unsafe fn cuMemHostRegister_v2(pointer: *mut c_void, size: usize, flags: c_uint) -> Result {
    let life = Life::for_unsafe_call()?;
    require(!pointer.is_null() && size > 0 && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY)?;
    if flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY) != 0 {
        return Err(Error::unsupported("cuMemHostRegister of read-only or I/O memory"));
    }
    if memory::overlaps(pointer.addr() as u64, size) {
        return Err(Error::ALREADY_REGISTERED);
    }
    // SAFETY: the program keeps the range mapped until it unregisters it.
    let (registered, mapped) = unsafe { hip::Memory::registered(pointer, size) }?;
    memory::adopt(Owner::Context(life), registered.into(), Kind::Registered(mapped), size, false);
    Ok(())
}

pub use cuMemHostRegister_v2 as cuMemHostRegister;

pub fn cuMemHostUnregister(pointer: *mut c_void) -> Result {
    driver::ensure_running()?;
    let address = pointer.addr() as u64;
    memory::find(address).ok_or(Error::NOT_REGISTERED)?;
    memory::free(address, |it| matches!(it.kind, Kind::Registered(_)))
}

fn host_place(pointer: *mut c_void) -> Result<Place> {
    Life::current()?;
    memory::find(pointer.addr() as u64)
        .filter(|it| it.allocation.kind != Kind::Device)
        .ok_or(Error::INVALID_VALUE)
}

pub fn cuMemHostGetDevicePointer_v2(
    address: Out<CUdeviceptr>,
    pointer: *mut c_void,
    flags: c_uint,
) -> Result {
    let place = host_place(pointer)?;
    require(flags == 0)?;
    Ok(address.set(place.allocation.device_address() + place.offset)?)
}

/// All host memory is mapped, whether or not that was asked for.
pub fn cuMemHostGetFlags(flags: Out<c_uint>, pointer: *mut c_void) -> Result {
    let asked =
        if let Kind::Pinned(asked) = host_place(pointer)?.allocation.kind { asked } else { 0 };
    Ok(flags.set(asked | CU_MEMHOSTALLOC_DEVICEMAP)?)
}
