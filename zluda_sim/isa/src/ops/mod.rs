//! What instructions do, as AMD's manuals define them.
//!
//! Most are a row in a table from mnemonic to [`Operation`]: a function of one lane's values, whose
//! parameter types say how its operands are read. 16-bit instructions reuse 32-bit routines, because
//! lowering widens their sources and narrows their result.

pub mod approximate;
pub mod atomic;
pub mod buffer;
mod compare;
mod convert;
mod divide;
pub mod exchange;
mod float;
mod integer;
pub mod matrix;
pub mod matrix_layout;
pub mod modifier;
mod operation;
mod rounding;
pub mod scalar;
pub mod space;
pub mod transfer;

pub use operation::{Denormals, Operation, Type};

/// The vector instruction called `mnemonic`, if its lanes are independent.
pub fn vector(mnemonic: &str) -> Option<Operation> {
    let families = [integer::operation, float::operation, convert::operation, divide::operation];
    compare::operation(mnemonic).or_else(|| families.iter().find_map(|family| family(mnemonic)))
}
