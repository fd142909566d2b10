//! Rewrites a region of a function as a loop in which each lane goes on from a point of its own.
//!
//! ```text
//! head:  alive = activemask
//!        lanes whose members are not all waiting for the same thing go to latch
//!        the others do what they waited for, together
//!        go to the lane's resume point
//!        ...   at a meeting: if a member is alive but not here, yield
//!        ...   at the end of a round of a loop that spins or has a meeting: yield
//! latch: lanes that have yielded go to head
//! ```
//!
//! To yield is to save the live registers and go to the latch. Lanes leave by the latch too, so
//! that what they do on the way out is not put off until the last has left. A meeting asks which
//! lanes are really there, so it does not matter how LLVM arranges the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::code::Code;
use super::flow::{Block, Flow};
use super::meetings::{ALL_LANES, Meeting, is_aligned};
use crate::op::{
    BitOp, Control, DataOp, IntegerOp, Logic, Op, Reduction, Relation, SyncOp, Vote, WarpOp,
};
use crate::program::Operand::{Immediate, Register as In};
use crate::program::{Function, Instruction, Label, Operand, Register};
use crate::types::Type::{self, B32, B64, Pred, U32};

/// The points from this number on are outside the region.
const OUTSIDE: u64 = 1 << 30;

/// The kinds of meeting from this number on are calls.
const AT_A_CALL: u64 = 1 << 31;

/// For how many rounds lanes wait at a call for others that may be spinning.
const PATIENCE: u64 = 1024;

/// What it counts as to save and restore a register. It keeps the new code in proportion to the old.
const MOVE_EFFORT: usize = 16;

/// Blocks that can be entered only at the first.
pub(super) struct Region {
    pub inside: Vec<bool>,
}

impl Region {
    /// The least region with `seeds` that lanes leave only for blocks at which they `may_wait`
    /// for all the others.
    pub fn around(
        flow: &Flow<'_>,
        seeds: BTreeSet<usize>,
        may_wait: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let mut blocks = seeds;
        while !blocks.is_empty() && flow.effort.is_left() {
            blocks = flow.following(blocks, |it| !may_wait(it));
            let (entry, known) = (flow.dominator(&blocks)?, blocks.len());
            blocks =
                flow.leading_to(blocks.into_iter().filter(|&it| it != entry), |it| it != entry);
            blocks.insert(entry);
            if blocks.len() == known {
                return Some(Self { inside: flow.all().map(|it| blocks.contains(&it)).collect() });
            }
        }
        None
    }
}

/// Registers that hold the values of waiting lanes. All resume points share them.
#[derive(Default)]
struct Pool(HashMap<(u32, usize), Register>);

impl Pool {
    fn take(&mut self, code: &mut Code, types: impl IntoIterator<Item = Type>) -> Vec<Register> {
        let mut used = HashMap::new();
        let one = |ty: Type| {
            let number = *used.entry(ty.bits()).and_modify(|it| *it += 1).or_insert(0);
            let plain = Type::untyped(ty.bits()).unwrap_or(ty);
            *self.0.entry((ty.bits(), number)).or_insert_with(|| code.function.new_register(plain))
        };
        types.into_iter().map(one).collect()
    }
}

struct Rewriter<'a> {
    flow: &'a Flow<'a>,
    region: &'a Region,
    code: Code,
    /// For each block, the registers that are live at its start and that the region writes.
    changing: Vec<Vec<Register>>,
    /// The start of each block.
    starts: Vec<Label>,
    head: Label,
    latch: Label,
    /// Where lanes go on, inside the region and outside it.
    resumes: [Vec<Label>; 2],
    /// The code that takes lanes to a block by way of the loop, from outside the region or inside.
    detours: BTreeMap<(usize, bool), Label>,
    /// What the head does for lanes that wait at different instructions, by the number of its kind.
    shared_ops: BTreeMap<u64, Op>,
    saved: Pool,
    operands: Pool,
    /// Each lane's resume point, the kind of meeting that it waits at, and the lanes it waits for.
    point: Register,
    kind: Register,
    mask: Register,
    /// The lanes that were in the region when the round began.
    alive: Register,
}

