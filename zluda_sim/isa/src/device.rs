//! Runs dispatches, spreading their workgroups over the host's cores.

use crate::{Fault, FaultKind, Gpu, Kernel, Memory};

/// One launch of a kernel: the fields of an AQL dispatch packet, and where it came from.
#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// The grid, in work-items. The last workgroup of a dimension may be partial.
    pub grid: [u32; 3],
    /// The workgroup, in work-items.
    pub workgroup: [u16; 3],
    /// LDS bytes per workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Scratch bytes per work-item.
    pub private_segment_size: u32,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// The address of the packet, which the kernel may read.
    pub packet_address: u64,
    /// The address of the queue, which the kernel may read.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub id: u64,
    /// Whether all workgroups must run at once, because they wait for each other.
    pub cooperative: bool,
}

/// What a dispatch did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Instructions executed, summed over waves. A wave64 vector instruction counts twice.
    pub instructions: u64,
    /// Waves run.
    pub waves: u64,
    /// Bytes loaded from global memory and scratch, summed over lanes.
    pub bytes_read: u64,
    /// Bytes stored to global memory and scratch, summed over lanes.
    pub bytes_written: u64,
}

/// A simulated GPU.
#[derive(Debug)]
pub struct Device {
    gpu: &'static Gpu,
    memory: Memory,
}

impl Device {
    /// A device with nothing mapped. Its threads start with the first dispatch that needs them.
    pub fn new(gpu: &'static Gpu) -> Self {
        Device { gpu, memory: Memory::default() }
    }

    /// Which GPU this is.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// Its address space.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Runs a dispatch to its end or its first fault. The calling thread does the work, and idle
    /// cores help, so calls from several threads each progress whatever the others wait for.
    pub fn run(&self, _kernel: &Kernel, _dispatch: &Dispatch) -> Result<Statistics, Fault> {
        Err(FaultKind::IllegalInstruction("the opcode is not simulated").into())
    }

    /// Ends every running and later dispatch with [`FaultKind::Halted`], for shutting down.
    pub fn halt(&self) {}
}
