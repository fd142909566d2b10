//! The MODE register: how a wave rounds, and what it does with denormals and NaNs.

use crate::Generation;

/// The register's bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

/// The formats that have their own fields in [`Mode`]. Half precision shares double's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    HalfOrDouble,
}

/// A rounding direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Round {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Mode {
    const DX10_CLAMP: u32 = 1 << 8;
    const IEEE: u32 = 1 << 9;
    const FP16_OVERFLOW: u32 = 1 << 23;

    /// The mode that a kernel starts in, from its descriptor's `COMPUTE_PGM_RSRC1`.
    pub fn initial(generation: Generation, rsrc1: u32) -> Self {
        // gfx12 uses the bits of DX10_CLAMP and IEEE for other things. It acts as if only the first were set.
        let rsrc1 =
            if generation == Generation::Rdna4 { rsrc1 & !(1 << 23) | 1 << 21 } else { rsrc1 };
        let flag = |bit: u32, value| if rsrc1 >> bit & 1 != 0 { value } else { 0 };
        let flags =
            flag(21, Self::DX10_CLAMP) | flag(23, Self::IEEE) | flag(26, Self::FP16_OVERFLOW);
        Mode(rsrc1 >> 12 & 0xff | flags)
    }

    /// This mode with the bits of `mask` taken from `bits`.
    pub fn with(self, mask: u32, bits: u32) -> Self {
        Mode(self.0 & !mask | bits & mask)
    }

    #[inline(always)]
    fn field(self, start: u32, precision: Precision) -> u32 {
        self.0 >> (start + 2 * precision as u32) & 3
    }

    #[inline(always)]
    pub fn round(self, precision: Precision) -> Round {
        match self.field(0, precision) {
            0 => Round::NearestEven,
            1 => Round::Up,
            2 => Round::Down,
            _ => Round::TowardZero,
        }
    }

    pub fn flushes_inputs(self, precision: Precision) -> bool {
        self.field(4, precision) & 1 == 0
    }

    #[inline(always)]
    pub fn flushes_outputs(self, precision: Precision) -> bool {
        self.field(4, precision) & 2 == 0
    }

    /// Whether the clamp modifier turns a NaN into zero.
    #[inline(always)]
    pub fn clamps_nan(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    /// Whether minimum and maximum heed signalling NaNs, and output modifiers are ignored.
    #[inline(always)]
    pub fn ieee(self) -> bool {
        self.0 & Self::IEEE != 0
    }

    /// Whether a half-precision overflow gives the largest finite value.
    #[inline(always)]
    pub fn saturates_half(self) -> bool {
        self.0 & Self::FP16_OVERFLOW != 0
    }
}
