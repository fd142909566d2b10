//! The memory that HSA hands out or pins, and who may touch it.
//!
//! A device address is the host address of the same byte, except that strict mode makes those of a
//! GPU's pools [`hidden`]. A GPU reaches whole pages, and only those that it owns or
//! was given access to. Memory listed here stays mapped while the list is locked.

mod exposure;
mod pages;
mod sharing;
mod virtual_memory;

pub use exposure::Exposure;
pub use pages::{PAGE, Pages, host_bytes};

use crate::error::{Error, Result};
use crate::topology::{Agent, Charge, Gpu, Pool, PoolKind};
use parking_lot::{RwLock, RwLockReadGuard};
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;
use virtual_memory::VirtualMemory;
use zluda_sim_isa::{Access, hidden};

/// Pages that count against a pool.
#[derive(Debug)]
struct Backing {
    pages: Pages,
    pool: Pool,
    _charge: Option<Charge>,
    /// What holds the pages, once they are shared with other processes.
    file: OnceLock<File>,
}

impl Pool {
    fn is_hidden(self) -> bool {
        self.owner.gpu().is_some_and(|gpu| gpu.strict.is_some())
    }
}

impl Backing {
    fn new(pool: Pool, bytes: usize, make: fn(usize) -> Result<Pages>) -> Result<Self> {
        if pool.kind == PoolKind::Lds {
            return Err(Error::InvalidAllocation);
        }
        if bytes == 0 {
            return Err(Error::InvalidArgument);
        }
        let bytes = pages::whole_pages(bytes)?;
        if bytes > pool.size() {
            return Err(Error::OutOfResources);
        }
        let charge = pool.owner.gpu().map(|gpu| gpu.charge(bytes).ok_or(Error::OutOfResources));
        Ok(Backing {
            _charge: charge.transpose()?,
            pages: make(bytes)?,
            pool,
            file: OnceLock::new(),
        })
    }
}

#[derive(Debug)]
struct Allocation {
    exposure: Exposure,
    backing: Backing,
    /// What was asked for, before rounding to pages.
    bytes: usize,
}

/// The program's own memory, lent to GPUs. Pins may overlap.
#[derive(Debug)]
struct Pin {
    exposure: Exposure,
    requested: Range<u64>,
    pool: Pool,
}

/// How a pointer came to be known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Allocated,
    Pinned,
    Mapped,
    Reserved,
}

/// What is known about the memory around a pointer.
#[derive(Debug)]
pub struct Description {
    pub origin: Origin,
    pub range: Range<u64>,
    pub pool: Option<Pool>,
    pub gpus: Vec<&'static Gpu>,
}

/// All memory that the runtime knows.
#[derive(Debug, Default)]
pub struct Memory(RwLock<Contents>);

/// The inside of [`Memory`]. While it is borrowed, nothing in it is freed.
#[derive(Debug, Default)]
pub struct Contents {
    allocations: BTreeMap<u64, Allocation>,
    pins: Vec<Pin>,
    virtual_memory: VirtualMemory,
}

impl Memory {
    /// Poisoned memory from `pool`, which only the pool's owner may touch so far.
    pub fn allocate(&self, pool: Pool, bytes: usize) -> Result<u64> {
        Ok(self.insert(Backing::new(pool, bytes, Pages::poisoned)?, bytes, pool.is_hidden()))
    }

    /// Zeroed memory on `gpu`, for the runtime's own use.
    pub fn allocate_zeroed(&'static self, gpu: &'static Gpu, bytes: usize) -> Result<Block> {
        let pool = Pool { owner: Agent::Gpu(gpu), kind: PoolKind::Coarse };
        let address = self.insert(Backing::new(pool, bytes, Pages::zeroed)?, bytes, false);
        Ok(Block { memory: self, address })
    }

    fn insert(&self, backing: Backing, bytes: usize, hide: bool) -> u64 {
        let range = if hide { hidden::hide(backing.pages.range()) } else { backing.pages.range() };
        // SAFETY: the allocation drops its exposure before its pages.
        let mut exposure = unsafe { Exposure::new(range.clone(), backing.pool.grain()) };
        exposure.open_to(backing.pool.owner.gpu());
        self.0.write().allocations.insert(range.start, Allocation { exposure, backing, bytes });
        range.start
    }

    pub fn free(&self, address: u64) -> Result<()> {
        let removed = self.0.write().allocations.remove(&address);
        removed.map(drop).ok_or(Error::InvalidAllocation)
    }

