//! From one coordinate to the texels around it.

use ptx_ir::texture::{AddressMode, FRACTION_BITS};

use super::choose;
use super::descriptor::{Descriptor, field};
use crate::builder::Value;
use crate::emit::rounding::flush;

/// One bit more than a weight has, by which it is rounded.
const TEXEL_PRECISION: i64 = FRACTION_BITS as i64 + 1;
/// Beyond these, no offset brings a coordinate back inside a texture.
const FAR_NORMALIZED: f64 = 64.0;
const FAR_TEXELS: f64 = (1 << 20) as f64;

/// A coordinate in fixed point, and how its axis is addressed.
#[derive(Clone, Copy)]
pub(super) struct Axis<'a> {
    position: Value<'a>,
    precision: Value<'a>,
    is_normalized: Value<'a>,
    pub mode: Value<'a>,
}

/// The two texels that a filter blends along an axis.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub first: Value<'a>,
    /// The weight of the second, in 256ths.
    pub fraction: Value<'a>,
}

impl<'a> Axis<'a> {
    pub fn new([texture, sampler]: [Descriptor<'a>; 2], axis: u32, coordinate: Value<'a>) -> Self {
        let is_normalized = texture.flag(field!(normalized)) & !sampler.flag(field!(unnormalizes));
        let mode = sampler.element(field!(address_modes), axis);
        let can_be_followed = is_normalized | !repeats(mode);
        let mode = can_be_followed.select(mode, AddressMode::Clamp as i64);
        let precision = is_normalized.select(Self::precision(texture, axis), TEXEL_PRECISION);

        let x = flush(coordinate);
        let is_far = repeats(mode) & !x.abs().less(FAR_NORMALIZED);
        let x = is_far.select(x - (x * 0.5).apply("floor", &[]) * 2.0, x);
        let x = is_normalized
            .select(x.bounded(-FAR_NORMALIZED, FAR_NORMALIZED), x.bounded(-FAR_TEXELS, FAR_TEXELS));
        let position = x.times_two_to(precision).apply("floor", &[]).to_integer();
        Self { position, precision, is_normalized, mode }
    }

    /// For a coordinate that runs from -1 to 1 across the face of a cube.
    pub fn on_face([texture, sampler]: [Descriptor<'a>; 2], axis: u32, x: Value<'a>) -> Self {
        let precision = Self::precision(texture, axis);
        let scaled = flush(x).bounded(-1.0, 1.0).times_two_to(precision - 1);
        Self {
            position: scaled.apply("floor", &[]).to_integer()
                + (precision.constant(1) << (precision - 1)),
            precision,
            is_normalized: x.builder.bool(true),
            mode: sampler.element(field!(address_modes), axis),
        }
    }

    pub fn with_mode(self, mode: Value<'a>) -> Self {
        Self { mode, ..self }
    }

    fn precision(texture: Descriptor<'a>, axis: u32) -> Value<'a> {
        (texture.word(field!(precision)) >> i64::from(8 * axis)) & 0xff
    }

    /// Where it lies among `size` texels, before the address mode. Unless it `blends`, the first
    /// texel is the nearest, and has all the weight.
    pub fn pair(self, size: Value<'a>, blends: Value<'a>) -> Pair<'a> {
        let scale = self.is_normalized.select(size, 1).fit(64);
        let scaled = (self.position.resize(64, true) * scale)
            .shift_right((self.precision - TEXEL_PRECISION).fit(64), true);
        let between = (scaled + 1).shift_right(1, true) - (1 << (FRACTION_BITS - 1));
        let nearest = scaled.shift_right(TEXEL_PRECISION, true).fit(32);
        Pair {
            first: blends
                .select(between.shift_right(i64::from(FRACTION_BITS), true).fit(32), nearest),
            fraction: blends.select(between.fit(32) & 0xff, 0),
        }
    }
}

fn repeats(mode: Value<'_>) -> Value<'_> {
    mode.equals(AddressMode::Wrap as i64) | mode.equals(AddressMode::Mirror as i64)
}

/// The texels that stand for `first` and the one after it. Only a border's stay outside.
pub(super) fn addressed<'a>(first: Value<'a>, size: Value<'a>, mode: Value<'a>) -> [Value<'a>; 2] {
    let repeating = || {
        let period = size.max(1, false) * 2;
        let rest = first.binary(inkwell::values::InstructionOpcode::SRem, period);
        let rest = rest.less(0).select(rest + period, rest);
        let is_mirror = mode.equals(AddressMode::Mirror as i64);
        [rest, (rest + 1).below(period).select(rest + 1, 0)].map(|index| {
            index.below(size).select(index, is_mirror.select(period - 1 - index, index - size))
        })
    };
    let bounded = || {
        let has_border = mode.equals(AddressMode::Border as i64);
        [first, first + 1].map(|index| has_border.select(index, index.nearest_index(size)))
    };
    choose(repeats(mode), repeating, bounded)
}
