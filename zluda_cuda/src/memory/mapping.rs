//! Virtual memory: addresses and physical memory that the program manages apart. Neither belongs to
//! a context. Each mapping is an allocation of the address space.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use cuda_abi::driver::{CUdevice, CUmemAccess_flags as Access, CUmemAllocationProp};
use parking_lot::Mutex;

use super::{ALLOCATIONS, Allocation, Kind, Owner};
use crate::context::{Life, unique_id};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::graph::operation::Declared;
use crate::hip;

/// NVIDIA's, on which programs count. It is a multiple of HIP's.
pub const GRANULARITY: usize = 2 << 20;

/// By start. It is locked while mappings change.
static RESERVATIONS: Mutex<BTreeMap<u64, Reservation>> = Mutex::new(BTreeMap::new());
/// By handle, with the number of releases that each has yet to get.
static HANDLES: Mutex<BTreeMap<u64, (Arc<Physical>, usize)>> = Mutex::new(BTreeMap::new());

struct Reservation {
    range: Range<u64>,
    _hip: hip::Reservation,
}

pub struct Physical {
    pub handle: u64,
    hip: hip::Physical,
    pub device: &'static Device,
    /// Not known of another process's memory.
    size: Option<usize>,
    pub properties: Declared<CUmemAllocationProp>,
}

pub struct Mapping {
    pub physical: Arc<Physical>,
    pub reservation: Range<u64>,
    /// The devices that have any.
    access: Mutex<BTreeMap<CUdevice, Access>>,
}

impl Mapping {
    pub fn access(&self, device: &Device) -> Access {
        self.access.lock().get(&device.ordinal).copied().unwrap_or_default()
    }

    pub(super) fn is_open(&self) -> bool {
        !self.access.lock().is_empty()
    }
}

fn whole_units(start: u64, size: usize) -> Result<Range<u64>> {
    require(
        size > 0 && size.is_multiple_of(GRANULARITY) && start.is_multiple_of(GRANULARITY as u64),
    )?;
    Ok(start..start.checked_add(size as u64).ok_or(Error::INVALID_VALUE)?)
}

pub fn reserve(size: usize, alignment: usize, hint: u64) -> Result<u64> {
    whole_units(hint, size)?;
    require(
        alignment == 0 || alignment.is_power_of_two() && hint.is_multiple_of(alignment as u64),
    )?;
    let alignment = alignment.max(GRANULARITY);
    let padded = size
        .checked_add(alignment)
        .filter(|&it| it <= isize::MAX as usize)
        .ok_or(Error::OUT_OF_MEMORY)?;
    let hip = match hip::Reservation::new(size, alignment, hint)? {
        exact if exact.start.is_multiple_of(alignment as u64) => exact,
        _ => hip::Reservation::new(padded, 0, 0)?,
    };
    let start = hip.start.next_multiple_of(alignment as u64);
    RESERVATIONS.lock().insert(start, Reservation { range: start..start + size as u64, _hip: hip });
    Ok(start)
}

pub fn unreserve(start: u64, size: usize) -> Result {
    let (range, mut reservations) = (whole_units(start, size)?, RESERVATIONS.lock());
    require(
        reservations.get(&start).is_some_and(|it| it.range == range)
            && !super::overlaps(start, size),
    )?;
    reservations.remove(&start);
    Ok(())
}

impl Physical {
    fn register(
        hip: hip::Physical,
        device: &'static Device,
        size: Option<usize>,
        properties: CUmemAllocationProp,
    ) -> u64 {
        Arc::new(Physical {
            handle: unique_id(),
            hip,
            device,
            size,
            properties: Declared(properties),
        })
        .retain()
    }

    pub fn create(
        device: &'static Device,
        size: usize,
        properties: CUmemAllocationProp,
    ) -> Result<u64> {
        whole_units(0, size)?;
        if size > device.properties.totalGlobalMem {
            return Err(Error::OUT_OF_MEMORY);
        }
        device.bind()?;
        let is_shareable = properties.requestedHandleTypes.0 != 0;
        let hip = device
            .with_all_memory(|| hip::Physical::new(device.hip_ordinal, size, is_shareable))?;
        Ok(Self::register(hip, device, Some(size), properties))
    }

