//! Loops in which a lane waits for another thread, and whether that may be one of its own warp.
//!
//! A loop spins if what it polls decides whether it ends, and it can go round without getting on.
//! It gets on when its address moves, as in probing a table, and when a compare-and-swap fails
//! against the last value seen, for then another thread has succeeded.

use std::collections::{HashMap, HashSet};

use super::callees::{Callees, callee};
use super::columns::Column;
use super::divergence::Divergence;
use super::flow::{Flow, Loop, Site, closure, reads, register_of, writes};
use super::meetings::Meeting;
use super::split::Split;
use crate::op::{
    AtomicOp, Control, DataOp, MbarrierOp, Memory, MemoryOp, Op, Order, Space, SyncOp, ThreadsOp,
};
use crate::program::{Instruction, Operand, Place, Program, Register};
use crate::system::Service;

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

/// Whether it may end another thread's wait.
fn may_release(op: &Op) -> bool {
    shared_access(op).is_some_and(|access| !matches!(access.op, MemoryOp::Load { .. }))
        || matches!(op, Op::Threads(ThreadsOp::Mbarrier { op, .. }) if !matches!(op, MbarrierOp::Test { .. }))
        || callee(op).is_some()
}

/// The headers of the loops that spin, among those that are `polling`.
pub(super) fn find(divergence: &Divergence<'_>, callees: &Callees, polling: &[bool]) -> Vec<usize> {
    let flow = divergence.flow;
    let spins = |&of: &&Loop| {
        polling[of.blocks.start] && Candidate { divergence, flow, callees, of }.spins()
    };
    divergence.flow.loops().filter(spins).map(|it| it.blocks.start).collect()
}

