//! The instruction-set core of the simulated Radeon: it runs AMDGPU machine code on the CPU.
//!
//! A [`Device`] runs a [`Dispatch`] of a [`Kernel`] against the allocations listed in its
//! [`Memory`], and answers with [`Statistics`] or a [`Fault`]. A device address is the host address
//! of the same byte. The core owns registers, LDS and scratch; its caller owns everything else.

mod device;
mod fault;
mod gpu;
mod kernel;
mod memory;

pub use device::{Device, Dispatch, Statistics};
pub use fault::{Fault, FaultKind, Location};
pub use gpu::{Generation, Gpu};
pub use kernel::Kernel;
pub use memory::{Access, Memory};
