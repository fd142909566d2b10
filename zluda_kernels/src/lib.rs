//! Our own kernels, which need nothing of ROCm but HIP.
//!
//! Each module here mirrors the arguments of the file of its name in `kernels`, and adds methods to
//! [`Kernels`] that queue them. Only the GPU follows the addresses that they take, so they are safe.

mod code_objects;
mod divisor;
pub mod dropout;
mod element;
pub mod factorise;
mod launch;
pub mod normalise;
pub mod pointwise;
pub mod product;
pub mod resample;
mod scratch;
mod view;
mod walk;
pub mod windows;

pub use divisor::Divisor;
pub use element::Element;
pub use launch::Kernels;
pub use scratch::{Scratch, Workspace};
pub use view::{Array, Dims, MAX_RANK, Output, View};

type Result<T = ()> = std::result::Result<T, zluda_common::backend::Error>;
