//! The approximate instructions in strict mode, no more accurate than the manual promises.
//!
//! A single-precision result is either neighbour of the true value, and a double-precision one is
//! up to 2^28 ulps off. The choice depends only on the operand and the seed, as hardware gives the
//! same answer each time. Exact results, zeros, infinities and NaNs stay, which covers the manual's
//! examples. So does a result from which the division or square-root sequence would go wrong: on
//! hardware those round correctly. Half precision is promised 0.51 ulp, and `v_rcp_iflag_f32`
//! whatever integer division needs, so neither has room to move.

use super::Operation;
use super::float::sine;
use super::operation::{Denormals, Parameter, serial};
use crate::strict::Random;

/// The manual allows twice as much.
const DOUBLE_ULPS: u64 = 1 << 28;

/// The instruction called `mnemonic`, if it is one that moves.
pub fn operation(mnemonic: &str, seed: u64) -> Option<Operation> {
    let flushing = |operation: Operation| operation.denormals(Denormals::FlushSingle);
    let operation = match mnemonic {
        "v_rcp_f32" => flushing(serial!(|a: f32, seed: Parameter| -> f32 {
            let moved = neighbour(1.0 / f64::from(a), a, seed);
            let refined = (-a).mul_add(moved, 1.0).mul_add(moved, moved);
            if refined == 1.0 / a { moved } else { 1.0 / a }
        })),
        "v_rsq_f32" => flushing(serial!(|a: f32, seed: Parameter| -> f32 {
            let exact = 1.0 / f64::from(a).sqrt();
            let moved = neighbour(exact, a, seed);
            if single_root(a, moved) == a.sqrt() { moved } else { exact as f32 }
        })),
        "v_sqrt_f32" => flushing(serial!(|a: f32, seed: Parameter| -> f32 {
            neighbour(f64::from(a).sqrt(), a, seed)
        })),
        "v_exp_f32" => flushing(serial!(|a: f32, seed: Parameter| -> f32 {
            neighbour(f64::from(a).exp2(), a, seed)
        })),
        "v_log_f32" => flushing(serial!(|a: f32, seed: Parameter| -> f32 {
            if a < 0.0 { -f32::NAN } else { neighbour(f64::from(a).log2(), a, seed) }
        })),
        "v_sin_f32" => serial!(|a: f32, seed: Parameter| -> f32 {
            if a == 0.0 { a } else { neighbour(sine(a, 0.0), a, seed) }
        }),
        "v_cos_f32" => {
            serial!(|a: f32, seed: Parameter| -> f32 { neighbour(sine(a, 0.25), a, seed) })
        }
        "v_rcp_f64" => serial!(|a: f64, seed: Parameter| -> f64 {
            let refine = |guess: f64| (-a).mul_add(guess, 1.0).mul_add(guess, guess);
            let moved = nearby(1.0 / a, a, seed);
            if refine(refine(moved)) == 1.0 / a { moved } else { 1.0 / a }
        }),
        "v_rsq_f64" => serial!(|a: f64, seed: Parameter| -> f64 {
            let moved = nearby(1.0 / a.sqrt(), a, seed);
            if double_root(a, moved) == a.sqrt() { moved } else { 1.0 / a.sqrt() }
        }),
        "v_sqrt_f64" => serial!(|a: f64, seed: Parameter| -> f64 { nearby(a.sqrt(), a, seed) }),
        _ => return None,
    };
    Some(operation.parameter(Random::new(seed, 0).bits() as u32))
}

/// One of the two numbers around `exact`.
fn neighbour(exact: f64, operand: f32, Parameter(seed): Parameter) -> f32 {
    let nearest = exact as f32;
    let other = if exact > nearest.into() { nearest.next_up() } else { nearest.next_down() };
    let movable = exact != nearest.into() && nearest.is_normal() && other.is_normal();
    let chosen = Random::new(seed.into(), operand.to_bits().into()).below(2) == 0;
    if movable && chosen { other } else { nearest }
}

/// A number within [`DOUBLE_ULPS`] of `value`. Powers of two stay.
fn nearby(value: f64, operand: f64, Parameter(seed): Parameter) -> f64 {
    let distance = Random::new(seed.into(), operand.to_bits()).below(2 * DOUBLE_ULPS);
    let moved = f64::from_bits(value.to_bits().wrapping_add(distance).wrapping_sub(DOUBLE_ULPS));
    let movable = value.is_normal() && moved.is_normal() && value.to_bits() << 12 != 0;
    if movable { moved } else { value }
}

/// The square root as compilers refine it from its approximate inverse.
macro_rules! root {
    ($name:ident, $float:ty, corrections: $corrections:literal) => {
        fn $name(square: $float, inverse: $float) -> $float {
            let (root, half) = (square * inverse, 0.5 * inverse);
            let error = (-half).mul_add(root, 0.5);
            let (root, half) = (root.mul_add(error, root), half.mul_add(error, half));
            (0..$corrections)
                .fold(root, |root, _| (-root).mul_add(root, square).mul_add(half, root))
        }
    };
}

root!(single_root, f32, corrections: 1);
root!(double_root, f64, corrections: 2);
