//! Hints on managed memory.

use cuda_abi::driver::{CUmem_range_attribute as Attribute, CUmemLocationType as Place, *};

use super::{array, each_run};
use crate::context::Life;
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::graph::capture;
use crate::memory::advice::{HOST, Pages, Summary};
use crate::memory::{self, Kind};
use crate::stream::{self, Stream};

/// `CU_DEVICE_INVALID`.
pub(super) const NO_DEVICE: CUdevice = -2;

/// The host counts as one place, whatever its NUMA nodes.
fn ordinal(location: CUmemLocation) -> Result<CUdevice> {
    match location.type_ {
        Place::CU_MEM_LOCATION_TYPE_DEVICE => Device::get(location.id).map(|it| it.ordinal),
        Place::CU_MEM_LOCATION_TYPE_HOST
        | Place::CU_MEM_LOCATION_TYPE_HOST_NUMA
        | Place::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(HOST),
        _ => Err(Error::INVALID_VALUE),
    }
}

fn location(ordinal: Option<CUdevice>) -> CUmemLocation {
    let type_ = match ordinal {
        None => Place::CU_MEM_LOCATION_TYPE_INVALID,
        Some(HOST) => Place::CU_MEM_LOCATION_TYPE_HOST,
        Some(_) => Place::CU_MEM_LOCATION_TYPE_DEVICE,
    };
    CUmemLocation { type_, id: ordinal.unwrap_or(NO_DEVICE) }
}

pub fn cuMemAdvise_v2(
    address: CUdeviceptr,
    size: usize,
    advice: CUmem_advise,
    location: CUmemLocation,
) -> Result {
    Life::current()?;
    let names_a_place = advice.0 > CUmem_advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY.0
        && advice != CUmem_advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION;
    let place = match ordinal(location) {
        Err(Error::INVALID_DEVICE) if !names_a_place => HOST,
        found => found.or(Err(Error::INVALID_VALUE))?,
    };
    Pages::new(address, size)?.advise(advice, place)
}

pub fn cuMemAdvise(
    address: CUdeviceptr,
    size: usize,
    advice: CUmem_advise,
    device: CUdevice,
) -> Result {
    cuMemAdvise_v2(address, size, advice, location(Some(device)))
}

pub fn cuMemPrefetchAsync_v2(
    address: CUdeviceptr,
    size: usize,
    location: CUmemLocation,
    flags: c_uint,
    stream: CUstream,
) -> Result {
    let stream = Stream::get(stream)?;
    require(flags == 0)?;
    Pages::new(address, size)?.prefetch(ordinal(location)?, &stream)
}

pub fn cuMemPrefetchAsync(
    address: CUdeviceptr,
    size: usize,
    device: CUdevice,
    stream: CUstream,
) -> Result {
    cuMemPrefetchAsync_v2(address, size, location(Some(device)), 0, stream)
}

/// # Safety
/// Both lists must have `count` items.
unsafe fn ranges(
    starts: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    flags: c_ulonglong,
) -> Result<Vec<Pages>> {
    require(count > 0 && flags == 0)?;
    // SAFETY: by this function's contract.
    let (starts, sizes) = unsafe { (array(starts, count)?, array(sizes, count)?) };
    starts.iter().zip(sizes).map(|(&start, &size)| Pages::new(start, size)).collect()
}

pub unsafe fn cuMemPrefetchBatchAsync(
    starts: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    locations: *mut CUmemLocation,
    firsts: *mut usize,
    location_count: usize,
    flags: c_ulonglong,
    stream: CUstream,
) -> Result {
    let stream = Stream::for_batch(stream)?;
    // SAFETY: the program passes lists of the lengths that it states.
    let (ranges, locations) = unsafe {
        (ranges(starts, sizes, count, flags)?, each_run(locations, firsts, location_count, count)?)
    };
    ranges
        .iter()
        .zip(locations)
        .try_for_each(|(pages, location)| pages.prefetch(ordinal(location)?, &stream))
}

/// Discarded pages may hold anything, so they may as well keep what they hold.
pub use cuMemPrefetchBatchAsync as cuMemDiscardAndPrefetchBatchAsync;

pub unsafe fn cuMemDiscardBatchAsync(
    starts: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    flags: c_ulonglong,
    stream: CUstream,
) -> Result {
    Stream::for_batch(stream)?;
    // SAFETY: the program passes lists of `count`.
    unsafe { ranges(starts, sizes, count, flags) }.map(drop)
}

/// The host and every stream may use managed memory at any time, so there is nothing to change.
pub fn cuStreamAttachMemAsync(
    stream: CUstream,
    address: CUdeviceptr,
    size: usize,
    flags: c_uint,
) -> Result {
    let (stream, allocation, flags) =
        (Stream::get(stream)?, memory::starting_at(address)?, CUmemAttach_flags(flags));
    require(
        allocation.kind == Kind::Managed
            && [0, allocation.size].contains(&size)
            && flags.name().is_some(),
    )?;
    require(
        flags != CUmemAttach_flags::CU_MEM_ATTACH_SINGLE
            || stream.queue.kind != stream::Kind::Legacy,
    )?;
    capture::refuse(&stream)
}

/// # Safety
/// `out` must be null or have room for `size` bytes.
unsafe fn write(summary: &Summary, attribute: Attribute, out: *mut c_void, size: usize) -> Result {
    let (preferred, prefetched) = (location(summary.preferred), location(summary.prefetched));
    let values = match attribute {
        Attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => &summary.accessed_by[..],
        _ if size != 4 => return Err(Error::INVALID_VALUE),
        Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => &[summary.is_read_mostly.into()],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION
        | Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => &[preferred.id],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => &[preferred.type_.0 as c_int],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION
        | Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => &[prefetched.id],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => {
            &[prefetched.type_.0 as c_int]
        }
        _ => return Err(Error::INVALID_VALUE),
    };
    require(!out.is_null() && size > 0 && size.is_multiple_of(4))?;
    for index in 0..size / 4 {
        // SAFETY: by this function's contract.
        unsafe {
            out.cast::<c_int>().add(index).write_unaligned(*values.get(index).unwrap_or(&NO_DEVICE))
        };
    }
    Ok(())
}

pub unsafe fn cuMemRangeGetAttribute(
    mut out: *mut c_void,
    mut room: usize,
    mut attribute: Attribute,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    // SAFETY: these are lists of one.
    unsafe { cuMemRangeGetAttributes(&mut out, &mut room, &mut attribute, 1, address, size) }
}

pub unsafe fn cuMemRangeGetAttributes(
    outs: *mut *mut c_void,
    rooms: *mut usize,
    attributes: *mut Attribute,
    count: usize,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    crate::driver::ensure_running()?;
    let summary = Pages::new(address, size)?.summary();
    // SAFETY: the program passes three lists of `count`, and as much room for each value as it says.
    unsafe {
        let places = array(outs, count)?.iter().zip(array(rooms, count)?);
        array(attributes, count)?
            .iter()
            .zip(places)
            .try_for_each(|(&it, (&out, &room))| write(&summary, it, out, room))
    }
}
