//! Addresses: as operands, and in `cvta` and `isspacep`.

use ptx_parser::ast;

use super::body::Decoder;
use super::memory::SPACES;
use super::modifiers::Modifiers;
use super::operands::{Operands, Value, not_an_address};
use super::scopes::Binding;
use crate::diagnostic::Result;
use crate::op::{AddressOp, Convert, IntegerOp, Op, Product};
use crate::program::Operand;
use crate::types::Type::{self, B8, B16, B32, S8, S16, S32, S64, U64};

impl<'a> Decoder<'a, '_> {
    /// The base and the byte offset of `a`, `a+4`, `a[1]` or `a[i+1]`.
    pub fn displaced(&mut self, syntax: &'a ast::Operand<'a>) -> Result<(Operand, i64)> {
        let (base, offset) = match syntax {
            &ast::Operand::Offset(name, offset) => (self.named(name, None)?, offset),
            ast::Operand::Element(name, index) => return self.element(name, index),
            _ => (self.scalar(syntax)?, 0),
        };
        match base {
            Value::Constant(address) => {
                Ok((Operand::Immediate(address.integer().ok_or_else(not_an_address)?), offset))
            }
            Value::Known(Operand::Not(_)) | Value::Sink => Err(not_an_address()),
            Value::Known(base) => Ok((base, offset)),
        }
    }

    fn element(&mut self, name: &'a str, index: &'a ast::Operand<'a>) -> Result<(Operand, i64)> {
        let Binding::Memory(place, stride) = self.resolve(name)? else {
            return Err(not_an_address());
        };
        let (array, bytes) = (Operand::Address(place, 0), |n: i64| n.wrapping_mul(stride as i64));
        match self.displaced(index)? {
            (Operand::Immediate(index), more) => {
                Ok((array, bytes(more.wrapping_add(index as i64))))
            }
            (index @ Operand::Register(_), more) => {
                let inputs = vec![self.widened(index)?, Operand::Immediate(stride), array];
                let mad = IntegerOp::Mad { product: Product::Low, saturate: false };
                Ok((self.compute(Op::Integer(mad, U64), inputs), bytes(more)))
            }
            _ => Err(not_an_address()),
        }
    }

    /// `a+4` or `a[i]` as a value.
    pub fn displaced_value(&mut self, syntax: &'a ast::Operand<'a>) -> Result<Operand> {
        match self.displaced(syntax)? {
            (Operand::Address(place, start), offset) => {
                Ok(Operand::Address(place, start.wrapping_add(offset)))
            }
            (base @ Operand::Register(register), offset) => {
                let ty = Type::untyped(self.function.registers[register.0].bits());
                let ty = ty.filter(|ty| ty.bits() <= 64).ok_or_else(not_an_address)?;
                let offset = Operand::Immediate(offset as u64 & u64::MAX >> (64 - ty.bits()));
                let add = Op::Integer(IntegerOp::Add { saturate: false }, ty);
                Ok(self.compute(add, vec![base, offset]))
            }
            _ => Err(not_an_address()),
        }
    }

    /// An integer of any width in 64 bits, with its sign unless its register is declared unsigned.
    pub fn widened(&mut self, operand: Operand) -> Result<Operand> {
        let Operand::Register(register) = operand else { return Ok(operand) };
        match self.function.registers[register.0] {
            from if from.is_float() || from.is_packed() || !(8..=64).contains(&from.bits()) => {
                Err(not_an_address())
            }
            declared => {
                let from = match declared {
                    B8 => S8,
                    B16 => S16,
                    B32 => S32,
                    other => other,
                };
                Ok(self.compute(Op::Convert(Convert::plain(S64, from)), vec![operand]))
            }
        }
    }

    /// `cvta` and `isspacep`.
    pub fn address_op(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        if m.flag("shared::cluster") {
            return Err(m.refuse("shared::cluster"));
        }
        let named = m.required(SPACES)?;
        let opcode = m.opcode;
        let op = match opcode {
            "isspacep" => Op::Address(AddressOp::IsIn, named, U64),
            _ if m.flag("to") => {
                Op::Address(AddressOp::FromGeneric, self.space(named), m.ty(&[&[U64]])?)
            }
            _ => Op::Address(AddressOp::ToGeneric, self.space(named), m.ty(&[&[U64]])?),
        };
        m.finish()?;
        let (results, mut inputs) = self.split(operands, true)?;
        if let ("isspacep", [Value::Known(address)]) = (m.opcode, &mut inputs[..]) {
            *address = self.widened(*address)?;
        }
        self.emit_values(op, results, inputs)
    }
}
