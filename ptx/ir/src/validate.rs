//! Checks what a back end relies on. A failure is a bug in the decoder or in a pass.
//!
//! - Every id is in range, and every label is placed exactly once, without a guard.
//! - Operands match their operation's signature in number, and registers in width.
//! - A guard is a predicate.
//! - An access through a variable's name is in that variable's state space.
//! - A call lends one local slot for each parameter, and never calls the kernel.
//! - The kernel has one parameter slot for each parameter in its signature.
//! - A body ends in a return.

use std::ops::Deref;

use crate::diagnostic::{Fault, Result};
use crate::op::{Control, Op, Space};
use crate::program::{Function, Instruction, Label, Operand, Place, Program, Register};
use crate::types::Type;

/// A program that has passed the validator. It cannot be made in any other way, or changed.
#[derive(Debug)]
pub struct Validated(Program);

impl Deref for Validated {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

pub(crate) fn validate(program: Program) -> Result<Validated> {
    let parameters = program.functions.first().map(|kernel| kernel.parameter_count);
    require(parameters == Some(program.kernel.parameters.len()), "the kernel's parameters differ")?;
    for function in &program.functions {
        Checker { program: &program, function }.function()?;
    }
    Ok(Validated(program))
}

fn require(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Fault::internal(format!("invalid IR: {otherwise}"))) }
}

struct Checker<'p> {
    program: &'p Program,
    function: &'p Function,
}

impl Checker<'_> {
    fn function(&self) -> Result<()> {
        let Function { body, label_count, parameter_count, slots, .. } = self.function;
        require(*parameter_count <= slots.len(), "a parameter has no slot")?;
        let mut placed = vec![0; *label_count];
        for instruction in body {
            self.instruction(instruction).map_err(|fault| fault.at(instruction.span))?;
            if let Op::Control(Control::Label(label)) = instruction.op {
                placed[label.0] += 1;
            }
        }
        require(placed.iter().all(|&times| times == 1), "a label is not placed exactly once")?;
        let returns =
            |last: &Instruction| last.guard.is_none() && last.op == Op::Control(Control::Return);
        require(body.last().is_some_and(returns), "the body does not end in a return")
    }

    fn instruction(&self, instruction: &Instruction) -> Result<()> {
        let Instruction { guard, op, results, inputs, .. } = instruction;
        let signature = op.signature();
        let counts = (signature.results.len(), signature.inputs.len());
        require((results.len(), inputs.len()) == counts, "wrong number of operands")?;
        for (result, &ty) in results.iter().zip(&signature.results) {
            result.map_or(Ok(()), |register| self.register(register, ty))?;
        }
        for (&input, &ty) in inputs.iter().zip(&signature.inputs) {
            self.operand(input, ty)?;
        }
        guard.map_or(Ok(()), |guard| self.operand(guard, Type::Pred))?;
        match (op, inputs.first()) {
            (Op::Memory(access), Some(&Operand::Address(place, _))) => {
                require(self.space(place) == Some(access.space), "an access to the wrong space")
            }
            (Op::Control(control), _) => self.control(control, guard.is_some()),
            _ => Ok(()),
        }
    }

    fn control(&self, control: &Control, is_guarded: bool) -> Result<()> {
        let known = |label: &Label| label.0 < self.function.label_count;
        match control {
            Control::Label(label) => require(known(label) && !is_guarded, "a bad label"),
            Control::Branch(label) => require(known(label), "a branch to no label"),
            Control::BranchIndexed(labels) => {
                require(!labels.is_empty() && labels.iter().all(known), "a branch to no label")
            }
            Control::Call(id, lent) => {
                let callee = self.program.functions.get(id.0).filter(|_| id.0 != 0);
                let fits = callee.is_some_and(|callee| callee.parameter_count == lent.len());
                let is_local = |&slot| self.space(Place::Slot(slot)) == Some(Space::Local);
                require(fits && lent.iter().all(is_local), "a call does not fit its callee")
            }
            Control::Return | Control::Exit | Control::System(_) => Ok(()),
        }
    }

    fn operand(&self, operand: Operand, ty: Type) -> Result<()> {
        match operand {
            Operand::Register(register) => self.register(register, ty),
            Operand::Not(register) => {
                require(ty == Type::Pred, "`!` on a number")?;
                self.register(register, ty)
            }
            Operand::Address(place, _) => require(self.space(place).is_some(), "no such variable"),
            Operand::Immediate(_) | Operand::Special(_) => Ok(()),
        }
    }

    fn register(&self, register: Register, ty: Type) -> Result<()> {
        let declared = self.function.registers.get(register.0);
        require(declared.is_some_and(|d| d.bits() == ty.bits()), "a register of the wrong width")
    }

    fn space(&self, place: Place) -> Option<Space> {
        match place {
            Place::Static(id) => self.program.statics.get(id.0).map(|variable| variable.space),
            Place::Slot(id) => self.function.slots.get(id.0).map(|slot| slot.space),
        }
    }
}
