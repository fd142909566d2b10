//! Addresses in a surface, and stores that convert to its format.

use ptx_ir::Type;
use ptx_ir::op::texture::{Geometry, Unit};
use ptx_ir::op::{Rounding, Space};
use ptx_ir::texture::{Encoding, Shape};

use super::choose;
use super::descriptor::{Descriptor, field};
use super::texel::Format;
use crate::builder::{Atomicity, Value};
use crate::emit::rounding;
use crate::emit::system::routine;

/// The bits beyond a channel's own that a float keeps on its way to a normalised integer.
const GUARD_BITS: i64 = 4;

/// From a layer and three coordinates: the address, whether it is inside, and whether the access
/// is misaligned.
pub(super) fn locate<'a>(
    surface: Descriptor<'a>,
    geometry: Geometry,
    unit: Unit,
    clamps: bool,
    position: &[Value<'a>],
) -> [Value<'a>; 3] {
    let (layer, [x, y, z]) = (position[0] & 0xffff, [1, 2, 3].map(|it| position[it]));
    let (b, is_volume) = (x.builder, surface.is(Shape::Volume));
    let (fits, z) = match geometry {
        Geometry::Line | Geometry::Rows => (surface.is(Shape::Rows), layer),
        Geometry::Planes | Geometry::Cubes => {
            (surface.is(Shape::Planes) | is_volume, (!is_volume).select(layer, 0))
        }
        Geometry::Volume => (is_volume, z),
    };
    let (index, shift, is_misaligned) = match unit {
        Unit::Bytes(bytes) => {
            let shift = b.u32(bytes.ilog2());
            (x.shift_right(shift, true), shift, !(x & i64::from(bytes - 1)).equals(0))
        }
        Unit::Values(bytes) => (x, b.u32(bytes.ilog2()), b.bool(false)),
        Unit::Texels => (x, surface.texel_shift(), b.bool(false)),
    };
    // A row is as many whole accesses long as fit in it.
    let mut level = surface.level(b.u32(0), geometry);
    level.size[0] = (level.size[0] << surface.texel_shift()) >> shift;
    let mut at = [index, y, z];
    if clamps {
        at = [0, 1, 2].map(|axis| at[axis].nearest_index(level.size[axis]));
    }
    [level.row(at[1], at[2]) + (at[0] << shift).fit(64), fits & level.contains(at), is_misaligned]
}

/// Takes a surface, an address in it, and four channels.
pub(super) fn store_formatted(arguments: [Value<'_>; 6]) {
    routine::call(
        "texture.store",
        &["noinline"],
        1,
        arguments,
        |[surface, address, values @ ..]| {
            let (b, surface) = (address.builder, Descriptor::of(surface));
            let (format, values) = (Format::of(surface), b.vector(&values));
            b.repeat([b.u32(0)], |[channel]| {
                let value = encode(format, values.at(channel));
                let target = (address + (channel << format.shift).fit(64)).pointer(Space::Global);
                for shift in 0..3 {
                    let store = || target.store(value.fit(8 << shift), Atomicity::Plain);
                    b.when(format.shift.equals(shift), store);
                }
                ([channel + 1], (channel + 1).below(surface.word(field!(channels))))
            });
            b.bool(true)
        },
    );
}

/// Integers saturate, and floats are rounded towards zero.
fn encode<'a>(format: Format<'a>, value: Value<'a>) -> Value<'a> {
    let (greatest, float) = (format.greatest(), value.as_float());
    let normalized = || {
        let x = format.is_signed().select(float.bounded(-1.0, 1.0), float.bounded(0.0, 1.0));
        let precision = format.bits() - format.is_signed().fit(32) + GUARD_BITS;
        let scaled = x.abs().times_two_to(precision).to_integer().fit(64) * greatest.fit(64);
        let half = scaled.constant(1) << (precision - 1).fit(64);
        let magnitude = ((scaled + half - 1) >> precision.fit(64)).fit(32);
        [x.less(0.0).select(-magnitude, magnitude)]
    };
    let others = || {
        let half = rounding::narrow(float, Type::F16, Rounding::Zero).bits().fit(32);
        let nan = (value >> 16 & 0xfc00) | (value >> 13 & 0x3ff).max(1, false);
        let half = float.is_nan().select(nan, half);
        let signed = value.min(greatest, true).max(!greatest, true);
        let integer = format.is_signed().select(signed, value.min(greatest, false));
        [(format.is(Encoding::Float) & format.shift.equals(1)).select(half, integer)]
    };
    choose(format.is_normalized(), normalized, others)[0]
}
