//! The names and meanings of statuses.

use cuda_abi::cublas::{c_char, cublasStatus_t as Status};

const UNKNOWN: &std::ffi::CStr = c"unrecognized status";

pub fn cublasGetStatusName(status: Status) -> *const c_char {
    status.name().unwrap_or(UNKNOWN).as_ptr()
}

pub fn cublasGetStatusString(status: Status) -> *const c_char {
    match status {
        Status::CUBLAS_STATUS_SUCCESS => c"success",
        Status::CUBLAS_STATUS_NOT_INITIALIZED => c"the library was not initialized",
        Status::CUBLAS_STATUS_ALLOC_FAILED => c"the resource allocation failed",
        Status::CUBLAS_STATUS_INVALID_VALUE => {
            c"an unsupported value or parameter was passed to the function"
        }
        Status::CUBLAS_STATUS_ARCH_MISMATCH => {
            c"the function requires an architectural feature absent from the device"
        }
        Status::CUBLAS_STATUS_MAPPING_ERROR => c"an access to GPU memory space failed",
        Status::CUBLAS_STATUS_EXECUTION_FAILED => c"the function failed to launch on the GPU",
        Status::CUBLAS_STATUS_INTERNAL_ERROR => c"an internal operation failed",
        Status::CUBLAS_STATUS_NOT_SUPPORTED => c"the requested functionality is not supported",
        Status::CUBLAS_STATUS_LICENSE_ERROR => c"the license check failed",
        _ => UNKNOWN,
    }
    .as_ptr()
}

pub use {
    cublasGetStatusName as cublasLtGetStatusName, cublasGetStatusString as cublasLtGetStatusString,
};
