//! Vector instructions on integers and bits.

use super::Operation;
use super::Type::{I16, I32, U16, U32};
use super::operation::{Lane, Parameter, lanewise, serial};
use crate::wave::join;

pub fn operation(mnemonic: &str) -> Option<Operation> {
    let families = [bitwise, additive, multiplicative, ordering, packed_bytes, sixteen_bit];
    families.iter().find_map(|family| family(mnemonic))
}

fn bitwise(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "v_mov_b32" => lanewise!(|a: u32| -> u32 { a }),
        "v_cndmask_b32" => {
            lanewise!(|a: u32, b: u32, set: bool| -> u32 { if set { b } else { a } })
        }
        "v_not_b32" => lanewise!(|a: u32| -> u32 { !a }),
        "v_and_b32" => lanewise!(|a: u32, b: u32| -> u32 { a & b }),
        "v_or_b32" => lanewise!(|a: u32, b: u32| -> u32 { a | b }),
        "v_xor_b32" => lanewise!(|a: u32, b: u32| -> u32 { a ^ b }),
        "v_xnor_b32" => lanewise!(|a: u32, b: u32| -> u32 { !(a ^ b) }),
        "v_or3_b32" => lanewise!(|a: u32, b: u32, c: u32| -> u32 { a | b | c }),
        "v_xor3_b32" => lanewise!(|a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }),
        "v_and_or_b32" => lanewise!(|a: u32, b: u32, c: u32| -> u32 { a & b | c }),
        "v_bfi_b32" => lanewise!(|mask: u32, a: u32, b: u32| -> u32 { mask & a | !mask & b }),
        "v_lshl_or_b32" => lanewise!(|a: u32, n: u32, c: u32| -> u32 { a.wrapping_shl(n) | c }),
        "v_lshlrev_b32" => lanewise!(|n: u32, a: u32| -> u32 { a.wrapping_shl(n) }),
        "v_lshrrev_b32" => lanewise!(|n: u32, a: u32| -> u32 { a.wrapping_shr(n) }),
        "v_ashrrev_i32" => lanewise!(|n: u32, a: i32| -> i32 { a.wrapping_shr(n) }),
        "v_lshlrev_b64" => lanewise!(|n: u32, a: u64| -> u64 { a.wrapping_shl(n) }),
        "v_lshrrev_b64" => lanewise!(|n: u32, a: u64| -> u64 { a.wrapping_shr(n) }),
        "v_ashrrev_i64" => lanewise!(|n: u32, a: i64| -> i64 { a.wrapping_shr(n) }),
        "v_alignbit_b32" => {
            lanewise!(|a: u32, b: u32, n: u32| -> u32 { (join(b, a) >> (n & 31)) as u32 })
        }
        "v_alignbyte_b32" => {
            serial!(|a: u32, b: u32, n: u32| -> u32 { (join(b, a) >> (8 * (n & 3))) as u32 })
        }
        "v_bfm_b32" => {
            lanewise!(|width: u32, start: u32| -> u32 { low_bits(width).wrapping_shl(start) })
        }
        "v_bfe_u32" => lanewise!(|a: u32, start: u32, width: u32| -> u32 {
            a.wrapping_shr(start) & low_bits(width)
        }),
        "v_bfe_i32" => lanewise!(|a: i32, start: u32, width: u32| -> i32 {
            let spare = width.wrapping_neg();
            let field = a.wrapping_shr(start) & low_bits(width) as i32;
            field.wrapping_shl(spare).wrapping_shr(spare)
        }),
        "v_bfrev_b32" => lanewise!(|a: u32| -> u32 { a.reverse_bits() }),
        "v_bcnt_u32_b32" => lanewise!(|a: u32, b: u32| -> u32 { a.count_ones().wrapping_add(b) }),
        "v_clz_i32_u32" => {
            lanewise!(|a: u32| -> u32 { if a == 0 { !0 } else { a.leading_zeros() } })
        }
        "v_ctz_i32_b32" => {
            serial!(|a: u32| -> u32 { if a == 0 { !0 } else { a.trailing_zeros() } })
        }
        "v_cls_i32" => serial!(|a: i32| -> u32 {
            let differing = a ^ a >> 31;
            if differing == 0 { !0 } else { differing.leading_zeros() }
        }),
        "v_mbcnt_lo_u32_b32" => lanewise!(|mask: u32, b: u32, lane: Lane| -> u32 {
            let below = if lane.0 < 32 { low_bits(lane.0) } else { !0 };
            (mask & below).count_ones().wrapping_add(b)
        }),
        "v_mbcnt_hi_u32_b32" => lanewise!(|mask: u32, b: u32, lane: Lane| -> u32 {
            let below = if lane.0 < 32 { 0 } else { low_bits(lane.0) };
            (mask & below).count_ones().wrapping_add(b)
        }),
        "v_perm_b32" => lanewise!(|a: u32, b: u32, selectors: u32| -> u32 {
            select_byte(a, b, selectors, 0)
                | select_byte(a, b, selectors, 8)
                | select_byte(a, b, selectors, 16)
                | select_byte(a, b, selectors, 24)
        }),
        _ => return None,
    })
}

