//! Signals, and sleeping until they change.
//!
//! A change made through this module wakes the threads that watch the signal. Kernels, and programs
//! that asked for the value's address, change it with a bare store, so a waiter also looks again
//! after a pause that grows with its wait.

use crate::error::{Error, Result};
use crate::host;
use crate::slab::{Slab, Slot, address_of};
use parking_lot::{Condvar, Mutex};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

/// AMD's `amd_signal_t`, which device code reads.
#[repr(C, align(64))]
#[derive(Debug)]
pub struct Signal {
    kind: AtomicI64,
    value: AtomicI64,
    /// Null, which tells device code not to send an interrupt.
    _event_mailbox: AtomicU64,
    _event_id: AtomicU64,
    started: AtomicU64,
    ended: AtomicU64,
    /// For a doorbell, the address of its queue.
    queue: AtomicU64,
    /// Reserved in AMD's layout. How many entries of [`WATCHES`] name this signal.
    watchers: AtomicU32,
}

// SAFETY: every field is an atomic integer.
unsafe impl Slot for Signal {
    const CAPACITY: usize = 1 << 22;
}

const KIND_INVALID: i64 = 0;
const KIND_USER: i64 = 1;

static SIGNALS: Slab<Signal> = Slab::new();

/// Who sleeps on which signal.
static WATCHES: Mutex<Vec<(&'static Signal, Arc<Alarm>)>> = Mutex::new(Vec::new());

impl Signal {
    /// Where all signals live.
    pub fn addresses() -> Result<Range<u64>> {
        SIGNALS.range()
    }

    pub fn create(value: i64) -> Result<&'static Signal> {
        let signal = SIGNALS.take()?;
        signal.value.store(value, Relaxed);
        signal.record_times(0..0);
        signal.queue.store(0, Relaxed);
        signal.kind.store(KIND_USER, SeqCst);
        Ok(signal)
    }

    /// The signal by which the queue at `queue` learns of new packets.
    pub fn create_doorbell(queue: u64) -> Result<&'static Signal> {
        Self::create(-1).inspect(|signal| signal.queue.store(queue, Relaxed))
    }

    pub fn from_handle(handle: u64) -> Result<&'static Signal> {
        SIGNALS.get(handle).filter(|signal| signal.exists()).ok_or(Error::InvalidSignal)
    }

    /// The signal that a packet names, where 0 means none. To a GPU it is only memory, so it may
    /// have been destroyed: as HIP exits, it destroys those of a barrier that is still queued.
    pub fn in_packet(handle: u64) -> Result<Option<&'static Signal>> {
        (handle != 0).then(|| SIGNALS.get(handle).ok_or(Error::InvalidSignal)).transpose()
    }

    pub fn destroy(&'static self) {
        if self.kind.swap(KIND_INVALID, SeqCst) != KIND_INVALID {
            SIGNALS.release(self);
        }
    }

    pub fn exists(&self) -> bool {
        self.kind.load(Relaxed) != KIND_INVALID
    }

    pub fn handle(&self) -> u64 {
        address_of(self)
    }

    /// The address of the queue whose doorbell this is.
    pub fn queue(&self) -> Option<u64> {
        Some(self.queue.load(Relaxed)).filter(|&address| address != 0)
    }

    /// The value, for changes that wake nobody.
    pub fn cell(&self) -> &AtomicI64 {
        &self.value
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    /// Changes the value, with sequential consistency, and wakes the watchers.
    pub fn update<T>(&self, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let result = change(&self.value);
        if self.watchers.load(SeqCst) != 0 && !host::is_forked() {
            let watches = WATCHES.lock();
            let watching = watches.iter().filter(|(signal, _)| std::ptr::eq(*signal, self));
            watching.for_each(|(_, alarm)| alarm.ring());
        }
        result
    }

    /// Announces the end of a packet or a copy that began at the timestamp `started`.
    pub fn complete(&self, started: u64) {
        self.record_times(started..host::timestamp());
        self.update(|value| value.fetch_sub(1, SeqCst));
    }

    /// When the last thing that completed this signal began and ended.
    pub fn times(&self) -> Range<u64> {
        self.started.load(Relaxed)..self.ended.load(Relaxed)
    }

    fn record_times(&self, times: Range<u64>) {
        self.started.store(times.start, Relaxed);
        self.ended.store(times.end, Relaxed);
    }

    /// Sleeps until the value meets `condition` or `deadline` passes, and returns the last seen.
    pub fn wait(&'static self, condition: Condition, deadline: Option<Instant>) -> i64 {
        let mut seen = self.load();
        if !condition.holds(seen) {
            Alarm::new().wait(&[self], deadline, || {
                seen = self.load();
                condition.holds(seen).then_some(())
            });
        }
        seen
    }
}

