//! Why a call failed, and the one place where that becomes a `cublasStatus_t`.

use cuda_abi::cublas::{cublasStatus_t as Status, double2, float2};
use zluda_common::backend::{self, Cause, HostPointer};
use zluda_common::border::{Failure, NullPointer, Returns};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a cuBLAS call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The handle is null, destroyed or made up.
    #[error("the handle is not a live cuBLAS handle")]
    Handle,
    /// The named argument is out of range.
    #[error("{0} has an illegal value")]
    Invalid(&'static str),
    /// A required pointer is null.
    #[error(transparent)]
    Null(#[from] NullPointer),
    /// An array is where the GPU cannot reach it.
    #[error(transparent)]
    Host(#[from] HostPointer),
    /// The call may be legal, but we cannot do it.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A copy between the host and the GPU is impossible.
    #[error("the copy cannot be made")]
    Copy,
    /// The driver or ROCm failed.
    #[error(transparent)]
    Backend(#[from] backend::Error),
}

impl From<zluda_common::driver::Error> for Error {
    fn from(error: zluda_common::driver::Error) -> Self {
        Error::Backend(error.into())
    }
}

impl Failure<Status> for Error {
    const SUCCESS: Status = Status::CUBLAS_STATUS_SUCCESS;

    fn report(self, function: &'static str) -> Status {
        match &self {
            Error::Backend(error) if !error.is_reported() => tracing::error!("{function}: {self}"),
            Error::Host(_) => tracing::error!("{function}: {self}"),
            Error::Unsupported(_) => tracing::warn!("{function}: {self}"),
            _ => tracing::info!("{function}: {self}"),
        }
        match self {
            Error::Handle => Status::CUBLAS_STATUS_NOT_INITIALIZED,
            Error::Invalid(_) | Error::Null(_) | Error::Host(_) => {
                Status::CUBLAS_STATUS_INVALID_VALUE
            }
            Error::Copy => Status::CUBLAS_STATUS_MAPPING_ERROR,
            Error::Unsupported(_) => Status::CUBLAS_STATUS_NOT_SUPPORTED,
            Error::Backend(error) => match error.cause() {
                Cause::Unavailable => Status::CUBLAS_STATUS_NOT_INITIALIZED,
                Cause::UnsupportedGpu => Status::CUBLAS_STATUS_ARCH_MISMATCH,
                Cause::OutOfMemory => Status::CUBLAS_STATUS_ALLOC_FAILED,
                Cause::Execution => Status::CUBLAS_STATUS_EXECUTION_FAILED,
            },
        }
    }
}

/// What the exports answer when they cannot do their job.
pub struct Library;

impl Returns<Status> for Library {
    const NOT_SUPPORTED: Status = Status::CUBLAS_STATUS_NOT_SUPPORTED;
    const INTERNAL_ERROR: Status = Status::CUBLAS_STATUS_INTERNAL_ERROR;
}

/// The legacy API's complex dot products have no status to give, so they give NaN.
macro_rules! returns_nan {
    ($complex:ident, $real:ty) => {
        impl Returns<$complex> for Library {
            const NOT_SUPPORTED: $complex = $complex { x: <$real>::NAN, y: <$real>::NAN };
            const INTERNAL_ERROR: $complex = $complex { x: <$real>::NAN, y: <$real>::NAN };
        }
    };
}
returns_nan!(float2, f32);
returns_nan!(double2, f64);

/// Fails unless the `argument` is `legal`.
pub fn require(legal: bool, argument: &'static str) -> Result {
    if legal { Ok(()) } else { Err(Error::Invalid(argument)) }
}

/// Fails as not supported, naming the `feature`, unless the call is `within` what we do.
pub fn support(within: bool, feature: &str) -> Result {
    if within { Ok(()) } else { Err(Error::Unsupported(feature.into())) }
}
