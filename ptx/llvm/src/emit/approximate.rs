//! The approximate functions, each within the error that PTX states.
//!
//! A Radeon's transcendental instructions flush `f32` subnormals in every mode, which is what
//! `.ftz` asks for. Without it, the operand is scaled out of that range and back.

use std::f64::consts::LOG2_E;

use ptx_ir::op::Approximation;

use super::rounding::{flush, flush_if};
use crate::builder::Value;

/// `by_hand` says that `.ftz` is asked for and ordinary arithmetic does not provide it.
pub(super) fn emit<'a>(
    function: Approximation,
    inputs: &[Value<'a>],
    ftz: bool,
    by_hand: bool,
) -> Value<'a> {
    let inputs = Vec::from_iter(inputs.iter().map(|it| it.unfolded()));
    let x = inputs[0];
    let native = |x: Value<'a>, name: &str| x.apply(&format!("amdgcn.{name}"), &[]);
    let scale_if_subnormal = |x: Value<'a>, scale: f64| {
        x.abs().less(f64::from(f32::MIN_POSITIVE)).select(x.constant(scale), 1.0)
    };
    let is_double = x.width() == 64;
    match function {
        Approximation::Rcp if is_double => upper_word(flush(native(upper_word(flush(x)), "rcp"))),
        Approximation::Rsqrt if is_double && ftz => upper_word(native(upper_word(flush(x)), "rsq")),
        Approximation::Rsqrt if is_double => x.constant(1.0) / x.apply("sqrt", &[]),
        Approximation::Div if ftz => {
            flush_if(flush_if(x, by_hand) * native(inputs[1], "rcp"), by_hand)
        }
        Approximation::Div => {
            let scale = scale_if_subnormal(inputs[1], 2f64.powi(24));
            x * scale * native(inputs[1] * scale, "rcp")
        }
        Approximation::DivFull => flush_if(
            (flush_if(x, by_hand) / flush_if(inputs[1], by_hand)).within_ulps(2.5),
            by_hand,
        ),
        Approximation::Rcp if ftz => native(x, "rcp"),
        Approximation::Rcp => (x.constant(1.0) / x).within_ulps(1.0),
        Approximation::Sqrt if ftz => native(x, "sqrt"),
        Approximation::Sqrt => x.apply("sqrt", &[]).within_ulps(1.0),
        Approximation::Rsqrt if ftz => native(x, "rsq"),
        Approximation::Rsqrt => {
            let scaled = x * scale_if_subnormal(x, 2f64.powi(24));
            native(scaled, "rsq") * scale_if_subnormal(x, 2f64.powi(12))
        }
        Approximation::Sin => flush_if(flush_if(x, by_hand).apply("sin", &[]), by_hand),
        Approximation::Cos => x.apply("cos", &[]),
        Approximation::Lg2 if ftz => native(x, "log"),
        Approximation::Lg2 => x.apply("log2", &[]),
        Approximation::Ex2 if ftz => native(x, "exp2"),
        Approximation::Ex2 => x.apply("exp2", &[]),
        Approximation::Tanh => {
            // Near zero the exponential form cancels, and two terms of the series are enough.
            let (one, series) = (x.constant(1.0), x * (x * x * (-1.0 / 3.0) + 1.0));
            let falling = native(native(x.abs() * (2.0 * LOG2_E), "exp2") + one, "rcp");
            x.abs().less(0.0625).select(series, (one - falling * 2.0).apply("copysign", &[x]))
        }
    }
}

/// The `f64` approximations read and write only the upper 32 bits.
fn upper_word(x: Value<'_>) -> Value<'_> {
    (x.bits() & -1 << 32).reinterpret(x.ty())
}
