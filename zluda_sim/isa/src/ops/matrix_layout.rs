//! Moves WMMA's matrices between gfx12's layouts and that of a wave32 on gfx11.
//!
//! gfx12 holds each element once. Every group of 16 lanes has a part of each row of A, column of B and
//! column of the sums. Each routine's first constant is the wave's banks.

use crate::host::{Routine, vectorized};
use crate::wave::{Wave, each_lane, row};

const GROUP: usize = 16;

#[inline(always)]
fn lanes(wave: &mut Wave, register: u16, group: u16) -> &mut [u32; GROUP] {
    &mut wave.row_mut(register + group / 2 * row::UPPER).as_chunks_mut().0[usize::from(group % 2)]
}

/// The second constant is the words in a row of A.
pub const GATHER_FACTOR: Routine = vectorized!(|wave, on, _| {
    let [banks, words] = on.constants;
    for word in 0..words as u16 {
        let (register, group) = match (words, banks) {
            (8, 1) => (word / 4 * 2 + word % 2, word / 2 % 2),
            (8, _) => (word % 2, word / 2),
            (4, 1) => (word % 2, word / 2),
            (4, _) => (0, word % 2 * 2 + word / 2),
            _ => (0, word),
        };
        let values = *lanes(wave, on.src[0] + register, group);
        *wave.row_mut(on.dst + word) = each_lane(|lane| values[lane % GROUP]);
    }
    Ok(())
});

/// The register, the group and the first bit of row `i` of the sums.
#[inline(always)]
fn place_of_sums(i: u16, [banks, is_narrow]: [u32; 2]) -> (u16, u16, u16) {
    let (index, group) = if banks == 1 { (i % 8, i / 8) } else { (i % 4, i / 4 % 2 * 2 + i / 8) };
    if is_narrow != 0 { (index / 2, group, index % 2 * 16) } else { (index, group, 0) }
}

/// The second constant says whether the sums have 16 bits.
pub const GATHER_SUMS: Routine = vectorized!(|wave, on, _| {
    for i in 0..GROUP as u16 {
        let (register, group, at) = place_of_sums(i, on.constants);
        let values = *lanes(wave, on.src[0] + register, group);
        *lanes(wave, on.dst + i / 2, i % 2) = each_lane(|lane| values[lane] >> at);
    }
    Ok(())
});

/// The reverse. An upper half comes after its lower one.
pub const SCATTER_SUMS: Routine = vectorized!(|wave, on, _| {
    for i in 0..GROUP as u16 {
        let (register, group, at) = place_of_sums(i, on.constants);
        let values = *lanes(wave, on.src[0] + i / 2, i % 2);
        let old = lanes(wave, on.dst + register, group);
        *old = each_lane(|lane| old[lane] & ((1 << at) - 1) | values[lane] << at);
    }
    Ok(())
});