fn additive(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "v_add_nc_u32" => lanewise!(|a: u32, b: u32| -> u32 { a.wrapping_add(b) })
            .saturating(lanewise!(|a: u32, b: u32| -> u32 { a.saturating_add(b) })),
        "v_sub_nc_u32" => lanewise!(|a: u32, b: u32| -> u32 { a.wrapping_sub(b) })
            .saturating(lanewise!(|a: u32, b: u32| -> u32 { a.saturating_sub(b) })),
        "v_subrev_nc_u32" => lanewise!(|a: u32, b: u32| -> u32 { b.wrapping_sub(a) })
            .saturating(serial!(|a: u32, b: u32| -> u32 { b.saturating_sub(a) })),
        "v_add_nc_i32" => additive("v_add_nc_u32")?
            .typed(&[I32, I32], I32)
            .saturating(serial!(|a: i32, b: i32| -> i32 { a.saturating_add(b) })),
        "v_sub_nc_i32" => additive("v_sub_nc_u32")?
            .typed(&[I32, I32], I32)
            .saturating(serial!(|a: i32, b: i32| -> i32 { a.saturating_sub(b) })),
        "v_add_co_u32" => lanewise!(|a: u32, b: u32| -> (u32, bool) { add(a, b, false) })
            .saturating(serial!(|a: u32, b: u32| -> (u32, bool) { or(!0, add(a, b, false)) })),
        "v_sub_co_u32" => lanewise!(|a: u32, b: u32| -> (u32, bool) { sub(a, b, false) })
            .saturating(serial!(|a: u32, b: u32| -> (u32, bool) { or(0, sub(a, b, false)) })),
        "v_subrev_co_u32" => lanewise!(|a: u32, b: u32| -> (u32, bool) { sub(b, a, false) })
            .saturating(serial!(|a: u32, b: u32| -> (u32, bool) { or(0, sub(b, a, false)) })),
        "v_add_co_ci_u32" => lanewise!(|a: u32, b: u32, c: bool| -> (u32, bool) { add(a, b, c) })
            .saturating(serial!(|a: u32, b: u32, c: bool| -> (u32, bool) { or(!0, add(a, b, c)) })),
        "v_sub_co_ci_u32" => lanewise!(|a: u32, b: u32, c: bool| -> (u32, bool) { sub(a, b, c) })
            .saturating(serial!(|a: u32, b: u32, c: bool| -> (u32, bool) { or(0, sub(a, b, c)) })),
        "v_subrev_co_ci_u32" => {
            lanewise!(|a: u32, b: u32, c: bool| -> (u32, bool) { sub(b, a, c) }).saturating(
                serial!(|a: u32, b: u32, c: bool| -> (u32, bool) { or(0, sub(b, a, c)) }),
            )
        }
        "v_add3_u32" => {
            lanewise!(|a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) })
        }
        "v_xad_u32" => lanewise!(|a: u32, b: u32, c: u32| -> u32 { (a ^ b).wrapping_add(c) }),
        "v_lshl_add_u32" => {
            lanewise!(|a: u32, n: u32, c: u32| -> u32 { a.wrapping_shl(n).wrapping_add(c) })
        }
        "v_add_lshl_u32" => {
            lanewise!(|a: u32, b: u32, n: u32| -> u32 { a.wrapping_add(b).wrapping_shl(n) })
        }
        _ => return None,
    })
}

