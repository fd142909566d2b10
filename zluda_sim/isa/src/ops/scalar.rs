//! The scalar ALU, scalar loads and the hardware registers.

use super::Operation;
use super::buffer::Resource;
use super::operation::scalar;
use crate::FaultKind;
use crate::host::Routine;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::step::{Context, Operands, Outcome};
use crate::wave::{Wave, sgpr};
use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

/// The scalar instruction called `mnemonic`, if it is a function of its operands and SCC.
pub fn operation(mnemonic: &str) -> Option<Operation> {
    arithmetic(mnemonic).or_else(|| bitwise(mnemonic)).or_else(|| comparison(mnemonic))
}

fn arithmetic(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "s_mov_b32" | "s_movk_i32" => scalar!(|a: u32| -> u32 { a }),
        "s_mov_b64" => scalar!(|a: u64| -> u64 { a }),
        "s_cselect_b32" | "s_cmov_b32" | "s_cmovk_i32" => {
            scalar!(|a: u32, b: u32, scc: bool| -> u32 { if scc { a } else { b } })
        }
        "s_cselect_b64" | "s_cmov_b64" => {
            scalar!(|a: u64, b: u64, scc: bool| -> u64 { if scc { a } else { b } })
        }
        "s_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { a.overflowing_add(b) }),
        "s_sub_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { a.overflowing_sub(b) }),
        "s_add_i32" | "s_addk_i32" => {
            scalar!(|a: i32, b: i32| -> (i32, bool) { a.overflowing_add(b) })
        }
        "s_sub_i32" => scalar!(|a: i32, b: i32| -> (i32, bool) { a.overflowing_sub(b) }),
        "s_addc_u32" => scalar!(|a: u32, b: u32, c: bool| -> (u32, bool) { a.carrying_add(b, c) }),
        "s_subb_u32" => scalar!(|a: u32, b: u32, c: bool| -> (u32, bool) { a.borrowing_sub(b, c) }),
        "s_lshl1_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shift_add(a, 1, b) }),
        "s_lshl2_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shift_add(a, 2, b) }),
        "s_lshl3_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shift_add(a, 3, b) }),
        "s_lshl4_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shift_add(a, 4, b) }),
        "s_abs_i32" => scalar!(|a: i32| -> (i32, bool) { tested(a.wrapping_abs()) }),
        "s_absdiff_i32" => {
            scalar!(|a: i32, b: i32| -> (i32, bool) { tested(a.wrapping_sub(b).wrapping_abs()) })
        }
        "s_min_i32" => scalar!(|a: i32, b: i32| -> (i32, bool) { (a.min(b), a < b) }),
        "s_min_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { (a.min(b), a < b) }),
        "s_max_i32" => scalar!(|a: i32, b: i32| -> (i32, bool) { (a.max(b), a >= b) }),
        "s_max_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { (a.max(b), a >= b) }),
        "s_mul_i32" | "s_mulk_i32" => scalar!(|a: i32, b: i32| -> i32 { a.wrapping_mul(b) }),
        "s_add_nc_u64" => scalar!(|a: u64, b: u64| -> u64 { a.wrapping_add(b) }),
        "s_sub_nc_u64" => scalar!(|a: u64, b: u64| -> u64 { a.wrapping_sub(b) }),
        "s_mul_u64" => scalar!(|a: u64, b: u64| -> u64 { a.wrapping_mul(b) }),
        "s_mul_hi_u32" => scalar!(|a: u32, b: u32| -> u32 { a.carrying_mul(b, 0).1 }),
        "s_mul_hi_i32" => {
            scalar!(|a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 })
        }
        "s_sext_i32_i8" => scalar!(|a: i32| -> i32 { (a as i8).into() }),
        "s_sext_i32_i16" => scalar!(|a: i32| -> i32 { (a as i16).into() }),
        "s_pack_ll_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a & 0xffff | b << 16 }),
        "s_pack_lh_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a & 0xffff | b & 0xffff_0000 }),
        "s_pack_hl_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a >> 16 | b << 16 }),
        "s_pack_hh_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a >> 16 | b & 0xffff_0000 }),
        _ => return None,
    })
}

