//! Blending texels, in the fixed-point arithmetic of NVIDIA's hardware.
//!
//! Weights are whole 256ths that add up to one. Texels are blended four at a time: floats are cut to
//! the largest exponent among the four, and their sum is rounded once, at the very end.

use ptx_ir::texture::Encoding;

use super::choose;
use super::texel::{Format, ratio, srgb};
use crate::builder::Value;

/// The bits that a float keeps beyond its mantissa.
const GUARD_BITS: i64 = 4;
/// What gives an sRGB byte the exponent that it would have as an `f16`.
const SRGB_BIAS: i64 = 6;
/// What a sum has seen, among the texels that it would weigh if weights had every bit.
const UPWARD: i64 = 1;
const DOWNWARD: i64 = 2;
const POSITIVE: i64 = 4;

/// One of four texels.
#[derive(Clone, Copy)]
pub(super) struct Tap<'a> {
    pub address: Value<'a>,
    pub weight: Value<'a>,
    /// Whether its weight was above zero before it was rounded.
    pub is_reached: Value<'a>,
}

/// `share` 256ths of `whole`.
pub(super) fn part<'a>(whole: Value<'a>, share: Value<'a>) -> Value<'a> {
    (whole * share + 128) >> 8
}

/// Shares `whole` among four texels, row by row.
pub(super) fn weights<'a>(whole: Value<'a>, [across, down]: [Value<'a>; 2]) -> [Value<'a>; 4] {
    let right = part(whole, across);
    let (top_left, bottom_right) = (part(whole - right, -down + 256), part(right, down));
    [top_left, right - bottom_right, whole - right - top_left, bottom_right]
}

/// One channel's weighted sum so far. Integers have no exponent of their own, and count 256ths.
#[derive(Clone, Copy)]
pub(super) struct Sum<'a> {
    /// In 64 bits.
    pub total: Value<'a>,
    /// The texels' largest biased exponent, with its two low bits set.
    pub exponent: Value<'a>,
    pub seen: Value<'a>,
}

impl<'a> Sum<'a> {
    pub fn empty(zero: Value<'a>) -> Self {
        Self { total: zero.fit(64), exponent: zero, seen: zero }
    }

