//! Correct rounding in every direction, without changing the host's mode.
//!
//! A single-precision result is first computed in double precision and *rounded to odd*: if it is
//! inexact its last bit is set. Rounding that once more gives what rounding the exact value would.

use crate::mode::Round;

/// What to add to the bits of a result that was rounded to nearest, so that it is rounded by `round`.
#[inline(always)]
pub fn correction(round: Round, negative: bool, too_small: bool, too_large: bool) -> i32 {
    let away = (round == Round::Up) & !negative | (round == Round::Down) & negative;
    let toward = (round != Round::NearestEven) & !away;
    i32::from(away & too_small) - i32::from(toward & too_large)
}

#[inline(always)]
pub fn to_single(exact: f64, round: Round) -> f32 {
    let nearest = exact as f32;
    let (got, wanted) = (f64::from(nearest).abs(), exact.abs());
    let step = correction(round, exact < 0.0, got < wanted, got > wanted);
    f32::from_bits(nearest.to_bits().wrapping_add_signed(step))
}

/// The bits of `exact` in half precision.
pub fn to_half(exact: f32, round: Round) -> u32 {
    let nearest = half::f16::from_f32_const(exact);
    let (got, wanted) = (nearest.to_f32_const().abs(), exact.abs());
    let step = correction(round, exact < 0.0, got < wanted, got > wanted);
    u32::from(nearest.to_bits()).wrapping_add_signed(step)
}

macro_rules! sum_to_odd {
    ($name:ident, $float:ty, $bits:ty) => {
        /// `a + b` rounded to odd. `round` only decides the sign of a zero.
        #[inline(always)]
        pub fn $name(a: $float, b: $float, round: Round) -> $float {
            let sum = a + b;
            let part = sum - a;
            let error = (a - (sum - part)) + (b - part);
            let inexact = error.abs() > 0.0;
            let too_large = inexact & ((error < 0.0) != (sum < 0.0));
            let odd = (sum.to_bits() - <$bits>::from(too_large)) | <$bits>::from(inexact);
            let negative_zero = (sum == 0.0) & (round == Round::Down);
            if negative_zero { -(-a - b) } else { <$float>::from_bits(odd) }
        }
    };
}

sum_to_odd!(single_sum_to_odd, f32, u32);
sum_to_odd!(double_sum_to_odd, f64, u64);

/// 2 to the power `exponent`, which must be in double precision's normal range.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `(a * b + c) * 2^scale`, rounded once.
#[inline(always)]
pub fn fma_single(a: f32, b: f32, c: f32, scale: i32, round: Round) -> f32 {
    let sum = double_sum_to_odd(f64::from(a) * f64::from(b), c.into(), round);
    to_single(sum * power_of_two(scale), round)
}

/// `(a * b + c) * 2^scale`, rounded once.
pub fn fma_double(a: f64, b: f64, c: f64, scale: i32, round: Round) -> f64 {
    if ![a, b, c].iter().all(|value| value.is_finite()) {
        return a.mul_add(b, c);
    }
    let (a, b) = (Exact::of(a), Exact::of(b));
    let product = Exact {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    };
    let sum = product.plus(Exact::of(c), round);
    Exact { exponent: sum.exponent + scale, ..sum }.rounded(round)
}

/// The zero that changes nothing when added, not even the sign of another zero.
#[inline(always)]
pub fn neutral_zero(round: Round) -> f32 {
    if round == Round::Down { 0.0 } else { -0.0 }
}

/// `significand * 2^exponent`.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    fn of(value: f64) -> Self {
        let biased = (value.to_bits() >> 52 & 0x7ff) as i32;
        let fraction = value.to_bits() & ((1 << 52) - 1);
        Exact {
            negative: value.is_sign_negative(),
            significand: (fraction | u64::from(biased != 0) << 52).into(),
            exponent: biased.max(1) - 1075,
        }
    }

    /// With its leading bit at position 125, or if it is zero, with an exponent below all others.
    fn normalized(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        let exponent = if self.significand == 0 { -1 << 20 } else { self.exponent - shift as i32 };
        Exact { significand: self.significand << shift, exponent, ..self }
    }

    /// The sum, rounded to odd far below double precision.
    fn plus(self, other: Exact, round: Round) -> Self {
        let mut terms = [self.normalized(), other.normalized()];
        terms.sort_by_key(|term| (term.exponent, term.significand));
        let [small, large] = terms;
        let aligned = shift_to_odd(small.significand, (large.exponent - small.exponent) as u32);
        if small.negative == large.negative {
            return Exact { significand: large.significand + aligned, ..large };
        }
        let significand = large.significand - aligned;
        let negative = if significand == 0 { round == Round::Down } else { large.negative };
        Exact { negative, significand, ..large }
    }

    fn rounded(self, round: Round) -> f64 {
        let sign = u64::from(self.negative) << 63;
        if self.significand == 0 {
            return f64::from_bits(sign);
        }
        let spare = self.significand.leading_zeros();
        let leading = self.exponent + 127 - spare as i32;
        let infinity = f64::INFINITY.to_bits();
        let (nearest, too_small, too_large) = if leading > 1023 {
            (infinity, false, true)
        } else {
            // 53 bits, or fewer for a denormal, and two more to round by.
            let kept =
                shift_to_odd(self.significand << spare, 73 + (-1022 - leading).max(0) as u32);
            let (kept, rest) = (kept as u64 >> 2, kept & 3);
            let up = rest == 3 || rest == 2 && kept & 1 == 1;
            let field = ((leading + 1022).max(0) as u64) << 52;
            (field + kept + u64::from(up), rest != 0 && !up, up)
        };
        let step = correction(round, self.negative, too_small, too_large);
        f64::from_bits(sign | nearest.wrapping_add_signed(step.into()))
    }
}

fn shift_to_odd(value: u128, shift: u32) -> u128 {
    let kept = value.unbounded_shr(shift);
    kept | u128::from(kept.unbounded_shl(shift) != value)
}
