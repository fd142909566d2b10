//! The barriers that the hardware does not have.

mod counted;
mod mbarrier;

use ptx_ir::op::{Space, ThreadsOp};

use super::sync;
use crate::builder::{Builder, Value};

/// `tally` points to the word of shared memory that `bar.red` of the whole block counts in.
pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    op: ThreadsOp,
    x: &[Value<'a>],
    tally: Value<'a>,
) -> Option<Value<'a>> {
    match op {
        ThreadsOp::CountedBarrier(arrival) => counted::emit(b, arrival, x, tally),
        ThreadsOp::UnalignedBarrier(op) => sync::unaligned(b, op, x, tally),
        ThreadsOp::ClearBarriers => {
            counted::clear(b, x[0], tally);
            None
        }
        ThreadsOp::Mbarrier { op, offset, .. } => {
            mbarrier::emit(op, x[0].fit(32).pointer(Space::Shared).offset(offset), &x[1..])
        }
        ThreadsOp::PendingCount => Some(mbarrier::pending_count(x[0])),
    }
}
