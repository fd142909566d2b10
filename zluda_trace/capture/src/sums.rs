//! What GEMMs and convolutions share: each output is `alpha * (a sum of products) + beta * old`.
//!
//! Libraries add in different orders, so outputs are compared within a bound on rounding error.
//! The bound is in proportion to an output's *magnitude*: that expression over absolute values.

use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result};

use crate::element::Element;

/// An array in the program's memory.
#[derive(Clone)]
pub struct View {
    pub name: String,
    pub address: u64,
    pub element: Element,
    /// 2 for complex numbers, else 1.
    pub parts: usize,
    pub dimensions: Vec<i64>,
    /// In whole numbers, complex or not.
    pub strides: Vec<i64>,
}

impl View {
    fn step(&self) -> i64 {
        (self.element.size() * self.parts) as i64
    }

    /// The addresses that it spans. Once this has succeeded, no index within it overflows.
    pub fn extent(&self) -> Result<Range<u64>> {
        if self.dimensions.iter().any(|&length| length <= 0) {
            return Ok(0..0);
        }
        let span = || {
            let mut span = self.address..self.address.checked_add_signed(self.step())?;
            for (length, stride) in self.dimensions.iter().zip(&self.strides) {
                let reach = (length - 1).checked_mul(*stride)?.checked_mul(self.step())?;
                let end = if reach < 0 { &mut span.start } else { &mut span.end };
                *end = end.checked_add_signed(reach)?;
            }
            Some(span).filter(|span| span.end <= i64::MAX as u64)
        };
        span().with_context(|| format!("{} is larger than any memory", self.name))
    }

    pub fn address_of(&self, index: &[i64]) -> Option<u64> {
        let mut offset = 0;
        for ((&at, &length), stride) in index.iter().zip(&self.dimensions).zip(&self.strides) {
            offset += (0..length).contains(&at).then(|| at * stride)?;
        }
        self.address.checked_add_signed(offset * self.step())
    }
}

/// Visits every index within `dimensions`, the last fastest.
pub fn each_index(
    dimensions: &[i64],
    mut visit: impl FnMut(&[i64]) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut index = vec![0; dimensions.len()];
    while index.iter().zip(dimensions).all(|(at, length)| at < length) {
        visit(&index)?;
        let Some(axis) = (0..index.len()).rfind(|&it| index[it] + 1 < dimensions[it]) else {
            break;
        };
        index[axis] += 1;
        index[axis + 1..].fill(0);
    }
    ControlFlow::Continue(())
}

/// Is given the indices of the two factors of a term. One that is out of bounds stands for zero.
pub type Visit<'a> = &'a mut dyn FnMut(&[i64], &[i64]) -> ControlFlow<()>;

/// Visits each term of the output at an index.
pub type Terms = Box<dyn Fn(&[i64], Visit<'_>) -> ControlFlow<()>>;

/// The arithmetic of one call.
pub struct Sums {
    /// Two factors and an output. There are several where a batch is a list of pointers.
    pub operands: Vec<[View; 3]>,
    pub terms: Terms,
    /// The most terms in one sum.
    pub length: f64,
    /// Absolute values.
    pub alpha: f64,
    pub beta: f64,
    /// The type in which the call lets the library add.
    pub accumulator: Element,
    /// The relative error with which it lets the library narrow each factor, as to TF32.
    pub narrowing: f64,
    /// The error that is allowed besides, as a share of the largest output. Winograd's method and
    /// the FFT spread one output's rounding over its neighbours.
    pub spread: f64,
}

/// TF32 and f16 keep 10 bits of fraction, and the rest may be cut off.
pub const TF32_NARROWING: f64 = 1.0 / 1024.0;

impl Sums {
    /// How far two right results may lie apart: a share of the magnitude, and a constant.
    pub fn tolerance(&self, output: Element) -> (f64, f64) {
        let worst = 2.0 * (self.length + 3.0);
        // In halves the worst case would allow anything. Independent errors grow as the root.
        let (roundings, underflow) = match self.accumulator {
            Element::F16 => (worst.min(4.0 * (self.length + 3.0).sqrt()), self.length.max(1.0)),
            _ => (worst, 1.0),
        };
        let share = roundings * self.accumulator.roundoff()
            + 2.0 * self.narrowing
            + 2.0 * output.roundoff();
        // Subnormals may be flushed, except in halves.
        let least = if output == Element::F16 { output.ulp(0.0) } else { output.least_normal() };
        (share, least * underflow)
    }
}

/// `|real| + |imaginary|` of the number in `bytes`.
pub fn absolute(element: Element, bytes: &[u8]) -> f64 {
    bytes.chunks(element.size()).map(|part| element.value(element.bits(part)).abs()).sum()
}
