//! Runs the waves of one workgroup, in turns, on one host thread.
//!
//! A turn ends at a barrier, after a bounded number of instructions, or when the wave seems to be
//! polling memory. So a wave that waits for another can never keep it from running.
//! In strict mode the turns have a random order and length.

use crate::kernel::{Linked, Program};
use crate::lower::{Exit, Start};
use crate::memory::{Segment, View};
use crate::step::Context;
use crate::strict::{GroupWatch, Monitor, Watch, WaveWatch};
use crate::wave::{LANES, POISON, Wave, each_lane, row, sgpr};
use crate::{Dispatch, Fault, FaultKind, Gpu, Location, Statistics};

/// The most instructions in a turn, give or take a block.
const TURN: u64 = 8192;
/// A strict turn has 2 instructions, doubled fewer than this many times.
const TURN_DOUBLINGS: u64 = 12;
/// A turn also ends after this many accesses that could be polling.
pub const POLLS_PER_TURN: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    AtBarrier,
    Ended,
}

struct Slot {
    wave: Box<Wave>,
    state: State,
    /// The block that it runs next.
    block: usize,
    /// Where in the block, which is 0 except in strict mode.
    instruction: usize,
}

/// A workgroup in flight. Its storage is reused for later ones.
#[derive(Default)]
pub struct Workgroup {
    ids: [u32; 3],
    slots: Vec<Slot>,
    /// How many of the slots are in use.
    waves: usize,
    lds: Segment,
    watch: GroupWatch,
    /// In strict mode, one for each slot.
    wave_watches: Vec<WaveWatch>,
}

/// Signs that waves are waiting for someone else.
#[derive(Debug, Default)]
pub struct Waiting {
    /// Accesses that could be polling.
    pub polls: u32,
    /// Whether any wave ended its turn other than by `s_sleep`.
    pub awake: bool,
}

impl Workgroup {
    /// Becomes the workgroup with the given number in the dispatch, about to run block `entry`.
    pub fn start(&mut self, program: &Program, dispatch: &Dispatch, number: u64, entry: usize) {
        let descriptor = &program.target.descriptor;
        let [across, down, _] = dispatch.workgroups().map(u64::from);
        self.ids =
            [number % across, number / across % down, number / across / down].map(|id| id as u32);
        let size: [u32; 3] = each_lane(|axis| {
            let full = u32::from(dispatch.workgroup[axis]);
            full.min(dispatch.grid[axis] - self.ids[axis] * full)
        });
        let work_items: u32 = size.iter().product();
        self.waves = work_items.div_ceil(descriptor.wave_size) as usize;
        while self.slots.len() < self.waves {
            self.slots.push(Slot {
                wave: Wave::new(),
                state: State::Ended,
                block: 0,
                instruction: 0,
            });
        }
        self.lds.reset(dispatch.group_segment_size, 1);
        if program.target.strict.is_some() {
            self.watch.start(!descriptor.workgroup_processor_mode);
            self.wave_watches.resize_with(self.slots.len(), WaveWatch::default);
            for (index, watch) in (0..).zip(&mut self.wave_watches[..self.waves]) {
                watch.start(number, index);
            }
        }

        let mut ids = WorkItemIds { size, next: [0; 3], left: work_items };
        for (index, slot) in (0..).zip(&mut self.slots[..self.waves]) {
            (slot.state, slot.block, slot.instruction) = (State::Ready, entry, 0);
            let wave = &mut *slot.wave;
            wave.mode = descriptor.mode;
            wave.cycles = 0;
            wave.hardware_id = hardware_id(program.target.gpu, number, index);
            wave.scratch.reset(dispatch.private_segment_size, descriptor.wave_size);
            wave.sgprs[..usize::from(sgpr::ARCHITECTURAL)].fill(POISON);
            wave.set_sgpr_pair(sgpr::EXEC, 0);
            descriptor.initialize(&mut wave.sgprs, dispatch, self.ids, [index, self.waves as u32]);
            for bank in 0..descriptor.banks() {
                let rows = &mut wave.rows[usize::from(row::UPPER) * usize::from(bank)..];
                rows[..descriptor.vgprs as usize].fill([POISON; LANES]);
                let wanted = descriptor.work_item_ids();
                let lanes = ids.fill(&mut rows[0], (1 << (10 * wanted)) - 1);
                if descriptor.spreads_ids() {
                    for axis in (0..wanted).rev() {
                        rows[axis] = rows[0].map(|packed| packed >> (10 * axis) & 1023);
                    }
                }
                wave.set_sgpr(sgpr::EXEC + bank, ((1u64 << lanes) - 1) as u32);
            }
        }
    }

