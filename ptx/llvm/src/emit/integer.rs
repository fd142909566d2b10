//! Integer arithmetic.

use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Type;
use ptx_ir::op::{CarryOp, IntegerOp, Product};

use crate::builder::{Builder, Value};
use crate::gpu::Generation;

pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    op: IntegerOp,
    ty: Type,
    x: &[Value<'a>],
) -> Vec<Value<'a>> {
    let signed = ty.is_signed();
    let add = |left: Value<'a>, right, saturate| {
        if saturate { left.apply("sadd.sat", &[right]) } else { left + right }
    };
    let rectify = |value: Value<'a>, relu| if relu { value.max(0, true) } else { value };
    vec![match op {
        IntegerOp::Add { saturate } => add(x[0], x[1], saturate),
        IntegerOp::Sub { saturate: true } => x[0].apply("ssub.sat", &[x[1]]),
        IntegerOp::Sub { saturate: false } => x[0] - x[1],
        IntegerOp::Mul(part) => product(x[0], x[1], part, signed),
        IntegerOp::Mad { product: part, saturate } => {
            add(product(x[0], x[1], part, signed), x[2], saturate)
        }
        IntegerOp::Carry { op, saturate: true, .. } => {
            return vec![saturated_link(op, x), b.bool(false)];
        }
        IntegerOp::Carry { op, carry_in, .. } => {
            return carry_link(b, op, signed, x, x.last().copied().filter(|_| carry_in));
        }
        IntegerOp::Sad => x[0].max(x[1], signed) - x[0].min(x[1], signed) + x[2],
        IntegerOp::Div => divide(x[0], x[1], signed, false),
        IntegerOp::Rem => divide(x[0], x[1], signed, true),
        IntegerOp::Abs => x[0].abs(),
        IntegerOp::Neg => -x[0],
        IntegerOp::Min { relu } => b.each_half(ty, x, |x| rectify(x[0].min(x[1], signed), relu)),
        IntegerOp::Max { relu } => b.each_half(ty, x, |x| rectify(x[0].max(x[1], signed), relu)),
        IntegerOp::Dot { count, first_byte, b_signed } => {
            dot(b, x, count, first_byte, [signed, b_signed])
        }
        IntegerOp::PackSaturated { bits, signed } => pack_saturated(x, bits.into(), signed),
        IntegerOp::Video(video) => super::scalar_video::emit(video, x),
    }]
}

fn product<'a>(left: Value<'a>, right: Value<'a>, part: Product, signed: bool) -> Value<'a> {
    let width = left.width();
    let wide = |bits| {
        let extend = |factor: Value<'a>| factor.fit(bits).resize(2 * width, signed);
        extend(left) * extend(right)
    };
    match part {
        Product::Low => left * right,
        Product::High => (wide(width) >> i64::from(width)).fit(width),
        Product::Wide => wide(width),
        Product::Low24 => wide(24).fit(width),
        Product::High24 => (wide(24) >> 16).fit(width),
    }
}

/// PTX leaves division by zero to the machine, and NVIDIA's gives all ones.
fn divide<'a>(dividend: Value<'a>, divisor: Value<'a>, signed: bool, remainder: bool) -> Value<'a> {
    let opcodes = [[Opcode::UDiv, Opcode::URem], [Opcode::SDiv, Opcode::SRem]]
        .map(|it| it[usize::from(remainder)]);
    let unsigned = |dividend: Value<'a>, divisor: Value<'a>| {
        dividend.binary(opcodes[0], divisor.max(1, false))
    };
    let result = if signed {
        // The GPU divides magnitudes anyway, and they cannot overflow. A constant has shorter ways.
        let source = if remainder { dividend } else { dividend ^ divisor };
        let sign = source.shift_right(i64::from(source.width() - 1), true);
        let is_plain = divisor.is_constant() & !(divisor + 1).below(2);
        let by_constant = dividend.binary(opcodes[1], is_plain.select(divisor, 1));
        is_plain.select(by_constant, (unsigned(dividend.abs(), divisor.abs()) ^ sign) - sign)
    } else {
        unsigned(dividend, divisor)
    };
    (!divisor.equals(0)).select(result, -1)
}

