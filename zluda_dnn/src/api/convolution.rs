//! Convolution descriptors, and the dimensions of a convolution's output.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;

use super::arrays;
use crate::descriptors::{CONVOLUTIONS, Convolution, Dims, FILTERS, MAX_SPATIAL_RANK, TENSORS};
use crate::error::{Result, require};

pub fn cudnnCreateConvolutionDescriptor(convolution: Out<cudnnConvolutionDescriptor_t>) -> Result {
    CONVOLUTIONS.create(convolution)
}

pub fn cudnnDestroyConvolutionDescriptor(convolution: cudnnConvolutionDescriptor_t) -> Result {
    CONVOLUTIONS.destroy(convolution)
}

pub fn cudnnSetConvolution2dDescriptor(
    convolution: cudnnConvolutionDescriptor_t,
    pad_h: c_int,
    pad_w: c_int,
    stride_h: c_int,
    stride_w: c_int,
    dilation_h: c_int,
    dilation_w: c_int,
    mode: cudnnConvolutionMode_t,
    compute: cudnnDataType_t,
) -> Result {
    let geometry: [&[c_int]; 3] =
        [&[pad_h, pad_w], &[stride_h, stride_w], &[dilation_h, dilation_w]];
    CONVOLUTIONS.update(convolution, |old| old.with_geometry(geometry, mode, compute))
}

pub unsafe fn cudnnSetConvolutionNdDescriptor(
    convolution: cudnnConvolutionDescriptor_t,
    rank: c_int,
    padding: *const c_int,
    strides: *const c_int,
    dilation: *const c_int,
    mode: cudnnConvolutionMode_t,
    compute: cudnnDataType_t,
) -> Result {
    let rank = arrays::rank(rank, 0, MAX_SPATIAL_RANK)?;
    // SAFETY: each array has a number for each dimension.
    let read = |array| unsafe { arrays::read(array, rank) };
    let geometry = [read(padding)?, read(strides)?, read(dilation)?];
    CONVOLUTIONS.update(convolution, |old| old.with_geometry(geometry, mode, compute))
}

pub fn cudnnGetConvolution2dDescriptor(
    convolution: cudnnConvolutionDescriptor_t,
    pad_h: Out<c_int>,
    pad_w: Out<c_int>,
    stride_h: Out<c_int>,
    stride_w: Out<c_int>,
    dilation_h: Out<c_int>,
    dilation_w: Out<c_int>,
    mode: Out<cudnnConvolutionMode_t>,
    compute: Out<cudnnDataType_t>,
) -> Result {
    let convolution = CONVOLUTIONS.get(convolution)?;
    arrays::set_each([pad_h, pad_w], convolution.padding.first())?;
    arrays::set_each([stride_h, stride_w], convolution.strides.first())?;
    arrays::set_each([dilation_h, dilation_w], convolution.dilation.first())?;
    mode.set(convolution.mode)?;
    Ok(compute.set(convolution.compute)?)
}

pub unsafe fn cudnnGetConvolutionNdDescriptor(
    convolution: cudnnConvolutionDescriptor_t,
    room: c_int,
    rank: Out<c_int>,
    padding: *mut c_int,
    strides: *mut c_int,
    dilation: *mut c_int,
    mode: Out<cudnnConvolutionMode_t>,
    compute: Out<cudnnDataType_t>,
) -> Result {
    let held = CONVOLUTIONS.get(convolution)?;
    arrays::rank(room, 0, MAX_SPATIAL_RANK)?;
    rank.set(held.padding.len() as c_int)?;
    for (array, values) in
        [(padding, held.padding), (strides, held.strides), (dilation, held.dilation)]
    {
        // SAFETY: the caller states the arrays' room.
        unsafe { arrays::write(array, room, values.iter().copied()) }?;
    }
    mode.set(held.mode)?;
    Ok(compute.set(held.compute)?)
}

/// The math type permits less exact results. We keep it, and never need that.
pub fn cudnnSetConvolutionMathType(
    convolution: cudnnConvolutionDescriptor_t,
    math: cudnnMathType_t,
) -> Result {
    require(math.name().is_some(), "the math type is unknown")?;
    CONVOLUTIONS.update(convolution, |old| Ok(Convolution { math, ..old }))
}

pub fn cudnnGetConvolutionMathType(
    convolution: cudnnConvolutionDescriptor_t,
    math: Out<cudnnMathType_t>,
) -> Result {
    Ok(math.set(CONVOLUTIONS.get(convolution)?.math)?)
}

pub fn cudnnSetConvolutionGroupCount(
    convolution: cudnnConvolutionDescriptor_t,
    groups: c_int,
) -> Result {
    require(groups > 0, "the group count is not positive")?;
    CONVOLUTIONS.update(convolution, |old| Ok(Convolution { groups, ..old }))
}

pub fn cudnnGetConvolutionGroupCount(
    convolution: cudnnConvolutionDescriptor_t,
    groups: Out<c_int>,
) -> Result {
    Ok(groups.set(CONVOLUTIONS.get(convolution)?.groups)?)
}

pub fn cudnnSetConvolutionReorderType(
    convolution: cudnnConvolutionDescriptor_t,
    reorder: cudnnReorderType_t,
) -> Result {
    require(reorder.name().is_some(), "the reorder type is unknown")?;
    CONVOLUTIONS.update(convolution, |old| Ok(Convolution { reorder, ..old }))
}

pub fn cudnnGetConvolutionReorderType(
    convolution: cudnnConvolutionDescriptor_t,
    reorder: Out<cudnnReorderType_t>,
) -> Result {
    Ok(reorder.set(CONVOLUTIONS.get(convolution)?.reorder)?)
}

fn output_dims(
    convolution: cudnnConvolutionDescriptor_t,
    input: cudnnTensorDescriptor_t,
    filter: cudnnFilterDescriptor_t,
    rank: c_int,
) -> Result<Dims> {
    let (convolution, input, filter) =
        (CONVOLUTIONS.get(convolution)?, TENSORS.get(input)?, FILTERS.get(filter)?);
    let dims = convolution.output_dims(&input.dims, &filter.dims, rank as usize)?;
    let channels = filter.dims[1].checked_mul(convolution.groups);
    require(
        channels == Some(input.dims[1]),
        "the input's channels are not the filter's times the groups",
    )?;
    Ok(dims)
}

pub fn cudnnGetConvolution2dForwardOutputDim(
    convolution: cudnnConvolutionDescriptor_t,
    input: cudnnTensorDescriptor_t,
    filter: cudnnFilterDescriptor_t,
    n: Out<c_int>,
    c: Out<c_int>,
    h: Out<c_int>,
    w: Out<c_int>,
) -> Result {
    arrays::set_each([n, c, h, w], output_dims(convolution, input, filter, 4)?.first())
}

pub unsafe fn cudnnGetConvolutionNdForwardOutputDim(
    convolution: cudnnConvolutionDescriptor_t,
    input: cudnnTensorDescriptor_t,
    filter: cudnnFilterDescriptor_t,
    rank: c_int,
    dims: *mut c_int,
) -> Result {
    let output = output_dims(convolution, input, filter, rank)?;
    // SAFETY: the array has room for each dimension.
    unsafe { arrays::write(dims, rank, output.iter().copied()) }?;
    Ok(())
}
