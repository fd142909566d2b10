//! The level of detail, in 256ths of a level.

use ptx_ir::op::texture::Geometry;
use ptx_ir::texture::FRACTION_BITS;

use super::cube::Face;
use super::descriptor::{Descriptor, field};
use crate::builder::Value;
use crate::emit::rounding::flush;

const ONE: i64 = 1 << FRACTION_BITS;
/// So fine that no bias brings it up to the first level.
pub(super) const FINEST: i64 = -32 * ONE;

pub(super) fn stated(level: Value<'_>) -> Value<'_> {
    (level * ONE as f64).bounded(FINEST as f64, -FINEST as f64).to_integer()
}

/// The level at which the longer gradient, or a diagonal between the two, is one texel long.
pub(super) fn from_gradients<'a>(
    geometry: Geometry,
    texture: Value<'a>,
    coordinates: &[Value<'a>],
    gradients: &[Value<'a>],
) -> Value<'a> {
    let three = |values: &[Value<'a>]| [0, 1, 2].map(|axis| flush(values[axis]));
    let size = [0, 1, 2].map(|axis| Descriptor::of(texture).element(field!(size), axis).to_float());
    let here = three(coordinates);
    // For three axes the hardware is given neighbouring points, and finds the gradients itself.
    let [across, down] = [&gradients[..3], &gradients[3..]].map(|gradient| {
        let gradient = three(gradient);
        let there = [0, 1, 2].map(|axis| here[axis] + gradient[axis]);
        match geometry {
            Geometry::Cubes => on_face(here, there).map(|it| it * size[0]),
            Geometry::Volume => [0, 1, 2].map(|axis| (there[axis] - here[axis]) * size[axis]),
            Geometry::Line | Geometry::Rows | Geometry::Planes => {
                [0, 1, 2].map(|axis| gradient[axis] * size[axis])
            }
        }
    });
    let diagonals = [1.0, -1.0].map(|sign| [0, 1, 2].map(|axis| across[axis] + down[axis] * sign));
    let diagonal = larger(length(diagonals[0]), length(diagonals[1])) * (11.0 / 16.0);
    logarithm(larger(larger(length(across), length(down)), diagonal))
}

/// How far apart two directions are on a cube whose side is 1, as the first one's face sees them.
fn on_face<'a>(here: [Value<'a>; 3], there: [Value<'a>; 3]) -> [Value<'a>; 3] {
    let ((face, near), (_, far)) = (Face::of(here), Face::of(there));
    face.project([0, 1, 2].map(|axis| (there[axis] * far - here[axis] * near) * 0.5))
}

fn larger<'a>(left: Value<'a>, right: Value<'a>) -> Value<'a> {
    left.apply("maxnum", &[right])
}

/// The hardware's estimate of a vector's length.
fn length(vector: [Value<'_>; 3]) -> Value<'_> {
    let [x, y, z] = vector.map(Value::abs);
    let (high, low) = (larger(x, y), x.apply("minnum", &[y]));
    let middle = larger(low, high.apply("minnum", &[z]));
    larger(high, z) + middle * (11.0 / 32.0) + low.apply("minnum", &[z]) * 0.25
}

/// From the exponent and the first eight bits of the mantissa.
fn logarithm(length: Value<'_>) -> Value<'_> {
    let bits = length.bounded(2f64.powi(-32), 2f64.powi(32)).bits();
    let step = (bits >> 15) & 0xff;
    // Just short of the step's middle, and of rounding to nearest, this gives the hardware's table.
    let middle = ((step << 15) | 0x3f80_3d70).as_float();
    let fraction = (middle.apply("amdgcn.log", &[]) * ONE as f64 + 0.49).to_integer();
    ((bits >> 23) - 127) * ONE + step.equals(0).select(step, fraction.min(ONE - 1, true))
}

/// The first level to read, and the weight of the one after it.
pub(super) fn levels<'a>(
    [texture, sampler]: [Descriptor<'a>; 2],
    detail: Value<'a>,
    blends: Value<'a>,
) -> [Value<'a>; 2] {
    let detail = (detail + sampler.word(field!(bias)))
        .min(sampler.element(field!(detail), 1), true)
        .max(sampler.element(field!(detail), 0), true)
        .min((texture.word(field!(levels)) - 1) * ONE, true)
        .max(0, true);
    let first = blends.select(detail, detail + ONE / 2) >> i64::from(FRACTION_BITS);
    [first, blends.select(detail & (ONE - 1), 0)]
}