/// The blocks of the spinning loops that keep lanes of the same warp from a write, and those of the
/// branches that part them. Lanes that first come to a meeting of the warp wait there on any GPU.
pub(super) fn starving(
    program: &Program,
    divergence: &Divergence<'_>,
    meetings: &[Option<Meeting<'_>>],
    spinning: &[usize],
    is_kernel: bool,
) -> Vec<usize> {
    let flow = divergence.flow;
    let is_open = |block: usize| !meetings[block].is_some_and(|it| it.holds_the_warp);
    let traps = |it: &Instruction| matches!(it.inputs[..], [Operand::Address(Place::Static(id), _), ..] if program.statics[id.0].name == Service::Failure.name());
    let mut found = Vec::new();
    for spin in spinning.iter().filter_map(|&header| flow.blocks[header].heads.as_ref()) {
        let (header, column) = (spin.blocks.start, polled_column(divergence, spin));
        let is_elsewhere = |it: &Instruction| {
            let is_plain = matches!(it.op, Op::Memory(Memory { order: Order::Weak, .. }));
            column.is_some() && (is_plain || Column::of(divergence, it) == column)
        };
        let releases = |it: &Instruction| {
            may_release(&it.op) && !traps(it) && !is_elsewhere(it)
                || !is_kernel && it.op == Op::Control(Control::Return)
        };
        let writes: Vec<_> =
            flow.all().map(|it| is_open(it) && flow.code(it).iter().any(releases)).collect();
        let may_write = flow.leading_to(|it| writes[it], is_open);
        let may_spin = flow.leading_to(|it| it == header, |_| true);
        for branch in divergence.branches().filter(|&it| may_spin[it]) {
            let split = Split::at(flow, branch, &|it| may_spin[it] || may_write[it]);
            let sides = &flow.blocks[branch].successors;
            let starves = split.covers(header)
                && if spin.blocks.contains(&branch) {
                    flow.exits(spin).any(|(_, to)| may_write[to])
                } else {
                    let spins =
                        flow.leading_to(|it| it == header, |it| it != branch && split.covers(it));
                    let others_spin =
                        |side| sides.iter().any(|&other| other != side && spins[other]);
                    sides.iter().any(|&side| may_write[side] && others_spin(side))
                };
            if starves {
                found.extend([branch, header]);
            }
        }
    }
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
}

impl<'a> Candidate<'a> {
    fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        self.flow.sites(self.of.blocks.clone())
    }

    fn writers(&self, register: Register) -> impl Iterator<Item = Site<'a>> {
        self.flow.writers(register).iter().copied().filter(|it| self.of.blocks.contains(&it.0))
    }

    fn spins(&self) -> bool {
        let has_fence = self.sites().any(|(_, it)| matches!(it.op, Op::Sync(SyncOp::Fence(..))));
        let retries: Vec<_> =
            self.sites().filter(|it| self.is_retry(it.1)).map(|it| it.0).collect();
        let mut idle = HashMap::new();
        let polls =
            self.sites().filter(|&(_, it)| self.polls(it, has_fence)).filter(|&(block, it)| {
                let address = it.inputs.first().and_then(|&it| register_of(it));
                idle.entry(address).or_insert_with(|| self.idle_rounds(address, &retries))[block]
            });
        let polls: Vec<_> = polls.map(|it| it.1).collect();
        !polls.is_empty() && self.decide_the_end(&polls)
    }

    fn polls(&self, instruction: &Instruction, has_fence: bool) -> bool {
        let Some(access) = shared_access(&instruction.op) else {
            return may_poll(instruction) && !instruction.results.is_empty()
                || callee(&instruction.op).is_some_and(|it| self.callees.polls[it]);
        };
        match access.op {
            MemoryOp::Load { read_only } => !read_only && (has_fence || may_poll(instruction)),
            // A counter that hands out work gets on, unless the loop undoes its step.
            MemoryOp::Atomic(AtomicOp::Add | AtomicOp::Inc | AtomicOp::Dec) => {
                let is_alike = |(_, it): &Site<'_>| {
                    matches!(it.op, Op::Memory(Memory { op: MemoryOp::Atomic(_), offset, .. })
                        if offset == access.offset && it.inputs[0] == instruction.inputs[0])
                };
                self.flow.constant(instruction.inputs[1]) == Some(0)
                    || self.sites().filter(is_alike).count() > 1
            }
            MemoryOp::Atomic(_) | MemoryOp::Store => may_poll(instruction),
        }
    }

    /// The instructions in the loop that feed `register`, by way of those that are `followed`.
    fn sources(&self, register: Register, followed: impl Fn(&Op) -> bool) -> Vec<Site<'a>> {
        let (mut seen, mut waiting, mut found) = (HashSet::new(), vec![register], Vec::new());
        while let Some(register) = waiting.pop() {
            if seen.insert(register) {
                for site in self.writers(register) {
                    found.push(site);
                    waiting.extend(reads(site.1).filter(|_| followed(&site.1.op)));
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
        let Some(expected) = register_of(inputs[1]) else { return false };
        let copies = |op: &Op| matches!(op, Op::Data(DataOp::Move(_), _) | Op::Convert(_));
        let is_seen = |(_, it): &Site<'_>| match copies(&it.op) {
            true => {
                register_of(it.inputs[0]).is_some_and(|from| self.writers(from).next().is_some())
            }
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
        while let Some(instruction) = waiting.pop() {
            match (&instruction.op, instruction.inputs.first().and_then(|&it| register_of(it))) {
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
                    let steps = reads(instruction).filter(|&it| it != carried);
                    if steps.flat_map(|it| self.sources(it, |_| true)).any(is_choice) {
                        return false;
                    }
                }
            }
        }
        true
    }

    /// For each block, whether a round through it can leave `address` as it is and retry nothing.
    fn idle_rounds(&self, address: Option<Register>, retries: &[usize]) -> Vec<bool> {
        let (header, blocks) = (self.of.blocks.start, &self.flow.blocks);
        let mut getting_on: HashSet<_> = retries.iter().copied().collect();
        for (block, source) in address.iter().flat_map(|&it| self.sources(it, |_| true)) {
            let mut carried = writes(source).filter(|it| self.divergence.live[header].contains(it));
            if carried.any(|carried| self.moves_on(source, carried)) {
                getting_on.insert(block);
            }
        }
        let is_idle = |block: &usize| self.of.blocks.contains(block) && !getting_on.contains(block);
        let idle = |list: &'a [usize]| list.iter().copied().filter(is_idle);
        let after =
            closure(blocks.len(), Some(header).filter(is_idle), |it| idle(&blocks[it].successors));
        let before = closure(blocks.len(), idle(&blocks[header].predecessors), |it| {
            idle(&blocks[it].predecessors)
        });
        after.into_iter().zip(before).map(|(after, before)| after && before).collect()
    }

    /// Whether the results of `polls` bear on the round in which a lane leaves. Unoptimised code
    /// and calls pass them through local memory, which counts as one value.
    fn decide_the_end(&self, polls: &[&Instruction]) -> bool {
        let mut affected: HashSet<_> = polls.iter().flat_map(|it| writes(it)).collect();
        let mut in_memory = polls.iter().any(|it| callee(&it.op).is_some());
        let is_local = |op: &Op| matches!(op, Op::Memory(it) if matches!(it.space, Space::Local | Space::Generic));
        let stores = |it: &Instruction| is_local(&it.op) && it.results.is_empty();
        let mut branches = HashSet::new();
        loop {
            let known = (affected.len(), in_memory);
            for (block, instruction) in self.sites() {
                if !(reads(instruction).any(|it| affected.contains(&it))
                    || in_memory && is_local(&instruction.op))
                {
                    continue;
                }
                affected.extend(writes(instruction));
                in_memory |= stores(instruction);
                if self.flow.branch(block).is_some_and(|it| std::ptr::eq(it, instruction))
                    && branches.insert(block)
                {
                    let split = Split::at(self.flow, block, &|_| true);
                    if split.uneven_loops.contains(&self.of.blocks.start) {
                        return true;
                    }
                    affected.extend(self.divergence.merged(&split));
                    in_memory |= split.apart.iter().flat_map(|&it| self.flow.code(it)).any(stores);
                }
            }
            if known == (affected.len(), in_memory) {
                return false;
            }
        }
    }
}
