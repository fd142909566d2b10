//! Instructions that move data between lanes, or between vector and scalar registers.
//!
//! A shuffle takes two steps. A *pattern* computes each lane's source within its 32 lanes, or
//! [`NO_LANE`]; [`SHUFFLE`] then moves the data.

use super::Operation;
use super::operation::{Lane, Parameter, lanewise, serial};
use super::scalar::Relative;
use crate::FaultKind;
use crate::host::{Baseline, Routine, Simd, lanes_where, vectorized};
use crate::step::Operands;
use crate::wave::{LANES, Wave, join, lanes_of, row, sgpr};

const NO_LANE: u32 = u32::MAX;

/// Moves the first source's lanes by the pattern in the second, into all lanes of a temporary, and
/// says which lanes found a source. The others get zero. The first constant is set in the lanes that
/// can be read even if inactive.
#[inline(always)]
fn shuffle<Host: Simd>(wave: &mut Wave, on: &Operands) -> u32 {
    let (readable, pattern) = (wave.sgpr(on.exec) | on.constants[0], wave.row(on.src[1]));
    let found = lanes_where::<Host>(|lane| {
        (pattern[lane] != NO_LANE) & (readable.wrapping_shr(pattern[lane]) & 1 != 0)
    });
    let values = Host::permute(wave.row(on.src[0]), pattern);
    *wave.row_mut(on.dst) = Host::select(found, &values, &[0; LANES]);
    found
}

/// A `shuffle` whose mask output has the active lanes of the second constant that found a source.
pub const SHUFFLE: Routine = vectorized!(|wave, on, _| {
    let found = shuffle::<Host>(wave, on);
    wave.set_sgpr(on.mask_out, wave.sgpr(on.exec) & on.constants[1] & found);
    Ok(())
});

/// A `shuffle` whose mask output has all the active lanes of the second constant.
pub const SHUFFLE_OR_ZERO: Routine = vectorized!(|wave, on, _| {
    shuffle::<Host>(wave, on);
    wave.set_sgpr(on.mask_out, wave.sgpr(on.exec) & on.constants[1]);
    Ok(())
});

/// The pattern for DPP16's control field, unless it is reserved.
pub fn dpp_row(control: u32) -> Option<Operation> {
    let pattern = match control {
        0..=0xff => {
            lanewise!(|lane: Lane, control: Parameter| -> u32 { in_quad(lane.0, control.0) })
        }
        // row_shl
        0x101..=0x10f => lanewise!(|lane: Lane, n: Parameter| -> u32 {
            if lane.0 % 16 + n.0 % 16 < 16 { lane.0 + n.0 % 16 } else { NO_LANE }
        }),
        // row_shr
        0x111..=0x11f => lanewise!(|lane: Lane, n: Parameter| -> u32 {
            if lane.0 % 16 >= n.0 % 16 { lane.0 - n.0 % 16 } else { NO_LANE }
        }),
        // row_ror
        0x121..=0x12f => {
            lanewise!(|lane: Lane, n: Parameter| -> u32 {
                lane.0 & 16 | lane.0.wrapping_sub(n.0) & 15
            })
        }
        // row_mirror and row_half_mirror
        0x140 => return dpp_row(0x16f),
        0x141 => return dpp_row(0x167),
        // row_share
        0x150..=0x15f => lanewise!(|lane: Lane, n: Parameter| -> u32 { lane.0 & 16 | n.0 & 15 }),
        // row_xmask
        0x160..=0x16f => lanewise!(|lane: Lane, n: Parameter| -> u32 { lane.0 ^ n.0 & 15 }),
        _ => return None,
    };
    Some(pattern.parameter(control))
}

/// The pattern for DPP8.
pub fn dpp_octet(selectors: u32) -> Operation {
    lanewise!(|lane: Lane, selectors: Parameter| -> u32 {
        lane.0 & 24 | selectors.0 >> (lane.0 % 8 * 3) & 7
    })
    .parameter(selectors)
}

/// The pattern for `v_permlane16_b32`, or if `across`, for `v_permlanex16_b32`.
pub fn permlane(across: bool) -> Operation {
    lanewise!(|low: u32, high: u32, lane: Lane, flip: Parameter| -> u32 {
        (lane.0 ^ flip.0) & 16 | (join(low, high) >> (lane.0 % 16 * 4)) as u32 & 15
    })
    .parameter(if across { 16 } else { 0 })
}

/// The same for their `_var` forms, in which each lane has its own selector.
pub fn permlane_by_lane(across: bool) -> Operation {
    lanewise!(|selector: u32, lane: Lane, flip: Parameter| -> u32 {
        (lane.0 ^ flip.0) & 16 | selector & 15
    })
    .parameter(if across { 16 } else { 0 })
}

/// The pattern for `ds_bpermute_b32`, and the destinations for `ds_permute_b32`.
pub fn addressed(offset: u16) -> Operation {
    lanewise!(|address: u32, offset: Parameter| -> u32 { address.wrapping_add(offset.0) / 4 % 32 })
        .parameter(offset.into())
}

