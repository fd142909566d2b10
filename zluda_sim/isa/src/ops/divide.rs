//! The instructions that help with division and with reducing large angles.
//!
//! The manual's pseudocode for division has slips, which the sequence that they exist for exposes:
//! a huge denominator is scaled down, not up; `v_div_fmas` undoes the scaling in whichever direction
//! it went; and `v_div_fixup` sees an overflow in the quotient, not in the denominator.

use super::Operation;
use super::float::Float;
use super::operation::{Denormals, lanewise, serial};
use super::rounding::{fma_double, fma_single, power_of_two};
use crate::mode::{Mode, Precision, Round};

/// `v_div_scale`: `value` is the numerator or the denominator. The flag says that the quotient is
/// scaled by 2 to the power of plus or minus `$shift`.
macro_rules! scale {
    ($make:ident, $float:ty, shift: $shift:literal, near_overflow: $near:literal, tiny: $tiny:literal) => {
        $make!(|value: $float, denominator: $float, numerator: $float| -> ($float, bool) {
            let (up, down) = (power_of_two($shift) as $float, power_of_two(-$shift) as $float);
            let only = |which: $float, factor: $float| if value == which { factor } else { 1.0 };
            let largest_invertible = 1.0 / <$float>::MIN_POSITIVE;
            let huge = denominator.abs() > largest_invertible;
            let underflows = numerator.abs() * largest_invertible < denominator.abs();
            let (factor, flag) = if (numerator == 0.0) | (denominator == 0.0) {
                (<$float>::NAN, false)
            } else if numerator.exponent() - denominator.exponent() >= $near {
                (only(denominator, up), true)
            } else if denominator.exponent() == 0 {
                (up, false)
            } else if huge {
                (if underflows { only(denominator, down) } else { down }, underflows)
            } else if underflows {
                (only(numerator, up), true)
            } else {
                (if numerator.exponent() <= $tiny { up } else { 1.0 }, false)
            };
            (value * factor, flag)
        })
    };
}

/// `v_div_fixup`: gives the quotient its sign, and the special cases their results.
macro_rules! fixup {
    ($make:ident, $float:ty, underflow: $underflow:literal) => {
        $make!(|quotient: $float, denominator: $float, numerator: $float| -> $float {
            let infinite = (denominator == 0.0) | numerator.is_infinite();
            let zero = denominator.is_infinite() | (numerator == 0.0);
            let underflows = numerator.exponent() - denominator.exponent() < $underflow;
            let finite = if quotient.is_nan() { <$float>::INFINITY } else { quotient.abs() };
            let finite = if zero | underflows { 0.0 } else { finite };
            let magnitude = if infinite { <$float>::INFINITY } else { finite };
            let negative = numerator.is_sign_negative() != denominator.is_sign_negative();
            let signed = if negative { -magnitude } else { magnitude };
            let number = if infinite & zero { -<$float>::NAN } else { signed };
            let nan = if numerator.is_nan() { numerator } else { denominator };
            if nan.is_nan() { nan.quieted() } else { number }
        })
    };
}

pub fn operation(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "v_div_scale_f32" => scale!(lanewise, f32, shift: 64, near_overflow: 96, tiny: 23),
        "v_div_scale_f64" => scale!(serial, f64, shift: 128, near_overflow: 768, tiny: 53),
        "v_div_fmas_f32" => lanewise!(|a: f32, b: f32, c: f32, scaled: bool, mode: Mode| -> f32 {
            let shift = if c.exponent() > 127 { 64 } else { -64 };
            fma_single(a, b, c, if scaled { shift } else { 0 }, mode.round(Precision::Single))
        })
        .denormals(Denormals::KeepSources),
        "v_div_fmas_f64" => serial!(|a: f64, b: f64, c: f64, scaled: bool, mode: Mode| -> f64 {
            let shift = if c.exponent() > 1023 { 128 } else { -128 };
            fma_double(a, b, c, if scaled { shift } else { 0 }, mode.round(Precision::HalfOrDouble))
        })
        .denormals(Denormals::KeepSources),
        "v_div_fixup_f32" => fixup!(lanewise, f32, underflow: -150),
        "v_div_fixup_f64" => fixup!(serial, f64, underflow: -1075),
        "v_div_fixup_f16" => operation("v_div_fixup_f32")?.halved(),
        "v_trig_preop_f64" => serial!(|a: f64, segment: u32| -> f64 { two_over_pi(a, segment) }),
        _ => return None,
    })
}

trait Exponent {
    /// The exponent field, with its bias.
    fn exponent(self) -> i32;
}

impl Exponent for f32 {
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.to_bits() >> 23 & 0xff) as i32
    }
}

impl Exponent for f64 {
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.to_bits() >> 52 & 0x7ff) as i32
    }
}

/// The first 1201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/π, from where they start to matter when it is multiplied by `angle`.
fn two_over_pi(angle: f64, segment: u32) -> f64 {
    let start = 53 * (segment & 31) as i32 + (angle.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let bits = (word(start / 64) << 64 | word(start / 64 + 1)) << (start % 64) >> 75;
    let scale = -53 - start + if angle.exponent() >= 1968 { 128 } else { 0 };
    fma_double(bits as f64, 1.0, 0.0, scale, Round::TowardZero)
}
