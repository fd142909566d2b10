//! The values that forms run on: edge values, then seeded random ones.
//!
//! The recorded answers are for exactly these values, so any change here needs a new recording.

use anyhow::{Result, bail};

/// How many of a type's edge values are tried in every pair.
const PAIRED_EDGES: usize = 22;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    /// Random bits, often with the low ones all clear or all set, which makes ties and near ties.
    fn pattern(&mut self, bits: u32) -> u64 {
        let (value, low) = (self.next(), ones(self.below(bits.into()) as u32));
        ones(bits)
            & match self.below(5) {
                0 => value & !low,
                1 => value | low,
                2 => value & !low | 1,
                _ => value,
            }
    }
}

fn ones(count: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - count)
}

/// A binary floating-point format.
#[derive(Clone, Copy)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    fn bias(self) -> i64 {
        ones(self.exponent_bits - 1) as i64
    }

    fn infinity(self) -> u64 {
        ones(self.exponent_bits) << self.fraction_bits
    }

    /// 2 to the `exponent`, or the nearest normal value.
    fn power(self, exponent: i64) -> u64 {
        ((exponent + self.bias()).clamp(1, 2 * self.bias()) as u64) << self.fraction_bits
    }

    pub fn value(self, bits: u64) -> f64 {
        let (magnitude, hidden) = (bits & ones(self.bits() - 1), 1u64 << self.fraction_bits);
        let exponent = (magnitude >> self.fraction_bits) as i64;
        let significand = magnitude & (hidden - 1) | if exponent > 0 { hidden } else { 0 };
        let value = match magnitude.cmp(&self.infinity()) {
            std::cmp::Ordering::Greater => f64::NAN,
            std::cmp::Ordering::Equal => f64::INFINITY,
            std::cmp::Ordering::Less => {
                significand as f64 / hidden as f64
                    * 2f64.powi((exponent.max(1) - self.bias()) as i32)
            }
        };
        if bits >> (self.bits() - 1) & 1 == 1 { -value } else { value }
    }

    /// The smallest subnormal value, the smallest normal one, and the largest.
    pub fn limits(self) -> [f64; 3] {
        [1, 1 << self.fraction_bits, self.infinity() - 1].map(|bits| self.value(bits))
    }

    fn edges(self) -> Vec<u64> {
        let (normal, infinity, one) = (1 << self.fraction_bits, self.infinity(), self.power(0));
        let half_ulp = self.power(-i64::from(self.fraction_bits) - 1);
        let mut magnitudes = vec![0, 1, normal - 1, normal, one - 1, one, one + normal / 2];
        magnitudes.extend([half_ulp, infinity - 1, infinity, infinity + normal / 2]);
        magnitudes.extend([infinity + 1, infinity + normal - 1, self.power(1) + normal / 4]);
        // The ends of the ranges of the other types.
        for exponent in [
            -150, -149, -134, -126, -25, -24, -14, -1, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64,
            128,
        ] {
            let power = self.power(exponent);
            magnitudes.extend([power - 1, power, power + 1]);
        }
        magnitudes.into_iter().flat_map(|bits| [bits, bits | 1 << (self.bits() - 1)]).collect()
    }

    fn random(self, random: &mut Random) -> u64 {
        let exponent = match random.below(8) {
            0 => return random.pattern(self.bits()),
            1 => random.below(3) << self.fraction_bits,
            2 => self.power(random.below(300) as i64 - 160),
            3 | 4 => self.power(random.below(96) as i64 - 28),
            _ => self.power(random.below(10) as i64 - 5),
        };
        random.below(2) << (self.bits() - 1) | exponent | random.pattern(self.fraction_bits)
    }
}

/// What a form's operand holds.
#[derive(Clone, Copy)]
pub enum Kind {
    Predicate,
    Integer(u32),
    /// A 32-bit shift amount, position or length.
    Amount,
    Float(Format),
    /// Two of a 16-bit format.
    Pair(Format),
}

