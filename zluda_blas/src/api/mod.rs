//! The C functions that we implement, under their C names.

#![expect(non_snake_case, reason = "the exports find these functions by their C names")]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "cuBLAS's manual is their contract")]
#![expect(clippy::too_many_arguments, reason = "these are cuBLAS's signatures")]

pub mod copies;
pub mod factorise;
pub mod gemm;
pub mod grouped;
pub mod level1;
pub mod level1_by_type;
pub mod level2;
pub mod level3;
pub mod lt;
pub mod settings;
pub mod status;
pub mod version;