/// The result and the carry flag. As on NVIDIA's GPUs, a subtraction sets the flag when it does not
/// borrow; that shows only in a chain that mixes additions and subtractions.
fn carry_link<'a>(
    b: &'a Builder<'a>,
    op: CarryOp,
    signed: bool,
    x: &[Value<'a>],
    carry_in: Option<Value<'a>>,
) -> Vec<Value<'a>> {
    let subtracts = b.bool(op == CarryOp::Sub);
    let (name, left, right) = match op {
        CarryOp::Add => ("uadd.with.overflow", x[0], x[1]),
        CarryOp::Sub => ("usub.with.overflow", x[0], x[1]),
        CarryOp::Mad(part) => ("uadd.with.overflow", product(x[0], x[1], part, signed), x[2]),
    };
    let pair = b.context.struct_type(&[left.ty(), subtracts.ty()], false).into();
    let step = |left: Value<'a>, right| {
        let outcome = left.apply_as(name, pair, &[right]);
        (outcome.field(0), outcome.field(1))
    };
    // In scalar registers, LLVM 22 loses a carry that does not go straight to the next link.
    let (mut result, mut overflow) = step(left.opaque(), right.opaque());
    if let Some(carry) = carry_in {
        let (next, again) = step(result, (carry ^ subtracts).fit(left.width()));
        (result, overflow) = (next, overflow | again);
    }
    vec![result, overflow ^ subtracts]
}

/// `addc` or `subc`, in the range of `s32`.
fn saturated_link<'a>(op: CarryOp, x: &[Value<'a>]) -> Value<'a> {
    let (left, right, carry) = (x[0], if op == CarryOp::Sub { !x[1] } else { x[1] }, x[2].fit(64));
    saturate(left.resize(64, true) + right.resize(64, true) + carry, 32, true).fit(32)
}

fn dot<'a>(
    b: &'a Builder<'a>,
    x: &[Value<'a>],
    count: u32,
    first_byte: u32,
    signed: [bool; 2],
) -> Value<'a> {
    let (word, wraps) = (x[2].ty(), b.bool(false));
    match b.gpu.generation {
        Generation::Rdna3 | Generation::Rdna4 if count == 4 => {
            let arguments = [b.bool(signed[0]), x[0], b.bool(signed[1]), x[1], x[2], wraps];
            b.intrinsic("amdgcn.sudot4", word, &arguments)
        }
        Generation::Rdna2 if count == 4 && signed[0] == signed[1] => {
            let name = if signed[0] { "amdgcn.sdot4" } else { "amdgcn.udot4" };
            b.intrinsic(name, word, &[x[0], x[1], x[2], wraps])
        }
        _ => {
            let part = |input: usize, index: u32, bits: u32| {
                (x[input] >> i64::from(index * bits)).fit(bits).resize(32, signed[input])
            };
            (0..count)
                .fold(x[2], |sum, i| sum + part(0, i, 32 / count) * part(1, first_byte + i, 8))
        }
    }
}

/// Limits a signed value to the range of a narrower field.
pub(super) fn saturate(value: Value<'_>, bits: i64, signed: bool) -> Value<'_> {
    let lowest = if signed { -(1 << (bits - 1)) } else { 0 };
    value.max(lowest, true).min(lowest + (1 << bits) - 1, true)
}

fn pack_saturated<'a>(x: &[Value<'a>], bits: i64, signed: bool) -> Value<'a> {
    let field = |value| saturate(value, bits, signed) & ((1 << bits) - 1);
    let packed = field(x[0]) << bits | field(x[1]);
    x.get(2).map_or(packed, |&upper| upper << (2 * bits) | packed)
}
