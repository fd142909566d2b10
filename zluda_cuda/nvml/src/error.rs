//! NVML's error: a status.

use nvml_abi::nvmlReturn_t as Status;
use zluda_common::border::{Failure, NullPointer, Returns};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Any status but success.
#[derive(Clone, Copy)]
pub struct Error(Status);

impl Error {
    pub const UNINITIALIZED: Self = Self(Status::NVML_ERROR_UNINITIALIZED);
    pub const INVALID_ARGUMENT: Self = Self(Status::NVML_ERROR_INVALID_ARGUMENT);
    pub const NOT_SUPPORTED: Self = Self(Status::NVML_ERROR_NOT_SUPPORTED);
    pub const NOT_FOUND: Self = Self(Status::NVML_ERROR_NOT_FOUND);
    pub const INSUFFICIENT_SIZE: Self = Self(Status::NVML_ERROR_INSUFFICIENT_SIZE);
    pub const DRIVER_NOT_LOADED: Self = Self(Status::NVML_ERROR_DRIVER_NOT_LOADED);
    pub const VERSION_MISMATCH: Self = Self(Status::NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    pub const UNKNOWN: Self = Self(Status::NVML_ERROR_UNKNOWN);
}

impl From<NullPointer> for Error {
    fn from(_: NullPointer) -> Self {
        Self::INVALID_ARGUMENT
    }
}

impl Failure<Status> for Error {
    const SUCCESS: Status = Status::NVML_SUCCESS;

    fn report(self, function: &'static str) -> Status {
        tracing::debug!("{function} gives {:?}", self.0);
        self.0
    }
}

/// What the exports answer when they cannot do their job.
pub struct Library;

impl Returns<Status> for Library {
    const NOT_SUPPORTED: Status = Status::NVML_ERROR_NOT_SUPPORTED;
    const INTERNAL_ERROR: Status = Status::NVML_ERROR_UNKNOWN;
}