    /// Opens the allocation around `address` to `gpus` and its owner, and closes it to the rest.
    pub fn allow_access(&self, address: u64, gpus: &[&'static Gpu]) -> Result<()> {
        let mut contents = self.0.write();
        let below = contents.allocations.range_mut(..=address).next_back();
        let Allocation { exposure, backing, .. } = below
            .map(|(_, allocation)| allocation)
            .filter(|allocation| allocation.exposure.range().contains(&address))
            .ok_or(Error::InvalidArgument)?;
        let keeps = |gpu| gpus.contains(&gpu) || backing.pool.owner == Agent::Gpu(gpu);
        for gpu in exposure.gpus().filter(|&gpu| !keeps(gpu)).collect::<Vec<_>>() {
            exposure.set(gpu, None);
        }
        exposure.open_to(gpus.iter().copied());
        Ok(())
    }

    /// Lends the pages around `requested` to `gpus`, at the same addresses.
    ///
    /// # Safety
    /// The program must keep the memory mapped until it is unpinned, and must not have a GPU write
    /// to pages that it has made read-only.
    pub unsafe fn pin(
        &self,
        requested: Range<u64>,
        pool: Pool,
        gpus: &[&'static Gpu],
    ) -> Result<()> {
        let end = requested.end.checked_next_multiple_of(PAGE as u64);
        let pages = requested.start & !(PAGE as u64 - 1)..end.ok_or(Error::InvalidArgument)?;
        if requested.is_empty() || !pages::is_mapped(&pages) {
            return Err(Error::InvalidArgument);
        }
        // SAFETY: the caller's promise.
        let mut exposure = unsafe { Exposure::new(pages, pool.grain()) };
        exposure.open_to(gpus.iter().copied());
        self.0.write().pins.push(Pin { exposure, requested, pool });
        Ok(())
    }

    /// Undoes one [`Self::pin`] at `address`. HSA does not say which, so the longest stays, and
    /// with it everything that the remaining users can need.
    pub fn unpin(&self, address: u64) -> Result<()> {
        let pins = &mut self.0.write().pins;
        let candidates = (0..pins.len()).filter(|&index| pins[index].requested.start == address);
        let shortest = candidates.min_by_key(|&index| pins[index].requested.end);
        pins.swap_remove(shortest.ok_or(Error::InvalidArgument)?);
        Ok(())
    }

    pub fn contents(&self) -> RwLockReadGuard<'_, Contents> {
        self.0.read()
    }
}

impl Contents {
    pub fn describe(&self, address: u64) -> Option<Description> {
        let describe = |origin, range, pool, exposure: &Exposure| Description {
            origin,
            range,
            pool: Some(pool),
            gpus: exposure.gpus().collect(),
        };
        if let Some(Allocation { exposure, backing, bytes }) = self.allocation_at(address) {
            let start = exposure.range().start;
            let range = start..start + *bytes as u64;
            return Some(describe(Origin::Allocated, range, backing.pool, exposure));
        }
        self.virtual_memory.describe(address).or_else(|| {
            let pin = self.pins.iter().find(|pin| pin.requested.contains(&address))?;
            Some(describe(Origin::Pinned, pin.requested.clone(), pin.pool, &pin.exposure))
        })
    }

    /// The first address of `range` that a copy engine may not read, or may not write.
    pub fn first_unreachable(&self, range: Range<u64>, write: bool) -> Option<u64> {
        let mut next = range.start;
        while next < range.end {
            match self.reachable_end(next, write) {
                Some(end) => next = end,
                None => return Some(next),
            }
        }
        None
    }

    /// Copy engines belong to the runtime, which lets them reach every allocation and every pin.
    fn reachable_end(&self, address: u64, write: bool) -> Option<u64> {
        if let Some(allocation) = self.allocation_at(address) {
            return Some(allocation.exposure.range().end);
        }
        if let Some(exposure) = self.virtual_memory.exposure_at(address) {
            let suffices = |access| !write || access == Access::ReadWrite;
            let allowed = exposure.gpus().any(|gpu| exposure.access(gpu).is_some_and(suffices));
            return allowed.then(|| exposure.range().end);
        }
        let pinned = self.pins.iter().map(|pin| pin.exposure.range());
        pinned.filter(|pages| pages.contains(&address)).map(|pages| pages.end).max()
    }

    fn allocation_at(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        allocation.exposure.range().contains(&address).then_some(allocation)
    }
}

/// An allocation that the runtime made for itself, freed when dropped.
#[derive(Debug)]
pub struct Block {
    memory: &'static Memory,
    address: u64,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // Only a program that frees what is not its own can make this fail.
        _ = self.memory.free(self.address);
    }
}
