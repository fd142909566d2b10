//! The steps that stand before and after each memory access.
//!
//! Software cannot choose where its waves run, so each is taken to have an L0 cache of its own,
//! and each workgroup an L1. Only in CU mode do a workgroup's waves share their L0.

use super::history::{IN_FLIGHT, Write};
use super::{Violation, Watch};
use crate::hidden::host_pointer;
use crate::host::Routine;
use crate::memory::Region;
use crate::ops::scalar;
use crate::ops::space::{Request, Space};
use crate::step::{Context, Operands, Outcome};
use crate::wave::{Wave, lanes_of};
use std::ops::Range;

/// A wave that does nothing but load one stale value this often would do so for ever.
const SPIN_LIMIT: u32 = 10_000;
/// After this many stale loads among other work, its lines count as evicted.
const EVICTION: u32 = 1 << 16;
const SCALAR_LINE_WORDS: usize = 16;

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Span {
    pub region: Region,
    /// As the kernel sees it.
    pub address: u64,
    host: usize,
    length: u8,
    lane: u8,
}

impl Span {
    pub fn bytes(&self) -> Range<usize> {
        self.host..self.host + usize::from(self.length)
    }

    pub fn words(&self) -> Range<usize> {
        self.host / 4..self.bytes().end.div_ceil(4)
    }
}

/// A wave's run of stale loads.
#[derive(Default)]
pub struct Spin {
    address: u64,
    in_a_row: u32,
    in_all: u32,
}

/// The steps around one kind of access. Their first constant is the instruction's GLC bit.
#[derive(Clone, Copy)]
pub struct Inspection {
    pub before: Routine,
    pub after: Routine,
}

impl Inspection {
    /// Those of a load, a store and an atomic.
    pub const fn of<S: Space>() -> [Inspection; 3] {
        let (loaded, stored) = (Routine::plain(after_load), Routine::plain(after_store));
        [
            Inspection { before: Routine::plain(before_load::<S>), after: loaded },
            Inspection { before: Routine::plain(before_store::<S, false>), after: stored },
            Inspection { before: Routine::plain(before_store::<S, true>), after: stored },
        ]
    }
}

/// The value in memory of a word that the access in hand touches.
fn current(word: usize) -> u32 {
    // SAFETY: a byte of the word is mapped, and an aligned word lies within one page.
    unsafe { std::ptr::with_exposed_provenance::<u32>(4 * word).read_volatile() }
}

/// Lists the lanes' accesses, other than those to scratch, which no other wave can see.
fn locate<S: Space>(wave: &mut Wave, on: &Operands, context: &mut Context, write: bool) -> Outcome {
    let request = Request { on, write, bytes: on.transfer.bytes.into() };
    for lane in lanes_of(wave.sgpr(on.exec)) {
        let target = S::locate(wave, context, request, lane)?;
        let watch = context.watch();
        watch.reach(target.region);
        if target.region != Region::Scratch && target.bytes != 0 {
            watch.monitor.spans.push(Span {
                region: target.region,
                address: target.address,
                host: target.pointer.expose_provenance(),
                length: target.bytes as u8,
                lane: lane as u8,
            });
        }
    }
    Ok(())
}

fn before_load<S: Space>(wave: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    let Watch { monitor, group, .. } = context.watch();
    monitor.spans.clear();
    let all_waited = group.unwaited.is_empty();
    match S::REGION {
        Some(Region::Scratch) => return Ok(()),
        Some(Region::Lds) if all_waited => return Ok(()),
        _ => locate::<S>(wave, on, context, false)?,
    }
    let Watch { monitor, group, wave } = context.watch();
    // A load that passes the caches may be polling, which needs no barrier.
    let polls = |span: &Span| on.constants[0] != 0 && span.region == Region::Global;
    for &span in monitor.spans.iter().filter(|span| !all_waited && !polls(span)) {
        group.unwaited.check(span, wave.id, false)?;
    }
    Ok(())
}

fn before_store<S: Space, const ATOMIC: bool>(
    wave: &mut Wave,
    on: &Operands,
    context: &mut Context,
) -> Outcome {
    context.watch().monitor.spans.clear();
    if S::REGION == Some(Region::Scratch) {
        return Ok(());
    }
    locate::<S>(wave, on, context, true)?;
    let Context { memory, watch: Some(Watch { monitor, group, wave }), .. } = context else {
        return Ok(());
    };
    // An atomic that returns a value is counted as a load, and is done when that is used.
    let at_once = group.one_unit || ATOMIC && on.constants[0] != 0;
    for &span in &monitor.spans {
        if ATOMIC && !group.unwaited.is_empty() {
            group.unwaited.check(span, wave.id, true)?;
        }
        if span.region == Region::Lds || !at_once {
            wave.stores.push(span, &wave.counters, wave.offset, ATOMIC);
        }
        if span.region == Region::Global {
            if ATOMIC && on.transfer.atomic.is_float() && memory.is_fine_grained(span.address) {
                return Err(Violation::FloatAtomic { address: span.address }.into());
            }
            wave.spin.in_a_row = 0;
            for word in span.words() {
                monitor.history.record(word, current(word), wave.id);
                monitor.history.land(word, |_| at_once);
            }
        }
    }
    Ok(())
}

