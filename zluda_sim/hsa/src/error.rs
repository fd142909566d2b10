//! Why a call fails, and the HSA status that says so.

use crate::board::UnknownGpu;
use crate::loader::Refusal;
use crate::stats::Unwritable;
use crate::strict::BadSeed;
use hsa_abi::hsa_status_t as Status;
use std::ffi::CStr;
use zluda_common::border::{Failure, NullPointer, Returns};

pub type Result<T, E = Error> = std::result::Result<T, E>;

// AMD declares these statuses outside `hsa_status_t`.
const INVALID_MEMORY_POOL: Status = Status(40);
pub const APERTURE_VIOLATION: Status = Status(41);
pub const ILLEGAL_INSTRUCTION: Status = Status(42);
pub const MEMORY_FAULT: Status = Status(43);
const NOT_SUPPORTED: Status = Status(47);

/// The C name of every status that this library gives.
pub fn status_name(status: Status) -> Option<&'static CStr> {
    match status {
        INVALID_MEMORY_POOL => Some(c"HSA_STATUS_ERROR_INVALID_MEMORY_POOL"),
        APERTURE_VIOLATION => Some(c"HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"),
        ILLEGAL_INSTRUCTION => Some(c"HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"),
        MEMORY_FAULT => Some(c"HSA_STATUS_ERROR_MEMORY_FAULT"),
        NOT_SUPPORTED => Some(c"HSA_STATUS_ERROR_NOT_SUPPORTED"),
        _ => status.name(),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    UnknownGpu(#[from] UnknownGpu),
    #[error(transparent)]
    Stats(#[from] Unwritable),
    #[error(transparent)]
    BadSeed(#[from] BadSeed),
    #[error("the simulator refuses a code object, as {0}")]
    CodeObject(#[from] Refusal),
    #[error("HSA is not initialised")]
    NotInitialized,
    #[error("a forked child cannot use the GPU that its parent opened")]
    Forked,
    #[error("an argument is invalid")]
    InvalidArgument,
    #[error("the attribute {0:#x} is unknown")]
    UnknownAttribute(u32),
    #[error("no such agent, or one of the wrong kind")]
    InvalidAgent,
    #[error("no such instruction set")]
    InvalidIsa,
    #[error("no such memory pool")]
    InvalidPool,
    #[error("no such allocation, or a pool that allows none")]
    InvalidAllocation,
    #[error("no such signal")]
    InvalidSignal,
    #[error("no such queue")]
    InvalidQueue,
    #[error("no such code object reader")]
    InvalidReader,
    #[error("no such executable")]
    InvalidExecutable,
    #[error("no such symbol")]
    InvalidSymbol,
    #[error("no symbol has that name")]
    InvalidSymbolName,
    #[error("the executable is frozen")]
    FrozenExecutable,
    #[error("the symbol is already defined")]
    AlreadyDefined,
    #[error("memory is still mapped there")]
    StillInUse,
    #[error("out of memory or another resource")]
    OutOfResources,
    #[error("the program's callback returned {0:?}")]
    Callback(Status),
}

impl From<NullPointer> for Error {
    fn from(_: NullPointer) -> Self {
        Error::InvalidArgument
    }
}

impl Error {
    fn status(&self) -> Status {
        match self {
            Error::UnknownGpu(_) => Status::HSA_STATUS_ERROR_INVALID_ISA_NAME,
            Error::Stats(_) => Status::HSA_STATUS_ERROR_INVALID_FILE,
            Error::CodeObject(Refusal::OtherGpu { .. }) => {
                Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
            }
            Error::CodeObject(Refusal::Undefined(_)) => Status::HSA_STATUS_ERROR_VARIABLE_UNDEFINED,
            Error::CodeObject(_) => Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
            Error::NotInitialized | Error::Forked => Status::HSA_STATUS_ERROR_NOT_INITIALIZED,
            Error::InvalidArgument | Error::UnknownAttribute(_) | Error::BadSeed(_) => {
                Status::HSA_STATUS_ERROR_INVALID_ARGUMENT
            }
            Error::InvalidAgent => Status::HSA_STATUS_ERROR_INVALID_AGENT,
            Error::InvalidIsa => Status::HSA_STATUS_ERROR_INVALID_ISA,
            Error::InvalidPool => INVALID_MEMORY_POOL,
            Error::InvalidAllocation => Status::HSA_STATUS_ERROR_INVALID_ALLOCATION,
            Error::InvalidSignal => Status::HSA_STATUS_ERROR_INVALID_SIGNAL,
            Error::InvalidQueue => Status::HSA_STATUS_ERROR_INVALID_QUEUE,
            Error::InvalidReader => Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER,
            Error::InvalidExecutable => Status::HSA_STATUS_ERROR_INVALID_EXECUTABLE,
            Error::InvalidSymbol => Status::HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL,
            Error::InvalidSymbolName => Status::HSA_STATUS_ERROR_INVALID_SYMBOL_NAME,
            Error::FrozenExecutable => Status::HSA_STATUS_ERROR_FROZEN_EXECUTABLE,
            Error::AlreadyDefined => Status::HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED,
            Error::StillInUse => Status::HSA_STATUS_ERROR_RESOURCE_FREE,
            Error::OutOfResources => Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES,
            Error::Callback(status) => *status,
        }
    }
}

impl Failure<Status> for Error {
    const SUCCESS: Status = Status::HSA_STATUS_SUCCESS;

    fn report(self, function: &'static str) -> Status {
        match self {
            // HIP passes on no detail of these, and the user needs it.
            Error::UnknownGpu(_) | Error::Stats(_) | Error::BadSeed(_) | Error::CodeObject(_) => {
                tracing::error!("{self}");
            }
            _ => tracing::debug!("{function}: {self}"),
        }
        self.status()
    }
}

/// This library, to the export macro.
pub struct Hsa;

impl Returns<Status> for Hsa {
    const NOT_SUPPORTED: Status = NOT_SUPPORTED;
    const INTERNAL_ERROR: Status = Status::HSA_STATUS_ERROR_FATAL;
}
