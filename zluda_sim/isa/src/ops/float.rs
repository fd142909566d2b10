//! Vector floating-point arithmetic.
//!
//! Half precision runs in single precision, which is wide enough that rounding twice is harmless
//! for every operation but the fused multiply-add. Where the hardware approximates, the result here
//! is the host's, which is at least as accurate.

use super::Operation;
use super::Type::{F16, I16};
use super::operation::{Denormals, lanewise, serial};
use super::rounding::{
    fma_double, fma_single, neutral_zero, power_of_two, single_sum_to_odd, to_single,
};
use crate::mode::{Mode, Precision};
use std::f64::consts::TAU;

pub fn operation(mnemonic: &str) -> Option<Operation> {
    single(mnemonic).or_else(|| double(mnemonic)).or_else(|| half(mnemonic))
}

/// The instructions that are alike in single and double precision. `$make` is `lanewise` or `serial`.
macro_rules! common {
    ($name:expr, $float:ty, $make:ident) => {
        match $name {
            "v_min" => {
                lanewise!(|a: $float, b: $float, mode: Mode| -> $float { a.lesser(b, mode) })
            }
            "v_max" => {
                lanewise!(|a: $float, b: $float, mode: Mode| -> $float { a.greater(b, mode) })
            }
            "v_minimum" => $make!(|a: $float, b: $float| -> $float { a.least(b) }),
            "v_maximum" => $make!(|a: $float, b: $float| -> $float { a.greatest(b) }),
            "v_trunc" => $make!(|a: $float| -> $float { a.trunc().quieted() }),
            "v_ceil" => $make!(|a: $float| -> $float { a.ceil().quieted() }),
            "v_floor" => $make!(|a: $float| -> $float { a.floor().quieted() }),
            "v_rndne" => $make!(|a: $float| -> $float { a.round_ties_even().quieted() }),
            "v_fract" => {
                $make!(|a: $float| -> $float { (a - a.floor()).at_most(<$float>::next_down(1.0)) })
            }
            "v_frexp_mant" => serial!(|a: $float| -> $float { frexp(a.into()).0 as $float }),
            "v_frexp_exp_i32" => serial!(|a: $float| -> i32 { frexp(a.into()).1 }),
            _ => return None,
        }
    };
}

fn single(mnemonic: &str) -> Option<Operation> {
    let approximate = |operation: Operation| operation.denormals(Denormals::FlushSingle);
    Some(match mnemonic {
        "v_add_f32" => lanewise!(|a: f32, b: f32| -> f32 { a + b })
            .directed(lanewise!(|a: f32, b: f32, mode: Mode| -> f32 { fma(a, 1.0, b, mode) })),
        "v_sub_f32" => lanewise!(|a: f32, b: f32| -> f32 { a - b })
            .directed(serial!(|a: f32, b: f32, mode: Mode| -> f32 { fma(b, -1.0, a, mode) })),
        "v_subrev_f32" => lanewise!(|a: f32, b: f32| -> f32 { b - a })
            .directed(serial!(|a: f32, b: f32, mode: Mode| -> f32 { fma(a, -1.0, b, mode) })),
        "v_mul_f32" => lanewise!(|a: f32, b: f32| -> f32 { a * b })
            .directed(lanewise!(|a: f32, b: f32, mode: Mode| -> f32 { multiply(a, b, mode) })),
        "v_fma_f32" | "v_fmaak_f32" | "v_fmamk_f32" => {
            lanewise!(|a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }).directed(lanewise!(
                |a: f32, b: f32, c: f32, mode: Mode| -> f32 { fma(a, b, c, mode) }
            ))
        }
        "v_fmac_f32" => single("v_fma_f32")?.accumulating(),
        "v_mul_dx9_zero_f32" => serial!(|a: f32, b: f32, mode: Mode| -> f32 {
            if a == 0.0 || b == 0.0 { 0.0 } else { multiply(a, b, mode) }
        }),
        "v_fma_dx9_zero_f32" => serial!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            if a == 0.0 || b == 0.0 { c } else { fma(a, b, c, mode) }
        }),
        "v_fmac_dx9_zero_f32" => single("v_fma_dx9_zero_f32")?.accumulating(),
        "v_ldexp_f32" => lanewise!(|a: f32, n: i32, mode: Mode| -> f32 {
            let exact = f64::from(a) * power_of_two(n.clamp(-400, 400));
            to_single(exact, mode.round(Precision::Single))
        }),
        "v_min3_f32" => lanewise!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            a.lesser(b, mode).lesser(c, mode)
        }),
        "v_max3_f32" => lanewise!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            a.greater(b, mode).greater(c, mode)
        }),
        "v_minmax_f32" => lanewise!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            a.lesser(b, mode).greater(c, mode)
        }),
        "v_maxmin_f32" => lanewise!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            a.greater(b, mode).lesser(c, mode)
        }),
        "v_minimum3_f32" => serial!(|a: f32, b: f32, c: f32| -> f32 { a.least(b).least(c) }),
        "v_maximum3_f32" => serial!(|a: f32, b: f32, c: f32| -> f32 { a.greatest(b).greatest(c) }),
        "v_minimummaximum_f32" => {
            serial!(|a: f32, b: f32, c: f32| -> f32 { a.least(b).greatest(c) })
        }
        "v_maximumminimum_f32" => {
            serial!(|a: f32, b: f32, c: f32| -> f32 { a.greatest(b).least(c) })
        }
        "v_med3_f32" => {
            serial!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 { median(a, b, c, mode) })
        }
        "v_rcp_f32" | "v_rcp_iflag_f32" => approximate(lanewise!(|a: f32| -> f32 { 1.0 / a })),
        "v_sqrt_f32" => approximate(lanewise!(|a: f32| -> f32 { a.sqrt() })),
        "v_rsq_f32" => {
            approximate(lanewise!(|a: f32| -> f32 { (1.0 / f64::from(a).sqrt()) as f32 }))
        }
        "v_exp_f32" => approximate(serial!(|a: f32| -> f32 { a.exp2() })),
        "v_log_f32" => {
            approximate(serial!(|a: f32| -> f32 { if a < 0.0 { -f32::NAN } else { a.log2() } }))
        }
        "v_sin_f32" => serial!(|a: f32| -> f32 { if a == 0.0 { a } else { sine(a, 0.0) as f32 } }),
        "v_cos_f32" => serial!(|a: f32| -> f32 { sine(a, 0.25) as f32 }),
        "v_cubeid_f32" => serial!(|x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[0] }),
        "v_cubesc_f32" => serial!(|x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[1] }),
        "v_cubetc_f32" => serial!(|x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[2] }),
        "v_cubema_f32" => serial!(|x: f32, y: f32, z: f32| -> f32 { cube(x, y, z)[3] }),
        _ => common!(mnemonic.strip_suffix("_f32")?, f32, lanewise),
    })
}

