//! Copies and fills of up to three dimensions, with CUDA's rules for when the host waits.

use crate::error::{Error, Result, require};
use crate::hip::Pattern;
use crate::memory::{self, Allocation, Kind};
use crate::stream::Stream;

/// Whether the function called has `Async` in its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Synchronous,
    Asynchronous,
}

/// The bytes of a row, the rows of a slice, and the slices.
#[derive(Clone, Copy)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn bytes(width: usize) -> Self {
        Extent { width, height: 1, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub struct End {
    pub address: u64,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    /// Whether it may be the program's ordinary memory, which we know nothing of.
    pub may_be_pageable: bool,
}

/// What kind of memory an end proves to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Device,
    /// Pinned or managed: the host can see it change.
    Shared,
    Pageable,
}

impl End {
    pub fn device(address: u64) -> Self {
        End { address, row_pitch: 0, slice_pitch: 0, may_be_pageable: false }
    }

    /// Host or device memory; the address tells which.
    pub fn anywhere(address: u64) -> Self {
        End { may_be_pageable: true, ..Self::device(address) }
    }

    /// The bytes from the first of a non-empty `extent` to its last.
    fn span(self, extent: Extent) -> Option<usize> {
        let slices = (extent.depth - 1).checked_mul(self.slice_pitch)?;
        let rows = (extent.height - 1).checked_mul(self.row_pitch)?;
        slices.checked_add(rows)?.checked_add(extent.width)
    }

    fn check(self, extent: Extent) -> Result<Side> {
        require(extent.height == 1 || self.row_pitch >= extent.width)?;
        let span = self.span(extent).ok_or(Error::INVALID_VALUE)?;
        match memory::find(self.address) {
            Some(place) if place.has_room_for(span) => Ok(side_of(&place.allocation)),
            None if self.may_be_pageable && self.address != 0 => Ok(Side::Pageable),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    fn slice(self, index: usize) -> (u64, usize) {
        (self.address + (index * self.slice_pitch) as u64, self.row_pitch)
    }
}

fn side_of(allocation: &Allocation) -> Side {
    if allocation.kind == Kind::Device { Side::Device } else { Side::Shared }
}

/// # Safety
/// An end that is pageable memory must be valid for `extent`.
pub unsafe fn copy(stream: &Stream, mode: Mode, to: End, from: End, extent: Extent) -> Result {
    if extent.is_empty() {
        return Ok(());
    }
    let sides = [to.check(extent)?, from.check(extent)?];
    let work = stream.work()?;
    for slice in 0..extent.depth {
        // SAFETY: our allocations were checked above and are freed only after their context's work.
        // Pageable memory is valid by this function's contract, and we wait below.
        unsafe { work.copy(to.slice(slice), from.slice(slice), extent.width, extent.height) }?;
    }
    drop(work);
    // The program may use pageable memory as soon as we return, even from an `Async` call.
    let waits = match mode {
        Mode::Synchronous => sides != [Side::Device; 2],
        Mode::Asynchronous => sides.contains(&Side::Pageable),
    };
    if waits { stream.finish_own_work() } else { Ok(()) }
}

/// Fills `height` rows of `count` elements, `pitch` bytes apart.
pub fn fill(
    stream: &Stream,
    mode: Mode,
    address: u64,
    pitch: usize,
    pattern: Pattern,
    count: usize,
    height: usize,
) -> Result {
    let width = count.checked_mul(pattern.size()).ok_or(Error::INVALID_VALUE)?;
    let extent = Extent { width, height, depth: 1 };
    if extent.is_empty() {
        return Ok(());
    }
    require(address.is_multiple_of(pattern.size() as u64))?;
    require(height == 1 || pitch.is_multiple_of(pattern.size()))?;
    let side = End { row_pitch: pitch, ..End::device(address) }.check(extent)?;
    // SAFETY: the rows were found to lie in one allocation.
    unsafe { stream.work()?.fill(address, pitch, pattern, count, height) }?;
    if mode == Mode::Synchronous && side != Side::Device {
        stream.finish_own_work()
    } else {
        Ok(())
    }
}
