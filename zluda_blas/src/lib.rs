//! cuBLAS and cuBLASLt, on rocBLAS and our own kernels.
//!
//! `api` has one function for each C function that is implemented, under its C name. A module such
//! as [`v12`] adds what differs between major versions, and each crate under `shells` exports one.

mod api;
mod arguments;
mod error;
mod handle;
mod product;
mod routine;
mod types;

#[cfg(windows)]
pub use api::version::by_name;
pub use api::version::{v11, v12, v13};
pub use error::{Error, Library};
#[doc(hidden)]
pub use {cuda_abi, zluda_common::export};

/// Exports every function of a `table` in `cuda_abi`, from the module of one major `version`.
#[macro_export]
macro_rules! shell {
    ($table:ident, $version:ident) => {
        use $crate::cuda_abi::cublas::*;
        use $crate::$version as api;

        use $crate::export_rows;

        $crate::cuda_abi::$table!(export_rows);
    };
}

#[doc(hidden)]
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "the shell's own `api` is meant")]
macro_rules! export_rows {
    ($($rows:tt)*) => { $crate::export! { library = $crate::Library, api = crate::api; $($rows)* } };
}
