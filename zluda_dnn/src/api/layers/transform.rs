//! Copies between layouts and types, with padding.

use cuda_abi::cudnn9::{cudnnFoldingDirection_t as Direction, cudnnTensorFormat_t as Format, *};
use zluda_common::border::Out;
use zluda_kernels::{Dims, MAX_RANK, View};

use super::{Tensor, descriptors};
use crate::api::arguments::*;
use crate::api::arrays;
use crate::descriptors::{self as stored, TENSORS};
use crate::error::{Error, Result, limit};

type Descriptor = cudnnTensorTransformDescriptor_t;

#[derive(Clone, Copy, Default)]
pub(crate) struct Transform {
    format: Format,
    before: Dims,
    after: Dims,
    /// For each spatial dimension.
    folds: Dims,
    direction: Direction,
}

descriptors!(TRANSFORMS: Transform = TensorTransform, "transformDesc");

impl Transform {
    fn padded(&self, dims: &Dims) -> Result<Dims> {
        if self.folds.iter().any(|&it| it > 1)
            || self.before.iter().chain(&*self.after).any(|&it| it < 0)
        {
            return Err(Error::Unsupported("a transform that folds or crops".into()));
        }
        let [before, after] = [self.before, self.after].map(|it| it.first::<MAX_RANK>());
        Ok(dims
            .iter()
            .enumerate()
            .map(|(axis, size)| size.saturating_add(before[axis]).saturating_add(after[axis]))
            .collect())
    }

    /// The padding is zeros, so there only beta applies.
    fn run(
        &self,
        handle: cudnnHandle_t,
        alpha: Pointer,
        source: View,
        beta: Pointer,
        target: View,
    ) -> Result {
        check(
            self.padded(&source.dims)? == target.dims,
            "the destination",
            "has other dimensions than the padded source",
        )?;
        let real = source.array.element.real();
        let (alpha, beta) = (alpha.scalar("alpha", real)?, beta.scalar("beta", real)?);
        queue(handle, |kernels, work| {
            if source.dims == target.dims {
                return kernels.copy(work, source, target.blended(alpha, beta));
            }
            let skipped: i32 = self
                .before
                .iter()
                .zip(&*target.strides)
                .map(|(count, stride)| count * stride)
                .sum();
            let start = target
                .array
                .address
                .wrapping_add_signed(skipped as isize * target.array.element.size() as isize);
            kernels.copy(work, target, target.blended(beta, 0.0))?;
            kernels.copy(
                work,
                source,
                View { dims: source.dims, ..target.at(start) }.blended(alpha, 1.0),
            )
        })
    }
}

#[rustfmt::skip]
pub unsafe fn cudnnSetTensorTransformDescriptor(
    descriptor: Descriptor, rank: u32, format: Format, before: *const i32, after: *const i32, folds: *const u32, direction: Direction,
) -> Result {
    let rank = arrays::rank(rank as c_int, 2, MAX_RANK)?;
    limit(format.name().is_some(), "destFormat is unknown")?;
    // SAFETY: each array is null or has a number for each of its dimensions.
    let read = |array, count| Dims::from(unsafe { arrays::read(array, count) }.unwrap_or(&[0; MAX_RANK][..count]));
    TRANSFORMS.update(descriptor, |_| Ok(Transform { format, before: read(before, rank), after: read(after, rank), folds: read(folds.cast(), rank - 2), direction }))
}

#[rustfmt::skip]
pub unsafe fn cudnnGetTensorTransformDescriptor(
    descriptor: Descriptor, room: u32, format: Out<Format>, before: *mut i32, after: *mut i32, folds: *mut u32, direction: Out<Direction>,
) -> Result {
    let (held, room) = (TRANSFORMS.get(descriptor)?, room as c_int);
    format.set_if_wanted(held.format);
    for (array, values, room) in [(before, held.before, room), (after, held.after, room), (folds.cast(), held.folds, room.saturating_sub(2))] {
        // SAFETY: the caller states the arrays' room.
        unsafe { arrays::write(array, if array.is_null() { 0 } else { room }, values.iter().copied()) }?;
    }
    Ok(direction.set(held.direction)?)
}

pub fn cudnnInitTransformDest(
    descriptor: Descriptor,
    of_source: Tensor,
    of_target: Tensor,
    size: Out<usize>,
) -> Result {
    let (held, dims) = (TRANSFORMS.get(descriptor)?, shape("the source", of_source)?.dims);
    let target =
        stored::Tensor::packed(held.format, TENSORS.get(of_source)?.data, &held.padded(&dims)?)?;
    TENSORS.update(of_target, |_| Ok(target))?;
    size.set_if_wanted(target.size_in_bytes()?);
    Ok(())
}

pub fn cudnnTransformTensor(
    handle: cudnnHandle_t,
    alpha: Pointer,
    of_x: Tensor,
    x: Pointer,
    beta: Pointer,
    of_y: Tensor,
    y: Pointer,
) -> Result {
    Transform::default().run(handle, alpha, tensor("x", of_x, x)?, beta, tensor("y", of_y, y)?)
}

#[rustfmt::skip]
pub fn cudnnTransformTensorEx(
    handle: cudnnHandle_t, descriptor: Descriptor, alpha: Pointer, of_source: Tensor, source: Pointer, beta: Pointer, of_target: Tensor, target: Pointer,
) -> Result {
    let (source, target) = (tensor("srcData", of_source, source)?, tensor("destData", of_target, target)?);
    limit(source.array.element.real() == target.array.element.real(), "destData has a type that does not suit srcData's")?;
    TRANSFORMS.get(descriptor)?.run(handle, alpha, source, beta, target)
}

#[rustfmt::skip]
pub fn cudnnTransformFilter(
    handle: cudnnHandle_t, descriptor: Descriptor, alpha: Pointer, of_source: cudnnFilterDescriptor_t, source: Pointer,
    beta: Pointer, of_target: cudnnFilterDescriptor_t, target: Pointer,
) -> Result {
    let filter = |name, descriptor, data| placed(name, filter_shape(name, descriptor)?, data);
    TRANSFORMS.get(descriptor)?.run(handle, alpha, filter("srcData", of_source, source)?, beta, filter("destData", of_target, target)?)
}
