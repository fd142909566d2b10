//! `call`, of a function or through a pointer.

use ptx_parser::ast::Operand::{List, Name, Sink};
use ptx_parser::ast::{self, Constant};

use super::body::Decoder;
use super::operands::{Operands, Value, wrong_count};
use super::scopes::Binding;
use crate::callable::{Callable, Formal};
use crate::diagnostic::{Fault, Result};
use crate::index::Symbol;
use crate::layout::Layout;
use crate::op::{Compare, Control, Op, Relation, Space};
use crate::program::{Operand, Place, Register, SlotId};
use crate::system::Failure;
use crate::types::Type;

/// What a call gives for a parameter or a result.
#[derive(Clone, Copy)]
pub(super) enum Actual {
    Slot(SlotId),
    /// The first of this many registers in a row.
    Registers(Register, u32),
    Constant(Constant),
    /// A result that is not wanted, or an array of unstated length that is left out.
    Absent,
}

pub(super) struct Site {
    pub returns: Vec<Actual>,
    pub arguments: Vec<Actual>,
}

pub(super) fn misfit(callee: &str) -> Fault {
    Fault::malformed(format!("the call does not fit the parameters of `{callee}`"))
}

impl<'a> Decoder<'a, '_> {
    pub fn call(&mut self, operands: Operands<'a>) -> Result<()> {
        let list = |operands: Operands<'a>| match operands {
            [List(list), rest @ ..] => (&list[..], rest),
            _ => (&operands[..0], operands),
        };
        let (returns, [Name(callee), rest @ ..]) = list(operands) else {
            return Err(wrong_count());
        };
        let (arguments, rest) = list(rest);
        let site = Site { returns: self.actuals(returns)?, arguments: self.actuals(arguments)? };
        if site.returns.iter().any(|it| matches!(it, Actual::Constant(_))) {
            return Err(Fault::malformed("a constant cannot take a result"));
        }
        let index = self.globals.index;
        match (self.lookup(callee)?, rest) {
            (Some(Binding::Registers(pointer, 1)), [Name(targets)]) => {
                if !matches!(self.resolve(targets)?, Binding::CallTargets | Binding::Memory(..)) {
                    let message = format!("`{targets}` is no prototype or table of functions");
                    return Err(Fault::malformed(message));
                }
                self.unguarded(|this| this.call_through(pointer, &site))
            }
            (None, []) => match index.resolve(callee) {
                Some(Symbol::External) => self.unguarded(|this| this.system_call(callee, &site)),
                _ => match self.globals.symbol(callee)? {
                    &Symbol::Function(number)
                        if self.fits(&site, &index.callables[number], false) =>
                    {
                        self.unguarded(|this| this.invoke(number, &site))
                    }
                    Symbol::Function(_) => Err(misfit(callee)),
                    _ => Err(Fault::malformed(format!("`{callee}` is not a `.func`"))),
                },
            },
            _ => Err(Fault::malformed("a call takes a function, or a register and a prototype")),
        }
    }

    fn actuals(&mut self, list: Operands<'a>) -> Result<Vec<Actual>> {
        list.iter().map(|syntax| self.actual(syntax)).collect()
    }

    fn actual(&mut self, syntax: &'a ast::Operand<'a>) -> Result<Actual> {
        match *syntax {
            Sink => return Ok(Actual::Absent),
            Name(name) => {
                if let Some(Binding::Registers(first, lanes)) = self.lookup(name)? {
                    return Ok(Actual::Registers(first, lanes));
                }
            }
            _ => {}
        }
        match self.scalar(syntax)? {
            Value::Constant(constant) => Ok(Actual::Constant(constant)),
            Value::Known(Operand::Register(register)) => Ok(Actual::Registers(register, 1)),
            Value::Known(Operand::Address(place @ Place::Slot(slot), 0))
                if self.space_of(place) == Space::Local =>
            {
                Ok(Actual::Slot(slot))
            }
            _ => Err(Fault::malformed("a call takes registers, constants and its own `.param`s")),
        }
    }

    /// The bytes that `actual` has, where it has a size of its own.
    pub fn size_of(&self, actual: Actual) -> Option<u64> {
        match actual {
            Actual::Slot(slot) => Some(self.function.slots[slot.0].layout.size),
            Actual::Registers(first, lanes) => {
                Some((self.function.registers[first.0].bytes() * lanes).into())
            }
            Actual::Constant(_) | Actual::Absent => None,
        }
    }

    /// Unless it must fit `exactly`, a call may lend more memory than the callee needs.
    fn fits(&self, site: &Site, callee: &Callable, exactly: bool) -> bool {
        let one = |(&actual, formal): (&Actual, &Formal)| match (actual, self.size_of(actual)) {
            (_, Some(size)) => {
                size == formal.size || formal.size == 0 || size > formal.size && !exactly
            }
            (Actual::Constant(constant), _) => {
                formal.size == formal.ty.bytes().into() && formal.ty.encode(constant).is_some()
            }
            _ => true,
        };
        let missing = callee.parameters.get(site.arguments.len()..);
        site.returns.len() == callee.returns.len()
            && matches!(missing, Some([] | [Formal { size: 0, .. }]))
            && site.returns.iter().zip(&callee.returns).all(one)
            && site.arguments.iter().zip(&callee.parameters).all(one)
    }

    /// Calls the function of this number, which the site fits.
    fn invoke(&mut self, number: usize, site: &Site) -> Result<()> {
        let callee = &self.globals.index.callables[number];
        let mut lent = Vec::new();
        for (&actual, formal) in site.returns.iter().zip(&callee.returns) {
            lent.push(self.slot_for(actual, formal));
        }
        let arguments = site.arguments.iter().copied().chain([Actual::Absent]);
        for (actual, formal) in arguments.zip(&callee.parameters) {
            let slot = self.slot_for(actual, formal);
            match actual {
                Actual::Registers(first, lanes) => self.store_registers(slot, first, lanes),
                Actual::Constant(constant) => {
                    let value = self.typed(Value::Constant(constant), formal.ty, false)?;
                    self.store(Place::Slot(slot), 0, formal.ty, value);
                }
                Actual::Slot(_) | Actual::Absent => {}
            }
            lent.push(slot);
        }
        let id = self.globals.function(callee.offset);
        self.control(Control::Call(id, lent.clone()));
        for (&actual, slot) in site.returns.iter().zip(lent) {
            if let Actual::Registers(first, lanes) = actual {
                self.load_registers(slot, first, lanes);
            }
        }
        Ok(())
    }

    fn slot_for(&mut self, actual: Actual, formal: &Formal) -> SlotId {
        if let Actual::Slot(slot) = actual {
            return slot;
        }
        let size = self.size_of(actual).unwrap_or(formal.size);
        self.new_slot(
            Space::Local,
            Layout { size, align: size.next_power_of_two().min(16), stride: 1 },
        )
    }

    /// The prototype adds nothing to what the operands say, and a list of targets only narrows it.
    fn call_through(&mut self, pointer: Register, site: &Site) -> Result<()> {
        let (index, done) = (self.globals.index, self.function.new_label());
        let ty = match self.function.registers[pointer.0].bits() {
            32 => Type::U32,
            64 => Type::U64,
            _ => return Err(Fault::malformed("the address of a function has 32 or 64 bits")),
        };
        for &number in index.pointed_to(self.globals.source) {
            if !self.fits(site, &index.callables[number], true) {
                continue;
            }
            let (is_it, next) = (self.function.new_register(Type::Pred), self.function.new_label());
            let equal = Compare {
                relation: Relation::Eq,
                if_unordered: false,
                ty,
                ftz: false,
                combine: None,
                result: Type::Pred,
            };
            let address = Operand::Immediate(index.callables.address(number));
            self.push(
                Op::Compare(equal),
                vec![Some(is_it), None],
                vec![Operand::Register(pointer), address],
            );
            self.guarded(Operand::Not(is_it), |this| this.control(Control::Branch(next)));
            self.invoke(number, site)?;
            self.control(Control::Branch(done));
            self.control(Control::Label(next));
        }
        self.fail(Failure::WildCall)?;
        self.control(Control::Label(done));
        Ok(())
    }
}