    /// Gives every wave that can run a turn, and says whether all have ended.
    pub fn advance(
        &mut self,
        program: &Program,
        memory: &mut View,
        statistics: &mut Statistics,
        waiting: &mut Waiting,
        monitor: Option<&mut Monitor>,
    ) -> Result<bool, Fault> {
        let slots = &mut self.slots[..self.waves];
        let locate = |slot: &Slot, wave: usize, (kind, instruction): Failure| {
            let (pc, instruction) = program.block(slot.block).block.describe(instruction);
            let offset = pc.wrapping_sub(program.target.descriptor.entry) as i64;
            let (workgroup, wave) = (self.ids, wave as u32);
            Fault { kind, location: Some(Location { pc, offset, instruction, workgroup, wave }) }
        };
        let is_ready = |slot: &Slot| slot.state == State::Ready;
        if let Some(monitor) = monitor {
            let mut order = Vec::from_iter((0..slots.len()).filter(|&it| is_ready(&slots[it])));
            monitor.random.shuffle(&mut order);
            for index in order {
                let (slot, length) = (&mut slots[index], 2 << monitor.random.below(TURN_DOUBLINGS));
                let (group, wave) = (&mut self.watch, &mut self.wave_watches[index]);
                let watch = Some(Watch { monitor, group, wave });
                let mut context = Context { memory, lds: &mut self.lds, statistics, watch };
                slot.take_strict_turn(program, &mut context, waiting, length)
                    .map_err(|failure| locate(slot, index, failure))?;
            }
            // The last waves to end leave their stores in flight, for other workgroups to miss.
            if !slots.iter().any(is_ready) && slots.iter().any(|it| it.state == State::AtBarrier) {
                self.watch.pass_barrier(monitor, self.wave_watches[..self.waves].iter_mut());
            }
        } else {
            let mut context = Context { memory, lds: &mut self.lds, statistics, watch: None };
            for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| is_ready(slot)) {
                slot.take_turn(program, &mut context, waiting)
                    .map_err(|failure| locate(slot, index, failure))?;
            }
        }
        // A barrier does not wait for waves that have ended.
        if !slots.iter().any(is_ready) {
            for slot in slots.iter_mut().filter(|slot| slot.state == State::AtBarrier) {
                slot.state = State::Ready;
            }
        }
        Ok(slots.iter().all(|slot| slot.state == State::Ended))
    }
}

/// A fault, and which instruction of the current block had it.
type Failure = (FaultKind, usize);

impl Slot {
    fn take_turn(
        &mut self,
        program: &Program,
        context: &mut Context,
        waiting: &mut Waiting,
    ) -> Result<(), Failure> {
        let (last_cycle, last_poll) = (self.wave.cycles + TURN, waiting.polls + POLLS_PER_TURN);
        loop {
            let linked = program.block(self.block);
            let (block, wave) = (&linked.block, &mut *self.wave);
            for (index, step) in block.steps.iter().enumerate() {
                step.run(wave, context).map_err(|kind| (*kind, block.instruction_of(index)))?;
            }
            self.leave(linked, program, context, waiting)?;
            let spent = self.wave.cycles >= last_cycle || waiting.polls >= last_poll;
            if self.state != State::Ready || spent {
                waiting.awake |= !matches!(block.exit, Exit::Sleep { .. });
                return Ok(());
            }
        }
    }

