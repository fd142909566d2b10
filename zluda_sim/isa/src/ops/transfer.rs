//! Loads, stores and atomics: moving data between rows and the memory that a [`Space`] finds.
//!
//! Other host threads may use the same memory at the same time, as other compute units would, so it
//! is reached only through raw pointers. An aligned word is never torn.

use super::space::{Request, Space, Window};
use crate::FaultKind;
use crate::host::{Baseline, Routine, Simd, Vectorized, lanes_where};
use crate::step::{Context, Operands, Outcome};
use crate::strict::Inspection;
use crate::wave::{LANES, Row, Wave, each_lane, join, lanes_of};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The routines for one size of access to one address space. Small loads are zero-extended.
#[derive(Clone, Copy)]
pub struct Routines {
    pub load: Routine,
    pub store: Routine,
    /// Always returns the old value.
    pub atomic: Routine,
    /// What strict mode adds to each of the three.
    pub inspections: [Inspection; 3],
}

impl Routines {
    /// `bytes` is 1, 2, 4, 8, 12 or 16.
    pub fn of<S: Space>(bytes: u8) -> Self {
        match bytes {
            1 => Self::sized::<S, 1>(),
            2 => Self::sized::<S, 2>(),
            4 => Self::sized::<S, 4>(),
            8 => Self::sized::<S, 8>(),
            12 => Self::sized::<S, 12>(),
            _ => Self::sized::<S, 16>(),
        }
    }

    fn sized<S: Space, const BYTES: u32>() -> Self {
        Routines {
            load: Routine::vectorized::<Transfer<S, false, BYTES>>(),
            store: Routine::vectorized::<Transfer<S, true, BYTES>>(),
            atomic: Routine::plain(atomic::<S>),
            inspections: Inspection::of::<S>(),
        }
    }
}

struct Transfer<S, const WRITE: bool, const BYTES: u32>(PhantomData<S>);

