//! The memory behind a texture or a surface, and its half of a descriptor.

use std::sync::Arc;

use cuda_abi::driver::*;
use ptx_jit::texture::{Descriptor, Shape};

use super::array::{Array, Layout, Mipmap};
use super::{Format, limits, sampler};
use crate::error::{Error, Result, require};

#[derive(Clone)]
pub enum Resource {
    Array(Arc<Array>),
    Mipmap(Arc<Mipmap>),
    Buffer { address: u64, bytes: usize, format: Format },
    Pitched { address: u64, size: [usize; 2], pitch: usize, format: Format },
}

impl Resource {
    pub fn new(declared: &CUDA_RESOURCE_DESC) -> Result<Self> {
        require(declared.flags == 0)?;
        // SAFETY: each arm reads the field of the union that its type names, and all are plain data.
        let resource = unsafe {
            match (declared.resType, declared.res) {
                (CUresourcetype::CU_RESOURCE_TYPE_ARRAY, it) => {
                    Self::Array(Array::get(it.array.hArray).or(Err(Error::INVALID_VALUE))?)
                }
                (CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, it) => Self::Mipmap(
                    Mipmap::get(it.mipmap.hMipmappedArray).or(Err(Error::INVALID_VALUE))?,
                ),
                (CUresourcetype::CU_RESOURCE_TYPE_LINEAR, it) => {
                    let format = Format::new(it.linear.format, it.linear.numChannels)?;
                    Self::buffer(it.linear.devPtr, it.linear.sizeInBytes, format)?
                }
                (CUresourcetype::CU_RESOURCE_TYPE_PITCH2D, it) => {
                    let it = it.pitch2D;
                    let format = Format::new(it.format, it.numChannels)?;
                    Self::pitched(it.devPtr, [it.width, it.height], it.pitchInBytes, format)?
                }
                _ => return Err(Error::INVALID_VALUE),
            }
        };
        require(resource.address() != Some(0)).map(|()| resource)
    }

    pub fn buffer(address: u64, bytes: usize, format: Format) -> Result<Self> {
        require(address.is_multiple_of(limits::ALIGNMENT) && !format.is_normalized())?;
        require(bytes / format.texel_bytes() <= limits::buffer(format.texel_bytes()))?;
        Ok(Self::Buffer { address, bytes, format })
    }

    pub fn pitched(address: u64, size: [usize; 2], pitch: usize, format: Format) -> Result<Self> {
        require(address.is_multiple_of(limits::ALIGNMENT) && !format.is_normalized())?;
        require(pitch.is_multiple_of(limits::PITCH_ALIGNMENT) && pitch <= limits::PITCH)?;
        require(size[0] <= limits::PITCHED[0] && size[1] <= limits::PITCHED[1])?;
        Ok(Self::Pitched { address, size, pitch, format })
    }

    /// That of linear memory.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::Buffer { address, .. } | Self::Pitched { address, .. } => Some(address),
            Self::Array(_) | Self::Mipmap(_) => None,
        }
    }

    /// A `view` has no effect on linear memory.
    pub fn texture(
        &self,
        sampler: &CUDA_TEXTURE_DESC,
        view: Option<&CUDA_RESOURCE_VIEW_DESC>,
    ) -> Result<Descriptor> {
        let (mut descriptor, format) = match *self {
            Self::Array(ref array) => viewed(std::slice::from_ref(array), view)?,
            Self::Mipmap(ref mipmap) => viewed(&mipmap.levels, view)?,
            Self::Buffer { address, bytes, format } => {
                (linear(Shape::Buffer, address, [bytes / format.texel_bytes(), 1], 0), format)
            }
            Self::Pitched { address, size, pitch, format } => {
                (linear(Shape::Planes, address, size, pitch), format)
            }
        };
        let is_cube = descriptor.shape == Shape::Cubes as u32;
        sampler::describe(sampler, format.read_with(sampler.flags), &mut descriptor);
        descriptor.normalized |= u32::from(is_cube || matches!(self, Self::Mipmap(_)));
        Ok(descriptor)
    }

    pub fn surface(&self) -> Result<Descriptor> {
        let Self::Array(array) = self else { return Err(Error::INVALID_VALUE) };
        let (mut descriptor, format) = viewed(std::slice::from_ref(array), None)?;
        format.describe(&mut descriptor);
        // Unlike a texture, a surface has no cubes, and one of one dimension is no plane.
        let CUDA_ARRAY3D_DESCRIPTOR { Height, Depth, .. } = array.layout.declared;
        if Height == 0 {
            (descriptor.shape, descriptor.reported_size[1]) = (Shape::Rows as u32, Depth as u32);
        } else if array.layout.has(CUDA_ARRAY3D_CUBEMAP) {
            (descriptor.shape, descriptor.reported_size[2]) = (Shape::Planes as u32, Depth as u32);
        }
        Ok(descriptor)
    }
}

