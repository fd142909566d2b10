//! HIP's streams and events.

use std::ffi::c_void;

use hip_sys::{
    hipEvent_t, hipEventBlockingSync, hipEventDisableTiming, hipStream_t, hipStreamNonBlocking,
};

use super::{api, check, output, release};
use crate::error::{Error, Result};

/// A HIP stream that waits for no other. CUDA's implicit order is the business of `crate::stream`.
pub struct Stream(hipStream_t);

// SAFETY: HIP's streams may be used from any thread.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(priority: i32) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        output(|it| unsafe {
            api().hipStreamCreateWithPriority(it, hipStreamNonBlocking, priority)
        })
        .map(Self)
    }

    pub fn raw(&self) -> hipStream_t {
        self.0
    }

    /// Fails with `NOT_READY` while work is left.
    pub fn query(&self) -> Result {
        // SAFETY: the stream is live.
        check(unsafe { api().hipStreamQuery(self.0) })
    }

    pub fn synchronize(&self) -> Result {
        // SAFETY: the stream is live.
        check(unsafe { api().hipStreamSynchronize(self.0) })
    }

    /// Waits for the work so far, while other threads may add more. HIP 7.2's own wait locks them
    /// out, though the work may be waiting for something that they do next.
    pub fn catch_up(&self) -> Result {
        let event = Event::new()?;
        self.record(&event)?;
        event.synchronize()?;
        // This reports a fault.
        self.query().or_else(|error| if error == Error::NOT_READY { Ok(()) } else { Err(error) })
    }

    #[inline(always)]
    pub fn record(&self, event: &Event) -> Result {
        // SAFETY: both are live.
        check(unsafe { api().hipEventRecord(event.0, self.0) })
    }

    /// Later work waits for the event's latest record. A record after this call changes nothing.
    pub fn wait_for(&self, event: &Event) -> Result {
        // SAFETY: both are live.
        check(unsafe { api().hipStreamWaitEvent(self.0, event.0, 0) })
    }

    /// Queues a call on one of HIP's threads. It must not panic.
    pub fn call<F: FnOnce() + Send + 'static>(&self, function: F) -> Result {
        unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
            // SAFETY: HIP passes the box made below, once.
            (unsafe { Box::from_raw(function.cast::<F>()) })();
        }
        let function = Box::into_raw(Box::new(function));
        // SAFETY: the stream is live, and `run` takes the box back.
        check(unsafe { api().hipLaunchHostFunc(self.0, Some(run::<F>), function.cast()) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is live, and is not used again.
        release(|hip| unsafe { hip.hipStreamDestroy(self.0) });
    }
}

pub struct Event(hipEvent_t);

// SAFETY: HIP's events may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as for `Send`.
unsafe impl Sync for Event {}

impl Event {
    pub fn new() -> Result<Self> {
        Self::with(false, false)
    }

    /// A thread that waits for an event that `blocks` sleeps instead of spinning.
    pub fn with(timed: bool, blocks: bool) -> Result<Self> {
        let flags = if timed { 0 } else { hipEventDisableTiming }
            | if blocks { hipEventBlockingSync } else { 0 };
        // SAFETY: `output` passes a pointer that is valid for the write.
        output(|it| unsafe { api().hipEventCreateWithFlags(it, flags) }).map(Self)
    }

    /// Fails with `NOT_READY` until the stream has passed it.
    pub fn query(&self) -> Result {
        // SAFETY: the event is live.
        check(unsafe { api().hipEventQuery(self.0) })
    }

    pub fn synchronize(&self) -> Result {
        // SAFETY: the event is live.
        check(unsafe { api().hipEventSynchronize(self.0) })
    }

    pub fn milliseconds_until(&self, end: &Event) -> Result<f32> {
        // SAFETY: both are live, and `output` passes a pointer that is valid for the write.
        output(|it| unsafe { api().hipEventElapsedTime(it, self.0, end.0) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is live, and is not used again.
        release(|hip| unsafe { hip.hipEventDestroy(self.0) });
    }
}
