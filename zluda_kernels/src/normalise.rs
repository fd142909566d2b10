//! Softmax, batch normalisation and local response normalisation, with their gradients.

use std::ffi::CStr;

use zluda_common::driver::Work;

use crate::launch::{Program, Shape, for_real, program};
use crate::view::Blend;
use crate::walk::{Slices, Walk, position_along};
use crate::{Array, Kernels, Output, Result, View};

static PROGRAM: Program = program!("normalise");

/// Softmax over the channels, which are the second dimension.
#[derive(Clone, Copy)]
pub struct Softmax {
    /// Over all later dimensions too.
    pub spans_pixels: bool,
    /// The result is its logarithm.
    pub is_logarithm: bool,
}

/// The arrays of a batch normalisation. Those that a pass does without are left at their default.
#[derive(Clone, Copy, Default)]
pub struct BatchNorm {
    /// The input.
    pub x: View,
    /// For the gradient, the result, if ReLU was applied and it was kept.
    pub y: View,
    /// The result's gradient.
    pub dy: View,
    /// The result, or the input's gradient.
    pub result: Output,
    /// What is added before ReLU, or takes the gradient of that.
    pub addend: View,
    /// Statistics are over the dimensions in which this has a size of 1. The arrays below have its shape.
    pub scale: View,
    /// Added after the scale.
    pub bias: Array,
    /// The mean and the unbiased variance over many batches.
    pub running: [Array; 2],
    /// This batch's mean, and the inverse of its standard deviation.
    pub saved: [Array; 2],
    /// The gradients of the scale and the bias.
    pub gradients: [Output; 2],
    /// Added to the variance.
    pub epsilon: f64,
    /// This batch's share in the running statistics.
    pub momentum: f64,
    /// Whether ReLU follows.
    pub has_relu: bool,
}

/// `y = x * (bias + alpha / size * the sum of squares over size channels) ^ -power`
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the formula has the fields")]
pub struct ResponseNorm {
    pub size: u32,
    pub alpha: f64,
    pub power: f64,
    pub bias: f64,
}

#[repr(C)]
struct SoftmaxArguments(Slices<3>, [Array; 2], Blend, u32);

#[repr(C)]
struct BatchNormArguments(Slices<6>, [Array; 3], Blend, [Array; 7], [Blend; 2], [f64; 2], u32);

#[repr(C)]
struct ResponseNormArguments(Walk<4>, [Array; 2], Blend, [f64; 3], [i32; 5]);

impl Kernels {
    /// Queues the softmax of `values`. With the result's gradient `dy`, `values` are that result,
    /// and it queues the input's gradient.
    pub fn softmax(
        &mut self,
        work: &Work,
        softmax: Softmax,
        values: View,
        dy: Option<View>,
        output: Output,
    ) -> Result {
        let dy = dy.unwrap_or_default();
        let arrays = [values, dy, output.view].map(|it| it.steps());
        let slices = Slices::new(&values.dims, arrays, Some(0), |axis| {
            axis == 1 || (axis > 1 && softmax.spans_pixels)
        });
        let (name, shape) = (
            for_real([c"zluda_softmax_f32", c"zluda_softmax_f64"], values.array.element),
            slices.shape(),
        );
        let arguments = SoftmaxArguments(
            slices,
            [values.array, dy.array],
            output.into(),
            softmax.is_logarithm.into(),
        );
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }

    /// Queues a normalisation by the running statistics.
    pub fn batch_norm_infer(&mut self, work: &Work, norm: &BatchNorm) -> Result {
        self.batch_norm(
            work,
            [c"zluda_batch_norm_infer_f32", c"zluda_batch_norm_infer_f64"],
            norm,
            false,
        )
    }

    /// Queues one by the batch's own, which it saves and adds to the running ones.
    pub fn batch_norm_train(&mut self, work: &Work, norm: &BatchNorm) -> Result {
        self.batch_norm(
            work,
            [c"zluda_batch_norm_train_f32", c"zluda_batch_norm_train_f64"],
            norm,
            true,
        )
    }

    /// Queues the gradients of that.
    pub fn batch_norm_gradient(&mut self, work: &Work, norm: &BatchNorm) -> Result {
        self.batch_norm(
            work,
            [c"zluda_batch_norm_gradient_f32", c"zluda_batch_norm_gradient_f64"],
            norm,
            true,
        )
    }

    fn batch_norm(
        &mut self,
        work: &Work,
        names: [&'static CStr; 2],
        norm: &BatchNorm,
        sums: bool,
    ) -> Result {
        let BatchNorm { x, y, dy, result, addend, scale, bias, running, saved, .. } = *norm;
        let arrays = [scale, x, y, dy, result.view, addend].map(|it| it.steps());
        let slices = Slices::new(&x.dims, arrays, Some(1), |axis| sums && scale.dims[axis] == 1);
        let shape = if sums { slices.shape() } else { Shape::threads(slices.across.count()) };
        let arguments = BatchNormArguments(
            slices,
            [x.array, y.array, dy.array],
            result.into(),
            [addend.array, scale.array, bias, running[0], running[1], saved[0], saved[1]],
            norm.gradients.map(Blend::from),
            [norm.epsilon, norm.momentum],
            norm.has_relu.into(),
        );
        self.launch(work, &PROGRAM, for_real(names, x.array.element), shape, &arguments)
    }

    /// Queues the normalisation of `x`, or with the result's gradient `dy`, the gradient of `x`.
    pub fn response_norm(
        &mut self,
        work: &Work,
        norm: ResponseNorm,
        x: View,
        dy: Option<View>,
        output: Output,
    ) -> Result {
        let (dy, size) = (dy.unwrap_or_default(), norm.size as i32);
        let walk = Walk::new(
            &x.dims,
            [position_along(1), x.steps(), dy.steps(), output.view.steps()],
            Some(3),
        );
        let name =
            for_real([c"zluda_response_norm_f32", c"zluda_response_norm_f64"], x.array.element);
        let (shape, formula) =
            (walk.shape(), [norm.bias, norm.alpha / f64::from(size), norm.power]);
        let window = [x.dims[1], (size - 1) / 2, size / 2, x.steps()[1], dy.steps()[1]];
        let arguments =
            ResponseNormArguments(walk, [x.array, dy.array], output.into(), formula, window);
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }
}
