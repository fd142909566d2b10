//! Memory whose addresses and pages the program manages apart.
//!
//! Mappings lie inside one reservation and never overlap. Physical memory lives while the program
//! holds its handle or has it mapped, and may be mapped at several addresses at once.

use super::{Backing, Description, Exposure, Memory, Origin, PAGE, Pages};
use crate::error::{Error, Result};
use crate::topology::{Agent, Pool};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use zluda_sim_isa::Access;

#[derive(Debug)]
struct Mapping {
    exposure: Exposure,
    /// Only recorded: the host can touch any mapping, which is how kernels do.
    host_access: Option<Access>,
    physical: Arc<Backing>,
}

#[derive(Debug, Default)]
pub(super) struct VirtualMemory {
    mappings: BTreeMap<u64, Mapping>,
    reservations: BTreeMap<u64, Pages>,
    /// Physical memory, and how often the program has yet to release it.
    handles: HashMap<u64, (Arc<Backing>, usize)>,
}

fn handle_of(physical: &Backing) -> u64 {
    physical.pages.range().start
}

fn page_range(address: u64, bytes: usize) -> Result<Range<u64>> {
    let aligned = address.is_multiple_of(PAGE as u64) && bytes.is_multiple_of(PAGE) && bytes != 0;
    let end = address.checked_add(bytes as u64).filter(|_| aligned);
    Ok(address..end.ok_or(Error::InvalidArgument)?)
}

impl VirtualMemory {
    pub fn exposure_at(&self, address: u64) -> Option<&Exposure> {
        self.mapping_at(address).map(|mapping| &mapping.exposure)
    }

    pub fn describe(&self, address: u64) -> Option<Description> {
        Some(match self.mapping_at(address) {
            Some(Mapping { exposure, physical, .. }) => Description {
                origin: Origin::Mapped,
                range: exposure.range(),
                pool: Some(physical.pool),
                gpus: exposure.gpus().collect(),
            },
            None => Description {
                origin: Origin::Reserved,
                range: self.reservation_around(&(address..address.checked_add(1)?))?.range(),
                pool: None,
                gpus: Vec::new(),
            },
        })
    }

    fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let (_, mapping) = self.mappings.range(..=address).next_back()?;
        mapping.exposure.range().contains(&address).then_some(mapping)
    }

    fn reservation_around(&self, range: &Range<u64>) -> Option<&Pages> {
        let (_, pages) = self.reservations.range(..=range.start).next_back()?;
        (range.end <= pages.range().end).then_some(pages)
    }

    fn is_unmapped(&self, range: &Range<u64>) -> bool {
        let last = self.mappings.range(..range.end).next_back();
        last.is_none_or(|(_, mapping)| mapping.exposure.range().end <= range.start)
    }

    /// Succeeds if `range` is exactly one mapping, or several that follow each other.
    fn expect_whole_mappings(&self, range: &Range<u64>) -> Result<()> {
        let mut next = range.start;
        while next < range.end {
            next = self.mappings.get(&next).ok_or(Error::InvalidAllocation)?.exposure.range().end;
        }
        if next == range.end { Ok(()) } else { Err(Error::InvalidArgument) }
    }
}

impl Memory {
    pub fn reserve(&self, hint: u64, bytes: usize, alignment: usize) -> Result<u64> {
        if bytes == 0 || !(alignment == 0 || alignment.is_power_of_two()) {
            return Err(Error::InvalidArgument);
        }
        let pages = Pages::reserved(hint, bytes, alignment.max(PAGE))?;
        let address = pages.range().start;
        self.0.write().virtual_memory.reservations.insert(address, pages);
        Ok(address)
    }

    pub fn unreserve(&self, address: u64, bytes: usize) -> Result<()> {
        let space = &mut self.0.write().virtual_memory;
        let pages = space.reservations.get(&address).ok_or(Error::InvalidAllocation)?;
        if super::pages::whole_pages(bytes)? != pages.len() {
            return Err(Error::InvalidArgument);
        }
        if !space.is_unmapped(&pages.range()) {
            return Err(Error::StillInUse);
        }
        space.reservations.remove(&address);
        Ok(())
    }

    pub fn create_physical(&self, pool: Pool, bytes: usize) -> Result<u64> {
        page_range(0, bytes)?;
        Ok(self.add_physical(Backing::new(pool, bytes, Pages::shareable)?))
    }

