//! Reductions of tensors.

use cuda_abi::cudnn9::{
    cudnnDataType_t as Data, cudnnIndicesType_t as Width, cudnnNanPropagation_t as Nan,
    cudnnReduceTensorIndices_t as Indices, cudnnReduceTensorOp_t as Op, *,
};
use zluda_common::border::Out;
use zluda_kernels::Element;
use zluda_kernels::pointwise::{Reducer, Reduction};

use super::{Tensor, descriptors, ignores_nan};
use crate::api::arguments::*;
use crate::error::{Result, limit};
use crate::handle::Handle;

#[derive(Clone, Copy, Default)]
pub(crate) struct Reducing {
    op: Op,
    compute: Data,
    nan: Nan,
    indices: Indices,
    width: Width,
}

descriptors!(REDUCTIONS: Reducing = ReduceTensor, "reduceTensorDesc");

pub(crate) fn reducer(op: Op) -> Option<Reducer> {
    Some(match op {
        Op::CUDNN_REDUCE_TENSOR_ADD => Reducer::Sum,
        Op::CUDNN_REDUCE_TENSOR_MUL => Reducer::Product,
        Op::CUDNN_REDUCE_TENSOR_MIN => Reducer::Minimum,
        Op::CUDNN_REDUCE_TENSOR_MAX => Reducer::Maximum,
        Op::CUDNN_REDUCE_TENSOR_AMAX => Reducer::LargestMagnitude,
        Op::CUDNN_REDUCE_TENSOR_AVG => Reducer::Mean,
        Op::CUDNN_REDUCE_TENSOR_NORM1 => Reducer::Norm1,
        Op::CUDNN_REDUCE_TENSOR_NORM2 => Reducer::Norm2,
        Op::CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS => Reducer::ProductOfNonZeros,
        _ => return None,
    })
}

impl Reducing {
    /// The bytes of the positions of the results of `of_c`. Only a search for an extreme has any.
    fn indices_size(&self, of_c: Tensor) -> Result<usize> {
        let seeks = matches!(
            reducer(self.op),
            Some(Reducer::Minimum | Reducer::Maximum | Reducer::LargestMagnitude)
        );
        let results = shape("C", of_c)?.dims.product() as usize;
        Ok(if seeks && self.indices == Indices::CUDNN_REDUCE_TENSOR_FLATTENED_INDICES {
            results * size_of::<u32>()
        } else {
            0
        })
    }
}

pub fn cudnnSetReduceTensorDescriptor(
    descriptor: cudnnReduceTensorDescriptor_t,
    op: Op,
    compute: Data,
    nan: Nan,
    indices: Indices,
    width: Width,
) -> Result {
    known(op.name(), "reduceTensorOp")?;
    known(compute.name(), "reduceTensorCompType")?;
    known(nan.name(), "reduceTensorNanOpt")?;
    known(indices.name(), "reduceTensorIndices")?;
    known(width.name(), "reduceTensorIndicesType")?;
    REDUCTIONS.update(descriptor, |_| Ok(Reducing { op, compute, nan, indices, width }))
}

#[rustfmt::skip]
pub fn cudnnGetReduceTensorDescriptor(
    descriptor: cudnnReduceTensorDescriptor_t, op: Out<Op>, compute: Out<Data>, nan: Out<Nan>, indices: Out<Indices>, width: Out<Width>,
) -> Result {
    let held = REDUCTIONS.get(descriptor)?;
    op.set(held.op).and(compute.set(held.compute)).and(nan.set(held.nan))?;
    Ok(indices.set(held.indices).and(width.set(held.width))?)
}

pub fn cudnnGetReductionIndicesSize(
    handle: cudnnHandle_t,
    descriptor: cudnnReduceTensorDescriptor_t,
    _of_a: Tensor,
    of_c: Tensor,
    size: Out<usize>,
) -> Result {
    Handle::get(handle)?;
    Ok(size.set(REDUCTIONS.get(descriptor)?.indices_size(of_c)?)?)
}

pub fn cudnnGetReductionWorkspaceSize(
    handle: cudnnHandle_t,
    descriptor: cudnnReduceTensorDescriptor_t,
    of_a: Tensor,
    of_c: Tensor,
    size: Out<usize>,
) -> Result {
    Handle::get(handle)?;
    REDUCTIONS.get(descriptor).and(shape("A", of_a)).and(shape("C", of_c))?;
    Ok(size.set(0)?)
}

#[rustfmt::skip]
pub fn cudnnReduceTensor(
    handle: cudnnHandle_t, descriptor: cudnnReduceTensorDescriptor_t, indices: Pointer, room: usize, _workspace: Pointer, _size: usize,
    alpha: Pointer, of_a: Tensor, a: Pointer, beta: Pointer, of_c: Tensor, c: Pointer,
) -> Result {
    let (held, a, c) = (REDUCTIONS.get(descriptor)?, tensor("A", of_a, a)?, tensor("C", of_c, c)?);
    check(c.dims.broadcasts_to(&a.dims), "C", "has a size that is neither 1 nor A's")?;
    check(c.array.element.real() == a.array.element.real(), "C", "has a type that does not suit A's")?;
    let mut reduction = Reduction { ignores_nan: ignores_nan(held.nan), ..reducer(held.op).unwrap_or(Reducer::Sum).into() };
    if let needed @ 1.. = held.indices_size(of_c)? {
        limit(held.width == Width::CUDNN_32BIT_INDICES, "indices have 32 bits")?;
        check(room >= needed, "indicesSizeInBytes", "is too small")?;
        reduction.positions = indices.array("indices", Element::I32)?.address;
    }
    let output = blended(c, alpha, beta)?;
    queue(handle, |kernels, work| kernels.reduce(work, reduction, a, output))
}
