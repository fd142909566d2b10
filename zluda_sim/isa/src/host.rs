//! The host's vector instructions.
//!
//! A vector routine is plain Rust over 32 lanes, compiled once for each [`Tier`]. What compilers do
//! not find by themselves is in [`Simd`]. Code for a tier runs only on a CPU that has it: an
//! [`Entry`] comes only from a `Tier`, a `Tier` only from asking the CPU, and nothing outside this
//! module can name the types that use the wider instructions.

use crate::step::{Context, Operands, Outcome};
use crate::wave::{Row, Wave, each_lane};
use std::arch::x86_64::*;
use std::mem::transmute;

/// A set of instructions that this CPU has.
#[derive(Debug, Clone, Copy)]
pub struct Tier(usize);

impl Tier {
    /// Plain x86-64, then AVX2 and AVX-512 if they are there.
    pub fn available() -> impl Iterator<Item = Tier> {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let avx2 = has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt");
        let avx512 = avx2 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        (0..=usize::from(avx2) + usize::from(avx512)).map(Tier)
    }

    pub fn best() -> Tier {
        Tier::available().last().unwrap_or(Tier(0))
    }
}

type Function = unsafe fn(&mut Wave, &Operands, &mut Context) -> Outcome;

/// What a step does, compiled for every tier.
#[derive(Clone, Copy)]
pub struct Routine([Function; 3]);

/// A routine's code for this CPU.
#[derive(Clone, Copy)]
pub struct Entry(Function);

/// The source of a [`Routine`]. `run` and all that it calls should be `#[inline(always)]`.
pub trait Vectorized {
    fn run<Host: Simd>(wave: &mut Wave, operands: &Operands, context: &mut Context) -> Outcome;
}

/// A [`Routine`] from a closure, in which `Host` is the tier's [`Simd`].
macro_rules! vectorized {
    (|$wave:pat_param, $operands:pat_param, $context:pat_param| $body:expr) => {{
        struct This;
        impl $crate::host::Vectorized for This {
            #[inline(always)]
            fn run<Host: $crate::host::Simd>(
                $wave: &mut $crate::wave::Wave,
                $operands: &$crate::step::Operands,
                $context: &mut $crate::step::Context,
            ) -> $crate::step::Outcome {
                $body
            }
        }
        $crate::host::Routine::vectorized::<This>()
    }};
}
pub(crate) use vectorized;

impl Routine {
    /// A routine that gains nothing from vector instructions.
    pub const fn plain(function: fn(&mut Wave, &Operands, &mut Context) -> Outcome) -> Self {
        Routine([function; 3])
    }

    pub const fn vectorized<V: Vectorized>() -> Self {
        Routine([V::run::<Baseline>, with_avx2::<V>, with_avx512::<V>])
    }

    pub fn entry(self, tier: Tier) -> Entry {
        Entry(self.0[tier.0])
    }
}

impl Entry {
    #[inline(always)]
    pub fn call(self, wave: &mut Wave, operands: &Operands, context: &mut Context) -> Outcome {
        // SAFETY: the function needs only its tier's instructions, which the CPU has.
        unsafe { self.0(wave, operands, context) }
    }
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<V: Vectorized>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    V::run::<Avx2>(wave, on, context)
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn with_avx512<V: Vectorized>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    V::run::<Avx512>(wave, on, context)
}

/// Gives this thread IEEE arithmetic. Threads inherit their creator's floating-point mode, and a
/// program linked with `-ffast-math` flushes denormals. The old mode returns on drop.
pub struct IeeeArithmetic(u32);

impl IeeeArithmetic {
    pub fn enter() -> Self {
        const DEFAULT_MXCSR: u32 = 0x1f80;
        let mut saved = 0;
        // SAFETY: both pointers are to words, and the new mode is the one that Rust assumes.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved, in(reg) &DEFAULT_MXCSR);
        }
        IeeeArithmetic(saved)
    }
}

impl Drop for IeeeArithmetic {
    fn drop(&mut self) {
        // SAFETY: this is the mode that the thread came with.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &self.0) };
    }
}

