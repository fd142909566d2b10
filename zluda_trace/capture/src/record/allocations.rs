//! Which allocation an address is in.
//!
//! The driver has the last word, but it is too slow to ask about every word of a buffer. So we
//! also note where it has ever put one.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use cuda_abi::driver::{CUmemorytype, CUpointer_attribute as Attribute};

use crate::Call;
use crate::api::{Library, host, input, out};
use crate::format::{Kind, Region};

/// The functions whose first argument receives an address.
const GIVE_ADDRESSES: [&str; 10] = [
    "cuMemAlloc",
    "cuMemHostAlloc",
    "cuMemHostGetDevicePointer_v2",
    "cuMemPoolImportPointer",
    "cuModuleGetGlobal_v2",
    "cuLibraryGetGlobal",
    "cuLibraryGetManaged",
    "cuIpcOpenMemHandle",
    "cuExternalMemoryGetMappedBuffer",
    "cuGraphicsResourceGetMappedPointer_v2",
];

/// The first API's forms of those, whose addresses have 32 bits.
const OBSOLETE: [&str; 2] = ["cuMemAlloc", "cuMemAllocPitch"];

/// Each map takes the start of a range to its end. A copy is cheap.
#[derive(Clone, Default)]
pub struct Allocations {
    /// Some have been freed since.
    seen: Arc<BTreeMap<u64, u64>>,
    /// What `cuMemMap` has mapped now. One array may span several of these.
    mapped: Arc<BTreeMap<u64, u64>>,
}

impl Allocations {
    pub fn is_changed_by(function: &str) -> bool {
        matches!(function, "cuMemMap" | "cuMemUnmap" | "cuMemHostRegister" | "cuMemHostRegister_v2")
            || GIVE_ADDRESSES.iter().any(|prefix| function.starts_with(prefix))
                && !OBSOLETE.contains(&function)
    }

    /// Notes a call that has succeeded, and that changes them.
    pub fn observe(&mut self, driver: Library, call: &Call<'_>) -> Result<()> {
        let (first, second) = (call.arguments[0], call.arguments[1]);
        let range = match call.function {
            "cuMemUnmap" => {
                let gone = first..first + second;
                Arc::make_mut(&mut self.mapped).retain(|start, _| !gone.contains(start));
                return Ok(());
            }
            "cuMemMap" => {
                Arc::make_mut(&mut self.mapped).insert(first, first + second);
                first..first + second
            }
            "cuMemHostRegister" | "cuMemHostRegister_v2" => first..first + second,
            function => {
                // SAFETY: the call has just written an address there, if it was given a place.
                let address = unsafe { host(first) }?;
                match self.find(driver, address) {
                    Some(region) => region.range(),
                    // A graph's allocation does not exist until the graph runs.
                    None if function.ends_with("Async") => address..address + second,
                    None => return Ok(()),
                }
            }
        };
        let seen = Arc::make_mut(&mut self.seen);
        seen.extract_if(range.clone(), |_, _| true).for_each(drop);
        seen.insert(range.start, range.end);
        Ok(())
    }

    /// A quick test that every address in an allocation, or just past one, passes.
    pub fn filter(&self) -> impl Fn(u64) -> bool {
        let lowest = self.seen.keys().next().copied().unwrap_or(u64::MAX);
        let highest = self.seen.values().max().copied().unwrap_or(0);
        move |word| {
            (lowest..=highest).contains(&word)
                && self.seen.range(..=word).next_back().is_some_and(|(_, &end)| word <= end)
        }
    }

    /// The whole allocation that holds `address`.
    pub fn find(&self, driver: Library, address: u64) -> Option<Region> {
        if let Some((mut start, mut end)) = self.mapping(address) {
            while let Some((earlier, _)) = self.mapping(start.wrapping_sub(1)) {
                start = earlier;
            }
            while let Some((_, later)) = self.mapping(end) {
                end = later;
            }
            return Some(Region { address: start, size: end - start, kind: Kind::Device });
        }
        let attributes = [
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values = [0_u64; 5];
        let places = values.each_mut().map(out);
        let words = [attributes.len() as u64, input(&attributes), input(&places), address];
        // SAFETY: there is a word of room for each attribute, and none is larger.
        unsafe { driver.call("cuPointerGetAttributes", &words) }.ok()?;
        let [memory_type, managed, on_host, start, size] = values;
        let kind = match CUmemorytype(memory_type as u32) {
            _ if managed != 0 => Kind::Managed,
            CUmemorytype::CU_MEMORYTYPE_DEVICE => Kind::Device,
            CUmemorytype::CU_MEMORYTYPE_HOST => Kind::Host,
            _ => return None,
        };
        // The GPU may see registered memory at another address than the range's.
        let offsets = [address, on_host].map(|it| it.wrapping_sub(start));
        let offset = offsets.into_iter().find(|&offset| offset < size)?;
        Some(Region { address: address.checked_sub(offset)?, size, kind })
    }

    fn mapping(&self, address: u64) -> Option<(u64, u64)> {
        let (&start, &end) = self.mapped.range(..=address).next_back()?;
        (address < end).then_some((start, end))
    }
}
