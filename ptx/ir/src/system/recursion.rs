//! Checks the stack once in each round of a recursion. A Radeon would overflow into other threads'.

use std::collections::HashSet;

use super::{Failure, STACK_MARGIN, Service, failing, instruction};
use crate::op::SystemOp;
use crate::program::{Instruction, Operand, Program};
use crate::types::Type;

pub(super) fn run(program: &mut Program) {
    let closing = calls_that_close_cycles(program);
    if closing.is_empty() {
        return;
    }
    let [stack, flags @ ..] =
        [Service::Stack, Service::Failure, Service::Stop].map(|it| it.add_to(program));
    let frames: Vec<u64> = (program.functions.iter())
        .map(|it| it.slots[it.parameter_count..].iter().map(|slot| slot.layout.size).sum())
        .collect();
    for (caller, function) in program.functions.iter_mut().enumerate() {
        for call in std::mem::take(&mut function.body) {
            if let Some(callee) = call.callee().filter(|&it| closing.contains(&(caller, it))) {
                let overflows = function.new_register(Type::Pred);
                let op = SystemOp::Overflows(Type::U64, STACK_MARGIN);
                let inputs = vec![stack, Operand::Immediate(frames[callee])];
                function.body.push(instruction(op, Some(overflows), inputs, call.span));
                let guard = Some(Operand::Register(overflows));
                function.body.extend(failing(Failure::StackOverflow, flags, guard, call.span));
            }
            function.body.push(call);
        }
    }
}

/// The callers and callees of the back edges of a depth-first search. Every cycle has one.
fn calls_that_close_cycles(program: &Program) -> HashSet<(usize, usize)> {
    let calls = |function: usize| {
        (function, program.functions[function].body.iter().filter_map(Instruction::callee))
    };
    let (mut seen, mut open) = (HashSet::from([0]), HashSet::from([0]));
    let (mut path, mut closing) = (vec![calls(0)], HashSet::new());
    while let Some((caller, callees)) = path.last_mut() {
        match callees.next() {
            Some(callee) if open.contains(&callee) => drop(closing.insert((*caller, callee))),
            Some(callee) if seen.insert(callee) => {
                open.insert(callee);
                path.push(calls(callee));
            }
            Some(_) => {}
            None => {
                open.remove(caller);
                path.pop();
            }
        }
    }
    closing
}
