//! The passes of a convolution.

use cuda_abi::cudnn9::*;
use zluda_kernels::pointwise::Reducer;
use zluda_kernels::{Array, View, Workspace};

use super::algorithms::Algorithm;
use super::arguments::*;
use super::layers::ACTIVATIONS;
use crate::convolution::{Fusion, Operands, Pass, Problem};
use crate::descriptors::CONVOLUTIONS;
use crate::error::{Result, limit, require};
use crate::handle::Handle;

type Tensor = cudnnTensorDescriptor_t;
type Filter = cudnnFilterDescriptor_t;
type Settings = cudnnConvolutionDescriptor_t;

/// A convolution's descriptors, in the order of a forward pass.
#[derive(Clone, Copy)]
pub struct Layer(pub Tensor, pub Filter, pub Settings, pub Tensor);

/// The manual's names for `[x, w, y]` in a pass.
fn names(pass: Pass) -> [&'static str; 3] {
    match pass {
        Pass::Forward => ["x", "w", "y"],
        Pass::BackwardData => ["dx", "w", "dy"],
        Pass::BackwardFilter => ["x", "dw", "dy"],
    }
}

impl Layer {
    pub fn problem(self, pass: Pass) -> Result<Problem> {
        let [x, w, y] = names(pass);
        let (views, convolution) = (
            [shape(x, self.0)?, filter_shape(w, self.1)?, shape(y, self.3)?],
            CONVOLUTIONS.get(self.2)?,
        );
        check(views[0].dims.len() >= 4, x, "has fewer than four dimensions")?;
        let problem = Problem::new(pass, views, &convolution)?;
        problem.check_types(convolution.compute)?;
        let [input, _, output] = problem.views().map(|it| it.array.element);
        limit(input == output || input.is_integer(), "the tensors' data types differ")?;
        Ok(problem)
    }
}

/// The operands of `problem`, whose tensors `[x, w, y]` lie at `data`.
pub(super) fn addresses(problem: &Problem, data: [Pointer; 3]) -> Result<[usize; 3]> {
    let views = [problem.x, problem.w, problem.y];
    let [x, w, y] =
        [0, 1, 2].map(|it| data[it].array(names(problem.pass)[it], views[it].array.element));
    Ok([x?, w?, y?].map(|it| it.address))
}

fn operands(
    problem: &Problem,
    [alpha, beta]: [Pointer; 2],
    data: [Pointer; 3],
) -> Result<Operands> {
    let real = problem.x.array.element.real();
    Ok(Operands {
        alpha: alpha.scalar("alpha", real)?,
        beta: beta.scalar("beta", real)?,
        tensors: addresses(problem, data)?,
        ..Operands::default()
    })
}

fn run(
    handle: cudnnHandle_t,
    problem: &Problem,
    operands: &Operands,
    (workspace, size): (Pointer, usize),
) -> Result {
    zluda_common::backend::check_pointer(
        "workSpace",
        if size == 0 { 0 } else { workspace.address() },
    )?;
    Handle::plan(handle, |planner, work| {
        planner.run(work, problem, operands, Workspace::offered(workspace.address(), size))
    })
}

fn convolve<A: Algorithm>(
    handle: cudnnHandle_t,
    layer: Layer,
    algorithm: A,
    scalars: [Pointer; 2],
    data: [Pointer; 3],
    workspace: (Pointer, usize),
) -> Result {
    Handle::get(handle)?;
    let problem = layer.problem(A::PASS)?;
    algorithm.check()?;
    run(handle, &problem, &operands(&problem, scalars, data)?, workspace)
}

#[rustfmt::skip]
pub fn cudnnConvolutionForward(
    handle: cudnnHandle_t, alpha: Pointer, of_x: Tensor, x: Pointer, of_w: Filter, w: Pointer, settings: Settings,
    algorithm: cudnnConvolutionFwdAlgo_t, workspace: Pointer, size: usize, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    convolve(handle, Layer(of_x, of_w, settings, of_y), algorithm, [alpha, beta], [x, w, y], (workspace, size))
}

#[rustfmt::skip]
pub fn cudnnConvolutionBackwardData(
    handle: cudnnHandle_t, alpha: Pointer, of_w: Filter, w: Pointer, of_dy: Tensor, dy: Pointer, settings: Settings,
    algorithm: cudnnConvolutionBwdDataAlgo_t, workspace: Pointer, size: usize, beta: Pointer, of_dx: Tensor, dx: Pointer,
) -> Result {
    convolve(handle, Layer(of_dx, of_w, settings, of_dy), algorithm, [alpha, beta], [dx, w, dy], (workspace, size))
}

