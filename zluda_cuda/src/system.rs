//! A context's side of `printf`, `assert`, `trap`, `malloc` and the stack; see [`ptx_jit::system`].
//!
//! The few words that kernels are bound to exist from the first module that names them. The
//! buffers behind them wait for the first launch that may use them, as their limits can be set
//! until then.

mod console;
mod format;
mod limits;

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

pub use console::{Literals, Output, flush_at_exit};
use cuda_abi::driver::CUdevice_attribute as Attribute;
pub use limits::Limit;
use parking_lot::Mutex;
use ptx_jit::system::{Failure, STACK_MARGIN, Service, fifo, heap, spill};

use crate::attributes::attribute;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::hip;
use console::Console;

/// How many times the stack limit a thread gets. Its frames are larger here than on NVIDIA's GPUs.
const STACK_FACTOR: usize = 4;
/// The most stack that HIP gives a thread on every Radeon.
const STACK_BYTES: usize = (128 << 10) - 16;
/// The room for the messages of assertions.
const STDERR_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct System {
    words: OnceLock<Words>,
    limits: limits::Limits,
    pub console: Arc<Console>,
    heap: OnceLock<hip::Memory>,
    grid: OnceLock<hip::Memory>,
    spill_pool: OnceLock<hip::Memory>,
    has_multiprocessors: OnceLock<()>,
    /// The stack that kernels have been told of.
    stack: AtomicUsize,
    has_explained: AtomicBool,
    stopped: OnceLock<Error>,
    /// Held while something above is set up, or its limit changed.
    setting_up: Mutex<()>,
}

/// The services' variables.
struct Words {
    failure: hip::Memory,
    others: hip::Memory,
}

impl System {
    /// The address of a service's variable.
    pub fn address(&self, service: Service) -> Result<u64> {
        self.set_up_once(&self.words, || {
            let size = Service::ALL.len() * Service::BYTES as usize;
            let words =
                Words { failure: hip::Memory::pinned(size)?, others: hip::Memory::device(size)? };
            words.failure().store(0, Ordering::Relaxed);
            // SAFETY: it has that size.
            unsafe { words.others.write(0, &vec![0; size]) }.map(|()| words)
        })
        .map(|words| match service {
            Service::Failure => words.failure.address(),
            _ => words.others.address() + service as u64 * Service::BYTES,
        })
    }

    /// What a cooperative launch has as its [`Service::Grid`]: an address, and behind it the size and the
    /// barrier that it leads to. HIP runs such launches one at a time, and each leaves the barrier ready.
    pub fn cooperative_grid(&self) -> Result<u64> {
        let grid = self.set_up_once(&self.grid, || {
            let memory = hip::Memory::device(Service::BYTES as usize)?;
            // SAFETY: it has room for four words.
            unsafe {
                memory.write(0, [memory.address() + 8, 8].map(u64::to_le_bytes).as_flattened())
            }?;
            Ok(memory)
        });
        grid.map(hip::Memory::address)
    }

    /// The address of the [`spill`] pool.
    pub fn spill_pool(&self) -> Result<u64> {
        let start = |memory: &hip::Memory| memory.address().next_multiple_of(spill::SLOT);
        let pool = self.set_up_once(&self.spill_pool, || {
            let flags = [0; spill::SLOTS as usize * size_of::<u32>()];
            let memory = hip::Memory::device((spill::SLOT + spill::FLAGS) as usize + flags.len())?;
            // SAFETY: the flags have their room behind the slots, however far those are moved up.
            unsafe { memory.write(start(&memory) - memory.address() + spill::FLAGS, &flags) }?;
            Ok(memory)
        });
        pool.map(start)
    }

