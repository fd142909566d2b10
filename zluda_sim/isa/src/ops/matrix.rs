//! WMMA: `D = A * B + C` on 16 by 16 matrices, in gfx11's layout.
//!
//! Lane `i` of every 16 holds row `i` of A and column `i` of B, packed into consecutive registers.
//! C and D have a column per lane, and their rows dealt over the groups of 16 lanes, then over the
//! registers. EXEC is ignored. The manual leaves the order of the sum open: here it runs along the
//! row in single precision, and a 16-bit result is rounded once at the end.

use super::integer::dot;
use crate::FaultKind;
use crate::host::{Routine, Simd, vectorized};
use crate::step::{Operands, Outcome};
use crate::wave::{LANES, Row, Wave, each_lane, row};

const SIZE: usize = 16;

/// The flags in a WMMA step's second constant. Bits 0 to 2 are the instruction's NEG field.
pub mod flags {
    /// Where the NEG_HI field starts.
    pub const NEG_HI: u32 = 3;
    /// A 16-bit C and D are the upper halves of their registers.
    pub const UPPER_HALVES: u32 = 1 << 6;
    pub const CLAMP: u32 = 1 << 7;
    /// C is one temporary row, instead of registers.
    pub const UNIFORM_C: u32 = 1 << 8;
    pub const BFLOAT: u32 = 1 << 9;
    /// C and D are 16 bits wide.
    pub const NARROW: u32 = 1 << 10;
}

/// A WMMA instruction.
pub struct Product {
    pub routine: Routine,
    pub flags: u32,
    /// The length of a row of A.
    pub words: u8,
}

pub fn instruction(mnemonic: &str) -> Option<Product> {
    const FLOAT: Routine = vectorized!(|wave, on, _| floating::<Host>(wave, on));
    const BYTES: Routine = vectorized!(|wave, on, _| integer::<8>(wave, on, 4));
    const NIBBLES: Routine = Routine::plain(|wave, on, _| integer::<4>(wave, on, 2));
    const MORE_NIBBLES: Routine = Routine::plain(|wave, on, _| integer::<4>(wave, on, 4));
    let (routine, flags, words) = match mnemonic {
        "v_wmma_f32_16x16x16_f16" => (FLOAT, 0, 8),
        "v_wmma_f32_16x16x16_bf16" => (FLOAT, flags::BFLOAT, 8),
        "v_wmma_f16_16x16x16_f16" => (FLOAT, flags::NARROW, 8),
        "v_wmma_bf16_16x16x16_bf16" => (FLOAT, flags::BFLOAT | flags::NARROW, 8),
        "v_wmma_i32_16x16x16_iu8" => (BYTES, 0, 4),
        "v_wmma_i32_16x16x16_iu4" => (NIBBLES, 0, 2),
        "v_wmma_i32_16x16x32_iu4" => (MORE_NIBBLES, 0, 4),
        _ => return None,
    };
    Some(Product { routine, flags, words })
}

/// Checks that every 16 lanes of A and B are the same. The first constant is the wave's banks.
#[inline(always)]
fn check_halves(wave: &Wave, on: &Operands, registers: u16) -> Result<(), FaultKind> {
    for first in [on.src[0], on.src[1]] {
        for register in first..first + registers {
            let lower = wave.row(register);
            let upper = if on.constants[0] == 2 { wave.row(register + row::UPPER) } else { lower };
            let mut difference = 0;
            for lane in 0..SIZE {
                let value = lower[lane];
                difference |=
                    value ^ lower[SIZE + lane] | value ^ upper[lane] | value ^ upper[SIZE + lane];
            }
            if difference != 0 {
                return Err(FaultKind::WmmaHalvesDiffer { register: register.into() });
            }
        }
    }
    Ok(())
}

/// The register row that holds matrix rows `2 * pair` and `2 * pair + 1`.
#[inline(always)]
fn row_of_pair(first: u16, pair: usize, on: &Operands) -> u16 {
    let pair = pair as u16;
    if on.constants[0] == 2 { first + pair / 2 + pair % 2 * row::UPPER } else { first + pair }
}

