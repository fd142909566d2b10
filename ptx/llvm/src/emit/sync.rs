//! Barriers and fences.
//!
//! The hardware's barrier counts waves and leaves out those that have ended, so it suits blocks of
//! any size and threads that have exited.

use inkwell::{AtomicOrdering, AtomicRMWBinOp};
use ptx_ir::op::{SyncOp, Tally};

use super::memory;
use crate::builder::{Atomicity, Builder, SyncScope, Value};

/// `tally` points to the word of shared memory that `bar.red` counts in.
pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    op: SyncOp,
    x: &[Value<'a>],
    tally: Value<'a>,
) -> Option<Value<'a>> {
    match op {
        SyncOp::Barrier => block_barrier(b),
        SyncOp::BarrierReduce(Tally::Popc) => return Some(count(b, x[0], tally)),
        SyncOp::BarrierReduce(Tally::Or) => return Some(!count(b, x[0], tally).equals(0)),
        SyncOp::BarrierReduce(Tally::And) => return Some(count(b, !x[0], tally).equals(0)),
        SyncOp::WarpBarrier => barrier(b, "amdgcn.wave.barrier", SyncScope::Wavefront),
        SyncOp::Fence(order, scope) => b.fence(memory::ordering(order), memory::sync_scope(scope)),
        // PTX allows any pause from none to twice the time asked for.
        SyncOp::Nanosleep => b.effect("amdgcn.s.sleep", &[b.u32(1)]),
    }
    None
}

fn barrier(b: &Builder<'_>, intrinsic: &str, scope: SyncScope) {
    b.fence_in_step(AtomicOrdering::Release, scope);
    b.effect(intrinsic, &[]);
    b.fence_in_step(AtomicOrdering::Acquire, scope);
}

fn block_barrier(b: &Builder<'_>) {
    barrier(b, "amdgcn.s.barrier", SyncScope::Workgroup);
}

/// A barrier of the block, at which other threads may wait in another part of the code.
pub(super) fn unaligned<'a>(
    b: &'a Builder<'a>,
    op: Option<Tally>,
    x: &[Value<'a>],
    tally: Value<'a>,
) -> Option<Value<'a>> {
    let result = emit(b, SyncOp::block_barrier(op), x, tally);
    b.avoid_scalar_cache(AtomicOrdering::Acquire, SyncScope::Workgroup);
    result
}

/// For how many of the block's threads `predicate` holds. Any thread may have exited, so all of
/// them clear the tally; the last barrier keeps the next clearing away from this reading.
fn count<'a>(b: &'a Builder<'a>, predicate: Value<'a>, tally: Value<'a>) -> Value<'a> {
    let (ordering, scope) = (AtomicOrdering::Monotonic, SyncScope::Workgroup);
    tally.store(b.u32(0), Atomicity::Atomic(ordering, scope));
    block_barrier(b);
    b.when(predicate, || {
        tally.modify(AtomicRMWBinOp::Add, b.u32(1), ordering, scope);
    });
    block_barrier(b);
    let total = tally.load(b.int_type(32), Atomicity::Atomic(ordering, scope));
    block_barrier(b);
    total
}