    pub fn import_physical(&self, file: File) -> Result<u64> {
        Ok(self.add_physical(Backing::open(file)?))
    }

    fn add_physical(&self, physical: Backing) -> u64 {
        let handle = handle_of(&physical);
        self.0.write().virtual_memory.handles.insert(handle, (Arc::new(physical), 1));
        handle
    }

    pub fn export_physical(&self, handle: u64) -> Result<File> {
        let space = &self.0.write().virtual_memory;
        let (physical, _) = space.handles.get(&handle).ok_or(Error::InvalidAllocation)?;
        super::sharing::while_still(|| {
            let file = physical.share()?;
            // They still show the pages from before the move.
            for mapping in space.mappings.values().filter(|it| Arc::ptr_eq(&it.physical, physical))
            {
                let range = mapping.exposure.range();
                space
                    .reservation_around(&range)
                    .ok_or(Error::InvalidAllocation)?
                    .alias(range, &physical.pages)?;
            }
            file.try_clone().or(Err(Error::OutOfResources))
        })
    }

    /// One more reference to the physical memory that is mapped at `address`.
    pub fn retain_physical(&self, address: u64) -> Result<u64> {
        let space = &mut self.0.write().virtual_memory;
        let physical = space.mapping_at(address).ok_or(Error::InvalidAllocation)?.physical.clone();
        let handle = handle_of(&physical);
        space.handles.entry(handle).or_insert((physical, 0)).1 += 1;
        Ok(handle)
    }

    pub fn release_physical(&self, handle: u64) -> Result<()> {
        let handles = &mut self.0.write().virtual_memory.handles;
        let (_, references) = handles.get_mut(&handle).ok_or(Error::InvalidAllocation)?;
        *references -= 1;
        if *references == 0 {
            handles.remove(&handle);
        }
        Ok(())
    }

    /// Shows the first `bytes` of physical memory at `address`. No GPU may touch them yet.
    pub fn map(&self, address: u64, bytes: usize, handle: u64) -> Result<()> {
        let range = page_range(address, bytes)?;
        let space = &mut self.0.write().virtual_memory;
        let (physical, _) = space.handles.get(&handle).ok_or(Error::InvalidArgument)?;
        let reservation = space.reservation_around(&range).ok_or(Error::InvalidArgument)?;
        if bytes > physical.pages.len() || !space.is_unmapped(&range) {
            return Err(Error::InvalidArgument);
        }
        reservation.alias(range.clone(), &physical.pages)?;
        // SAFETY: `unmap` drops the exposure before it clears the pages, and a reservation cannot
        // be freed while something is mapped in it.
        let exposure = unsafe { Exposure::new(range, physical.pool.grain()) };
        let mapping = Mapping { exposure, host_access: None, physical: physical.clone() };
        space.mappings.insert(address, mapping);
        Ok(())
    }

    pub fn unmap(&self, address: u64, bytes: usize) -> Result<()> {
        let range = page_range(address, bytes)?;
        let space = &mut self.0.write().virtual_memory;
        space.expect_whole_mappings(&range)?;
        while let Some((&start, _)) = space.mappings.range(range.clone()).next() {
            let pages = space.mappings.remove(&start).map(|mapping| mapping.exposure.range());
            let pages = pages.ok_or(Error::InvalidAllocation)?;
            space.reservation_around(&pages).ok_or(Error::InvalidAllocation)?.clear(pages)?;
        }
        Ok(())
    }

    pub fn set_access(
        &self,
        address: u64,
        bytes: usize,
        grants: &[(Agent, Option<Access>)],
    ) -> Result<()> {
        let range = page_range(address, bytes)?;
        let space = &mut self.0.write().virtual_memory;
        space.expect_whole_mappings(&range)?;
        for (_, mapping) in space.mappings.range_mut(range) {
            for &(agent, access) in grants {
                match agent {
                    Agent::Cpu => mapping.host_access = access,
                    Agent::Gpu(gpu) => mapping.exposure.set(gpu, access),
                }
            }
        }
        Ok(())
    }

    pub fn access(&self, address: u64, agent: Agent) -> Result<Option<Access>> {
        let contents = self.contents();
        let mapping =
            contents.virtual_memory.mapping_at(address).ok_or(Error::InvalidAllocation)?;
        Ok(agent.gpu().map_or(mapping.host_access, |gpu| mapping.exposure.access(gpu)))
    }
}
