//! Makes a thread that waits for others give up once one has failed.
//!
//! NVIDIA's GPUs end the whole grid at a `trap`. Here the others run on, so in a kernel that can
//! fail, a loop polls [`Service::Stop`] if what ends it may come from another thread: from an ordered
//! access, or from any load if the loop has a barrier. A loop that only counts is left alone.

use std::collections::HashMap;

use super::recursion::callee;
use super::{Service, instruction};
use crate::op::{Control, MemoryOp, Op, Order, Space, SystemOp};
use crate::program::{Function, Instruction, Operand, Program};
use crate::types::Type;

/// How many instructions the pass may look at, as a multiple of a function's own.
const WORK_LIMIT: usize = 32;

pub(super) fn run(program: &mut Program) {
    let Some(stop) = Service::Stop.find(program) else { return };
    let in_callees = || program.functions[1..].iter().flat_map(|function| &function.body);
    let callees = Callees {
        listen: in_callees().any(|it| listens(&it.op)),
        meet: in_callees().any(|it| meets(&it.op)),
    };
    for function in &mut program.functions {
        let mut waiting = waiting_branches(function, callees).into_iter().peekable();
        for (index, branch) in std::mem::take(&mut function.body).into_iter().enumerate() {
            if waiting.next_if_eq(&index).is_some() {
                let (stops, span) = (function.new_register(Type::Pred), branch.span);
                let (guard, op) = (Some(Operand::Register(stops)), Op::Control(Control::Exit));
                function.body.extend([
                    instruction(SystemOp::IsStopping, Some(stops), vec![stop], span),
                    Instruction { guard, op, results: Vec::new(), inputs: Vec::new(), span },
                ]);
            }
            function.body.push(branch);
        }
    }
}

/// What some function other than the kernel does.
#[derive(Clone, Copy)]
struct Callees {
    listen: bool,
    meet: bool,
}

/// Whether its result may be another thread's signal.
fn listens(op: &Op) -> bool {
    match op {
        Op::Memory(access) => access.op != MemoryOp::Store && access.order != Order::Weak,
        _ => meets(op),
    }
}

/// Whether it makes other threads' plain stores visible.
fn meets(op: &Op) -> bool {
    matches!(op, Op::Sync(_) | Op::Threads(_))
}

/// The places of the branches that go back in such loops, in order.
fn waiting_branches(function: &Function, callees: Callees) -> Vec<usize> {
    let (mut labels, mut waiting) = (HashMap::new(), Vec::new());
    let mut budget = WORK_LIMIT * function.body.len();
    for (index, instruction) in function.body.iter().enumerate() {
        match instruction.op {
            Op::Control(Control::Label(label)) => drop(labels.insert(label, index)),
            Op::Control(Control::Branch(label)) => {
                let Some(&start) = labels.get(&label) else { continue };
                budget = budget.saturating_sub(index - start);
                if budget == 0 || waits(&function.body[start..=index], callees) {
                    waiting.push(index);
                }
            }
            _ => {}
        }
    }
    waiting
}

/// Whether a branch in `body` depends on what another thread does meanwhile.
fn waits(body: &[Instruction], callees: Callees) -> bool {
    let calls = body.iter().any(|it| callee(it).is_some());
    let any_load = body.iter().any(|it| meets(&it.op)) || calls && callees.meet;
    // A call's results, and a debug build's variables, pass through the thread's own memory.
    let own_load =
        calls && callees.listen || body.iter().any(|it| listens(&it.op) && !meets(&it.op));
    let is_source = |op: &Op| match op {
        Op::Memory(access) if matches!(access.space, Space::Param | Space::Const) => false,
        Op::Memory(access) if access.op == (MemoryOp::Load { read_only: false }) => {
            listens(op) || any_load || own_load && access.space != Space::Global
        }
        _ => listens(op),
    };
    let register = |operand: &Operand| match *operand {
        Operand::Register(register) | Operand::Not(register) => Some(register),
        _ => None,
    };
    let (mut readers, mut reached) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for instruction in body {
        for input in instruction.inputs.iter().chain(&instruction.guard).filter_map(register) {
            readers.entry(input).or_default().push(instruction);
        }
        reached.extend(is_source(&instruction.op).then_some(instruction));
    }
    while let Some(instruction) = reached.pop() {
        if matches!(
            instruction.op,
            Op::Control(Control::Branch(_) | Control::BranchIndexed(_) | Control::Exit)
        ) {
            return true;
        }
        reached.extend(
            instruction.results.iter().flatten().filter_map(|it| readers.remove(it)).flatten(),
        );
    }
    false
}
