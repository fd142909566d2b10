//! `mbarrier`. The object is one word, which every operation changes by an atomic addition.
//!
//! | Bits | Field |
//! |---|---|
//! | 0 to 20 | The arrivals that are pending |
//! | 21 to 41 | The transactions that are pending, plus 2²⁰, as they can be fewer than none |
//! | 42 to 62 | The arrivals that each phase expects |
//! | 63 | The parity of the phase |
//!
//! The state that an arrival gives is the word as it was before.

use inkwell::AtomicOrdering::{Acquire, Monotonic, Release};
use inkwell::AtomicRMWBinOp::Add;
use ptx_ir::op::MbarrierOp;

use crate::builder::{Atomicity, SyncScope, Value};

const FIELD: i64 = (1 << 21) - 1;
const TRANSACTIONS: i64 = 21;
const EXPECTED: i64 = 42;
const PHASE: i64 = 63;
/// The first two fields when nothing is pending.
const SETTLED: i64 = 1 << 20 << TRANSACTIONS;

const SCOPE: SyncScope = SyncScope::Workgroup;

pub(super) fn emit<'a>(op: MbarrierOp, object: Value<'a>, x: &[Value<'a>]) -> Option<Value<'a>> {
    let first = x[0].fit(64);
    match op {
        MbarrierOp::Init => {
            object.store(first << EXPECTED | first | SETTLED, Atomicity::Atomic(Monotonic, SCOPE));
        }
        MbarrierOp::Arrive { drop } => {
            let dropped = if drop { first << EXPECTED } else { first.constant(0) };
            return Some(change(object, (x[1].fit(64) << TRANSACTIONS) - first - dropped));
        }
        MbarrierOp::CompleteTx => drop(change(object, -(first << TRANSACTIONS))),
        MbarrierOp::Test { parity } => {
            let current = object.load(first.ty(), Atomicity::Atomic(Monotonic, SCOPE)) >> PHASE;
            object.builder.fence(Acquire, SCOPE);
            return Some((current ^ if parity { first } else { first >> PHASE }).fit(1));
        }
    }
    None
}

pub(super) fn pending_count(state: Value<'_>) -> Value<'_> {
    (state & FIELD).fit(32)
}

/// Adds `step`, and begins the next phase if that leaves nothing pending. PTX lets no thread arrive
/// in a phase before one has seen it begin, so the two additions need not be one.
fn change<'a>(object: Value<'a>, step: Value<'a>) -> Value<'a> {
    object.builder.fence(Release, SCOPE);
    let before = object.modify(Add, step, Monotonic, SCOPE);
    let after = before + step;
    object.builder.when((after & ((1 << EXPECTED) - 1)).equals(SETTLED), || {
        object.modify(Add, after >> EXPECTED & FIELD | 1i64 << PHASE, Monotonic, SCOPE);
    });
    before
}
