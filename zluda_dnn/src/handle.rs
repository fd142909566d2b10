//! What a `cudnnHandle_t` stands for. Threads may share one: each call locks it.

use std::sync::Arc;

use cuda_abi::cudnn9::{cudaStream_t, cudnnHandle_t};
use parking_lot::Mutex;
use zluda_common::driver::{Context, Work};
use zluda_common::handles::Registry;

use crate::convolution::Planner;
use crate::error::{Error, Result};

static HANDLES: Registry<Mutex<Handle>> = Registry::new();

const NOT_LIVE: Error = Error::BadParameter("the handle is not a live cuDNN handle");

pub struct Handle {
    context: Context,
    planner: Planner,
    /// The `cudaStream_t`, which the driver checks at each use.
    pub stream: usize,
}

impl Handle {
    pub fn create() -> Result<cudnnHandle_t> {
        let context = Context::current()?;
        Ok(HANDLES.insert(Mutex::new(Handle {
            planner: Planner::new(&context)?,
            context,
            stream: 0,
        })))
    }

    pub fn get(handle: cudnnHandle_t) -> Result<Arc<Mutex<Handle>>> {
        HANDLES.get(handle).ok_or(NOT_LIVE)
    }

    /// Has `queue` put work on the handle's stream.
    pub fn plan<R>(
        handle: cudnnHandle_t,
        queue: impl FnOnce(&mut Planner, &Work) -> Result<R>,
    ) -> Result<R> {
        let handle = Handle::get(handle)?;
        let handle = &mut *handle.lock();
        let work = handle.context.work_on(handle.stream())?;
        queue(&mut handle.planner, &work)
    }

    pub fn destroy(handle: cudnnHandle_t) -> Result {
        if handle.is_null() || HANDLES.remove(handle).is_some() { Ok(()) } else { Err(NOT_LIVE) }
    }

    pub fn stream(&self) -> cudaStream_t {
        std::ptr::without_provenance_mut(self.stream)
    }
}
