//! Strict mode: what a Radeon may do and an x86 host would hide.
//!
//! Instructions still complete one by one. Beside them runs an account of what the hardware would
//! not yet have finished. What is wrong in every program is a [`Violation`]. A data race is not,
//! since correct programs have harmless ones; there a load gets an older value, as it could.
//!
//! A strict dispatch runs on one thread, so its seed decides all of its order.

mod access;
mod counters;
mod facts;
mod hazards;
mod history;
mod random;
mod stores;
mod violation;

pub use access::{Inspection, SCALAR_LOAD};
pub use facts::{Facts, Part, Registers, Use};
pub use random::Random;
pub use violation::Violation;

use crate::memory::Region;
use crate::wave::{Wave, sgpr};
use access::{Span, Spin};
use counters::Counters;
use facts::{Cache, Class};
use hazards::Hazards;
use history::{History, Time, WaveId};
use std::collections::HashMap;
use stores::{Stores, Unwaited};

/// What strict mode knows of a dispatch.
pub struct Monitor {
    pub random: Random,
    history: History,
    /// Where the lanes of the access in hand go.
    spans: Vec<Span>,
}

impl Monitor {
    pub fn new(random: Random) -> Self {
        Monitor { random, history: History::default(), spans: Vec::new() }
    }
}

/// What it knows of a workgroup.
#[derive(Default)]
pub struct GroupWatch {
    /// Whether all its waves share one compute unit, and so one L0 cache and one order of accesses.
    one_unit: bool,
    /// When any of its waves last invalidated an L0 cache.
    l0: Time,
    l1: Time,
    last_barrier: Time,
    unwaited: Unwaited,
    /// When each line came into the scalar cache.
    scalar_lines: HashMap<usize, Time>,
}

impl GroupWatch {
    pub fn start(&mut self, one_unit: bool) {
        *self = GroupWatch { one_unit, ..GroupWatch::default() };
    }

    /// All of `waves` have come to a barrier or ended.
    pub fn pass_barrier<'a>(
        &mut self,
        monitor: &mut Monitor,
        waves: impl Iterator<Item = &'a mut WaveWatch>,
    ) {
        self.unwaited.clear();
        for wave in waves {
            wave.retire_stores(&mut monitor.history);
            self.unwaited.add(wave.id, &wave.stores);
        }
        self.last_barrier = monitor.history.tick();
    }
}

/// What it knows of a wave.
#[derive(Default)]
pub struct WaveWatch {
    id: WaveId,
    /// The instruction in hand, as its distance from the kernel's first.
    offset: i64,
    counters: Counters,
    hazards: Hazards,
    stores: Stores,
    l0: Time,
    spin: Spin,
    /// Whether the access in hand has lanes in LDS, and lanes elsewhere.
    reached: [bool; 2],
}

impl WaveWatch {
    pub fn start(&mut self, workgroup: u64, wave: u32) {
        self.id = WaveId::new(workgroup, wave);
        self.end();
        (self.hazards, self.stores, self.spin, self.l0) = Default::default();
    }

    /// `s_endpgm` waits for everything.
    pub fn end(&mut self) {
        self.counters.drain();
    }

    /// Lands the stores that the wave has waited for. That is put off until it shows that its wait
    /// is over, so that the stores which one wait covers can be seen in any order.
    fn retire_stores(&mut self, history: &mut History) {
        self.stores.retire(&self.counters, |span| {
            span.words().for_each(|word| history.land(word, |write| write.writer == self.id));
        });
    }
}

/// All of that, as one wave's turn sees it.
pub struct Watch<'a> {
    pub monitor: &'a mut Monitor,
    pub group: &'a mut GroupWatch,
    pub wave: &'a mut WaveWatch,
}

impl Watch<'_> {
    /// Checks an instruction, before its steps run.
    pub fn issue(&mut self, facts: &Facts, state: &Wave) -> Result<(), Violation> {
        let Watch { monitor: Monitor { history, .. }, group, wave } = self;
        wave.offset = facts.offset;
        wave.counters.check(facts)?;
        wave.hazards.check(facts)?;
        match facts.class {
            Class::Wait(wait) => wave.counters.wait(wait, state),
            Class::Invalidate(Cache::L0) => [wave.l0, group.l0] = [history.tick(); 2],
            Class::Maintain { levels, invalidates, writes_back } => {
                if invalidates && levels > 0 {
                    [wave.l0, group.l0] = [history.tick(); 2];
                }
                if invalidates && levels > 1 {
                    group.l1 = wave.l0;
                }
                if writes_back { wave.counters.stores.issue() } else { wave.counters.loads.issue() }
            }
            Class::Invalidate(Cache::L1) => group.l1 = history.tick(),
            Class::Invalidate(Cache::Scalar) => group.scalar_lines.clear(),
            Class::ScalarLoad | Class::Message | Class::Memory { .. } => {
                wave.retire_stores(history);
                wave.counters.count(facts);
                wave.reached = [false; 2];
            }
            Class::Alu(_) | Class::AluWait | Class::Call | Class::Other => {}
        }
        Ok(())
    }

    /// Notes the results that an instruction has yet to deliver, after its steps have run.
    pub fn complete(&mut self, facts: &Facts, state: &Wave, wave64: bool) {
        let Class::Memory { lds, vector } = facts.class else { return };
        let active = state.sgpr(sgpr::EXEC) != 0 || wave64 && state.sgpr(sgpr::EXEC + 1) != 0;
        // A flat access is counted twice, but its data comes from where its lanes point.
        let [lds, vector] = if lds && vector { self.wave.reached } else { [lds, vector] };
        if active {
            self.wave.counters.expect(facts, lds, vector);
        }
    }

    fn reach(&mut self, region: Region) {
        self.wave.reached[usize::from(region != Region::Lds)] = true;
    }
}
