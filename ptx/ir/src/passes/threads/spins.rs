//! Loops in which a lane waits for another thread, and whether that may be one of its own warp.
//!
//! A loop spins if what it polls decides whether it ends, and it can go round without getting on.
//! It gets on when a compare-and-swap fails against the last value seen, for then another thread has
//! succeeded; and when its address moves, as in probing a table, unless it claims what is given back.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::callees::Callees;
use super::columns::Column;
use super::divergence::Divergence;
use super::flow::{Flow, Loop, Site};
use super::meetings::Meeting;
use super::split::Split;
use crate::op::{
    AtomicOp, Control, DataOp, Logic, MbarrierOp, Memory, MemoryOp, Op, Order, Space, SyncOp,
    ThreadsOp,
};
use crate::program::{Instruction, Operand, Program, Register};
use crate::system::Service;

/// The addresses that a failing thread stores to. `early_exits` sees that those stores are made.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags([Option<Operand>; 2]);

impl Flags {
    pub fn of(program: &Program) -> Self {
        Self([Service::Failure, Service::Stop].map(|it| it.find(program)))
    }

    fn are_set_by(self, instruction: &Instruction) -> bool {
        instruction.inputs.first().is_some_and(|&it| self.0.contains(&Some(it)))
    }
}

/// The access, if it is to memory that other threads can change.
fn shared_access(op: &Op) -> Option<Memory> {
    match *op {
        Op::Memory(it) if matches!(it.space, Space::Generic | Space::Global | Space::Shared) => {
            Some(it)
        }
        _ => None,
    }
}

/// Whether a loop with this instruction could see another thread's write. A fence lets a plain
/// load do so.
pub(super) fn may_poll(Instruction { op, results, .. }: &Instruction) -> bool {
    let is_read = results.iter().any(Option::is_some);
    shared_access(op).is_some_and(|access| is_read && access.order != Order::Weak)
        || matches!(op, Op::Sync(SyncOp::Fence(..)))
        || matches!(op, Op::Threads(ThreadsOp::Mbarrier { op: MbarrierOp::Test { .. }, .. }))
}

/// Whether a plain load after it may see what another thread stored before.
pub(super) fn orders_loads(op: &Op) -> bool {
    matches!(op, Op::Sync(_) | Op::Threads(_))
}

/// Whether it may end another thread's wait.
fn may_release(op: &Op) -> bool {
    shared_access(op).is_some_and(|access| !matches!(access.op, MemoryOp::Load { .. }))
        || matches!(op, Op::Threads(ThreadsOp::Mbarrier { op, .. }) if !matches!(op, MbarrierOp::Test { .. }))
        || matches!(op, Op::Control(Control::Call(..)))
}

/// The headers of the loops that spin, among those that are `polling`.
pub(super) fn find(
    divergence: &Divergence<'_>,
    callees: &Callees,
    polling: &[bool],
    flags: Flags,
) -> BTreeSet<usize> {
    let flow = divergence.flow;
    let unlocks = |it: &Instruction| match shared_access(&it.op) {
        Some(Memory { op: MemoryOp::Store, order, .. }) => {
            order != Order::Weak && !flags.are_set_by(it)
        }
        Some(access) => {
            matches!(access.op, MemoryOp::Atomic(AtomicOp::Exch | AtomicOp::Logic(Logic::And)))
        }
        None => callees.polls(it),
    };
    let last_unlock = flow.all().rfind(|&block| flow.code(block).iter().any(unlocks));
    let spins = |&of: &&Loop| {
        let gives_back = last_unlock >= Some(of.blocks.end);
        polling[of.blocks.start]
            && flow.effort.is_left()
            && Candidate { divergence, flow, callees, of, gives_back }.spins()
    };
    flow.loops().filter(spins).map(|it| it.blocks.start).collect()
}

