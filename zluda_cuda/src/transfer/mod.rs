//! Copies and fills of up to three dimensions, with CUDA's rules for when the host waits.

mod copy;
mod fill;
mod part;

pub use copy::Transfer;
pub use fill::Fill;

use crate::error::{Error, Result, require};
use crate::memory::{self, Kind};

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

    pub fn is_one_row(self) -> bool {
        self.height == 1 && self.depth == 1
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
    /// Pinned or managed, so that the host can see it change; or the program wants it waited for.
    Shared,
    Pageable,
}

/// An end that has been looked up.
#[derive(Clone, Copy)]
struct Found {
    side: Side,
    /// Whether it runs on into further mappings of virtual memory, which HIP takes one at a time.
    is_in_pieces: bool,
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

    #[inline(always)]
    fn check(self, extent: Extent) -> Result<Found> {
        require(extent.height == 1 || self.row_pitch >= extent.width)?;
        let span = self.span(extent).ok_or(Error::INVALID_VALUE)?;
        match memory::find(self.address) {
            Some(place) if place.has_room_for(span) => {
                let is_unseen =
                    place.allocation.kind == Kind::Device && !place.allocation.is_synchronous();
                Ok(Found {
                    side: if is_unseen { Side::Device } else { Side::Shared },
                    is_in_pieces: span > place.room(),
                })
            }
            None if self.may_be_pageable && self.address != 0 => {
                Ok(Found { side: Side::Pageable, is_in_pieces: false })
            }
            _ => Err(Error::INVALID_VALUE),
        }
    }

    fn slice(self, index: usize) -> (u64, usize) {
        (self.address + (index * self.slice_pitch) as u64, self.row_pitch)
    }
}
