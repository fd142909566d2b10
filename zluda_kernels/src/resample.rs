//! Pooling, and the spatial transformer's grid and sampler, with their gradients.
//!
//! An array's dimensions are images, channels, and then those of an image.

use zluda_common::driver::Work;

use crate::launch::{Program, for_real, program};
use crate::view::Blend;
use crate::walk::{Slices, Steps, Walk, position_along};
use crate::{Array, Dims, Kernels, Output, Result, View};

static PROGRAM: Program = program!("resample");

/// What a window becomes.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Pool {
    /// Its first maximum, which alone takes the gradient.
    Maximum,
    /// Its mean, in which padding counts as 0.
    MeanWithPadding,
    /// The mean of its part inside the image.
    MeanWithoutPadding,
}

/// Windows over one to three dimensions.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields have their names in cuDNN")]
pub struct Pooling {
    pub pool: Pool,
    pub ignores_nan: bool,
    pub window: Dims,
    pub padding: Dims,
    pub strides: Dims,
}

/// What the gradient of sampling takes beyond the sampling itself.
#[derive(Clone, Copy)]
pub struct SamplerGradient {
    /// The gradient of the samples.
    pub dy: View,
    /// The image's.
    pub dx: Output,
    /// The grid's, which has the grid's shape.
    pub grid: Output,
}

#[repr(C)]
struct PoolingArguments(Walk<6>, [Array; 2], Blend, [[i32; 7]; 3], Pool, u32);

#[repr(C)]
struct GridArguments(Slices<4>, [Array; 2], [i32; 3]);

#[repr(C)]
struct SamplerArguments(Walk<4>, [Array; 3], Blend, Array, f64, [[i32; 3]; 3], i32);

/// Only the first `count` strides.
fn leading(view: &View, count: usize) -> Steps {
    let mut steps = view.steps();
    steps[count..].fill(0);
    steps
}

impl Kernels {
    /// Queues the pooling of `x`, or with the result's gradient `dy`, the gradient of `x`.
    pub fn pool(
        &mut self,
        work: &Work,
        pooling: &Pooling,
        x: View,
        dy: Option<View>,
        output: Output,
    ) -> Result {
        let (result, pooled, dy) =
            (output.view, dy.unwrap_or(output.view).dims, dy.unwrap_or_default());
        // The kernel's first axis is the innermost.
        let spatial = [1, 2, 3].map(|it| pooling.window.len().checked_sub(it));
        let [columns, rows, planes] =
            spatial.map(|it| it.map_or([0; _], |it| position_along(it + 2)));
        let walk = Walk::new(
            &result.dims,
            [leading(&x, 2), leading(&dy, 2), result.steps(), columns, rows, planes],
            Some(2),
        );
        let axes = spatial.map(|axis| {
            axis.map_or([1, 1, 1, 0, 1, 0, 0], |it| {
                let (window, padding, stride) =
                    (pooling.window[it], pooling.padding[it], pooling.strides[it]);
                [
                    x.dims[it + 2],
                    pooled[it + 2],
                    window,
                    padding,
                    stride,
                    x.strides[it + 2],
                    dy.steps()[it + 2],
                ]
            })
        });
        let (name, shape) =
            (for_real([c"zluda_pooling_f32", c"zluda_pooling_f64"], x.array.element), walk.shape());
        let arguments = PoolingArguments(
            walk,
            [x.array, dy.array],
            output.into(),
            axes,
            pooling.pool,
            pooling.ignores_nan.into(),
        );
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }

    /// Queues the making of a packed `grid` of images x height x width x 2 from 2 x 3 `matrices`, or
    /// of their gradient from the grid's.
    pub fn affine_grid(
        &mut self,
        work: &Work,
        [images, height, width]: [i32; 3],
        matrices: Array,
        grid: Array,
        is_gradient: bool,
    ) -> Result {
        let dims = Dims::from(&[images, height, width, 2][..]);
        let arrays =
            [[6, 0, 0, 3, 0, 0, 0, 0], dims.packed().first(), position_along(2), position_along(1)];
        let slices = Slices::new(&dims, arrays, None, |axis| axis == 1 || axis == 2);
        let (name, shape) = (
            for_real([c"zluda_affine_grid_f32", c"zluda_affine_grid_f64"], grid.element),
            slices.shape(),
        );
        self.launch(
            work,
            &PROGRAM,
            name,
            shape,
            &GridArguments(slices, [matrices, grid], [width, height, is_gradient.into()]),
        )
    }

    /// Queues the sampling of `x` at the points of such a `grid`.
    pub fn sample(&mut self, work: &Work, x: View, grid: Array, y: Output) -> Result {
        self.run_sampler(work, x, grid, y.view, y, None)
    }

    /// Queues its gradients. Atomic additions make the image's, so its roundings vary.
    pub fn sample_gradient(
        &mut self,
        work: &Work,
        x: View,
        grid: Array,
        gradient: SamplerGradient,
    ) -> Result {
        let SamplerGradient { dy, dx, .. } = gradient;
        self.copy(work, dx.view, dx.view.blended(dx.beta, 0.0))?;
        self.run_sampler(work, x, grid, dy, gradient.grid, Some(dx))
    }

    fn run_sampler(
        &mut self,
        work: &Work,
        x: View,
        grid: Array,
        y: View,
        result: Output,
        dx: Option<Output>,
    ) -> Result {
        let (dy, dx) = dx.map(|dx| (y.array, dx)).unwrap_or_default();
        let [images, channels, height, width] = y.dims.first();
        let in_grid = [2 * height * width, 0, 2 * width, 2, 0, 0, 0, 0];
        let walk = Walk::new(
            &[images, 1, height, width],
            [leading(&x, 1), leading(&dx.view, 1), y.steps(), in_grid],
            None,
        );
        let [x_strides, dx_strides] =
            [x, dx.view].map(|view| [1, 2, 3].map(|axis| view.steps()[axis]));
        let image = [[channels, x.dims[2], x.dims[3]], x_strides, dx_strides];
        let (name, shape) =
            (for_real([c"zluda_sample_f32", c"zluda_sample_f64"], x.array.element), walk.shape());
        let arguments = SamplerArguments(
            walk,
            [x.array, grid, dy],
            result.into(),
            dx.view.array,
            dx.alpha,
            image,
            y.steps()[1],
        );
        self.launch(work, &PROGRAM, name, shape, &arguments)
    }
}
