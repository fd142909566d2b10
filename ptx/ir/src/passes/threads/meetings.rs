//! The operations at which lanes meet, and the branches after which they may do so at different
//! instructions, or in different rounds of a loop.
//!
//! A lane that waits for others pairs with the next operation of the same kind that they come to.
//! So a branch matters if lanes on two sides of it can come to one kind first. If the other side
//! came to another kind first, the program would hang, so that branch does not divide the lanes.

use std::collections::BTreeSet;

use super::callees::Callees;
use super::divergence::Divergence;
use super::flow::Flow;
use super::spread::{Axes, LANES, ROWS};
use crate::op::{ACTIVE_LANES, BitOp, Compare, Op, Relation, SyncOp, Vote, WarpOp};
use crate::program::{Instruction, Operand};

pub(super) const ALL_LANES: Operand = Operand::Immediate(u32::MAX as u64);

/// A set of kinds of operation. Those beyond the bits share the last, which only costs speed.
pub(super) type Kinds = u64;

/// The lanes that must be there for an instruction to run, if it waits for any.
pub(super) fn member_mask(Instruction { op, inputs, .. }: &Instruction) -> Option<Operand> {
    match op {
        Op::Warp(WarpOp::Activemask, _) => None,
        Op::Warp(..) | Op::Sync(SyncOp::WarpBarrier) => {
            inputs.last().copied().filter(|&it| it != ACTIVE_LANES)
        }
        _ => (op.is_barrier() || is_aligned(op)).then_some(ALL_LANES),
    }
}

/// Whether PTX has the lanes of a warp come to one and the same instruction.
pub(super) fn is_aligned(op: &Op) -> bool {
    matches!(op, Op::Matrix(_))
}

/// PTX says the same of these, so a branch around one does not divide a warp. But programs do have
/// them in both arms of a branch, and compilers give the loop around one a second way back.
fn is_aligned_barrier(op: &Op) -> bool {
    matches!(op, Op::Sync(SyncOp::Barrier | SyncOp::BarrierReduce(_)))
}

#[derive(Clone, Copy)]
pub(super) struct Meeting<'f> {
    pub instruction: &'f Instruction,
    /// `None` for a call of a function in which lanes meet.
    pub mask: Option<Operand>,
    /// Its own kind or, for a call, every kind.
    pub kinds: Kinds,
    /// Whether no lane gets past it before the whole warp has come to one of its kind.
    pub holds_the_warp: bool,
}

/// For each block of a flattened function, the meeting with which it begins.
pub(super) fn find<'f>(flow: &Flow<'f>, callees: &Callees) -> Vec<Option<Meeting<'f>>> {
    let mut known = Vec::new();
    let of = |block| {
        let instruction = flow.code(block).get(1)?;
        let (op, mask) = (&instruction.op, member_mask(instruction));
        let kinds = match mask {
            None => instruction
                .callee()
                .filter(|it| callees.meeting.contains(it))
                .map(|_| Kinds::MAX)?,
            Some(_) if is_aligned(op) => 0,
            Some(_) => {
                let number = known.iter().position(|&it| it == op).unwrap_or_else(|| {
                    known.push(op);
                    known.len() - 1
                });
                1 << number.min(Kinds::BITS as usize - 1)
            }
        };
        let holds_the_warp =
            mask.and_then(|it| flow.constant(it)).is_some_and(|it| it as u32 == u32::MAX);
        Some(Meeting { instruction, mask, kinds, holds_the_warp })
    };
    flow.all().map(of).collect()
}

/// The meetings that lanes may come to apart.
#[derive(Default)]
pub(super) struct Scattered {
    /// Their blocks, and those of the branches that divide the lanes.
    pub blocks: BTreeSet<usize>,
    pub kinds: Kinds,
}

