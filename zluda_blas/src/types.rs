//! The element types of a product, as cuBLAS and cuBLASLt name them.

use std::ffi::c_void;

use cuda_abi::cublas::{cublasComputeType_t as Compute, cudaDataType};
use zluda_common::backend::check_pointer;
use zluda_kernels::product::Scalar;
use zluda_kernels::{Array, Element};

use crate::error::{Error, Result, require};

#[derive(Clone, Copy)]
pub struct Types {
    pub input: Element,
    pub output: Element,
    pub scalars: Element,
}

impl Types {
    pub fn all(element: Element) -> Result<Types> {
        Ok(Types { input: element, output: element, scalars: element })
    }

    /// The types that an `Ex` function names. A compute type only sets the least precision, and
    /// the type of alpha and beta.
    pub fn named([a, b, c]: [cudaDataType; 3], compute: Compute) -> Result<Types> {
        use Element::{Bf16, F16, F32, F64, I8, I32};

        require(c.name().is_some(), "the type of C")?;
        match (element(a), element(c), scalar_type(compute)) {
            (Some(input), Some(output), Some(scalars))
                if a == b
                    && matches!(
                        (input, output, scalars),
                        (F16, F16, F16 | F32)
                            | (Bf16, Bf16, F32)
                            | (F16 | Bf16 | F32 | I8, F32, F32)
                            | (F64, F64, F64)
                            | (I8, I32, I32)
                    ) =>
            {
                Ok(Types { input, output, scalars })
            }
            _ => Err(Error::Unsupported(format!(
                "a product of {a:?} and {b:?} into {c:?} by {compute:?}"
            ))),
        }
    }
}

pub fn element(data: cudaDataType) -> Option<Element> {
    match data {
        cudaDataType::CUDA_R_16F => Some(Element::F16),
        cudaDataType::CUDA_R_16BF => Some(Element::Bf16),
        cudaDataType::CUDA_R_32F => Some(Element::F32),
        cudaDataType::CUDA_R_64F => Some(Element::F64),
        cudaDataType::CUDA_R_8I => Some(Element::I8),
        cudaDataType::CUDA_R_32I => Some(Element::I32),
        _ => None,
    }
}

pub fn scalar_type(compute: Compute) -> Option<Element> {
    match compute {
        Compute::CUBLAS_COMPUTE_16F | Compute::CUBLAS_COMPUTE_16F_PEDANTIC => Some(Element::F16),
        Compute::CUBLAS_COMPUTE_32F
        | Compute::CUBLAS_COMPUTE_32F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_32F_FAST_16F
        | Compute::CUBLAS_COMPUTE_32F_FAST_16BF
        | Compute::CUBLAS_COMPUTE_32F_FAST_TF32
        | Compute::CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => Some(Element::F32),
        Compute::CUBLAS_COMPUTE_64F
        | Compute::CUBLAS_COMPUTE_64F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => Some(Element::F64),
        Compute::CUBLAS_COMPUTE_32I | Compute::CUBLAS_COMPUTE_32I_PEDANTIC => Some(Element::I32),
        // Before CUDA 11 this argument was a data type, which cuBLAS still accepts.
        legacy => element(cudaDataType(legacy.0)),
    }
}

/// The argument `name`, an alpha or a beta.
///
/// # Safety
/// Unless it `is_on_device`, `scalar` must be null or point to an `element`.
#[inline(always)]
pub unsafe fn scalar(
    name: &'static str,
    scalar: *const c_void,
    element: Element,
    is_on_device: bool,
) -> Result<Scalar> {
    if is_on_device {
        return Ok(Scalar::Device(Array { address: on_device(name, scalar)?, element }));
    }
    // SAFETY: by this function's contract.
    unsafe { element.read(scalar) }.map(Scalar::Host).ok_or(Error::Invalid(name))
}

/// The address of the argument `name`, which the GPU is to follow.
#[inline(always)]
pub fn on_device(name: &'static str, pointer: *const c_void) -> Result<usize> {
    require(!pointer.is_null(), name)?;
    check_pointer(name, pointer.addr())?;
    Ok(pointer.addr())
}
