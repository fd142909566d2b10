//! Barriers with a count of threads, in shared memory. The hardware has one barrier for each block.
//!
//! As on NVIDIA's GPUs, a warp counts as 32 threads however many it has, and one that has exited
//! does not count. Each barrier is a word that one lane of each arriving warp updates. The last
//! to arrive empties it, and writes the result to the mailbox of each warp that waits.

use inkwell::AtomicOrdering::{Acquire, Monotonic, Release};
use ptx_ir::op::{Arrival, BARRIER_STATE_BYTES, Space, Special, SyncOp, Tally};

use crate::builder::{Atomicity, Builder, SyncScope, Value, built};
use crate::emit::warp::{ballot, lane_id};
use crate::emit::{special, sync};
use crate::gpu::WAVE_SIZE;

const BARRIERS: i64 = 16;
const MAILBOXES: i64 = 8 * BARRIERS;
/// A barrier's word has a bit for each waiting warp, then the warps that have arrived, then the
/// threads whose predicate holds.
const ARRIVED: i64 = 32;
const TALLY: i64 = 48;

const RELAXED: Atomicity = Atomicity::Atomic(Monotonic, SyncScope::Workgroup);

pub(super) fn clear<'a>(b: &'a Builder<'a>, state: Value<'a>, tally: Value<'a>) {
    for offset in (0..BARRIER_STATE_BYTES as i64).step_by(16) {
        state.pointer(Space::Shared).offset(offset).store(b.int(128, 0), Atomicity::Plain);
    }
    sync::emit(b, SyncOp::Barrier, &[], tally);
}

/// `tally` is for the hardware's barrier, which serves a count that turns out to be 0.
pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    arrival: Arrival,
    x: &[Value<'a>],
    tally: Value<'a>,
) -> Option<Value<'a>> {
    let [state, number, count] = [x[0], x[1], x[2]].map(|it| it.apply("amdgcn.readfirstlane", &[]));
    let counted = |predicate| arrive(state, number, count, predicate, arrival != Arrival::Arrive);
    let whole = |op| sync::unaligned(b, op, &x[3..], tally).unwrap_or(b.u32(0));
    let is_whole = count.equals(0);
    match arrival {
        Arrival::Arrive => _ = counted(b.bool(false)),
        Arrival::Sync => _ = either(is_whole, || whole(None), || counted(b.bool(false))),
        Arrival::Reduce(op) => {
            let reduced = || match op {
                Tally::Popc => counted(x[3]),
                Tally::Or => !counted(x[3]).equals(0),
                Tally::And => counted(!x[3]).equals(0),
            };
            return Some(either(is_whole, || whole(Some(op)), reduced));
        }
    }
    None
}

/// If the warp `waits`, gives the number of threads for which `predicate` holds.
fn arrive<'a>(
    state: Value<'a>,
    number: Value<'a>,
    count: Value<'a>,
    predicate: Value<'a>,
    waits: bool,
) -> Value<'a> {
    let (b, scope) = (state.builder, SyncScope::Workgroup);
    let word = (state + (number & (BARRIERS - 1)) * 8).pointer(Space::Shared);
    let mailbox = |warp: Value<'a>| (state + warp * 4 + MAILBOXES).pointer(Space::Shared);
    let warp = special::read(b, Special::Warpid, None);
    let own = ballot(predicate).apply("ctpop", &[]).fit(64) << TALLY
        | b.int(64, 1) << ARRIVED
        | b.int(64, waits.into()) << warp.fit(64);
    b.fence(Release, scope);
    b.when(ballot(b.bool(true)).trailing_zeros().equals(lane_id(b)), || {
        let is_full = |word: Value<'a>| {
            !((word >> ARRIVED).fit(16).fit(32) * i64::from(WAVE_SIZE)).below(count)
        };
        let [before] = b.repeat([word.load(own.ty(), RELAXED)], |[seen]| {
            let new = is_full(seen + own).select(own.constant(0), seen + own);
            let found = word.compare_and_swap(seen, new, Monotonic, scope);
            ([found], !found.equals(seen))
        });
        let after = before + own;
        b.when(is_full(after) & !after.fit(32).equals(0), || {
            b.repeat([after.fit(32)], |[waiting]| {
                mailbox(waiting.trailing_zeros()).store((after >> TALLY).fit(32) + 1, RELAXED);
                let rest = waiting & (waiting - 1);
                ([rest], !rest.equals(0))
            });
        });
    });
    b.effect("amdgcn.wave.barrier", &[]);
    if !waits {
        return b.u32(0);
    }
    let [answer] = b.repeat([b.u32(0)], |_| {
        b.effect("amdgcn.s.sleep", &[b.u32(1)]);
        let answer = mailbox(warp).load(warp.ty(), RELAXED).apply("amdgcn.readfirstlane", &[]);
        crate::emit::system::give_up_after_failure(answer.equals(0));
        ([answer], answer.equals(0))
    });
    mailbox(warp).store(b.u32(0), RELAXED);
    b.fence(Acquire, scope);
    answer - 1
}

/// `if condition { yes() } else { no() }`
fn either<'a>(
    condition: Value<'a>,
    yes: impl FnOnce() -> Value<'a>,
    no: impl FnOnce() -> Value<'a>,
) -> Value<'a> {
    let b = condition.builder;
    let (after, otherwise, then) = (b.block(), b.block(), b.block());
    built(b.llvm.build_conditional_branch(condition.int(), then, otherwise));
    let end = |value: Value<'a>| {
        let block = b.llvm.get_insert_block().expect("the builder is inside a function");
        b.continue_in(after);
        (value.raw, block)
    };
    b.llvm.position_at_end(then);
    let yes = end(yes());
    b.llvm.position_at_end(otherwise);
    let no = end(no());
    let phi = built(b.llvm.build_phi(yes.0.get_type(), ""));
    phi.add_incoming(&[(&yes.0, yes.1), (&no.0, no.1)]);
    b.value(phi.as_basic_value())
}
