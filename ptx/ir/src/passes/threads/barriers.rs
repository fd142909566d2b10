//! What a program's barriers need beyond their own instructions.

use super::flow::Flow;
use super::spins::may_poll;
use crate::op::{Memory, MemoryOp, Op, Space, SyncOp, ThreadsOp};
use crate::program::{Function, Instruction, Program};

/// Makes the barriers unaligned if they may pass on global memory. LLVM sees a store before an aligned
/// barrier only where both are on the way to the load, and another warp may come by another way.
pub(super) fn publish_global_stores(program: &mut Program) {
    let has_barrier = |function: &Function| function.body.iter().any(|it| it.op.is_barrier());
    let [kernel, callees @ ..] = &program.functions[..] else { return };
    if !(callees.iter().any(has_barrier) || has_barrier(kernel) && stores_before_a_barrier(kernel))
    {
        return;
    }
    for Instruction { op, .. } in program.functions.iter_mut().flat_map(|it| &mut it.body) {
        let tally = match *op {
            Op::Sync(SyncOp::Barrier) => None,
            Op::Sync(SyncOp::BarrierReduce(tally)) => Some(tally),
            _ => continue,
        };
        *op = Op::Threads(ThreadsOp::UnalignedBarrier(tally));
    }
}

/// What a thread has seen by polling counts too, as the barrier passes that on.
fn stores_before_a_barrier(function: &Function) -> bool {
    let stores = |it: &Instruction| match it.op {
        Op::Memory(Memory { space: Space::Shared | Space::Local, .. }) => false,
        Op::Memory(Memory { op: MemoryOp::Store | MemoryOp::Atomic(_), .. }) => true,
        _ => may_poll(it) || it.callee().is_some(),
    };
    let Some(flow) = Flow::new(function) else { return true };
    let storing = flow.all().filter(|&block| flow.code(block).iter().any(stores));
    let after = flow.following(storing.flat_map(|it| flow.blocks[it].successors.clone()), |_| true);
    flow.all().any(|block| {
        let is_after = after.contains(&block);
        flow.code(block)
            .iter()
            .skip_while(|it| !is_after && !stores(it))
            .any(|it| it.op.is_barrier())
    })
}

/// Has the kernel clear the shared memory of the barriers that have a count.
pub(super) fn clear_counted(program: &mut Program) {
    let mut all = program.functions.iter().flat_map(|function| &function.body);
    if let Some(barrier) = all.find(|it| matches!(it.op, Op::Threads(ThreadsOp::CountedBarrier(_))))
    {
        let (op, inputs) = (Op::Threads(ThreadsOp::ClearBarriers), vec![barrier.inputs[0]]);
        let clear =
            Instruction { guard: None, op, results: Vec::new(), inputs, span: barrier.span };
        program.functions[0].body.insert(0, clear);
    }
}
