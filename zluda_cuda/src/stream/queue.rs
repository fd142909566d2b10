//! The HIP streams of one context, and the waits between them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use crate::context::unique_id;
use crate::error::Result;
use crate::hints::Hints;
use crate::{hip, thread};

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
    /// Its priority is among these, as only the first one reaches HIP.
    pub hints: Mutex<Hints>,
    pub(super) hip: hip::Stream,
    /// Recorded here for another queue to wait for.
    marker: Mutex<hip::Event>,
    pub(super) queued: AtomicU64,
    /// How much of that the host has seen finish.
    finished: AtomicU64,
    /// For a blocking queue: how much of the legacy queue's work it has waited for.
    legacy_work_awaited: AtomicU64,
    /// For a blocking queue: how much of its work the legacy queue has waited for.
    awaited_by_legacy: AtomicU64,
    /// Destroyed by the program, and kept until its work is done.
    pub(super) retired: AtomicBool,
}

impl Queue {
    fn new(kind: Kind, priority: i32) -> Result<Arc<Self>> {
        Ok(Arc::new(Queue {
            id: unique_id(),
            kind,
            hints: Mutex::new(Hints::with_priority(priority)),
            hip: hip::Stream::new(priority)?,
            marker: Mutex::new(hip::Event::new()?),
            queued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            legacy_work_awaited: AtomicU64::new(0),
            awaited_by_legacy: AtomicU64::new(0),
            retired: AtomicBool::new(false),
        }))
    }

    /// Makes later work here wait for what `leader` has been given, of which `awaited` is behind us.
    #[inline(always)]
    fn follow(&self, leader: &Queue, awaited: &AtomicU64) -> Result {
        let queued = leader.queued.load(Ordering::Acquire);
        if queued > awaited.load(Ordering::Acquire).max(leader.finished.load(Ordering::Acquire)) {
            self.wait_for(leader)?;
            awaited.fetch_max(queued, Ordering::Release);
        }
        Ok(())
    }

    #[inline(never)]
    fn wait_for(&self, leader: &Queue) -> Result {
        let marker = leader.marker.lock();
        leader.hip.record(&marker)?;
        self.hip.wait_for(&marker)
    }

    /// As [`follow`](Self::follow), outside the implicit order. The wait counts as work.
    pub(super) fn wait_once_for(&self, leader: &Queue) -> Result {
        self.follow(leader, &AtomicU64::new(0))?;
        self.queued.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// Asks HIP, by waiting or by polling, unless all work is known to be done.
    pub(super) fn settle(&self, ask: fn(&hip::Stream) -> Result) -> Result {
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
    pub(super) legacy: Arc<Queue>,
    others: RwLock<Vec<Arc<Queue>>>,
    per_thread: Mutex<Vec<(Weak<()>, Arc<Queue>)>>,
    /// For this context's nodes in a graph that is launched in another.
    aside: Mutex<Option<Arc<Queue>>>,
    /// It waits for each event that the whole context does, and new queues wait for it.
    gate: Mutex<Option<Arc<Queue>>>,
}

impl Streams {
    pub fn new() -> Result<Self> {
        let legacy = Queue::new(Kind::Legacy, 0)?;
        let (others, per_thread, aside, gate) = Default::default();
        Ok(Streams { legacy, others, per_thread, aside, gate })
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
    pub(super) fn settle(
        &self,
        wanted: fn(&Queue) -> bool,
        ask: fn(&hip::Stream) -> Result,
    ) -> Result {
        let others = self.others.read().clone();
        others
            .iter()
            .filter(|queue| wanted(queue))
            .chain([&self.legacy])
            .try_for_each(|queue| queue.settle(ask))
    }

    pub(super) fn add(&self, kind: Kind, priority: i32) -> Result<Arc<Queue>> {
        self.drop_retired();
        let queue = Queue::new(kind, priority)?;
        let gate = self.gate.lock();
        gate.iter().try_for_each(|gate| queue.wait_once_for(gate))?;
        self.others.write().push(queue.clone());
        Ok(queue)
    }

    pub(super) fn aside(&self) -> Result<Arc<Queue>> {
        let mut aside = self.aside.lock();
        let queue = aside.take().map_or_else(|| self.add(Kind::NonBlocking, 0), Ok)?;
        Ok(aside.insert(queue).clone())
    }

    /// Orders `queue` behind all that it implicitly waits for.
    #[inline(always)]
    pub(super) fn order(&self, queue: &Queue) -> Result {
        match queue.kind {
            Kind::Legacy => (self.others.read().iter().filter(|it| it.kind == Kind::Blocking))
                .try_for_each(|other| queue.follow(other, &other.awaited_by_legacy)),
            Kind::Blocking => queue.follow(&self.legacy, &queue.legacy_work_awaited),
            Kind::NonBlocking => Ok(()),
        }
    }

    /// A queue whose work waits for all of the context's so far. The caller must retire it.
    pub(super) fn behind_all(&self) -> Result<Arc<Queue>> {
        let others = self.others.read().clone();
        let queue = self.add(Kind::NonBlocking, 0)?;
        others.iter().chain([&self.legacy]).try_for_each(|other| queue.wait_once_for(other))?;
        Ok(queue)
    }

    /// Makes all later work of the context wait for what `fill` queues.
    pub(super) fn before_all(&self, fill: impl FnOnce(Arc<Queue>) -> Result) -> Result {
        let mut gate = self.gate.lock();
        let queue = gate.take().map_or_else(|| Queue::new(Kind::NonBlocking, 0), Ok)?;
        let gate = gate.insert(queue);
        fill(gate.clone())?;
        self.others
            .read()
            .iter()
            .chain([&self.legacy])
            .try_for_each(|queue| queue.wait_once_for(gate))
    }

    /// HIP waits when it destroys a busy stream, and CUDA does not.
    pub(super) fn drop_retired(&self) {
        self.others.write().retain(|queue| {
            !queue.retired.load(Ordering::Relaxed) || queue.settle(hip::Stream::query).is_err()
        });
    }

    /// The calling thread's queue. One left by a thread that has ended is used again, as HIP cannot
    /// be called safely while a thread ends.
    pub(super) fn per_thread(&self) -> Result<Arc<Queue>> {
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
