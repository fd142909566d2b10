//! The arrays and rows of results that descriptor functions take and give.

use std::ffi::c_int;

use zluda_common::border::{NullPointer, Out};

use crate::error::{Result, limit, require};

/// Checks a count of dimensions.
pub fn rank(count: c_int, least: usize, most: usize) -> Result<usize> {
    require(count >= least as c_int, "there are too few dimensions")?;
    limit(count as usize <= most, "there are too many dimensions")?;
    Ok(count as usize)
}

/// # Safety
/// `array` must be null or hold `count` elements, which do not change during `'a`.
pub unsafe fn read<'a, T>(array: *const T, count: usize) -> Result<&'a [T], NullPointer> {
    match (count, array.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(NullPointer),
        // SAFETY: by this function's contract.
        (_, false) => Ok(unsafe { std::slice::from_raw_parts(array, count) }),
    }
}

/// Stores as many of `values` as the caller has `room` for.
///
/// # Safety
/// `array` must be null or have that room.
pub unsafe fn write<T>(
    array: *mut T,
    room: c_int,
    values: impl IntoIterator<Item = T>,
) -> Result<c_int, NullPointer> {
    let mut written = 0;
    for (index, value) in (0..room).zip(values) {
        if array.is_null() {
            return Err(NullPointer);
        }
        // SAFETY: within the room, by this function's contract.
        unsafe { array.add(index as usize).write_unaligned(value) };
        written += 1;
    }
    Ok(written)
}

pub fn set_each<const N: usize>(outputs: [Out<c_int>; N], values: [c_int; N]) -> Result {
    Ok(outputs.iter().zip(values).try_for_each(|(output, value)| output.set(value))?)
}
