//! The Driver API, under CUDA's own names. A function here is exported under that name, and also
//! as its per-thread-stream form. One that is not here answers `CUDA_ERROR_NOT_SUPPORTED`.
//!
//! The status for a wrong call is the one recorded from NVIDIA's driver, in `tests/recorded/driver`.
//!
//! # Safety
//! The unsafe functions here ask of their pointers what CUDA's documentation does.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod array;
mod context;
mod copy;
mod device;
mod entry_points;
mod errors;
mod event;
mod fill;
mod function;
mod jit_options;
mod launch;
mod library;
mod link;
mod memory;
mod module;
mod pointer;
mod pool;
mod stream;
mod texture;
mod texture_reference;
mod values;

pub use array::*;
pub use context::*;
pub use copy::*;
pub use device::*;
pub use entry_points::*;
pub use errors::*;
pub use event::*;
pub use fill::*;
pub use function::*;
pub use jit_options::JitOptions;
pub use launch::*;
pub use library::*;
pub use link::*;
pub use memory::*;
pub use module::*;
pub use pointer::*;
pub use pool::*;
pub use stream::*;
pub use texture::*;
pub use texture_reference::*;
pub use values::*;

use std::ffi::{c_char, c_void};

use crate::error::{Result, require};

/// An attribute's value, in the size that the program gave room for.
enum Value {
    Word(u32),
    Long(u64),
}

impl Value {
    /// # Safety
    /// `out` must be null or have room for the value.
    unsafe fn write(self, out: *mut c_void) -> Result {
        require(!out.is_null())?;
        // SAFETY: by this function's contract.
        unsafe {
            match self {
                Value::Word(value) => out.cast::<u32>().write_unaligned(value),
                Value::Long(value) => out.cast::<u64>().write_unaligned(value),
            }
        }
        Ok(())
    }
}

/// The program's array of `count` items.
///
/// # Safety
/// `items` must be null or point to as many, for the rest of the call.
unsafe fn array<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    require(!items.is_null())?;
    // SAFETY: by this function's contract.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// Writes as much of `text` as fits, with a NUL after it, and gives the length written.
///
/// # Safety
/// `buffer` must be null or have room for `size` bytes.
unsafe fn write_text(text: &str, buffer: *mut c_char, size: usize) -> Result<usize> {
    require(!buffer.is_null() && size > 0)?;
    let length = text.len().min(size - 1);
    // SAFETY: `length + 1` bytes fit, by this function's contract.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    Ok(length)
}
