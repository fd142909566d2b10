//! A handle's own workspace, for callers that bring too little.
//!
//! It only grows, so a steady state allocates nothing. Uses on different streams are ordered on
//! the GPU, without the host waiting.

use std::ptr;

use hip_sys::{Hip, hipEvent_t, hipEventDisableTiming, hipStream_t, hipStreamCaptureStatus};
use zluda_common::backend::{Error, check_hip, may_free};
use zluda_common::driver::{Buffer, Context, Work};
use zluda_common::rocm;

/// A range of device memory.
#[derive(Clone, Copy, Default)]
pub struct Workspace {
    /// Its start.
    pub address: usize,
    /// In bytes.
    pub size: usize,
}

impl Workspace {
    /// What the start of a workspace, and each part of one, is aligned to.
    pub const ALIGNMENT: usize = 16;

    /// The aligned part of what a caller offers.
    pub fn offered(address: usize, size: usize) -> Self {
        let skipped = address.wrapping_neg() % Self::ALIGNMENT;
        match address {
            0 => Workspace::default(),
            _ => Workspace {
                address: address.wrapping_add(skipped),
                size: size.saturating_sub(skipped),
            },
        }
    }

    /// What is left after the first `size` bytes.
    pub fn after(self, size: usize) -> Self {
        Workspace { address: self.address + size, size: self.size - size }
    }
}

/// The memory, and what orders its uses.
pub struct Scratch {
    hip: &'static Hip,
    context: Context,
    buffer: Option<Buffer>,
    /// One for each use within a capture, whose graph may run at any time and beside any other work.
    for_graphs: Vec<Buffer>,
    /// Marks the end of the last use, which was on `last_stream`.
    last_use: hipEvent_t,
    last_stream: hipStream_t,
}

// SAFETY: HIP's events and streams belong to no thread.
unsafe impl Send for Scratch {}

impl Scratch {
    /// Allocates nothing yet.
    pub fn new(context: &Context) -> Result<Self, Error> {
        let hip = rocm::hip()?;
        let mut last_use = ptr::null_mut();
        context.bind()?;
        // SAFETY: `last_use` is valid for the write.
        check_hip(unsafe { hip.hipEventCreateWithFlags(&mut last_use, hipEventDisableTiming) })?;
        Ok(Scratch {
            hip,
            context: context.clone(),
            buffer: None,
            for_graphs: Vec::new(),
            last_use,
            last_stream: ptr::null_mut(),
        })
    }

    /// Gives `queue` a workspace of at least `size` bytes: the one `offered` if it will do, else ours.
    pub fn lend<R>(
        &mut self,
        work: &Work,
        offered: Workspace,
        size: usize,
        queue: impl FnOnce(Workspace) -> R,
    ) -> Result<R, Error> {
        if offered.size >= size {
            return Ok(queue(offered));
        }
        let stream = work.hip_stream();
        let mut status = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
        // SAFETY: the stream is live, and `status` is valid for the write.
        check_hip(unsafe { self.hip.hipStreamIsCapturing(stream, &mut status) })?;
        if status != hipStreamCaptureStatus::hipStreamCaptureStatusNone {
            let buffer = self.context.allocate(size)?;
            let workspace = Workspace { address: buffer.address().addr(), size };
            self.for_graphs.push(buffer);
            return Ok(queue(workspace));
        }
        if ![ptr::null_mut(), stream].contains(&self.last_stream) {
            // SAFETY: the stream and the event are live.
            check_hip(unsafe { self.hip.hipStreamWaitEvent(stream, self.last_use, 0) })?;
        }
        let buffer = match self.buffer.take().filter(|buffer| buffer.size() >= size) {
            Some(buffer) => buffer,
            None => {
                tracing::debug!("the caller's workspace is too small; allocating {size} bytes");
                self.context.allocate(size)?
            }
        };
        let buffer = self.buffer.insert(buffer);
        let outcome = queue(Workspace { address: buffer.address().addr(), size: buffer.size() });
        self.last_stream = stream;
        // SAFETY: the stream and the event are live.
        check_hip(unsafe { self.hip.hipEventRecord(self.last_use, stream) })?;
        Ok(outcome)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the event is live, and is destroyed once.
            unsafe { self.hip.hipEventDestroy(self.last_use) };
        }
    }
}