impl Kind {
    pub fn named(name: &str) -> Result<Self> {
        let format = |exponent_bits, fraction_bits| Format { exponent_bits, fraction_bits };
        Ok(match name {
            "pred" => Self::Predicate,
            "amount" => Self::Amount,
            // No register is narrower than 16 bits.
            "u8" | "s8" | "b8" | "u16" | "s16" | "b16" => Self::Integer(16),
            "u32" | "s32" | "b32" | "u16x2" | "s16x2" => Self::Integer(32),
            "u64" | "s64" | "b64" => Self::Integer(64),
            "f16" => Self::Float(format(5, 10)),
            "bf16" => Self::Float(format(8, 7)),
            "f32" => Self::Float(format(8, 23)),
            "f64" => Self::Float(format(11, 52)),
            "f16x2" => Self::Pair(format(5, 10)),
            "bf16x2" => Self::Pair(format(8, 7)),
            _ => bail!("`{name}` is not a type"),
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Integer(bits) => bits,
            Self::Amount | Self::Pair(_) => 32,
            Self::Float(format) => format.bits(),
        }
    }

    /// Makes all NaNs alike. A form in which their bits matter gives its result an integer type.
    pub fn normalize(self, bits: u64) -> u64 {
        match self {
            Self::Float(format) if format.value(bits).is_nan() => ones(format.bits() - 1),
            Self::Pair(format) => {
                let half = |bits| Self::Float(format).normalize(bits & 0xffff);
                half(bits >> 16) << 16 | half(bits)
            }
            _ => bits,
        }
    }

    fn edges(self) -> Vec<u64> {
        match self {
            Self::Predicate => vec![0, 1],
            Self::Amount => {
                vec![
                    0,
                    1,
                    2,
                    7,
                    8,
                    15,
                    16,
                    17,
                    24,
                    30,
                    31,
                    32,
                    33,
                    63,
                    64,
                    65,
                    128,
                    255,
                    256,
                    260,
                    1 << 31,
                    ones(32),
                ]
            }
            Self::Integer(bits) => {
                let (top, half) = (1 << (bits - 1), 1 << (bits / 2));
                let mut edges = vec![0, 1, 2, 3, 7, 0x7f, 0x80, half - 1, half, top - 1, top];
                edges.extend((3..bits).flat_map(|n| [(1 << n) - 1, (1 << n) + 1]));
                edges.into_iter().flat_map(|edge| [edge, !edge & ones(bits)]).collect()
            }
            Self::Float(format) => format.edges(),
            Self::Pair(format) => {
                let edges = format.edges();
                (0..edges.len()).map(|n| edges[n] | edges[(7 * n + 5) % 26] << 16).collect()
            }
        }
    }

    fn random(self, random: &mut Random) -> u64 {
        match self {
            Self::Predicate => random.below(2),
            Self::Amount => random.below(70) >> random.below(2),
            Self::Integer(bits) => {
                let shift = random.below(2 * u64::from(bits)).saturating_sub(bits.into());
                (random.pattern(bits) >> shift) ^ (ones(bits) * random.below(2))
            }
            Self::Float(format) => format.random(random),
            Self::Pair(format) => format.random(random) << 16 | format.random(random),
        }
    }
}

/// The operands of each case. The first two run through pairs of edge values; an only operand
/// runs through all of its own.
pub fn cases(kinds: &[Kind], count: usize) -> Vec<Vec<u64>> {
    let edges: Vec<_> = kinds.iter().map(|kind| kind.edges()).collect();
    let random = &mut Random(1);
    let mut operand = |case: usize, index: usize| {
        let edges = &edges[index];
        let is_paired = kinds.len() > 1 && case < PAIRED_EDGES * PAIRED_EDGES;
        match index {
            0 if kinds.len() == 1 && case < edges.len() => edges[case],
            0 if is_paired => edges[case % PAIRED_EDGES % edges.len()],
            1 if is_paired => edges[case / PAIRED_EDGES % edges.len()],
            _ if is_paired => edges[random.next() as usize % edges.len().min(PAIRED_EDGES)],
            _ if random.below(8) == 0 => edges[random.next() as usize % edges.len()],
            _ => kinds[index].random(random),
        }
    };
    (0..count).map(|case| (0..kinds.len()).map(|index| operand(case, index)).collect()).collect()
}
