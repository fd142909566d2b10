//! What each function may do to other threads, and a body in which the callees that wait are
//! inlined, so that a lane can be resumed inside them.

use std::collections::{BTreeSet, HashMap};

use super::code::Code;
use super::flow::{Flow, reach};
use super::meetings::member_mask;
use super::spins::{may_poll, orders_loads};
use crate::op::{Control, Op, SystemOp};
use crate::program::{Function, Instruction, Label, Operand, Place, Program, Register, SlotId};

/// How many instructions may be inlined in a program, beyond some for each of its own.
const INLINING_LIMIT: usize = 200_000;
const INLINING_FACTOR: usize = 4;

/// Each set of functions takes in all that call one of them.
pub(super) struct Callees {
    /// Those with an operation at which lanes meet.
    pub meeting: BTreeSet<usize>,
    /// Those that read what another thread may be changing.
    pub polling: BTreeSet<usize>,
    /// Those after which a plain load may see another thread's store.
    pub ordering: BTreeSet<usize>,
    /// Those that meet, or poll in a loop.
    pub waiting: BTreeSet<usize>,
    /// Those that wait, and lead to no recursion among such functions and no stack of their own.
    inlinable: BTreeSet<usize>,
    /// How many more instructions may be inlined.
    allowance: usize,
}

impl Callees {
    pub fn of(Program { functions, .. }: &Program) -> Self {
        let mut callers = vec![Vec::new(); functions.len()];
        for (caller, function) in functions.iter().enumerate() {
            function
                .body
                .iter()
                .filter_map(Instruction::callee)
                .for_each(|it| callers[it].push(caller));
        }
        let with_callers = |test: &dyn Fn(usize) -> bool| {
            reach((0..functions.len()).filter(|&it| test(it)), |it| callers[it].iter().copied())
        };
        let has = |function: usize, test: fn(&Instruction) -> bool| {
            functions[function].body.iter().any(test)
        };
        let has_loop =
            |it: usize| Flow::new(&functions[it]).is_none_or(|flow| flow.loops().next().is_some());
        let meeting = with_callers(&|it| has(it, |it| member_mask(it).is_some()));
        let polling = with_callers(&|it| has(it, may_poll));
        let ordering = with_callers(&|it| has(it, |it| orders_loads(&it.op)));
        let waiting =
            with_callers(&|it| meeting.contains(&it) || polling.contains(&it) && has_loop(it));

        // From the leaves up: a function can be inlined once its calls of waiting ones can.
        let mut open_calls = vec![0; functions.len()];
        waiting.iter().flat_map(|&it| &callers[it]).for_each(|&caller| open_calls[caller] += 1);
        let allocates =
            |it: &Instruction| matches!(it.op, Op::Control(Control::System(SystemOp::Alloca(..))));
        let leaves =
            waiting.iter().copied().filter(|&it| open_calls[it] == 0 && !has(it, allocates));
        let inlinable = reach(Vec::from_iter(leaves), |function| {
            let mut ready = callers[function].clone();
            ready.retain(|&caller| {
                open_calls[caller] -= 1;
                open_calls[caller] == 0 && !has(caller, allocates)
            });
            ready
        });
        let size: usize = functions.iter().map(|it| it.body.len()).sum();
        let allowance = INLINING_LIMIT + INLINING_FACTOR * size;
        Self { meeting, polling, ordering, waiting, inlinable, allowance }
    }

    /// Whether it polls, be it in a callee.
    pub fn polls(&self, instruction: &Instruction) -> bool {
        may_poll(instruction) || instruction.callee().is_some_and(|it| self.polling.contains(&it))
    }

    /// The function, with its waiting callees inlined where that is possible, and in a plain form:
    ///
    /// - Nothing leads back to its first block, and only blocks of their own return or exit.
    /// - What lanes meet at, be it in a callee, has no guard and follows a label.
    pub fn flatten(&mut self, program: &Program, function: usize) -> Function {
        let mut flat = program.functions[function].clone();
        let mut pending = std::mem::take(&mut flat.body);
        let mut code = Code::new(flat, pending[0].span);
        pending.reverse();
        let (exit, end) = (code.label(), code.label());
        // A thread is in one call of a function at a time, so its copies share their memory.
        let mut frames = HashMap::new();
        code.place_new();
        while let Some(mut instruction) = pending.pop() {
            code.span = instruction.span;
            let waiting = instruction.callee().filter(|it| self.waiting.contains(it));
            if waiting.is_some() || member_mask(&instruction).is_some() {
                if let Some(guard) = instruction.guard.take() {
                    let after = code.label();
                    code.skip_unless(guard, after);
                    pending.push(code.instruction(Op::Control(Control::Label(after))));
                }
                code.place_new();
            }
            match (&instruction.op, waiting) {
                (Op::Control(Control::Call(_, lent)), Some(id))
                    if self.inlinable.contains(&id)
                        && program.functions[id].body.len() <= self.allowance =>
                {
                    let (callee, slots) = (&program.functions[id], &mut code.function.slots);
                    self.allowance -= callee.body.len();
                    let frame = *frames.entry(id).or_insert_with(|| {
                        slots.extend(&callee.slots[lent.len()..]);
                        slots.len() + lent.len() - callee.slots.len()
                    });
                    pending.extend(copy(callee, lent, frame, &mut code).into_iter().rev());
                }
                (Op::Control(Control::Return), _) => code.branch(instruction.guard, end),
                (Op::Control(Control::Exit), _) => code.branch(instruction.guard, exit),
                _ => code.function.body.push(instruction),
            }
        }
        for (label, control) in [(exit, Control::Exit), (end, Control::Return)] {
            code.place(label);
            code.push(Op::Control(control), &[], &[]);
        }
        code.function
    }
}

/// The callee's body, with registers, labels and memory of the caller's. Its own slots begin at `frame`.
fn copy(callee: &Function, lent: &[SlotId], frame: usize, code: &mut Code) -> Vec<Instruction> {
    let (end, caller) = (code.label(), &mut code.function);
    let (registers, labels) = (caller.registers.len(), caller.label_count);
    caller.registers.extend(&callee.registers);
    caller.label_count += callee.label_count;
    let register = |it: &mut Register| it.0 += registers;
    let label = |it: &mut Label| it.0 += labels;
    let slot = |it: &mut SlotId| {
        *it = lent.get(it.0).copied().unwrap_or_else(|| SlotId(frame + it.0 - lent.len()));
    };
    let mut body = callee.body.clone();
    for Instruction { guard, op, results, inputs, .. } in &mut body {
        results.iter_mut().flatten().for_each(register);
        for operand in inputs.iter_mut().chain(guard) {
            match operand {
                Operand::Register(it) | Operand::Not(it) => register(it),
                Operand::Address(Place::Slot(it), _) => slot(it),
                _ => {}
            }
        }
        match op {
            Op::Control(Control::Label(it) | Control::Branch(it)) => label(it),
            Op::Control(Control::BranchIndexed(targets)) => targets.iter_mut().for_each(label),
            Op::Control(Control::Call(_, lent)) => lent.iter_mut().for_each(slot),
            Op::Control(Control::Return) => *op = Op::Control(Control::Branch(end)),
            _ => {}
        }
    }
    body.push(code.instruction(Op::Control(Control::Label(end))));
    body
}