fn multiplicative(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "v_mul_lo_u32" => lanewise!(|a: u32, b: u32| -> u32 { a.wrapping_mul(b) }),
        "v_mul_hi_u32" => lanewise!(|a: u32, b: u32| -> u32 { (wide(a, b) >> 32) as u32 }),
        "v_mul_hi_i32" => lanewise!(|a: i32, b: i32| -> i32 { (signed_wide(a, b) >> 32) as i32 }),
        "v_mul_u32_u24" => lanewise!(|a: u32, b: u32| -> u32 { u24(a).wrapping_mul(u24(b)) })
            .saturating(serial!(|a: u32, b: u32| -> u32 { u24(a).saturating_mul(u24(b)) })),
        "v_mul_i32_i24" => lanewise!(|a: i32, b: i32| -> i32 { i24(a).wrapping_mul(i24(b)) })
            .saturating(serial!(|a: i32, b: i32| -> i32 { i24(a).saturating_mul(i24(b)) })),
        "v_mul_hi_u32_u24" => {
            lanewise!(|a: u32, b: u32| -> u32 { (wide(u24(a), u24(b)) >> 32) as u32 })
        }
        "v_mul_hi_i32_i24" => {
            lanewise!(|a: i32, b: i32| -> i32 { (signed_wide(i24(a), i24(b)) >> 32) as i32 })
        }
        "v_mad_u32_u24" => lanewise!(|a: u32, b: u32, c: u32| -> u32 {
            u24(a).wrapping_mul(u24(b)).wrapping_add(c)
        })
        .saturating(serial!(|a: u32, b: u32, c: u32| -> u32 {
            u24(a).saturating_mul(u24(b)).saturating_add(c)
        })),
        "v_mad_i32_i24" => lanewise!(|a: i32, b: i32, c: i32| -> i32 {
            i24(a).wrapping_mul(i24(b)).wrapping_add(c)
        })
        .saturating(serial!(|a: i32, b: i32, c: i32| -> i32 {
            let sum = signed_wide(i24(a), i24(b)) + i64::from(c);
            sum.clamp(i32::MIN.into(), i32::MAX.into()) as i32
        })),
        "v_mad_u64_u32" => lanewise!(|a: u32, b: u32, c: u64| -> (u64, bool) {
            let sum = wide(a, b).wrapping_add(c);
            (sum, sum < c)
        })
        .saturating(serial!(|a: u32, b: u32, c: u64| -> (u64, bool) {
            or(!0, wide(a, b).overflowing_add(c))
        })),
        // The flag is bit 64 of the sum, which is its true sign.
        "v_mad_i64_i32" => lanewise!(|a: i32, b: i32, c: i64| -> (i64, bool) {
            let product = signed_wide(a, b);
            (product.wrapping_add(c), c < -product)
        })
        .saturating(serial!(|a: i32, b: i32, c: i64| -> (i64, bool) {
            let sum = signed_wide(a, b).saturating_add(c);
            (sum, sum < 0)
        })),
        _ => return None,
    })
}

/// The minimum and maximum instructions for one type.
macro_rules! ordering {
    ($name:expr, $int:ty) => {
        match $name {
            "v_min" => lanewise!(|a: $int, b: $int| -> $int { a.min(b) }),
            "v_max" => lanewise!(|a: $int, b: $int| -> $int { a.max(b) }),
            "v_min3" => lanewise!(|a: $int, b: $int, c: $int| -> $int { a.min(b).min(c) }),
            "v_max3" => lanewise!(|a: $int, b: $int, c: $int| -> $int { a.max(b).max(c) }),
            "v_minmax" => lanewise!(|a: $int, b: $int, c: $int| -> $int { a.min(b).max(c) }),
            "v_maxmin" => lanewise!(|a: $int, b: $int, c: $int| -> $int { a.max(b).min(c) }),
            "v_med3" => {
                lanewise!(|a: $int, b: $int, c: $int| -> $int { a.min(b).max(a.max(b).min(c)) })
            }
            _ => return None,
        }
    };
}

fn ordering(mnemonic: &str) -> Option<Operation> {
    let (name, suffix) = mnemonic.rsplit_once('_')?;
    let operation = match suffix {
        "u32" | "u16" => ordering!(name, u32),
        "i32" | "i16" => ordering!(name, i32),
        _ => return None,
    };
    Some(if suffix.ends_with("16") { operation.halved() } else { operation })
}

