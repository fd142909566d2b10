//! `cvt`, and the instructions that only move or choose values.

use inkwell::FloatPredicate;
use ptx_ir::Type;
use ptx_ir::op::{Clamp, Convert, DataOp, Rounding};

use super::rounding::{self, flush_if};
use crate::builder::{Builder, Value, vector_of};

pub(super) fn data<'a>(
    b: &'a Builder<'a>,
    op: DataOp,
    ty: Type,
    x: &[Value<'a>],
) -> Vec<Value<'a>> {
    match op {
        DataOp::Move(_) => x.to_vec(),
        DataOp::Pack(_) => vec![b.vector(x)],
        DataOp::Unpack(count) => {
            let parts = x[0].reinterpret(vector_of(b.int_type(ty.bits() / count), count));
            (0..count).map(|index| parts.element(index)).collect()
        }
        DataOp::Selp => vec![x[2].select(x[0], x[1])],
        DataOp::Slct { selector: Type::F32, ftz } => {
            vec![flush_if(x[2], ftz).compare_floats(FloatPredicate::OGE, 0.0).select(x[0], x[1])]
        }
        DataOp::Slct { .. } => vec![x[2].less(0).select(x[1], x[0])],
    }
}

pub(super) fn emit<'a>(b: &'a Builder<'a>, convert: Convert, x: &[Value<'a>]) -> Value<'a> {
    let half = Convert { to: convert.to.element(), ..convert };
    match *x {
        [upper, lower] => b.vector(&[scalar(half, lower), scalar(half, upper)]),
        _ => scalar(convert, x[0]),
    }
}

fn scalar(convert: Convert, x: Value<'_>) -> Value<'_> {
    let Convert { to, from, rounding, integral, ftz, clamp, satfinite, .. } = convert;
    if !from.is_float() {
        if !to.is_float() {
            let x = if clamp.is_some() { saturate(x, from, to) } else { x };
            return x.resize(to.bits(), from.is_signed());
        }
        let x =
            if clamp.is_some() { x.min(1, from.is_signed()).max(0, from.is_signed()) } else { x };
        return rounding::from_integer(x, from.is_signed(), to, rounding);
    }
    let wide = if from == Type::F64 || to == Type::F64 { Type::F64 } else { Type::F32 };
    // Rounded to a whole number in these modes, a subnormal gives zero in any case.
    let vanishes = integral && matches!(rounding, Rounding::Nearest | Rounding::Zero);
    let x = rounding::widen(flush_if(x, ftz && from == Type::F32 && !vanishes), from, wide);
    let x = if integral { whole(x, rounding) } else { x };
    if !to.is_float() {
        return to_integer(x, to);
    }
    let x = rounding::clamp(x, clamp);
    // LLVM 22 would merge a product and its conversion into `a * b + 0`, which loses -0.
    let x = if (to, from) == (Type::F16, Type::F32) { x.opaque() } else { x };
    let result = match to {
        Type::Tf32 => to_tf32(x, convert),
        _ if to == wide => x,
        _ => rounding::narrow(x, to, if integral { Rounding::Nearest } else { rounding }),
    };
    let result = if satfinite { finite(result.bits(), convert) } else { result };
    if to == Type::F16 && (satfinite || clamp == Some(Clamp::Relu)) {
        return x.is_nan().select(rounding::canonical_nan(result), result);
    }
    if ftz && from == Type::F64 {
        return rounding::flush_if_halved(result, rounding::narrow(x * 2.0, to, rounding));
    }
    flush_if(result, ftz && from == Type::Bf16 && to == Type::F32)
}

fn whole(x: Value<'_>, rounding: Rounding) -> Value<'_> {
    let name = match rounding {
        Rounding::Nearest => "roundeven",
        Rounding::Zero => "trunc",
        Rounding::Down => "floor",
        Rounding::Up => "ceil",
    };
    x.apply(name, &[])
}

/// Limits an integer to the range of `to`, within its own type.
fn saturate(x: Value<'_>, from: Type, to: Type) -> Value<'_> {
    let range = |ty: Type| {
        let lowest: i128 = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
        (lowest, lowest + (1 << ty.bits()) - 1)
    };
    let (source, target) = (range(from), range(to));
    let (lowest, highest) = (source.0.max(target.0), source.1.min(target.1));
    x.max(lowest as i64, from.is_signed()).min(highest as i64, from.is_signed())
}

/// Saturates. NaN gives zero, or only the top bit where either side has 64 bits.
fn to_integer(x: Value<'_>, to: Type) -> Value<'_> {
    let (b, bits) = (x.builder, to.bits());
    let name = format!("fpto{}i.sat.i{bits}", if to.is_signed() { 's' } else { 'u' });
    let converted = x.apply_as(&name, b.int_type(bits), &[]);
    if bits == 64 || x.width() == 64 {
        return x.is_nan().select(b.int(bits, 1 << (bits - 1)), converted);
    }
    converted
}

/// The bits of an `f32` that keeps ten bits of its fraction.
fn to_tf32(x: Value<'_>, convert: Convert) -> Value<'_> {
    let bits = x.bits();
    let rounded = match convert.rounding {
        _ if convert.ties_away => bits + 0x1000,
        Rounding::Nearest => bits + 0xfff + (bits >> 13 & 1),
        _ => bits,
    };
    let nan = if convert.ties_away { bits } else { rounding::canonical_nan(bits) };
    x.is_nan().select(nan, rounded) & !0x1fff
}

/// Makes an infinity the largest finite value. With `.rna`, NVIDIA's GPUs lower a NaN as well.
fn finite(bits: Value<'_>, convert: Convert) -> Value<'_> {
    let (infinity, ulp) = match convert.to {
        Type::F16 => (0x7c00, 1),
        Type::Bf16 => (0x7f80, 1),
        _ => (0x7f80_0000, 0x2000),
    };
    let tested = if convert.ties_away { bits & infinity } else { bits };
    (tested << 1).equals(infinity << 1).select(bits - ulp, bits)
}