/// The pattern for `ds_swizzle_b32`.
pub fn swizzle(offset: u16) -> Operation {
    match offset {
        // FFT
        0xe000.. => serial!(|lane: Lane, offset: Parameter| -> u32 {
            let mask = offset.0 & 31;
            lane.0.reverse_bits() >> 27 >> mask.count_ones() | lane.0 & mask
        }),
        // Rotate
        0xc000.. => serial!(|lane: Lane, offset: Parameter| -> u32 {
            let (mask, by) = (offset.0 & 31, offset.0 >> 5 & 31);
            let by = if offset.0 & 0x400 != 0 { by.wrapping_neg() } else { by };
            (lane.0 & mask | lane.0.wrapping_add(by) & !mask) & 31
        }),
        0x8000.. => serial!(|lane: Lane, offset: Parameter| -> u32 { in_quad(lane.0, offset.0) }),
        // AND, OR and XOR masks
        _ => lanewise!(|lane: Lane, masks: Parameter| -> u32 {
            ((lane.0 & masks.0 | masks.0 >> 5) ^ masks.0 >> 10) & 31
        }),
    }
    .parameter(offset.into())
}

#[inline(always)]
fn in_quad(lane: u32, selectors: u32) -> u32 {
    lane & 28 | selectors >> (lane % 4 * 2) & 3
}

/// Each lane's number times the parameter.
pub fn lane_offsets(stride: u32) -> Operation {
    lanewise!(|lane: Lane, stride: Parameter| -> u32 { lane.0 * stride.0 }).parameter(stride)
}

/// `ds_permute_b32`: sends the first source to the lanes in the second. The highest sender wins.
pub const SCATTER: Routine = Routine::plain(|wave, on, _| {
    let (exec, mut received) = (wave.sgpr(on.exec), [0; LANES]);
    for lane in lanes_of(exec) {
        received[wave.row(on.src[1])[lane] as usize % LANES] = wave.row(on.src[0])[lane];
    }
    wave.write::<Baseline>(on.dst, exec, &received);
    Ok(())
});

/// The row and the place in it of a wave's `lane` of `register`.
fn place(register: u16, lane: u32) -> (u16, usize) {
    (register + row::UPPER * u16::from(lane >= 32), lane as usize % LANES)
}

/// The lane that the second source names. The first constant is the wave's size.
fn named_lane(wave: &Wave, on: &Operands) -> u32 {
    (wave.sgpr(on.src[1] as u8) | on.constants[1]) & (on.constants[0] - 1)
}

/// `v_readlane_b32`.
pub const READ_LANE: Routine = Routine::plain(|wave, on, _| {
    let (row, lane) = place(on.src[0], named_lane(wave, on));
    wave.set_sgpr(on.dst as u8, wave.row(row)[lane]);
    Ok(())
});

/// `v_writelane_b32`.
pub const WRITE_LANE: Routine = Routine::plain(|wave, on, _| {
    let (row, lane) = place(on.dst, named_lane(wave, on));
    wave.row_mut(row)[lane] = wave.sgpr(on.src[0] as u8);
    Ok(())
});

/// `v_readfirstlane_b32`. With no lane active it reads lane 0.
pub const READ_FIRST_LANE: Routine = Routine::plain(|wave, on, _| {
    let active = wave.sgpr_pair(sgpr::EXEC) & u64::MAX >> (64 - on.constants[0]);
    let (row, lane) = place(on.src[0], active.trailing_zeros() % 64);
    wave.set_sgpr(on.dst as u8, wave.row(row)[lane]);
    Ok(())
});

/// The rows of a relative move. The constants are the [`Relative`] and the kernel's VGPR count.
fn relative_rows(wave: &Wave, on: &Operands) -> Result<(u16, u16), FaultKind> {
    let [kind, count] = on.constants;
    let indexed = |row: u16, offset: u32| {
        let register = u32::from(row % row::UPPER).saturating_add(offset);
        let in_range = offset == 0 || register < count;
        in_range.then(|| row + offset as u16).ok_or(FaultKind::Register { register, count })
    };
    let (from, to) = Relative::offsets(kind, wave);
    Ok((indexed(on.src[0], from)?, indexed(on.dst, to)?))
}

/// `v_movrel*`.
pub const MOVE_RELATIVE: Routine = Routine::plain(|wave, on, _| {
    let (from, to) = relative_rows(wave, on)?;
    let values = *wave.row(from);
    wave.write::<Baseline>(to, wave.sgpr(on.exec), &values);
    Ok(())
});

/// `v_swaprel_b32`.
pub const SWAP_RELATIVE: Routine = Routine::plain(|wave, on, _| {
    let (from, to) = relative_rows(wave, on)?;
    let (exec, first, second) = (wave.sgpr(on.exec), *wave.row(from), *wave.row(to));
    wave.write::<Baseline>(to, exec, &first);
    wave.write::<Baseline>(from, exec, &second);
    Ok(())
});
