//! Integer, bit and floating-point arithmetic.

use ptx_parser::ast;

use super::body::Decoder;
use super::modifiers::{LOGIC, Modifiers, ROUNDINGS};
use super::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::*;
use crate::program::Operand;
use crate::types::Type::{self, *};

pub(super) const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
pub(super) const UNTYPED: &[Type] = &[B16, B32, B64];
pub(super) const FLOATS: &[Type] = &[F32, F64];
pub(super) const HALVES: &[Type] = &[F16, F16x2, Bf16, Bf16x2];
const WORDS: &[Type] = &[U32, S32];
const LONG_INTEGERS: &[Type] = &[U32, S32, U64, S64];

const HALF_PRODUCTS: &[(&str, Product)] = &[("lo", Product::Low), ("hi", Product::High)];
const PRODUCTS: &[(&str, Product)] =
    &[("lo", Product::Low), ("hi", Product::High), ("wide", Product::Wide)];
const CLAMP_OR_WRAP: &[(&str, bool)] = &[("clamp", true), ("wrap", false)];

const PERMUTE_MODES: &[(&str, [u16; 4])] = &[
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

const CLASSES: &[(&str, FloatClass)] = &[
    ("finite", FloatClass::Finite),
    ("infinite", FloatClass::Infinite),
    ("number", FloatClass::Number),
    ("notanumber", FloatClass::NotANumber),
    ("normal", FloatClass::Normal),
    ("subnormal", FloatClass::Subnormal),
];

pub(super) fn integer(m: &mut Modifiers<'_>) -> Result<Op> {
    let ty = match m.opcode {
        "add" | "min" | "max" => m.ty(&[INTEGERS, &[U16x2, S16x2]])?,
        "abs" | "neg" => m.ty(&[&[S16, S32, S64]])?,
        "mul24" | "mad24" | "dp4a" | "dp2a" => m.ty(&[WORDS])?,
        _ => m.ty(&[INTEGERS])?,
    };
    let product = |m: &mut Modifiers<'_>| match m.opcode {
        "mul24" | "mad24" => m.required(&[("lo", Product::Low24), ("hi", Product::High24)]),
        _ => m.required(if ty.bits() < 64 { PRODUCTS } else { HALF_PRODUCTS }),
    };
    let op = match m.opcode {
        "add" => IntegerOp::Add { saturate: ty == S32 && m.flag("sat") },
        "sub" => IntegerOp::Sub { saturate: ty == S32 && m.flag("sat") },
        "mul" | "mul24" => IntegerOp::Mul(product(m)?),
        "mad" | "mad24" => {
            let product = product(m)?;
            let may_saturate = ty == S32 && matches!(product, Product::High | Product::High24);
            IntegerOp::Mad { product, saturate: may_saturate && m.flag("sat") }
        }
        "sad" => IntegerOp::Sad,
        "div" => IntegerOp::Div,
        "rem" => IntegerOp::Rem,
        "abs" => IntegerOp::Abs,
        "neg" => IntegerOp::Neg,
        "min" => IntegerOp::Min { relu: matches!(ty, S32 | S16x2) && m.flag("relu") },
        "max" => IntegerOp::Max { relu: matches!(ty, S32 | S16x2) && m.flag("relu") },
        "dp4a" => IntegerOp::Dot { count: 4, first_byte: 0, b_signed: m.ty(&[WORDS])? == S32 },
        "dp2a" => IntegerOp::Dot {
            count: 2,
            first_byte: m.required(&[("lo", 0), ("hi", 2)])?,
            b_signed: m.ty(&[WORDS])? == S32,
        },
        _ => return Err(Fault::misrouted()),
    };
    Ok(Op::Integer(op, ty))
}

