//! Softmax. The fast algorithm is the accurate one.

use cuda_abi::cudnn9::{cudnnSoftmaxAlgorithm_t as Algorithm, cudnnSoftmaxMode_t as Mode, *};
use zluda_kernels::normalise::Softmax;

use super::Tensor;
use crate::api::arguments::*;
use crate::error::Result;

fn softmax(algorithm: Algorithm, mode: Mode) -> Result<Softmax> {
    known(algorithm.name(), "algo")?;
    known(mode.name(), "mode")?;
    Ok(Softmax {
        spans_pixels: mode == Mode::CUDNN_SOFTMAX_MODE_INSTANCE,
        is_logarithm: algorithm == Algorithm::CUDNN_SOFTMAX_LOG,
    })
}

#[rustfmt::skip]
pub fn cudnnSoftmaxForward(
    handle: cudnnHandle_t, algorithm: Algorithm, mode: Mode, alpha: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    let (softmax, x) = (softmax(algorithm, mode)?, tensor("x", of_x, x)?);
    let output = blended(tensor_like(&x, "y", of_y, y)?, alpha, beta)?;
    queue(handle, |kernels, work| kernels.softmax(work, softmax, x, None, output))
}

#[rustfmt::skip]
pub fn cudnnSoftmaxBackward(
    handle: cudnnHandle_t, algorithm: Algorithm, mode: Mode,
    alpha: Pointer, of_y: Tensor, y: Pointer, of_dy: Tensor, dy: Pointer, beta: Pointer, of_dx: Tensor, dx: Pointer,
) -> Result {
    let (softmax, y) = (softmax(algorithm, mode)?, tensor("y", of_y, y)?);
    let (dy, output) = (tensor_like(&y, "dy", of_dy, dy)?, blended(tensor_like(&y, "dx", of_dx, dx)?, alpha, beta)?);
    queue(handle, |kernels, work| kernels.softmax(work, softmax, y, Some(dy), output))
}
