//! cuDNN, on our own kernels, MIOpen and rocBLAS.
//!
//! `api` has one function for each C function that is implemented, under its C name. [`v8`] and
//! [`v9`] add what differs between major versions, and each crate under `shells` exports one.
//! The implementation uses cuDNN 9's types. Of those, cuDNN 8 numbers only statuses differently.

mod api;
mod convolution;
mod descriptors;
mod error;
mod graph;
mod handle;

pub use api::{v8, v9};
pub use error::{Error, Library};
#[doc(hidden)]
pub use {cuda_abi, zluda_common::export};

/// Exports every function of a `table` in `cuda_abi`, from the module of one major `version`.
#[macro_export]
macro_rules! shell {
    ($table:ident, $version:ident) => {
        use $crate::export_rows;
        use $crate::$version::{self as api, types::*};

        $crate::cuda_abi::$table!(export_rows);
    };
}

#[doc(hidden)]
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "the shell's own `api` is meant")]
macro_rules! export_rows {
    ($($rows:tt)*) => { $crate::export! { library = $crate::Library, api = crate::api; $($rows)* } };
}
