//! The copy engines.
//!
//! Each has a thread and, like the hardware's, takes its copies strictly in order: one that waits
//! for a signal holds up those behind it. A copy outside the memory that the runtime knows is a
//! fault, and stops the engine.

use crate::error::Result;
use crate::fault::Faults;
use crate::host;
use crate::memory::Memory;
use crate::signal::Signal;
use crate::strict::Delays;
use crate::topology::Gpu;
use crate::worker::{Stopped, Worker};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use zluda_sim_isa::hidden::host_pointer;

/// How much is copied before others get a chance to allocate and free.
const PIECE_BYTES: u64 = 1 << 20;

/// One side of a copy: its first byte, and the distances between its rows and its slices.
#[derive(Debug, Clone, Copy)]
pub struct Side {
    pub address: u64,
    pub pitch: u64,
    pub slice: u64,
}

impl Side {
    pub fn linear(address: u64) -> Self {
        Side { address, pitch: 0, slice: 0 }
    }

    /// The address of a byte. It saturates, which no allocation reaches.
    pub fn at(self, [x, y, z]: [u64; 3]) -> u64 {
        let offsets = [x, y.saturating_mul(self.pitch), z.saturating_mul(self.slice)];
        offsets.into_iter().fold(self.address, u64::saturating_add)
    }
}

/// The copy of a box of bytes.
#[derive(Debug)]
pub struct Transfer {
    pub to: Side,
    pub from: Side,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
    /// It starts when all of these are 0.
    pub after: Vec<&'static Signal>,
    pub completion: &'static Signal,
}

/// An address that a copy may not touch.
struct Unreachable {
    address: u64,
    write: bool,
}

impl Transfer {
    fn run(&self, memory: &Memory) -> Result<(), Unreachable> {
        let [width, rows, slices] = self.extent;
        for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
            for x in (0..width).step_by(PIECE_BYTES as usize) {
                let bytes = PIECE_BYTES.min(width - x);
                copy(memory, self.to.at([x, y, z]), self.from.at([x, y, z]), bytes)?;
            }
        }
        Ok(())
    }
}

fn copy(memory: &Memory, to: u64, from: u64, bytes: u64) -> Result<(), Unreachable> {
    let contents = memory.contents();
    for (start, write) in [(from, false), (to, true)] {
        let end = start.checked_add(bytes).ok_or(Unreachable { address: start, write })?;
        if let Some(address) = contents.first_unreachable(start..end, write) {
            return Err(Unreachable { address, write });
        }
    }
    // SAFETY: both ranges are known memory, which stays mapped while `contents` is held.
    unsafe { std::ptr::copy(host_pointer(from), host_pointer(to), bytes as usize) };
    Ok(())
}

pub struct Engine {
    gpu: &'static Gpu,
    worker: Worker,
    pending: Mutex<VecDeque<Transfer>>,
    /// The pending copies and the one in hand.
    unfinished: AtomicUsize,
}

impl Engine {
    pub fn new(gpu: &'static Gpu) -> Self {
        Engine { gpu, worker: Worker::default(), pending: Mutex::default(), unfinished: 0.into() }
    }

    pub fn start(&'static self, memory: &'static Memory, faults: &'static Faults) -> Result<()> {
        let delays = Delays::new(self.gpu.strict);
        host::spawn("sim-copy", || _ = self.serve(memory, faults, delays))
    }

    pub fn submit(&self, transfer: Transfer) {
        self.unfinished.fetch_add(1, Relaxed);
        self.pending.lock().push_back(transfer);
        self.worker.wake();
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.load(Relaxed) == 0
    }

    pub fn stop(&self) {
        self.worker.stop();
    }

    fn serve(
        &self,
        memory: &Memory,
        faults: &Faults,
        mut delays: Delays,
    ) -> Result<Infallible, Stopped> {
        loop {
            let was_idle = self.is_idle();
            let transfer = self.worker.wait(&[], || self.pending.lock().pop_front())?;
            for &signal in &transfer.after {
                self.worker.wait(&[signal], || (signal.load() == 0).then_some(()))?;
            }
            if was_idle {
                delays.start_late();
            }
            let started = host::timestamp();
            if let Err(Unreachable { address, write }) = transfer.run(memory) {
                faults.copy_failed(self.gpu, address, write);
                return Err(Stopped);
            }
            self.unfinished.fetch_sub(1, Relaxed);
            transfer.completion.complete(started);
        }
    }
}