fn double(mnemonic: &str) -> Option<Operation> {
    fn fma(a: f64, b: f64, c: Option<f64>, scale: i32, mode: Mode) -> f64 {
        let round = mode.round(Precision::HalfOrDouble);
        fma_double(a, b, c.unwrap_or(neutral_zero(round).into()), scale, round)
    }
    Some(match mnemonic {
        "v_add_f64" => {
            lanewise!(|a: f64, b: f64| -> f64 { a + b }).directed(serial!(|a: f64,
                                                                           b: f64,
                                                                           mode: Mode|
             -> f64 {
                fma(a, 1.0, Some(b), 0, mode)
            }))
        }
        "v_mul_f64" => lanewise!(|a: f64, b: f64| -> f64 { a * b })
            .directed(serial!(|a: f64, b: f64, mode: Mode| -> f64 { fma(a, b, None, 0, mode) })),
        "v_fma_f64" => lanewise!(|a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }).directed(
            serial!(|a: f64, b: f64, c: f64, mode: Mode| -> f64 { fma(a, b, Some(c), 0, mode) }),
        ),
        "v_ldexp_f64" => serial!(|a: f64, n: i32, mode: Mode| -> f64 {
            fma(a, 1.0, None, n.clamp(-4000, 4000), mode)
        }),
        "v_rcp_f64" => lanewise!(|a: f64| -> f64 { 1.0 / a }),
        "v_sqrt_f64" => serial!(|a: f64| -> f64 { a.sqrt() }),
        "v_rsq_f64" => serial!(|a: f64| -> f64 { 1.0 / a.sqrt() }),
        _ => common!(mnemonic.strip_suffix("_f64")?, f64, serial),
    })
}

fn half(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        // The product of two halves is exact in single precision.
        "v_fma_f16" | "v_fmaak_f16" | "v_fmamk_f16" => {
            lanewise!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
                single_sum_to_odd(a * b, c, mode.round(Precision::HalfOrDouble))
            })
            .halved()
        }
        "v_fmac_f16" => half("v_fma_f16")?.accumulating(),
        "v_fract_f16" => {
            serial!(|a: f32| -> f32 { (a - a.floor()).at_most(1.0 - 1.0 / 2048.0) }).halved()
        }
        "v_frexp_exp_i16_f16" => single("v_frexp_exp_i32_f32")?.typed(&[F16], I16),
        _ => single(&format!("{}_f32", mnemonic.strip_suffix("_f16")?))?.halved(),
    })
}

