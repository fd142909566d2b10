//! Batch normalisation. Our kernels need neither a workspace nor a reserve, as the gradient of a fused
//! ReLU is found again from the input.

use cuda_abi::cudnn9::{cudnnBatchNormMode_t as Mode, cudnnBatchNormOps_t as Ops, *};
use zluda_common::border::Out;
use zluda_kernels::normalise::BatchNorm;
use zluda_kernels::{Array, Element, View};

use super::{ACTIVATIONS, Tensor};
use crate::api::arguments::*;
use crate::descriptors::{self as stored, TENSORS};
use crate::error::{Result, limit};
use crate::handle::Handle;

type Activation = cudnnActivationDescriptor_t;

const PLAIN: Ops = Ops::CUDNN_BATCHNORM_OPS_BN;
const NULL: Pointer = Pointer::NULL;
const NONE: Tensor = std::ptr::null_mut();

/// The shape and the type of the scale, the bias and the statistics for `x`.
fn parameters_of(x: &View, mode: Mode) -> Result<View> {
    known(mode.name(), "mode")?;
    let dims = x
        .dims
        .keeping(|axis| axis == 1 || (axis > 1 && mode == Mode::CUDNN_BATCHNORM_PER_ACTIVATION));
    Ok(View {
        array: Array { address: 0, element: x.array.element.real() },
        dims,
        strides: dims.packed(),
    })
}

/// The parameters for `x`, as their descriptor has them. It may leave out sizes of 1.
pub(super) fn parameters(
    x: &View,
    mode: Mode,
    name: &'static str,
    descriptor: Tensor,
) -> Result<View> {
    let (given, wanted) = (shape(name, descriptor)?, parameters_of(x, mode)?);
    let is_alike = given.dims.len() != wanted.dims.len()
        && given.dims[1] == wanted.dims[1]
        && given.dims.product() == wanted.dims.product();
    let given = if is_alike { View { array: given.array, ..wanted } } else { given };
    check_like(name, &given, &wanted).map(|()| given)
}

/// Whether ReLU follows, and whether something is added before it.
fn fusion(ops: Ops, activation: Activation) -> Result<(bool, bool)> {
    known(ops.name(), "bnOps")?;
    let is_relu = ops == PLAIN
        || ACTIVATIONS.get(activation)?.mode == cudnnActivationMode_t::CUDNN_ACTIVATION_RELU;
    limit(is_relu, "only ReLU can be fused")?;
    Ok((ops != PLAIN, ops == Ops::CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION))
}

/// A mean and a measure of spread, of which both or neither must be given.
fn pair([mean, spread]: [Pointer; 2], name: &'static str, element: Element) -> Result<[Array; 2]> {
    check((mean.address() == 0) == (spread.address() == 0), name, "is given without its pair")?;
    Ok([mean.array_if_given(name, element)?, spread.array_if_given(name, element)?])
}

