//! A place in a stream, and the keeping of things until the stream has passed it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Stream;
use crate::error::{Error, Result};
use crate::{driver, hip};

/// While this is not empty, a thread polls it. That thread calls HIP only with the lock held.
static KEPT: Mutex<Vec<(Milestone, Box<dyn Any + Send>)>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub struct Milestone {
    event: Arc<hip::Event>,
    /// HIP's events point to their streams.
    queue: Arc<super::Queue>,
}

impl Milestone {
    pub fn now(stream: &Stream) -> Result<Self> {
        let event = hip::Event::new()?;
        stream.work()?.record(&event)?;
        Ok(Milestone { event: Arc::new(event), queue: stream.queue.clone() })
    }

    pub fn is_in(&self, stream: &Stream) -> bool {
        self.queue.id == stream.queue.id
    }

    /// A fault before it is for other calls to report.
    pub fn is_passed(&self) -> bool {
        self.event.query() != Err(Error::NOT_READY)
    }

    pub fn wait(&self) {
        let _ = self.event.synchronize();
    }

    pub fn make_wait(&self, stream: &Stream) -> Result {
        if self.is_in(stream) { Ok(()) } else { stream.work()?.wait_for(&self.event) }
    }

    /// Drops `thing` once this is passed, whether or not the program calls us again.
    pub fn keep_until_passed(&self, thing: impl Send + 'static) {
        if self.is_passed() {
            return;
        }
        let mut kept = KEPT.lock();
        if kept.is_empty()
            && std::thread::Builder::new().name("zluda-keeper".into()).spawn(poll).is_err()
        {
            drop(kept);
            return self.wait();
        }
        kept.push((self.clone(), Box::new(thing)));
    }
}

fn poll() {
    loop {
        std::thread::sleep(Duration::from_millis(2));
        let mut kept = KEPT.lock();
        if driver::ensure_running().is_err() {
            return;
        }
        kept.retain(|(milestone, _)| !milestone.is_passed());
        if kept.is_empty() {
            return;
        }
    }
}

/// At exit, once the driver has stopped running: waits until that thread has left HIP.
pub fn stop_keeping() {
    drop(KEPT.try_lock_for(Duration::from_secs(1)));
}
