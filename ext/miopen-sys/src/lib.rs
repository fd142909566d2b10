//! MIOpen, written by `zluda_generate`. [`Miopen`] has one method per C function.

#![allow(missing_docs, nonstandard_style, unnecessary_transmutes, unsafe_op_in_unsafe_fn)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
mod generated;

pub use generated::*;