#[inline(always)]
fn fma(a: f32, b: f32, c: f32, mode: Mode) -> f32 {
    fma_single(a, b, c, 0, mode.round(Precision::Single))
}

#[inline(always)]
fn multiply(a: f32, b: f32, mode: Mode) -> f32 {
    to_single(f64::from(a) * f64::from(b), mode.round(Precision::Single))
}

/// What the hardware does with NaNs and zeros, where Rust leaves it open.
pub trait Float: Copy {
    fn is_signalling(self) -> bool;
    fn quieted(self) -> Self;
    /// `v_min`: -0 is below +0, and a quiet NaN loses to a number.
    fn lesser(self, other: Self, mode: Mode) -> Self;
    /// `v_max`, likewise.
    fn greater(self, other: Self, mode: Mode) -> Self;
    /// `v_minimum`: any NaN wins.
    fn least(self, other: Self) -> Self;
    /// `v_maximum`, likewise.
    fn greatest(self, other: Self) -> Self;
    /// `first` or `second` as `take_first` says, unless one is a NaN.
    fn choose(first: Self, second: Self, take_first: bool, mode: Mode) -> Self;
    /// The lower of the two, or a NaN if this is one.
    fn at_most(self, limit: Self) -> Self;
    /// Zero of the same sign, if this is below `smallest_normal`.
    fn flushed(self, smallest_normal: Self) -> Self;
    /// Within 0 and 1.
    fn clamped(self, mode: Mode) -> Self;
}

macro_rules! float {
    ($($float:ty: $bits:ty),*) => {$(
        impl Float for $float {
            #[inline(always)]
            fn is_signalling(self) -> bool {
                self.to_bits() != self.quieted().to_bits()
            }
            #[inline(always)]
            fn quieted(self) -> Self {
                let quiet = <$bits>::from(self.is_nan()) << (Self::MANTISSA_DIGITS - 2);
                Self::from_bits(self.to_bits() | quiet)
            }
            #[inline(always)]
            fn lesser(self, other: Self, mode: Mode) -> Self {
                let below = (self < other) | (self == other) & self.is_sign_negative();
                Self::choose(self, other, below, mode)
            }
            #[inline(always)]
            fn greater(self, other: Self, mode: Mode) -> Self {
                let above = (self > other) | (self == other) & self.is_sign_positive();
                Self::choose(self, other, above, mode)
            }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                if self.is_nan() | other.is_nan() { self + other } else { self.lesser(other, Mode(0)) }
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                if self.is_nan() | other.is_nan() { self + other } else { self.greater(other, Mode(0)) }
            }
            #[inline(always)]
            fn choose(first: Self, second: Self, take_first: bool, mode: Mode) -> Self {
                let number = if take_first | second.is_nan() { first } else { second };
                let signalling = if first.is_signalling() { first } else { second };
                if mode.ieee() & signalling.is_signalling() { signalling.quieted() } else { number }
            }
            #[inline(always)]
            fn at_most(self, limit: Self) -> Self {
                if self > limit { limit } else { self }
            }
            #[inline(always)]
            fn flushed(self, smallest_normal: Self) -> Self {
                if self.abs() < smallest_normal { Self::copysign(0.0, self) } else { self }
            }
            #[inline(always)]
            fn clamped(self, mode: Mode) -> Self {
                if (self <= 0.0) | self.is_nan() & mode.clamps_nan() { 0.0 } else { self.at_most(1.0) }
            }
        }
    )*};
}

float!(f32: u32, f64: u64);

fn median(a: f32, b: f32, c: f32, mode: Mode) -> f32 {
    let highest = a.greater(b, mode).greater(c, mode);
    if a.is_nan() || b.is_nan() || c.is_nan() {
        a.lesser(b, mode).lesser(c, mode)
    } else if highest == a {
        b.greater(c, mode)
    } else if highest == b {
        a.greater(c, mode)
    } else {
        a.greater(b, mode)
    }
}

/// The fraction in [0.5, 1) and the exponent. Zeros, infinities and NaNs are their own fraction.
fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let boost = if value.is_normal() { 0 } else { 64 };
    let bits = (value * power_of_two(boost)).to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i32 - 1022 - boost;
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), exponent)
}

/// The sine of `turns + phase` whole turns, exact at every quarter.
pub fn sine(turns: f32, phase: f64) -> f64 {
    let turns = f64::from(turns);
    let angle = turns - turns.round() + phase;
    let folded = if angle.abs() > 0.25 { 0.5f64.copysign(angle) - angle } else { angle };
    (folded * TAU).sin()
}

/// The face of a cube map that a direction hits, its S and T coordinates, and twice the major axis.
fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
