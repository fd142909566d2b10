//! Memory pools, and allocating and freeing in stream order.

use std::sync::Arc;

use cuda_abi::driver::{CUmemPool_attribute as Attribute, *};
use zluda_common::border::Out;

use super::{Value, array};
use crate::device::Device;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::graph::{self, Edge, Graph, capture};
use crate::memory::{self, Kind, Owner};
use crate::pool::{Pool, Reach};
use crate::stream::{Milestone, Stream};

/// Most of these functions call a wrong device an invalid value.
fn device(ordinal: CUdevice) -> Result<&'static Device> {
    driver::ensure_running()?;
    Device::get(ordinal).map_err(|_| Error::INVALID_VALUE)
}

fn device_at(location: Option<&CUmemLocation>) -> Result<&'static Device> {
    driver::ensure_running()?;
    let location = location.ok_or(Error::INVALID_VALUE)?;
    match location.type_ {
        CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE => device(location.id),
        CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST
        | CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST_NUMA => {
            Err(Error::unsupported("a pool of host memory"))
        }
        _ => Err(Error::INVALID_VALUE),
    }
}

pub(super) fn home(
    location: Option<&CUmemLocation>,
    kind: CUmemAllocationType,
) -> Result<&'static Device> {
    if kind == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED {
        return Err(Error::unsupported("a pool of managed memory"));
    }
    let device = device_at(location)?;
    require(kind == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED).map(|()| device)
}

pub fn cuMemPoolCreate(handle: Out<CUmemoryPool>, properties: Option<&CUmemPoolProps>) -> Result {
    driver::ensure_running()?;
    handle.require()?;
    let it = properties.ok_or(Error::INVALID_VALUE)?;
    let device = home(Some(&it.location), it.allocType)?;
    if it.usage != 0 {
        return Err(Error::unsupported("a pool for decompression"));
    }
    let reach = match it.handleTypes {
        CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE => Reach::Private,
        kind => super::ensure_is_descriptor(kind).map(|()| Reach::Shared)?,
    };
    let limit = if it.maxSize == 0 { usize::MAX } else { it.maxSize };
    Ok(handle.set(Pool::create(device, limit, reach).handle())?)
}

pub fn cuMemPoolDestroy(pool: CUmemoryPool) -> Result {
    Pool::get(pool)?.destroy()
}

pub fn cuDeviceGetDefaultMemPool(pool: Out<CUmemoryPool>, device: CUdevice) -> Result {
    Ok(pool.set(Device::get(device)?.default_pool().handle())?)
}

pub fn cuDeviceGetMemPool(pool: Out<CUmemoryPool>, ordinal: CUdevice) -> Result {
    Ok(pool.set(device(ordinal)?.current_pool().handle())?)
}

pub fn cuDeviceSetMemPool(ordinal: CUdevice, pool: CUmemoryPool) -> Result {
    device(ordinal)?.set_current_pool(Pool::get(pool)?)
}

pub fn cuMemGetDefaultMemPool(
    pool: Out<CUmemoryPool>,
    location: Option<&CUmemLocation>,
    kind: CUmemAllocationType,
) -> Result {
    cuDeviceGetDefaultMemPool(pool, home(location, kind)?.ordinal)
}

pub fn cuMemGetMemPool(
    pool: Out<CUmemoryPool>,
    location: Option<&CUmemLocation>,
    kind: CUmemAllocationType,
) -> Result {
    cuDeviceGetMemPool(pool, home(location, kind)?.ordinal)
}

pub fn cuMemSetMemPool(
    location: Option<&CUmemLocation>,
    kind: CUmemAllocationType,
    pool: CUmemoryPool,
) -> Result {
    cuDeviceSetMemPool(home(location, kind)?.ordinal, pool)
}

pub unsafe fn cuMemPoolGetAttribute(
    pool: CUmemoryPool,
    attribute: Attribute,
    value: *mut c_void,
) -> Result {
    let pool = Pool::get(pool)?;
    let switch = |is_on: bool| Value::Word(is_on.into());
    let size = |bytes: usize| Value::Long(bytes as u64);
    let stock = pool.stock.lock();
    let answer = match attribute {
        Attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => {
            switch(stock.may_follow_events)
        }
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => switch(stock.is_opportunistic),
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
            switch(stock.may_add_dependencies)
        }
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => size(stock.threshold),
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => size(stock.reserved.now),
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => size(stock.reserved.highest),
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT => size(stock.used.now),
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH => size(stock.used.highest),
        _ => return Err(Error::INVALID_VALUE),
    };
    // SAFETY: the program gives room for the attribute's type.
    unsafe { answer.write(value) }
}

