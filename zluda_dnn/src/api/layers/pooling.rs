//! Pooling.

use cuda_abi::cudnn9::{cudnnNanPropagation_t as Nan, cudnnPoolingMode_t as Mode, *};
use zluda_common::border::Out;
use zluda_kernels::resample::{Pool, Pooling};
use zluda_kernels::{Dims, View};

use super::{Tensor, descriptors, ignores_nan};
use crate::api::arguments::*;
use crate::api::arrays;
use crate::descriptors::MAX_SPATIAL_RANK;
use crate::error::{Result, limit};

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    mode: Mode,
    nan: Nan,
    window: Dims,
    padding: Dims,
    strides: Dims,
}

descriptors!(POOLINGS: Settings = Pooling, "poolingDesc");

fn set(
    descriptor: cudnnPoolingDescriptor_t,
    mode: Mode,
    nan: Nan,
    geometry: [&[c_int]; 3],
) -> Result {
    let [window, padding, strides] = geometry.map(Dims::from);
    known(mode.name(), "mode")?;
    known(nan.name(), "maxpoolingNanOpt")?;
    check(
        window.all_positive() && strides.all_positive(),
        "a window's size or stride",
        "is not positive",
    )?;
    check(padding.iter().all(|&it| it >= 0), "a padding", "is negative")?;
    POOLINGS.update(descriptor, |_| Ok(Settings { mode, nan, window, padding, strides }))
}

#[rustfmt::skip]
pub fn cudnnSetPooling2dDescriptor(
    descriptor: cudnnPoolingDescriptor_t, mode: Mode, nan: Nan, height: c_int, width: c_int, pad_h: c_int, pad_w: c_int, stride_h: c_int, stride_w: c_int,
) -> Result {
    set(descriptor, mode, nan, [&[height, width], &[pad_h, pad_w], &[stride_h, stride_w]])
}

#[rustfmt::skip]
pub unsafe fn cudnnSetPoolingNdDescriptor(
    descriptor: cudnnPoolingDescriptor_t, mode: Mode, nan: Nan, rank: c_int, window: *const c_int, padding: *const c_int, strides: *const c_int,
) -> Result {
    let rank = arrays::rank(rank, 1, MAX_SPATIAL_RANK)?;
    // SAFETY: each array has a number for each dimension.
    let read = |array| unsafe { arrays::read(array, rank) };
    set(descriptor, mode, nan, [read(window)?, read(padding)?, read(strides)?])
}

#[rustfmt::skip]
pub fn cudnnGetPooling2dDescriptor(
    descriptor: cudnnPoolingDescriptor_t, mode: Out<Mode>, nan: Out<Nan>,
    height: Out<c_int>, width: Out<c_int>, pad_h: Out<c_int>, pad_w: Out<c_int>, stride_h: Out<c_int>, stride_w: Out<c_int>,
) -> Result {
    let held = POOLINGS.get(descriptor)?;
    mode.set(held.mode).and(nan.set(held.nan))?;
    arrays::set_each([height, width], held.window.first())?;
    arrays::set_each([pad_h, pad_w], held.padding.first())?;
    arrays::set_each([stride_h, stride_w], held.strides.first())
}

#[rustfmt::skip]
pub unsafe fn cudnnGetPoolingNdDescriptor(
    descriptor: cudnnPoolingDescriptor_t, room: c_int, mode: Out<Mode>, nan: Out<Nan>,
    rank: Out<c_int>, window: *mut c_int, padding: *mut c_int, strides: *mut c_int,
) -> Result {
    let held = POOLINGS.get(descriptor)?;
    mode.set(held.mode).and(nan.set(held.nan)).and(rank.set(held.window.len() as c_int))?;
    for (array, values) in [(window, held.window), (padding, held.padding), (strides, held.strides)] {
        // SAFETY: the caller states the arrays' room.
        unsafe { arrays::write(array, room, values.iter().copied()) }?;
    }
    Ok(())
}

