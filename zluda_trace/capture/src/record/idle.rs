//! Waits until a context has no work, but not for ever: a kernel may be waiting for the program.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::api::{Library, out};

pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Context {
    driver: Library,
    handle: u64,
}

/// While it lives, a context is current on this thread.
pub struct Current(Library);

impl Context {
    /// That of the program's `stream`, or else the current one.
    pub fn of(driver: Library, stream: Option<u64>) -> Result<Self> {
        // SAFETY: each gives a handle. The stream is one that the program is about to launch on.
        let handle = unsafe {
            match stream {
                Some(stream) => driver.get("cuStreamGetCtx", &[stream]),
                None => driver.get("cuCtxGetCurrent", &[]),
            }
        }?;
        ensure!(handle != 0, "its thread had no current context");
        Ok(Self { driver, handle })
    }

    pub fn enter(self) -> Result<Current> {
        // SAFETY: the driver gave the handle.
        unsafe { self.driver.call("cuCtxPushCurrent_v2", &[self.handle]) }?;
        Ok(Current(self.driver))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it writes one handle.
        let _ = unsafe { self.0.status("cuCtxPopCurrent_v2", &[out(&mut 0_u64)]) };
    }
}

#[derive(Default)]
pub struct Waiter {
    /// A wait that we gave up on. Until it ends, no other is begun.
    overdue: Option<Receiver<Result<u32>>>,
}

impl Waiter {
    /// Waits for `queuing` to be 0, and then for the context. Gives the status of its work.
    pub fn wait(&mut self, context: Context, queuing: &AtomicU32) -> Result<u32> {
        let busy = || {
            let seconds = PATIENCE.as_secs();
            format!("the GPU stayed busy for over {seconds} s, and may have waited for the program")
        };
        let is_waiting = |it: &Receiver<_>| matches!(it.try_recv(), Err(TryRecvError::Empty));
        ensure!(!self.overdue.as_ref().is_some_and(is_waiting), busy());
        let deadline = Instant::now() + PATIENCE;
        while queuing.load(Ordering::SeqCst) != 0 {
            ensure!(Instant::now() < deadline, busy());
            thread::sleep(Duration::from_micros(100));
        }
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().name("zluda-capture".into()).spawn(move || {
            // SAFETY: it takes no arguments.
            let wait = |_current| unsafe { context.driver.status("cuCtxSynchronize", &[]) };
            let _ = sender.send(context.enter().and_then(wait));
        })?;
        let Ok(status) = receiver.recv_timeout(PATIENCE) else {
            self.overdue = Some(receiver);
            bail!(busy());
        };
        status
    }
}