pub unsafe fn cuMemPoolSetAttribute(
    pool: CUmemoryPool,
    attribute: Attribute,
    value: *mut c_void,
) -> Result {
    let pool = Pool::get(pool)?;
    require(!value.is_null())?;
    // SAFETY: the program passes the attribute's type, which is an `int` for a switch.
    let is_on = || unsafe { value.cast::<c_int>().read_unaligned() } != 0;
    // SAFETY: as above; a size has 64 bits.
    let size = || unsafe { value.cast::<u64>().read_unaligned() } as usize;
    let stock = || pool.stock.lock();
    match attribute {
        Attribute::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => {
            stock().may_follow_events = is_on()
        }
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => stock().is_opportunistic = is_on(),
        Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
            stock().may_add_dependencies = is_on()
        }
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.set_threshold(size()),
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if size() == 0 => stock().reserved.reset(),
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH if size() == 0 => stock().used.reset(),
        _ => return Err(Error::INVALID_VALUE),
    }
    Ok(())
}

pub fn cuMemPoolGetAccess(
    flags: Out<CUmemAccess_flags>,
    pool: CUmemoryPool,
    location: Option<&CUmemLocation>,
) -> Result {
    Ok(flags.set(match Pool::get(pool)?.is_open_to(device_at(location)?) {
        true => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        false => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE,
    })?)
}

pub unsafe fn cuMemPoolSetAccess(
    pool: CUmemoryPool,
    wishes: *const CUmemAccessDesc,
    count: usize,
) -> Result {
    let pool = Pool::get(pool)?;
    require(count > 0)?;
    // SAFETY: the program passes as many as it says.
    for CUmemAccessDesc { location, flags } in unsafe { array(wishes, count) }? {
        // NVIDIA's driver lacks these too.
        if location.type_ != CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE
            || *flags == CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ
        {
            return Err(Error::NOT_SUPPORTED);
        }
        let device = Device::get(location.id)?;
        require(flags.name().is_some())?;
        pool.open_to(device, flags.0 != 0)?;
    }
    Ok(())
}

pub fn cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize) -> Result {
    let pool = Pool::get(pool)?;
    pool.device.bind()?;
    pool.trim(keep);
    Ok(())
}

/// In a capture, the memory is the graph's and not the pool's.
fn allocate(address: &Out<CUdeviceptr>, size: usize, pool: &Arc<Pool>, stream: &Stream) -> Result {
    address.set(0)?;
    let as_node = |graph: &Arc<Graph>, last: &[Edge]| {
        let (allocType, location) =
            (CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED, pool.device.location());
        let properties = CUmemPoolProps { allocType, location, ..Default::default() };
        let (node, start) = graph.add_allocation(last, pool.device, size, properties)?;
        address.set_if_wanted(start);
        Ok(node)
    };
    if size == 0 || capture::extend(stream, as_node)? {
        return Ok(());
    }
    capture::refuse(stream).and_then(|()| capture::refuse_unsafe_call())?;
    Ok(address.set(pool.allocate(size, Some(stream))?)?)
}

pub fn cuMemAllocAsync(address: Out<CUdeviceptr>, size: usize, stream: CUstream) -> Result {
    let stream = Stream::get(stream)?;
    allocate(&address, size, &stream.life.device.current_pool(), &stream)
}

pub fn cuMemAllocFromPoolAsync(
    address: Out<CUdeviceptr>,
    size: usize,
    pool: CUmemoryPool,
    stream: CUstream,
) -> Result {
    let (stream, pool) = (Stream::get(stream)?, Pool::get(pool)?);
    allocate(&address, size, &pool, &stream)
}

pub fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream) -> Result {
    let stream = Stream::get(stream)?;
    if address == 0 || capture::extend(&stream, |graph, last| graph.add_free(last, address))? {
        return Ok(());
    }
    if let Some(block) = graph::memory::free(address) {
        Milestone::now(&stream)?.keep_until_passed(block?);
        return Ok(());
    }
    let allocation = memory::starting_at(address)?;
    match (&allocation.owner, allocation.kind) {
        (Owner::Pool(pool, capacity), _) => pool.free(&allocation, *capacity, Some(&stream)),
        // As NVIDIA's driver answers.
        (_, Kind::Managed) => Err(Error::NOT_SUPPORTED),
        _ => stream.synchronize().and_then(|()| super::cuMemFree_v2(address)),
    }
}
