//! Floating-point arithmetic. `bf16` is computed in `f32`, which has more than twice its precision,
//! so that sums and products round as if once.

use ptx_ir::Type;
use ptx_ir::op::{Float, FloatClass, FloatOp, Rounding};

use super::approximate;
use super::rounding::{self, canonical_nan, flush_if};
use crate::builder::{Builder, Value};

/// `flushes_f32` says that the hardware flushes subnormals in this kernel.
pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    float: Float,
    inputs: &[Value<'a>],
    flushes_f32: bool,
) -> Value<'a> {
    let Float { op, ty, ftz, clamp, .. } = float;
    let is_basic = matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma);
    if ty == Type::F16x2 && is_basic && !ftz && clamp.is_none() {
        return compute(float, inputs, false);
    }
    b.each_half(ty, inputs, |x| {
        let element = ty.element();
        if element == Type::Bf16 || element == Type::F16 && matches!(op, FloatOp::Approximate(_)) {
            let wide: Vec<_> = x.iter().map(|&x| rounding::widen(x, element, Type::F32)).collect();
            let result = match op {
                FloatOp::Fma => rounding::fma_to_odd(&wide),
                _ => compute(Float { rounding: Some(Rounding::Nearest), ..float }, &wide, ftz),
            };
            return rounding::narrow(rounding::clamp(result, clamp), element, Rounding::Nearest);
        }
        // LLVM removes `x * 1` and `x + 0`, and with them the hardware's flush.
        let may_vanish =
            |x: &Value<'a>| x.known_float().is_some_and(|c| c == 0.0 || c.abs() == 1.0);
        let hardware_flushes = flushes_f32
            && ty == Type::F32
            && (is_basic || matches!(op, FloatOp::Approximate(_)))
            && !x.iter().any(may_vanish);
        rounding::clamp(compute(float, x, ftz && !hardware_flushes), clamp)
    })
}

/// The operation itself; with `flush`, subnormal inputs and results are flushed by hand.
fn compute<'a>(float: Float, x: &[Value<'a>], flush: bool) -> Value<'a> {
    let mode = float.rounding.unwrap_or(Rounding::Nearest);
    let flushed = |f: &Formula<'_, 'a>| if flush { flushing(float.op, x, f) } else { f(x) };
    let may_fuse = |x: Value<'a>| if float.rounding.is_none() { x.fusable() } else { x };
    match (float.op, mode) {
        (FloatOp::Add, Rounding::Nearest) => flushed(&|x| may_fuse(x[0] + x[1])),
        (FloatOp::Sub, Rounding::Nearest) => flushed(&|x| may_fuse(x[0] - x[1])),
        (FloatOp::Mul, Rounding::Nearest) => flushed(&|x| may_fuse(x[0] * x[1])),
        (FloatOp::Fma, Rounding::Nearest) => flushed(&|x| x[0].apply("fma", &x[1..])),
        (FloatOp::Add, _) => flushed(&|x| rounding::in_mode("add", x, mode)),
        (FloatOp::Sub, _) => flushed(&|x| rounding::in_mode("add", &[x[0], -x[1]], mode)),
        (FloatOp::Mul, _) => flushed(&|x| rounding::in_mode("mul", x, mode)),
        (FloatOp::Fma, _) => flushed(&|x| rounding::in_mode("fma", x, mode)),
        (FloatOp::Div, _) => flushed(&|x| rounding::divide(x[0], x[1], mode)),
        (FloatOp::Rcp, _) => flushed(&|x| rounding::divide(x[0].constant(1.0), x[0], mode)),
        (FloatOp::Sqrt, _) => rounding::square_root(flush_if(x[0], flush), mode),
        (FloatOp::Abs, _) => flush_if(x[0], flush).abs(),
        (FloatOp::Neg, _) => -flush_if(x[0], flush),
        (FloatOp::Copysign, _) => x[1].apply("copysign", &[x[0]]),
        (FloatOp::Extreme { max, keep_nan, xorsign_abs }, _) => {
            flush_if(extreme(x[0], x[1], max, keep_nan, xorsign_abs), flush)
        }
        (FloatOp::Testp(class), _) => {
            let b = x[0].builder;
            x[0].apply_as("is.fpclass", b.ty(Type::Pred), &[b.u32(class_mask(class))])
        }
        (FloatOp::Approximate(function), _) => approximate::emit(function, x, float.ftz, flush),
    }
}

type Formula<'f, 'a> = dyn Fn(&[Value<'a>]) -> Value<'a> + 'f;

/// `f` with subnormal inputs and results flushed. NVIDIA's GPUs round a result to full precision
/// before they ask whether it is subnormal, and twice a product or quotient is rounded in that way.
fn flushing<'a>(op: FloatOp, x: &[Value<'a>], f: &Formula<'_, 'a>) -> Value<'a> {
    let mut x: Vec<_> = x.iter().map(|&x| rounding::flush(x)).collect();
    let result = rounding::flush(f(&x));
    if !matches!(op, FloatOp::Mul | FloatOp::Fma | FloatOp::Div) {
        return result;
    }
    x.iter_mut().step_by(2).for_each(|x| *x = *x * 2.0);
    rounding::flush_if_halved(result, f(&x))
}

fn extreme<'a>(
    left: Value<'a>,
    right: Value<'a>,
    max: bool,
    keep_nan: bool,
    xorsign_abs: bool,
) -> Value<'a> {
    let name = if max { "maximumnum" } else { "minimumnum" };
    let chosen = if xorsign_abs {
        let sign = (left.bits() ^ right.bits()).reinterpret(left.ty());
        left.abs().apply(name, &[right.abs()]).apply("copysign", &[sign])
    } else {
        left.apply(name, &[right])
    };
    if keep_nan {
        (left.is_nan() | right.is_nan()).select(canonical_nan(left), chosen)
    } else {
        chosen
    }
}

/// The argument of `llvm.is.fpclass`. PTX counts zero as normal.
fn class_mask(class: FloatClass) -> u32 {
    const NAN: u32 = 0x3;
    const INFINITE: u32 = 0x204;
    const NORMAL: u32 = 0x108;
    const SUBNORMAL: u32 = 0x90;
    const ZERO: u32 = 0x60;
    match class {
        FloatClass::Finite => NORMAL | SUBNORMAL | ZERO,
        FloatClass::Infinite => INFINITE,
        FloatClass::Number => INFINITE | NORMAL | SUBNORMAL | ZERO,
        FloatClass::NotANumber => NAN,
        FloatClass::Normal => NORMAL | ZERO,
        FloatClass::Subnormal => SUBNORMAL,
    }
}
