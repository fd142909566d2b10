//! The routines that prepare an instruction's sources and finish its result.
//!
//! Those that prepare a source write all lanes of a temporary, whatever EXEC says.

use super::Operation;
use super::float::Float;
use super::operation::{Parameter, lanewise, serial};
use super::rounding::to_half;
use crate::host::{Routine, Simd, vectorized};
use crate::mode::{Mode, Precision};
use crate::step::Operands;
use crate::wave::{LANES, Row, Wave, each_lane};

/// The smallest normal half-precision number.
pub const SMALLEST_HALF: f32 = 1.0 / 16384.0;

/// Gives every lane the SGPR in the first source, or the first constant.
pub const BROADCAST: Routine = vectorized!(|wave, on, _| {
    *wave.row_mut(on.dst) = [wave.sgpr(on.src[0] as u8) | on.constants[0]; LANES];
    Ok(())
});

/// Copies the active lanes.
pub const COPY: Routine = vectorized!(|wave, on, _| {
    let values = *wave.row(on.src[0]);
    wave.write::<Host>(on.dst, wave.sgpr(on.exec), &values);
    Ok(())
});

/// Clears the bits of the first constant, then flips those of the second: `abs` and `neg`.
pub const SIGN: Routine = vectorized!(|wave, on, _| {
    let ([clear, flip], source) = (on.constants, wave.row(on.src[0]));
    *wave.row_mut(on.dst) = each_lane(|lane| source[lane] & !clear ^ flip);
    Ok(())
});

/// Shifts left by the first constant, then right by the second.
pub const ZERO_EXTEND: Routine = vectorized!(|wave, on, _| {
    let ([left, right], source) = (on.constants, wave.row(on.src[0]));
    *wave.row_mut(on.dst) = each_lane(|lane| source[lane].wrapping_shl(left).wrapping_shr(right));
    Ok(())
});

/// Likewise, keeping the sign.
pub const SIGN_EXTEND: Routine = vectorized!(|wave, on, _| {
    let ([left, right], source) = (on.constants, wave.row(on.src[0]));
    *wave.row_mut(on.dst) =
        each_lane(|lane| (source[lane] as i32).wrapping_shl(left).wrapping_shr(right) as u32);
    Ok(())
});

/// Widens the half at the bit that the first constant names. A signalling NaN stays one.
pub const WIDEN: Routine = vectorized!(|wave, on, _| {
    let source = wave.row(on.src[0]);
    let halves: Row = each_lane(|lane| source[lane].wrapping_shr(on.constants[0]));
    let wide = Host::widen(&halves);
    *wave.row_mut(on.dst) = each_lane(|lane| {
        let signalling = halves[lane] & 0x7e00 == 0x7c00;
        wide[lane] & !(u32::from(signalling) << 22)
    });
    Ok(())
});

/// Writes the low 16 bits of `values` to the destination's half at the bit in the second constant.
#[inline(always)]
fn insert<Host: Simd>(wave: &mut Wave, on: &Operands, values: &Row) {
    let (at, old) = (on.constants[1] & 16, wave.row(on.dst));
    let merged = each_lane(|lane| old[lane] & !(0xffff << at) | (values[lane] & 0xffff) << at);
    wave.write::<Host>(on.dst, wave.sgpr(on.exec), &merged);
}

/// Writes one half of the destination, as `insert` says.
pub const INSERT: Routine = vectorized!(|wave, on, _| {
    let values = *wave.row(on.src[0]);
    insert::<Host>(wave, on, &values);
    Ok(())
});

/// Likewise, after rounding to the nearest half-precision number.
pub const NARROW: Routine = vectorized!(|wave, on, _| {
    let values = Host::narrow(wave.row(on.src[0]));
    insert::<Host>(wave, on, &values);
    Ok(())
});

/// The bits of a result in half precision, for modes that [`NARROW`] does not serve.
pub fn narrow_by_mode() -> Operation {
    serial!(|a: f32, mode: Mode| -> u32 {
        let a = if mode.saturates_half() && a.is_finite() { a.clamp(-65504.0, 65504.0) } else { a };
        let bits = to_half(a, mode.round(Precision::HalfOrDouble));
        let flush = mode.flushes_outputs(Precision::HalfOrDouble) && bits & 0x7c00 == 0;
        if flush { bits & 0x8000 } else { bits }
    })
}

/// The bits of a result as a bfloat16, rounded to nearest even.
pub fn narrow_to_bfloat() -> Operation {
    serial!(|a: f32| -> u32 { half::bf16::from_f32_const(a).to_bits().into() })
}

/// Takes the parameter's bits from the first source, and the others from the second.
pub fn merge() -> Operation {
    lanewise!(|new: u32, old: u32, bits: Parameter| -> u32 { new & bits.0 | old & !bits.0 })
}

/// Flushes what is below the number in the parameter.
pub fn flush_single() -> Operation {
    lanewise!(|a: f32, smallest: Parameter| -> f32 { a.flushed(f32::from_bits(smallest.0)) })
}

pub fn flush_double() -> Operation {
    serial!(|a: f64| -> f64 { a.flushed(f64::MIN_POSITIVE) })
}

/// The output modifier: multiplies by the number in the parameter, and turns -0 into +0.
pub fn scale(double: bool) -> Operation {
    if double {
        serial!(|a: f64, factor: Parameter| -> f64 {
            a * f64::from(f32::from_bits(factor.0)) + 0.0
        })
    } else {
        serial!(|a: f32, factor: Parameter| -> f32 { a * f32::from_bits(factor.0) + 0.0 })
    }
}

pub fn clamp(double: bool) -> Operation {
    if double {
        serial!(|a: f64, mode: Mode| -> f64 { a.clamped(mode) })
    } else {
        lanewise!(|a: f32, mode: Mode| -> f32 { a.clamped(mode) })
    }
}

/// Saturates a 32-bit result to 16 bits.
pub fn saturate_half(signed: bool) -> Operation {
    if signed {
        lanewise!(|a: i32| -> i32 { a.clamp(-0x8000, 0x7fff) })
    } else {
        lanewise!(|a: u32| -> u32 { a.min(0xffff) })
    }
}
