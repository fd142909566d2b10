//! The memory that kernels may touch: the caller's allocations, and the core's LDS and scratch.
//!
//! Waves reach host memory only through a [`View`], which holds the map's read lock. They drop it
//! every few thousand instructions, so a change waits briefly, and once [`Memory::unmap`] returns
//! no wave can touch the range.

use crate::FaultKind;
use crate::hidden::host_pointer;
use crate::wave::POISON;
use parking_lot::{RwLock, RwLockReadGuard};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// Where LDS appears among flat addresses, as Linux's driver places it.
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
/// Where a work-item's scratch appears among flat addresses.
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;

/// In bytes: `s_load_b512`.
const WIDEST_ACCESS: u64 = 64;

/// What kernels may do with an allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Loads only.
    ReadOnly,
    /// Loads, stores and atomics.
    ReadWrite,
}

/// When others may share an allocation with kernels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// Between dispatches.
    Coarse,
    /// At any time. Floating-point atomics do not work on it.
    Fine,
}

/// The kinds of memory that vector instructions reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Region {
    Global,
    Lds,
    Scratch,
}

/// A device's address space. It can change while kernels run.
#[derive(Debug, Default)]
pub struct Memory {
    map: RwLock<Map>,
}

#[derive(Debug, Default)]
struct Map {
    /// How each range was mapped, in order.
    allocations: HashMap<Range<u64>, Vec<(Access, Grain)>>,
    /// How many allocations cover the bytes from each key to the next: all, the writable ones, and
    /// the fine-grained ones.
    coverage: [BTreeMap<u64, u32>; 3],
}

impl Map {
    fn cover(&mut self, range: &Range<u64>, (access, grain): (Access, Grain), change: i32) {
        let kinds = [true, access == Access::ReadWrite, grain == Grain::Fine];
        let kinds = self.coverage.iter_mut().zip(kinds);
        for (coverage, _) in kinds.filter(|&(_, applies)| applies && !range.is_empty()) {
            let before = |coverage: &BTreeMap<u64, u32>, edge: u64| {
                coverage.range(..edge).next_back().map_or(0, |(_, &count)| count)
            };
            for edge in [range.start, range.end] {
                let count = before(coverage, edge);
                coverage.entry(edge).or_insert(count);
            }
            for (_, count) in coverage.range_mut(range.clone()) {
                *count = count.wrapping_add_signed(change);
            }
            for edge in [range.start, range.end] {
                if coverage[&edge] == before(coverage, edge) {
                    coverage.remove(&edge);
                }
            }
        }
    }

    /// Accessible bytes around `address`: at least as far on as one access can reach, if they go on.
    fn around(&self, address: u64, write: bool) -> Option<Range<u64>> {
        let coverage = &self.coverage[usize::from(write)];
        let (&start, _) =
            coverage.range(..=address).next_back().filter(|(_, count)| **count > 0)?;
        let mut edges = coverage.range(address + 1..);
        let (&end, _) =
            edges.find(|&(edge, count)| *count == 0 || edge - address >= WIDEST_ACCESS)?;
        Some(start..end)
    }
}

impl Memory {
    /// Lets kernels reach `range`. Ranges may touch, overlap or repeat; each needs its own
    /// [`unmap`](Self::unmap).
    ///
    /// # Safety
    /// `range` must name host memory that allows `access` until it is unmapped, and nothing may rely
    /// on a writable range staying unchanged while a kernel runs.
    pub unsafe fn map(&self, range: Range<u64>, access: Access, grain: Grain) {
        let mut map = self.map.write();
        map.cover(&range, (access, grain), 1);
        map.allocations.entry(range).or_default().push((access, grain));
    }

    /// Undoes one [`map`](Self::map) of exactly `range`, and says whether there was one.
    pub fn unmap(&self, range: Range<u64>) -> bool {
        let mut map = self.map.write();
        let Some(kind) = map.allocations.get_mut(&range).and_then(Vec::pop) else { return false };
        if map.allocations[&range].is_empty() {
            map.allocations.remove(&range);
        }
        map.cover(&range, kind, -1);
        true
    }