/// The instructions that come in both widths. `$signed` is `$word` with a sign.
macro_rules! bitwise {
    ($name:expr, $word:ty, $signed:ty) => {
        match $name {
            "s_not" => scalar!(|a: $word| -> ($word, bool) { tested(!a) }),
            "s_and" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(a & b) }),
            "s_or" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(a | b) }),
            "s_xor" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(a ^ b) }),
            "s_nand" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(!(a & b)) }),
            "s_nor" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(!(a | b)) }),
            "s_xnor" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(!(a ^ b)) }),
            "s_and_not0" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(!a & b) }),
            "s_and_not1" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(a & !b) }),
            "s_or_not0" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(!a | b) }),
            "s_or_not1" => scalar!(|a: $word, b: $word| -> ($word, bool) { tested(a | !b) }),
            "s_lshl" => scalar!(|a: $word, n: u32| -> ($word, bool) { tested(a.wrapping_shl(n)) }),
            "s_lshr" => scalar!(|a: $word, n: u32| -> ($word, bool) { tested(a.wrapping_shr(n)) }),
            "s_ashr" => {
                scalar!(|a: $signed, n: u32| -> ($signed, bool) { tested(a.wrapping_shr(n)) })
            }
            "s_bfm" => scalar!(|width: u32, start: u32| -> $word {
                (!<$word>::MAX.wrapping_shl(width)).wrapping_shl(start)
            }),
            "s_brev" => scalar!(|a: $word| -> $word { a.reverse_bits() }),
            "s_bcnt0_i32" => scalar!(|a: $word| -> (u32, bool) { tested(a.count_zeros()) }),
            "s_bcnt1_i32" => scalar!(|a: $word| -> (u32, bool) { tested(a.count_ones()) }),
            "s_ctz_i32" => scalar!(|a: $word| -> u32 { position(a != 0, a.trailing_zeros()) }),
            "s_ff0_i32" => scalar!(|a: $word| -> u32 { position(!a != 0, a.trailing_ones()) }),
            "s_clz_i32" => scalar!(|a: $word| -> u32 { position(a != 0, a.leading_zeros()) }),
            "s_cls" | "s_cls_i32" => scalar!(|a: $signed| -> u32 {
                let differing = if a < 0 { !a } else { a };
                position(differing != 0, differing.leading_zeros())
            }),
            "s_bitset0" => {
                scalar!(|n: u32, d: $word| -> $word { d & !<$word>::wrapping_shl(1, n) })
            }
            "s_bitset1" => scalar!(|n: u32, d: $word| -> $word { d | <$word>::wrapping_shl(1, n) }),
            "s_bitcmp0" => scalar!(|a: $word, n: u32| -> bool { a.wrapping_shr(n) & 1 == 0 }),
            "s_bitcmp1" => scalar!(|a: $word, n: u32| -> bool { a.wrapping_shr(n) & 1 == 1 }),
            "s_quadmask" => scalar!(|a: $word| -> ($word, bool) {
                tested(quads(a.into()).map(|quad| 1 << quad).sum())
            }),
            "s_wqm" => scalar!(|a: $word| -> ($word, bool) {
                tested(quads(a.into()).map(|quad| 15 << (4 * quad)).sum())
            }),
            _ => return None,
        }
    };
}

fn bitwise(mnemonic: &str) -> Option<Operation> {
    Some(match mnemonic {
        "s_bfe_u32" => scalar!(|a: u32, field: u32| -> (u32, bool) {
            tested(extract(a.wrapping_shr(field).into(), field, false) as u32)
        }),
        "s_bfe_i32" => scalar!(|a: i32, field: u32| -> (i32, bool) {
            tested(extract(a.wrapping_shr(field).into(), field, true) as i32)
        }),
        "s_bfe_u64" => scalar!(|a: u64, field: u32| -> (u64, bool) {
            tested(extract(a.wrapping_shr(field).into(), field, false) as u64)
        }),
        "s_bfe_i64" => scalar!(|a: i64, field: u32| -> (i64, bool) {
            tested(extract(a.wrapping_shr(field).into(), field, true) as i64)
        }),
        "s_bitreplicate_b64_b32" => scalar!(|a: u32| -> u64 {
            (0..32).map(|bit| (u64::from(a >> bit & 1) * 3) << (2 * bit)).sum()
        }),
        _ => match mnemonic.rsplit_once('_')? {
            (name, "b32" | "u32" | "i32") => bitwise!(name, u32, i32),
            (name, "b64" | "u64" | "i64") => bitwise!(name, u64, i64),
            _ => return None,
        },
    })
}

