//! Vector conversions between formats. Those to integers saturate, and turn a NaN into zero.

use super::Operation;
use super::Type::{F16, F16Bits, F32, I16, I32, U16, U32};
use super::float::Float;
use super::operation::{Parameter, lanewise, serial};
use super::rounding::{to_half, to_single};
use crate::mode::{Mode, Precision, Round};

pub fn operation(mnemonic: &str) -> Option<Operation> {
    let byte = |index: u32| {
        lanewise!(|a: u32, at: Parameter| -> f32 { (a >> at.0 & 255) as f32 }).parameter(8 * index)
    };
    Some(match mnemonic {
        "v_cvt_f32_i32" => lanewise!(|a: i32| -> f32 { a as f32 })
            .directed(serial!(|a: i32, mode: Mode| -> f32 { rounded(a.into(), mode) })),
        "v_cvt_f32_u32" => lanewise!(|a: u32| -> f32 { a as f32 })
            .directed(serial!(|a: u32, mode: Mode| -> f32 { rounded(a.into(), mode) })),
        "v_cvt_f32_f64" => lanewise!(|a: f64, mode: Mode| -> f32 { rounded(a, mode) }),
        "v_cvt_f64_f32" => lanewise!(|a: f32| -> f64 { a.into() }),
        "v_cvt_f64_i32" => lanewise!(|a: i32| -> f64 { a.into() }),
        "v_cvt_f64_u32" => lanewise!(|a: u32| -> f64 { a.into() }),
        "v_cvt_i32_f32" => lanewise!(|a: f32| -> i32 { a as i32 }),
        "v_cvt_u32_f32" => lanewise!(|a: f32| -> u32 { a as u32 }),
        "v_cvt_i32_f64" => serial!(|a: f64| -> i32 { a as i32 }),
        "v_cvt_u32_f64" => serial!(|a: f64| -> u32 { a as u32 }),
        "v_cvt_floor_i32_f32" => serial!(|a: f32| -> i32 { a.floor() as i32 }),
        "v_cvt_nearest_i32_f32" => serial!(|a: f32| -> i32 { (f64::from(a) + 0.5).floor() as i32 }),
        "v_cvt_off_f32_i4" => serial!(|a: i32| -> f32 { (a << 28 >> 28) as f32 / 16.0 }),
        "v_cvt_f32_ubyte0" => byte(0),
        "v_cvt_f32_ubyte1" => byte(1),
        "v_cvt_f32_ubyte2" => byte(2),
        "v_cvt_f32_ubyte3" => byte(3),

        "v_cvt_f16_f32" => lanewise!(|a: f32| -> f32 { a.quieted() }).typed(&[F32], F16),
        "v_cvt_f32_f16" => operation("v_cvt_f16_f32")?.typed(&[F16], F32),
        "v_cvt_f16_u16" => operation("v_cvt_f32_i32")?.typed(&[U16], F16),
        "v_cvt_f16_i16" => operation("v_cvt_f32_i32")?.typed(&[I16], F16),
        "v_cvt_u16_f16" => serial!(|a: f32| -> u32 { (a as u16).into() }).halved(),
        "v_cvt_i16_f16" => serial!(|a: f32| -> i32 { (a as i16).into() }).halved(),
        "v_cvt_norm_u16_f16" => serial!(|a: f32| -> u32 { unsigned_norm(a) }).halved(),
        "v_cvt_norm_i16_f16" => serial!(|a: f32| -> u32 { signed_norm(a) }).halved(),

        "v_pack_b32_f16" => {
            lanewise!(|a: u32, b: u32| -> u32 { pack(a, b) }).typed(&[F16Bits, F16Bits], U32)
        }
        "v_cvt_pk_rtz_f16_f32" => serial!(|a: f32, b: f32| -> u32 {
            pack(to_half(a, Round::TowardZero), to_half(b, Round::TowardZero))
        }),
        "v_cvt_pk_u16_f32" => {
            serial!(|a: f32, b: f32| -> u32 { pack((a as u16).into(), (b as u16).into()) })
        }
        "v_cvt_pk_i16_f32" => {
            serial!(|a: f32, b: f32| -> u32 { pack(a as i16 as u32, b as i16 as u32) })
        }
        "v_cvt_pk_u16_u32" => {
            serial!(|a: u32, b: u32| -> u32 { pack(a.min(0xffff), b.min(0xffff)) })
        }
        "v_cvt_pk_i16_i32" => serial!(|a: i32, b: i32| -> u32 {
            pack(a.clamp(-0x8000, 0x7fff) as u32, b.clamp(-0x8000, 0x7fff) as u32)
        }),
        "v_cvt_pk_norm_u16_f32" => {
            serial!(|a: f32, b: f32| -> u32 { pack(unsigned_norm(a), unsigned_norm(b)) })
        }
        "v_cvt_pk_norm_i16_f32" => {
            serial!(|a: f32, b: f32| -> u32 { pack(signed_norm(a), signed_norm(b)) })
        }
        "v_cvt_pk_norm_u16_f16" => operation("v_cvt_pk_norm_u16_f32")?.typed(&[F16, F16], U32),
        "v_cvt_pk_norm_i16_f16" => operation("v_cvt_pk_norm_i16_f32")?.typed(&[F16, F16], U32),
        "v_cvt_pk_u8_f32" => serial!(|a: f32, index: u32, rest: u32| -> u32 {
            let at = 8 * (index & 3);
            rest & !(255 << at) | u32::from(a.round_ties_even() as u8) << at
        }),
        "v_sat_pk_u8_i16" => serial!(|a: i32| -> i32 {
            (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8
        })
        .typed(&[I32], U16),
        _ => return None,
    })
}

#[inline(always)]
fn rounded(exact: f64, mode: Mode) -> f32 {
    to_single(exact, mode.round(Precision::Single))
}

#[inline(always)]
fn pack(low: u32, high: u32) -> u32 {
    low & 0xffff | high << 16
}

fn unsigned_norm(a: f32) -> u32 {
    (f64::from(a).clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32
}

fn signed_norm(a: f32) -> u32 {
    (f64::from(a).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i32 as u32
}
