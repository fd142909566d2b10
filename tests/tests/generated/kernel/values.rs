//! The types of values, their constants, and the input that every kernel reads.

use std::sync::LazyLock;

use super::random::Random;

/// A float may be a NaN of any bits, so it becomes an integer only through a test for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B32,
    B64,
    B16,
    F32,
    F64,
    F16,
    F16x2,
    Bf16,
    Pred,
}

/// The input has a region of this many 64-bit words for each type in [`Type::STORED`].
pub const REGION_WORDS: u32 = 256;

pub static INPUT: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let mut random = Random(0);
    let mut word = |ty: Type| {
        let shifts = (0..64).step_by(ty.bits() as usize);
        shifts.fold(0, |word, shift| word | ty.draw(&mut random) << shift)
    };
    Type::STORED.iter().flat_map(|&ty| [ty; REGION_WORDS as usize]).map(&mut word).collect()
});

fn ones(count: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - count)
}

impl Type {
    pub const STORED: [Type; 8] =
        [Self::B32, Self::B64, Self::B16, Self::F32, Self::F64, Self::F16, Self::F16x2, Self::Bf16];

    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::STORED.into_iter().chain([Self::Pred]);
        all.find(|ty| format!("{ty:?}").eq_ignore_ascii_case(name))
    }

    /// The type of the registers that hold it.
    pub fn register(self) -> &'static str {
        match self {
            Self::Pred => "pred",
            Self::B16 | Self::F16 | Self::Bf16 => "b16",
            Self::B32 | Self::F16x2 => "b32",
            Self::B64 => "b64",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn bits(self) -> u32 {
        self.register()[1..].parse().unwrap_or(1)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::B16 | Self::B32 | Self::B64)
    }

    /// Where its region of the input begins, in bytes.
    pub fn region(self) -> u32 {
        self as u32 * REGION_WORDS * 8
    }

    /// The bits of a value: often an edge value, or one that a compiler treats apart.
    pub fn draw(self, random: &mut Random) -> u64 {
        match self {
            Self::Pred => random.next() & 1,
            Self::B16 | Self::B32 | Self::B64 => integer(random, self.bits()),
            Self::F16 => float(random, 5, 10),
            Self::F16x2 => float(random, 5, 10) << 16 | float(random, 5, 10),
            Self::Bf16 => float(random, 8, 7),
            Self::F32 => float(random, 8, 23),
            Self::F64 => float(random, 11, 52),
        }
    }

    pub fn literal(self, bits: u64) -> String {
        match self {
            Self::F32 => format!("0f{bits:08X}"),
            Self::F64 => format!("0d{bits:016X}"),
            _ => format!("{bits:#x}"),
        }
    }
}

fn integer(random: &mut Random, bits: u32) -> u64 {
    let (any, byte) = (random.below(bits), 8 * random.between(1, bits / 8));
    let width = random.pick(&[any, byte - 1, byte]);
    let value = match random.below(12) {
        0 => random.pick(&[0, 1, 2, u64::MAX]),
        // The Radeon encodes -16 to 64 within the instruction.
        1 => u64::from(random.below(84)).wrapping_sub(18),
        2 => ones(width),
        3 => ones(width).wrapping_add(1),
        4 => !ones(width),
        5 => random.next() & ones(width),
        6 => (0..8).fold(0, |mask, _| mask << 8 | random.pick(&[0, 0xff])),
        7 => ones(bits - 1) + random.pick(&[0, 1]),
        _ => random.next(),
    };
    value & ones(bits)
}

fn float(random: &mut Random, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, bias, full) = (ones(exponent_bits), ones(exponent_bits - 1), ones(fraction_bits));
    let (any, kept) = (random.next() & full, random.below(fraction_bits));
    let fraction = random.pick(&[0, 1, full, any, any, any, any & !ones(kept)]);
    let (exponent, fraction) = match random.below(16) {
        0 => (0, 0),
        1 => (random.pick(&[0, 0, 1, top - 1, top]), fraction),
        2 => (random.next() % top, fraction),
        3 | 4 => (bias - 1 + u64::from(random.below(4)), 0),
        // Where conversions to integers begin to saturate.
        5 => {
            ((bias + random.pick(&[7, 15, 16, 23, 24, 30, 31, 32, 62, 63, 64])).min(top), fraction)
        }
        _ => (bias - 4 + u64::from(random.below(12)), fraction),
    };
    ((random.next() & 1) << exponent_bits | exponent) << fraction_bits | fraction
}
