//! The types as which bytes are read when they are compared.

use std::fmt;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    F32,
    F64,
    F16,
    Bf16,
    /// Signed, of this many bytes.
    Integer(usize),
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Integer(size) => size,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Integer(_))
    }

    /// The largest relative error of one rounding to nearest.
    pub fn roundoff(self) -> f64 {
        match self {
            Self::Bf16 => 0.5_f64.powi(8),
            Self::F16 => 0.5_f64.powi(11),
            Self::F32 => 0.5_f64.powi(24),
            Self::F64 => 0.5_f64.powi(53),
            Self::Integer(_) => 0.0,
        }
    }

    pub fn least_normal(self) -> f64 {
        match self {
            Self::F16 => f16::MIN_POSITIVE.into(),
            Self::Bf16 | Self::F32 => f32::MIN_POSITIVE.into(),
            Self::F64 => f64::MIN_POSITIVE,
            Self::Integer(_) => 0.0,
        }
    }

    /// The distance between neighbouring floats near `value`.
    pub fn ulp(self, value: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        let binade = f64::from_bits(value.abs().max(self.least_normal()).to_bits() & EXPONENT);
        binade * 2.0 * self.roundoff()
    }

    /// The bits of the element that begins `bytes`. Any that are missing are zero.
    pub fn bits(self, bytes: &[u8]) -> u64 {
        let present = &bytes[..bytes.len().min(self.size())];
        present.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::Integer(_) => self.signed(bits) as f64,
        }
    }

    fn signed(self, bits: u64) -> i64 {
        let unused = 64 - 8 * self.size();
        (bits << unused).cast_signed() >> unused
    }

    /// The size of the difference, where both are numbers.
    pub fn error(self, a: u64, b: u64) -> Option<f64> {
        match self {
            Self::Integer(_) => Some(self.signed(a).abs_diff(self.signed(b)) as f64),
            _ => Some((self.value(a) - self.value(b)).abs()).filter(|it| it.is_finite()),
        }
    }

    /// How many steps lead from one finite float to the other.
    pub fn ulps(self, a: u64, b: u64) -> Option<u64> {
        let sign = 1 << (8 * self.size() - 1);
        let rank = |bits: u64| (bits & !sign).cast_signed() * if bits & sign == 0 { 1 } else { -1 };
        (self.is_float() && self.error(a, b).is_some()).then(|| rank(a).abs_diff(rank(b)))
    }

    /// Whether it is a NaN that some GPU makes out of numbers. Other NaNs may be negative integers.
    pub fn is_default_nan(self, bits: u64) -> bool {
        let sign = 1 << (8 * self.size() - 1);
        let quiet = match self {
            Self::F16 => 0x7e00,
            Self::Bf16 => 0x7fc0,
            Self::F32 => 0x7fc0 << 16,
            Self::F64 => 0x7ff8 << 48,
            Self::Integer(_) => return false,
        };
        bits == sign - 1 || bits & !sign == quiet
    }

    /// The value for people, with enough digits to tell it from its neighbours.
    pub fn show(self, bits: u64) -> String {
        match self {
            Self::Integer(_) => self.signed(bits).to_string(),
            _ if self.value(bits).is_nan() => format!("NaN ({bits:#x})"),
            Self::F64 => format!("{:?}", self.value(bits)),
            _ => format!("{:?}", self.value(bits) as f32),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bf16 => f.write_str("bf16"),
            Self::Integer(size) => write!(f, "i{}", 8 * size),
            _ => write!(f, "f{}", 8 * self.size()),
        }
    }
}

/// The 8-byte words that are aligned when `bytes` lie at `address`, each with its offset.
pub fn aligned_words(address: u64, bytes: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    let skipped = (address.wrapping_neg() % 8) as usize;
    let words = bytes.get(skipped..).unwrap_or_default().as_chunks().0.iter();
    words.enumerate().map(move |(index, &word)| (skipped + 8 * index, u64::from_le_bytes(word)))
}

/// The word at any `offset`.
pub fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::Element::*;

    #[test]
    fn distances_follow_ieee_754() {
        assert_eq!(F32.ulp(1.5), f64::from(f32::EPSILON));
        assert_eq!(F16.ulp(0.0), 0.5_f64.powi(24));
        assert_eq!(F32.ulps(0x3f80_0000, 0x3f7f_fffe), Some(2));
        assert_eq!(F16.ulps(0x8001, 0x0002), Some(3));
        assert_eq!(F32.ulps(0x7f80_0000, 0), None);
        assert_eq!(Integer(4).error(0xffff_ffff, 2), Some(3.0));
        assert_eq!(Bf16.show(0xbfc0), "-1.5");
        assert!(F32.is_default_nan(0x7fff_ffff) && !F32.is_default_nan(0xffff_ffff));
    }
}
