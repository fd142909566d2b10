//! Functions of up to three arrays, element by element; and reductions.

use zluda_common::driver::Work;

use crate::launch::{Program, for_real, program};
use crate::view::Blend;
use crate::walk::{Slices, Walk};
use crate::{Array, Kernels, Output, Result, View};

static PROGRAM: Program = program!("pointwise");

/// `apply` in `pointwise.hip` has each formula. The trigonometric functions and erf have only the
/// precision of a float.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are named for their functions")]
#[rustfmt::skip]
pub enum Function {
    Constant, Identity, Add, AddSquare, Subtract, Multiply, Divide, Modulo, Power, Maximum, Minimum,
    Absolute, Ceiling, Floor, Negate, Complement, Reciprocal, SquareRoot, InverseSquareRoot, Exponential, Logarithm,
    Sine, Cosine, Tangent, Erf,
    Equal, Unequal, Greater, GreaterOrEqual, Less, LessOrEqual, And, Or, Not, Select,
    Relu, Tanh, Sigmoid, Elu, Gelu, GeluByTanh, Softplus, Swish,
    ReluGradient, TanhGradient, SigmoidGradient, EluGradient, GeluGradient, GeluByTanhGradient, SoftplusGradient, SwishGradient,
    TanhGradientByResult, SigmoidGradientByResult, EluGradientByResult,
}

/// A function with its settings.
#[derive(Clone, Copy, PartialEq)]
pub struct Formula {
    /// The function.
    pub function: Function,
    /// A constant's value; ReLU's lower and upper limits, and its slope below; or the one coefficient
    /// of ELU, softplus or swish.
    pub parameters: [f64; 3],
    /// Whether a maximum, a minimum or ReLU passes over a NaN.
    pub ignores_nan: bool,
}

impl Formula {
    /// `max(x, 0)`
    pub const RELU: Formula = Formula {
        function: Function::Relu,
        parameters: [0.0, f64::INFINITY, 0.0],
        ignores_nan: false,
    };

    /// Always `value`.
    pub fn constant(value: f64) -> Formula {
        Formula { parameters: [value, 0.0, 0.0], ..Function::Constant.into() }
    }
}

impl From<Function> for Formula {
    fn from(function: Function) -> Formula {
        Formula { function, parameters: [0.0; 3], ignores_nan: false }
    }
}

/// How a slice's elements become one.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are named for their functions")]
#[rustfmt::skip]
pub enum Reducer { Sum, Product, Minimum, Maximum, LargestMagnitude, Mean, Norm1, Norm2, ProductOfNonZeros }

/// A reducer with its settings.
#[derive(Clone, Copy)]
pub struct Reduction {
    /// The reducer.
    pub reducer: Reducer,
    /// Whether a search for an extreme passes over a NaN.
    pub ignores_nan: bool,
    /// The address of a `u32` for each result, which takes the position of its first extreme; or 0.
    pub positions: usize,
}

impl From<Reducer> for Reduction {
    fn from(reducer: Reducer) -> Reduction {
        Reduction { reducer, ignores_nan: false, positions: 0 }
    }
}

#[repr(C)]
struct PointwiseArguments(Walk<4>, [Array; 3], [f64; 3], [f64; 3], Blend, Function, u32);

#[repr(C)]
struct ReductionArguments(Slices<3>, Array, Blend, usize, Reducer, u32);

impl Kernels {
    /// Queues `formula` on `inputs`, each times its factor. An input whose factor is 0 is not read.
    pub fn pointwise(
        &mut self,
        work: &Work,
        formula: impl Into<Formula>,
        inputs: &[(f64, View)],
        output: Output,
    ) -> Result {
        let Formula { function, parameters, ignores_nan } = formula.into();
        let [x, y, z] = [0, 1, 2].map(|index| inputs.get(index).copied().unwrap_or_default());
        let walk = Walk::new(
            &output.view.dims,
            [x.1, y.1, z.1, output.view].map(|it| it.steps()),
            Some(3),
        );
        let name =
            for_real([c"zluda_pointwise_f32", c"zluda_pointwise_f64"], output.view.array.element);
        let (shape, arrays, scales) =
            (walk.shape(), [x, y, z].map(|it| it.1.array), [x.0, y.0, z.0]);
        let arguments = PointwiseArguments(
            walk,
            arrays,
            scales,
            parameters,
            output.into(),
            function,
            ignores_nan.into(),
        );
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }

    /// Queues a copy, which may convert and broadcast. With an alpha of 0 the input is not read.
    pub fn copy(&mut self, work: &Work, input: View, output: Output) -> Result {
        self.pointwise(
            work,
            Function::Identity,
            &[(output.alpha, input)],
            Output { alpha: 1.0, ..output },
        )
    }

    /// Queues a reduction over the dimensions in which the output has a size of 1.
    pub fn reduce(
        &mut self,
        work: &Work,
        reduction: impl Into<Reduction>,
        input: View,
        output: Output,
    ) -> Result {
        let Reduction { reducer, ignores_nan, positions } = reduction.into();
        let result = output.view;
        let arrays =
            [input, result, View { strides: result.dims.packed(), ..result }].map(|it| it.steps());
        let slices = Slices::new(&input.dims, arrays, (positions == 0).then_some(0), |axis| {
            result.dims[axis] == 1
        });
        let (name, shape) = (
            for_real([c"zluda_reduce_f32", c"zluda_reduce_f64"], result.array.element),
            slices.shape(),
        );
        let arguments = ReductionArguments(
            slices,
            input.array,
            output.into(),
            positions,
            reducer,
            ignores_nan.into(),
        );
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }
}
