//! Operations across a warp, which is one wave.
//!
//! The lanes that a member mask names are taken to run the instruction together, as they do when
//! they reach it by the same branch. Each lane may have its own mask.

use ptx_ir::Type;
use ptx_ir::op::{Reduction, Vote, WarpOp};

use super::{bits, shuffle, special};
use crate::builder::{Builder, Value};
use crate::gpu::WAVE_SIZE;

pub(super) const LAST_LANE: i64 = WAVE_SIZE as i64 - 1;

pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    op: WarpOp,
    ty: Type,
    x: &[Value<'a>],
) -> Vec<Value<'a>> {
    let active = ballot(b.bool(true));
    let members = x.last().map_or(active, |&mask| mask & active);
    match op {
        WarpOp::Activemask => vec![active],
        WarpOp::Shfl(mode) => shuffle::emit(mode, x),
        WarpOp::Vote(vote) => {
            let ayes = ballot(x[0]) & x[1];
            vec![match vote {
                Vote::Ballot => ayes,
                Vote::All => ayes.equals(members),
                Vote::Any => !ayes.equals(0),
                Vote::Uni => ayes.equals(members) | ayes.equals(0),
            }]
        }
        WarpOp::MatchAny => vec![lanes_alike(b, x[0], active) & members],
        WarpOp::MatchAll => {
            let all = (lanes_alike(b, x[0], active) & members).equals(members);
            vec![all.select(members, 0), all]
        }
        WarpOp::Redux(op) => vec![reduce(b, op, ty.is_signed(), x[0], active, members)],
        WarpOp::Elect => {
            let leader = members.trailing_zeros();
            vec![leader, leader.equals(lane_id(b))]
        }
    }
}

pub(super) fn lane_id<'a>(b: &'a Builder<'a>) -> Value<'a> {
    if special::has_whole_rows(b) {
        return special::thread_id(b, 0) & LAST_LANE;
    }
    counted_lane(b) & LAST_LANE
}

/// The same number as a value of its own, which LLVM compares without masking it first.
pub(super) fn counted_lane<'a>(b: &'a Builder<'a>) -> Value<'a> {
    b.intrinsic("amdgcn.mbcnt.lo", b.int_type(32), &[b.u32(u32::MAX), b.u32(0)])
        .at_most(WAVE_SIZE - 1)
}

/// The active lanes in which `predicate` holds.
pub(super) fn ballot(predicate: Value<'_>) -> Value<'_> {
    let b = predicate.builder;
    b.intrinsic(&format!("amdgcn.ballot.i{WAVE_SIZE}"), b.int_type(WAVE_SIZE), &[predicate])
}

/// The active lanes that have this lane's value. The wave goes round once for each distinct value.
fn lanes_alike<'a>(b: &'a Builder<'a>, value: Value<'a>, active: Value<'a>) -> Value<'a> {
    let [_, alike] = b.repeat([active, b.u32(0)], |[waiting, alike]| {
        let matches = value.equals(value.apply("amdgcn.readlane", &[waiting.trailing_zeros()]));
        let group = ballot(matches);
        let waiting = waiting & !group;
        ([waiting, matches.select(group, alike)], !waiting.equals(0))
    });
    alike
}

/// The wave goes round once for each active lane, and each lane folds in those of its members.
fn reduce<'a>(
    b: &'a Builder<'a>,
    op: Reduction,
    signed: bool,
    value: Value<'a>,
    active: Value<'a>,
    members: Value<'a>,
) -> Value<'a> {
    let others = members & !(b.u32(1) << lane_id(b));
    let [_, total] = b.repeat([active, value], |[waiting, total]| {
        let lane = waiting.trailing_zeros();
        let term = value.apply("amdgcn.readlane", &[lane]);
        let folded = match op {
            Reduction::Add => total + term,
            Reduction::Min => total.min(term, signed),
            Reduction::Max => total.max(term, signed),
            Reduction::Logic(op) => bits::logic(op, total, term),
        };
        let waiting = waiting & (waiting - 1);
        ([waiting, (others >> lane).fit(1).select(folded, total)], !waiting.equals(0))
    });
    total
}
