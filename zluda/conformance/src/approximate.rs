//! Judges an approximate form against the host's `f64` functions, by the error that PTX states.

use std::f64::consts::TAU;

use anyhow::{Result, bail, ensure};

use crate::inputs::Kind;

/// The exact value, or `None` where PTX promises nothing.
type Function = fn(&[f64]) -> Option<f64>;

pub struct Tolerance {
    function: Function,
    absolute: f64,
    relative: f64,
    flushes: bool,
}

impl Tolerance {
    /// `FUNCTION`, then `abs E` or `rel E` or both, where the error may be 2 to the E.
    pub fn parse(text: &str, flushes: bool) -> Result<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        let function: Function = match words[0] {
            "div" => |x| Some(x[0] / x[1]),
            "fast_div" => |x| (-126.0..=126.0).contains(&x[1].abs().log2()).then(|| x[0] / x[1]),
            "rcp" => |x| Some(x[0].recip()),
            "sqrt" => |x| Some(x[0].sqrt()),
            "rsqrt" => |x| Some(x[0].sqrt().recip()),
            "sin" => |x| (x[0].abs() <= TAU || !x[0].is_finite()).then(|| x[0].sin()),
            "cos" => |x| (x[0].abs() <= TAU || !x[0].is_finite()).then(|| x[0].cos()),
            "lg2" => |x| Some(x[0].log2()),
            "ex2" => |x| Some(x[0].exp2()),
            "tanh" => |x| Some(x[0].tanh()),
            other => bail!("`{other}` is not a function"),
        };
        let mut tolerance = Self { function, absolute: 0.0, relative: 0.0, flushes };
        for pair in words[1..].chunks(2) {
            match pair {
                ["abs", exponent] => tolerance.absolute = exponent.parse::<f64>()?.exp2(),
                ["rel", exponent] => tolerance.relative = exponent.parse::<f64>()?.exp2(),
                _ => bail!("expected `abs E` or `rel E`"),
            }
        }
        Ok(tolerance)
    }

    /// The inputs and the result are all of this kind.
    pub fn judge(&self, kind: Kind, cases: &[(Vec<u64>, Vec<u64>)]) -> Result<()> {
        let Kind::Float(format) = kind else { bail!("an approximation's result is one float") };
        let [smallest, normal, largest] = format.limits();
        let flush = |x: f64| if self.flushes && x.abs() < normal { 0f64.copysign(x) } else { x };
        for (inputs, results) in cases {
            let inputs: Vec<_> = inputs.iter().map(|&bits| flush(format.value(bits))).collect();
            let Some(exact) = (self.function)(&inputs) else { continue };
            let result = format.value(results[0]);
            // Among subnormals an error of so many ulps is no longer relative.
            let error = (self.relative * exact.abs().max(normal)).max(self.absolute).max(smallest);
            let is_right = match result.abs() {
                _ if !exact.is_finite() => result == exact || result.is_nan() && exact.is_nan(),
                f64::INFINITY => exact.abs() + error > largest && result * exact > 0.0,
                0.0 if self.flushes && exact.abs() - error < normal => true,
                _ => (result - exact).abs() <= error && flush(result) == result,
            };
            ensure!(is_right, "{inputs:?} gives {result:e}, and the exact value is {exact:e}");
        }
        Ok(())
    }
}
