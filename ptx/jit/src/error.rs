//! Why there is no kernel, sorted by the status that the driver must give.

use ptx_ir::{Diagnostic, DiagnosticKind};

/// A failure to read an image or to compile. It displays as one line; `{:#}` adds the source line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not valid PTX.
    #[error(transparent)]
    MalformedPtx(Diagnostic),
    /// The PTX may be valid, but we cannot translate it, or not for this GPU.
    #[error(transparent)]
    UnsupportedPtx(Diagnostic),
    /// The image holds only NVIDIA's machine code.
    #[error("{0}")]
    NoPtx(String),
    /// The image contradicts itself or is cut short.
    #[error("{0}")]
    DamagedImage(String),
    /// The worker is missing or does not start, so nothing can be compiled.
    #[error("{0}")]
    WorkerUnavailable(String),
    /// The worker crashed, ran too long or met a bug of its own. Other kernels are unharmed.
    #[error("{0}")]
    WorkerFailed(String),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        match diagnostic.kind {
            DiagnosticKind::Malformed => Self::MalformedPtx(diagnostic),
            DiagnosticKind::Unsupported | DiagnosticKind::Warning => {
                Self::UnsupportedPtx(diagnostic)
            }
            DiagnosticKind::Internal => Self::WorkerFailed(diagnostic.to_string()),
        }
    }
}

impl From<ptx_fatbin::Error> for Error {
    fn from(error: ptx_fatbin::Error) -> Self {
        match error {
            ptx_fatbin::Error::NoPtx(_) => Self::NoPtx(error.to_string()),
            ptx_fatbin::Error::Damaged(_) | ptx_fatbin::Error::TooLarge(_) => {
                Self::DamagedImage(error.to_string())
            }
        }
    }
}
