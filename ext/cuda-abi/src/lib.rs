//! The ABIs of the CUDA driver, cuBLAS and cuDNN, written by `zluda_generate`.
//!
//! Each `*_functions!(callback)` macro expands to `callback! { ROW ROW ... }`. Rows name types
//! bare, so glob-import the API's module beside the call. A row is
//! `fn name(arg: Type, ...) -> Result;`.
//!
//! A row of `driver_functions!` ends with `= (symbol, "name", version, per_thread);`: its symbol
//! without `_ptds` or `_ptsz`; the name and the first CUDA version for which `cuGetProcAddress`
//! gives it; and whether its stream 0 is the calling thread's own. `driver_windows_functions!` has
//! the rows that only Windows adds.
//!
//! Each module's `SHAPES` describes its types to the tracer.

#![allow(missing_docs, nonstandard_style, unnecessary_transmutes, unsafe_op_in_unsafe_fn)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

pub use abi_support::Shape;

#[rustfmt::skip]
#[path = "generated/cublas.rs"]
pub mod cublas;
#[rustfmt::skip]
#[path = "generated/cudnn8.rs"]
pub mod cudnn8;
#[rustfmt::skip]
#[path = "generated/cudnn9.rs"]
pub mod cudnn9;
#[rustfmt::skip]
#[path = "generated/driver.rs"]
pub mod driver;
#[cfg(windows)]
#[allow(unused_imports)]
#[rustfmt::skip]
#[path = "generated/driver_windows.rs"]
pub mod driver_windows;
