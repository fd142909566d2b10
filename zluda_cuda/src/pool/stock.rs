//! A pool's freed blocks, and its accounts.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::hip;
use crate::stream::{Milestone, Stream};

/// Sizes are rounded up so that similar ones share blocks: by at most an eighth, within these steps.
const STEPS: (usize, usize) = (512, 2 << 20);

pub fn capacity_for(size: usize) -> usize {
    size.next_multiple_of((size.next_power_of_two() / 16).clamp(STEPS.0, STEPS.1))
}

pub struct Block {
    pub memory: Arc<hip::Memory>,
    pub capacity: usize,
    /// The place in a stream at which it was freed.
    pub last_use: Option<Milestone>,
}

impl Block {
    pub fn is_idle(&self) -> bool {
        self.last_use.as_ref().is_none_or(Milestone::is_passed)
    }

    pub fn release_when_idle(self) {
        self.last_use.iter().for_each(Milestone::wait);
    }
}

/// A number of bytes, and its highest value since the program reset that.
#[derive(Default)]
pub struct Gauge {
    pub now: usize,
    pub highest: usize,
}

impl Gauge {
    pub fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.highest = self.highest.max(self.now);
    }

    pub fn subtract(&mut self, bytes: usize) {
        self.now -= bytes;
    }

    pub fn reset(&mut self) {
        self.highest = self.now;
    }
}

pub struct Stock {
    /// By capacity and address.
    freed: BTreeMap<(usize, u64), Block>,
    limit: usize,
    pub threshold: usize,
    pub reserved: Gauge,
    pub used: Gauge,
    /// Whether a block may go to another stream once its own has passed the free.
    pub is_opportunistic: bool,
    /// Two further ways of reuse that the program may permit. Neither is taken.
    pub may_follow_events: bool,
    pub may_add_dependencies: bool,
}

impl Stock {
    pub fn new(limit: usize) -> Self {
        Stock {
            freed: BTreeMap::new(),
            limit,
            threshold: 0,
            reserved: Gauge::default(),
            used: Gauge::default(),
            is_opportunistic: true,
            may_follow_events: true,
            may_add_dependencies: true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reserved.now == 0
    }

    pub fn has_excess(&self) -> bool {
        self.reserved.now > self.threshold && !self.freed.is_empty()
    }

    /// Counts a new block, if the limit allows it.
    pub fn reserve(&mut self, capacity: usize) -> bool {
        let fits = capacity <= self.limit - self.reserved.now;
        self.reserved.add(if fits { capacity } else { 0 });
        fits
    }

    /// The smallest freed block that `stream` may use for `size` bytes, unless it is far too large.
    pub fn reuse(&mut self, size: usize, stream: Option<&Stream>) -> Option<Block> {
        let (least, is_opportunistic) = (capacity_for(size), self.is_opportunistic);
        let is_usable = |_: &_, block: &mut Block| {
            block.last_use.as_ref().is_none_or(|it| stream.is_some_and(|stream| it.is_in(stream)))
                || is_opportunistic && block.is_idle()
        };
        self.freed.extract_if((least, 0)..(2 * least, 0), is_usable).next().map(|(_, block)| block)
    }

    /// Takes back a block of which `size` bytes were in use.
    pub fn take_back(&mut self, block: Block, size: usize) {
        self.used.subtract(size);
        self.freed.insert((block.capacity, block.memory.address()), block);
    }

    /// Removes freed blocks that `may_go`, while more than `keep` bytes are reserved.
    pub fn remove(&mut self, keep: usize, may_go: fn(&Block) -> bool) -> Vec<Block> {
        let reserved = &mut self.reserved;
        let goes = |_: &_, block: &mut Block| {
            let goes = reserved.now > keep && may_go(block);
            reserved.subtract(if goes { block.capacity } else { 0 });
            goes
        };
        self.freed.extract_if(.., goes).map(|(_, block)| block).collect()
    }
}
