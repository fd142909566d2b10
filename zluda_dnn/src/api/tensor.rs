//! Tensor descriptors.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;

use super::arrays;
use crate::descriptors::{MAX_RANK, TENSORS, Tensor};
use crate::error::Result;

pub fn cudnnCreateTensorDescriptor(tensor: Out<cudnnTensorDescriptor_t>) -> Result {
    TENSORS.create(tensor)
}

pub fn cudnnDestroyTensorDescriptor(tensor: cudnnTensorDescriptor_t) -> Result {
    TENSORS.destroy(tensor)
}

pub fn cudnnSetTensor4dDescriptor(
    tensor: cudnnTensorDescriptor_t,
    format: cudnnTensorFormat_t,
    data: cudnnDataType_t,
    n: c_int,
    c: c_int,
    h: c_int,
    w: c_int,
) -> Result {
    TENSORS.update(tensor, |_| Tensor::packed(format, data, &[n, c, h, w]))
}

pub fn cudnnSetTensor4dDescriptorEx(
    tensor: cudnnTensorDescriptor_t,
    data: cudnnDataType_t,
    n: c_int,
    c: c_int,
    h: c_int,
    w: c_int,
    n_stride: c_int,
    c_stride: c_int,
    h_stride: c_int,
    w_stride: c_int,
) -> Result {
    TENSORS.update(tensor, |_| {
        Tensor::strided(data, &[n, c, h, w], &[n_stride, c_stride, h_stride, w_stride])
    })
}

pub unsafe fn cudnnSetTensorNdDescriptor(
    tensor: cudnnTensorDescriptor_t,
    data: cudnnDataType_t,
    rank: c_int,
    dims: *const c_int,
    strides: *const c_int,
) -> Result {
    let rank = arrays::rank(rank, 2, MAX_RANK)?;
    // SAFETY: each array has a number for each dimension.
    let (dims, strides) = unsafe { (arrays::read(dims, rank)?, arrays::read(strides, rank)?) };
    TENSORS.update(tensor, |_| Tensor::strided(data, dims, strides))
}

pub unsafe fn cudnnSetTensorNdDescriptorEx(
    tensor: cudnnTensorDescriptor_t,
    format: cudnnTensorFormat_t,
    data: cudnnDataType_t,
    rank: c_int,
    dims: *const c_int,
) -> Result {
    // SAFETY: the array has a number for each dimension.
    let dims = unsafe { arrays::read(dims, arrays::rank(rank, 2, MAX_RANK)?) }?;
    TENSORS.update(tensor, |_| Tensor::packed(format, data, dims))
}

pub fn cudnnGetTensor4dDescriptor(
    tensor: cudnnTensorDescriptor_t,
    data: Out<cudnnDataType_t>,
    n: Out<c_int>,
    c: Out<c_int>,
    h: Out<c_int>,
    w: Out<c_int>,
    n_stride: Out<c_int>,
    c_stride: Out<c_int>,
    h_stride: Out<c_int>,
    w_stride: Out<c_int>,
) -> Result {
    let tensor = TENSORS.get(tensor)?;
    data.set(tensor.data)?;
    arrays::set_each([n, c, h, w], tensor.dims.first())?;
    arrays::set_each([n_stride, c_stride, h_stride, w_stride], tensor.strides.first())
}

pub unsafe fn cudnnGetTensorNdDescriptor(
    tensor: cudnnTensorDescriptor_t,
    room: c_int,
    data: Out<cudnnDataType_t>,
    rank: Out<c_int>,
    dims: *mut c_int,
    strides: *mut c_int,
) -> Result {
    let tensor = TENSORS.get(tensor)?;
    data.set(tensor.data)?;
    rank.set(tensor.dims.len() as c_int)?;
    for (array, values) in [(dims, tensor.dims), (strides, tensor.strides)] {
        // SAFETY: the caller states the arrays' room.
        unsafe { arrays::write(array, room, values.iter().copied()) }?;
    }
    Ok(())
}

pub fn cudnnGetTensorSizeInBytes(tensor: cudnnTensorDescriptor_t, size: Out<usize>) -> Result {
    Ok(size.set(TENSORS.get(tensor)?.size_in_bytes()?)?)
}
