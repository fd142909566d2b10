//! What each function may do to other threads, and a body in which the callees that wait are
//! inlined, so that a lane can be resumed inside them.

use super::code::Code;
use super::flow::{Flow, closure};
use super::meetings::member_mask;
use super::spins::may_poll;
use crate::op::{Control, Op};
use crate::program::{Function, Instruction, Label, Operand, Place, Program, Register, SlotId};

/// No more is inlined into a body of this many instructions.
const INLINING_LIMIT: usize = 200_000;

/// Each list has an entry for each function, which covers all that it calls.
pub(super) struct Callees {
    calls: Vec<Vec<usize>>,
    /// Whether it has an operation at which lanes meet.
    pub meets: Vec<bool>,
    /// Whether it reads what another thread may be changing.
    pub polls: Vec<bool>,
    /// Whether it polls in a loop.
    pub may_spin: Vec<bool>,
}

pub(super) fn callee(op: &Op) -> Option<usize> {
    match op {
        Op::Control(Control::Call(id, _)) => Some(id.0),
        _ => None,
    }
}

impl Callees {
    pub fn of(Program { functions, .. }: &Program) -> Self {
        let called = |it: &Function| it.body.iter().filter_map(|it| callee(&it.op)).collect();
        let calls: Vec<Vec<_>> = functions.iter().map(called).collect();
        let mut callers = vec![Vec::new(); functions.len()];
        for (caller, called) in calls.iter().enumerate() {
            called.iter().for_each(|&it| callers[it].push(caller));
        }
        let with_callers = |test: &dyn Fn(usize) -> bool| {
            let direct = (0..functions.len()).filter(|&it| test(it));
            closure(functions.len(), direct, |it| callers[it].iter().copied())
        };
        let meets =
            with_callers(&|it| functions[it].body.iter().any(|it| member_mask(it).is_some()));
        let polls = with_callers(&|it| functions[it].body.iter().any(may_poll));
        let may_spin =
            with_callers(&|it| polls[it] && Flow::new(&functions[it]).loops().next().is_some());
        Self { calls, meets, polls, may_spin }
    }

    pub fn may_wait(&self, function: usize) -> bool {
        self.meets[function] || self.may_spin[function]
    }

    fn is_recursive(&self, function: usize) -> bool {
        let called = |it: usize| self.calls[it].iter().copied();
        closure(self.calls.len(), called(function), called)[function]
    }

    /// The function, with its waiting callees inlined where that is possible, and in a plain form:
    ///
    /// - Nothing leads back to its first block, and only blocks of their own return or exit.
    /// - What lanes meet at, be it in a callee, has no guard and follows a label.
    pub fn flatten(&self, program: &Program, function: usize) -> Function {
        let mut flat = program.functions[function].clone();
        let mut pending = std::mem::take(&mut flat.body);
        let mut code = Code::new(flat, pending[0].span);
        pending.reverse();
        let (exit, end) = (code.label(), code.label());
        let mut inlinable = vec![None; self.calls.len()];
        code.place_new();
        while let Some(mut instruction) = pending.pop() {
            code.span = instruction.span;
            let waiting = callee(&instruction.op).filter(|&it| self.may_wait(it));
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
                    if code.function.body.len() + pending.len() < INLINING_LIMIT
                        && *inlinable[id].get_or_insert_with(|| !self.is_recursive(id)) =>
                {
                    pending.extend(copy(&program.functions[id], lent, &mut code).into_iter().rev());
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

/// The callee's body, with registers, labels and memory of the caller's.
fn copy(callee: &Function, lent: &[SlotId], code: &mut Code) -> Vec<Instruction> {
    let (end, caller) = (code.label(), &mut code.function);
    let (registers, labels, slots) =
        (caller.registers.len(), caller.label_count, caller.slots.len());
    caller.registers.extend(&callee.registers);
    caller.label_count += callee.label_count;
    caller.slots.extend(&callee.slots[lent.len()..]);
    let register = |it: &mut Register| it.0 += registers;
    let label = |it: &mut Label| it.0 += labels;
    let slot = |it: &mut SlotId| {
        *it = lent.get(it.0).copied().unwrap_or_else(|| SlotId(slots + it.0 - lent.len()));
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