    /// A failure is not kept, as it may be a passing lack of memory.
    fn set_up_once<'a, T>(
        &self,
        slot: &'a OnceLock<T>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        if let Some(made) = slot.get() {
            return Ok(made);
        }
        let _setting_up = self.setting_up.lock();
        slot.get().map_or_else(|| make().map(|made| slot.get_or_init(|| made)), Ok)
    }

    /// Writes a service's variable: `u64`s by their offsets, and zeros between them.
    fn describe(&self, service: Service, fields: &[(i64, u64)]) -> Result {
        let mut bytes = [0; Service::BYTES as usize];
        for &(offset, value) in fields {
            bytes[offset as usize..][..8].copy_from_slice(&value.to_le_bytes());
        }
        let words = self.words.get().ok_or(Error::UNKNOWN)?;
        // SAFETY: it has that much room for each service.
        unsafe { words.others.write(service as u64 * Service::BYTES, &bytes) }
    }

    /// Readies `service` for the launch of a kernel whose known frames take `local_bytes`.
    pub fn prepare(&self, service: Service, device: &Device, local_bytes: u32) -> Result {
        match service {
            Service::Failure | Service::Stop | Service::Grid => Ok(()),
            Service::Stack => self.grow_stack(local_bytes as usize),
            Service::Stdout => self.open(service, Output::Stdout, || self.limits.get(Limit::Fifo)),
            Service::Stderr => self.open(service, Output::Stderr, || STDERR_BYTES),
            Service::Heap => self.set_up_once(&self.heap, || self.new_heap()).map(drop),
            Service::Multiprocessors => {
                let count = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
                let describe = || self.describe(service, &[(0, count as u64)]);
                self.set_up_once(&self.has_multiprocessors, describe).copied()
            }
        }
    }

    fn open(&self, service: Service, output: Output, size: impl FnOnce() -> usize) -> Result {
        let open = || {
            let ring = console::Ring::new(size().next_power_of_two())?;
            self.describe(
                service,
                &[(fifo::RING, ring.address()), (fifo::CAPACITY, ring.capacity)],
            )?;
            self.console.watch();
            Ok(ring)
        };
        self.set_up_once(self.console.ring(output), open).map(drop)
    }

    fn new_heap(&self) -> Result<hip::Memory> {
        let size = self.limits.get(Limit::Heap) as u64;
        let granules = size / heap::GRANULE;
        let bitmap = vec![0; granules.div_ceil(32) as usize * 4];
        let memory = hip::Memory::device(size as usize + bitmap.len()).map_err(|error| {
            error.because(format_args!("there is no room for a device heap of {size} bytes"))
        })?;
        // SAFETY: the bitmap has its room behind the granules.
        unsafe { memory.write(size, &bitmap) }?;
        let start = memory.address();
        let fields = [(heap::MEMORY, start), (heap::BITMAP, start + size), (heap::TOTAL, granules)];
        self.describe(Service::Heap, &fields).map(|()| memory)
    }

    /// HIP has one limit for all contexts of a GPU, so that only ever rises.
    fn grow_stack(&self, local_bytes: usize) -> Result {
        static RAISING: Mutex<()> = Mutex::new(());
        let dynamic = STACK_FACTOR * self.limits.get(Limit::Stack) + 2 * STACK_MARGIN as usize;
        let wanted = (local_bytes + dynamic).min(STACK_BYTES);
        if wanted > self.stack.load(Ordering::Acquire) {
            let _raising = RAISING.lock();
            let wanted = wanted.max(self.stack.load(Ordering::Acquire));
            hip::set_stack_size(wanted.max(hip::stack_size()?))?;
            self.describe(Service::Stack, &[(0, wanted as u64)])?;
            self.stack.store(wanted, Ordering::Release);
        }
        Ok(())
    }

    pub fn limit(&self, limit: Limit) -> usize {
        self.limits.get(limit)
    }

    /// The size of a buffer cannot change once a kernel may have used it.
    pub fn set_limit(&self, limit: Limit, value: usize) -> Result {
        let _setting_up = self.setting_up.lock();
        let is_in_use = match limit {
            Limit::Stack | Limit::FetchGranularity | Limit::PersistingCache => false,
            Limit::Fifo => self.console.ring(Output::Stdout).get().is_some(),
            Limit::Heap => self.heap.get().is_some(),
        };
        if is_in_use { Err(Error::INVALID_VALUE) } else { self.limits.set(limit, value) }
    }

    /// Makes `status` the outcome of every later call, as if a kernel had failed.
    pub fn stop(&self, status: Error) {
        self.stopped.get_or_init(|| status);
    }

    /// The status with which a kernel has failed, if one has.
    pub fn failure(&self) -> Option<Error> {
        if let Some(&status) = self.stopped.get() {
            return Some(status);
        }
        let word = self.words.get()?.failure().load(Ordering::Acquire);
        let (error, cause) = match Failure::from_word(word)? {
            Failure::Trap => return Some(Error::LAUNCH_FAILED),
            Failure::Assertion => return Some(Error::ASSERT),
            Failure::WildCall => (
                Error::INVALID_PC,
                "a kernel has called through a pointer that is not the address of a function in its \
                 own module with those parameters",
            ),
            Failure::OutsideSurface => {
                (Error::ILLEGAL_ADDRESS, "a kernel has reached outside a surface")
            }
            Failure::MisalignedSurfaceAccess => (
                Error::MISALIGNED_ADDRESS,
                "a kernel has used a surface at a byte that is no multiple of the access's size",
            ),
            Failure::StackOverflow => {
                (Error::ILLEGAL_ADDRESS, "a kernel has run out of stack; raise cudaLimitStackSize")
            }
        };
        Some(if self.has_explained.swap(true, Ordering::Relaxed) {
            error
        } else {
            error.because(cause)
        })
    }
}

impl Words {
    fn failure(&self) -> &AtomicU32 {
        // SAFETY: it is page-aligned host memory of at least one word, which the GPU only stores to.
        unsafe {
            AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(self.failure.address() as usize))
        }
    }
}
