//! The limits of a context that its kernels' services go by, rounded as NVIDIA's driver does.

use std::sync::atomic::{AtomicUsize, Ordering};

use ptx_jit::system::heap::{GRANULE, GRANULE_LIMIT};

use crate::error::{Result, require};

#[derive(Clone, Copy)]
pub enum Limit {
    Stack,
    Fifo,
    Heap,
    /// Only a hint.
    FetchGranularity,
    /// A Radeon sets no cache aside, so this stays zero.
    PersistingCache,
}

pub struct Limits([AtomicUsize; 5]);

impl Default for Limits {
    fn default() -> Self {
        Self([1 << 10, 8 << 20, 8 << 20, 64, 0].map(AtomicUsize::new))
    }
}

impl Limits {
    pub fn get(&self, limit: Limit) -> usize {
        self.0[limit as usize].load(Ordering::Relaxed)
    }

    pub fn set(&self, limit: Limit, value: usize) -> Result {
        const HEAP_STEP: usize = 64 << 10;
        const LARGEST_HEAP: usize = (GRANULE_LIMIT * GRANULE) as usize / HEAP_STEP * HEAP_STEP;
        let value = match limit {
            Limit::Stack => require(value <= 512 << 10).map(|()| value.next_multiple_of(16))?,
            Limit::Fifo => value.clamp(512 << 10, 2 << 30).next_multiple_of(256),
            Limit::Heap => value.clamp(4 << 20, LARGEST_HEAP).next_multiple_of(HEAP_STEP),
            Limit::FetchGranularity => require(value <= 128).map(|()| value)?,
            Limit::PersistingCache => require(value == 0).map(|()| value)?,
        };
        self.0[limit as usize].store(value, Ordering::Relaxed);
        Ok(())
    }
}