macro_rules! comparison {
    ($relation:expr, $word:ty) => {
        match $relation {
            "eq" => scalar!(|a: $word, b: $word| -> bool { a == b }),
            "lg" => scalar!(|a: $word, b: $word| -> bool { a != b }),
            "gt" => scalar!(|a: $word, b: $word| -> bool { a > b }),
            "ge" => scalar!(|a: $word, b: $word| -> bool { a >= b }),
            "lt" => scalar!(|a: $word, b: $word| -> bool { a < b }),
            "le" => scalar!(|a: $word, b: $word| -> bool { a <= b }),
            _ => return None,
        }
    };
}

/// `s_cmp_*` and `s_cmpk_*`.
fn comparison(mnemonic: &str) -> Option<Operation> {
    let rest = mnemonic.strip_prefix("s_cmp_").or(mnemonic.strip_prefix("s_cmpk_"))?;
    Some(match rest.split_once('_')? {
        (relation, "i32") => comparison!(relation, i32),
        (relation, "u32") => comparison!(relation, u32),
        (relation, "u64") => comparison!(relation, u64),
        _ => return None,
    })
}

/// A result, with SCC set if it is not zero.
fn tested<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

fn position(found: bool, position: u32) -> u32 {
    if found { position } else { u32::MAX }
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// The low bits of `value`, as many as bits 22 to 16 of `field` say.
fn extract(value: i128, field: u32, signed: bool) -> i128 {
    let top = value.unbounded_shl(128 - (field >> 16 & 0x7f));
    let shift = (128 - (field >> 16 & 0x7f)) % 128;
    if signed { top >> shift } else { (top as u128 >> shift) as i128 }
}

/// The groups of four bits that are not zero.
fn quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| mask >> (4 * quad) & 15 != 0)
}

/// Sets a register pair to the constants.
pub const SET_PAIR: Routine = Routine::plain(|wave, on, _| {
    wave.set_sgpr_pair(on.dst as u8, crate::wave::join(on.constants[0], on.constants[1]));
    Ok(())
});

/// Which operands of a relative move are offset by M0.
#[derive(Debug, Clone, Copy)]
pub enum Relative {
    Source,
    Destination,
    Both,
    /// Each by its own field of M0.
    Separately,
}

impl Relative {
    /// The offsets of the source and the destination, for `self as u32`.
    pub fn offsets(kind: u32, wave: &Wave) -> (u32, u32) {
        let m0 = wave.sgpr(sgpr::M0);
        [(m0, 0), (0, m0), (m0, m0), (m0 & 0x3ff, m0 >> 16 & 0x3ff)][kind as usize]
    }
}

/// `s_movrel*`. The constants are the [`Relative`] and the number of words.
pub const MOVE_RELATIVE: Routine = Routine::plain(|wave, on, _| {
    let [kind, words] = on.constants;
    let (from, to) = Relative::offsets(kind, wave);
    let indexed = |register: u16, offset: u32| {
        let index = u32::from(register).saturating_add(offset & !(words - 1));
        let in_range = offset == 0 || index <= u32::from(sgpr::VCC) + 2 - words;
        let outside = FaultKind::IllegalInstruction("M0 indexes beyond the scalar registers");
        in_range.then_some(index as usize).ok_or(outside)
    };
    let from = indexed(on.src[0], from)?;
    wave.sgprs.copy_within(from..from + words as usize, indexed(on.dst, to)?);
    Ok(())
});

/// Sets the bits of MODE that are in the second constant, from a source that is shifted to them.
pub const SET_MODE: Routine = Routine::plain(|wave, on, _| {
    let [constant, mask] = on.constants;
    let value = wave.sgpr(on.src[0] as u8) | constant;
    wave.mode = wave.mode.with(mask, value << mask.trailing_zeros());
    Ok(())
});

/// The hardware register that holds the mode.
pub const MODE_REGISTER: u32 = 1;

