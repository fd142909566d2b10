//! The 64-byte AQL packets that programs write into a queue's ring.

use crate::signal::{Condition, Signal};
use zluda_sim_isa::Dispatch;

pub const PACKET_BYTES: usize = 64;

const VENDOR_SPECIFIC: u8 = 0;
/// The type of a slot that holds no packet.
pub const INVALID: u8 = 1;
pub const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

/// The format of AMD's vendor-specific packet that waits for a value.
const AMD_BARRIER_VALUE: u8 = 2;

/// What a packet asks for.
#[derive(Debug)]
pub enum Command {
    /// Run the kernel with this descriptor. The dispatch lacks what only the queue knows.
    Dispatch { descriptor: u64, dispatch: Dispatch },
    /// Wait until each of these has been 0.
    WaitAll(Vec<&'static Signal>),
    /// Wait until one of these is 0.
    WaitAny(Vec<&'static Signal>),
    /// Wait until some bits of a signal meet a condition.
    WaitValue { signal: &'static Signal, mask: i64, condition: Condition },
}

#[derive(Debug)]
pub struct Packet {
    pub command: Command,
    pub completion: Option<&'static Signal>,
}

/// A packet that a GPU cannot process.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("a GPU does not process packets of type {0}")]
    Type(u8),
    #[error("vendor-specific packets of format {0} are not simulated")]
    VendorFormat(u8),
    #[error("{0:#x} is not a signal")]
    Signal(u64),
    #[error("{0} is not a condition")]
    Condition(u32),
    #[error("a dispatch has 1 to 3 dimensions")]
    Dimensions,
    #[error("{0:#x} is not the descriptor of a loaded kernel")]
    Kernel(u64),
}

struct Fields([u8; PACKET_BYTES]);

impl Fields {
    fn u16(&self, offset: usize) -> u16 {
        u16::from_le_bytes(self.0.as_chunks().0[offset / 2])
    }

    fn u32(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[offset / 4])
    }

    fn u64(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[offset / 8])
    }

    fn signal(&self, offset: usize) -> Result<Option<&'static Signal>, Malformed> {
        let handle = self.u64(offset);
        Signal::in_packet(handle).map_err(|_| Malformed::Signal(handle))
    }

    fn dependencies(&self) -> Result<Vec<&'static Signal>, Malformed> {
        (8..48).step_by(8).filter_map(|offset| self.signal(offset).transpose()).collect()
    }

    fn dispatch(&self) -> Result<Command, Malformed> {
        if self.u16(2) & 3 == 0 {
            return Err(Malformed::Dimensions);
        }
        let dispatch = Dispatch {
            workgroup: [4, 6, 8].map(|offset| self.u16(offset)),
            grid: [12, 16, 20].map(|offset| self.u32(offset)),
            private_segment_size: self.u32(24),
            group_segment_size: self.u32(28),
            kernarg_address: self.u64(40),
            ..Dispatch::default()
        };
        Ok(Command::Dispatch { descriptor: self.u64(32), dispatch })
    }

    fn barrier_value(&self) -> Result<Command, Malformed> {
        let Some(signal) = self.signal(8)? else {
            return Ok(Command::WaitAll(Vec::new()));
        };
        let (code, operand) = (self.u32(32), self.u64(16) as i64);
        let condition = Condition::new(code, operand).map_err(|_| Malformed::Condition(code))?;
        Ok(Command::WaitValue { signal, mask: self.u64(24) as i64, condition })
    }
}

impl Packet {
    /// The barrier bit and the fence scopes are not kept: a queue finishes each packet before it
    /// starts the next, and all memory is coherent.
    pub fn parse(bytes: [u8; PACKET_BYTES]) -> Result<Self, Malformed> {
        let fields = Fields(bytes);
        let command = match (bytes[0], bytes[2]) {
            (KERNEL_DISPATCH, _) => fields.dispatch()?,
            (BARRIER_AND, _) => Command::WaitAll(fields.dependencies()?),
            (BARRIER_OR, _) => Command::WaitAny(fields.dependencies()?),
            (VENDOR_SPECIFIC, AMD_BARRIER_VALUE) => fields.barrier_value()?,
            (VENDOR_SPECIFIC, format) => return Err(Malformed::VendorFormat(format)),
            (other, _) => return Err(Malformed::Type(other)),
        };
        Ok(Packet { command, completion: fields.signal(56)? })
    }
}
