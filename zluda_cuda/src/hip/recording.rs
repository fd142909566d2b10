//! Work that HIP has captured from rocBLAS or MIOpen.

use std::ptr;

use hip_sys::{hipGraph_t, hipGraphExec_t, hipStreamCaptureMode};
use parking_lot::{Mutex, MutexGuard};

use super::{Stream, api, check, output, release};
use crate::error::Result;

pub struct Recording {
    graph: hipGraph_t,
    /// Null until it is first needed.
    executable: Mutex<hipGraphExec_t>,
}

// SAFETY: HIP's graphs may be used from any thread, by one at a time, which the lock sees to.
unsafe impl Send for Recording {}
// SAFETY: as for `Send`.
unsafe impl Sync for Recording {}

impl Stream {
    /// Meanwhile, no thread is forbidden any call.
    pub fn begin_recording(&self) -> Result {
        // SAFETY: the stream is live.
        check(unsafe {
            api().hipStreamBeginCapture(
                self.raw(),
                hipStreamCaptureMode::hipStreamCaptureModeRelaxed,
            )
        })
    }

    pub fn end_recording(&self) -> Result<Recording> {
        // SAFETY: the stream is live, and `output` passes a pointer that is valid for the write.
        let graph = output(|it| unsafe { api().hipStreamEndCapture(self.raw(), it) })?;
        Ok(Recording { graph, executable: Mutex::new(ptr::null_mut()) })
    }
}

impl Recording {
    pub fn prepare(&self) -> Result<MutexGuard<'_, hipGraphExec_t>> {
        let mut executable = self.executable.lock();
        if executable.is_null() {
            // SAFETY: the graph is live, and `output` passes a pointer that is valid for the write.
            *executable =
                output(|it| unsafe { api().hipGraphInstantiateWithFlags(it, self.graph, 0) })?;
        }
        Ok(executable)
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        let executable = self.prepare()?;
        // SAFETY: both are live.
        check(unsafe { api().hipGraphLaunch(*executable, stream.raw()) })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let executable = *self.executable.get_mut();
        // SAFETY: both are live, and are not used again.
        unsafe {
            if !executable.is_null() {
                release(|hip| hip.hipGraphExecDestroy(executable));
            }
            release(|hip| hip.hipGraphDestroy(self.graph));
        }
    }
}
