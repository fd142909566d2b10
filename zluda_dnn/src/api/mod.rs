//! The C functions that we implement, under their C names.

#![expect(non_snake_case, reason = "the exports find these functions by their C names")]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "cuDNN's manual is their contract")]
#![expect(clippy::too_many_arguments, reason = "these are cuDNN's signatures")]

mod algorithms;
pub mod arguments;
mod arrays;
mod backend;
mod convolution;
mod filter;
mod handle;
pub mod layers;
mod passes;
mod tensor;
mod version;

pub use version::{v8, v9};