/// Operations on rows. The provided methods define them; a tier overrides those it does faster.
pub trait Simd {
    /// The top bit of each lane.
    #[inline(always)]
    fn sign_bits(row: &Row) -> u32 {
        row.iter().enumerate().fold(0, |mask, (lane, value)| mask | value >> 31 << lane)
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    #[inline(always)]
    fn select(mask: u32, set: &Row, clear: &Row) -> Row {
        each_lane(|lane| if mask & 1 << lane != 0 { set[lane] } else { clear[lane] })
    }

    /// Each lane takes the lane of `table` that its index names, modulo 32.
    #[inline(always)]
    fn permute(table: &Row, indices: &Row) -> Row {
        each_lane(|lane| table[indices[lane] as usize % 32])
    }

    /// The low half of each lane, from half to single precision. NaNs become quiet.
    #[inline(always)]
    fn widen(row: &Row) -> Row {
        each_lane(|lane| half::f16::from_bits(row[lane] as u16).to_f32_const().to_bits())
    }

    /// Each lane from single to half precision, rounded to nearest even and zero-extended.
    #[inline(always)]
    fn narrow(row: &Row) -> Row {
        each_lane(|lane| half::f16::from_f32_const(f32::from_bits(row[lane])).to_bits().into())
    }

    /// Loads `WORDS` consecutive words for each lane, into as many rows.
    ///
    /// # Safety
    /// They must be readable at every offset from `base`.
    #[inline(always)]
    unsafe fn gather<const WORDS: usize>(base: *const u8, offsets: &Row) -> [Row; WORDS] {
        // SAFETY: the caller's promise.
        unsafe { gather_by_lane(base, offsets) }
    }

    /// Adds `a[k][i] * b[k][j]` to `sums[i][j]`, for each `k` in turn. The products must be exact.
    #[inline(always)]
    fn multiply_matrices(sums: &mut Matrix, a: &Matrix, b: &Matrix) {
        let (a, b) = (a.as_flattened(), b.as_flattened());
        for (i, sums) in sums.as_flattened_mut().chunks_exact_mut(16).enumerate() {
            for (a, b) in a.chunks_exact(16).zip(b.chunks_exact(16)) {
                for (sum, b) in sums.iter_mut().zip(b) {
                    let product = f32::from_bits(a[i]) * f32::from_bits(*b);
                    *sum = (f32::from_bits(*sum) + product).to_bits();
                }
            }
        }
    }
}

/// # Safety
/// As for [`Simd::gather`].
#[inline(always)]
unsafe fn gather_by_lane<const WORDS: usize>(base: *const u8, offsets: &Row) -> [Row; WORDS] {
    let mut rows = [[0; 32]; WORDS];
    for (lane, &offset) in offsets.iter().enumerate() {
        // SAFETY: the caller's promise.
        let words = unsafe { base.add(offset as usize).cast::<[u32; WORDS]>().read_unaligned() };
        for (row, word) in rows.iter_mut().zip(words) {
            row[lane] = word;
        }
    }
    rows
}

/// 16 by 16 single-precision numbers.
pub type Matrix = [Row; 8];

/// [`Simd::multiply_matrices`], with `$rows` rows of `$parts` vectors in registers at a time.
macro_rules! multiply_matrices {
    ([$vector:ty; $parts:literal], $rows:literal, $broadcast:ident, $fma:ident) => {
        #[inline(always)]
        fn multiply_matrices(sums: &mut Matrix, a: &Matrix, b: &Matrix) {
            // SAFETY: as in `by_parts`.
            unsafe {
                let a: &[[f32; 16]; 16] = transmute(a);
                let b: [[$vector; $parts]; 16] = transmute(*b);
                let mut blocks: [[[$vector; $parts]; $rows]; 16 / $rows] = transmute(*sums);
                for (index, block) in blocks.iter_mut().enumerate() {
                    for k in 0..16 {
                        for i in 0..$rows {
                            let a = $broadcast(a[k][index * $rows + i]);
                            for part in 0..$parts {
                                block[i][part] = $fma(a, b[k][part], block[i][part]);
                            }
                        }
                    }
                }
                *sums = transmute::<[[[$vector; $parts]; $rows]; 16 / $rows], Matrix>(blocks);
            }
        }
    };
}

/// The lanes for which `test` holds.
#[inline(always)]
pub fn lanes_where<Host: Simd>(test: impl Fn(usize) -> bool) -> u32 {
    Host::sign_bits(&each_lane(|lane| u32::from(test(lane)).wrapping_neg()))
}

/// What every x86-64 has.
pub struct Baseline;

impl Simd for Baseline {}

struct Avx2;

/// Builds a row from `$count` vectors, each made by `$body` from the same part of the given rows.
macro_rules! by_parts {
    ([$vector:ty; $count:literal], |$part:pat_param, $($row:ident),*| $body:expr) => {
        // SAFETY: rows and vectors are plain bits of the same size, and this runs only beneath
        // `with_avx2` or `with_avx512`, whichever has the instructions in `$body`.
        unsafe {
            $(let $row: [$vector; $count] = transmute(*$row);)*
            let mut parts: [$vector; $count] = std::mem::zeroed();
            for index in 0..$count {
                $(let $row = $row[index];)*
                let $part = index;
                parts[index] = $body;
            }
            transmute::<[$vector; $count], Row>(parts)
        }
    };
}

impl Simd for Avx2 {
    multiply_matrices!([__m256; 2], 4, _mm256_set1_ps, _mm256_fmadd_ps);

