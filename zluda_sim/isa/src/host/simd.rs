//! Operations on whole rows that compilers do not vectorize well by themselves.
//!
//! Every tier gives the same bits. `Avx2` and `Avx512` may be used only beneath the entry points
//! that the parent module compiles for them.

use crate::wave::{Row, each_lane};
use std::arch::x86_64::*;
use std::mem::transmute;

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

    /// Loads up to four consecutive words for each lane, into as many rows.
    ///
    /// # Safety
    /// They must be readable at every offset from `base`.
    #[inline(always)]
    unsafe fn gather<const WORDS: usize>(base: *const u8, offsets: &Row) -> [Row; WORDS] {
        let mut rows = [[0; 32]; WORDS];
        for (lane, &offset) in offsets.iter().enumerate() {
            // SAFETY: the caller's promise.
            let words =
                unsafe { base.add(offset as usize).cast::<[u32; WORDS]>().read_unaligned() };
            for (row, word) in rows.iter_mut().zip(words) {
                row[lane] = word;
            }
        }
        rows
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

/// 16 by 16 single-precision numbers.
pub type Matrix = [Row; 8];

/// [`Simd::gather`], by a load per lane and transposing, which beats the gather instructions. A
/// vector is `$quads` groups of four lanes, which `$join` puts together.
macro_rules! gather {
    ([$vector:ty; $parts:literal], $quads:literal, $low:ident, $high:ident, |$loaded:ident| $join:expr) => {
        #[inline(always)]
        unsafe fn gather<const WORDS: usize>(base: *const u8, offsets: &Row) -> [Row; WORDS] {
            // SAFETY: as in `by_parts`, and the caller's promise. Reading the offsets as volatile
            // keeps them in memory, from where they come faster than out of a vector.
            unsafe {
                let mut words: [[$vector; $parts]; 4] = std::mem::zeroed();
                for part in 0..$parts {
                    let mut lanes: [$vector; 4] = std::mem::zeroed();
                    for (lane, joined) in lanes.iter_mut().enumerate() {
                        let mut $loaded: [__m128; $quads] = std::mem::zeroed();
                        for (quad, value) in $loaded.iter_mut().enumerate() {
                            let offset = std::ptr::read_volatile(
                                &offsets[4 * ($quads * part + quad) + lane],
                            );
                            let (from, to) = (base.add(offset as usize), std::ptr::from_mut(value));
                            from.copy_to_nonoverlapping(to.cast(), 4 * WORDS.min(4));
                        }
                        *joined = $join;
                    }
                    let [a, b, c, d] = lanes;
                    let (ac, bd) = ([$low(a, c), $high(a, c)], [$low(b, d), $high(b, d)]);
                    for half in 0..2 {
                        words[2 * half][part] = $low(ac[half], bd[half]);
                        words[2 * half + 1][part] = $high(ac[half], bd[half]);
                    }
                }
                let mut rows = [[0; 32]; WORDS];
                for (row, word) in rows.iter_mut().zip(words) {
                    *row = transmute::<[$vector; $parts], Row>(word);
                }
                rows
            }
        }
    };
}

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

pub(super) struct Avx2;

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
    gather!([__m256; 4], 2, _mm256_unpacklo_ps, _mm256_unpackhi_ps, |quads| {
        _mm256_set_m128(quads[1], quads[0])
    });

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

pub(super) struct Avx512;

impl Simd for Avx512 {
    multiply_matrices!([__m512; 1], 16, _mm512_set1_ps, _mm512_fmadd_ps);
    gather!([__m512; 2], 4, _mm512_unpacklo_ps, _mm512_unpackhi_ps, |quads| {
        let low = _mm512_insertf32x4::<1>(_mm512_castps128_ps512(quads[0]), quads[1]);
        _mm512_insertf32x4::<3>(_mm512_insertf32x4::<2>(low, quads[2]), quads[3])
    });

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
