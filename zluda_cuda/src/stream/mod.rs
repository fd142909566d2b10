//! Streams, and CUDA's implicit order between them.
//!
//! Work on a context's legacy stream waits for all earlier work on its blocking streams, the
//! per-thread ones among them, and work on those waits for the legacy stream. HIP's null stream
//! would apply that to a whole GPU, across contexts. So each of our streams is a non-blocking HIP
//! stream, and we insert the waits, only where there is work that may not have been waited for.

mod milestone;
mod queue;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuda_abi::driver::CUstream;
pub use milestone::{Milestone, stop_keeping};
pub use queue::{Kind, Queue, Streams};
use zluda_common::handles::Registry;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::graph::capture;
use crate::thread::PerThreadDefault;
use crate::{driver, hip};

/// `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

static STREAMS: Registry<Stream> = Registry::new();

/// What a `CUstream` names: a queue, in its context.
#[derive(Clone)]
pub struct Stream {
    pub life: Arc<Life>,
    pub queue: Arc<Queue>,
}

impl Stream {
    pub fn create(life: Arc<Life>, kind: Kind, priority: i32) -> Result<CUstream> {
        let queue = life.streams.add(kind, priority)?;
        Ok(STREAMS.insert(Stream { life, queue }))
    }

    pub fn destroy(handle: CUstream) -> Result {
        driver::ensure_running()?;
        let stream = STREAMS.remove(handle).ok_or(Error::INVALID_HANDLE)?;
        capture::abandon(stream.queue.id);
        stream.queue.retired.store(true, Ordering::Relaxed);
        stream.life.device.bind()?;
        stream.life.streams.drop_retired();
        Ok(())
    }

    /// The stream `handle`, ready for work. The default streams are the current context's.
    #[inline(always)]
    pub fn get(handle: CUstream) -> Result<Self> {
        Self::resolve(handle, Life::current)
    }

    /// The functions that take a batch refuse the legacy stream, and a capture.
    pub fn for_batch(handle: CUstream) -> Result<Self> {
        let stream = Self::get(handle)?;
        require(stream.queue.kind != Kind::Legacy)?;
        capture::refuse(&stream).map(|()| stream)
    }

    /// As [`get`](Self::get), with the default streams of the context that `life` enters.
    #[inline(always)]
    pub fn resolve(handle: CUstream, life: impl FnOnce() -> Result<Arc<Life>>) -> Result<Self> {
        let per_thread = match handle.addr() {
            0 => PerThreadDefault::is_entered(),
            LEGACY => false,
            PER_THREAD => true,
            _ => {
                driver::ensure_running()?;
                let stream = STREAMS.get(handle).ok_or(Error::INVALID_HANDLE)?;
                stream.life.enter()?;
                return Ok(Stream::clone(&stream));
            }
        };
        let life = life()?;
        let queue =
            if per_thread { life.streams.per_thread()? } else { life.streams.legacy.clone() };
        Ok(Stream { life, queue })
    }

    /// Opens the stream for work, behind all that it implicitly waits for.
    #[inline(always)]
    pub fn work(&self) -> Result<Work<'_>> {
        self.begin_work()?;
        Ok(Work(self))
    }

    /// The first half of [`work`](Self::work), for the bridge to cuBLAS and cuDNN.
    #[inline(always)]
    pub fn begin_work(&self) -> Result<&hip::Stream> {
        capture::refuse(self)?;
        self.life.streams.order(&self.queue)?;
        Ok(&self.queue.hip)
    }

    /// Counts work once HIP has it. Any earlier, another thread could wait for it in vain and then
    /// believe it awaited.
    pub fn end_work(&self) {
        self.queue.queued.fetch_add(1, Ordering::Release);
    }

    /// Has `queue` put work on a stream of another context, in the order of this one.
    pub fn detour(&self, life: &Arc<Life>, queue: impl FnOnce(&Stream) -> Result) -> Result {
        let queued = life.enter().and_then(|()| {
            let aside = Stream { life: life.clone(), queue: life.streams.aside()? };
            aside.queue.wait_once_for(&self.queue)?;
            queue(&aside).map(|()| aside)
        });
        self.life.device.bind()?;
        self.queue.wait_once_for(&queued?.queue)
    }

    /// Has `queue` put work behind all that the context has been given.
    pub fn behind_all_of(life: Arc<Life>, queue: impl FnOnce(&Stream) -> Result) -> Result {
        let stream = Stream { queue: life.streams.behind_all()?, life };
        let queued = queue(&stream);
        stream.queue.retired.store(true, Ordering::Relaxed);
        queued
    }

    /// Has `queue` put work before all that the context will be given.
    pub fn before_all_of(life: Arc<Life>, queue: impl FnOnce(&Stream) -> Result) -> Result {
        life.streams.before_all(|gate| queue(&Stream { life: life.clone(), queue: gate }))
    }

    pub fn synchronize(&self) -> Result {
        self.settle(hip::Stream::synchronize)
    }

    /// Waits for this stream alone, and not for what other threads have queued elsewhere meanwhile.
    pub fn finish_own_work(&self) -> Result {
        self.life.after_wait(self.queue.settle(hip::Stream::synchronize))
    }

    /// Fails with `NOT_READY` while work is left.
    pub fn query(&self) -> Result {
        self.settle(hip::Stream::query)
    }

    /// The legacy stream is idle only once every blocking stream is.
    fn settle(&self, ask: fn(&hip::Stream) -> Result) -> Result {
        capture::refuse(self).and_then(|()| capture::refuse_unsafe_call())?;
        self.life.after_wait(match self.queue.kind {
            Kind::Legacy => self.life.streams.settle(|other| other.kind == Kind::Blocking, ask),
            Kind::Blocking | Kind::NonBlocking => self.queue.settle(ask),
        })
    }
}

/// A stream that is open for work, and the only way to its HIP stream.
pub struct Work<'a>(&'a Stream);

impl Deref for Work<'_> {
    type Target = hip::Stream;

    fn deref(&self) -> &hip::Stream {
        &self.0.queue.hip
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.0.end_work();
    }
}

pub fn release_owned_by(life: &Life) {
    capture::abandon(life.id);
    STREAMS.remove_where(|stream| stream.life.id == life.id);
}
