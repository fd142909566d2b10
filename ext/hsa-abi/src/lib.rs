//! The ABI of the HSA runtime, written by `zluda_generate`.
//!
//! `hsa_functions!(callback)` expands to `callback! { fn name(arg: Type) -> Result; ... }`.

#![allow(missing_docs, nonstandard_style, unnecessary_transmutes, unsafe_op_in_unsafe_fn)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
mod generated;

pub use generated::*;
