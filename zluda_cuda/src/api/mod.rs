//! The Driver API, under CUDA's own names. A function here is exported under that name, and also
//! as its per-thread-stream form. One that is not here answers `CUDA_ERROR_NOT_SUPPORTED`.
//!
//! The status for a wrong call is the one recorded from NVIDIA's driver, in `tests/recorded/driver`.
//!
//! # Safety
//! The unsafe functions here ask of their pointers what CUDA's documentation does.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod advice;
mod array;
mod batch;
mod context;
mod copy;
mod device;
mod entry_points;
mod errors;
mod event;
mod fill;
mod function;
mod graph;
mod jit_options;
mod launch;
mod library;
mod link;
mod mapping;
mod memory;
mod module;
mod peer;
mod pointer;
mod pool;
#[cfg(unix)]
mod pool_sharing;
mod sharing;
mod staged_launch;
mod stream;
mod texture;
mod texture_reference;
mod values;

pub use advice::*;
pub use array::*;
pub use batch::*;
pub use context::*;
pub use copy::*;
pub use device::*;
pub use entry_points::*;
pub use errors::*;
pub use event::*;
pub use fill::*;
pub use function::*;
pub use graph::*;
pub use jit_options::JitOptions;
pub use launch::*;
pub use library::*;
pub use link::*;
pub use mapping::*;
pub use memory::*;
pub use module::*;
pub use peer::*;
pub use pointer::*;
pub use pool::*;
#[cfg(unix)]
pub use pool_sharing::*;
pub use sharing::*;
pub use staged_launch::*;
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

/// One of the program's `runs` values for each of `count` items. `firsts` has the item at which each begins to apply.
///
/// # Safety
/// Both lists must be null or have `runs` items.
unsafe fn each_run<T: Copy>(
    values: *const T,
    firsts: *const usize,
    runs: usize,
    count: usize,
) -> Result<Vec<T>> {
    // SAFETY: by this function's contract.
    let (values, firsts) = unsafe { (array(values, runs)?, array(firsts, runs)?) };
    require(
        firsts.first() == Some(&0) && firsts.is_sorted_by(|a, b| a < b) && firsts[runs - 1] < count,
    )?;
    Ok((0..count).map(|item| values[firsts.partition_point(|&first| first <= item) - 1]).collect())
}

/// # Safety
/// `list` must be null or have room for all `items`.
unsafe fn write_list<T>(list: *mut T, items: impl Iterator<Item = Result<T>>) -> Result {
    require(!list.is_null())?;
    // SAFETY: by this function's contract.
    items
        .enumerate()
        .try_for_each(|(index, item)| item.map(|item| unsafe { list.add(index).write(item) }))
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
