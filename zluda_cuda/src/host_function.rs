//! The program's functions that we call back.

use std::ffi::c_void;
use std::sync::{Arc, Weak};

use cuda_abi::driver::{CUhostFn, CUresult};

use crate::context::Life;
use crate::error::{Error, Result};
use crate::graph::capture;
use crate::graph::operation::Operation;
use crate::stream::Stream;

#[derive(Clone, Copy)]
pub struct HostFunction {
    pub function: unsafe extern "C" fn(*mut c_void),
    data: usize,
}

impl HostFunction {
    /// # Safety
    /// `function` must be safe to call with `data`, on any thread.
    pub unsafe fn new(function: CUhostFn, data: *mut c_void) -> Result<Self> {
        Ok(HostFunction {
            function: function.ok_or(Error::INVALID_VALUE)?,
            data: data.expose_provenance(),
        })
    }

    pub fn data(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.data)
    }

    pub fn call(self) {
        // SAFETY: by the contract of `new`.
        unsafe { (self.function)(self.data()) }
    }

    pub fn queue(self, stream: &Stream) -> Result {
        if capture::divert(stream, || Ok(Operation::Host(self)))? {
            return Ok(());
        }
        call_back(stream, move |_| self.call())
    }
}

/// Queues a call that is told the outcome of the work before it, whose output is printed first.
pub fn call_back(stream: &Stream, callback: impl FnOnce(CUresult) + Send + 'static) -> Result {
    // Weak, so that the context is never dropped on HIP's thread, where HIP cannot be called.
    let life: Weak<Life> = Arc::downgrade(&stream.life);
    stream.work()?.call(move || {
        let fault = life.upgrade().and_then(|life| life.after_wait(Ok(())).err());
        callback(fault.map_or(CUresult::CUDA_SUCCESS, |error| error.0));
    })
}
