//! Stream-ordered memory pools. They belong to a device, and outlive its contexts.
//!
//! A pool keeps freed blocks of ordinary device memory for reuse, so it needs nothing of HIP's own
//! pools. HIP waits for the whole GPU when it frees a block, so a wait frees them only if the
//! context is idle.

mod stock;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use cuda_abi::driver::{CUdevice, CUmemoryPool};
use parking_lot::Mutex;
use zluda_common::handles::Registry;

use crate::context::Life;
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::memory::{self, Allocation, Kind, Owner};
use crate::stream::{Milestone, Stream};
use crate::{driver, hip};
use stock::{Block, Stock};

static POOLS: Registry<Pool> = Registry::new();

/// The pools of one device.
#[derive(Default)]
pub struct Pools {
    default: OnceLock<Arc<Pool>>,
    for_graphs: OnceLock<Arc<Pool>>,
    current: Mutex<Option<Arc<Pool>>>,
    /// A destroyed one stays until its last block is gone.
    all: Mutex<Vec<Arc<Pool>>>,
    /// Whether any may be over its threshold. It keeps waits cheap.
    may_have_excess: AtomicBool,
}

impl Device {
    pub fn default_pool(&'static self) -> Arc<Pool> {
        self.pools.default.get_or_init(|| Pool::create(self, usize::MAX, Reach::Private)).clone()
    }

    pub fn graph_pool(&'static self) -> Arc<Pool> {
        self.pools.for_graphs.get_or_init(|| Pool::create(self, usize::MAX, Reach::Private)).clone()
    }

    pub fn current_pool(&'static self) -> Arc<Pool> {
        let current = self.pools.current.lock().clone();
        current.unwrap_or_else(|| self.default_pool())
    }

    pub fn set_current_pool(&self, pool: Arc<Pool>) -> Result {
        require(pool.device.ordinal == self.ordinal)?;
        *self.pools.current.lock() = Some(pool);
        Ok(())
    }

    /// Allocates on this device, which is bound. If memory runs out, it empties the pools and tries again.
    pub fn with_all_memory<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(Error::OUT_OF_MEMORY) => {
                let pools = self.pools.all.lock().clone();
                pools.iter().for_each(|pool| pool.empty());
                allocate()
            }
            outcome => outcome,
        }
    }
}

/// After a wait in `life`: gives back what the pools hold beyond their thresholds.
pub fn release_excess(life: &Life) {
    let pools = &life.device.pools;
    if !pools.may_have_excess.load(Ordering::Acquire) || !life.streams.is_idle() {
        return;
    }
    pools.may_have_excess.store(false, Ordering::Release);
    let all = pools.all.lock().clone();
    for pool in all {
        let threshold = pool.stock.lock().threshold;
        pool.trim(threshold);
        pool.note_excess();
    }
    let is_spent = |it: &Pool| POOLS.get(it.handle()).is_none() && it.stock.lock().is_empty();
    pools.all.lock().retain(|pool| !is_spent(pool));
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Private,
    /// Other processes may open its allocations.
    Shared,
    /// Another process's, from which nothing can be allocated.
    #[cfg_attr(windows, allow(dead_code))]
    Foreign,
}

pub struct Pool {
    handle: usize,
    pub device: &'static Device,
    pub reach: Reach,
    pub stock: Mutex<Stock>,
    /// The other devices that the program has opened it to.
    guests: Mutex<BTreeSet<CUdevice>>,
}

impl Pool {
    /// A pool that never holds more than `limit` bytes.
    pub fn create(device: &'static Device, limit: usize, reach: Reach) -> Arc<Self> {
        let stock = Mutex::new(Stock::new(limit));
        let pool = POOLS.insert_with(|handle| Pool {
            handle,
            device,
            reach,
            stock,
            guests: Mutex::default(),
        });
        device.pools.all.lock().push(pool.clone());
        pool
    }

