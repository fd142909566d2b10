//! Branches, calls, and the ways in which a thread ends.

use ptx_parser::ast::Operand::{List, Name};
use ptx_parser::ast::{self, Constant, LabelRange};

use super::body::Decoder;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, wrong_count};
use super::scopes::Binding;
use crate::diagnostic::{Fault, Result};
use crate::interface::TRAP_FLAG;
use crate::layout::Layout;
use crate::op::{Control, Op, Space};
use crate::program::{Label, Operand, Place, Register, SlotId};
use crate::types::Type;

impl<'a> Decoder<'a, '_> {
    pub fn transfer(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        m.flag("uni");
        if m.opcode == "brx" {
            m.required(&[("idx", ())])?;
        }
        m.finish()?;
        match (m.opcode, operands) {
            ("bra", [Name(target)]) => self.control(Control::Branch(self.label(target)?)),
            ("brx", [_, Name(table)]) => {
                let labels = self.branch_targets(table)?;
                self.emit(Op::Control(Control::BranchIndexed(labels)), &operands[..1])?;
            }
            ("call", _) => self.call(operands)?,
            ("ret", []) => self.control(Control::Branch(self.epilogue)),
            ("exit", []) => self.control(Control::Exit),
            // ROCm would abort the process on a hardware trap, so the driver is told by a flag.
            ("trap" | "brkpt", []) => {
                let flag = Place::Static(self.globals.variable(TRAP_FLAG)?);
                self.store(flag, Type::U32, Operand::Immediate(1));
                self.control(Control::Exit);
            }
            _ => return Err(wrong_count()),
        }
        Ok(())
    }

    fn branch_targets(&mut self, table: &'a str) -> Result<Vec<Label>> {
        let Some(Binding::BranchTargets(ranges @ [_, ..])) = self.lookup(table)? else {
            return Err(Fault::malformed(format!("`{table}` is not a list of branch targets")));
        };
        let mut labels = Vec::new();
        for &LabelRange { name, count } in ranges {
            let Some(count) = count else {
                labels.push(self.label(name)?);
                continue;
            };
            for number in 0..count.max(1) {
                labels.push(self.label(&format!("{name}{number}"))?);
            }
        }
        Ok(labels)
    }

    fn call(&mut self, operands: Operands<'a>) -> Result<()> {
        let (returns, rest) = match operands {
            [List(returns), rest @ ..] => (&returns[..], rest),
            _ => (&operands[..0], operands),
        };
        let (callee, arguments) = match rest {
            [Name(callee), ..] if self.lookup(callee)?.is_some() => {
                return Err(Fault::unsupported("calls through a pointer are not supported"));
            }
            [Name(callee)] => (callee, &rest[..0]),
            [Name(callee), List(arguments)] => (callee, &arguments[..]),
            _ => return Err(wrong_count()),
        };
        let callee = self.globals.function(callee)?;
        let (mut slots, mut results) = (Vec::new(), Vec::new());
        for syntax in returns {
            let (slot, register) = self.result_slot(syntax)?;
            slots.push(slot);
            results.extend(register.map(|register| (slot, register)));
        }
        for syntax in arguments {
            slots.push(self.argument_slot(syntax)?);
        }
        self.control(Control::Call(callee, slots));
        for (slot, register) in results {
            self.load_slot(slot, register);
        }
        Ok(())
    }

    /// The slot that receives a result, and the register to copy it to afterwards.
    fn result_slot(&mut self, syntax: &'a ast::Operand<'a>) -> Result<(SlotId, Option<Register>)> {
        match self.scalar(syntax)? {
            Value::Known(Operand::Register(register)) => {
                let layout = Layout::scalar(self.function.registers[register.0]);
                Ok((self.new_slot(Space::Local, layout), Some(register)))
            }
            value => Ok((self.lent_slot(value)?, None)),
        }
    }

    /// The slot that holds an argument. A register or a constant is first copied to one.
    fn argument_slot(&mut self, syntax: &'a ast::Operand<'a>) -> Result<SlotId> {
        let value = self.scalar(syntax)?;
        let ty = match value {
            Value::Known(Operand::Register(register)) => self.function.registers[register.0],
            Value::Constant(Constant::Single(_)) => Type::F32,
            Value::Constant(Constant::Double(_)) => {
                return Err(Fault::unsupported("a decimal constant as an argument of a call"));
            }
            Value::Constant(_) => Type::B64,
            _ => return self.lent_slot(value),
        };
        let slot = self.new_slot(Space::Local, Layout::scalar(ty));
        self.store(Place::Slot(slot), ty, self.typed(value, ty, false)?);
        Ok(slot)
    }

    fn lent_slot(&self, value: Value) -> Result<SlotId> {
        match value {
            Value::Known(Operand::Address(place @ Place::Slot(slot), 0))
                if self.space_of(place) == Space::Local =>
            {
                Ok(slot)
            }
            _ => Err(Fault::malformed("a call takes registers, constants and its own `.param`s")),
        }
    }
}
