//! Texture and surface objects.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::Life;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::texture::{self, Format, Object, Objects, Resource, limits};

pub fn cuDeviceGetTexture1DLinearMaxWidth(
    width: Out<usize>,
    format: CUarray_format,
    channels: c_uint,
    device: CUdevice,
) -> Result {
    Device::get(device)?;
    Ok(width.set(limits::buffer(Format::new(format, channels)?.texel_bytes()))?)
}

pub fn cuTexObjectCreate(
    handle: Out<CUtexObject>,
    declared: Option<&CUDA_RESOURCE_DESC>,
    sampler: Option<&CUDA_TEXTURE_DESC>,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let (declared, sampler) = declared.zip(sampler).ok_or(Error::INVALID_VALUE)?;
    let resource = Resource::new(declared)?;
    texture::check_sampler(sampler, &resource)?;
    let descriptor = resource.texture(sampler, view)?;
    let view = view.copied().unwrap_or_default();
    let object = Object { resource: *declared, sampler: Some(*sampler), view };
    Ok(handle.set(Objects::create(&life, object, &descriptor)?)?)
}

fn texture(handle: CUtexObject) -> Result<Object> {
    Life::current()?.objects.get(handle, true)
}

pub fn cuTexObjectGetResourceDesc(
    resource: Out<CUDA_RESOURCE_DESC>,
    handle: CUtexObject,
) -> Result {
    Ok(resource.set(texture(handle)?.resource)?)
}

pub fn cuTexObjectGetTextureDesc(sampler: Out<CUDA_TEXTURE_DESC>, handle: CUtexObject) -> Result {
    Ok(sampler.set(texture(handle)?.sampler.unwrap_or_default())?)
}

pub fn cuTexObjectGetResourceViewDesc(
    view: Out<CUDA_RESOURCE_VIEW_DESC>,
    handle: CUtexObject,
) -> Result {
    Ok(view.set(texture(handle)?.view)?)
}

pub fn cuTexObjectDestroy(handle: CUtexObject) -> Result {
    Life::current().map(|life| life.objects.destroy(handle, true))
}

pub fn cuSurfObjectCreate(
    handle: Out<CUsurfObject>,
    declared: Option<&CUDA_RESOURCE_DESC>,
) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let resource = *declared.ok_or(Error::INVALID_VALUE)?;
    let descriptor = Resource::new(&resource)?.surface()?;
    let object = Object { resource, sampler: None, view: Default::default() };
    Ok(handle.set(Objects::create(&life, object, &descriptor)?)?)
}

pub fn cuSurfObjectGetResourceDesc(
    resource: Out<CUDA_RESOURCE_DESC>,
    handle: CUsurfObject,
) -> Result {
    Ok(resource.set(Life::current()?.objects.get(handle, false)?.resource)?)
}

pub fn cuSurfObjectDestroy(handle: CUsurfObject) -> Result {
    Life::current().map(|life| life.objects.destroy(handle, false))
}