pub(super) fn bits(m: &mut Modifiers<'_>) -> Result<Op> {
    let logical: &[&[Type]] = &[UNTYPED, &[Pred]];
    let long: &[&[Type]] = &[&[B32, B64]];
    let word: &[&[Type]] = &[&[B32]];
    let (op, types): (_, &[&[Type]]) = match m.opcode {
        "and" => (BitOp::Logic(Logic::And), logical),
        "or" => (BitOp::Logic(Logic::Or), logical),
        "xor" => (BitOp::Logic(Logic::Xor), logical),
        "not" => (BitOp::Not, logical),
        "cnot" => (BitOp::Cnot, &[UNTYPED]),
        "shl" => (BitOp::Shl, &[UNTYPED]),
        "shr" => (BitOp::Shr, &[UNTYPED, INTEGERS]),
        "shf" => {
            let left = m.required(&[("l", true), ("r", false)])?;
            (BitOp::Shf { left, clamp: m.required(CLAMP_OR_WRAP)? }, word)
        }
        "popc" => (BitOp::Popc, long),
        "clz" => (BitOp::Clz, long),
        "brev" => (BitOp::Brev, long),
        "bfi" => (BitOp::Bfi, long),
        "bfe" => (BitOp::Bfe, &[LONG_INTEGERS]),
        "bfind" => (BitOp::Bfind { shift_amount: m.flag("shiftamt") }, &[LONG_INTEGERS]),
        "fns" => (BitOp::Fns, word),
        "bmsk" => (BitOp::Bmsk { clamp: m.required(CLAMP_OR_WRAP)? }, word),
        "szext" => (BitOp::Szext { clamp: m.required(CLAMP_OR_WRAP)? }, &[WORDS]),
        "prmt" => (BitOp::Prmt(m.option(PERMUTE_MODES)), word),
        _ => return Err(Fault::misrouted()),
    };
    Ok(Op::Bits(op, m.ty(types)?))
}

pub(super) fn float(m: &mut Modifiers<'_>, operand_count: usize) -> Result<Op> {
    let ty = match m.opcode {
        "div" | "rcp" | "sqrt" | "rsqrt" | "copysign" | "testp" | "mad" => m.ty(&[FLOATS])?,
        "sin" | "cos" | "lg2" => m.ty(&[&[F32]])?,
        "ex2" | "tanh" => m.ty(&[&[F32], HALVES])?,
        _ => m.ty(&[FLOATS, HALVES])?,
    };
    let op = float_op(m, ty)?;
    if matches!(op, FloatOp::Extreme { .. }) && operand_count == 4 {
        return Err(Fault::unsupported(format!("`{}` of three values is not supported", m.opcode)));
    }
    let is_basic = matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma);
    if op == FloatOp::Fma && ty.element() == Bf16 && m.option(&ROUNDINGS[1..]).is_some() {
        return Err(Fault::unsupported("`fma` of `.bf16` in a directed rounding is not supported"));
    }
    // NVIDIA's assembler takes this, to no effect.
    if op == FloatOp::Rcp && ty == F64 {
        m.flag("ftz");
    }
    let roundings = if FLOATS.contains(&ty) { ROUNDINGS } else { &ROUNDINGS[..1] };
    let rounding = match op {
        FloatOp::Fma | FloatOp::Div | FloatOp::Rcp | FloatOp::Sqrt => Some(m.required(roundings)?),
        _ if is_basic => m.option(roundings),
        _ => None,
    };
    let clamp = if is_basic && matches!(ty.element(), F16 | F32) && m.flag("sat") {
        Some(Clamp::Saturate)
    } else {
        (op == FloatOp::Fma && HALVES.contains(&ty) && m.flag("relu")).then_some(Clamp::Relu)
    };
    let may_flush = match op {
        FloatOp::Copysign | FloatOp::Testp(_) => false,
        FloatOp::Approximate(_) => true,
        _ => matches!(ty.element(), F16 | F32),
    };
    Ok(Op::Float(Float { op, ty, rounding, ftz: may_flush && m.flag("ftz"), clamp }))
}

