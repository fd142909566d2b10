//! Streams, and CUDA's implicit order between them.
//!
//! Work on a context's legacy stream waits for all earlier work on its blocking streams, the
//! per-thread ones among them, and work on those waits for the legacy stream. HIP's null stream
//! would apply that to a whole GPU, across contexts. So each of our streams is a non-blocking HIP
//! stream, and we insert the waits, only where there is work that may not have been waited for.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cuda_abi::driver::CUstream;
use parking_lot::{Mutex, RwLock};
use zluda_common::handles::Registry;

use crate::context::{Life, unique_id};
use crate::error::{Error, Result};
use crate::thread::{self, PerThreadDefault};
use crate::{driver, hip};

/// `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

static STREAMS: Registry<Stream> = Registry::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Legacy,
    Blocking,
    NonBlocking,
}

/// A HIP stream and its place in the implicit order. Work is counted in [`Work`]s that have ended.
pub struct Queue {
    pub id: u64,
    pub kind: Kind,
    pub priority: i32,
    hip: hip::Stream,
    /// Recorded here for another queue to wait for.
    marker: Mutex<hip::Event>,
    queued: AtomicU64,
    /// How much of that the host has seen finish.
    finished: AtomicU64,
    /// For a blocking queue: how much of the legacy queue's work it has waited for.
    legacy_work_awaited: AtomicU64,
    /// For a blocking queue: how much of its work the legacy queue has waited for.
    awaited_by_legacy: AtomicU64,
    /// Destroyed by the program, and kept until its work is done.
    retired: AtomicBool,
}

impl Queue {
    fn new(kind: Kind, priority: i32) -> Result<Arc<Self>> {
        Ok(Arc::new(Queue {
            id: unique_id(),
            kind,
            priority,
            hip: hip::Stream::new(priority)?,
            marker: Mutex::new(hip::Event::new(false, false)?),
            queued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            legacy_work_awaited: AtomicU64::new(0),
            awaited_by_legacy: AtomicU64::new(0),
            retired: AtomicBool::new(false),
        }))
    }

    /// Makes later work here wait for what `leader` has been given, of which `awaited` is behind us.
    fn follow(&self, leader: &Queue, awaited: &AtomicU64) -> Result {
        let queued = leader.queued.load(Ordering::Acquire);
        if queued > awaited.load(Ordering::Acquire).max(leader.finished.load(Ordering::Acquire)) {
            let marker = leader.marker.lock();
            leader.hip.record(&marker)?;
            self.hip.wait_for(&marker)?;
            awaited.fetch_max(queued, Ordering::Release);
        }
        Ok(())
    }

    /// Asks HIP, by waiting or by polling, unless all work is known to be done.
    fn settle(&self, ask: fn(&hip::Stream) -> Result) -> Result {
        let queued = self.queued.load(Ordering::Acquire);
        if queued > self.finished.load(Ordering::Acquire) {
            ask(&self.hip)?;
            self.finished.fetch_max(queued, Ordering::Release);
        }
        Ok(())
    }
}

/// The queues of one context.
pub struct Streams {
    legacy: Arc<Queue>,
    others: RwLock<Vec<Arc<Queue>>>,
    per_thread: Mutex<Vec<(Weak<()>, Arc<Queue>)>>,
}

impl Streams {
    pub fn new() -> Result<Self> {
        let legacy = Queue::new(Kind::Legacy, 0)?;
        Ok(Streams { legacy, others: RwLock::default(), per_thread: Mutex::default() })
    }

    /// Waits for every queue.
    pub fn synchronize(&self) -> Result {
        self.settle(|_| true, hip::Stream::catch_up)?;
        self.drop_retired();
        Ok(())
    }

    /// Whether all the work that was queued before this call is done.
    pub fn is_idle(&self) -> bool {
        self.settle(|_| true, hip::Stream::query).is_ok()
    }

    /// Settles the legacy queue and each other that is `wanted`, with no lock held meanwhile.
    fn settle(&self, wanted: fn(&Queue) -> bool, ask: fn(&hip::Stream) -> Result) -> Result {
        let others = self.others.read().clone();
        others
            .iter()
            .filter(|queue| wanted(queue))
            .chain([&self.legacy])
            .try_for_each(|queue| queue.settle(ask))
    }

    fn add(&self, kind: Kind, priority: i32) -> Result<Arc<Queue>> {
        self.drop_retired();
        let queue = Queue::new(kind, priority)?;
        self.others.write().push(queue.clone());
        Ok(queue)
    }

    /// HIP waits when it destroys a busy stream, and CUDA does not.
    fn drop_retired(&self) {
        self.others.write().retain(|queue| {
            !queue.retired.load(Ordering::Relaxed) || queue.settle(hip::Stream::query).is_err()
        });
    }

    /// The calling thread's queue. One left by a thread that has ended is used again, as HIP cannot
    /// be called safely while a thread ends.
    fn per_thread(&self) -> Result<Arc<Queue>> {
        let Some(me) = thread::identity() else { return Ok(self.legacy.clone()) };
        let mut queues = self.per_thread.lock();
        if let Some((_, queue)) = queues.iter().find(|(owner, _)| owner.ptr_eq(&me)) {
            return Ok(queue.clone());
        }
        let free = |(owner, queue): &mut (Weak<()>, Arc<Queue>)| {
            owner.strong_count() == 0 && queue.settle(hip::Stream::query).is_ok()
        };
        let left = queues.extract_if(.., free).next();
        let queue = left.map_or_else(|| self.add(Kind::Blocking, 0), |(_, queue)| Ok(queue))?;
        queues.push((me, queue.clone()));
        Ok(queue)
    }
}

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
        stream.queue.retired.store(true, Ordering::Relaxed);
        stream.life.device.bind()?;
        stream.life.streams.drop_retired();
        Ok(())
    }

    /// The stream `handle`, ready for work. The default streams are the current context's.
    pub fn get(handle: CUstream) -> Result<Self> {
        Self::resolve(handle, Life::current)
    }

    /// As [`get`](Self::get), with the default streams of the context that `life` enters.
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
    pub fn work(&self) -> Result<Work<'_>> {
        self.begin_work()?;
        Ok(Work(self))
    }

    /// The first half of [`work`](Self::work), for the bridge to cuBLAS and cuDNN.
    pub fn begin_work(&self) -> Result<&hip::Stream> {
        let (queue, streams) = (&self.queue, &self.life.streams);
        match queue.kind {
            Kind::Legacy => {
                for other in streams.others.read().iter().filter(|it| it.kind == Kind::Blocking) {
                    queue.follow(other, &other.awaited_by_legacy)?;
                }
            }
            Kind::Blocking => queue.follow(&streams.legacy, &queue.legacy_work_awaited)?,
            Kind::NonBlocking => {}
        }
        Ok(&queue.hip)
    }

    /// Counts work once HIP has it. Any earlier, another thread could wait for it in vain and then
    /// believe it awaited.
    pub fn end_work(&self) {
        self.queue.queued.fetch_add(1, Ordering::Release);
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
    STREAMS.remove_where(|stream| stream.life.id == life.id);
}
