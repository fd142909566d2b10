//! The C functions that we implement, under their C names.

#![expect(non_snake_case, reason = "the exports find these functions by their C names")]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "cuBLAS's manual is their contract")]

pub mod geam;
pub mod gemm;
pub mod settings;
pub mod status;
pub mod trsm;
pub mod version;
