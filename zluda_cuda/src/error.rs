//! The driver's error: a CUDA status. Whatever the user should know beyond it is logged where it
//! is found, once, by [`Error::because`].

use std::fmt::Display;

use cuda_abi::driver::CUresult;
use zluda_common::border::{Failure, NullPointer};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Any status but success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?}")]
pub struct Error(pub CUresult);

impl Error {
    pub const INVALID_VALUE: Self = Self(CUresult::CUDA_ERROR_INVALID_VALUE);
    pub const OUT_OF_MEMORY: Self = Self(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    pub const NOT_INITIALIZED: Self = Self(CUresult::CUDA_ERROR_NOT_INITIALIZED);
    pub const DEINITIALIZED: Self = Self(CUresult::CUDA_ERROR_DEINITIALIZED);
    pub const NO_DEVICE: Self = Self(CUresult::CUDA_ERROR_NO_DEVICE);
    pub const INVALID_DEVICE: Self = Self(CUresult::CUDA_ERROR_INVALID_DEVICE);
    pub const INVALID_IMAGE: Self = Self(CUresult::CUDA_ERROR_INVALID_IMAGE);
    pub const INVALID_CONTEXT: Self = Self(CUresult::CUDA_ERROR_INVALID_CONTEXT);
    pub const NO_BINARY_FOR_GPU: Self = Self(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
    pub const UNSUPPORTED_LIMIT: Self = Self(CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT);
    pub const INVALID_PTX: Self = Self(CUresult::CUDA_ERROR_INVALID_PTX);
    pub const JIT_COMPILER_NOT_FOUND: Self = Self(CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
    pub const INVALID_SOURCE: Self = Self(CUresult::CUDA_ERROR_INVALID_SOURCE);
    pub const FILE_NOT_FOUND: Self = Self(CUresult::CUDA_ERROR_FILE_NOT_FOUND);
    pub const INVALID_HANDLE: Self = Self(CUresult::CUDA_ERROR_INVALID_HANDLE);
    pub const NOT_FOUND: Self = Self(CUresult::CUDA_ERROR_NOT_FOUND);
    pub const NOT_READY: Self = Self(CUresult::CUDA_ERROR_NOT_READY);
    pub const ILLEGAL_ADDRESS: Self = Self(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS);
    pub const LAUNCH_OUT_OF_RESOURCES: Self = Self(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    pub const CONTEXT_IS_DESTROYED: Self = Self(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED);
    pub const ASSERT: Self = Self(CUresult::CUDA_ERROR_ASSERT);
    pub const ALREADY_REGISTERED: Self = Self(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    pub const NOT_REGISTERED: Self = Self(CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    pub const MISALIGNED_ADDRESS: Self = Self(CUresult::CUDA_ERROR_MISALIGNED_ADDRESS);
    pub const INVALID_PC: Self = Self(CUresult::CUDA_ERROR_INVALID_PC);
    pub const LAUNCH_FAILED: Self = Self(CUresult::CUDA_ERROR_LAUNCH_FAILED);
    pub const NOT_PERMITTED: Self = Self(CUresult::CUDA_ERROR_NOT_PERMITTED);
    pub const NOT_SUPPORTED: Self = Self(CUresult::CUDA_ERROR_NOT_SUPPORTED);
    pub const ILLEGAL_STATE: Self = Self(CUresult::CUDA_ERROR_ILLEGAL_STATE);
    pub const UPDATE_FAILURE: Self = Self(CUresult::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    pub const LOSSY_QUERY: Self = Self(CUresult::CUDA_ERROR_LOSSY_QUERY);
    pub const OPERATING_SYSTEM: Self = Self(CUresult::CUDA_ERROR_OPERATING_SYSTEM);
    pub const UNKNOWN: Self = Self(CUresult::CUDA_ERROR_UNKNOWN);

    /// Tells the user the cause.
    pub fn because(self, cause: impl Display) -> Self {
        tracing::error!("{cause}");
        self
    }

    /// A part of an implemented function that is missing. It is logged once.
    pub fn unsupported(what: &'static str) -> Self {
        zluda_common::border::report_missing(what);
        Self::NOT_SUPPORTED
    }

    /// An enum's value that we do not handle: unsupported if CUDA has a `name` for it, else invalid.
    pub fn unsupported_constant(name: Option<&'static std::ffi::CStr>) -> Self {
        name.and_then(|name| name.to_str().ok()).map_or(Self::INVALID_VALUE, Self::unsupported)
    }
}

/// Fails with `INVALID_VALUE` unless the arguments are `valid`.
pub fn require(valid: bool) -> Result {
    if valid { Ok(()) } else { Err(Error::INVALID_VALUE) }
}

impl From<NullPointer> for Error {
    fn from(_: NullPointer) -> Self {
        Self::INVALID_VALUE
    }
}

impl From<&ptx_jit::Error> for Error {
    fn from(error: &ptx_jit::Error) -> Self {
        use ptx_jit::Error::*;
        match error {
            MalformedPtx(_) | UnsupportedPtx(_) | WorkerFailed(_) => Self::INVALID_PTX,
            NoPtx(_) => Self::NO_BINARY_FOR_GPU,
            DamagedImage(_) => Self::INVALID_IMAGE,
            WorkerUnavailable(_) => Self::JIT_COMPILER_NOT_FOUND,
        }
    }
}

impl Failure<CUresult> for Error {
    const SUCCESS: CUresult = CUresult::CUDA_SUCCESS;

    fn report(self, function: &'static str) -> CUresult {
        tracing::debug!("{function} gives {self}");
        self.0
    }
}