    /// A turn of at most `length` checked instructions, which may end within a block.
    fn take_strict_turn(
        &mut self,
        program: &Program,
        context: &mut Context,
        waiting: &mut Waiting,
        mut length: u32,
    ) -> Result<(), Failure> {
        let last_poll = waiting.polls + POLLS_PER_TURN;
        let wave64 = program.target.descriptor.banks() == 2;
        loop {
            let linked = program.block(self.block);
            let (block, wave) = (&linked.block, &mut *self.wave);
            while let Some((facts, steps)) = block.instruction(self.instruction) {
                let index = self.instruction;
                if length == 0 {
                    waiting.awake = true;
                    return Ok(());
                }
                context.watch().issue(facts, wave).map_err(|it| (it.into(), index))?;
                for step in &block.steps[steps] {
                    step.run(wave, context).map_err(|kind| (*kind, index))?;
                }
                context.watch().complete(facts, wave, wave64);
                (self.instruction, length) = (index + 1, length - 1);
            }
            self.instruction = 0;
            self.leave(linked, program, context, waiting)?;
            if self.state == State::Ended {
                context.watch().wave.end();
            }
            if self.state != State::Ready || waiting.polls >= last_poll {
                waiting.awake |= !matches!(block.exit, Exit::Sleep { .. });
                return Ok(());
            }
        }
    }

    /// Counts the current block, whose steps have run, and takes its exit.
    #[inline(always)]
    fn leave(
        &mut self,
        Linked { block, exits }: &Linked,
        program: &Program,
        context: &mut Context,
        waiting: &mut Waiting,
    ) -> Result<(), Failure> {
        let wave = &mut *self.wave;
        let at_exit = |kind| (kind, block.instruction_of(block.steps.len()));
        context.statistics.instructions += block.cost;
        context.statistics.memory_instructions += u64::from(block.accesses);
        wave.cycles += block.cost;
        waiting.polls += block.polls;

        let mut taken = None;
        match &block.exit {
            Exit::Next => {}
            Exit::Branch { condition, target } => taken = condition.holds(wave).then_some(*target),
            Exit::Indirect { target } => taken = Some(wave.sgpr_pair(*target)),
            Exit::Barrier => self.state = State::AtBarrier,
            Exit::Sleep { cycles } => {
                wave.cycles += u64::from(*cycles);
                waiting.polls += POLLS_PER_TURN;
            }
            Exit::End => {
                self.state = State::Ended;
                context.statistics.waves += 1;
                return Ok(());
            }
            Exit::Fault(kind) => return Err(at_exit(kind.clone())),
        }
        let start = Start { pc: taken.unwrap_or(block.end), mode: wave.mode };
        let link = &exits[usize::from(taken.is_some())];
        self.block = program.follow(link, start, context.memory).map_err(at_exit)?;
        Ok(())
    }
}

/// Counts through a workgroup's work-items, x fastest.
struct WorkItemIds {
    size: [u32; 3],
    next: [u32; 3],
    left: u32,
}

impl WorkItemIds {
    /// Gives packed ids to as many lanes as there are work-items left, and says how many.
    fn fill(&mut self, lanes: &mut [u32], mask: u32) -> usize {
        let count = lanes.len().min(self.left as usize);
        self.left -= count as u32;
        let mut rest = &mut lanes[..count];
        while !rest.is_empty() {
            let [x, y, z] = self.next;
            let length = rest.len().min((self.size[0] - x) as usize);
            let (run, later) = rest.split_at_mut(length);
            for (lane, id) in run.iter_mut().zip(x | y << 10 | z << 20..) {
                *lane = id & mask;
            }
            self.next = match x + length as u32 {
                x if x < self.size[0] => [x, y, z],
                _ if y + 1 < self.size[1] => [0, y + 1, z],
                _ => [0, 0, z + 1],
            };
            rest = later;
        }
        count
    }
}

/// Deals workgroups over shader engines of two arrays of five workgroup processors.
fn hardware_id(gpu: &Gpu, workgroup: u64, wave: u32) -> u32 {
    let place = (workgroup % u64::from(gpu.compute_units / 2)) as u32;
    let (engine, array, processor) = (place / 10, place / 5 % 2, place % 5);
    engine << 18 | array << 16 | processor << 10 | (wave % 4) << 8 | (wave / 4)
}