    pub fn get(handle: CUmemoryPool) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        POOLS.get(handle).ok_or(Error::INVALID_VALUE)
    }

    pub fn handle(&self) -> CUmemoryPool {
        std::ptr::without_provenance_mut(self.handle)
    }

    /// Ends the handle. Allocations stay valid until they are freed.
    pub fn destroy(&self) -> Result {
        require(self.handle != self.device.default_pool().handle)?;
        POOLS.remove(self.handle()).ok_or(Error::INVALID_VALUE)?;
        self.device.pools.current.lock().take_if(|it| it.handle == self.handle);
        self.stock.lock().threshold = 0;
        // Even with no excess, the next wait has the pool itself to drop.
        self.device.pools.may_have_excess.store(true, Ordering::Release);
        Ok(())
    }

    pub fn is_open_to(&self, device: &Device) -> bool {
        device.ordinal == self.device.ordinal || self.guests.lock().contains(&device.ordinal)
    }

    /// Closing it changes only the answer above, as HIP's access is to the whole GPU.
    pub fn open_to(&self, device: &Device, is_open: bool) -> Result {
        match (device.ordinal == self.device.ordinal, is_open) {
            (true, true) => {}
            (false, false) => _ = self.guests.lock().remove(&device.ordinal),
            (false, true) if device.reaches(self.device)? => {
                device.open(self.device)?;
                self.guests.lock().insert(device.ordinal);
            }
            _ => return Err(Error::INVALID_DEVICE),
        }
        Ok(())
    }

    pub fn set_threshold(&self, bytes: usize) {
        self.stock.lock().threshold = bytes;
        self.note_excess();
    }

    fn note_excess(&self) {
        if self.stock.lock().has_excess() {
            self.device.pools.may_have_excess.store(true, Ordering::Release);
        }
    }

    /// Allocates `size` bytes, more than none, for work from now on in `stream`, or else anywhere.
    pub fn allocate(self: &Arc<Self>, size: usize, stream: Option<&Stream>) -> Result<u64> {
        require(self.reach != Reach::Foreign)?;
        if size > self.device.properties.totalGlobalMem {
            return Err(Error::OUT_OF_MEMORY);
        }
        let spare = self.stock.lock().reuse(size, stream);
        let block = spare.map_or_else(|| self.grow(stock::capacity_for(size)), Ok)?;
        self.stock.lock().used.add(size);
        let owner = Owner::Pool(self.clone(), block.capacity);
        Ok(memory::adopt(owner, block.memory, Kind::Device, size, false))
    }

    fn grow(&self, capacity: usize) -> Result<Block> {
        self.device.bind()?;
        if !self.stock.lock().reserve(capacity) {
            self.empty();
            if !self.stock.lock().reserve(capacity) {
                return Err(Error::OUT_OF_MEMORY);
            }
        }
        let memory = self.device.with_all_memory(|| hip::Memory::device(capacity));
        let memory = memory.inspect_err(|_| self.stock.lock().reserved.subtract(capacity))?;
        Ok(Block { memory: Arc::new(memory), capacity, last_use: None })
    }

    /// Frees `allocation`, whose block has `capacity`, behind the work of `stream` or else at once.
    pub fn free(
        &self,
        allocation: &Allocation,
        capacity: usize,
        stream: Option<&Stream>,
    ) -> Result {
        let last_use = stream.map(Milestone::now).transpose()?;
        let block = Block { memory: memory::forget(allocation)?, capacity, last_use };
        self.stock.lock().take_back(block, allocation.size);
        self.note_excess();
        Ok(())
    }

    /// Gives back blocks that no work uses, while it holds more than `keep` bytes.
    pub fn trim(&self, keep: usize) {
        let blocks = self.stock.lock().remove(keep, Block::is_idle);
        // HIP frees them here, with the lock released.
        drop(blocks);
    }

    /// Gives back every freed block, once the work that uses it is done.
    fn empty(&self) {
        let blocks = self.stock.lock().remove(0, |_| true);
        blocks.into_iter().for_each(Block::release_when_idle);
    }
}
