//! Has the kernel clear the shared memory of the barriers that have a count.

use crate::op::{Op, ThreadsOp};
use crate::program::{Instruction, Program};

pub(super) fn set_up(program: &mut Program) {
    let mut all = program.functions.iter().flat_map(|function| &function.body);
    if let Some(barrier) = all.find(|it| matches!(it.op, Op::Threads(ThreadsOp::CountedBarrier(_))))
    {
        let (op, inputs) = (Op::Threads(ThreadsOp::ClearBarriers), vec![barrier.inputs[0]]);
        let clear =
            Instruction { guard: None, op, results: Vec::new(), inputs, span: barrier.span };
        program.functions[0].body.insert(0, clear);
    }
}
