//! Operands, resolved against the types that an operation's signature gives them.

use ptx_parser::ast::{self, Constant};

use super::body::Decoder;
use super::scopes::Binding;
use super::special;
use crate::diagnostic::{Fault, Result};
use crate::op::Op;
use crate::program::{Operand, Register};
use crate::types::Type;

pub(super) type Operands<'a> = &'a [ast::Operand<'a>];

/// What a scalar operand turns out to be, before its type is known.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Constant(Constant),
    Known(Operand),
    Sink,
}

pub(super) fn wrong_count() -> Fault {
    Fault::malformed("wrong number of operands")
}

impl<'a> Decoder<'a, '_> {
    /// Appends `op`, whose results are the first operand, if it has any, and whose inputs the rest.
    pub fn emit(&mut self, op: Op, operands: Operands<'a>) -> Result<()> {
        let (results, inputs) = self.split(operands, !op.signature().results.is_empty())?;
        self.emit_values(op, results, inputs)
    }

    /// The destinations (`d` or `d|p`) and the scalar sources.
    pub fn split(
        &mut self,
        operands: Operands<'a>,
        has_results: bool,
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let (results, inputs) = match operands {
            _ if !has_results => (&operands[..0], operands),
            [ast::Operand::Pair(pair), inputs @ ..] => (&pair[..], inputs),
            _ => operands.split_at_checked(1).ok_or_else(wrong_count)?,
        };
        Ok((self.scalars(results)?, self.scalars(inputs)?))
    }

    /// Appends `op`. A second result that is a predicate may be left out.
    pub fn emit_values(
        &mut self,
        op: Op,
        mut results: Vec<Value>,
        inputs: Vec<Value>,
    ) -> Result<()> {
        let (signature, wider) = (op.signature(), op.allows_wider_registers());
        if let ([_], [_, Type::Pred]) = (&results[..], &signature.results[..]) {
            results.push(Value::Sink);
        }
        if (results.len(), inputs.len()) != (signature.results.len(), signature.inputs.len()) {
            return Err(wrong_count());
        }
        let results = results.into_iter().zip(signature.results).map(|(value, ty)| match value {
            Value::Sink => Ok(None),
            Value::Known(Operand::Register(id)) => self.check(id, ty, wider).map(|()| Some(id)),
            _ => Err(Fault::malformed("a destination must be a register")),
        });
        let results = results.collect::<Result<_>>()?;
        let inputs = inputs.into_iter().zip(signature.inputs).enumerate();
        let inputs = inputs.map(|(index, (value, ty))| match value {
            // An address may be in a register of any width.
            Value::Known(address) if index == 0 && matches!(op, Op::Memory(_)) => Ok(address),
            _ => self.typed(value, ty, wider),
        });
        let inputs = inputs.collect::<Result<_>>()?;
        self.push(op, results, inputs);
        Ok(())
    }

    pub fn input(
        &mut self,
        syntax: &'a ast::Operand<'a>,
        ty: Type,
        wider: bool,
    ) -> Result<Operand> {
        let value = self.scalar(syntax)?;
        self.typed(value, ty, wider)
    }

    pub fn typed(&self, value: Value, ty: Type, wider: bool) -> Result<Operand> {
        let misfit = || Fault::malformed(format!("an operand is not of type `.{ty}`"));
        match value {
            Value::Constant(value) => ty.encode(value).map(Operand::Immediate).ok_or_else(misfit),
            Value::Known(operand @ Operand::Register(id)) => {
                self.check(id, ty, wider).map(|()| operand)
            }
            Value::Known(operand @ Operand::Not(id)) if ty == Type::Pred => {
                self.check(id, ty, false).map(|()| operand)
            }
            Value::Known(Operand::Not(_)) | Value::Sink => Err(misfit()),
            Value::Known(Operand::Address(..) | Operand::Special(_)) if ty.is_float() => {
                Err(misfit())
            }
            Value::Known(operand) => Ok(operand),
        }
    }

    fn check(&self, register: Register, ty: Type, wider: bool) -> Result<()> {
        let declared = self.function.registers[register.0];
        if declared.bits() == ty.bits() || wider && declared.bits() > ty.bits() {
            return Ok(());
        }
        Err(Fault::malformed(format!("a `.{declared}` register is used as `.{ty}`")))
    }

    fn scalars(&mut self, operands: Operands<'a>) -> Result<Vec<Value>> {
        operands.iter().map(|operand| self.scalar(operand)).collect()
    }

    /// The elements of `{a, b}` or of a vector register; a scalar is a vector of one.
    pub fn vector(&mut self, syntax: &'a ast::Operand<'a>) -> Result<Vec<Value>> {
        if let ast::Operand::Name(name) = syntax
            && let Some(Binding::Registers(first, lanes)) = self.lookup(name)?
        {
            return Ok((0..lanes as usize).map(|lane| register(first, lane)).collect());
        }
        match syntax {
            ast::Operand::Name(name) if special::vector(name).is_some() => {
                special::MEMBERS.into_iter().map(|member| self.named(name, Some(member))).collect()
            }
            ast::Operand::Vector(elements) => self.scalars(elements),
            _ => Ok(vec![self.scalar(syntax)?]),
        }
    }

    pub fn scalar(&mut self, syntax: &'a ast::Operand<'a>) -> Result<Value> {
        match *syntax {
            ast::Operand::Constant(constant) => Ok(Value::Constant(constant)),
            ast::Operand::Sink => Ok(Value::Sink),
            ast::Operand::Name(name) => self.named(name, None),
            ast::Operand::Member(name, member) => self.named(name, Some(member)),
            ast::Operand::Not(name) => match self.named(name, None)? {
                Value::Known(Operand::Register(id)) => Ok(Value::Known(Operand::Not(id))),
                _ => Err(Fault::malformed(format!("`{name}` is not a predicate"))),
            },
            ast::Operand::Offset(..) | ast::Operand::Element(..) => {
                self.displaced_value(syntax).map(Value::Known)
            }
            // Some producers write every value as a vector.
            ast::Operand::Vector(ref elements) if elements.len() == 1 => self.scalar(&elements[0]),
            _ => Err(Fault::malformed("expected a scalar operand")),
        }
    }

    pub fn named(&mut self, name: &'a str, member: Option<&str>) -> Result<Value> {
        if self.lookup(name)?.is_none()
            && let Some(special) = self.special(name, member)?
        {
            return Ok(Value::Known(special));
        }
        let lane = member.map(|member| lane(member).unwrap_or(u32::MAX));
        match (self.resolve(name)?, lane) {
            (Binding::Registers(first, 1), None) => Ok(register(first, 0)),
            (Binding::Registers(first, lanes), Some(lane)) if lanes > 1 && lane < lanes => {
                Ok(register(first, lane as usize))
            }
            (Binding::Memory(place, _), None) => Ok(Value::Known(Operand::Address(place, 0))),
            (Binding::Reference(handle), None) => Ok(Value::Known(handle)),
            (Binding::Function(address), None) => Ok(Value::Constant(Constant::Unsigned(address))),
            _ => Err(Fault::malformed(format!("`{name}` cannot be used in this way"))),
        }
    }
}

/// Which element of a vector a member such as `.x` names.
pub(super) fn lane(member: &str) -> Option<u32> {
    match member {
        "x" | "r" => Some(0),
        "y" | "g" => Some(1),
        "z" | "b" => Some(2),
        "w" | "a" => Some(3),
        _ => None,
    }
}

fn register(first: Register, lane: usize) -> Value {
    Value::Known(Operand::Register(Register(first.0 + lane)))
}

pub(super) fn not_an_address() -> Fault {
    Fault::malformed("expected an address")
}
