//! Rounding in PTX's four modes, and the small adjustments that its modifiers make to a float.
//!
//! LLVM knows only round-to-nearest on AMDGPU. Additions and multiplications switch the hardware's
//! mode inside one piece of assembly. Everything else takes the nearest result, finds on which side
//! of the exact one it lies, and steps to its neighbour if the mode asks for that.

use inkwell::FloatPredicate;
use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Type;
use ptx_ir::op::{Clamp, Rounding};

use crate::builder::Value;
use crate::gpu::Generation;

/// The NaN that NVIDIA's GPUs make, in the type of `like`.
pub(super) fn canonical_nan(like: Value<'_>) -> Value<'_> {
    (like.bits().constant(-1) >> 1).reinterpret(like.ty())
}

/// The bits of a float's significand, with the hidden one.
fn precision(width: u32) -> i64 {
    match width {
        16 => 11,
        32 => 24,
        _ => 53,
    }
}

/// A subnormal becomes a zero of the same sign.
pub(super) fn flush(x: Value<'_>) -> Value<'_> {
    let sign = -1 << (x.width() - 1);
    let exponent = !sign & -1 << (precision(x.width()) - 1);
    (x.bits() & exponent).equals(0).select(x.bits() & sign, x.bits()).reinterpret(x.ty())
}

/// Flushes `x` if `doubled`, which is twice its exact value rounded, shows that to be subnormal.
pub(super) fn flush_if_halved<'a>(x: Value<'a>, doubled: Value<'a>) -> Value<'a> {
    let twice_smallest_normal = 1 << precision(x.width());
    let is_subnormal = doubled.abs().bits().below(twice_smallest_normal);
    is_subnormal.select(x.constant(0.0).apply("copysign", &[x]), x)
}

pub(super) fn flush_if(x: Value<'_>, ftz: bool) -> Value<'_> {
    if ftz { flush(x) } else { x }
}

pub(super) fn clamp(x: Value<'_>, clamp: Option<Clamp>) -> Value<'_> {
    let rectified = || x.apply("maximumnum", &[x.constant(0.0)]);
    match clamp {
        None => x,
        Some(Clamp::Saturate) => rectified().apply("minimumnum", &[x.constant(1.0)]),
        Some(Clamp::Relu) => x.is_nan().select(canonical_nan(x), rectified()),
    }
}

/// `v_add`, `v_mul` or `v_fma` of `f32` or `f64`, in a mode. LLVM would move other arithmetic in
/// between separate switches of the mode, so the three instructions are one piece.
pub(super) fn in_mode<'a>(operation: &str, x: &[Value<'a>], rounding: Rounding) -> Value<'a> {
    let width = x[0].width();
    let mode = match rounding {
        Rounding::Nearest => 0,
        Rounding::Up => 1,
        Rounding::Down => 2,
        Rounding::Zero => 3,
    } << if width == 64 { 2 } else { 0 };
    switched(operation, x, "round", [mode, 0])
}

/// The `f32` sum with subnormal terms and results flushed, whether or not the kernel `flushes_f32`.
pub(super) fn flushed_sum<'a>(x: &[Value<'a>], flushes_f32: bool) -> Value<'a> {
    const KEEPS_ALL: u32 = 0b1111;
    const FLUSHES_F32: u32 = 0b1100;
    switched("add", x, "denorm", [FLUSHES_F32, if flushes_f32 { FLUSHES_F32 } else { KEEPS_ALL }])
}

fn switched<'a>(
    operation: &str,
    x: &[Value<'a>],
    kind: &str,
    [mode, usual]: [u32; 2],
) -> Value<'a> {
    let (b, width) = (x[0].builder, x[0].width());
    // RDNA 3 must wait before it reads a transcendental's result; LLVM omits that for assembly.
    let wait = if b.gpu.generation == Generation::Rdna3 { "s_waitcnt_depctr 0xfff\n" } else { "" };
    let sources: String = (1..=x.len()).map(|number| format!(", ${number}")).collect();
    let text = format!(
        "{wait}s_{kind}_mode {mode}\nv_{operation}_f{width} $0{sources}\ns_{kind}_mode {usual}"
    );
    b.assembly(text, format!("=v{}", ",v".repeat(x.len())), x)
}

/// Whether a mode rounds a number of this sign away from zero.
fn rounds_outwards(negative: Value<'_>, rounding: Rounding) -> Value<'_> {
    match rounding {
        Rounding::Down => negative,
        Rounding::Up => !negative,
        Rounding::Zero | Rounding::Nearest => negative.constant(0),
    }
}

/// Turns the `nearest` result into that of a directed mode, given whether its magnitude is
/// too small or too large.
fn step<'a>(nearest: Value<'a>, small: Value<'a>, large: Value<'a>, mode: Rounding) -> Value<'a> {
    let (bits, width) = (nearest.bits(), nearest.width());
    let outwards = rounds_outwards(bits.less(0), mode);
    (bits + outwards.select(small.fit(width), -large.fit(width))).reinterpret(nearest.ty())
}