impl Scattered {
    fn add(&mut self, cause: usize, meetings: Vec<(usize, Meeting<'_>)>) {
        for (block, meeting) in meetings {
            self.blocks.extend([cause, block]);
            self.kinds |= meeting.kinds;
        }
    }
}

pub(super) fn scattered(
    divergence: &Divergence<'_>,
    meetings: &[Option<Meeting<'_>>],
) -> Scattered {
    let flow = divergence.flow;
    let first = first_kinds(flow, meetings);
    let within = |blocks: &mut dyn Iterator<Item = usize>| -> Vec<_> {
        blocks.filter_map(|block| Some((block, meetings[block]?))).collect()
    };
    // PTX has a warp's lanes go round a loop with an aligned operation equally often.
    let is_aligned = |op| is_aligned(op) || is_aligned_barrier(op);
    let aligned =
        flow.loops_with(|it| meetings[it].is_some_and(|it| is_aligned(&it.instruction.op)));
    let leaves_an_aligned_loop = |&branch: &usize| {
        flow.loop_around(branch).is_some_and(|around| {
            aligned[around.blocks.start]
                && flow.blocks[branch].successors.iter().any(|side| !around.blocks.contains(side))
        })
    };
    let mut found = Scattered::default();
    for branch in divergence.branches().filter(|it| !leaves_an_aligned_loop(it)) {
        let (mut on_one_side, mut on_two_sides) = (0, 0);
        for &side in &flow.blocks[branch].successors {
            on_two_sides |= on_one_side & first[side];
            on_one_side |= first[side];
        }
        let (split, axes) = (&divergence.splits[branch], divergence.axes[branch]);
        let mut paired = within(&mut split.apart.iter().copied());
        paired.retain(|(_, meeting)| meeting.kinds & on_two_sides != 0);
        if paired.is_empty() {
            continue;
        }
        let places = split.apart.iter().copied().filter(|&it| meetings[it].is_some());
        let meeting_apart = flow.leading_to(places, |it| split.covers(it));
        let in_rounds = !split.uneven_loops.is_empty();
        let in_arms = !in_rounds
            && flow.blocks[branch].successors.iter().all(|side| meeting_apart.contains(side));
        // Rows are nearly always whole warps, so they count only where each arm has a meeting.
        let axes = if in_arms && axes == ROWS { LANES } else { axes & LANES };
        let is_scattered = |&(block, meeting): &(usize, Meeting<'_>)| {
            let suits = |mask| {
                axes & spanned(divergence, mask) == 0
                    || is_made_for(divergence, mask, branch, block)
            };
            let is_skipped = is_aligned_barrier(&meeting.instruction.op) && !in_arms && !in_rounds;
            axes != 0 && !is_skipped && !meeting.mask.is_some_and(suits)
        };
        if paired.iter().any(is_scattered) {
            found.add(branch, within(&mut split.apart.iter().copied()));
        }
    }
    // LLVM gives such a loop a header of its own choice, and so rounds that we cannot foresee.
    let is_divided = divergence.branches().next().is_some();
    for tangle in flow.loops().filter(|it| it.irreducible && is_divided) {
        found.add(tangle.blocks.start, within(&mut tangle.blocks.clone()));
    }
    found
}

/// For each block, the kinds that a lane can come to from there before the whole warp meets.
fn first_kinds(flow: &Flow<'_>, meetings: &[Option<Meeting<'_>>]) -> Vec<Kinds> {
    let mut first: Vec<_> = meetings.iter().map(|it| it.map_or(0, |it| it.kinds)).collect();
    let mut stale: Vec<_> = flow.all().filter(|&block| first[block] != 0).collect();
    while let Some(block) = stale.pop() {
        for &before in &flow.blocks[block].predecessors {
            if first[block] & !first[before] != 0
                && !meetings[before].is_some_and(|it| it.holds_the_warp)
            {
                first[before] |= first[block];
                stale.push(before);
            }
        }
    }
    first
}

/// The axes along which the lanes of one member mask may differ.
fn spanned(Divergence { flow, spreads, .. }: &Divergence<'_>, mask: Operand) -> Axes {
    if let Some(mask) = flow.constant(mask) {
        let members = (0..32).filter(|lane| mask >> lane & 1 == 1);
        return members.fold(0, |axes, lane| axes | lane ^ mask.trailing_zeros() as Axes);
    }
    // A tile's mask is shifted to its place by the high bits of the lane's number.
    let is_shifted = |(_, it): (usize, &Instruction)| matches!(it.op, Op::Bits(BitOp::Shl, _));
    match spreads.of(mask).axes() & LANES {
        along if along != LANES && flow.definition(flow.original(mask)).is_some_and(is_shifted) => {
            LANES & !along
        }
        _ => LANES,
    }
}

/// Whether the mask that `user` has names only lanes that go the same way at `branch`: it is made
/// of those that are there afterwards, or by a ballot on the branch's own condition.
fn is_made_for(divergence: &Divergence<'_>, mask: Operand, branch: usize, user: usize) -> bool {
    let flow = divergence.flow;
    let Some((block, maker)) = flow.definition(flow.original(mask)) else { return false };
    let is_ballot = matches!(maker.op, Op::Warp(WarpOp::Vote(Vote::Ballot), _));
    let names_lanes =
        is_ballot || matches!(maker.op, Op::Warp(WarpOp::Activemask | WarpOp::MatchAny, _));
    if names_lanes && divergence.splits[branch].covers(block) && !(block..user).contains(&branch) {
        return true;
    }
    // A compiler often repeats the comparison, or its opposite, for the branch.
    let test = |predicate: Operand| {
        let (_, it) = flow.definition(flow.original(Operand::Register(predicate.register()?)))?;
        let op = match it.op {
            Op::Compare(compare) => {
                let relation = match compare.relation {
                    Relation::Ne => Relation::Eq,
                    Relation::Ge => Relation::Lt,
                    Relation::Gt => Relation::Le,
                    other => other,
                };
                Op::Compare(Compare { relation, if_unordered: false, ..compare })
            }
            ref other => other.clone(),
        };
        Some((op, &it.inputs))
    };
    let condition = flow.branch(branch).and_then(|it| test(it.guard?));
    is_ballot && condition.is_some() && condition == test(maker.inputs[0])
}
