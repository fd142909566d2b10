//! The machine that HSA describes: one CPU, the GPUs, and the memory pools of each.
//!
//! Agents and pools are fixed when the runtime starts, so their handles are computed, not stored.

use crate::board::Board;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use zluda_sim_isa::{Device, Grain};

/// One simulated card.
#[derive(Debug)]
pub struct Gpu {
    /// Its place among the GPUs.
    pub index: usize,
    pub board: &'static Board,
    pub device: Device,
    /// The seed, in strict mode.
    pub strict: Option<u64>,
    /// Stand in for the registers by which the host flushes its writes to device memory.
    pub flush_registers: [AtomicU32; 2],
    used_bytes: AtomicUsize,
}

impl Gpu {
    pub fn new(index: usize, board: &'static Board, device: Device, strict: Option<u64>) -> Self {
        let device = strict.into_iter().fold(device, Device::strict);
        Gpu { index, board, device, strict, flush_registers: <_>::default(), used_bytes: 0.into() }
    }

    /// The device memory that is not allocated.
    pub fn free_bytes(&self) -> usize {
        self.board.memory_bytes - self.used_bytes.load(Ordering::Relaxed)
    }

    /// Takes `bytes` out of the device's memory, if it has that many left.
    pub fn charge(&'static self, bytes: usize) -> Option<Charge> {
        let add = |used: usize| used.checked_add(bytes).filter(|&n| n <= self.board.memory_bytes);
        self.used_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(Charge { gpu: self, bytes })
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A share of a GPU's memory, given back when dropped.
#[derive(Debug)]
pub struct Charge {
    gpu: &'static Gpu,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.gpu.used_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// Something that owns memory and can access it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Cpu,
    Gpu(&'static Gpu),
}

/// Agent handles start here, so that no small integer passes for one.
const FIRST_AGENT: u64 = 0x5a00_0000;

/// The handles between two agents' belong to the pools of the first.
const AGENT_STRIDE: u64 = 0x100;

impl Agent {
    /// The CPU, then each GPU.
    pub fn all(gpus: &'static [Gpu]) -> impl Iterator<Item = Agent> {
        std::iter::once(Agent::Cpu).chain(gpus.iter().map(Agent::Gpu))
    }

    /// Its number in the topology.
    pub fn node(self) -> u32 {
        self.gpu().map_or(0, |gpu| gpu.index as u32 + 1)
    }

    pub fn handle(self) -> u64 {
        FIRST_AGENT + u64::from(self.node()) * AGENT_STRIDE
    }

    pub fn gpu(self) -> Option<&'static Gpu> {
        match self {
            Agent::Cpu => None,
            Agent::Gpu(gpu) => Some(gpu),
        }
    }

    pub fn pools(self) -> impl Iterator<Item = Pool> {
        use PoolKind::*;
        let kinds: &[_] = match self {
            Agent::Cpu => &[Fine, Kernarg, Coarse],
            Agent::Gpu(_) => &[Coarse, Fine, Uncached, Lds],
        };
        kinds.iter().map(move |&kind| Pool { owner: self, kind })
    }
}

/// What a pool's memory is for. All global memory is coherent here, whatever its kind promises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolKind {
    /// Shared with other agents only between dispatches.
    Coarse,
    /// Shared with other agents while kernels run.
    Fine,
    /// Fine-grained, and meant for kernel arguments.
    Kernarg,
    /// Fine-grained, with system scope for every atomic operation.
    Uncached,
    /// Describes a workgroup's LDS; nothing can be allocated from it.
    Lds,
}

/// A source of memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pool {
    pub owner: Agent,
    pub kind: PoolKind,
}

impl Pool {
    pub fn handle(self) -> u64 {
        self.owner.handle() + 1 + self.kind as u64
    }

    pub fn grain(self) -> Grain {
        if self.kind == PoolKind::Coarse { Grain::Coarse } else { Grain::Fine }
    }

    /// Its capacity in bytes.
    pub fn size(self) -> usize {
        match (self.owner, self.kind) {
            (Agent::Cpu, _) => crate::memory::host_bytes(),
            (Agent::Gpu(gpu), PoolKind::Lds) => gpu.device.gpu().lds_bytes as usize,
            (Agent::Gpu(gpu), _) => gpu.board.memory_bytes,
        }
    }
}
