//! Local response normalisation across channels.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;
use zluda_kernels::normalise::ResponseNorm;

use super::{Tensor, descriptors};
use crate::api::arguments::*;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Response(ResponseNorm);

impl Default for Response {
    fn default() -> Self {
        Response(ResponseNorm { size: 5, alpha: 1e-4, power: 0.75, bias: 2.0 })
    }
}

descriptors!(RESPONSES: Response = LRN, "normDesc");

pub fn cudnnSetLRNDescriptor(
    descriptor: cudnnLRNDescriptor_t,
    size: c_uint,
    alpha: f64,
    power: f64,
    bias: f64,
) -> Result {
    check((CUDNN_LRN_MIN_N..=CUDNN_LRN_MAX_N).contains(&size), "lrnN", "is out of range")?;
    check(power >= CUDNN_LRN_MIN_BETA, "lrnBeta", "is too small")?;
    check(bias >= CUDNN_LRN_MIN_K, "lrnK", "is too small")?;
    RESPONSES.update(descriptor, |_| Ok(Response(ResponseNorm { size, alpha, power, bias })))
}

pub fn cudnnGetLRNDescriptor(
    descriptor: cudnnLRNDescriptor_t,
    size: Out<c_uint>,
    alpha: Out<f64>,
    power: Out<f64>,
    bias: Out<f64>,
) -> Result {
    let Response(held) = RESPONSES.get(descriptor)?;
    size.set_if_wanted(held.size);
    for (out, value) in [(alpha, held.alpha), (power, held.power), (bias, held.bias)] {
        out.set_if_wanted(value);
    }
    Ok(())
}

#[rustfmt::skip]
pub fn cudnnLRNCrossChannelForward(
    handle: cudnnHandle_t, descriptor: cudnnLRNDescriptor_t, mode: cudnnLRNMode_t,
    alpha: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    known(mode.name(), "lrnMode")?;
    let (Response(norm), x) = (RESPONSES.get(descriptor)?, tensor("x", of_x, x)?);
    let output = blended(tensor_like(&x, "y", of_y, y)?, alpha, beta)?;
    queue(handle, |kernels, work| kernels.response_norm(work, norm, x, None, output))
}

#[rustfmt::skip]
pub fn cudnnLRNCrossChannelBackward(
    handle: cudnnHandle_t, descriptor: cudnnLRNDescriptor_t, mode: cudnnLRNMode_t,
    alpha: Pointer, _of_y: Tensor, _y: Pointer, of_dy: Tensor, dy: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_dx: Tensor, dx: Pointer,
) -> Result {
    known(mode.name(), "lrnMode")?;
    let (Response(norm), x) = (RESPONSES.get(descriptor)?, tensor("x", of_x, x)?);
    let dy = tensor_like_or_declined(&x, "dy", of_dy, dy)?;
    let output = blended(tensor_like_or_declined(&x, "dx", of_dx, dx)?, alpha, beta)?;
    queue(handle, |kernels, work| kernels.response_norm(work, norm, x, Some(dy), output))
}
