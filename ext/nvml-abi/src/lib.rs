//! The ABI of NVML, written by `zluda_generate`. `nvml_functions!` is a table like those of `cuda-abi`.

#![allow(missing_docs, nonstandard_style, unnecessary_transmutes, unsafe_op_in_unsafe_fn)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
mod generated;

pub use generated::*;
