//! What cuBLAS and cuDNN share in their dealings with the layers below: failures, and two settings.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, ptr};

use cuda_abi::driver::CUresult;
use hip_sys::{hipError_t, hipMemoryType, hipPointerAttribute_t};
use rocblas_sys::rocblas_status;

use crate::driver::{self, Context};
use crate::rocm;

/// Why the layers below a library could not do its work.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Our driver is missing, or refused.
    #[error(transparent)]
    Driver(#[from] driver::Error),
    /// One of ROCm's libraries is missing.
    #[error(transparent)]
    NotFound(#[from] rocm::NotFound),
    /// rocBLAS was built without this GPU.
    #[error(
        "rocBLAS has no kernels for {gfx} in {}; install a rocBLAS built for this GPU, \
         or set ROCBLAS_TENSILE_LIBPATH to its kernels",
        folder.display()
    )]
    NoKernels {
        /// The GPU's name.
        gfx: String,
        /// Where rocBLAS would look.
        folder: PathBuf,
    },
    /// Our kernels were not built for this GPU.
    #[error("{0} is not supported: ZLUDA needs an RDNA GPU")]
    Gpu(String),
    /// A call to rocBLAS failed.
    #[error("rocBLAS answered {0:?}")]
    Rocblas(rocblas_status),
    /// A call to HIP failed.
    #[error("HIP answered {0:?}")]
    Hip(hipError_t),
}

/// What an [`Error`] means to the program, for each library to put in its own status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// There is no driver, ROCm or GPU to work with.
    Unavailable,
    /// The GPU is one that we have no kernels for.
    UnsupportedGpu,
    /// Memory ran out.
    OutOfMemory,
    /// The work could not be queued.
    Execution,
}

impl Error {
    /// What the error means to the program.
    pub fn cause(&self) -> Cause {
        match self {
            Error::Driver(driver::Error::OutOfMemory)
            | Error::Rocblas(rocblas_status::rocblas_status_memory_error)
            | Error::Hip(hipError_t::hipErrorOutOfMemory) => Cause::OutOfMemory,
            Error::Driver(driver::Error::Unavailable(_))
            | Error::Driver(driver::Error::Status(
                CUresult::CUDA_ERROR_NO_DEVICE
                | CUresult::CUDA_ERROR_NOT_INITIALIZED
                | CUresult::CUDA_ERROR_DEINITIALIZED,
            ))
            | Error::NotFound(_) => Cause::Unavailable,
            Error::NoKernels { .. } | Error::Gpu(_) => Cause::UnsupportedGpu,
            Error::Driver(driver::Error::Status(_)) | Error::Rocblas(_) | Error::Hip(_) => {
                Cause::Execution
            }
        }
    }

    /// Whether the driver has already told the user all there is to know.
    pub fn is_reported(&self) -> bool {
        matches!(self, Error::Driver(driver::Error::Status(_)))
    }
}

/// Turns HIP's status into a result.
pub fn check_hip(status: hipError_t) -> Result<(), Error> {
    if status == hipError_t::hipSuccess { Ok(()) } else { Err(Error::Hip(status)) }
}

/// Binds `context` if it still exists, and says whether ROCm may be called to free what was made
/// in it. That is so until the process exits.
pub fn may_free(context: &Context) -> bool {
    !matches!(context.bind(), Err(driver::Error::Status(CUresult::CUDA_ERROR_DEINITIALIZED)))
}

/// Whose kernels run a product or a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Ours.
    Own,
    /// rocBLAS's.
    Rocblas,
    /// MIOpen's.
    Miopen,
}

impl Route {
    /// The one that `ZLUDA_ROUTE` asks for.
    pub fn forced() -> Option<Route> {
        static FORCED: LazyLock<Option<Route>> =
            LazyLock::new(|| match &*env::var_os("ZLUDA_ROUTE")?.to_string_lossy() {
                "own" => Some(Route::Own),
                "rocblas" => Some(Route::Rocblas),
                "miopen" => Some(Route::Miopen),
                "" => None,
                other => {
                    tracing::warn!("ZLUDA_ROUTE is `{other}`, not `own`, `rocblas` or `miopen`");
                    None
                }
            });
        *FORCED
    }
}

/// The argument of this name is not memory that the GPU can reach.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0} is {1:#x}, which is not device, managed or page-locked memory")]
pub struct HostPointer(&'static str, usize);

/// With `ZLUDA_CHECK_POINTERS=1`, fails unless `address` is null or the GPU can reach it.
#[inline]
pub fn check_pointer(name: &'static str, address: usize) -> Result<(), HostPointer> {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| env::var_os("ZLUDA_CHECK_POINTERS").is_some_and(|it| it == "1"));
    if !*IS_ON || address == 0 {
        return Ok(());
    }
    ask_hip(name, address)
}

#[cold]
fn ask_hip(name: &'static str, address: usize) -> Result<(), HostPointer> {
    let Ok(hip) = rocm::hip() else { return Ok(()) };
    let mut found = hipPointerAttribute_t::default();
    // SAFETY: `found` is valid for the write, and HIP only looks the address up.
    let status =
        unsafe { hip.hipPointerGetAttributes(&mut found, ptr::without_provenance(address)) };
    if status == hipError_t::hipSuccess && found.type_ != hipMemoryType::hipMemoryTypeUnregistered {
        return Ok(());
    }
    Err(HostPointer(name, address))
}