/// What every pass has.
fn common(
    mode: Mode,
    (of_x, x): (Tensor, Pointer),
    (of_scale, scale): (Tensor, Pointer),
    epsilon: f64,
) -> Result<BatchNorm> {
    let x = tensor("x", of_x, x)?;
    check(epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon", "is negative")?;
    Ok(BatchNorm {
        x,
        scale: placed("the scale", parameters(&x, mode, "the scale", of_scale)?, scale)?,
        epsilon,
        ..BatchNorm::default()
    })
}

/// The arguments of a forward pass.
pub(super) struct Forward {
    pub mode: Mode,
    pub ops: (Ops, Activation),
    pub scalars: [Pointer; 2],
    pub x: (Tensor, Pointer),
    pub z: (Tensor, Pointer),
    pub y: (Tensor, Pointer),
    pub scale: (Tensor, Pointer),
    pub bias: Pointer,
    pub running: [Pointer; 2],
    pub epsilon: f64,
}

impl Forward {
    fn checked(&self) -> Result<BatchNorm> {
        let (norm, (has_relu, adds)) =
            (common(self.mode, self.x, self.scale, self.epsilon)?, fusion(self.ops.0, self.ops.1)?);
        Ok(BatchNorm {
            result: blended(
                tensor_like(&norm.x, "y", self.y.0, self.y.1)?,
                self.scalars[0],
                self.scalars[1],
            )?,
            addend: if adds {
                tensor_like(&norm.x, "z", self.z.0, self.z.1)?
            } else {
                View::default()
            },
            bias: self.bias.array("the bias", norm.scale.array.element)?,
            running: pair(self.running, "a running statistic", norm.scale.array.element)?,
            has_relu,
            ..norm
        })
    }

    pub fn infer(&self, handle: cudnnHandle_t) -> Result {
        let norm = self.checked()?;
        check(norm.running[0].address != 0, "estimatedMean", "is null")?;
        queue(handle, |kernels, work| kernels.batch_norm_infer(work, &norm))
    }

    pub fn train(&self, handle: cudnnHandle_t, momentum: f64, saved: [Pointer; 2]) -> Result {
        let norm = self.checked()?;
        let norm = BatchNorm {
            momentum,
            saved: pair(saved, "a saved statistic", norm.scale.array.element)?,
            ..norm
        };
        queue(handle, |kernels, work| kernels.batch_norm_train(work, &norm))
    }
}

pub fn cudnnDeriveBNTensorDescriptor(derived: Tensor, of_x: Tensor, mode: Mode) -> Result {
    let View { array, dims, strides } = parameters_of(&shape("x", of_x)?, mode)?;
    let data = if array.element == Element::F64 {
        cudnnDataType_t::CUDNN_DATA_DOUBLE
    } else {
        cudnnDataType_t::CUDNN_DATA_FLOAT
    };
    TENSORS.update(derived, |_| stored::Tensor::strided(data, &dims, &strides))
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardInference(
    handle: cudnnHandle_t, mode: Mode, alpha: Pointer, beta: Pointer, of_x: Tensor, x: Pointer, of_y: Tensor, y: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, mean: Pointer, variance: Pointer, epsilon: f64,
) -> Result {
    let (x, z, y, scale, ops) = ((of_x, x), (NONE, NULL), (of_y, y), (of_scale, scale), (PLAIN, std::ptr::null_mut()));
    Forward { mode, ops, scalars: [alpha, beta], x, z, y, scale, bias, running: [mean, variance], epsilon }.infer(handle)
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardTraining(
    handle: cudnnHandle_t, mode: Mode, alpha: Pointer, beta: Pointer, of_x: Tensor, x: Pointer, of_y: Tensor, y: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, momentum: f64, mean: Pointer, variance: Pointer, epsilon: f64, saved_mean: Pointer, saved_inverse: Pointer,
) -> Result {
    cudnnBatchNormalizationForwardTrainingEx(
        handle, mode, PLAIN, alpha, beta, of_x, x, NONE, NULL, of_y, y, of_scale, scale, bias, momentum, mean, variance, epsilon,
        saved_mean, saved_inverse, std::ptr::null_mut(), NULL, 0, NULL, 0,
    )
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardTrainingEx(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, alpha: Pointer, beta: Pointer, of_x: Tensor, x: Pointer, of_z: Tensor, z: Pointer, of_y: Tensor, y: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, momentum: f64, mean: Pointer, variance: Pointer, epsilon: f64, saved_mean: Pointer, saved_inverse: Pointer,
    activation: Activation, _workspace: Pointer, _size: usize, _reserve: Pointer, _reserved: usize,
) -> Result {
    let (x, z, y, scale) = ((of_x, x), (of_z, z), (of_y, y), (of_scale, scale));
    Forward { mode, ops: (ops, activation), scalars: [alpha, beta], x, z, y, scale, bias, running: [mean, variance], epsilon }
        .train(handle, momentum, [saved_mean, saved_inverse])
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationBackward(
    handle: cudnnHandle_t, mode: Mode, alpha: Pointer, beta: Pointer, parameter_alpha: Pointer, parameter_beta: Pointer,
    of_x: Tensor, x: Pointer, of_dy: Tensor, dy: Pointer, of_dx: Tensor, dx: Pointer,
    of_scale: Tensor, scale: Pointer, dscale: Pointer, dbias: Pointer, epsilon: f64, saved_mean: Pointer, saved_inverse: Pointer,
) -> Result {
    cudnnBatchNormalizationBackwardEx(
        handle, mode, PLAIN, alpha, beta, parameter_alpha, parameter_beta, of_x, x, NONE, NULL, of_dy, dy, NONE, NULL, of_dx, dx,
        of_scale, scale, NULL, dscale, dbias, epsilon, saved_mean, saved_inverse, std::ptr::null_mut(), NULL, 0, NULL, 0,
    )
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationBackwardEx(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, alpha: Pointer, beta: Pointer, parameter_alpha: Pointer, parameter_beta: Pointer,
    of_x: Tensor, x: Pointer, of_y: Tensor, y: Pointer, of_dy: Tensor, dy: Pointer, of_dz: Tensor, dz: Pointer, of_dx: Tensor, dx: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, dscale: Pointer, dbias: Pointer, epsilon: f64, saved_mean: Pointer, saved_inverse: Pointer,
    activation: Activation, _workspace: Pointer, _size: usize, _reserve: Pointer, _reserved: usize,
) -> Result {
    let (mut norm, (has_relu, adds)) = (common(mode, (of_x, x), (of_scale, scale), epsilon)?, fusion(ops, activation)?);
    let gradient = |name, data| blended(placed(name, norm.scale, data)?, parameter_alpha, parameter_beta);
    norm.gradients = [gradient("the scale's gradient", dscale)?, gradient("the bias's gradient", dbias)?];
    norm.saved = pair([saved_mean, saved_inverse], "a saved statistic", norm.scale.array.element)?;
    norm.dy = tensor_like(&norm.x, "dy", of_dy, dy)?;
    norm.result = blended(tensor_like(&norm.x, "dx", of_dx, dx)?, alpha, beta)?;
    norm.has_relu = has_relu;
    if adds {
        (norm.addend, norm.y) = (tensor_like(&norm.x, "dz", of_dz, dz)?, tensor_like(&norm.x, "y", of_y, y)?);
    } else if has_relu {
        norm.bias = bias.array("the bias", norm.scale.array.element)?;
    }
    queue(handle, |kernels, work| kernels.batch_norm_gradient(work, &norm))
}

/// Checks what a query of a size names, and answers 0. The `others` must be like `x`.
fn no_room(
    handle: cudnnHandle_t,
    mode: Mode,
    of_x: Tensor,
    others: &[(&'static str, Tensor)],
    of_scale: Option<Tensor>,
    size: Out<usize>,
) -> Result {
    Handle::get(handle)?;
    let x = shape("x", of_x)?;
    of_scale.map_or(parameters_of(&x, mode), |it| parameters(&x, mode, "the scale", it))?;
    others
        .iter()
        .try_for_each(|&(name, descriptor)| check_like(name, &shape(name, descriptor)?, &x))?;
    Ok(size.set(0)?)
}

#[rustfmt::skip]
pub fn cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, activation: Activation, of_x: Tensor, size: Out<usize>,
) -> Result {
    fusion(ops, activation).and_then(|_| no_room(handle, mode, of_x, &[], None, size))
}

#[rustfmt::skip]
pub fn cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, of_x: Tensor, of_z: Tensor, of_y: Tensor, of_scale: Tensor, activation: Activation, size: Out<usize>,
) -> Result {
    if fusion(ops, activation)?.1 {
        let element = shape("z", of_z)?.array.element;
        limit(element == shape("y", of_y)?.array.element || element != Element::F64, "z has another type than y")?;
    }
    no_room(handle, mode, of_x, &[("y", of_y)], Some(of_scale), size)
}

#[rustfmt::skip]
pub fn cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, of_x: Tensor, _of_y: Tensor, of_dy: Tensor, of_dz: Tensor, of_dx: Tensor,
    of_scale: Tensor, activation: Activation, size: Out<usize>,
) -> Result {
    let adds = fusion(ops, activation)?.1;
    no_room(handle, mode, of_x, &[("dy", of_dy), ("dx", of_dx), ("dz", of_dz)][..2 + usize::from(adds)], Some(of_scale), size)
}