/// `spinning` has the headers of the loops that spin.
pub(super) fn rewrite(
    flow: &Flow<'_>,
    region: &Region,
    meetings: &[Option<Meeting<'_>>],
    spinning: &BTreeSet<usize>,
) -> Function {
    let mut is_written = vec![false; flow.function.registers.len()];
    for (_, instruction) in flow.sites(flow.all()).filter(|it| region.inside[it.0]) {
        instruction.writes().for_each(|it| is_written[it.0] = true);
    }
    let mut changing = flow.live_registers(|_| true);
    changing.iter_mut().for_each(|live| live.retain(|it| is_written[it.0]));
    let empty = Function { body: Vec::new(), label_count: 0, ..flow.function.clone() };
    let mut code = Code::new(empty, flow.code(0)[0].span);
    let [point, kind, mask, alive] = [U32; 4].map(|ty| code.function.new_register(ty));
    let (resumes, detours, shared_ops, saved, operands) = Default::default();
    let (starts, head, latch) =
        (flow.all().map(|_| code.label()).collect(), code.label(), code.label());
    let rewriter = Rewriter {
        flow,
        region,
        code,
        changing,
        starts,
        head,
        latch,
        resumes,
        detours,
        shared_ops,
        saved,
        operands,
        point,
        kind,
        mask,
        alive,
    };
    rewriter.function(meetings, spinning)
}

impl Rewriter<'_> {
    fn function(
        mut self,
        meetings: &[Option<Meeting<'_>>],
        spinning: &BTreeSet<usize>,
    ) -> Function {
        let (flow, inside) = (self.flow, &self.region.inside);
        let meeting = |block: usize| meetings[block].filter(|_| inside[block]);
        let waits = |block| meeting(block).is_some() || spinning.contains(&block);
        let (yields, spins) = (flow.loops_with(waits), spinning.iter().any(|&it| inside[it]));
        // Operations that can pair have the number of the first of them.
        let pairs = |it: &Meeting<'_>| it.mask.is_some() && !is_aligned(&it.instruction.op);
        let mut kinds: Vec<(&Op, usize)> = Vec::new();
        for op in flow.all().filter_map(meeting).filter(pairs).map(|it| &it.instruction.op) {
            match kinds.iter_mut().find(|it| it.0 == op) {
                Some((_, count)) => *count += 1,
                None => kinds.push((op, 1)),
            }
        }
        let mut labelled = HashMap::new();
        for (block, instruction) in flow.sites(flow.all()) {
            if let Op::Control(Control::Label(label)) = instruction.op {
                labelled.insert(label, block);
            }
        }
        let by_start: HashMap<_, _> =
            flow.all().map(|it| (flow.blocks[it].range.start, it)).collect();

        let has_calls = flow.all().filter_map(meeting).any(|it| it.mask.is_none());
        let rounds = (spins && has_calls).then(|| self.code.function.new_register(U32));
        rounds.into_iter().for_each(|it| self.code.set(it, Immediate(0)));
        let first = self.edge(None, 0, &yields);
        self.code.branch(None, first);
        // Whether the warp is together at the end of each block, after an aligned operation.
        let mut together = vec![false; flow.blocks.len()];
        for block in flow.all() {
            let arrives_together = matches!(flow.blocks[block].predecessors[..],
                [only] if together[only] && flow.branch(only).is_none());
            together[block] =
                arrives_together || meeting(block).is_some_and(|it| is_aligned(&it.instruction.op));
            self.code.place(self.starts[block]);
            for instruction in flow.code(block) {
                self.code.span = instruction.span;
                let mut copy = instruction.clone();
                let mut redirect =
                    |it: &mut Label| *it = self.edge(Some(block), labelled[it], &yields);
                match &mut copy.op {
                    Op::Control(Control::Label(_)) => continue,
                    Op::Control(Control::Branch(label)) => redirect(label),
                    Op::Control(Control::BranchIndexed(labels)) => {
                        labels.iter_mut().for_each(redirect)
                    }
                    _ => {}
                }
                match meeting(block).filter(|it| std::ptr::eq(it.instruction, instruction)) {
                    Some(meeting) if !arrives_together => {
                        let shared =
                            kinds.iter().position(|&(op, count)| *op == copy.op && count > 1);
                        self.meeting(block, copy, meeting.mask.unwrap_or(ALL_LANES), shared);
                    }
                    _ => self.code.function.body.push(copy),
                }
            }
            let Block { range, successors, .. } = &flow.blocks[block];
            if let Some(&below) = by_start.get(&range.end).filter(|it| successors.contains(it)) {
                let below = self.edge(Some(block), below, &yields);
                self.code.branch(None, below);
            }
        }
        for ((block, from_inside), label) in std::mem::take(&mut self.detours) {
            self.code.place(label);
            self.wait_for(0, Immediate(0));
            self.suspend(block, if from_inside { self.latch } else { self.head });
            self.code.branch(None, self.starts[block]);
        }
        self.dispatcher(flow.all().any(|block| meeting(block).is_some()), rounds);
        self.code.push(Op::Control(Control::Return), &[], &[]);
        self.code.function
    }

    /// Where an edge must lead. `yields` says of each header whether its loop's rounds do.
    fn edge(&mut self, from: Option<usize>, to: usize, yields: &[bool]) -> Label {
        let from_inside = from.is_some_and(|from| self.region.inside[from]);
        if from_inside == self.region.inside[to] && !(from_inside && Some(to) <= from && yields[to])
        {
            return self.starts[to];
        }
        *self.detours.entry((to, from_inside)).or_insert_with(|| self.code.label())
    }

    fn wait_for(&mut self, kind: u64, mask: Operand) {
        self.code.set(self.kind, Immediate(kind));
        self.code.set(self.mask, mask);
    }

    /// Saves what is live at the start of `block` and goes to `target`. What is appended next runs
    /// when the lane is resumed.
    fn suspend(&mut self, block: usize, target: Label) {
        let Self { flow, region, code, .. } = self;
        let live = if flow.effort.is_left() { &self.changing[block][..] } else { &[] };
        flow.effort.spend(MOVE_EFFORT * live.len());
        let saved = self.saved.take(code, live.iter().map(|it| flow.function.registers[it.0]));
        let resumes = &mut self.resumes[usize::from(!region.inside[block])];
        let first = if region.inside[block] { 0 } else { OUTSIDE };
        live.iter().zip(&saved).for_each(|(&live, &saved)| code.set(saved, In(live)));
        code.set(self.point, Immediate(first + resumes.len() as u64));
        code.branch(None, target);
        resumes.push(code.place_new());
        live.iter().zip(&saved).for_each(|(&live, &saved)| code.set(live, In(saved)));
    }

    /// Whether `mask` names a lane that is alive and not among `present`.
    fn misses(&mut self, mask: Operand, present: Operand) -> Operand {
        let absent = self.code.value(Op::Bits(BitOp::Not, B32), &[present]);
        let members = self.code.logic(Logic::And, B32, mask, In(self.alive));
        let missing = self.code.logic(Logic::And, B32, members, absent);
        self.code.compare(missing, Relation::Ne, Immediate(0))
    }

    /// `shared` numbers the instruction's kind, if other instructions in the region have it too.
    fn meeting(
        &mut self,
        block: usize,
        instruction: Instruction,
        mask: Operand,
        shared: Option<usize>,
    ) {
        let (here, after) = (self.code.label(), self.code.label());
        let present = match self.flow.constant(mask) {
            Some(_) => self.code.value(Op::Warp(WarpOp::Activemask, B32), &[]),
            None => self.code.value(Op::Warp(WarpOp::MatchAny, B32), &[mask, ALL_LANES]),
        };
        let must_wait = self.misses(mask, present);
        self.code.skip_unless(must_wait, here);
        if let Some(kind) = shared.map(|it| it as u64 + 1) {
            let signature = instruction.op.signature();
            let inputs = self.operands.take(&mut self.code, signature.inputs);
            inputs
                .into_iter()
                .zip(&instruction.inputs)
                .for_each(|(to, &from)| self.code.set(to, from));
            self.wait_for(kind, mask);
            self.suspend(block, self.latch);
            let results = self.operands.take(&mut self.code, signature.results);
            for (to, from) in instruction.results.iter().zip(results) {
                to.iter().for_each(|&to| self.code.set(to, In(from)));
            }
            self.code.branch(None, after);
            self.shared_ops.insert(kind, instruction.op.clone());
        } else {
            let first = if instruction.callee().is_some() { AT_A_CALL } else { OUTSIDE };
            self.wait_for(first + block as u64, mask);
            self.suspend(block, self.latch);
        }
        self.code.place(here);
        self.code.function.body.push(instruction);
        self.code.place(after);
    }

    /// A callee may not need the whole warp, and lanes that spin never give up. So `must_wait` does
    /// not hold for ever at a call. `rounds` counts how long lanes have waited at one.
    fn limit_wait_at_calls(&mut self, must_wait: Operand, rounds: Register) -> Operand {
        let code = &mut self.code;
        let is_elsewhere = code.compare(In(self.kind), Relation::Lt, Immediate(AT_A_CALL));
        let is_at_a_call = code.value(Op::Bits(BitOp::Not, Pred), &[is_elsewhere]);
        let is_held = code.logic(Logic::And, Pred, must_wait, is_at_a_call);
        let any_is = code.value(Op::Warp(WarpOp::Vote(Vote::Any), Pred), &[is_held, ALL_LANES]);
        let is_patient = code.compare(In(rounds), Relation::Lt, Immediate(PATIENCE));
        let goes_on = code.logic(Logic::And, Pred, any_is, is_patient);
        let add = Op::Integer(IntegerOp::Add { saturate: false }, U32);
        let next = code.value(add, &[In(rounds), Immediate(1)]);
        code.push(Op::Data(DataOp::Selp, U32), &[rounds], &[next, Immediate(0), goes_on]);
        let may_wait = code.logic(Logic::Or, Pred, is_elsewhere, is_patient);
        code.logic(Logic::And, Pred, must_wait, may_wait)
    }

    fn dispatcher(&mut self, has_meetings: bool, rounds: Option<Register>) {
        let [inside, outside] = std::mem::take(&mut self.resumes);
        self.code.place(self.head);
        if has_meetings {
            self.let_lanes_meet(rounds);
        }
        let code = &mut self.code;
        code.push(Op::Control(Control::BranchIndexed(inside)), &[], &[In(self.point)]);
        // LLVM cannot copy the warp's barrier, so the loop keeps this one latch.
        code.place(self.latch);
        code.push(Op::Sync(SyncOp::WarpBarrier), &[], &[ALL_LANES]);
        if outside.is_empty() {
            return code.branch(None, self.head);
        }
        let stays = code.compare(In(self.point), Relation::Lt, Immediate(OUTSIDE));
        code.branch(Some(stays), self.head);
        let subtract = Op::Integer(IntegerOp::Sub { saturate: false }, U32);
        let way_out = code.value(subtract, &[In(self.point), Immediate(OUTSIDE)]);
        code.push(Op::Control(Control::BranchIndexed(outside)), &[], &[way_out]);
    }

    /// Sends the lanes that must go on waiting to the latch, and does what the others waited for.
    fn let_lanes_meet(&mut self, rounds: Option<Register>) {
        let (go, code) = (self.code.label(), &mut self.code);
        code.push(Op::Warp(WarpOp::Activemask, B32), &[self.alive], &[]);
        let key = code.value(Op::Data(DataOp::Pack(2), B64), &[In(self.mask), In(self.kind)]);
        let alike = code.value(Op::Warp(WarpOp::MatchAny, B64), &[key, ALL_LANES]);
        let must_wait = self.misses(In(self.mask), alike);
        let must_wait = rounds.map_or(must_wait, |it| self.limit_wait_at_calls(must_wait, it));
        let code = &mut self.code;
        let waits = code.function.new_register(Pred);
        code.set(waits, must_wait);
        // If all must wait, the masks name too many lanes. The earliest go on, as in lock step.
        let is_stuck = code.value(Op::Warp(WarpOp::Vote(Vote::All), Pred), &[must_wait, ALL_LANES]);
        code.skip_unless(is_stuck, go);
        let earliest =
            code.value(Op::Warp(WarpOp::Redux(Reduction::Min), U32), &[In(self.point), ALL_LANES]);
        let is_later = code.compare(In(self.point), Relation::Ne, earliest);
        code.set(waits, is_later);
        code.place(go);
        code.push(Op::Sync(SyncOp::WarpBarrier), &[], &[ALL_LANES]);
        code.branch(Some(In(waits)), self.latch);
        for (&kind, op) in &self.shared_ops {
            let (next, signature) = (code.label(), op.signature());
            let is_other = code.compare(In(self.kind), Relation::Ne, Immediate(kind));
            code.branch(Some(is_other), next);
            let inputs: Vec<_> =
                self.operands.take(code, signature.inputs).into_iter().map(In).collect();
            let results = self.operands.take(code, signature.results);
            code.push(op.clone(), &results, &inputs);
            code.place(next);
        }
    }
}
