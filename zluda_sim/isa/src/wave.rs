//! A wave's state.
//!
//! Vector registers are rows of 32 lanes. A wave64 keeps its upper lanes in a second bank of rows,
//! and runs each vector instruction once per bank, as the hardware does. Beside the architectural
//! registers lie a few that only lowered code can name: temporaries, and constant zeros.

use crate::host::Simd;
use crate::memory::Segment;
use crate::mode::Mode;

/// Lanes in a row.
pub const LANES: usize = 32;

/// One register of 32 lanes.
pub type Row = [u32; LANES];

/// What fresh registers, LDS and scratch hold: a NaN in every floating-point format, and no address.
pub const POISON: u32 = 0x7ff7_7ff7;

/// Indices into [`Wave::rows`]. VGPR `n` is at `n`, and its upper lanes at `UPPER + n`.
pub mod row {
    use std::ops::Range;

    /// Never written.
    pub const ZERO: u16 = 256;
    pub const TEMPORARIES: Range<u16> = 257..304;
    pub const UPPER: u16 = 304;
    pub const COUNT: usize = UPPER as usize + 256;
}

/// Indices into [`Wave::sgprs`]. SGPR `n` is at `n`.
pub mod sgpr {
    pub const VCC: u8 = 106;
    /// The first of the trap handler's registers.
    pub const TTMP: u8 = 108;
    pub const M0: u8 = 125;
    pub const EXEC: u8 = 126;
    /// The end of the registers that start as poison.
    pub const ARCHITECTURAL: u8 = 128;
    /// Sixteen words that take what is written to `null`.
    pub const DISCARD: u8 = 128;
    /// The first of the temporaries, which end at [`SCC`].
    pub const TEMPORARIES: u8 = 144;
    /// Holds 0 or 1. The word after it stays zero.
    pub const SCC: u8 = 252;
    /// Two words that are never written.
    pub const ZERO: u8 = 254;
}

/// Everything that a wave's instructions can change, other than shared memory.
#[repr(C, align(64))]
pub struct Wave {
    pub rows: [Row; row::COUNT],
    pub sgprs: [u32; 256],
    pub mode: Mode,
    /// What `HW_ID1` reads as.
    pub hardware_id: u32,
    /// Instructions so far, which stand in for clock cycles.
    pub cycles: u64,
    pub scratch: Segment,
}

impl Wave {
    pub fn new() -> Box<Self> {
        Box::new(Wave {
            rows: [[0; LANES]; row::COUNT],
            sgprs: [0; 256],
            mode: Mode::default(),
            hardware_id: 0,
            cycles: 0,
            scratch: Segment::default(),
        })
    }

    #[inline(always)]
    pub fn row(&self, index: u16) -> &Row {
        &self.rows[usize::from(index)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: u16) -> &mut Row {
        &mut self.rows[usize::from(index)]
    }

    /// Writes the lanes of `values` that are set in `lanes`.
    #[inline(always)]
    pub fn write<Host: Simd>(&mut self, index: u16, lanes: u32, values: &Row) {
        let row = self.row_mut(index);
        *row = if lanes == u32::MAX { *values } else { Host::select(lanes, values, row) };
    }

    #[inline(always)]
    pub fn sgpr(&self, index: u8) -> u32 {
        self.sgprs[usize::from(index)]
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, index: u8, value: u32) {
        self.sgprs[usize::from(index)] = value;
    }

    #[inline(always)]
    pub fn sgpr_pair(&self, index: u8) -> u64 {
        join(self.sgpr(index), self.sgpr(index.wrapping_add(1)))
    }

    #[inline(always)]
    pub fn set_sgpr_pair(&mut self, index: u8, value: u64) {
        self.set_sgpr(index, value as u32);
        self.set_sgpr(index.wrapping_add(1), (value >> 32) as u32);
    }
}

/// The 64-bit value with these halves.
#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Like `std::array::from_fn`, but sure to be inlined, so that it gets its caller's instruction set.
#[inline(always)]
pub fn each_lane<T: Copy + Default, const N: usize>(value: impl Fn(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// The lanes that are set in `mask`, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
