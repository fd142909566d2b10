//! The one kernel behind every matrix product and convolution of our own.
//!
//! A caller describes its sums as a [`Contraction`], makes a [`Plan`] of that once, and queues the
//! plan with the [`Operands`] of each call. Sums are made in f32, f64 or i32, and rounded once.

mod arguments;
mod contraction;
mod layout;

use zluda_common::driver::Work;

use self::arguments::Arguments;
pub use self::contraction::{Contraction, Index, Role, Span, Strides};
use self::layout::Launch;
use crate::launch::{Program, program};
use crate::{Array, Element, Kernels, Result};

static PROGRAM: Program = program!("product");

/// What is applied last.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Activation {
    /// Nothing.
    #[default]
    None,
    /// A NaN stays one.
    Relu,
    /// The approximation by tanh. It is only for sums in f32.
    Gelu,
}

/// An alpha or a beta.
#[derive(Clone, Copy)]
pub enum Scalar {
    /// Known now.
    Host(f64),
    /// Read when the kernel runs.
    Device(Array),
}

/// `output = activation(alpha * the sums of a * b + beta * source + bias)`
///
/// An alpha of 0 reads neither factor, and a beta of 0 no source. The source may be the output.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the formula has the fields")]
pub struct Operands {
    pub a: usize,
    pub b: usize,
    pub output: usize,
    pub source: usize,
    pub bias: Array,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub activation: Activation,
}

impl Operands {
    /// The factors and an output that is also the source, with no bias or activation.
    pub fn new([a, b, output]: [usize; 3], alpha: Scalar, beta: Scalar) -> Operands {
        Operands {
            a,
            b,
            output,
            source: output,
            bias: Array::default(),
            alpha,
            beta,
            activation: Activation::None,
        }
    }
}

/// Whether there is a kernel for factors and an output of these types.
pub fn multiplies(input: Element, output: Element) -> bool {
    layout::kernels(input, output).is_some()
}

/// The launches for some contractions. There is one for each, but for those that exceed the kernel's limits.
#[derive(Default)]
pub struct Plan(Vec<Launch>);

impl Plan {
    /// Adds a contraction, of types that the kernel [`multiplies`].
    pub fn add(&mut self, contraction: Contraction) {
        self.add_part(contraction, false, true);
    }

    /// A part of a sum that `continues` adds to the output, and only one that `finishes` activates it.
    fn add_part(&mut self, mut part: Contraction, continues: bool, finishes: bool) {
        part.simplify();
        let Some(index) = part.index_to_split() else {
            return self.0.push(Launch::new(&part, continues, finishes));
        };
        let splits_sum = part.indices[index].role == Role::Sum;
        let [first, mut second] = part.halves(index);
        if splits_sum {
            second.add_to_output();
        }
        self.add_part(first, continues, finishes && !splits_sum);
        self.add_part(second, continues || splits_sum, finishes);
    }
}

impl From<Contraction> for Plan {
    fn from(contraction: Contraction) -> Plan {
        let mut plan = Plan::default();
        plan.add(contraction);
        plan
    }
}

impl Kernels {
    /// Queues `plan`. It allocates nothing, and does not wait.
    pub fn multiply(&mut self, work: &Work, plan: &Plan, operands: &Operands) -> Result {
        for launch in &plan.0 {
            let mut operands = *operands;
            if launch.continues {
                (operands.source, operands.beta) = (operands.output, Scalar::Host(1.0));
                operands.bias = Array::default();
            }
            if !launch.finishes {
                operands.activation = Activation::None;
            }
            let arguments: Arguments = launch.arguments.with(&operands);
            self.launch(work, &PROGRAM, launch.kernel, launch.shape, &arguments)?;
        }
        Ok(())
    }
}
