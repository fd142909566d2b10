//! Calls the program back when a signal meets a condition.
//!
//! As in AMD's runtime, all handlers share one thread, which does nothing else. One that blocks
//! delays the other handlers, but no queue and no copy.

use crate::error::Result;
use crate::host;
use crate::signal::{Condition, Signal};
use crate::worker::{Stopped, Worker};
use parking_lot::Mutex;
use std::convert::Infallible;
use std::time::Duration;

/// A callback and what it waits for.
pub struct Handler {
    pub signal: &'static Signal,
    pub condition: Condition,
    /// Gets the value that met the condition, and says whether to go on watching.
    pub call: Box<dyn FnMut(i64) -> bool + Send>,
}

/// How long shutting down waits for a handler that is running. It may be the one shutting down.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Handlers {
    worker: Worker,
    added: Mutex<Vec<Handler>>,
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
            self.worker.wait(&signals, || {
                let is_due = |handler: &Handler| handler.condition.holds(handler.signal.load());
                (handlers.iter().any(is_due) || !self.added.lock().is_empty()).then_some(())
            })?;
        }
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
