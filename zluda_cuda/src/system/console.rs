//! Reads what kernels have printed, and writes it to the program's streams.
//!
//! That happens wherever CUDA promises it: after a wait, and before a launch or a callback. NVIDIA's
//! driver does not wait for those, so a thread looks now and then too. Reading never calls HIP.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use ptx_jit::system::fifo;
use ptx_jit::system::format::{Argument, until_nul};

use super::format::{Value, format};
use crate::error::Result;
use crate::{driver, hip, platform};

const WATCH_PERIOD: Duration = Duration::from_millis(25);

/// The consoles that have a ring. Its lock is held while one is read other than for a call.
static WATCHED: Mutex<Vec<Weak<Console>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Stdout,
    Stderr,
}

/// The host's copy of the allocation that holds a module's string literals.
pub type Literals = Arc<Vec<u8>>;

#[derive(Default)]
pub struct Console {
    rings: [OnceLock<Ring>; 2],
    /// By their address on the GPU. Its lock is held while the rings are read.
    literals: Mutex<BTreeMap<u64, Weak<Vec<u8>>>>,
}

impl Console {
    pub fn ring(&self, output: Output) -> &OnceLock<Ring> {
        &self.rings[output as usize]
    }

    /// Records may name these for as long as they live.
    pub fn add_literals(&self, address: u64, literals: &Literals) {
        let mut all = self.literals.lock();
        all.retain(|_, it| it.strong_count() > 0);
        all.insert(address, Arc::downgrade(literals));
    }

    pub fn flush(&self) {
        for output in [Output::Stdout, Output::Stderr] {
            let Some(ring) = self.ring(output).get() else { continue };
            // The stream's lock comes first, as the program may hold it while it calls us.
            platform::with_locked(output, || {
                let (literals, mut text) = (self.literals.lock(), Vec::new());
                ring.drain(|kind, body| print(kind, body, &literals, &mut text));
                if !text.is_empty() {
                    platform::write(output, &text);
                }
            });
            if output == Output::Stdout && ring.word(fifo::LOST).load(Ordering::Relaxed) != 0 {
                ring.warning.call_once(|| {
                    tracing::warn!("some output of kernels is lost; raise cudaLimitPrintfFifoSize");
                });
            }
        }
    }

    /// Has it flushed now and then, and at exit.
    pub fn watch(self: &Arc<Self>) {
        static WATCHER: Once = Once::new();
        let mut watched = WATCHED.lock();
        watched.retain(|it| it.strong_count() > 0 && !ptr::eq(it.as_ptr(), &**self));
        watched.push(Arc::downgrade(self));
        // Without the thread, output still appears where CUDA promises it.
        WATCHER.call_once(|| {
            drop(std::thread::Builder::new().name("zluda-printf".into()).spawn(watcher))
        });
    }
}

fn watcher() {
    loop {
        std::thread::sleep(WATCH_PERIOD);
        let watched = WATCHED.lock();
        if driver::ensure_running().is_err() {
            return;
        }
        watched.iter().filter_map(Weak::upgrade).for_each(|console| console.flush());
    }
}

/// To be called once the driver has stopped, and while HIP's memory is still there.
pub fn flush_at_exit() {
    WATCHED.lock().iter().filter_map(Weak::upgrade).for_each(|console| console.flush());
}

/// Appends the text of one record.
fn print(kind: u64, body: &[u8], literals: &BTreeMap<u64, Weak<Vec<u8>>>, text: &mut Vec<u8>) {
    let mut rest = body;
    if kind == fifo::COPIED {
        let mut next = |argument| {
            let size = match argument {
                Argument::String => until_nul(rest).len() + 1,
                _ => argument.bytes() as usize,
            };
            let bytes = rest.split_off(..size)?;
            Some(match argument {
                Argument::String => Value::String(until_nul(bytes).to_vec()),
                _ => Value::Bits(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))),
            })
        };
        next(Argument::String);
        return format(until_nul(body), next, text);
    }
    let literal = |address: u64| {
        let (start, bytes) = literals.range(..=address).next_back()?;
        Some(until_nul(bytes.upgrade()?.get((address - start) as usize..)?).to_vec())
    };
    let mut words = body.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    if let Some(pattern) = words.next().and_then(literal) {
        let next = |argument| match argument {
            Argument::String => literal(words.next()?).map(Value::String),
            _ => words.next().map(Value::Bits),
        };
        format(&pattern, next, text);
    }
}

/// The host's end of a [`fifo`].
pub struct Ring {
    memory: hip::Memory,
    pub capacity: u64,
    warning: Once,
}

impl Ring {
    pub fn new(capacity: usize) -> Result<Self> {
        let size = fifo::RECORDS as usize + capacity + fifo::RECORD_LIMIT as usize;
        let ring = Self {
            memory: hip::Memory::pinned(size)?,
            capacity: capacity as u64,
            warning: Once::new(),
        };
        // SAFETY: it is host memory of that size, which no kernel knows yet.
        unsafe { ring.at(0).write_bytes(0, size) };
        Ok(ring)
    }

    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    fn at(&self, offset: i64) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address().wrapping_add_signed(offset) as usize)
    }

    fn word(&self, offset: i64) -> &AtomicU64 {
        // SAFETY: every offset here is a multiple of 8 within the memory.
        unsafe { AtomicU64::from_ptr(self.at(offset).cast()) }
    }

    /// Shows `read` the kind and the body of each finished record, once round at most.
    fn drain(&self, mut read: impl FnMut(u64, &[u8])) {
        let start = self.word(fifo::TAIL).load(Ordering::Relaxed);
        let mut tail = start;
        while tail - start < self.capacity {
            let offset = fifo::RECORDS + (tail & (self.capacity - 1)) as i64;
            let header = self.word(offset).load(Ordering::Acquire);
            let (size, kind) = (header - header % fifo::HEADER, header % fifo::HEADER);
            if !(fifo::HEADER..=fifo::RECORD_LIMIT).contains(&size) {
                break;
            }
            // SAFETY: a record of that size fits at any offset, and is ours until the tail passes it.
            let record = unsafe { std::slice::from_raw_parts_mut(self.at(offset), size as usize) };
            read(kind, &record[fifo::HEADER as usize..]);
            record.fill(0);
            tail += size;
        }
        if tail != start {
            self.word(fifo::TAIL).store(tail, Ordering::Release);
        }
    }
}
