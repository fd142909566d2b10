//! What the driver knows of an address.

use cuda_abi::driver::{CUpointer_attribute as Attribute, *};

use super::{NO_DEVICE, Value, array};
use crate::context::Context;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::memory::{self, Kind, Owner, Place};

fn of_allocation(attribute: Attribute, Place { allocation, offset }: &Place) -> Result<Value> {
    let (mapping, start) = (allocation.mapping(), allocation.address());
    let range = mapping.map_or(start..start + allocation.size as u64, |it| it.reservation.clone());
    Ok(match attribute {
        Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => Value::Long(match &allocation.owner {
            Owner::Context(life) => life.context().addr() as u64,
            _ => 0,
        }),
        Attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => Value::Long(match &allocation.owner {
            Owner::Pool(pool, _) => pool.handle().addr() as u64,
            _ => 0,
        }),
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
            Value::Word(match allocation.is_host_memory() {
                true => CUmemorytype::CU_MEMORYTYPE_HOST.0,
                false => CUmemorytype::CU_MEMORYTYPE_DEVICE.0,
            })
        }
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => {
            Value::Long(allocation.device_address() + offset)
        }
        Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER if allocation.kind == Kind::Device => {
            Value::Long(0)
        }
        Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => Value::Long(allocation.address() + offset),
        Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => Value::Long(allocation.id),
        Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => {
            Value::Word((allocation.kind == Kind::Managed).into())
        }
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
            Value::Word(allocation.owner.device().ordinal as u32)
        }
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => Value::Long(range.start),
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => Value::Long(range.end - range.start),
        Attribute::CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => Value::Long(allocation.address()),
        Attribute::CU_POINTER_ATTRIBUTE_MAPPING_SIZE => Value::Long(allocation.size as u64),
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => {
            Value::Long(mapping.map_or(allocation.id, |it| it.physical.handle))
        }
        Attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => {
            Value::Word(allocation.is_synchronous().into())
        }
        Attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => {
            Value::Word(allocation.may_be_shared().into())
        }
        Attribute::CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Value::Long(
            mapping.map_or(0, |it| it.physical.properties.0.requestedHandleTypes.0.into()),
        ),
        Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => {
            let device = Context::current().map_or(allocation.owner.device(), |it| it.device);
            Value::Word(
                mapping
                    .map_or(CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE, |it| {
                        it.access(device)
                    })
                    .0,
            )
        }
        Attribute::CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | Attribute::CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Value::Word(0),
        Attribute::CU_POINTER_ATTRIBUTE_MAPPED => Value::Word(1),
        other => return Err(Error::unsupported_constant(other.name())),
    })
}

/// What the list form answers for the program's own memory. `None` leaves the value untouched.
fn of_pageable(attribute: Attribute, address: CUdeviceptr) -> Result<Option<Value>> {
    Ok(Some(match attribute {
        Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => Value::Long(address),
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Value::Word(NO_DEVICE as u32),
        Attribute::CU_POINTER_ATTRIBUTE_CONTEXT
        | Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        | Attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        | Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => Value::Long(0),
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        | Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED
        | Attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
        | Attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
        | Attribute::CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS
        | Attribute::CU_POINTER_ATTRIBUTE_MAPPED => Value::Word(0),
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
        | Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => return Ok(None),
        other => return Err(Error::unsupported_constant(other.name())),
    }))
}

pub unsafe fn cuPointerGetAttribute(
    out: *mut c_void,
    attribute: Attribute,
    address: CUdeviceptr,
) -> Result {
    driver::ensure_running()?;
    let place = memory::find(address).ok_or(Error::INVALID_VALUE)?;
    // SAFETY: the program gives room for the attribute's type.
    unsafe { of_allocation(attribute, &place)?.write(out) }?;
    require(
        attribute != Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER
            || place.allocation.kind != Kind::Device,
    )
}

pub unsafe fn cuPointerSetAttribute(
    value: *const c_void,
    attribute: Attribute,
    address: CUdeviceptr,
) -> Result {
    driver::ensure_running()?;
    let place = memory::find(address).ok_or(Error::INVALID_VALUE)?;
    require(attribute == Attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)?;
    // SAFETY: the program passes a truth, of one byte or more.
    let waits = unsafe { array(value.cast::<u8>(), 1) }?[0] != 0;
    place.allocation.waits.store(waits, std::sync::atomic::Ordering::Relaxed);
    Ok(())
}

pub unsafe fn cuPointerGetAttributes(
    count: c_uint,
    attributes: *mut Attribute,
    outs: *mut *mut c_void,
    address: CUdeviceptr,
) -> Result {
    driver::ensure_running()?;
    // SAFETY: the program passes two arrays of `count`.
    let (attributes, outs) =
        unsafe { (array(attributes, count as usize)?, array(outs, count as usize)?) };
    let place = memory::find(address);
    for (&attribute, &out) in attributes.iter().zip(outs) {
        let value = match &place {
            Some(place) => Some(of_allocation(attribute, place)?),
            None => of_pageable(attribute, address)?,
        };
        if let Some(value) = value {
            // SAFETY: the program gives room for each attribute's type.
            unsafe { value.write(out) }?;
        }
    }
    Ok(())
}
