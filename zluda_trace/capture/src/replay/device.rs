//! The device memory of one replayed call, and where each captured address has moved to.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;

use anyhow::{Context, Result, ensure};
use cuda_abi::driver::{CU_MEMHOSTALLOC_DEVICEMAP, CUmemAttach_flags};

use super::Memory;
use crate::api::{Library, Owned, input, out};
use crate::format::{Kind, Region};

/// What CUDA aligns allocations to. Addresses keep their remainder, as kernels choose paths by it.
const ALIGNMENT: u64 = 256;

pub struct Device<'a> {
    library: Library,
    handles: &'a mut HashMap<&'static str, Owned>,
    regions: &'a [Region],
    /// Where each region is now.
    places: Vec<u64>,
    allocations: Vec<Owned>,
}

/// The region that holds `address`, or else the one that ends there.
pub fn region_of(regions: &[Region], address: u64) -> Option<usize> {
    if address < regions.first()?.address || address > regions.last()?.range().end {
        return None;
    }
    let index = regions.partition_point(|region| region.address <= address) - 1;
    (address <= regions[index].range().end).then_some(index)
}

pub fn synchronize(driver: Library) -> Result<()> {
    // SAFETY: it takes no arguments.
    unsafe { driver.call("cuCtxSynchronize", &[]) }
}

impl<'a> Device<'a> {
    /// Makes room for `regions`, for a call into `library`. Variables are those of `module`.
    pub fn new(
        library: Library,
        handles: &'a mut HashMap<&'static str, Owned>,
        regions: &'a [Region],
        module: Option<u64>,
    ) -> Result<Self> {
        let mut this =
            Self { library, handles, regions, places: Vec::new(), allocations: Vec::new() };
        let is_variable = |region: &Region| matches!(region.kind, Kind::Variable(_));
        // Neighbours stay neighbours: a pointer to the start of one may mean the end of the other.
        let adjoin = |a: &Region, b: &Region| {
            a.range().end == b.address && !is_variable(a) && !is_variable(b)
        };
        for run in regions.chunk_by(adjoin) {
            let (first, end) = (&run[0], run[run.len() - 1].range().end);
            let padding = first.address % ALIGNMENT;
            let start = match &first.kind {
                Kind::Variable(name) => this.variable(module.unwrap_or(0), name, first.size)?,
                kind => this.allocate_as(kind, padding + end - first.address)? + padding,
            };
            this.places.extend(run.iter().map(|region| start + (region.address - first.address)));
        }
        Ok(this)
    }

    fn driver(&self) -> Library {
        Library::driver(self.library.resolve)
    }

    fn variable(&self, module: u64, name: &str, size: u64) -> Result<u64> {
        let (text, mut address, mut room) = (CString::new(name)?, 0_u64, 0_u64);
        let words = [out(&mut address), out(&mut room), module, input(text.as_c_str())];
        // SAFETY: it writes an address and a size, and the module is null or ours.
        unsafe { self.driver().call("cuModuleGetGlobal_v2", &words) }
            .with_context(|| format!("the variable {name}"))?;
        ensure!(size <= room, "the variable {name} has {room} bytes, and its capture {size}");
        Ok(address)
    }

    fn allocate_as(&mut self, kind: &Kind, size: u64) -> Result<u64> {
        let (names, flags) = match kind {
            Kind::Managed => {
                (["cuMemAllocManaged", "cuMemFree_v2"], CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0)
            }
            Kind::Host => (["cuMemHostAlloc", "cuMemFreeHost"], CU_MEMHOSTALLOC_DEVICEMAP),
            Kind::Device | Kind::Variable(_) => (["cuMemAlloc_v2", "cuMemFree_v2"], 0),
        };
        // SAFETY: each takes a size, and flags or nothing.
        let owned = unsafe { Owned::new(self.driver(), names, &[size.max(1), flags.into()]) }?;
        let address = owned.handle;
        self.allocations.push(owned);
        Ok(address)
    }

    /// Device memory that lasts for this call.
    pub fn allocate(&mut self, size: u64) -> Result<u64> {
        self.allocate_as(&Kind::Device, size)
    }

    /// The same, holding `bytes`.
    pub fn upload(&mut self, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate(bytes.len() as u64)?;
        self.copy(address, bytes).map(|()| address)
    }

    /// Gives the region at `index` its bytes.
    pub fn fill(&self, index: usize, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.regions[index].size);
        self.copy(self.places[index], bytes)
    }

    fn copy(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: both callers give memory of ours with room for the bytes.
        unsafe {
            self.driver().call("cuMemcpyHtoD_v2", &[address, input(bytes), bytes.len() as u64])
        }
    }

    /// Where a captured pointer points now, if it points into a region.
    pub fn relocate(&self, address: u64) -> Option<u64> {
        let index = region_of(self.regions, address)?;
        Some(self.places[index] + (address - self.regions[index].address))
    }

    /// The same, or else null.
    pub fn moved(&self, address: u64) -> u64 {
        self.relocate(address).unwrap_or(0)
    }

    /// The call's library, and a handle of it that `names` create and destroy.
    pub fn handle(&mut self, names: [&'static str; 2]) -> Result<(Library, u64)> {
        let owned = match self.handles.entry(self.library.soname) {
            Entry::Occupied(entry) => entry.into_mut(),
            // SAFETY: both libraries' functions take the handle alone.
            Entry::Vacant(entry) => entry.insert(unsafe { Owned::new(self.library, names, &[]) }?),
        };
        Ok((self.library, owned.handle))
    }

    /// Waits for the call, and reads every region.
    pub fn results(&self) -> Result<Memory> {
        synchronize(self.driver())?;
        let read = |(region, &place): (&Region, &u64)| {
            let mut bytes = vec![0; region.size as usize];
            self.driver().download(place, &mut bytes).map(|()| bytes)
        };
        self.regions.iter().zip(&self.places).map(read).collect()
    }
}