fn packed_bytes(mnemonic: &str) -> Option<Operation> {
    macro_rules! accumulated {
        (|$a:ident, $b:ident| $term:expr) => {
            serial!(|$a: u32, $b: u32, c: u32| -> u32 { c.wrapping_add($term) })
                .saturating(serial!(|$a: u32, $b: u32, c: u32| -> u32 { c.saturating_add($term) }))
        };
    }
    // The parameter's two bits say which sources are signed.
    macro_rules! dot {
        ($width:literal) => {
            lanewise!(|a: u32, b: u32, c: i32, signs: Parameter| -> i32 {
                c.wrapping_add(dot::<$width>(a, b, signs.0))
            })
            .saturating(serial!(|a: u32, b: u32, c: i32, signs: Parameter| -> i32 {
                c.saturating_add(dot::<$width>(a, b, signs.0))
            }))
        };
    }
    Some(match mnemonic {
        "v_dot4_i32_iu8" => dot!(8),
        "v_dot8_i32_iu4" => dot!(4),
        "v_dot4_i32_i8" => packed_bytes("v_dot4_i32_iu8")?.parameter(3),
        "v_dot4c_i32_i8" => packed_bytes("v_dot4_i32_i8")?.accumulating(),
        "v_dot8_i32_i4" => packed_bytes("v_dot8_i32_iu4")?.parameter(3),
        "v_dot2_i32_i16" => {
            serial!(|a: i32, b: i32, c: i32| -> i32 { dot_of_halves(a, b, c) as i32 }).saturating(
                serial!(|a: i32, b: i32, c: i32| -> i32 {
                    dot_of_halves(a, b, c).clamp(i32::MIN.into(), i32::MAX.into()) as i32
                }),
            )
        }
        "v_dot2_u32_u16" => {
            serial!(|a: u32, b: u32, c: u32| -> u32 { unsigned_dot_of_halves(a, b, c) as u32 })
                .saturating(serial!(|a: u32, b: u32, c: u32| -> u32 {
                    unsigned_dot_of_halves(a, b, c).min(u32::MAX.into()) as u32
                }))
        }
        "v_dot4_u32_u8" => accumulated!(|a, b| dot::<8>(a, b, 0) as u32),
        "v_dot8_u32_u4" => accumulated!(|a, b| dot::<4>(a, b, 0) as u32),
        "v_sad_u8" => accumulated!(|a, b| byte_distance(a, b, false)),
        "v_sad_hi_u8" => accumulated!(|a, b| byte_distance(a, b, false) << 16),
        "v_msad_u8" => accumulated!(|a, b| byte_distance(a, b, true)),
        "v_sad_u16" => {
            accumulated!(|a, b| (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16))
        }
        "v_sad_u32" => accumulated!(|a, b| a.abs_diff(b)),
        "v_qsad_pk_u16_u8" => serial!(|a: u64, b: u32, c: u64| -> u64 { sliding(a, b, c, false) }),
        "v_mqsad_pk_u16_u8" => serial!(|a: u64, b: u32, c: u64| -> u64 { sliding(a, b, c, true) }),
        "v_lerp_u8" => serial!(|a: u32, b: u32, c: u32| -> u32 {
            let mean = |at: u32| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),
        _ => return None,
    })
}

fn sixteen_bit(mnemonic: &str) -> Option<Operation> {
    let halved = |wide| operation(wide).map(Operation::halved);
    match mnemonic {
        "v_mov_b16" => halved("v_mov_b32"),
        "v_cndmask_b16" => halved("v_cndmask_b32"),
        "v_not_b16" => halved("v_not_b32"),
        "v_and_b16" => halved("v_and_b32"),
        "v_or_b16" => halved("v_or_b32"),
        "v_xor_b16" => halved("v_xor_b32"),
        "v_add_nc_u16" | "v_add_u16" => halved("v_add_nc_u32"),
        "v_sub_nc_u16" | "v_sub_u16" => halved("v_sub_nc_u32"),
        "v_add_nc_i16" | "v_add_i16" => halved("v_add_nc_i32"),
        "v_sub_nc_i16" | "v_sub_i16" => halved("v_sub_nc_i32"),
        "v_mul_lo_u16" => halved("v_mul_lo_u32"),
        "v_mad_u16" => halved("v_mad_u32_u24"),
        "v_mad_i16" => halved("v_mad_i32_i24"),
        "v_mad_u32_u16" => Some(operation("v_mad_u32_u24")?.typed(&[U16, U16, U32], U32)),
        "v_mad_i32_i16" => Some(operation("v_mad_i32_i24")?.typed(&[I16, I16, I32], I32)),
        "v_cvt_u32_u16" => Some(operation("v_mov_b32")?.typed(&[U16], U32)),
        "v_cvt_i32_i16" => Some(operation("v_mov_b32")?.typed(&[I16], I32)),
        "v_lshlrev_b16" => Some(lanewise!(|n: u32, a: u32| -> u32 { a << (n & 15) }).halved()),
        "v_lshrrev_b16" => Some(lanewise!(|n: u32, a: u32| -> u32 { a >> (n & 15) }).halved()),
        "v_ashrrev_i16" => Some(lanewise!(|n: u32, a: i32| -> i32 { a >> (n & 15) }).halved()),
        _ => None,
    }
}

/// A mask of `width` bits, modulo 32.
#[inline(always)]
fn low_bits(width: u32) -> u32 {
    !u32::MAX.wrapping_shl(width)
}

/// The byte of `v_perm_b32` at bit `at`.
#[inline(always)]
fn select_byte(high: u32, low: u32, selectors: u32, at: u32) -> u32 {
    let selector = selectors >> at & 255;
    let byte = if selector & 4 == 0 { low } else { high } >> (8 * (selector & 3));
    let sign = if selector & 2 == 0 { low } else { high } << (16 * (!selector & 1));
    let value = if selector < 8 { byte } else { (sign as i32 >> 31) as u32 };
    let constant = if selector == 12 { 0 } else { 255 };
    (if selector < 12 { value & 255 } else { constant }) << at
}

#[inline(always)]
fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | (carry & (sum == a)))
}