    /// Keeps every wave away from memory while the result lives.
    pub fn hold(&self) -> impl Sized {
        self.map.write()
    }

    pub(crate) fn view(&self) -> View<'_> {
        View { map: self.map.read(), recent: Default::default() }
    }
}

/// The address space, held still. Pointers from it are valid while it lives.
pub(crate) struct View<'a> {
    map: RwLockReadGuard<'a, Map>,
    /// The last ranges found for reads, and for writes.
    recent: [[Range<u64>; 4]; 2],
}

impl View<'_> {
    /// Accessible bytes around `address`. If they end within the reach of an access, no more follow.
    #[inline]
    pub fn around(&mut self, address: u64, write: bool) -> Option<Range<u64>> {
        let recent = &mut self.recent[usize::from(write)];
        let serves =
            |range: &&Range<u64>| range.contains(&address) && range.end - address >= WIDEST_ACCESS;
        if let Some(range) = recent.iter().find(serves) {
            return Some(range.clone());
        }
        let range = self.map.around(address, write)?;
        recent.rotate_right(1);
        recent[0] = range.clone();
        Some(range)
    }

    pub fn is_fine_grained(&self, address: u64) -> bool {
        self.map.coverage[2].range(..=address).next_back().is_some_and(|(_, &count)| count > 0)
    }

    /// The host pointer for an access, if all its bytes are accessible.
    pub fn pointer(&mut self, address: u64, bytes: u32, write: bool) -> Result<*mut u8, FaultKind> {
        match self.around(address, write) {
            Some(range) if range.end - address >= u64::from(bytes) => Ok(host_pointer(address)),
            _ => Err(FaultKind::Memory { address, bytes, write }),
        }
    }

    /// Fills `words` from `address`. Compilers widen scalar loads past the end of their data, which
    /// is harmless within a page, so those bytes read as poison.
    pub fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), FaultKind> {
        const PAGE: u64 = 4096;
        let bytes = size_of_val(words) as u64;
        let end = self
            .around(address, false)
            .map(|range| range.end)
            .filter(|end| address + bytes <= end.next_multiple_of(PAGE))
            .ok_or(FaultKind::Memory { address, bytes: bytes as u32, write: false })?;
        if end - address < bytes {
            words.fill(POISON);
        }
        let present = bytes.min(end - address) as usize;
        // SAFETY: `present` bytes are mapped at `address`, and `words` has room for them.
        unsafe { host_pointer(address).copy_to(words.as_mut_ptr().cast(), present) };
        Ok(())
    }
}

/// A workgroup's LDS (one share) or a wave's scratch (a share per lane).
#[derive(Default)]
pub(crate) struct Segment {
    storage: Vec<u128>,
    size: u32,
}

impl Segment {
    /// Makes `shares` shares of `size` bytes, full of poison.
    pub fn reset(&mut self, size: u32, shares: u32) {
        const FOUR_WORDS: u128 = POISON as u128 * 0x1_0000_0001_0000_0001_0000_0001;
        self.size = size;
        self.storage.clear();
        self.storage.resize(self.stride() as usize / 16 * shares as usize, FOUR_WORDS);
    }

    /// The size of a share, as the dispatch gave it.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The distance between shares.
    #[inline(always)]
    pub fn stride(&self) -> u32 {
        self.size.next_multiple_of(16)
    }

    /// How much of a share an access may touch. A compiler may widen a load to its alignment.
    #[inline(always)]
    pub fn limit(&self, write: bool) -> u32 {
        if write { self.size } else { self.stride() }
    }

    /// The start of a share, valid for [`stride`](Self::stride) bytes if that share exists.
    #[inline(always)]
    pub fn share(&mut self, index: usize) -> *mut u8 {
        self.storage.as_mut_ptr().cast::<u8>().wrapping_add(index * self.stride() as usize)
    }
}