/// `s_getreg_b32`. The constants are the register and the mask of the field. The first source says
/// whether the cycle counter has 64 bits, and not 20.
pub const GET_REGISTER: Routine = Routine::plain(|wave, on, _| {
    let [register, mask] = on.constants;
    let value = match register {
        MODE_REGISTER => wave.mode.0,
        // STATUS: SCC, and VALID.
        2 => wave.sgpr(sgpr::SCC) | 1 << 16,
        // TRAPSTS: no exception is recorded. HW_ID2: there is one queue.
        3 | 24 => 0,
        // SH_MEM_BASES
        15 => (SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32,
        // HW_ID1
        23 => wave.hardware_id,
        // SHADER_CYCLES
        29 if on.src[0] == 0 => wave.cycles as u32 & 0xf_ffff,
        29 => wave.cycles as u32,
        30 if on.src[0] != 0 => (wave.cycles >> 32) as u32,
        _ => Err(FaultKind::IllegalInstruction("the hardware register is not simulated"))?,
    };
    wave.set_sgpr(on.dst as u8, (value & mask) >> mask.trailing_zeros());
    Ok(())
});

/// `s_memtime`.
pub const CYCLES: Routine = Routine::plain(|wave, on, _| {
    wave.set_sgpr_pair(on.dst as u8, wave.cycles);
    Ok(())
});

/// The 100 MHz clock, which follows the host's.
pub const REAL_TIME: Routine = Routine::plain(|wave, on, _| {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    wave.set_sgpr_pair(on.dst as u8, (START.elapsed().as_nanos() / 10) as u64);
    Ok(())
});

/// Waits for stores. Of all reorderings the host makes only one: a load may pass an earlier store.
pub const DRAIN_STORES: Routine = Routine::plain(|_, _, _| {
    fence(Ordering::SeqCst);
    Ok(())
});

/// `s_load_*`.
pub const LOAD: Routine =
    Routine::plain(|wave, on, context| Ok(load(wave, on, context).map(drop)?));

/// `s_load_u8` and `s_load_u16`.
pub const SMALL_LOAD: Routine = Routine::plain(small_load::<false>);
pub const SMALL_SIGNED_LOAD: Routine = Routine::plain(small_load::<true>);

fn small_load<const SIGNED: bool>(
    wave: &mut Wave,
    on: &Operands,
    context: &mut Context,
) -> Outcome {
    let (bytes, mut word) = (u32::from(on.transfer.bytes), [0]);
    let address = address(wave, on) & !u64::from(bytes - 1);
    context.statistics.bytes_read += u64::from(bytes);
    context.memory.read_words(address & !3, &mut word)?;
    let value = extract((word[0] >> (address % 4 * 8)).into(), bytes << 19, SIGNED);
    wave.set_sgpr(on.dst as u8, value as u32);
    Ok(())
}

#[inline(always)]
fn address(wave: &Wave, Operands { transfer, .. }: &Operands) -> u64 {
    let offset = i64::from(transfer.offset) + i64::from(wave.sgpr(transfer.scalar_offset));
    wave.sgpr_pair(transfer.base).wrapping_add_signed(offset)
}

/// Runs `s_load_*`, and gives its address.
#[inline(always)]
pub fn load(wave: &mut Wave, on: &Operands, context: &mut Context) -> Result<u64, FaultKind> {
    let (transfer, address) = (on.transfer, address(wave, on) & !3);
    let words = &mut wave.sgprs[on.dst.into()..][..usize::from(transfer.bytes / 4)];
    context.statistics.bytes_read += u64::from(transfer.bytes);
    context.memory.read_words(address, words).map(|()| address)
}

/// `s_buffer_load_*`. Words beyond the buffer read as zero.
pub const BUFFER_LOAD: Routine = Routine::plain(|wave, on, context| {
    let transfer = on.transfer;
    let resource = Resource::at(wave, transfer.base);
    let offset = u64::from(transfer.offset as u32) + u64::from(wave.sgpr(transfer.scalar_offset));
    let size = resource.records * resource.stride.max(1);
    let words = &mut wave.sgprs[on.dst.into()..][..usize::from(transfer.bytes / 4)];
    let present = words.len().min((size.saturating_sub(offset & !3) / 4) as usize);
    words.fill(0);
    context.statistics.bytes_read += 4 * present as u64;
    if present > 0 {
        context.memory.read_words((resource.base + offset) & !3, &mut words[..present])?;
    }
    Ok(())
});
