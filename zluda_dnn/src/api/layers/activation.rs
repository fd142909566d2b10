//! Activations.

use cuda_abi::cudnn9::{cudnnActivationMode_t as Mode, *};
use zluda_common::border::Out;
use zluda_kernels::View;
use zluda_kernels::pointwise::{Formula, Function};

use super::{Tensor, descriptors, ignores_nan};
use crate::api::arguments::*;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Activation {
    pub mode: Mode,
    nan: cudnnNanPropagation_t,
    /// ReLU's ceiling, or ELU's alpha.
    coefficient: f64,
    swish_beta: f64,
}

impl Default for Activation {
    fn default() -> Self {
        Activation {
            mode: Mode::default(),
            nan: Default::default(),
            coefficient: 0.0,
            swish_beta: 1.0,
        }
    }
}

descriptors!(ACTIVATIONS: Activation = Activation, "activationDesc");

impl Activation {
    /// The function and its gradient.
    fn formulas(&self) -> Result<[Formula; 2]> {
        let (functions, parameters) = match self.mode {
            Mode::CUDNN_ACTIVATION_SIGMOID => {
                ([Function::Sigmoid, Function::SigmoidGradientByResult], [0.0; 3])
            }
            Mode::CUDNN_ACTIVATION_TANH => {
                ([Function::Tanh, Function::TanhGradientByResult], [0.0; 3])
            }
            Mode::CUDNN_ACTIVATION_RELU => {
                ([Function::Relu, Function::ReluGradient], Formula::RELU.parameters)
            }
            Mode::CUDNN_ACTIVATION_CLIPPED_RELU => {
                ([Function::Relu, Function::ReluGradient], [0.0, self.coefficient, 0.0])
            }
            Mode::CUDNN_ACTIVATION_ELU => {
                ([Function::Elu, Function::EluGradientByResult], [self.coefficient; 3])
            }
            Mode::CUDNN_ACTIVATION_SWISH => {
                ([Function::Swish, Function::SwishGradient], [self.swish_beta; 3])
            }
            _ => {
                return Err(Error::Argument(
                    "activationDesc",
                    "is the identity, which is only for fusing",
                ));
            }
        };
        Ok(functions.map(|function| Formula {
            function,
            parameters,
            ignores_nan: ignores_nan(self.nan),
        }))
    }
}

pub fn cudnnSetActivationDescriptor(
    descriptor: cudnnActivationDescriptor_t,
    mode: Mode,
    nan: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    known(mode.name(), "mode")?;
    known(nan.name(), "reluNanOpt")?;
    ACTIVATIONS.update(descriptor, |old| Ok(Activation { mode, nan, coefficient, ..old }))
}

pub fn cudnnGetActivationDescriptor(
    descriptor: cudnnActivationDescriptor_t,
    mode: Out<Mode>,
    nan: Out<cudnnNanPropagation_t>,
    coefficient: Out<f64>,
) -> Result {
    let held = ACTIVATIONS.get(descriptor)?;
    Ok(mode.set(held.mode).and(nan.set(held.nan)).and(coefficient.set(held.coefficient))?)
}

pub fn cudnnSetActivationDescriptorSwishBeta(
    descriptor: cudnnActivationDescriptor_t,
    swish_beta: f64,
) -> Result {
    ACTIVATIONS.update(descriptor, |old| Ok(Activation { swish_beta, ..old }))
}

pub fn cudnnGetActivationDescriptorSwishBeta(
    descriptor: cudnnActivationDescriptor_t,
    swish_beta: Out<f64>,
) -> Result {
    Ok(swish_beta.set(ACTIVATIONS.get(descriptor)?.swish_beta)?)
}

#[rustfmt::skip]
pub fn cudnnActivationForward(
    handle: cudnnHandle_t, descriptor: cudnnActivationDescriptor_t,
    alpha: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    let ([formula, _], x) = (ACTIVATIONS.get(descriptor)?.formulas()?, tensor("x", of_x, x)?);
    let output = blended(tensor_like(&x, "y", of_y, y)?, alpha, beta)?;
    queue(handle, |kernels, work| kernels.pointwise(work, formula, &[(1.0, x)], output))
}

#[rustfmt::skip]
pub fn cudnnActivationBackward(
    handle: cudnnHandle_t, descriptor: cudnnActivationDescriptor_t,
    alpha: Pointer, of_y: Tensor, y: Pointer, of_dy: Tensor, dy: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_dx: Tensor, dx: Pointer,
) -> Result {
    let ([_, formula], dy) = (ACTIVATIONS.get(descriptor)?.formulas()?, tensor("dy", of_dy, dy)?);
    let y = tensor_like_or_declined(&dy, "y", of_y, y)?;
    // Programs that work in place have only y left, which tells all but swish's gradient.
    let x: View = match formula.function {
        Function::SwishGradient => tensor_like_or_declined(&dy, "x", of_x, x)?,
        _ => y,
    };
    let output = blended(tensor_like_or_declined(&dy, "dx", of_dx, dx)?, alpha, beta)?;
    queue(handle, |kernels, work| kernels.pointwise(work, formula, &[(1.0, x), (1.0, dy), (1.0, y)], output))
}
