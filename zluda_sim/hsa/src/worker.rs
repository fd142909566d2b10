//! What the runtime's threads share: being woken, and being told to stop.

use crate::signal::{Alarm, Signal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// The reason that a thread's loop ends with.
#[derive(Debug)]
pub struct Stopped;

/// The waiting side of one of our threads.
#[derive(Debug, Default)]
pub struct Worker {
    alarm: Arc<Alarm>,
    stopped: AtomicBool,
}

impl Worker {
    /// Makes the thread look at its work again.
    pub fn wake(&self) {
        self.alarm.ring();
    }

    /// Ends the thread's present wait, and all later ones.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.wake();
    }

    pub fn check(&self) -> Result<(), Stopped> {
        if self.stopped.load(SeqCst) { Err(Stopped) } else { Ok(()) }
    }

    /// Sleeps until `ready` has an answer, asking it when woken and when `signals` may have changed.
    pub fn wait<T>(
        &self,
        signals: &[&'static Signal],
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, Stopped> {
        let mut poll = || self.check().map(|()| ready()).transpose();
        poll().or_else(|| self.alarm.wait(signals, None, poll)).unwrap_or(Err(Stopped))
    }

    /// As [`Self::wait`], for a signal whose every change is announced: an idle thread never wakes.
    pub fn wait_for_announcement<T>(
        &self,
        signal: &'static Signal,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, Stopped> {
        let _watch = self.alarm.watch(&[signal]);
        loop {
            self.check()?;
            match ready() {
                Some(answer) => return Ok(answer),
                None => self.alarm.sleep(None),
            }
        }
    }
}
