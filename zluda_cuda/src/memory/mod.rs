//! The address space: every allocation that the program can name, with its kind and its owner.
//!
//! Addresses are checked here before HIP sees them, because a GPU fault ends the process.

pub mod advice;
pub mod mapping;
mod recent;
pub mod sharing;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use advice::Advice;
use mapping::Mapping;
use parking_lot::{Mutex, RwLock};

use crate::context::{Life, unique_id};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::hip;
use crate::pool::Pool;

/// By start address. Registered memory stands twice if the GPU sees it at another address.
static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    /// Host memory that we allocated, with its `CU_MEMHOSTALLOC_` flags.
    Pinned(u32),
    /// The program's own memory, which kernels find at the given address.
    Registered(u64),
}

pub enum Owner {
    Context(Arc<Life>),
    /// With the capacity of the block that it has lent.
    Pool(Arc<Pool>, usize),
    Mapping(Mapping),
}

impl Owner {
    pub fn device(&self) -> &'static Device {
        match self {
            Owner::Context(life) => life.device,
            Owner::Pool(pool, _) => pool.device,
            Owner::Mapping(mapping) => mapping.physical.device,
        }
    }
}

pub struct Allocation {
    memory: Arc<hip::Memory>,
    pub id: u64,
    pub size: usize,
    pub kind: Kind,
    /// A module's variable, an array or another process's memory, which the program may not free.
    pub is_variable: bool,
    pub owner: Owner,
    /// Whether the program wants each copy and fill that is not `Async` to wait.
    pub waits: AtomicBool,
    advice: Mutex<Option<Box<Advice>>>,
    shared: Mutex<Option<Box<hip::SharedHandle>>>,
}

impl Allocation {
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    pub fn device_address(&self) -> u64 {
        if let Kind::Registered(mapped) = self.kind { mapped } else { self.address() }
    }

    pub fn is_host_memory(&self) -> bool {
        matches!(self.kind, Kind::Pinned(_) | Kind::Registered(_))
    }

    pub fn is_synchronous(&self) -> bool {
        self.kind == Kind::Managed || self.waits.load(Ordering::Relaxed)
    }

    pub fn may_be_shared(&self) -> bool {
        self.kind == Kind::Device && !self.is_variable && matches!(self.owner, Owner::Context(_))
    }

    pub fn mapping(&self) -> Option<&Mapping> {
        if let Owner::Mapping(mapping) = &self.owner { Some(mapping) } else { None }
    }
}

/// An address within an allocation.
pub struct Place {
    pub allocation: Arc<Allocation>,
    pub offset: u64,
}

impl Place {
    /// The bytes from here to the allocation's end.
    pub fn room(&self) -> usize {
        self.allocation.size - self.offset as usize
    }

    /// Whether `size` bytes from here stay within the allocation, or within a run of mappings that a GPU may use.
    #[inline(always)]
    pub fn has_room_for(&self, size: usize) -> bool {
        if self.allocation.mapping().is_none() {
            size <= self.room()
        } else {
            self.is_mapped_for(size)
        }
    }

    fn is_mapped_for(&self, size: usize) -> bool {
        let mut next = self.allocation.address() + self.offset;
        let end = next.saturating_add(size as u64);
        while let Some(place) =
            find(next).filter(|it| it.allocation.mapping().is_some_and(Mapping::is_open))
        {
            next += place.room() as u64;
            if next >= end {
                return true;
            }
        }
        false
    }
}

#[inline(always)]
pub fn find(address: u64) -> Option<Place> {
    recent::find(address).or_else(|| search(address))
}

fn search(address: u64) -> Option<Place> {
    let allocations = ALLOCATIONS.read();
    let (start, allocation) = allocations.range(..=address).next_back()?;
    let offset = address - start;
    (offset < allocation.size as u64).then(|| {
        recent::note(*start, allocation);
        Place { allocation: allocation.clone(), offset }
    })
}

/// Whether any of `size` bytes from `address` are in an allocation.
pub fn overlaps(address: u64, size: usize) -> bool {
    let end = address.saturating_add(size as u64);
    find(address).is_some() || ALLOCATIONS.read().range(address..end).next().is_some()
}

/// Allocates `size` bytes, more than none, of any kind but [`Kind::Registered`].
pub fn allocate(life: &Arc<Life>, kind: Kind, size: usize, is_variable: bool) -> Result<u64> {
    // HIP rounds sizes up without looking out for overflow.
    if size > isize::MAX as usize {
        return Err(Error::OUT_OF_MEMORY);
    }
    let memory = match kind {
        Kind::Device => life.device.with_all_memory(|| hip::Memory::device(size)),
        Kind::Managed => hip::Memory::managed(size),
        Kind::Pinned(_) => hip::Memory::pinned(size),
        Kind::Registered(_) => Err(Error::INVALID_VALUE),
    }?;
    Ok(adopt(Owner::Context(life.clone()), Arc::new(memory), kind, size, is_variable))
}

/// Enters `memory` into the address space, and gives its address.
pub fn adopt(
    owner: Owner,
    memory: Arc<hip::Memory>,
    kind: Kind,
    size: usize,
    is_variable: bool,
) -> u64 {
    let (id, (waits, advice, shared)) = (unique_id(), Default::default());
    let allocation =
        Arc::new(Allocation { memory, id, size, kind, is_variable, owner, waits, advice, shared });
    let mut allocations = ALLOCATIONS.write();
    allocations.insert(allocation.device_address(), allocation.clone());
    allocations.insert(allocation.address(), allocation.clone());
    allocation.address()
}

pub fn starting_at(address: u64) -> Result<Arc<Allocation>> {
    let found = find(address).map(|place| place.allocation);
    found.filter(|it| it.address() == address).ok_or(Error::INVALID_VALUE)
}

/// Frees the allocation that starts at `address`, if it is one that the caller `may_free`.
pub fn free(address: u64, may_free: impl FnOnce(&Allocation) -> bool) -> Result {
    let allocation = starting_at(address)?;
    require(may_free(&allocation))?;
    let life = match &allocation.owner {
        Owner::Context(life) => life,
        // CUDA leaves it to the program to wait for the work on a pool's memory.
        Owner::Pool(pool, capacity) => return pool.free(&allocation, *capacity, None),
        Owner::Mapping(_) => return Err(Error::INVALID_VALUE),
    };
    life.device.bind()?;
    // Queued work may still use the memory. A fault in that work is for other calls to report.
    let _ = life.synchronize();
    forget(&allocation).map(drop)
}

/// Takes `allocation` out of the address space, unless another thread has, and gives its memory.
pub fn forget(allocation: &Allocation) -> Result<Arc<hip::Memory>> {
    let mut allocations = ALLOCATIONS.write();
    require(allocations.get(&allocation.address()).is_some_and(|it| it.id == allocation.id))?;
    recent::forget_all();
    allocations.remove(&allocation.address());
    allocations.remove(&allocation.device_address());
    Ok(allocation.memory.clone())
}

pub fn release_owned_by(life: &Life) {
    sharing::release_owned_by(life);
    let is_owned = |it: &Allocation| matches!(&it.owner, Owner::Context(it) if it.id == life.id);
    let mut allocations = ALLOCATIONS.write();
    recent::forget_all();
    let owned: Vec<_> = allocations.extract_if(.., |_, it| is_owned(it)).collect();
    // HIP frees them with the lock released.
    drop(allocations);
    drop(owned);
}
