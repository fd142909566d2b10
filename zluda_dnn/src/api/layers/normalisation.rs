//! The `Normalization` functions, which are batch normalisation under other names.

use cuda_abi::cudnn9::{
    cudnnNormAlgo_t as Algorithm, cudnnNormMode_t as Mode, cudnnNormOps_t as Ops, *,
};
use zluda_common::border::Out;

use super::Tensor;
use super::batch_norm::*;
use crate::api::arguments::*;
use crate::error::{Result, limit};
use crate::handle::Handle;

type Activation = cudnnActivationDescriptor_t;

/// The values of the two families' enums agree.
fn translate(
    mode: Mode,
    ops: Ops,
    algorithm: Algorithm,
    groups: c_int,
) -> Result<(cudnnBatchNormMode_t, cudnnBatchNormOps_t)> {
    limit(mode.name().and(algorithm.name()).is_some(), "mode or algo is unknown")?;
    limit(groups == 1, "groupCnt is not 1")?;
    Ok((cudnnBatchNormMode_t(mode.0), cudnnBatchNormOps_t(ops.0)))
}

/// The statistics must lie as the scale does.
fn check_moments(of_moments: Tensor, of_scale: Tensor) -> Result {
    let (moments, scale) = (shape("the mean", of_moments)?, shape("the scale", of_scale)?);
    check_like("the mean", &moments, &scale)?;
    limit(
        (0..scale.dims.len())
            .all(|it| scale.dims[it] == 1 || scale.strides[it] == moments.strides[it]),
        "the mean has other strides than the scale",
    )
}

pub fn cudnnDeriveNormTensorDescriptor(
    of_scale: Tensor,
    of_moments: Tensor,
    of_x: Tensor,
    mode: Mode,
    groups: c_int,
) -> Result {
    shape("x", of_x)?;
    known(mode.name(), "mode")?;
    let (mode, _) = translate(mode, Ops::default(), Algorithm::default(), groups)?;
    [of_scale, of_moments]
        .into_iter()
        .try_for_each(|derived| cudnnDeriveBNTensorDescriptor(derived, of_x, mode))
}

#[rustfmt::skip]
pub fn cudnnNormalizationForwardInference(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, alpha: Pointer, beta: Pointer, of_x: Tensor, x: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, of_moments: Tensor, mean: Pointer, variance: Pointer,
    of_z: Tensor, z: Pointer, activation: Activation, of_y: Tensor, y: Pointer, epsilon: f64, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    limit(ops.name().is_some(), "normOps is unknown")?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    check_moments(of_moments, of_scale)?;
    let (x, z, y, scale) = ((of_x, x), (of_z, z), (of_y, y), (of_scale, scale));
    Forward { mode, ops: (ops, activation), scalars: [alpha, beta], x, z, y, scale, bias, running: [mean, variance], epsilon }.infer(handle)
}

#[rustfmt::skip]
pub fn cudnnNormalizationForwardTraining(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, alpha: Pointer, beta: Pointer, of_x: Tensor, x: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, momentum: f64, of_moments: Tensor, mean: Pointer, variance: Pointer, epsilon: f64,
    saved_mean: Pointer, saved_inverse: Pointer, activation: Activation, of_z: Tensor, z: Pointer, of_y: Tensor, y: Pointer,
    workspace: Pointer, size: usize, reserve: Pointer, reserved: usize, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    check_moments(of_moments, of_scale)?;
    cudnnBatchNormalizationForwardTrainingEx(
        handle, mode, ops, alpha, beta, of_x, x, of_z, z, of_y, y, of_scale, scale, bias, momentum, mean, variance, epsilon,
        saved_mean, saved_inverse, activation, workspace, size, reserve, reserved,
    )
}

#[rustfmt::skip]
pub fn cudnnNormalizationBackward(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, alpha: Pointer, beta: Pointer, parameter_alpha: Pointer, parameter_beta: Pointer,
    of_x: Tensor, x: Pointer, of_y: Tensor, y: Pointer, of_dy: Tensor, dy: Pointer, of_dz: Tensor, dz: Pointer, of_dx: Tensor, dx: Pointer,
    of_scale: Tensor, scale: Pointer, bias: Pointer, dscale: Pointer, dbias: Pointer, epsilon: f64, of_moments: Tensor, saved_mean: Pointer, saved_inverse: Pointer,
    activation: Activation, workspace: Pointer, size: usize, reserve: Pointer, reserved: usize, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    check_moments(of_moments, of_scale)?;
    cudnnBatchNormalizationBackwardEx(
        handle, mode, ops, alpha, beta, parameter_alpha, parameter_beta, of_x, x, of_y, y, of_dy, dy, of_dz, dz, of_dx, dx,
        of_scale, scale, bias, dscale, dbias, epsilon, saved_mean, saved_inverse, activation, workspace, size, reserve, reserved,
    )
}

#[rustfmt::skip]
pub fn cudnnGetNormalizationTrainingReserveSpaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, activation: Activation, of_x: Tensor, size: Out<usize>, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, ops, activation, of_x, size)
}

#[rustfmt::skip]
pub fn cudnnGetNormalizationForwardTrainingWorkspaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, of_x: Tensor, of_z: Tensor, of_y: Tensor,
    of_scale: Tensor, activation: Activation, of_moments: Tensor, size: Out<usize>, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    check_moments(of_moments, of_scale)?;
    cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(handle, mode, ops, of_x, of_z, of_y, of_scale, activation, size)
}

#[rustfmt::skip]
pub fn cudnnGetNormalizationBackwardWorkspaceSize(
    handle: cudnnHandle_t, mode: Mode, ops: Ops, algorithm: Algorithm, of_x: Tensor, of_y: Tensor, of_dy: Tensor, of_dz: Tensor, of_dx: Tensor,
    of_scale: Tensor, activation: Activation, of_moments: Tensor, size: Out<usize>, groups: c_int,
) -> Result {
    Handle::get(handle)?;
    let (mode, ops) = translate(mode, ops, algorithm, groups)?;
    check_moments(of_moments, of_scale)?;
    cudnnGetBatchNormalizationBackwardExWorkspaceSize(handle, mode, ops, of_x, of_y, of_dy, of_dz, of_dx, of_scale, activation, size)
}