#[rustfmt::skip]
pub fn cudnnConvolutionBackwardFilter(
    handle: cudnnHandle_t, alpha: Pointer, of_x: Tensor, x: Pointer, of_dy: Tensor, dy: Pointer, settings: Settings,
    algorithm: cudnnConvolutionBwdFilterAlgo_t, workspace: Pointer, size: usize, beta: Pointer, of_dw: Filter, dw: Pointer,
) -> Result {
    convolve(handle, Layer(of_x, of_dw, settings, of_dy), algorithm, [alpha, beta], [x, dw, dy], (workspace, size))
}

#[rustfmt::skip]
pub fn cudnnConvolutionBiasActivationForward(
    handle: cudnnHandle_t, alpha1: Pointer, of_x: Tensor, x: Pointer, of_w: Filter, w: Pointer, settings: Settings,
    algorithm: cudnnConvolutionFwdAlgo_t, workspace: Pointer, size: usize, alpha2: Pointer, of_z: Tensor, z: Pointer,
    of_bias: Tensor, bias: Pointer, activation: cudnnActivationDescriptor_t, of_y: Tensor, y: Pointer,
) -> Result {
    Handle::get(handle)?;
    let mut problem = Layer(of_x, of_w, settings, of_y).problem(Pass::Forward)?;
    algorithm.check()?;
    let (source, bias) = (tensor_like_or_declined(&problem.y, "z", of_z, z)?, tensor("bias", of_bias, bias)?);
    limit(problem.takes_bias(&bias), "bias does not have an element for each of y's channels")?;
    limit([source.array.element, source.array.element.real()].contains(&bias.array.element), "bias has a type that does not suit y's")?;
    let mode = ACTIVATIONS.get(activation)?.mode;
    let has_relu = mode == cudnnActivationMode_t::CUDNN_ACTIVATION_RELU;
    limit(has_relu || mode == cudnnActivationMode_t::CUDNN_ACTIVATION_IDENTITY, "only ReLU can be fused")?;
    problem.fusion = Fusion { source: Some(source.at(0)), bias: Some(bias.at(0)), has_relu };
    let operands = Operands { source: source.array.address, bias: bias.array.address, ..operands(&problem, [alpha1, alpha2], [x, w, y])? };
    run(handle, &problem, &operands, (workspace, size))
}

#[rustfmt::skip]
pub fn cudnnConvolutionBackwardBias(
    handle: cudnnHandle_t, alpha: Pointer, of_dy: Tensor, dy: Pointer, beta: Pointer, of_db: Tensor, db: Pointer,
) -> Result {
    let dy = tensor("dy", of_dy, dy)?;
    let db = tensor_like(&View { dims: dy.dims.keeping(|axis| axis == 1), ..dy }, "db", of_db, db)?;
    let output = blended(db, alpha, beta)?;
    queue(handle, |kernels, work| kernels.reduce(work, Reducer::Sum, dy, output))
}

pub fn cudnnIm2Col(
    handle: cudnnHandle_t,
    of_x: Tensor,
    x: Pointer,
    of_w: Filter,
    settings: Settings,
    matrix: Pointer,
) -> Result {
    let (x, mut w, convolution) =
        (tensor("x", of_x, x)?, filter_shape("w", of_w)?, CONVOLUTIONS.get(settings)?);
    let Array { address: matrix, .. } = matrix.array("colBuffer", x.array.element)?;
    let dims = convolution.output_dims(&x.dims, &w.dims, x.dims.len())?;
    require(w.dims[1] == x.dims[1], "xDesc and wDesc differ in their channels")?;
    limit(
        (dims.product() / dims[1] as u64).saturating_mul(w.dims.product() / w.dims[0] as u64)
            < 1 << 31,
        "the matrix has 2^31 elements or more",
    )?;
    w.array = x.array;
    let problem = Problem::new(
        Pass::Forward,
        [x, w, View { dims, strides: dims.packed(), ..x }],
        &convolution,
    )?;
    Handle::plan(handle, |planner, work| planner.unfold(work, &problem, x.array.address, matrix))
}
