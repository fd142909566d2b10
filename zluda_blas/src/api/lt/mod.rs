//! cuBLASLt.

mod algorithms;
mod attributes;
mod descriptors;
mod handle;
mod matmul;
mod transform;

pub use self::{algorithms::*, descriptors::*, handle::*, matmul::*, transform::*};