/// The headers of the spinning loops that keep lanes of the same warp from a write, and the blocks of
/// the branches that part them. Lanes that first come to a meeting of the warp wait there on any GPU.
pub(super) fn starving(
    divergence: &Divergence<'_>,
    meetings: &[Option<Meeting<'_>>],
    spinning: &BTreeSet<usize>,
    flags: Flags,
    is_kernel: bool,
) -> BTreeSet<usize> {
    let flow = divergence.flow;
    let mut by_column = HashMap::<_, BTreeSet<_>>::new();
    for spin in spinning.iter().filter_map(|&header| flow.loop_around(header)) {
        by_column.entry(polled_column(divergence, spin)).or_default().insert(spin.blocks.start);
    }
    let mut found = BTreeSet::new();
    for (column, headers) in by_column.iter().take_while(|_| flow.effort.is_left()) {
        let is_elsewhere = |it: &Instruction| {
            let is_plain = matches!(it.op, Op::Memory(Memory { order: Order::Weak, .. }));
            column.is_some() && (is_plain || Column::of(divergence, it) == *column)
        };
        let releases = |it: &Instruction| {
            may_release(&it.op) && !flags.are_set_by(it) && !is_elsewhere(it)
                || !is_kernel && it.op == Op::Control(Control::Return)
        };
        found.extend(starving_among(divergence, meetings, headers, &releases));
    }
    found
}

/// [`starving`], for loops whose wait the same instructions may end.
fn starving_among(
    divergence: &Divergence<'_>,
    meetings: &[Option<Meeting<'_>>],
    headers: &BTreeSet<usize>,
    releases: &dyn Fn(&Instruction) -> bool,
) -> Vec<usize> {
    let flow = divergence.flow;
    let is_open = |block: usize| !meetings[block].is_some_and(|it| it.holds_the_warp);
    let is_write = |it: usize| is_open(it) && flow.code(it).iter().any(releases);
    let writes: BTreeSet<_> = flow.all().filter(|&it| is_write(it)).collect();
    // LLVM moves a write that only the last round makes, such as a critical section, out of the loop.
    let has_section = |spin: &&Loop| {
        let code = || flow.sites(spin.blocks.clone()).map(|it| it.1);
        code().any(releases) && code().filter(|it| releases(it) || may_poll(it)).count() > 1
    };
    let spins = headers.iter().filter_map(|&it| flow.loop_around(it));
    let after_sections = spins.filter(has_section).flat_map(|it| flow.exits(it)).map(|(_, to)| to);
    let may_write = flow.leading_to(writes.iter().copied().chain(after_sections), is_open);
    let may_spin = flow.leading_to(headers.iter().copied(), |_| true);
    // Before a barrier, `early_exits` has the lanes that leave make their writes.
    let is_no_barrier = |it: usize| !meetings[it].is_some_and(|it| it.instruction.op.is_barrier());
    let spins_next = flow.leading_to(headers.iter().copied(), is_no_barrier);
    let (mut found, mut survivors) = (Vec::new(), Vec::new());
    for branch in divergence.branches().filter(|it| may_spin.contains(it)) {
        let split =
            Split::at(flow, branch, &|it| may_spin.contains(&it) || may_write.contains(&it));
        let covered = split.apart.iter().filter(|it| headers.contains(it));
        let (around, beside): (Vec<_>, Vec<_>) = covered
            .filter_map(|&it| flow.loop_around(it))
            .partition(|it| it.blocks.contains(&branch));
        for spin in around {
            if flow.exits(spin).any(|(_, to)| may_write.contains(&to)) {
                found.extend([branch, spin.blocks.start]);
            }
        }
        let beside = || beside.iter().map(|it| it.blocks.start);
        let spins = flow.leading_to(beside(), |it| it != branch && split.covers(it));
        let sides = &flow.blocks[branch].successors;
        let spinning_sides = sides.iter().filter(|it| spins.contains(it)).count();
        let others_spin = |side| spinning_sides > usize::from(spins.contains(side));
        if sides.iter().any(|side| may_write.contains(side) && others_spin(side)) {
            found.extend(beside().chain([branch]));
        }
        // LLVM may put a side that never joins the others last.
        if let Some(survivor) = split.survivor.filter(|it| spins_next.contains(it))
            && split.apart.iter().any(|it| writes.contains(it))
        {
            found.push(branch);
            survivors.push(survivor);
        }
    }
    found.extend(flow.following(survivors, is_no_barrier).intersection(headers));
    found
}

/// The column of a table that the loop loads, if it reads nothing else.
fn polled_column(divergence: &Divergence<'_>, spin: &Loop) -> Option<Column> {
    let is_access =
        |op: &Op| matches!(op, Op::Memory(_) | Op::Threads(_) | Op::Control(Control::Call(..)));
    let mut accesses = divergence.flow.sites(spin.blocks.clone()).filter(|it| is_access(&it.1.op));
    match (accesses.next()?.1, accesses.next()) {
        (only, None) if !may_release(&only.op) => Column::of(divergence, only),
        _ => None,
    }
}

struct Candidate<'a> {
    divergence: &'a Divergence<'a>,
    flow: &'a Flow<'a>,
    callees: &'a Callees,
    of: &'a Loop,
    /// Whether something after the loop may unlock what it has claimed.
    gives_back: bool,
}

impl<'a> Candidate<'a> {
    fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        self.flow.sites(self.of.blocks.clone())
    }

    fn writers(&self, register: Register) -> impl Iterator<Item = Site<'a>> {
        self.flow.writers_in(register, &self.of.blocks).iter().copied()
    }

    fn spins(&self) -> bool {
        let has_fence = self.sites().any(|(_, it)| matches!(it.op, Op::Sync(SyncOp::Fence(..))));
        let mut atomics = HashMap::new();
        for (_, it) in self.sites() {
            if let Op::Memory(Memory { op: MemoryOp::Atomic(_), offset, .. }) = it.op {
                *atomics.entry((it.inputs[0], offset)).or_default() += 1;
            }
        }
        let mut polls: Vec<_> =
            self.sites().filter(|it| self.polls(it.1, has_fence, &atomics)).collect();
        if !self.decide_the_end(&polls) {
            return false;
        }
        let retries: HashSet<_> =
            polls.iter().filter(|it| self.is_retry(it.1)).map(|it| it.0).collect();
        let mut idle = HashMap::new();
        polls.retain(|(block, it)| {
            let borrows = self.gives_back && matches!(it.op, Op::Memory(_)) && may_release(&it.op);
            let address = it.inputs.first().and_then(|it| it.register()).filter(|_| !borrows);
            self.flow.effort.is_left()
                && idle
                    .entry(address)
                    .or_insert_with(|| self.idle_rounds(address, &retries))
                    .contains(block)
        });
        self.decide_the_end(&polls)
    }

    /// `atomics` has the number of the loop's atomic operations on each address.
    fn polls(
        &self,
        instruction: &Instruction,
        has_fence: bool,
        atomics: &HashMap<(Operand, i64), usize>,
    ) -> bool {
        let Some(access) = shared_access(&instruction.op) else {
            return self.callees.polls(instruction) && !matches!(instruction.op, Op::Sync(_));
        };
        match access.op {
            MemoryOp::Load { read_only } => !read_only && (has_fence || may_poll(instruction)),
            // A counter that hands out work gets on, unless the loop undoes its step.
            MemoryOp::Atomic(AtomicOp::Add | AtomicOp::Inc | AtomicOp::Dec) => {
                self.flow.constant(instruction.inputs[1]) == Some(0)
                    || atomics[&(instruction.inputs[0], access.offset)] > 1
            }
            MemoryOp::Atomic(_) | MemoryOp::Store => may_poll(instruction),
        }
    }

    /// The instructions in the loop that feed `register`, by way of those that are `followed`.
    fn sources(&self, register: Register, followed: impl Fn(&Op) -> bool) -> Vec<Site<'a>> {
        let (mut seen, mut waiting, mut found) = (HashSet::new(), vec![register], Vec::new());
        while let Some(register) = waiting.pop().filter(|_| self.flow.effort.is_left()) {
            if seen.insert(register) {
                for site in self.writers(register) {
                    found.push(site);
                    waiting.extend(site.1.reads().filter(|_| followed(&site.1.op)));
                }
            }
        }
        found
    }

    /// Whether it is a compare-and-swap that expects what the loop last saw.
    fn is_retry(&self, Instruction { op, inputs, guard, .. }: &Instruction) -> bool {
        let (Op::Memory(Memory { op: MemoryOp::Atomic(AtomicOp::Cas), .. }), None) = (op, guard)
        else {
            return false;
        };
        let Some(expected) = inputs[1].register() else { return false };
        let copies = |op: &Op| matches!(op, Op::Data(DataOp::Move(_), _) | Op::Convert(_));
        let is_seen = |(_, it): &Site<'_>| match copies(&it.op) {
            true => it.inputs[0].register().is_some_and(|from| self.writers(from).next().is_some()),
            false => may_poll(it),
        };
        let sources = self.sources(expected, copies);
        !sources.is_empty() && sources.iter().all(is_seen)
    }

    /// Whether `writer` is sure to give `carried` a value other than that of the round before.
    fn moves_on(&self, writer: &Instruction, carried: Register) -> bool {
        let (mut seen, mut waiting) = (HashSet::new(), vec![writer]);
        let is_choice = |(_, it): Site<'_>| {
            it.guard.is_some() || matches!(it.op, Op::Compare(_) | Op::Data(DataOp::Selp, _))
        };
        while let Some(instruction) = waiting.pop().filter(|_| self.flow.effort.is_left()) {
            match (&instruction.op, instruction.inputs.first().and_then(|it| it.register())) {
                _ if is_choice((0, instruction)) => return false,
                (Op::Data(DataOp::Move(1), _), None) => return false,
                (Op::Data(DataOp::Move(1), _), Some(from)) => {
                    if from == carried || !seen.insert(from) {
                        return false;
                    }
                    waiting.extend(self.writers(from).map(|it| it.1));
                }
                (Op::Memory(_), _) => {}
                _ => {
                    let steps = instruction.reads().filter(|&it| it != carried);
                    if steps.flat_map(|it| self.sources(it, |_| true)).any(is_choice) {
                        return false;
                    }
                }
            }
        }
        true
    }

    /// The blocks of the rounds that can leave `address` as it is and retry nothing.
    fn idle_rounds(&self, address: Option<Register>, retries: &HashSet<usize>) -> BTreeSet<usize> {
        let (flow, header) = (self.flow, self.of.blocks.start);
        let mut moving = HashSet::new();
        // What is only compared decides whether the address moves, and is no part of it.
        let is_part = |op: &Op| !matches!(op, Op::Compare(_));
        for (block, source) in address.iter().flat_map(|&it| self.sources(it, is_part)) {
            let live = &self.divergence.live[header];
            let mut carried =
                source.writes().filter(|it| live.binary_search_by_key(&it.0, |it| it.0).is_ok());
            if carried.any(|carried| self.moves_on(source, carried)) {
                moving.insert(block);
            }
        }
        let is_idle = |block: usize| {
            self.of.blocks.contains(&block) && !moving.contains(&block) && !retries.contains(&block)
        };
        let ends = flow.blocks[header].predecessors.iter().copied().filter(|&it| is_idle(it));
        let after = flow.following(Some(header).filter(|&it| is_idle(it)), is_idle);
        &after & &flow.leading_to(ends, is_idle)
    }

    /// Whether the results of `polls` bear on the round in which a lane leaves. Unoptimised code
    /// and calls pass them through local memory, which counts as one value.
    fn decide_the_end(&self, polls: &[Site<'_>]) -> bool {
        let mut affected: HashSet<_> = polls.iter().flat_map(|it| it.1.writes()).collect();
        let mut in_memory = polls.iter().any(|it| it.1.callee().is_some());
        let exits: HashSet<_> = self.flow.exits(self.of).map(|(_, to)| to).collect();
        let is_near = |block| self.of.blocks.contains(&block) || exits.contains(&block);
        let is_local = |op: &Op| matches!(op, Op::Memory(it) if matches!(it.space, Space::Local | Space::Generic));
        let stores = |it: &Instruction| is_local(&it.op) && it.results.is_empty();
        let mut branches = HashSet::new();
        loop {
            let known = (affected.len(), in_memory);
            for (block, instruction) in self.sites() {
                if !(instruction.reads().any(|it| affected.contains(&it))
                    || in_memory && is_local(&instruction.op))
                {
                    continue;
                }
                affected.extend(instruction.writes());
                in_memory |= stores(instruction);
                if self.flow.branch(block).is_some_and(|it| std::ptr::eq(it, instruction))
                    && branches.insert(block)
                    && self.flow.effort.is_left()
                {
                    let split = Split::at(self.flow, block, &is_near);
                    if split.uneven_loops.contains(&self.of.blocks.start) {
                        return true;
                    }
                    affected.extend(self.divergence.merged(&split));
                    in_memory |= split.apart.iter().flat_map(|&it| self.flow.code(it)).any(stores);
                }
            }
            if known == (affected.len(), in_memory) || !self.flow.effort.is_left() {
                return false;
            }
        }
    }
}
