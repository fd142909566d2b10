//! Makes a thread that waits for others give up once one has failed.
//!
//! NVIDIA's GPUs end the whole grid at a `trap`. Here the others run on, so in a kernel that can
//! fail, a loop polls [`Service::Stop`] if what ends it may come from another thread: from an ordered
//! access, or from any load if the loop has a barrier. A loop that only counts is left alone.
//! That takes in more loops than `spins` does, as one that gets on may still never end.

use std::collections::{BTreeSet, HashMap};

use super::callees::Callees;
use super::code::Code;
use super::flow::{Flow, Loop};
use super::spins::{may_poll, orders_loads};
use crate::op::{Control, MemoryOp, Op, Space, SystemOp};
use crate::program::{Function, Instruction, Program};
use crate::system::Service;

pub(super) fn give_up_waiting(program: &mut Program, callees: &Callees) {
    let Some(stop) = Service::Stop.find(program) else { return };
    for function in &mut program.functions {
        let (headers, body) =
            (waiting_loops(function, callees), std::mem::take(&mut function.body));
        let mut code = Code::new(std::mem::take(function), body[0].span);
        for (index, instruction) in body.into_iter().enumerate() {
            code.span = instruction.span;
            code.function.body.push(instruction);
            if headers.contains(&index) {
                let stops = code.value(Op::Control(Control::System(SystemOp::IsStopping)), &[stop]);
                let exit = code.instruction(Op::Control(Control::Exit));
                code.function.body.push(Instruction { guard: Some(stops), ..exit });
            }
        }
        *function = code.function;
    }
}

/// The places of the labels with which such loops begin; of all labels, if that is too hard to tell.
fn waiting_loops(function: &Function, callees: &Callees) -> BTreeSet<usize> {
    let Some(flow) = &Flow::new(function) else {
        let is_label = |&at: &usize| matches!(function.body[at].op, Op::Control(Control::Label(_)));
        return (0..function.body.len()).filter(is_label).collect();
    };
    let waiting = flow.loops().filter(|it| !flow.effort.is_left() || waits(flow, it, callees));
    waiting.map(|it| flow.blocks[it.blocks.start].range.start).collect()
}

/// Whether a branch in the loop depends on what another thread does meanwhile.
fn waits(flow: &Flow<'_>, of: &Loop, callees: &Callees) -> bool {
    let body = || flow.sites(of.blocks.clone()).map(|it| it.1);
    let calls_ordering =
        |it: &Instruction| it.callee().is_some_and(|it| callees.ordering.contains(&it));
    let any_load = body().any(|it| orders_loads(&it.op) || calls_ordering(it));
    // A call's results, and a debug build's variables, pass through the thread's own memory.
    let own_load = body().any(|it| callees.polls(it));
    let is_source = |it: &Instruction| match it.op {
        Op::Memory(access) if matches!(access.space, Space::Param | Space::Const) => false,
        Op::Memory(access) if access.op == (MemoryOp::Load { read_only: false }) => {
            may_poll(it) || any_load || own_load && access.space != Space::Global
        }
        _ => may_poll(it) || orders_loads(&it.op),
    };
    let (mut readers, mut reached) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for instruction in body() {
        instruction.reads().for_each(|it| readers.entry(it).or_default().push(instruction));
        reached.extend(is_source(instruction).then_some(instruction));
    }
    while let Some(instruction) = reached.pop() {
        if matches!(
            instruction.op,
            Op::Control(Control::Branch(_) | Control::BranchIndexed(_) | Control::Exit)
        ) {
            return true;
        }
        reached.extend(instruction.writes().filter_map(|it| readers.remove(&it)).flatten());
    }
    false
}