/// What a waiter wants of a signal's value.
#[derive(Debug, Clone, Copy)]
pub enum Condition {
    Equal(i64),
    NotEqual(i64),
    Less(i64),
    AtLeast(i64),
}

impl Condition {
    /// From an `hsa_signal_condition_t` and its operand.
    pub fn new(code: u32, operand: i64) -> Result<Self> {
        let conditions = [Self::Equal, Self::NotEqual, Self::Less, Self::AtLeast];
        conditions.get(code as usize).map(|make| make(operand)).ok_or(Error::InvalidArgument)
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Less(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }

    /// A value that ends the wait.
    pub fn example(self) -> i64 {
        match self {
            Self::Equal(operand) | Self::AtLeast(operand) => operand,
            Self::NotEqual(operand) | Self::Less(operand) => operand.wrapping_sub(1),
        }
    }
}

/// What one thread sleeps on. A ring while the thread is awake cuts its next sleep short.
#[derive(Debug, Default)]
pub struct Alarm {
    rung: Mutex<bool>,
    wake: Condvar,
}

/// The first and the longest pause between two looks at a signal that nobody announced a change of.
const PAUSES: Range<Duration> = Duration::from_micros(100)..Duration::from_millis(4);

impl Alarm {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.wake.notify_one();
    }

    /// Has announced changes of `signals` ring this alarm until the result is dropped.
    pub fn watch(self: &Arc<Self>, signals: &[&'static Signal]) -> Watch<'_> {
        let mut watches = WATCHES.lock();
        for &signal in signals {
            signal.watchers.fetch_add(1, SeqCst);
            watches.push((signal, self.clone()));
        }
        Watch(self)
    }

    /// Sleeps until the alarm rings, or until `limit`.
    pub fn sleep(&self, limit: Option<Instant>) {
        let mut rung = self.rung.lock();
        if !*rung {
            match limit {
                Some(limit) => _ = self.wake.wait_until(&mut rung, limit),
                None => self.wake.wait(&mut rung),
            }
        }
        *rung = false;
    }

    /// Asks `ready` whenever one of `signals` may have changed or the alarm rings, until it has an
    /// answer or `deadline` passes.
    pub fn wait<T>(
        self: &Arc<Self>,
        signals: &[&'static Signal],
        deadline: Option<Instant>,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let _watch = self.watch(signals);
        let mut pause = PAUSES.start;
        loop {
            let (answer, now) = (ready(), Instant::now());
            if answer.is_some() || deadline.is_some_and(|deadline| now >= deadline) {
                return answer;
            }
            let next_look = (!signals.is_empty()).then(|| now + pause);
            self.sleep(next_look.into_iter().chain(deadline).min());
            pause = PAUSES.end.min(pause * 2);
        }
    }
}

/// Ends an alarm's watch when dropped. An alarm has one at a time.
pub struct Watch<'a>(&'a Arc<Alarm>);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watches = WATCHES.lock();
        for (signal, _) in watches.extract_if(.., |(_, alarm)| Arc::ptr_eq(alarm, self.0)) {
            signal.watchers.fetch_sub(1, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_notices_a_store_that_nobody_announces() {
        let signal = Signal::create(1).unwrap();
        let waiter = std::thread::spawn(|| signal.wait(Condition::Equal(7), None));
        while signal.watchers.load(SeqCst) == 0 {
            std::thread::yield_now();
        }
        signal.cell().store(7, SeqCst);
        assert_eq!(waiter.join().unwrap(), 7);
    }

    #[test]
    fn a_wait_that_times_out_returns_the_value() {
        let signal = Signal::create(3).unwrap();
        assert_eq!(signal.wait(Condition::Less(1), host::deadline(1000)), 3);
    }

    #[test]
    fn only_addresses_of_signals_are_handles() {
        let handle = Signal::create(0).unwrap().handle();
        assert!(Signal::from_handle(handle).is_ok());
        for wrong in [0, 64, handle + 8, Signal::addresses().unwrap().end - 64, u64::MAX] {
            assert!(Signal::from_handle(wrong).is_err(), "{wrong:#x}");
        }
    }
}
