//! Events. One belongs to the context that it was made in, but any stream may wait for it.

mod beacon;

use std::ptr;
use std::sync::{Arc, OnceLock};

use beacon::Beacon;
use cuda_abi::driver::{CUevent, CUresult};
use parking_lot::Mutex;
use zluda_common::handles::Registry;

use crate::context::Life;
use crate::error::{Error, Result};
use crate::graph::capture::{self, Mark};
use crate::stream::Stream;
use crate::{driver, hip};

static EVENTS: Registry<Event> = Registry::new();

#[derive(Clone)]
enum Record {
    None,
    Queued,
    Captured(Mark),
}

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub is_timed: bool,
    pub blocks: bool,
    pub may_be_shared: bool,
}

pub struct Event {
    handle: usize,
    hip: hip::Event,
    pub life: Arc<Life>,
    flags: Flags,
    last: Mutex<Record>,
    /// Once it is shared with other processes, whose records count too.
    beacon: OnceLock<Beacon>,
}

impl Event {
    pub fn create(life: Arc<Life>, flags: Flags) -> Result<Arc<Self>> {
        let (hip, last, beacon) = (
            hip::Event::with(flags.is_timed, flags.blocks)?,
            Mutex::new(Record::None),
            OnceLock::new(),
        );
        Ok(EVENTS.insert_with(|handle| Event { handle, hip, life, flags, last, beacon }))
    }

    /// Another process's event.
    pub fn import(life: Arc<Life>, handle: hip::SharedHandle) -> Result<Arc<Self>> {
        let beacon = Beacon::open(handle)?;
        Self::create(life, Flags::default()).inspect(|event| _ = event.beacon.set(beacon))
    }

    pub fn export(&self) -> Result<hip::SharedHandle> {
        self.life.enter()?;
        let _last =
            self.flags.may_be_shared.then(|| self.last.lock()).ok_or(Error::INVALID_HANDLE)?;
        if let Some(beacon) = self.beacon.get() {
            return Ok(beacon.handle());
        }
        let beacon = Beacon::create()?;
        if self.hip.query() == Err(Error::NOT_READY) {
            Stream::behind_all_of(self.life.clone(), |stream| beacon.record(stream))?;
        }
        Ok(self.beacon.get_or_init(|| beacon).handle())
    }

    #[inline(always)]
    pub fn get(handle: CUevent) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        EVENTS.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle(&self) -> CUevent {
        ptr::without_provenance_mut(self.handle)
    }

    pub fn destroy(handle: CUevent) -> Result {
        driver::ensure_running()?;
        EVENTS.remove(handle).map(drop).ok_or(Error::INVALID_HANDLE)
    }

    #[inline(always)]
    pub fn record(&self, stream: &Stream) -> Result {
        if stream.life.id != self.life.id {
            return Err(Error::INVALID_HANDLE);
        }
        let record = match Mark::of(stream)? {
            Some(mark) => Record::Captured(mark),
            None => {
                self.beacon.get().map(|beacon| beacon.record(stream)).transpose()?;
                stream.work()?.record(&self.hip).map(|()| Record::Queued)?
            }
        };
        *self.last.lock() = record;
        Ok(())
    }

    /// Makes the stream's later work wait for its last record.
    pub fn make_wait(&self, stream: &Stream) -> Result {
        let last = self.last.lock().clone();
        match (last, capture::is_on(stream)?) {
            (Record::Captured(mark), _) => mark.make_wait(stream),
            (_, false) => match self.beacon.get() {
                Some(beacon) => beacon.make_wait(stream),
                None => stream.work()?.wait_for(&self.hip),
            },
            (Record::None, true) => Ok(()),
            (Record::Queued, true) => {
                capture::invalidate(stream);
                Err(Error(CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION))
            }
        }
    }

    /// The same for every stream of a context.
    pub fn make_all_wait(&self, life: Arc<Life>) -> Result {
        self.uncaptured()?;
        Stream::before_all_of(life, |stream| self.make_wait(stream))
    }

    fn uncaptured(&self) -> Result<&hip::Event> {
        match &*self.last.lock() {
            Record::Captured(mark) => Err(mark.refusal()),
            _ => Ok(&self.hip),
        }
    }

    /// Fails with `NOT_READY` if its last record is not passed and it is not to `wait`.
    pub fn settle(&self, wait: bool) -> Result {
        self.life.enter()?;
        let event = self.uncaptured()?;
        capture::refuse_unsafe_call()?;
        self.life.after_wait(if wait { event.synchronize() } else { event.query() })?;
        self.beacon.get().map_or(Ok(()), |beacon| beacon.settle(wait))
    }

    pub fn milliseconds_until(&self, end: &Event) -> Result<f32> {
        let has_time =
            |event: &Event| event.flags.is_timed && !matches!(*event.last.lock(), Record::None);
        if !has_time(self) || !has_time(end) || self.life.id != end.life.id {
            return Err(Error::INVALID_HANDLE);
        }
        self.life.enter()?;
        for event in [self, end] {
            self.life.after_wait(event.uncaptured()?.query())?;
        }
        self.hip.milliseconds_until(&end.hip)
    }
}

pub fn release_owned_by(life: &Life) {
    EVENTS.remove_where(|event| event.life.id == life.id);
}