fn linear(shape: Shape, address: u64, size: [usize; 2], pitch: usize) -> Descriptor {
    let [width, height] = size.map(|size| size as u32);
    let mut descriptor = Descriptor {
        size: [width, height, 1],
        reported_size: [width, if shape == Shape::Buffer { 0 } else { height }, 0],
        shape: shape as u32,
        pitch: pitch as u32,
        levels: 1,
        memory_layout: 1,
        ..Descriptor::default()
    };
    descriptor.addresses[0] = address;
    descriptor
}

/// What a `view` shows of the `levels` of an array, or all of them.
fn viewed(
    levels: &[Arc<Array>],
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result<(Descriptor, Format)> {
    let whole = levels[0].layout;
    let Some(view) = view else { return Ok((of_levels(levels, 0, whole.size()[2]), whole.format)) };
    let (format, declared) = (Format::of_view(view.format)?, whole.declared);
    require(format.texel_bytes() == whole.format.texel_bytes())?;
    require(
        [view.width, view.height, view.depth] == [declared.Width, declared.Height, declared.Depth],
    )?;
    let range = |first: c_uint, last: c_uint, count: usize| {
        let (first, last) = (first as usize, last as usize);
        require(first <= last && first < count && (count > 1 || last == 0))?;
        Ok::<_, Error>(first..count.min(last + 1))
    };
    let levels = &levels[range(view.firstMipmapLevel, view.lastMipmapLevel, levels.len())?];
    let is_layered = whole.has(CUDA_ARRAY3D_LAYERED);
    let faces = if whole.has(CUDA_ARRAY3D_CUBEMAP) { 6 } else { 1 };
    let layers = range(
        view.firstLayer,
        view.lastLayer,
        if is_layered { declared.Depth / faces } else { 1 },
    )?;
    let depth = if is_layered { layers.len() * faces } else { levels[0].layout.size()[2] };
    Ok((of_levels(levels, layers.start * faces, depth), format))
}

fn of_levels(levels: &[Arc<Array>], first_slice: usize, depth: usize) -> Descriptor {
    let layout = levels[0].layout;
    let [width, height, depth] =
        [layout.size()[0], layout.size()[1], depth].map(|size| size as u32);
    let (shape, is_layered) = (shape(&layout), layout.has(CUDA_ARRAY3D_LAYERED));
    let layers = if shape == Shape::Cubes { depth / 6 } else { depth };
    let mut descriptor = Descriptor {
        size: [width, height, depth],
        reported_size: match shape {
            Shape::Rows => [width, layers, 0],
            _ => [width, height, if is_layered || shape == Shape::Volume { layers } else { 0 }],
        },
        array_size: if is_layered { layers } else { 0 },
        shape: shape as u32,
        pitch: layout.pitch() as u32,
        levels: levels.len() as u32,
        ..Descriptor::default()
    };
    for (address, level) in descriptor.addresses.iter_mut().zip(levels) {
        *address = level.address + (first_slice * level.layout.slice_bytes()) as u64;
    }
    descriptor
}

fn shape(layout: &Layout) -> Shape {
    match (layout.declared.Height, layout.declared.Depth) {
        _ if layout.has(CUDA_ARRAY3D_CUBEMAP) => Shape::Cubes,
        (_, 0) => Shape::Planes,
        (0, _) => Shape::Rows,
        _ if layout.has_layers() => Shape::Planes,
        _ => Shape::Volume,
    }
}