impl<S: Space, const WRITE: bool, const BYTES: u32> Vectorized for Transfer<S, WRITE, BYTES> {
    #[inline(always)]
    fn run<Host: Simd>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
        if wave.sgpr(on.exec) == 0 {
            return Ok(());
        }
        let request = Request { on, write: WRITE, bytes: BYTES };
        let Some(window) = S::window::<Host>(wave, context, request) else {
            return lane_by_lane::<S>(wave, on, context, WRITE);
        };
        let limit = window.length.saturating_sub(request.bytes - 1);
        if lanes_where::<Host>(|lane| window.offsets[lane] >= limit) & window.lanes != 0 {
            return lane_by_lane::<S>(wave, on, context, WRITE);
        }
        count::<S>(context, WRITE, window.lanes.count_ones() * request.bytes);
        // SAFETY: the space vouches for the window, and every lane's access is within it.
        unsafe {
            if WRITE {
                let data = wave.row(on.src[1]);
                match BYTES {
                    1 => store::<Host, _>(&window, each_lane(|lane| data[lane] as u8)),
                    2 => store::<Host, _>(&window, each_lane(|lane| data[lane] as u16)),
                    4 => store::<Host, _>(&window, *data),
                    8 => store::<Host, _>(&window, interleave::<2>(wave, on)),
                    12 => store::<Host, _>(&window, interleave::<3>(wave, on)),
                    _ => store::<Host, _>(&window, interleave::<4>(wave, on)),
                }
            } else {
                match BYTES {
                    1 => load_small::<Host, u8>(wave, on, &window),
                    2 => load_small::<Host, u16>(wave, on, &window),
                    4 => load_small::<Host, u32>(wave, on, &window),
                    8 => load_words::<Host, 2>(wave, on, &window),
                    12 => load_words::<Host, 3>(wave, on, &window),
                    _ => load_words::<Host, 4>(wave, on, &window),
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn count<S: Space>(context: &mut Context, write: bool, bytes: u32) {
    if S::COUNTED {
        let statistics = &mut *context.statistics;
        let total = if write { &mut statistics.bytes_written } else { &mut statistics.bytes_read };
        *total += u64::from(bytes);
    }
}

#[inline(always)]
fn interleave<const WORDS: usize>(wave: &Wave, on: &Operands) -> [[u32; WORDS]; LANES] {
    let rows = &wave.rows[on.src[1].into()..][..WORDS];
    let mut values = [[0; WORDS]; LANES];
    for (lane, value) in values.iter_mut().enumerate() {
        for (word, row) in value.iter_mut().zip(rows) {
            *word = row[lane];
        }
    }
    values
}

/// Whether the lanes' values of type `T` form an array.
#[inline(always)]
fn is_contiguous<Host: Simd, T>(window: &Window) -> bool {
    let (first, step) = (window.offsets[0], size_of::<T>() as u32);
    let in_place = |lane: usize| window.offsets[lane] == first.wrapping_add(lane as u32 * step);
    lanes_where::<Host>(in_place) & window.lanes == u32::MAX
}

/// # Safety
/// Each of the window's lanes must have room for a `T`.
#[inline(always)]
unsafe fn store<Host: Simd, T: Copy>(window: &Window, values: [T; LANES]) {
    let pointer = |lane: usize| window.base.wrapping_add(window.offsets[lane] as usize);
    if is_contiguous::<Host, T>(window) {
        // SAFETY: the array is exactly the lanes' accesses.
        return unsafe { pointer(0).cast::<[T; LANES]>().write_unaligned(values) };
    }
    for lane in lanes_of(window.lanes) {
        // SAFETY: the caller's promise.
        unsafe { pointer(lane).cast::<T>().write_unaligned(values[lane]) };
    }
}

/// The offsets, with every lane outside the window's taking that of its first.
#[inline(always)]
fn safe_offsets<Host: Simd>(window: &Window) -> Row {
    if window.lanes == u32::MAX {
        return window.offsets;
    }
    let first = window.offsets[window.lanes.trailing_zeros() as usize % LANES];
    Host::select(window.lanes, &window.offsets, &[first; LANES])
}

/// Writes a loaded row. Active lanes that the window lacks get zero.
#[inline(always)]
fn deliver<Host: Simd>(wave: &mut Wave, on: &Operands, window: &Window, word: usize, values: &Row) {
    if window.lanes == u32::MAX {
        *wave.row_mut(on.dst + word as u16) = *values;
        return;
    }
    let values = Host::select(window.lanes, values, &[0; LANES]);
    wave.write::<Host>(on.dst + word as u16, wave.sgpr(on.exec), &values);
}

/// # Safety
/// Each of the window's lanes must have room for a `T`.
#[inline(always)]
unsafe fn load_small<Host: Simd, T: Into<u32>>(wave: &mut Wave, on: &Operands, window: &Window) {
    const ROW: u32 = size_of::<Row>() as u32;
    let size = size_of::<T>() as u32;
    let offsets = safe_offsets::<Host>(window);
    // Neighbouring lanes mostly read neighbouring data, which one load and a permutation can serve.
    let start = offsets[0].min(window.length.saturating_sub(ROW)) & !(size - 1);
    let distances: Row = each_lane(|lane| offsets[lane].wrapping_sub(start));
    let values = if window.lanes == 0 {
        [0; LANES]
    } else if window.length >= ROW
        && lanes_where::<Host>(|lane| distances[lane] & !(ROW - size) != 0) == 0
    {
        // SAFETY: `start` leaves room for a row.
        let near = unsafe { window.base.add(start as usize).cast::<Row>().read_unaligned() };
        let words = Host::permute(&near, &each_lane(|lane| distances[lane] / 4));
        let mask = u32::MAX >> (32 - 8 * size);
        each_lane(|lane| words[lane] >> (8 * (distances[lane] & (4 - size))) & mask)
    } else {
        // SAFETY: every offset is that of one of the window's lanes.
        each_lane(|lane| unsafe {
            window.base.add(offsets[lane] as usize).cast::<T>().read_unaligned().into()
        })
    };
    deliver::<Host>(wave, on, window, 0, &values);
}

/// # Safety
/// Each of the window's lanes must have room for `WORDS` words.
#[inline(always)]
unsafe fn load_words<Host: Simd, const WORDS: usize>(
    wave: &mut Wave,
    on: &Operands,
    window: &Window,
) {
    let rows = match window.lanes {
        0 => [[0; LANES]; WORDS],
        // SAFETY: every offset is that of one of the window's lanes.
        _ => unsafe { Host::gather(window.base, &safe_offsets::<Host>(window)) },
    };
    for (word, values) in rows.iter().enumerate() {
        deliver::<Host>(wave, on, window, word, values);
    }
}

#[inline(never)]
fn lane_by_lane<S: Space>(
    wave: &mut Wave,
    on: &Operands,
    context: &mut Context,
    write: bool,
) -> Outcome {
    let request = Request { on, write, bytes: on.transfer.bytes.into() };
    let words = request.bytes.div_ceil(4) as u16;
    for lane in lanes_of(wave.sgpr(on.exec)) {
        let target = S::locate(wave, context, request, lane)?;
        count::<S>(context, write, target.bytes);
        for word in 0..words {
            let pointer = target.pointer.wrapping_add(4 * usize::from(word));
            let bytes = target.bytes.saturating_sub(4 * u32::from(word));
            let register = &mut wave.row_mut(if write { on.src[1] } else { on.dst } + word)[lane];
            // SAFETY: the target is valid for `bytes` more bytes from `pointer`.
            unsafe {
                match (write, bytes) {
                    (false, 0) => *register = 0,
                    (false, 1) => *register = pointer.read().into(),
                    (false, 2 | 3) => *register = pointer.cast::<u16>().read_unaligned().into(),
                    (false, 4..) => *register = pointer.cast::<u32>().read_unaligned(),
                    (true, 0) => {}
                    (true, 1) => pointer.write(*register as u8),
                    (true, 2 | 3) => pointer.cast::<u16>().write_unaligned(*register as u16),
                    (true, 4..) => pointer.cast::<u32>().write_unaligned(*register),
                }
            }
        }
    }
    Ok(())
}

fn atomic<S: Space>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    let request = Request { on, write: true, bytes: on.transfer.bytes.into() };
    let (exec, bytes, operation) = (wave.sgpr(on.exec), request.bytes, on.transfer.atomic);
    let mut old = [0; LANES];
    for lane in lanes_of(exec) {
        let target = S::locate(wave, context, request, lane)?;
        if target.bytes < bytes {
            continue;
        }
        if !target.pointer.addr().is_multiple_of(bytes as usize) {
            return Err(FaultKind::Misaligned { address: target.address }.into());
        }
        count::<S>(context, false, bytes);
        count::<S>(context, true, bytes);
        let word = |row: u16| wave.row(row)[lane];
        let pair = |row: u16| join(word(row), word(row + 1));
        old[lane] = if bytes == 4 {
            // SAFETY: the target is valid for writing a word, and aligned.
            let cell = unsafe { AtomicU32::from_ptr(target.pointer.cast()) };
            operation.update_word(cell, word(on.src[1]), word(on.src[2])).into()
        } else {
            // SAFETY: the target is valid for writing two words, and aligned.
            let cell = unsafe { AtomicU64::from_ptr(target.pointer.cast()) };
            operation.update_double_word(cell, pair(on.src[1]), pair(on.src[2]))
        };
    }
    for word in 0..bytes as u16 / 4 {
        let values = each_lane(|lane| (old[lane] >> (32 * word)) as u32);
        wave.write::<Baseline>(on.dst + word, exec, &values);
    }
    Ok(())
}