/// A float of type `from`, as the `f32` or `f64` of the same value.
pub(super) fn widen(x: Value<'_>, from: Type, to: Type) -> Value<'_> {
    let b = x.builder;
    let x = if from == Type::Bf16 { (x.fit(32) << 16).reinterpret(b.ty(Type::F32)) } else { x };
    x.cast(Opcode::FPExt, b.ty(to))
}

/// An `f32` or `f64`, rounded to a type that is no wider.
pub(super) fn narrow(x: Value<'_>, to: Type, rounding: Rounding) -> Value<'_> {
    let from = if x.width() == 64 { Type::F64 } else { Type::F32 };
    let nearest = match (to, from) {
        (Type::Bf16, Type::F64) => {
            let truncated = narrow(x, Type::F32, Rounding::Zero);
            let inexact = widen(truncated, Type::F32, from).compare_floats(FloatPredicate::ONE, x);
            return narrow(make_odd(truncated, inexact), to, rounding);
        }
        (Type::Bf16, _) => {
            let rounded = (x.bits() + 0x7fff + (x.bits() >> 16 & 1)) >> 16;
            (!x.is_nan()).select(rounded.fit(16), 0x7fff)
        }
        _ => x.cast(Opcode::FPTrunc, x.builder.ty(to)),
    };
    if rounding == Rounding::Nearest || to == from {
        return nearest;
    }
    let (exact, rounded) = (x.abs(), widen(nearest, to, from).abs());
    step(nearest, rounded.less(exact), exact.less(rounded), rounding)
}

/// Marks a truncated float as inexact in its last bit, so that rounding it again to a much
/// narrower type is the same as rounding once.
fn make_odd<'a>(truncated: Value<'a>, inexact: Value<'a>) -> Value<'a> {
    (truncated.bits() | inexact.fit(truncated.width())).reinterpret(truncated.ty())
}

/// An `f32` fused multiply-add that can be rounded again.
pub(super) fn fma_to_odd<'a>(x: &[Value<'a>]) -> Value<'a> {
    let down = in_mode("fma", x, Rounding::Down);
    down.bits().fit(1).select(down, in_mode("fma", x, Rounding::Up))
}

pub(super) fn from_integer(x: Value<'_>, signed: bool, to: Type, rounding: Rounding) -> Value<'_> {
    let (b, width) = (x.builder, x.width());
    let wide = if to == Type::F64 { to } else { Type::F32 };
    let precision = precision(wide.bits());
    // What `f32` cannot hold exactly is beyond the range of `f16` in any case.
    let is_exact = i64::from(width) <= precision || to == Type::F16;
    if is_exact || to == wide && rounding == Rounding::Nearest {
        let opcode = if signed { Opcode::SIToFP } else { Opcode::UIToFP };
        // LLVM 22 takes an integer with few significant bits to be exact in `f16`, however large it
        // is. This step hides the integer from it, and leaves no instruction.
        let converted = x.cast(opcode, b.ty(wide));
        let converted = if width > 16 { converted.apply("canonicalize", &[]) } else { converted };
        return narrow(converted, to, rounding);
    }
    let (magnitude, negative) = if signed { (x.abs(), x.less(0)) } else { (x, b.bool(false)) };
    let dropped = magnitude & x.constant(-1) >> precision >> (magnitude | 1).leading_zeros();
    let truncated = (magnitude - dropped).cast(Opcode::UIToFP, b.ty(wide));
    let (truncated, inexact) = (negative.select(-truncated, truncated), !dropped.equals(0));
    if to == wide {
        return step(truncated, inexact, b.bool(false), rounding);
    }
    narrow(make_odd(truncated, inexact), to, rounding)
}

/// An inexact `f64` quotient or root of `f32` values is never itself one, so it rounds rightly.
fn through_f64<'a>(x: Value<'a>) -> Value<'a> {
    widen(x, Type::F32, Type::F64)
}

pub(super) fn divide<'a>(dividend: Value<'a>, divisor: Value<'a>, mode: Rounding) -> Value<'a> {
    if mode == Rounding::Nearest {
        return dividend / divisor;
    }
    if dividend.width() == 32 {
        return narrow(through_f64(dividend) / through_f64(divisor), Type::F32, mode);
    }
    // The remainder is taken between the significands, where it cannot underflow. Operands that
    // are zero, infinite or NaN make it zero or NaN, and so leave the quotient alone.
    let b = dividend.builder;
    let split = |x: Value<'a>| {
        let exponent = b.intrinsic("amdgcn.frexp.exp.i32.f64", b.int_type(32), &[x]);
        (x.abs().apply("amdgcn.frexp.mant", &[]), exponent)
    };
    let (nearest, (top, top_exponent), (bottom, bottom_exponent)) =
        (dividend / divisor, split(dividend), split(divisor));
    let scaling = [nearest.abs(), bottom_exponent - top_exponent];
    let scaled = b.intrinsic("ldexp.f64.i32", nearest.ty(), &scaling);
    step_by_remainder(nearest, (-scaled).apply("fma", &[bottom, top]), mode)
}

pub(super) fn square_root(x: Value<'_>, mode: Rounding) -> Value<'_> {
    if mode == Rounding::Nearest {
        return x.apply("sqrt", &[]);
    }
    if x.width() == 32 {
        return narrow(through_f64(x).apply("sqrt", &[]), Type::F32, mode);
    }
    // Small values are scaled up, so that the remainder cannot underflow.
    let nearest = x.apply("sqrt", &[]);
    let scale = x.less(2f64.powi(-800)).select(x.constant(2f64.powi(200)), 1.0);
    let root = nearest * scale;
    step_by_remainder(nearest, (-root).apply("fma", &[root, x * scale * scale]), mode)
}

fn step_by_remainder<'a>(nearest: Value<'a>, remainder: Value<'a>, mode: Rounding) -> Value<'a> {
    step(nearest, (-remainder).less(0.0), remainder.less(0.0), mode)
}
