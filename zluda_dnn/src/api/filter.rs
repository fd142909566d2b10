//! Filter descriptors.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;

use super::arrays;
use crate::descriptors::{FILTERS, Filter, MAX_RANK};
use crate::error::Result;

pub fn cudnnCreateFilterDescriptor(filter: Out<cudnnFilterDescriptor_t>) -> Result {
    FILTERS.create(filter)
}

pub fn cudnnDestroyFilterDescriptor(filter: cudnnFilterDescriptor_t) -> Result {
    FILTERS.destroy(filter)
}

pub fn cudnnSetFilter4dDescriptor(
    filter: cudnnFilterDescriptor_t,
    data: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    k: c_int,
    c: c_int,
    h: c_int,
    w: c_int,
) -> Result {
    FILTERS.update(filter, |_| Filter::new(data, format, &[k, c, h, w]))
}

pub unsafe fn cudnnSetFilterNdDescriptor(
    filter: cudnnFilterDescriptor_t,
    data: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    rank: c_int,
    dims: *const c_int,
) -> Result {
    // SAFETY: the array has a number for each dimension.
    let dims = unsafe { arrays::read(dims, arrays::rank(rank, 3, MAX_RANK)?) }?;
    FILTERS.update(filter, |_| Filter::new(data, format, dims))
}

pub fn cudnnGetFilter4dDescriptor(
    filter: cudnnFilterDescriptor_t,
    data: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    k: Out<c_int>,
    c: Out<c_int>,
    h: Out<c_int>,
    w: Out<c_int>,
) -> Result {
    let filter = FILTERS.get(filter)?;
    data.set(filter.data)?;
    format.set(filter.format)?;
    arrays::set_each([k, c, h, w], filter.dims.first())
}

pub unsafe fn cudnnGetFilterNdDescriptor(
    filter: cudnnFilterDescriptor_t,
    room: c_int,
    data: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    rank: Out<c_int>,
    dims: *mut c_int,
) -> Result {
    let filter = FILTERS.get(filter)?;
    arrays::rank(room, 1, MAX_RANK)?;
    data.set(filter.data)?;
    format.set(filter.format)?;
    rank.set(filter.dims.len() as c_int)?;
    // SAFETY: the caller states the array's room.
    unsafe { arrays::write(dims, room, filter.dims.iter().copied()) }?;
    Ok(())
}

pub fn cudnnGetFilterSizeInBytes(filter: cudnnFilterDescriptor_t, size: Out<usize>) -> Result {
    Ok(size.set(FILTERS.get(filter)?.size_in_bytes()?)?)
}
