//! What the program has said of the pages of managed memory. HIP hears it too, but may pass over it,
//! as it does wherever such memory never leaves the host. So the answers to queries come from here.

use std::collections::BTreeMap;
use std::ops::Range;

use cuda_abi::driver::{CUdevice, CUmem_advise as Advise};
use rangemap::{RangeMap, RangeSet};

use super::{Kind, Place};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::hip;
use crate::stream::Stream;

const PAGE: u64 = 4096;

/// `CU_DEVICE_CPU`, which is HIP's number for the host too.
pub const HOST: CUdevice = -1;

/// By offset in the allocation.
#[derive(Default)]
pub struct Advice {
    read_mostly: RangeSet<u64>,
    preferred: RangeMap<u64, CUdevice>,
    prefetched: RangeMap<u64, CUdevice>,
    accessed_by: BTreeMap<CUdevice, RangeSet<u64>>,
}

/// What holds for every page of a range.
pub struct Summary {
    pub is_read_mostly: bool,
    pub preferred: Option<CUdevice>,
    pub prefetched: Option<CUdevice>,
    /// The devices, and then the host.
    pub accessed_by: Vec<CUdevice>,
}

/// Some bytes of managed memory.
pub struct Pages {
    place: Place,
    size: usize,
}

fn hip_ordinal(location: CUdevice) -> i32 {
    Device::get(location).map_or(HOST, |device| device.hip_ordinal)
}

impl Pages {
    pub fn new(address: u64, size: usize) -> Result<Self> {
        let place = super::find(address).ok_or(Error::INVALID_VALUE)?;
        require(place.allocation.kind == Kind::Managed && size > 0 && place.has_room_for(size))?;
        Ok(Pages { place, size })
    }

    fn address(&self) -> u64 {
        self.place.allocation.address() + self.place.offset
    }

    fn range(&self) -> Range<u64> {
        self.place.offset / PAGE * PAGE
            ..(self.place.offset + self.size as u64).next_multiple_of(PAGE)
    }

    pub fn advise(&self, advise: Advise, location: CUdevice) -> Result {
        let (mut advice, range) = (self.place.allocation.advice.lock(), self.range());
        let advice = advice.get_or_insert_default();
        match advise {
            Advise::CU_MEM_ADVISE_SET_READ_MOSTLY => advice.read_mostly.insert(range),
            Advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY => advice.read_mostly.remove(range),
            Advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
                advice.preferred.insert(range, location)
            }
            Advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => advice.preferred.remove(range),
            Advise::CU_MEM_ADVISE_SET_ACCESSED_BY => {
                advice.accessed_by.entry(location).or_default().insert(range)
            }
            Advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
                advice.accessed_by.entry(location).or_default().remove(range)
            }
            _ => return Err(Error::INVALID_VALUE),
        }
        hip::advise(self.address(), self.size, advise.0, hip_ordinal(location));
        Ok(())
    }

    pub fn prefetch(&self, location: CUdevice, stream: &Stream) -> Result {
        stream.work()?.prefetch(self.address(), self.size, hip_ordinal(location));
        self.place
            .allocation
            .advice
            .lock()
            .get_or_insert_default()
            .prefetched
            .insert(self.range(), location);
        Ok(())
    }

    pub fn summary(&self) -> Summary {
        let (mut advice, range) = (self.place.allocation.advice.lock(), self.range());
        let advice = advice.get_or_insert_default();
        let covers = |set: &RangeSet<u64>| set.gaps(&range).next().is_none();
        let common = |map: &RangeMap<u64, CUdevice>| {
            map.get_key_value(&range.start)
                .filter(|(run, _)| run.end >= range.end)
                .map(|(_, location)| *location)
        };
        let mut accessed_by: Vec<_> =
            advice.accessed_by.iter().filter(|(_, it)| covers(it)).map(|(who, _)| *who).collect();
        accessed_by.sort_by_key(|&who| who == HOST);
        Summary {
            is_read_mostly: covers(&advice.read_mostly),
            preferred: common(&advice.preferred),
            prefetched: common(&advice.prefetched),
            accessed_by,
        }
    }
}
