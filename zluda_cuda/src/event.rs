//! Events. One belongs to the context that it was made in, but any stream may wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_abi::driver::CUevent;
use zluda_common::handles::Registry;

use crate::context::Life;
use crate::error::{Error, Result};
use crate::stream::Stream;
use crate::{driver, hip};

static EVENTS: Registry<Event> = Registry::new();

pub struct Event {
    pub hip: hip::Event,
    pub life: Arc<Life>,
    timed: bool,
    recorded: AtomicBool,
}

impl Event {
    pub fn create(life: Arc<Life>, timed: bool, blocks: bool) -> Result<CUevent> {
        let hip = hip::Event::new(timed, blocks)?;
        Ok(EVENTS.insert(Event { hip, life, timed, recorded: AtomicBool::new(false) }))
    }

    pub fn get(handle: CUevent) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        EVENTS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn destroy(handle: CUevent) -> Result {
        driver::ensure_running()?;
        EVENTS.remove(handle).map(drop).ok_or(Error::INVALID_HANDLE)
    }

    pub fn record(&self, stream: &Stream) -> Result {
        if stream.life.id != self.life.id {
            return Err(Error::INVALID_HANDLE);
        }
        stream.work()?.record(&self.hip)?;
        self.recorded.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Asks HIP about the event, by waiting or by polling.
    pub fn settle(&self, ask: fn(&hip::Event) -> Result) -> Result {
        self.life.enter()?;
        self.life.after_wait(ask(&self.hip))
    }

    pub fn milliseconds_until(&self, end: &Event) -> Result<f32> {
        let has_time = |event: &Event| event.timed && event.recorded.load(Ordering::Relaxed);
        if !has_time(self) || !has_time(end) || self.life.id != end.life.id {
            return Err(Error::INVALID_HANDLE);
        }
        self.settle(hip::Event::query)?;
        end.settle(hip::Event::query)?;
        self.hip.milliseconds_until(&end.hip)
    }
}

pub fn release_owned_by(life: &Life) {
    EVENTS.remove_where(|event| event.life.id == life.id);
}
