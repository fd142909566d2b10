//! What every exported library shares: the guarded C border, handles, logging and finding ROCm.
//!
//! Each library links its own copy of this crate, so nothing here is state of the whole process.
//! What the libraries must agree on goes through the driver's table, in [`driver`].

pub mod backend;
pub mod border;
pub mod driver;
pub mod handles;
pub mod handshake;
pub mod loader;
pub mod log;
pub mod pci;
pub mod rocm;

pub use zluda_build::tools;