fn after_store(_: &mut Wave, _: &Operands, context: &mut Context) -> Outcome {
    let monitor = &mut *context.watch().monitor;
    for word in global(&monitor.spans).flat_map(Span::words) {
        if let Some(write) = monitor.history.get(word) {
            write.new = current(word);
        }
    }
    Ok(())
}

fn global(spans: &[Span]) -> impl Iterator<Item = &Span> {
    spans.iter().filter(|span| span.region == Region::Global)
}

/// Whether a write made a difference, and nobody outside the dispatch has replaced it.
fn stands(write: &Write, word: usize) -> bool {
    write.old != write.new && current(word) == write.new
}

/// Replaces what the load need not have seen by what was there before.
fn after_load(state: &mut Wave, on: &Operands, context: &mut Context) -> Outcome {
    let Watch { monitor, group, wave } = context.watch();
    let (history, coherent) = (&mut monitor.history, on.constants[0] != 0);
    let l0 = if group.one_unit { group.l0 } else { wave.l0 };
    let (mut stale, mut seen) = (None, Vec::new());
    for span in global(&monitor.spans) {
        for word in span.words() {
            let Some(write) = history.get(word).filter(|write| stands(write, word)) else {
                continue;
            };
            let near = write.writer.shares_workgroup(wave.id);
            if write.writer == wave.id || near && group.one_unit {
                continue;
            }
            let in_flight = write.landed == IN_FLIGHT;
            if coherent || in_flight {
                seen.push(word);
            }
            // A barrier is meant to show one wave's stores to another, whatever was loaded before.
            let barred = !coherent && near && (l0..group.last_barrier).contains(&write.landed);
            let invalidated = if near { l0 } else { l0.min(group.l1) };
            let cached = !coherent && write.cached.is_some_and(|time| time >= invalidated);
            if (in_flight || cached || barred) && restore(state, on, span, word, write.old) {
                if barred {
                    let (address, wave) = (span.address, write.writer.index());
                    return Err(Violation::StaleAfterBarrier { address, wave }.into());
                }
                stale.get_or_insert(span.address);
            }
        }
    }
    if !coherent {
        global(&monitor.spans).flat_map(Span::words).for_each(|word| history.cache(word));
    }
    // A store that was missed once lands, so that a loop which polls it ends. One that has been
    // seen must not be missed again.
    seen.sort_unstable();
    seen.dedup();
    for word in seen {
        match history.get(word) {
            Some(write) if write.landed != IN_FLIGHT => write.old = write.new,
            _ => history.land(word, |_| true),
        }
    }

    let spin = &mut wave.spin;
    // A load that passes the caches misses a store once at most, as every poll does.
    let Some(address) = stale.filter(|_| !coherent) else {
        if global(&monitor.spans).next().is_some() {
            spin.in_a_row = 0;
        }
        return Ok(());
    };
    spin.in_a_row = if spin.address == address { spin.in_a_row + 1 } else { 0 };
    (spin.address, spin.in_all) = (address, (spin.in_all + 1) % EVICTION);
    if spin.in_a_row == SPIN_LIMIT {
        return Err(Violation::StaleSpin { address }.into());
    }
    if spin.in_all == 0 {
        [wave.l0, group.l0, group.l1] = [history.tick(); 3];
    }
    let offset = wave.offset;
    context.statistics.note_stale_load(offset);
    Ok(())
}

/// Gives a lane the bytes of `old` that it loaded from `word`, and says whether any differ.
fn restore(wave: &mut Wave, on: &Operands, span: &Span, word: usize, old: u32) -> bool {
    let mut changed = false;
    for (host, byte) in (4 * word..).zip(old.to_le_bytes()) {
        if span.bytes().contains(&host) {
            let at = host - span.host;
            let register = &mut wave.row_mut(on.dst + at as u16 / 4)[usize::from(span.lane)];
            let mut bytes = register.to_le_bytes();
            changed |= std::mem::replace(&mut bytes[at % 4], byte) != byte;
            *register = u32::from_le_bytes(bytes);
        }
    }
    changed
}

/// `s_load_*` without GLC. No store updates the scalar cache and no fence invalidates it. A line is
/// in it from the workgroup's first load.
pub const SCALAR_LOAD: Routine = Routine::plain(|state, on, context| {
    let first = host_pointer(scalar::load(state, on, context)?).addr() / 4;
    let Watch { monitor, group, wave } = context.watch();
    let (history, mut stale) = (&mut monitor.history, false);
    let words = first..first + usize::from(on.transfer.bytes / 4);
    for line in first / SCALAR_LINE_WORDS..words.end.div_ceil(SCALAR_LINE_WORDS) {
        let Some(&cached) = group.scalar_lines.get(&line) else {
            group.scalar_lines.insert(line, history.tick());
            continue;
        };
        for word in words.clone().filter(|word| word / SCALAR_LINE_WORDS == line) {
            let write = history.get(word).filter(|it| it.landed >= cached && stands(it, word));
            if let Some(write) = write {
                state.sgprs[usize::from(on.dst) + word - first] = write.old;
                stale = true;
            }
        }
    }
    if stale {
        let offset = wave.offset;
        context.statistics.note_stale_load(offset);
    }
    Ok(())
});
