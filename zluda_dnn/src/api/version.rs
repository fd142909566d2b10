//! The releases that we stand in for, and all that differs between them.

use cuda_abi::{cudnn8, cudnn9};
use zluda_common::border::Out;

use crate::error::{Error, Result};

/// The functions that are the same but for the `abi` module that they take constants and statuses from.
macro_rules! release {
    ($abi:ident, runtime = $runtime:literal) => {
        use std::ffi::{c_char, c_int};

        use super::*;
        pub use crate::api::{
            algorithms::*, backend::*, convolution::*, filter::*, handle::*, layers::*, passes::*, tensor::*,
        };

        pub fn cudnnGetVersion() -> usize {
            $abi::CUDNN_VERSION as usize
        }

        pub fn cudnnGetCudartVersion() -> usize {
            $runtime
        }

        pub fn cudnnGetMaxDeviceVersion() -> usize {
            $abi::CUDNN_MAX_DEVICE_VERSION as usize
        }

        pub fn cudnnGetProperty(property: $abi::libraryPropertyType, value: Out<c_int>) -> Result {
            let number = match property {
                $abi::libraryPropertyType::MAJOR_VERSION => $abi::CUDNN_MAJOR,
                $abi::libraryPropertyType::MINOR_VERSION => $abi::CUDNN_MINOR,
                $abi::libraryPropertyType::PATCH_LEVEL => $abi::CUDNN_PATCHLEVEL,
                _ => return Err(Error::Property),
            };
            Ok(value.set(number as c_int)?)
        }

        pub fn cudnnGetErrorString(status: $abi::cudnnStatus_t) -> *const c_char {
            status.name().unwrap_or(c"CUDNN_UNKNOWN_STATUS").as_ptr()
        }

        /// Only NVIDIA's persistent batch normalisation can overflow, so there is never an error.
        pub fn cudnnQueryRuntimeError(
            handle: cudnn9::cudnnHandle_t,
            status: Out<$abi::cudnnStatus_t>,
            mode: $abi::cudnnErrQueryMode_t,
            _tag: *mut $abi::cudnnRuntimeTag_t,
        ) -> Result {
            crate::handle::Handle::get(handle)?;
            crate::api::arguments::known(mode.name(), "mode")?;
            Ok(status.set($abi::cudnnStatus_t::CUDNN_STATUS_SUCCESS)?)
        }

        performance!($abi: Fwd BwdData BwdFilter);
    };
}

macro_rules! performance {
    ($abi:ident: $($pass:ident)*) => { pastey::paste! {$(
        impl Performance for $abi::[<cudnnConvolution $pass AlgoPerf_t>] {
            type Algorithm = cudnn9::[<cudnnConvolution $pass Algo_t>];

            fn new(algorithm: u32, workspace: Option<usize>, time: f32, math: cudnn9::cudnnMathType_t) -> Self {
                Self {
                    algo: $abi::[<cudnnConvolution $pass Algo_t>](algorithm),
                    status: match workspace {
                        Some(_) => $abi::cudnnStatus_t::CUDNN_STATUS_SUCCESS,
                        None => $abi::cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED,
                    },
                    time,
                    memory: workspace.unwrap_or(0),
                    determinism: $abi::cudnnDeterminism_t::CUDNN_DETERMINISTIC,
                    mathType: $abi::cudnnMathType_t(math.0),
                    reserved: [0; 3],
                }
            }
        }
    )*}};
}

/// Asks whether a part library is of the same release. Our parts are one file.
pub fn parts_match() -> Result {
    Ok(())
}

/// The functions of cuDNN 8.
pub mod v8 {
    release!(cudnn8, runtime = 12020);

    /// cuDNN 8's types, with 9's in place of those that the implementation takes. Their values agree.
    pub mod types {
        pub use cuda_abi::cudnn8::*;
        pub use cuda_abi::cudnn9::{
            cudnnActivationDescriptor_t, cudnnActivationMode_t, cudnnBackendAttributeName_t,
            cudnnBackendAttributeType_t, cudnnBackendDescriptorType_t, cudnnBatchNormMode_t,
            cudnnBatchNormOps_t, cudnnConvolutionBwdDataAlgo_t, cudnnConvolutionBwdFilterAlgo_t,
            cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t, cudnnConvolutionMode_t,
            cudnnDataType_t, cudnnDropoutDescriptor_t, cudnnFilterDescriptor_t,
            cudnnFoldingDirection_t, cudnnHandle_t, cudnnIndicesType_t, cudnnLRNDescriptor_t,
            cudnnLRNMode_t, cudnnMathType_t, cudnnNanPropagation_t, cudnnNormAlgo_t,
            cudnnNormMode_t, cudnnNormOps_t, cudnnOpTensorDescriptor_t, cudnnOpTensorOp_t,
            cudnnPoolingDescriptor_t, cudnnPoolingMode_t, cudnnReduceTensorDescriptor_t,
            cudnnReduceTensorIndices_t, cudnnReduceTensorOp_t, cudnnReorderType_t,
            cudnnSamplerType_t, cudnnSoftmaxAlgorithm_t, cudnnSoftmaxMode_t,
            cudnnSpatialTransformerDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorFormat_t,
            cudnnTensorTransformDescriptor_t,
        };
    }

    pub use super::{
        parts_match as cudnnAdvInferVersionCheck, parts_match as cudnnAdvTrainVersionCheck,
        parts_match as cudnnCnnInferVersionCheck, parts_match as cudnnCnnTrainVersionCheck,
        parts_match as cudnnOpsInferVersionCheck, parts_match as cudnnOpsTrainVersionCheck,
    };
    use crate::api::tensor;

    /// cuDNN 9 also takes matrices.
    fn require_three(rank: c_int) -> Result {
        crate::error::require(rank >= 3, "a tensor has at least three dimensions")
    }

    pub unsafe fn cudnnSetTensorNdDescriptor(
        tensor: types::cudnnTensorDescriptor_t,
        data: types::cudnnDataType_t,
        rank: c_int,
        dims: *const c_int,
        strides: *const c_int,
    ) -> Result {
        require_three(rank)?;
        // SAFETY: the two functions have one contract.
        unsafe { tensor::cudnnSetTensorNdDescriptor(tensor, data, rank, dims, strides) }
    }

    pub unsafe fn cudnnSetTensorNdDescriptorEx(
        tensor: types::cudnnTensorDescriptor_t,
        format: types::cudnnTensorFormat_t,
        data: types::cudnnDataType_t,
        rank: c_int,
        dims: *const c_int,
    ) -> Result {
        require_three(rank)?;
        // SAFETY: the two functions have one contract.
        unsafe { tensor::cudnnSetTensorNdDescriptorEx(tensor, format, data, rank, dims) }
    }
}

/// The functions of cuDNN 9.
pub mod v9 {
    release!(cudnn9, runtime = 12090);

    pub use cuda_abi::cudnn9 as types;

    pub use super::{
        parts_match as cudnnAdvVersionCheck, parts_match as cudnnCnnVersionCheck,
        parts_match as cudnnGraphVersionCheck, parts_match as cudnnOpsVersionCheck,
    };

    pub unsafe fn cudnnGetLastErrorString(message: *mut c_char, room: usize) {
        let last = crate::error::take_last_message();
        if !message.is_null() && room > 0 {
            let length = last.len().min(room - 1);
            // SAFETY: the text and its terminator fit the room that the caller states.
            unsafe {
                message.copy_from_nonoverlapping(last.as_ptr().cast(), length);
                message.add(length).write(0);
            }
        }
    }
}
