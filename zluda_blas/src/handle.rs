//! What a `cublasHandle_t` stands for. Threads may share one: each call locks it.

use std::sync::Arc;

use cuda_abi::cublas::*;
use parking_lot::Mutex;
use zluda_common::driver::Context;
use zluda_common::handles::Registry;
use zluda_gemm::Multiplier;

use crate::error::{Error, Result};

static HANDLES: Registry<Mutex<Handle>> = Registry::new();

pub struct Handle {
    pub context: Context,
    pub multiplier: Multiplier,
    /// The `cudaStream_t`, which the driver checks at each use.
    pub stream: usize,
    /// The address and size of the memory that the program has offered, for this stream.
    pub workspace: (usize, usize),
    pub pointer_mode: cublasPointerMode_t,
    /// These two modes permit less exact or less repeatable results. We keep them, and need neither.
    pub math_mode: cublasMath_t,
    pub atomics_mode: cublasAtomicsMode_t,
    /// A hint, which we keep.
    pub multiprocessors: c_int,
}

impl Handle {
    pub fn create() -> Result<cublasHandle_t> {
        let context = Context::current()?;
        let mut multiplier = Multiplier::new(&context)?;
        if let Err(error) = multiplier.rocblas() {
            tracing::info!(
                "only products of real matrices and batched factorisations will work: {error}"
            );
        }
        Ok(HANDLES.insert(Mutex::new(Handle {
            multiplier,
            context,
            stream: 0,
            workspace: (0, 0),
            pointer_mode: cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST,
            math_mode: cublasMath_t::CUBLAS_DEFAULT_MATH,
            atomics_mode: cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED,
            multiprocessors: 0,
        })))
    }

    pub fn get(handle: cublasHandle_t) -> Result<Arc<Mutex<Handle>>> {
        HANDLES.get(handle).ok_or(Error::Handle)
    }

    pub fn destroy(handle: cublasHandle_t) -> Result {
        HANDLES.remove(handle).map(drop).ok_or(Error::Handle)
    }

    pub fn has_scalars_on_device(&self) -> bool {
        self.pointer_mode == cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE
    }

    pub fn stream(&self) -> cudaStream_t {
        std::ptr::without_provenance_mut(self.stream)
    }
}
