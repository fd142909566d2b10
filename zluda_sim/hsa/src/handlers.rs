//! Calls the program back when a signal meets a condition.
//!
//! As in AMD's runtime, all handlers share one thread, which does nothing else. One that blocks
//! delays the other handlers, but no queue and no copy.

use crate::error::Result;
use crate::host;
use crate::signal::{Condition, Signal};
use crate::worker::{Stopped, Worker};
use parking_lot::{Condvar, Mutex};
use std::convert::Infallible;
use std::time::Duration;

/// A callback and what it waits for.
pub struct Handler {
    pub signal: &'static Signal,
    pub condition: Condition,
    /// Gets the value that met the condition, and says whether to go on watching.
    pub call: Box<dyn FnMut(i64) -> bool + Send>,
}

/// How long anyone waits for a handler to return. It may be blocked, or be the one who waits.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Handlers {
    worker: Worker,
    added: Mutex<Vec<Handler>>,
    /// Whether somebody wants to hear when the thread next finds nothing to do.
    awaited: Mutex<bool>,
    settled: Condvar,
    /// Held while a handler runs.
    calling: Mutex<()>,
}

impl Handlers {
    pub fn start(&'static self) -> Result<()> {
        host::spawn("sim-handlers", || _ = self.serve())
    }

    pub fn add(&self, handler: Handler) {
        self.added.lock().push(handler);
        self.worker.wake();
    }

    /// Waits until no handler is running or due.
    pub fn settle(&self) {
        let mut awaited = self.awaited.lock();
        *awaited = true;
        self.worker.wake();
        self.settled.wait_for(&mut awaited, PATIENCE);
    }

    /// No handler starts after this returns.
    pub fn stop(&self) {
        self.worker.stop();
        drop(self.calling.try_lock_for(PATIENCE));
    }

    fn serve(&self) -> Result<Infallible, Stopped> {
        let mut handlers = Vec::new();
        loop {
            handlers.append(&mut self.added.lock());
            handlers.retain_mut(|handler| self.call_if_due(handler));
            let signals: Vec<_> = handlers.iter().map(|handler| handler.signal).collect();
            self.worker.wait(&signals, || self.has_work(&handlers).then_some(()))?;
        }
    }

    fn has_work(&self, handlers: &[Handler]) -> bool {
        let mut awaited = self.awaited.lock();
        let is_due = |handler: &Handler| handler.condition.holds(handler.signal.load());
        let has_work = handlers.iter().any(is_due) || !self.added.lock().is_empty();
        if !has_work && std::mem::take(&mut *awaited) {
            self.settled.notify_all();
        }
        has_work
    }

    /// Says whether the handler stays.
    fn call_if_due(&self, handler: &mut Handler) -> bool {
        let value = handler.signal.load();
        if !handler.condition.holds(value) {
            return true;
        }
        let _calling = self.calling.lock();
        self.worker.check().is_ok() && (handler.call)(value)
    }
}
