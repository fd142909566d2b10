//! The stores that a wave has not waited for, and those that it took past a barrier.

use super::Violation;
use super::access::Span;
use super::counters::Counters;
use super::history::WaveId;
use crate::memory::Region;
use std::collections::{HashMap, VecDeque};

/// One lane's store or atomic.
struct Store {
    span: Span,
    ticket: u64,
    offset: i64,
    atomic: bool,
}

/// Each queue has its oldest first.
#[derive(Default)]
pub struct Stores {
    lds: VecDeque<Store>,
    global: VecDeque<Store>,
}

impl Stores {
    /// Adds a lane of the instruction that was counted last.
    pub fn push(&mut self, span: Span, counters: &Counters, offset: i64, atomic: bool) {
        let (stores, queue) = match span.region {
            Region::Lds => (&mut self.lds, counters.lds),
            _ => (&mut self.global, counters.stores),
        };
        stores.push_back(Store { span, ticket: queue.issued, offset, atomic });
    }

    /// Drops those that are done, and shows the global ones to `land`.
    pub fn retire(&mut self, counters: &Counters, mut land: impl FnMut(Span)) {
        let done = self.lds.partition_point(|store| store.ticket <= counters.lds.done);
        self.lds.drain(..done);
        let done = self.global.partition_point(|store| store.ticket <= counters.stores.done);
        self.global.drain(..done).for_each(|store| land(store.span));
    }
}

/// The bytes that were still being stored at the workgroup's last barrier, by their host address.
#[derive(Default)]
pub struct Unwaited(HashMap<usize, (WaveId, i64, bool)>);

impl Unwaited {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, wave: WaveId, stores: &Stores) {
        for store in stores.lds.iter().chain(&stores.global) {
            self.0
                .extend(store.span.bytes().map(|byte| (byte, (wave, store.offset, store.atomic))));
        }
    }

    /// Fails if `reader` depends on one of them. Two atomics may come in either order.
    pub fn check(&self, span: Span, reader: WaveId, atomic: bool) -> Result<(), Violation> {
        let mut stores = span.bytes().filter_map(|byte| self.0.get(&byte));
        match stores.find(|(wave, _, other)| *wave != reader && !(atomic && *other)) {
            None => Ok(()),
            Some(&(wave, store, _)) => Err(Violation::UnwaitedStore {
                space: if span.region == Region::Lds { "LDS" } else { "global" },
                address: span.address,
                wave: wave.index(),
                store,
            }),
        }
    }
}