#[inline(always)]
fn sub(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (borrow & (a == b)))
}

/// The result, or `limit` if it overflowed.
fn or<T>(limit: T, (value, overflowed): (T, bool)) -> (T, bool) {
    (if overflowed { limit } else { value }, overflowed)
}

#[inline(always)]
fn wide(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

#[inline(always)]
fn signed_wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

#[inline(always)]
fn u24(a: u32) -> u32 {
    a & 0xff_ffff
}

#[inline(always)]
fn i24(a: i32) -> i32 {
    a << 8 >> 8
}

/// The dot product of the `WIDTH`-bit elements. Bits 0 and 1 of `signs` make `a` and `b` signed.
#[inline(always)]
pub fn dot<const WIDTH: u32>(a: u32, b: u32, signs: u32) -> i32 {
    let element = |word: u32, at: u32, signed: u32| {
        let sign = (signed & 1) << (WIDTH - 1);
        (word >> at & low_bits(WIDTH) ^ sign) as i32 - sign as i32
    };
    let mut sum = 0;
    for index in 0..32 / WIDTH {
        sum += element(a, index * WIDTH, signs) * element(b, index * WIDTH, signs >> 1);
    }
    sum
}

fn dot_of_halves(a: i32, b: i32, c: i32) -> i64 {
    signed_wide(a << 16 >> 16, b << 16 >> 16) + signed_wide(a >> 16, b >> 16) + i64::from(c)
}

fn unsigned_dot_of_halves(a: u32, b: u32, c: u32) -> u64 {
    wide(a & 0xffff, b & 0xffff) + wide(a >> 16, b >> 16) + u64::from(c)
}

/// The sum of the bytes' absolute differences. If `masked`, zero bytes of `reference` do not count.
fn byte_distance(a: u32, reference: u32, masked: bool) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(reference.to_le_bytes());
    pairs.filter(|&(_, b)| !masked || b != 0).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

/// Four sums of distances, with `a` moving along by a byte for each.
fn sliding(a: u64, reference: u32, sums: u64, masked: bool) -> u64 {
    (0..4).fold(0, |result, index| {
        let distance = byte_distance((a >> (8 * index)) as u32, reference, masked) as u16;
        result | u64::from(distance.wrapping_add((sums >> (16 * index)) as u16)) << (16 * index)
    })
}
