//! The allocations that kernels may touch.
//!
//! Waves reach host memory only through a range found here, and only while they hold the map's read
//! lock. They drop it every few thousand instructions, so a change waits briefly, and once
//! [`Memory::unmap`] returns no wave can touch the range.

use parking_lot::RwLock;
use std::ops::Range;

/// What kernels may do with an allocation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Loads only.
    ReadOnly,
    /// Loads, stores and atomics.
    ReadWrite,
}

/// A device's address space. It can change while kernels run.
#[derive(Debug, Default)]
pub struct Memory {
    ranges: RwLock<Vec<(Range<u64>, Access)>>,
}

impl Memory {
    /// Lets kernels reach `range`. Ranges may touch, overlap or repeat; each needs its own
    /// [`unmap`](Self::unmap).
    ///
    /// # Safety
    /// `range` must be host memory that allows `access` until it is unmapped, and nothing may rely
    /// on a writable range staying unchanged while a kernel runs.
    pub unsafe fn map(&self, range: Range<u64>, access: Access) {
        self.ranges.write().push((range, access));
    }

    /// Undoes one [`map`](Self::map) of exactly `range`, and says whether there was one.
    pub fn unmap(&self, range: Range<u64>) -> bool {
        let mut ranges = self.ranges.write();
        let found = ranges.iter().position(|(mapped, _)| *mapped == range);
        found.map(|index| ranges.remove(index)).is_some()
    }
}
