//! Why a dispatch stopped. Whatever would fail or be undefined on hardware is one of these.

use crate::Violation;
use std::fmt;

/// A failed dispatch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The instruction at fault; `None` if the dispatch could not start.
    pub location: Option<Location>,
}

/// The instruction that a wave was executing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// Its address.
    pub pc: u64,
    /// Its distance in bytes from the kernel's first instruction.
    pub offset: i64,
    /// Its mnemonic, or its first word if it has none.
    pub instruction: String,
    /// The wave's workgroup.
    pub workgroup: [u32; 3],
    /// The wave's place in its workgroup.
    pub wave: u32,
}

/// Shows an instruction's distance from its kernel's first.
#[derive(Debug, Clone, Copy)]
pub struct Offset(pub i64);

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "entry{}{:#x}", if self.0 < 0 { '-' } else { '+' }, self.0.unsigned_abs())
    }
}

/// The kinds of [`Fault`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// A global access outside every allocation, or a write to a read-only one.
    #[error("{} of {bytes} bytes at {address:#x} is outside every {}allocation",
        if *write { "write" } else { "read" }, if *write { "writable " } else { "" })]
    Memory {
        /// The first byte accessed.
        address: u64,
        /// The size of the access.
        bytes: u32,
        /// Whether it was a store or an atomic.
        write: bool,
    },
    /// An atomic operation on an address that is no multiple of its size.
    #[error("atomic operation at the misaligned address {address:#x}")]
    Misaligned {
        /// The first byte accessed.
        address: u64,
    },
    /// An LDS access beyond the workgroup's share.
    #[error("LDS access at {address:#x} is beyond the workgroup's {size} bytes")]
    Lds {
        /// The first byte accessed.
        address: u32,
        /// The workgroup's share.
        size: u32,
    },
    /// A scratch access beyond the work-item's share.
    #[error("scratch access at {address:#x} is beyond the work-item's {size} bytes")]
    Scratch {
        /// The first byte accessed.
        address: u32,
        /// The work-item's share.
        size: u32,
    },
    /// A vector register beyond those that the kernel descriptor asks for.
    #[error("v{register} is beyond the {count} registers in the kernel descriptor")]
    Register {
        /// The register's number.
        register: u32,
        /// How many the kernel has.
        count: u32,
    },
    /// An opcode or operand that does not exist, or that is not simulated.
    #[error("illegal instruction: {0}")]
    IllegalInstruction(&'static str),
    /// A jump out of the kernel's code object.
    #[error("jump to {target:#x}, which is outside the code object")]
    Jump {
        /// Where to.
        target: u64,
    },
    /// On gfx11 every half-wave must hold the same A and B matrices.
    #[error("the WMMA operand in v{register} differs between half-waves")]
    WmmaHalvesDiffer {
        /// The first register that differs.
        register: u32,
    },
    /// `s_trap`.
    #[error("trap {id}")]
    Trap {
        /// The instruction's operand; 2 is `llvm.trap`.
        id: u8,
    },
    /// The workgroup needs more work-items, registers, LDS or scratch than the GPU has.
    #[error("the workgroup cannot fit: it needs {needed} {resource}, and the limit is {limit}")]
    DoesNotFit {
        /// What is short.
        resource: &'static str,
        /// How much the dispatch asks for.
        needed: u64,
        /// How much there is.
        limit: u64,
    },
    /// The dispatch or the kernel descriptor makes no sense.
    #[error("invalid dispatch: {0}")]
    InvalidDispatch(&'static str),
    /// What only a [strict](crate::Device::strict) device finds.
    #[error(transparent)]
    Strict(#[from] Violation),
    /// [`Device::halt`](crate::Device::halt) was called.
    #[error("the device was halted")]
    Halted,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        match &self.location {
            Some(Location { pc, offset, instruction, workgroup, wave }) => write!(
                f,
                ", in `{instruction}` at pc {pc:#x} ({}), wave {wave} of workgroup {workgroup:?}",
                Offset(*offset),
            ),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}

impl From<Violation> for Box<FaultKind> {
    fn from(violation: Violation) -> Self {
        Box::new(violation.into())
    }
}

impl From<FaultKind> for Fault {
    fn from(kind: FaultKind) -> Self {
        Fault { kind, location: None }
    }
}
