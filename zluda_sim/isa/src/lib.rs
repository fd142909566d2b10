//! The instruction-set core of the simulated Radeon: it runs AMDGPU machine code on the CPU.
//!
//! A [`Device`] runs a [`Dispatch`] of a [`Kernel`] against the allocations listed in its
//! [`Memory`], and answers with [`Statistics`] or a [`Fault`]. A device address is the host address
//! of the same byte, unless it is [`hidden`].
//! The core owns registers, LDS and scratch; its caller owns everything else.
//!
//! Code passes through three stages, once per basic block:
//! 1. `decode` turns one generation's bits into instructions that are the same for all generations.
//! 2. `lower` turns each instruction into *steps*. Wave size, operand modifiers, 16-bit halves and
//!    floating-point modes all end here, as extra steps or a choice of routine.
//! 3. `ops` holds the routines that steps call. A vector routine does one plain thing to 32 lanes.
//!
//! On a [strict](Device::strict) device, `strict` also checks each instruction.

#[cfg(any(test, feature = "audit"))]
pub mod audit;
mod decode;
mod descriptor;
mod device;
mod fault;
mod gpu;
pub mod hidden;
mod host;
mod kernel;
mod lower;
mod memory;
mod mode;
mod ops;
mod step;
mod strict;
#[cfg(test)]
mod tests;
mod wave;
mod workgroup;

pub use device::{Device, Dispatch, Statistics};
pub use fault::{Fault, FaultKind, Location, Offset};
pub use gpu::{Generation, Gpu};
pub use kernel::Kernel;
pub use memory::{Access, Grain, Memory};
pub use strict::{Random, Violation};