    /// Another process's memory, which is taken to be on `device`.
    pub fn import(
        descriptor: c_int,
        device: &'static Device,
        properties: CUmemAllocationProp,
    ) -> Result<u64> {
        device.bind()?;
        Ok(Self::register(hip::Physical::import(descriptor)?, device, None, properties))
    }

    pub fn export(&self) -> Result<c_int> {
        require(self.properties.0.requestedHandleTypes.0 != 0)?;
        self.hip.export()
    }

    pub fn get(handle: u64) -> Result<Arc<Self>> {
        HANDLES.lock().get(&handle).map(|(it, _)| it.clone()).ok_or(Error::INVALID_VALUE)
    }

    pub fn retain(self: &Arc<Self>) -> u64 {
        HANDLES.lock().entry(self.handle).or_insert((self.clone(), 0)).1 += 1;
        self.handle
    }

    /// The memory itself stays while it is mapped.
    pub fn release(self: Arc<Self>) {
        let is_last = |_: &_, (_, count): &mut (_, usize)| {
            *count -= 1;
            *count == 0
        };
        HANDLES.lock().extract_if(self.handle..=self.handle, is_last).for_each(drop);
    }

    pub fn map(self: Arc<Self>, start: u64, size: usize) -> Result {
        let (range, reservations) = (whole_units(start, size)?, RESERVATIONS.lock());
        // CUDA maps only whole pieces too.
        if self.size.is_some_and(|whole| whole != size) {
            return Err(Error::NOT_SUPPORTED);
        }
        let reservation = around(&reservations, &range)?;
        require(!super::overlaps(start, size))?;
        self.device.bind()?;
        // SAFETY: the range is free. The allocation drops its memory before its owner, and a reservation
        // with a mapping in it is not freed.
        let memory = unsafe { self.hip.map(start, size) }?;
        let mapping = Mapping { physical: self, reservation, access: Mutex::default() };
        super::adopt(Owner::Mapping(mapping), Arc::new(memory), Kind::Device, size, false);
        Ok(())
    }
}

fn around(reservations: &BTreeMap<u64, Reservation>, range: &Range<u64>) -> Result<Range<u64>> {
    let below = reservations.range(..=range.start).next_back().map(|(_, it)| it.range.clone());
    below.filter(|it| range.end <= it.end).ok_or(Error::INVALID_VALUE)
}

/// The mappings within `range`, which must be reserved and cut through none.
fn mappings_in(
    reservations: &BTreeMap<u64, Reservation>,
    range: Range<u64>,
) -> Result<Vec<Arc<Allocation>>> {
    around(reservations, &range).or_else(|_| {
        // Reservations that follow each other count as one.
        let is_covered = (range.clone().step_by(GRANULARITY))
            .all(|unit| around(reservations, &(unit..unit + 1)).is_ok());
        require(is_covered).map(|()| range.clone())
    })?;
    require(
        [range.start, range.end]
            .iter()
            .all(|&edge| super::find(edge).is_none_or(|it| it.offset == 0)),
    )?;
    Ok(ALLOCATIONS.read().range(range).map(|(_, it)| it.clone()).collect())
}

pub fn unmap(start: u64, size: usize) -> Result {
    // Queued work may still use the memory. A fault in that work is for other calls to report.
    let _ = Life::current().map(|life| life.synchronize());
    let reservations = RESERVATIONS.lock();
    mappings_in(&reservations, whole_units(start, size)?)?
        .iter()
        .try_for_each(|it| super::forget(it).map(drop))
}

pub fn set_access(start: u64, size: usize, wishes: &[(&Device, Access)]) -> Result {
    let reservations = RESERVATIONS.lock();
    let allocations = mappings_in(&reservations, whole_units(start, size)?)?;
    require(allocations.iter().map(|it| it.size).sum::<usize>() == size)?;
    for allocation in allocations {
        let mapping = allocation.mapping().ok_or(Error::INVALID_VALUE)?;
        for &(device, flags) in wishes {
            if !device.is_or_reaches(mapping.physical.device)? {
                return Err(Error::INVALID_DEVICE);
            }
            hip::set_access(allocation.address(), allocation.size, device.hip_ordinal, flags.0)?;
            let mut access = mapping.access.lock();
            access.insert(device.ordinal, flags);
            access.retain(|_, flags| *flags != Access::CU_MEM_ACCESS_FLAGS_PROT_NONE);
        }
    }
    Ok(())
}