    #[inline(always)]
    fn sign_bits(row: &Row) -> u32 {
        let mut mask = 0;
        // SAFETY: as in `by_parts`.
        unsafe {
            for (part, vector) in transmute::<Row, [__m256; 4]>(*row).into_iter().enumerate() {
                mask |= (_mm256_movemask_ps(vector) as u32) << (8 * part);
            }
        }
        mask
    }

    #[inline(always)]
    fn select(mask: u32, set: &Row, clear: &Row) -> Row {
        by_parts!([__m256; 4], |part, set, clear| {
            let bits = _mm256_set1_epi32((mask >> (8 * part)) as i32);
            let signs = _mm256_sllv_epi32(bits, _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
            _mm256_blendv_ps(clear, set, _mm256_castsi256_ps(signs))
        })
    }

    #[inline(always)]
    fn permute(table: &Row, indices: &Row) -> Row {
        by_parts!([__m256i; 4], |_, indices| {
            let [a, b, c, d] = transmute::<Row, [__m256; 4]>(*table);
            let odd = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(indices));
            let upper = _mm256_castsi256_ps(_mm256_slli_epi32::<27>(indices));
            let (a, b) =
                (_mm256_permutevar8x32_ps(a, indices), _mm256_permutevar8x32_ps(b, indices));
            let (c, d) =
                (_mm256_permutevar8x32_ps(c, indices), _mm256_permutevar8x32_ps(d, indices));
            let (low, high) = (_mm256_blendv_ps(a, b, odd), _mm256_blendv_ps(c, d, odd));
            _mm256_castps_si256(_mm256_blendv_ps(low, high, upper))
        })
    }

    #[inline(always)]
    fn widen(row: &Row) -> Row {
        by_parts!([__m256i; 4], |_, row| {
            let low = _mm256_and_si256(row, _mm256_set1_epi32(0xffff));
            let halves =
                _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low));
            _mm256_castps_si256(_mm256_cvtph_ps(halves))
        })
    }

    #[inline(always)]
    fn narrow(row: &Row) -> Row {
        by_parts!([__m256i; 4], |_, row| {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(row));
            _mm256_cvtepu16_epi32(halves)
        })
    }
}

struct Avx512;

impl Simd for Avx512 {
    multiply_matrices!([__m512; 1], 16, _mm512_set1_ps, _mm512_fmadd_ps);

    #[inline(always)]
    fn sign_bits(row: &Row) -> u32 {
        // SAFETY: as in `by_parts`.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(*row);
            u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
        }
    }

    #[inline(always)]
    fn select(mask: u32, set: &Row, clear: &Row) -> Row {
        by_parts!([__m512i; 2], |part, set, clear| {
            _mm512_mask_blend_epi32((mask >> (16 * part)) as u16, clear, set)
        })
    }

    #[inline(always)]
    fn permute(table: &Row, indices: &Row) -> Row {
        by_parts!([__m512i; 2], |_, indices| {
            let [low, high] = transmute::<Row, [__m512i; 2]>(*table);
            _mm512_permutex2var_epi32(low, indices, high)
        })
    }

    #[inline(always)]
    fn widen(row: &Row) -> Row {
        by_parts!([__m512i; 2], |_, row| {
            _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(row)))
        })
    }

    #[inline(always)]
    fn narrow(row: &Row) -> Row {
        by_parts!([__m512i; 2], |_, row| {
            let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_castsi512_ps(row));
            _mm512_cvtepu16_epi32(halves)
        })
    }
}
