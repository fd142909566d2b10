//! What an event is to the processes that share it: counters in a page of memory that all of them map.
//!
//! HIP's own shared events answer a query wrongly until their second record.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use crate::error::{Error, Result};
use crate::hip::{self, SharedHandle};
use crate::platform::SharedPage;
use crate::stream::Stream;
use crate::values::{Action, Batch, Step};

/// The words of the page. The token tells it from a later one with the same id.
const TOKEN: usize = 0;
const RECORDS: usize = 1;
/// From here on, a record's number is written once its stream has passed it. Records on different
/// streams may be passed in any order, so each has its own word.
const PASSED: usize = 2;

pub struct Beacon {
    /// Dropped first, which waits for the GPU.
    _registered: hip::Memory,
    on_gpu: u64,
    page: SharedPage,
}

impl Beacon {
    pub fn create() -> Result<Self> {
        let page = SharedPage::create()?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        page.words()[TOKEN].store(now.as_nanos() as u64, Ordering::Relaxed);
        Self::new(page)
    }

    fn new(page: SharedPage) -> Result<Self> {
        let words = page.words();
        // SAFETY: the page outlives the registration.
        let (_registered, on_gpu) = unsafe {
            hip::Memory::registered(words.as_ptr().cast_mut().cast(), size_of_val(words))
        }?;
        Ok(Beacon { _registered, on_gpu, page })
    }

    pub fn handle(&self) -> SharedHandle {
        let words = [
            self.page.id(),
            self.page.words()[TOKEN].load(Ordering::Relaxed),
            std::process::id().into(),
        ];
        std::array::from_fn(|index| {
            words.get(index / 8).map_or(0, |word| word.to_le_bytes()[index % 8] as _)
        })
    }

    pub fn open(handle: SharedHandle) -> Result<Self> {
        let [id, token, process] = [0, 8, 16]
            .map(|start| u64::from_le_bytes(std::array::from_fn(|it| handle[start + it] as u8)));
        if process == u64::from(std::process::id()) {
            return Err(Error::INVALID_CONTEXT);
        }
        let page = SharedPage::open(id)
            .filter(|it| token != 0 && it.words()[TOKEN].load(Ordering::Relaxed) == token);
        Self::new(page.ok_or(Error::INVALID_VALUE)?)
    }

    fn records(&self) -> &AtomicU64 {
        &self.page.words()[RECORDS]
    }

    fn word_of(&self, record: u64) -> usize {
        PASSED + record as usize % (self.page.words().len() - PASSED)
    }

    fn queue(&self, stream: &Stream, action: Action, record: u64) -> Result {
        let step = Step::on_own_word(action, self.on_gpu + 8 * self.word_of(record) as u64, record);
        Arc::new(Batch { steps: vec![step], declared: Vec::new() }).queue(stream)
    }

    pub fn record(&self, stream: &Stream) -> Result {
        let record = self.records().fetch_add(1, Ordering::AcqRel) + 1;
        // Nobody must be left waiting for a record that was never queued.
        self.queue(stream, Action::Write, record).inspect_err(|_| {
            self.page.words()[self.word_of(record)].store(record, Ordering::Release)
        })
    }

    pub fn make_wait(&self, stream: &Stream) -> Result {
        self.queue(stream, Action::WaitAtLeast, self.records().load(Ordering::Acquire))
    }

    /// Fails with `NOT_READY` if the last record is not passed and it is not to `wait`.
    pub fn settle(&self, wait: bool) -> Result {
        let record = self.records().load(Ordering::Acquire);
        while self.page.words()[self.word_of(record)].load(Ordering::Acquire) < record {
            wait.then(|| std::thread::sleep(Duration::from_micros(50))).ok_or(Error::NOT_READY)?;
        }
        Ok(())
    }
}
