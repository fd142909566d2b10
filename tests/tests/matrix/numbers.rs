//! The types of elements, and their bits. The answers are for exactly the values made here.

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn named(name: &str) -> Self {
        Self(name.bytes().fold(0, |seed, byte| Self(seed ^ u64::from(byte)).next()))
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let rounds = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
        rounds.into_iter().fold(self.0, |x, (shift, factor)| (x ^ x >> shift).wrapping_mul(factor))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A whole number from `-limit` to `limit`.
    pub fn within(&mut self, limit: usize) -> f64 {
        self.below(2 * limit + 1) as f64 - limit as f64
    }

    pub fn words(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.next() as u32).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub name: &'static str,
    pub bits: usize,
    /// The bits of a float's exponent, and of its fraction. The rest, if any, are ignored.
    pub exponent: usize,
    pub fraction: usize,
}

const fn float(name: &'static str, bits: usize, exponent: usize, fraction: usize) -> Number {
    Number { name, bits, exponent, fraction }
}

const fn integer(name: &'static str, bits: usize) -> Number {
    float(name, bits, 0, 0)
}

pub const F16: Number = float("f16", 16, 5, 10);
pub const BF16: Number = float("bf16", 16, 8, 7);
pub const TF32: Number = float("tf32", 32, 8, 10);
pub const F32: Number = float("f32", 32, 8, 23);
pub const F64: Number = float("f64", 64, 11, 52);
pub const S32: Number = integer("s32", 32);
pub const BYTES: [Number; 2] = [integer("s8", 8), integer("u8", 8)];
pub const NIBBLES: [Number; 2] = [integer("s4", 4), integer("u4", 4)];
pub const B1: Number = integer("b1", 1);

impl Number {
    pub fn is_float(self) -> bool {
        self.exponent > 0
    }

    /// The width of a register, and how many elements it holds.
    pub fn register(self) -> (usize, usize) {
        (self.bits.max(32), (32 / self.bits).max(1))
    }

    /// The smallest subnormal.
    pub fn tiny(self) -> f64 {
        0.5f64.powi((1 << (self.exponent - 1)) + self.fraction as i32 - 2)
    }

    fn ignored(self) -> usize {
        self.bits - 1 - self.exponent - self.fraction
    }

    /// The bits of a float that this type can hold. Ignored bits are taken from `noise`.
    pub fn encode(self, value: f64, noise: u64) -> u64 {
        let infinity = ((1 << self.exponent) - 1) << self.fraction;
        let magnitude = match value.abs() {
            _ if self == F64 => return value.to_bits(),
            x if x.is_nan() => infinity | 1 << (self.fraction - 1),
            f64::INFINITY => infinity,
            x => {
                let units = x / self.tiny();
                let binade = (units.to_bits() >> 52).saturating_sub(1023 + self.fraction as u64);
                (binade << self.fraction) + (units / 2f64.powi(binade as i32)) as u64
            }
        };
        let sign = u64::from(value.is_sign_negative()) << (self.bits - 1);
        sign | magnitude << self.ignored() | noise & ((1 << self.ignored()) - 1)
    }

    /// The value of a normal float, or of one near zero.
    pub fn decode(self, bits: u64) -> f64 {
        let (sign, bits) = (bits >> (self.bits - 1), bits >> self.ignored());
        let (binade, one) =
            (bits >> self.fraction & ((1 << self.exponent) - 1), 1 << self.fraction);
        let significand = (bits & (one - 1) | if binade == 0 { 0 } else { one }) as f64;
        let magnitude = significand * self.tiny() * 2f64.powi(binade.max(1) as i32 - 1);
        if sign == 1 { -magnitude } else { magnitude }
    }

    /// PTX leaves the bits of a NaN open.
    pub fn with_one_nan(self, bits: u64) -> u64 {
        let (magnitude, infinity) = (u64::MAX >> (65 - self.bits), (1 << self.exponent) - 1);
        if self.is_float() && bits & magnitude > infinity << self.fraction {
            magnitude
        } else {
            bits
        }
    }

    pub fn pack(self, elements: impl IntoIterator<Item = u64>) -> Vec<u32> {
        let mut words = Vec::new();
        for (index, element) in elements.into_iter().enumerate() {
            let (element, at) = (element & u64::MAX >> (64 - self.bits), index * self.bits);
            words.resize((at + self.bits).div_ceil(32), 0);
            words[at / 32] |= (element << (at % 32)) as u32;
            if self.bits == 64 {
                words[at / 32 + 1] = (element >> 32) as u32;
            }
        }
        words
    }

    pub fn unpack(self, words: &[u32]) -> impl Iterator<Item = u64> {
        (0..32 * words.len()).step_by(self.bits).map(move |at| {
            let high = if self.bits == 64 { u64::from(words[at / 32 + 1]) << 32 } else { 0 };
            (high | u64::from(words[at / 32] >> (at % 32))) & u64::MAX >> (64 - self.bits)
        })
    }
}
