//! Why a call failed, and the one place where that becomes a status of cuDNN 8 or 9.

use std::borrow::Cow;
use std::cell::RefCell;

use cuda_abi::{cudnn8, cudnn9};
use zluda_common::backend::{self, Cause, HostPointer};
use zluda_common::border::{Failure, NullPointer, Returns};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a cuDNN call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The arguments break cuDNN's rules.
    #[error("{0}")]
    BadParameter(&'static str),
    /// The named argument does.
    #[error("{0} {1}")]
    Argument(&'static str, &'static str),
    /// An array is where the GPU cannot reach it.
    #[error(transparent)]
    Host(#[from] HostPointer),
    /// A required pointer is null.
    #[error(transparent)]
    Null(#[from] NullPointer),
    /// The property asked for does not exist.
    #[error("there is no such property")]
    Property,
    /// NVIDIA's library declines this too, so programs are ready for it.
    #[error("{0}")]
    Declined(Cow<'static, str>),
    /// NVIDIA's library may do this, but we cannot.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// An attribute is asked of a descriptor that has not been finalized.
    #[error("the descriptor is not finalized")]
    Unfinished,
    /// The driver or ROCm failed.
    #[error(transparent)]
    Backend(#[from] backend::Error),
}

impl From<zluda_common::driver::Error> for Error {
    fn from(error: zluda_common::driver::Error) -> Self {
        Error::Backend(error.into())
    }
}

thread_local! {
    static LAST_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Takes the message of the calling thread's last failure.
pub fn take_last_message() -> String {
    LAST_MESSAGE.try_with(RefCell::take).unwrap_or_default()
}

impl Error {
    /// The same complaint, as not supported.
    pub(crate) fn declined(self) -> Error {
        Error::Declined(self.to_string().into())
    }

    fn log(&self, function: &str) {
        let message = format!("{function}: {self}");
        match self {
            Error::Backend(error) if !error.is_reported() => tracing::error!("{message}"),
            Error::Host(_) => tracing::error!("{message}"),
            Error::Unsupported(_) => tracing::warn!("{message}"),
            _ => tracing::info!("{message}"),
        }
        // A thread that is ending has nowhere to keep it, and will not ask.
        let _ = LAST_MESSAGE.try_with(|last| last.replace(message));
    }
}

/// What the exports answer when they cannot do their job.
pub struct Library;

macro_rules! statuses {
    ($status:ty, bad_property = $bad_property:ident, out_of_memory = $out_of_memory:ident) => {
        impl Returns<$status> for Library {
            const NOT_SUPPORTED: $status = <$status>::CUDNN_STATUS_NOT_SUPPORTED;
            const INTERNAL_ERROR: $status = <$status>::CUDNN_STATUS_INTERNAL_ERROR;
        }

        impl Failure<$status> for Error {
            const SUCCESS: $status = <$status>::CUDNN_STATUS_SUCCESS;

            fn report(self, function: &'static str) -> $status {
                type Status = $status;
                self.log(function);
                match self {
                    Error::BadParameter(_)
                    | Error::Argument(..)
                    | Error::Null(_)
                    | Error::Host(_) => Status::CUDNN_STATUS_BAD_PARAM,
                    Error::Property => Status::$bad_property,
                    Error::Declined(_) | Error::Unsupported(_) => {
                        Status::CUDNN_STATUS_NOT_SUPPORTED
                    }
                    Error::Unfinished => Status::CUDNN_STATUS_NOT_INITIALIZED,
                    Error::Backend(error) => match error.cause() {
                        Cause::Unavailable => Status::CUDNN_STATUS_NOT_INITIALIZED,
                        Cause::UnsupportedGpu => Status::CUDNN_STATUS_ARCH_MISMATCH,
                        Cause::OutOfMemory => Status::$out_of_memory,
                        Cause::Execution => Status::CUDNN_STATUS_EXECUTION_FAILED,
                    },
                }
            }
        }
    };
}

statuses!(
    cudnn8::cudnnStatus_t,
    bad_property = CUDNN_STATUS_INVALID_VALUE,
    out_of_memory = CUDNN_STATUS_ALLOC_FAILED
);
statuses!(
    cudnn9::cudnnStatus_t,
    bad_property = CUDNN_STATUS_BAD_PARAM,
    out_of_memory = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
);

/// Fails as a bad parameter, with the `complaint`, unless the arguments are `legal`.
pub fn require(legal: bool, complaint: &'static str) -> Result {
    if legal { Ok(()) } else { Err(Error::BadParameter(complaint)) }
}

/// Fails as not supported, with the `complaint`, unless the arguments are `within` cuDNN's limits.
pub fn limit(within: bool, complaint: &'static str) -> Result {
    if within { Ok(()) } else { Err(Error::Declined(complaint.into())) }
}
