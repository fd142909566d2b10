//! The spatial transformer: an affine grid, and bilinear sampling at its points.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;
use zluda_kernels::resample::SamplerGradient;
use zluda_kernels::{Dims, Element, MAX_RANK, View};

use super::{Tensor, descriptors};
use crate::api::arguments::*;
use crate::api::arrays;
use crate::descriptors::element;
use crate::error::{Result, limit};

type Descriptor = cudnnSpatialTransformerDescriptor_t;

/// The type and the dimensions of the samples.
#[derive(Clone, Copy, Default)]
pub(crate) struct Samples(Element, Dims);

descriptors!(TRANSFORMERS: Samples = SpatialTransformer, "stDesc");

pub unsafe fn cudnnSetSpatialTransformerNdDescriptor(
    descriptor: Descriptor,
    sampler: cudnnSamplerType_t,
    data: cudnnDataType_t,
    rank: c_int,
    dims: *const c_int,
) -> Result {
    known(sampler.name(), "samplerType")?;
    known(data.name(), "dataType")?;
    // SAFETY: the array has a number for each dimension.
    let dims = Dims::from(unsafe { arrays::read(dims, arrays::rank(rank, 1, MAX_RANK)?) }?);
    check(dims.all_positive(), "a dimension", "is not positive")?;
    TRANSFORMERS.update(descriptor, |_| Ok(Samples(element(data)?, dims)))
}

/// Checks that the grid for samples of `dims` can be made.
fn check_grid(dims: &Dims, element: Element) -> Result {
    limit(
        dims.len() == 4 && !element.is_integer(),
        "a spatial transformer is for images of floating-point numbers",
    )?;
    limit(dims.keeping(|axis| axis != 1).product() < 1 << 28, "the grid is too large")
}

fn generate(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    matrices: Pointer,
    grid: Pointer,
    is_gradient: bool,
) -> Result {
    let Samples(element, dims) = TRANSFORMERS.get(descriptor)?;
    check_grid(&dims, element)?;
    let (matrices, grid) = (matrices.array("theta", element)?, grid.array("grid", element)?);
    queue(handle, |kernels, work| {
        kernels.affine_grid(work, [dims[0], dims[2], dims[3]], matrices, grid, is_gradient)
    })
}

pub fn cudnnSpatialTfGridGeneratorForward(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    theta: Pointer,
    grid: Pointer,
) -> Result {
    generate(handle, descriptor, theta, grid, false)
}

pub fn cudnnSpatialTfGridGeneratorBackward(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    dgrid: Pointer,
    dtheta: Pointer,
) -> Result {
    generate(handle, descriptor, dtheta, dgrid, true)
}

/// The samples of `x`, or their gradient.
fn samples(
    descriptor: Descriptor,
    x: &View,
    name: &'static str,
    of_y: Tensor,
    y: Pointer,
) -> Result<View> {
    TRANSFORMERS.get(descriptor)?;
    let y = tensor(name, of_y, y)?;
    check_grid(&y.dims, y.array.element)?;
    check(
        x.dims.len() == 4 && x.dims[..2] == y.dims[..2] && x.array.element == y.array.element,
        name,
        "does not suit x",
    )
    .map(|()| y)
}

#[rustfmt::skip]
pub fn cudnnSpatialTfSamplerForward(
    handle: cudnnHandle_t, descriptor: Descriptor, alpha: Pointer, of_x: Tensor, x: Pointer, grid: Pointer, beta: Pointer, of_y: Tensor, y: Pointer,
) -> Result {
    let x = tensor("x", of_x, x)?;
    let (grid, output) = (grid.array("grid", x.array.element)?, blended(samples(descriptor, &x, "y", of_y, y)?, alpha, beta)?);
    queue(handle, |kernels, work| kernels.sample(work, x, grid, output))
}

#[rustfmt::skip]
pub fn cudnnSpatialTfSamplerBackward(
    handle: cudnnHandle_t, descriptor: Descriptor, alpha: Pointer, of_x: Tensor, x: Pointer, beta: Pointer, of_dx: Tensor, dx: Pointer,
    grid_alpha: Pointer, of_dy: Tensor, dy: Pointer, grid: Pointer, grid_beta: Pointer, dgrid: Pointer,
) -> Result {
    let x = tensor("x", of_x, x)?;
    let (grid, dgrid) = (grid.array("grid", x.array.element)?, dgrid.array("dgrid", x.array.element)?);
    let gradient = SamplerGradient {
        dy: samples(descriptor, &x, "dy", of_dy, dy)?,
        dx: blended(tensor_like(&x, "dx", of_dx, dx)?, alpha, beta)?,
        grid: blended(View { array: dgrid, ..View::default() }, grid_alpha, grid_beta)?,
    };
    queue(handle, |kernels, work| kernels.sample_gradient(work, x, grid, gradient))
}
