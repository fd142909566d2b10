//! Moves, comparisons, selections and conversions.

use super::arithmetic::{FLOATS, HALVES, INTEGERS, UNTYPED};
use super::body::Decoder;
use super::modifiers::{LOGIC, Modifiers, ROUNDINGS};
use super::operands::{Operands, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::{Clamp, Compare, Convert, DataOp, IntegerOp, Op, Relation, Rounding};
use crate::types::Type::{self, *};

const NUMBERS: &[Type] = &[U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64];

/// Each relation, and what it gives for NaN. Floats take them all, and integers the first six.
pub(super) const RELATIONS: &[(&str, (Relation, bool))] = &[
    ("eq", (Relation::Eq, false)),
    ("ne", (Relation::Ne, false)),
    ("lt", (Relation::Lt, false)),
    ("le", (Relation::Le, false)),
    ("gt", (Relation::Gt, false)),
    ("ge", (Relation::Ge, false)),
    ("equ", (Relation::Eq, true)),
    ("neu", (Relation::Ne, true)),
    ("ltu", (Relation::Lt, true)),
    ("leu", (Relation::Le, true)),
    ("gtu", (Relation::Gt, true)),
    ("geu", (Relation::Ge, true)),
    ("num", (Relation::Always, false)),
    ("nan", (Relation::Never, true)),
];

const UNSIGNED_RELATIONS: &[(&str, Relation)] =
    &[("lo", Relation::Lt), ("ls", Relation::Le), ("hi", Relation::Gt), ("hs", Relation::Ge)];

const INTEGRAL_ROUNDINGS: &[(&str, Rounding)] = &[
    ("rni", Rounding::Nearest),
    ("rzi", Rounding::Zero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

/// The width and signedness of the fields of `cvt.pack`.
const PACKED_FIELDS: &[(&str, (u32, bool))] = &[
    ("u16", (16, false)),
    ("s16", (16, true)),
    ("u8", (8, false)),
    ("s8", (8, true)),
    ("u4", (4, false)),
    ("s4", (4, true)),
    ("u2", (2, false)),
    ("s2", (2, true)),
];

pub(super) fn compare(m: &mut Modifiers<'_>) -> Result<Op> {
    let result =
        if m.opcode == "set" { m.ty(&[&[U16, S16, U32, S32, F32], HALVES])? } else { Pred };
    let ty = m.ty(&[UNTYPED, INTEGERS, FLOATS, HALVES])?;
    let takes_pairs = matches!(result, Pred | U32 | S32) || result == ty;
    if ty.is_packed() && !takes_pairs || result.is_packed() && result != ty {
        return Err(m.refuse(&format!("{result}.{ty}")));
    }
    let is_unsigned = !ty.is_float() && !ty.is_signed();
    let (relation, if_unordered) = match is_unsigned.then(|| m.option(UNSIGNED_RELATIONS)) {
        Some(Some(relation)) => (relation, false),
        _ => m.required(if ty.is_float() { RELATIONS } else { &RELATIONS[..6] })?,
    };
    let is_flushable = |ty: Type| matches!(ty.element(), F16 | F32);
    let ftz = (is_flushable(ty) || result == F16) && m.flag("ftz") && is_flushable(ty);
    Ok(Op::Compare(Compare { relation, if_unordered, ty, ftz, combine: m.option(LOGIC), result }))
}

pub(super) fn select(m: &mut Modifiers<'_>) -> Result<Op> {
    let ty = m.ty(&[UNTYPED, INTEGERS, FLOATS])?;
    if m.opcode == "selp" {
        return Ok(Op::Data(DataOp::Selp, ty));
    }
    let selector = m.ty(&[&[S32, F32]])?;
    Ok(Op::Data(DataOp::Slct { selector, ftz: selector == F32 && m.flag("ftz") }, ty))
}

pub(super) fn convert(m: &mut Modifiers<'_>) -> Result<Op> {
    if m.flag("pack") {
        m.required(&[("sat", ())])?;
        let (bits, signed) = m.required(PACKED_FIELDS)?;
        m.flag("b32");
        return Ok(Op::Integer(IntegerOp::PackSaturated { bits, signed }, m.ty(&[&[S32]])?));
    }
    let to = m.ty(&[NUMBERS, &[F16x2, Bf16x2, Tf32]])?;
    let from = m.ty(&[if NUMBERS.contains(&to) { NUMBERS } else { &[F32] }])?;
    let ties_away = to == Tf32 && m.flag("rna");
    let narrows = to.element().bits() < from.bits() || to == Tf32;
    let has_bf16 = to.element() == Bf16 || from == Bf16;
    let (rounding, integral) = match (from.is_float(), to.is_float()) {
        (false, false) => (None, false),
        _ if ties_away => (None, false),
        (true, false) => (Some(m.required(INTEGRAL_ROUNDINGS)?), true),
        (true, true) if to == from => {
            let rounding = m.option(INTEGRAL_ROUNDINGS);
            (rounding, rounding.is_some())
        }
        (true, true) if !narrows => (has_bf16.then(|| m.option(ROUNDINGS)).flatten(), false),
        (_, true) => {
            // A rounding mode that we lack is no reason to call the text wrong.
            if m.flag("rs") {
                return Err(m.refuse("rs"));
            }
            (Some(m.required(ROUNDINGS)?), false)
        }
    };
    let is_short_float = from == F32 && to.is_float() && narrows;
    let relu = (is_short_float && m.flag("relu")).then_some(Clamp::Relu);
    let may_saturate = match (from.is_float() || to.is_float(), from.is_signed(), to.is_signed()) {
        (true, ..) => !has_bf16 && NUMBERS.contains(&to),
        // Between integers, only where some value does not fit.
        (false, true, false) => true,
        (false, false, true) => to.bits() <= from.bits(),
        (false, ..) => narrows,
    };
    Ok(Op::Convert(Convert {
        to,
        from,
        rounding: rounding.unwrap_or(Rounding::Nearest),
        integral,
        ties_away,
        // NVIDIA's GPUs ignore it on the way to `f16`.
        ftz: (from == F32 || to == F32) && m.flag("ftz") && to != F16,
        clamp: relu.or_else(|| (may_saturate && m.flag("sat")).then_some(Clamp::Saturate)),
        satfinite: is_short_float && m.flag("satfinite"),
    }))
}

impl<'a> Decoder<'a, '_> {
    pub fn mov(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let (ty, lanes) = (m.ty(&[&[Pred, B128], UNTYPED, INTEGERS, FLOATS, HALVES])?, m.lanes());
        m.finish()?;
        let [to, from] = operands else { return Err(wrong_count()) };
        let (results, inputs) = (self.vector(to)?, self.vector(from)?);
        let op = match (results.len() as u32, inputs.len() as u32) {
            (1, count @ (2 | 4)) if lanes == 1 && ty.bytes() >= count => DataOp::Pack(count),
            (count @ (2 | 4), 1) if lanes == 1 && ty.bytes() >= count => DataOp::Unpack(count),
            counts if counts == (lanes, lanes) => DataOp::Move(lanes),
            _ => return Err(Fault::malformed("the vector does not fit the type")),
        };
        self.emit_values(Op::Data(op, ty), results, inputs)
    }
}