fn settings_for(descriptor: cudnnPoolingDescriptor_t, x: &View) -> Result<Settings> {
    let held = POOLINGS.get(descriptor)?;
    check(x.dims.len() == held.window.len() + 2, "x", "has another rank than poolingDesc")
        .map(|()| held)
}

fn output_dims(descriptor: cudnnPoolingDescriptor_t, of_x: Tensor, rank: c_int) -> Result<Dims> {
    let x = shape("x", of_x)?;
    let (Settings { window, padding, strides, .. }, mut dims) =
        (settings_for(descriptor, &x)?, x.dims);
    check(rank as usize == dims.len(), "nbDims", "is not the rank of x")?;
    for (axis, size) in dims[2..].iter_mut().enumerate() {
        let spare = i64::from(*size) + 2 * i64::from(padding[axis]) - i64::from(window[axis]);
        check(
            (0..c_int::MAX.into()).contains(&spare),
            "the window",
            "is larger than the padded input",
        )?;
        *size = spare as c_int / strides[axis] + 1;
    }
    Ok(dims)
}

pub fn cudnnGetPooling2dForwardOutputDim(
    descriptor: cudnnPoolingDescriptor_t,
    of_x: Tensor,
    n: Out<c_int>,
    c: Out<c_int>,
    h: Out<c_int>,
    w: Out<c_int>,
) -> Result {
    arrays::set_each([n, c, h, w], output_dims(descriptor, of_x, 4)?.first())
}

pub unsafe fn cudnnGetPoolingNdForwardOutputDim(
    descriptor: cudnnPoolingDescriptor_t,
    of_x: Tensor,
    rank: c_int,
    dims: *mut c_int,
) -> Result {
    // SAFETY: the array has room for each dimension.
    unsafe { arrays::write(dims, rank, output_dims(descriptor, of_x, rank)?.iter().copied()) }?;
    Ok(())
}

/// The result may have any height and width, which is how programs round them up.
fn pooling(descriptor: cudnnPoolingDescriptor_t, x: &View, y: &View) -> Result<Pooling> {
    let Settings { mode, nan, window, padding, strides } = settings_for(descriptor, x)?;
    check(
        y.dims.len() == x.dims.len() && y.dims[..2] == x.dims[..2],
        "y",
        "has other images or channels than x",
    )?;
    check(y.array.element == x.array.element, "y", "has another type than x")?;
    limit((1..=3).contains(&window.len()), "pooling has more than three dimensions")?;
    let pool = match mode {
        Mode::CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING => Pool::MeanWithPadding,
        Mode::CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING => Pool::MeanWithoutPadding,
        _ => Pool::Maximum,
    };
    Ok(Pooling { pool, ignores_nan: ignores_nan(nan), window, padding, strides })
}

#[rustfmt::skip]
pub fn cudnnPoolingForward(
    handle: cudnnHandle_t, descriptor: cudnnPoolingDescriptor_t, alpha: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    let (x, y) = (tensor("x", of_x, x)?, tensor("y", of_y, y)?);
    let (pooling, output) = (pooling(descriptor, &x, &y)?, blended(y, alpha, beta)?);
    queue(handle, |kernels, work| kernels.pool(work, &pooling, x, None, output))
}

#[rustfmt::skip]
pub fn cudnnPoolingBackward(
    handle: cudnnHandle_t, descriptor: cudnnPoolingDescriptor_t,
    alpha: Pointer, of_y: Tensor, y: Pointer, of_dy: Tensor, dy: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_dx: Tensor, dx: Pointer,
) -> Result {
    let (dx, dy) = (tensor("dx", of_dx, dx)?, tensor("dy", of_dy, dy)?);
    let (pooling, output) = (pooling(descriptor, &dx, &dy)?, blended(dx, alpha, beta)?);
    let x = match pooling.pool {
        Pool::Maximum => tensor_like(&dy, "y", of_y, y).and(tensor_like(&dx, "x", of_x, x))?,
        // A mean's gradient needs only the shape, and programs may leave x and y out.
        _ => dx,
    };
    queue(handle, |kernels, work| kernels.pool(work, &pooling, x, Some(dy), output))
}