    pub fn add(self, format: Format<'a>, taps: [Tap<'a>; 4], channel: Value<'a>) -> Self {
        let values = format.load(taps.map(|tap| tap.address), channel);
        let weighted = |values: [Value<'a>; 4]| {
            let products = [0, 1, 2, 3].map(|it| values[it] * taps[it].weight.fit(64));
            products[0] + products[1] + products[2] + products[3]
        };
        let integers = || {
            let widen = |it: Value<'a>| format.is_signed().select(it.resize(64, true), it.fit(64));
            [weighted(values.map(widen)), channel.constant(0), channel.constant(0)]
        };
        let floats = || {
            let parts = values.map(|value| Float::new(format, value));
            let (mut largest, mut seen) = (channel.constant(0), channel.constant(0));
            for (tap, float) in taps.iter().zip(&parts) {
                largest = tap.weight.equals(0).select(largest, largest.max(float.exponent, false));
                seen = seen | tap.is_reached.select(float.marks, 0);
            }
            let aligned = parts.map(|float| {
                let magnitude = float.mantissa >> (largest - float.exponent).min(31, false);
                float.is_negative.select(-magnitude, magnitude).resize(64, true)
            });
            [weighted(aligned), largest, seen]
        };
        let [total, own, seen] = choose(has_exponent(format), floats, integers);
        let exponent = own.max(self.exponent, false) | 3;
        let align = |total: Value<'a>, from| {
            total.shift_right((exponent - from).min(63, false).fit(64), true)
        };
        let total = align(self.total, self.exponent) + align(total << 3, own);
        Self { total, exponent, seen: self.seen | seen }
    }

    /// What a read gives for it.
    pub fn finish(self, format: Format<'a>) -> Value<'a> {
        let rounded = |total: Value<'a>| (total + 128).shift_right(8, true).fit(32);
        let normalized = || {
            // Bytes become 16 bits before they are rounded.
            let total = self.total.fit(32);
            let signed =
                total + (total + (total.shift_right(12, true) << 4) + 64).shift_right(7, true);
            let widened = format.is_signed().select(signed, rounded(self.total * 257));
            let greatest = total.constant(0xffff) >> format.is_signed().fit(32);
            [ratio(format.shift.equals(0).select(widened, rounded(self.total)), greatest)]
        };
        let whole =
            || [format.shift.equals(2).select((self.total >> 8).fit(32), rounded(self.total))];
        let integer = || choose(format.is_normalized(), normalized, whole);
        choose(has_exponent(format), || [self.float(format)], integer)[0]
    }

    /// Rounded to the texels' own precision, with ties away from zero. `f32` subnormals are flushed.
    fn float(self, format: Format<'a>) -> Value<'a> {
        let (is_single, word) = (format.shift.equals(2), |it: i64| self.seen.constant(it));
        let bias = is_single.select(word(150), 25) + GUARD_BITS;
        let bias = format.is(Encoding::Srgb).select(word(16 + SRGB_BIAS), bias);
        // The weights have added eight bits, and the alignment three.
        let (unit, magnitude) = (self.exponent - bias - 11, self.total.abs());
        let length = -magnitude.leading_zeros().fit(32) + 64;
        let dropped =
            is_single.select(length - 24, (length - 11).max(-unit - 24, true)).max(0, true);
        let mantissa = ((((magnitude << 1) >> dropped.fit(64)) + 1) >> 1).fit(32);
        let is_normal = word(-126).less(unit + dropped + 32 - mantissa.leading_zeros());
        let number = is_normal.select(mantissa.to_float().times_two_to(unit + dropped).bits(), 0);

        let has = |mark: i64| !(self.seen & mark).equals(0);
        let is_infinite = has(UPWARD | DOWNWARD);
        let is_negative = is_infinite.select(has(DOWNWARD), self.total.less(0) | !has(POSITIVE));
        let bits = is_infinite.select(word(0x7f80_0000), number) | is_negative.fit(32) << 31;
        let nan = is_single.select(word(0x7fff_ffff), 0x7fff_e000);
        (has(UPWARD) & has(DOWNWARD)).select(nan, bits)
    }
}

fn has_exponent(format: Format<'_>) -> Value<'_> {
    format.is(Encoding::Float) | format.is(Encoding::Srgb)
}

/// An `f32`, an `f16` or an sRGB byte, in parts.
#[derive(Clone, Copy)]
struct Float<'a> {
    is_negative: Value<'a>,
    exponent: Value<'a>,
    mantissa: Value<'a>,
    /// Its bits for [`Sum::seen`]. A NaN is both infinities.
    marks: Value<'a>,
}

impl<'a> Float<'a> {
    fn new(format: Format<'a>, bits: Value<'a>) -> Self {
        let binary = || {
            let is_single = format.shift.equals(2);
            let width = is_single.select(bits.constant(23), 10);
            let (one, most) =
                (bits.constant(1) << width, is_single.select(bits.constant(0xff), 0x1f));
            let (exponent, fraction) = ((bits >> width) & most, bits & (one - 1));
            let subnormal = (!is_single).select(fraction, 0);
            let mantissa = exponent.equals(0).select(subnormal, fraction | one) << GUARD_BITS;
            let sign = bits >> (format.bits() - 1);
            let infinity =
                fraction.equals(0).select(bits.constant(UPWARD) << sign, UPWARD | DOWNWARD);
            let marks = exponent.equals(most).select(infinity, 0) | ((sign ^ 1) * POSITIVE);
            [sign, exponent.max(1, false), mantissa, marks]
        };
        let light = || {
            let [mantissa, exponent] = srgb(bits);
            [bits.constant(0), exponent + SRGB_BIAS, mantissa, bits.constant(POSITIVE)]
        };
        let [sign, exponent, mantissa, marks] = choose(format.is(Encoding::Srgb), light, binary);
        Self { is_negative: sign.equals(1), exponent, mantissa, marks }
    }
}