#[inline(always)]
fn addend<'a>(wave: &'a Wave, on: &Operands, pair: usize) -> &'a Row {
    let uniform = on.constants[1] & flags::UNIFORM_C != 0;
    wave.row(if uniform { on.src[2] } else { row_of_pair(on.src[2], pair, on) })
}

/// The low halves of `halves` in single precision.
#[inline(always)]
fn widen<Host: Simd>(halves: &Row, bfloat: bool) -> Row {
    if bfloat { each_lane(|lane| halves[lane] << 16) } else { Host::widen(halves) }
}

/// A or B, indexed by position along the sum and then by lane.
#[inline(always)]
fn unpack<Host: Simd>(wave: &Wave, on: &Operands, source: usize) -> [Row; SIZE / 2] {
    let flags = on.constants[1];
    let signs = (flags >> source & 1) << 15 | (flags >> flags::NEG_HI >> source & 1) << 31;
    let mut unpacked = [[0; LANES]; SIZE / 2];
    for (register, both) in (on.src[source]..).zip(&mut unpacked) {
        // Both halves of the row are alike, so one can give the even elements and one the odd.
        let packed = wave.row(register);
        let halves = each_lane(|lane| (packed[lane] ^ signs) >> (lane / SIZE * 16));
        *both = widen::<Host>(&halves, flags & flags::BFLOAT != 0);
    }
    unpacked
}

#[inline(always)]
fn floating<Host: Simd>(wave: &mut Wave, on: &Operands) -> Outcome {
    check_halves(wave, on, 8)?;
    let flags = on.constants[1];
    let (bfloat, narrow) = (flags & flags::BFLOAT != 0, flags & flags::NARROW != 0);
    let at = if flags & flags::UPPER_HALVES != 0 { 16 } else { 0 };
    let (clear, flip) = ((flags >> flags::NEG_HI >> 2 & 1) << 31, (flags >> 2 & 1) << 31);

    let mut sums = [[0; LANES]; SIZE / 2];
    for (pair, sum) in sums.iter_mut().enumerate() {
        let c = addend(wave, on, pair);
        let c = if narrow { widen::<Host>(&each_lane(|lane| c[lane] >> at), bfloat) } else { *c };
        *sum = each_lane(|lane| c[lane] & !clear ^ flip);
    }
    let (a, b) = (unpack::<Host>(wave, on, 0), unpack::<Host>(wave, on, 1));
    Host::multiply_matrices(&mut sums, &a, &b);

    for (pair, sum) in sums.iter().enumerate() {
        let d = wave.row_mut(row_of_pair(on.dst, pair, on));
        if !narrow {
            *d = *sum;
            continue;
        }
        let halves =
            if bfloat { each_lane(|lane| to_bfloat(sum[lane])) } else { Host::narrow(sum) };
        *d = each_lane(|lane| d[lane] & !(0xffff << at) | halves[lane] << at);
    }
    Ok(())
}

#[inline(always)]
fn to_bfloat(bits: u32) -> u32 {
    half::bf16::from_f32_const(f32::from_bits(bits)).to_bits().into()
}

#[inline(always)]
fn integer<const WIDTH: u32>(wave: &mut Wave, on: &Operands, registers: u16) -> Outcome {
    let flags = on.constants[1];
    check_halves(wave, on, registers)?;
    let mut results = [[0; LANES]; SIZE / 2];
    for (pair, result) in results.iter_mut().enumerate() {
        let mut sums = [0; LANES];
        for register in 0..registers {
            let (a, b) = (wave.row(on.src[0] + register), wave.row(on.src[1] + register));
            let a: Row = each_lane(|lane| a[2 * pair + lane / SIZE]);
            sums = each_lane(|lane| sums[lane] + dot::<WIDTH>(a[lane], b[lane], flags));
        }
        let c = addend(wave, on, pair);
        *result = if flags & flags::CLAMP != 0 {
            each_lane(|lane| (c[lane] as i32).saturating_add(sums[lane]) as u32)
        } else {
            each_lane(|lane| c[lane].wrapping_add_signed(sums[lane]))
        };
    }
    for (pair, result) in results.iter().enumerate() {
        *wave.row_mut(row_of_pair(on.dst, pair, on)) = *result;
    }
    Ok(())
}
