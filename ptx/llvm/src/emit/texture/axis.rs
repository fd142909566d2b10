//! From one coordinate to the texels around it.

use ptx_ir::op::texture::Geometry;
use ptx_ir::texture::{AddressMode, FRACTION_BITS};

use super::choose;
use super::descriptor::{Descriptor, field};
use crate::builder::Value;
use crate::emit::rounding::flush;

/// One bit more than a weight has, by which it is rounded.
const TEXEL_PRECISION: i64 = FRACTION_BITS as i64 + 1;
/// The most bits that count after the point of a normalised coordinate.
const PRECISION: i64 = 23;
/// Beyond these, no offset brings a coordinate back inside a texture.
const FAR_NORMALIZED: f64 = 64.0;
const FAR_TEXELS: f64 = (1 << 20) as f64;

/// A coordinate in fixed point, and how its axis is addressed.
#[derive(Clone, Copy)]
pub(super) struct Axis<'a> {
    position: Value<'a>,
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
        let precision = is_normalized.select(mode.constant(PRECISION), TEXEL_PRECISION);

        let x = flush(coordinate);
        let is_far = repeats(mode) & !x.abs().less(FAR_NORMALIZED);
        let x = is_far.select(x - (x * 0.5).apply("floor", &[]) * 2.0, x);
        let x = is_normalized
            .select(x.bounded(-FAR_NORMALIZED, FAR_NORMALIZED), x.bounded(-FAR_TEXELS, FAR_TEXELS));
        let position = x.times_two_to(precision).apply("floor", &[]).to_integer();
        Self { position, is_normalized, mode }
    }

    /// For a coordinate that runs from -1 to 1 across the face of a cube.
    pub fn on_face(x: Value<'a>, mode: Value<'a>) -> Self {
        let half = 1 << (PRECISION - 1);
        let scaled = (flush(x).bounded(-1.0, 1.0) * half as f64).apply("floor", &[]);
        Self { position: scaled.to_integer() + half, is_normalized: x.builder.bool(true), mode }
    }

    /// Where it lies among `size` texels, before the address mode, without its `ignored` low bits.
    /// Unless it `blends`, the first texel is the nearest, and has all the weight.
    pub fn pair(self, size: Value<'a>, ignored: Value<'a>, blends: Value<'a>) -> Pair<'a> {
        let kept = (self.position >> ignored << ignored).resize(64, true);
        let scaled = (kept * size.fit(64)).shift_right(PRECISION - TEXEL_PRECISION, true);
        let scaled = self.is_normalized.select(scaled, self.position.resize(64, true));
        let between = (scaled + 1).shift_right(1, true) - (1 << (FRACTION_BITS - 1));
        let first = between.shift_right(i64::from(FRACTION_BITS), true);
        Pair {
            first: blends.select(first, scaled.shift_right(TEXEL_PRECISION, true)).fit(32),
            fraction: blends.select(between.fit(32) & 0xff, 0),
        }
    }
}

/// The index of the texel in which a coordinate lies, if it is not normalised.
pub(super) fn whole_texels(coordinate: Value<'_>) -> Value<'_> {
    flush(coordinate).bounded(-FAR_TEXELS, FAR_TEXELS).apply("floor", &[]).to_integer()
}

/// How many low bits of a normalised coordinate the hardware ignores along an axis of a level. The
/// larger the level, the fewer. The first step in depth is known only to lie between 2177 and 2303.
pub(super) fn ignored_bits<'a>(
    texture: Descriptor<'a>,
    geometry: Geometry,
    [width, height, depth]: [Value<'a>; 3],
    axis: usize,
) -> Value<'a> {
    let ignored = |size: Value<'a>, [large, huge]: [i64; 2]| {
        size.below(large + 1).fit(32) + size.below(huge + 1).fit(32)
    };
    let (side, along_depth) = (width.max(height, false), ignored(depth, [2240, 16384]));
    match geometry {
        Geometry::Volume if axis == 2 => along_depth,
        Geometry::Volume => ignored(side, [8192, 16384]).min(along_depth, false),
        Geometry::Line | Geometry::Rows | Geometry::Planes | Geometry::Cubes => {
            let is_layered = texture.flag(field!(array_size));
            is_layered.select(ignored(side, [8192, 16384]), ignored(side, [8192, 65536]))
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