fn float_op(m: &mut Modifiers<'_>, ty: Type) -> Result<FloatOp> {
    let approximate =
        |m: &mut Modifiers<'_>, function| m.required(&[("approx", FloatOp::Approximate(function))]);
    let opcode = m.opcode;
    Ok(match opcode {
        "add" => FloatOp::Add,
        "sub" => FloatOp::Sub,
        "mul" => FloatOp::Mul,
        "fma" | "mad" => FloatOp::Fma,
        "abs" => FloatOp::Abs,
        "neg" => FloatOp::Neg,
        "copysign" => FloatOp::Copysign,
        "testp" => FloatOp::Testp(m.required(CLASSES)?),
        "min" | "max" => FloatOp::Extreme {
            max: m.opcode == "max",
            keep_nan: ty != F64 && m.flag("NaN"),
            xorsign_abs: ty != F64 && m.flag("xorsign") && m.required(&[("abs", true)])?,
        },
        "div" if ty == F32 && m.flag("approx") => FloatOp::Approximate(Approximation::Div),
        "div" if ty == F32 && m.flag("full") => FloatOp::Approximate(Approximation::DivFull),
        "div" => FloatOp::Div,
        "rcp" if m.flag("approx") => FloatOp::Approximate(Approximation::Rcp),
        "rcp" => FloatOp::Rcp,
        "sqrt" if ty == F32 && m.flag("approx") => FloatOp::Approximate(Approximation::Sqrt),
        "sqrt" => FloatOp::Sqrt,
        "rsqrt" => approximate(m, Approximation::Rsqrt)?,
        "sin" => approximate(m, Approximation::Sin)?,
        "cos" => approximate(m, Approximation::Cos)?,
        "lg2" => approximate(m, Approximation::Lg2)?,
        "ex2" => approximate(m, Approximation::Ex2)?,
        "tanh" => approximate(m, Approximation::Tanh)?,
        _ => return Err(Fault::misrouted()),
    })
}

impl<'a> Decoder<'a, '_> {
    /// `add.cc`, `addc` and their relatives, with the carry flag made an operand.
    pub fn carry_chain(
        &mut self,
        m: &mut Modifiers<'_>,
        operands: Operands<'a>,
        carry_out: bool,
    ) -> Result<()> {
        let op = match m.opcode {
            "add" | "addc" => CarryOp::Add,
            "sub" | "subc" => CarryOp::Sub,
            _ => CarryOp::Mad(m.required(HALF_PRODUCTS)?),
        };
        let carry_in = m.opcode.ends_with('c');
        let ty = m.ty(&[if carry_out { LONG_INTEGERS } else { INTEGERS }])?;
        let is_high = op == CarryOp::Mad(Product::High);
        if is_high && ty.bits() == 16 {
            return Err(Fault::unsupported("`madc.hi` of 16 bits is not supported"));
        }
        // NVIDIA's assembler takes it with `madc.hi` too, to no effect.
        let saturate = !carry_out && ty == S32 && m.flag("sat") && !matches!(op, CarryOp::Mad(_));
        m.finish()?;
        let (mut results, mut inputs) = self.split(operands, true)?;
        let carry = Value::Known(Operand::Register(self.carry));
        results.push(if carry_out { carry } else { Value::Sink });
        inputs.extend(carry_in.then_some(carry));
        self.emit_values(
            Op::Integer(IntegerOp::Carry { op, carry_in, saturate }, ty),
            results,
            inputs,
        )
    }

    pub fn lop3(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let (combine, ty) = (m.option(&LOGIC[..2]), m.ty(&[&[B32]])?);
        m.finish()?;
        let (operands, predicate) = operands.split_at_checked(5).ok_or_else(wrong_count)?;
        let table = match operands[4] {
            ast::Operand::Constant(table) => table.integer(),
            _ => None,
        };
        let table =
            table.ok_or_else(|| Fault::malformed("the table of `lop3` must be a constant"))?;
        let op = Op::Bits(BitOp::Lop3(table as u8), ty);
        let (results, inputs) = self.split(&operands[..4], true)?;
        let (&[d, p], [q], Some(_)) = (&results[..], predicate, combine) else {
            let is_plain = predicate.is_empty() && combine.is_none();
            return if is_plain {
                self.emit_values(op, results, inputs)
            } else {
                Err(wrong_count())
            };
        };
        // The predicate comes last, as it may be the guard.
        let inputs =
            inputs.into_iter().map(|it| self.typed(it, ty, false)).collect::<Result<_>>()?;
        let bits = Value::Known(self.compute(op, inputs));
        self.emit_values(Op::Data(DataOp::Move(1), ty), vec![d], vec![bits])?;
        let (relation, if_unordered, ftz) = (Relation::Ne, false, false);
        let compare = Compare { relation, if_unordered, ty, ftz, combine, result: Pred };
        let inputs = vec![bits, Value::Known(Operand::Immediate(0)), self.scalar(q)?];
        self.emit_values(Op::Compare(compare), vec![p], inputs)
    }
}
