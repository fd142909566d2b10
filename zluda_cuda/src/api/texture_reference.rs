//! Texture and surface references, which programs from before CUDA 12 bind by name.

use std::ffi::CStr;

use cuda_abi::driver::*;
use ptx_jit::texture::Reference as Type;
use zluda_common::border::Out;

use super::array;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::module::Module;
use crate::texture::array::{Array, Mipmap};
use crate::texture::reference::{Reference, Settings};
use crate::texture::{Format, Resource, SAMPLER_FLAGS, limits};

fn find<H>(handle: Out<*mut H>, module: CUmodule, name: Option<&CStr>, ty: Type) -> Result {
    let module = Module::get(module)?;
    handle.require()?;
    Ok(handle.set(module.references.find(name.ok_or(Error::INVALID_VALUE)?, Some(ty))?.handle())?)
}

fn set(texture: CUtexref, change: impl FnOnce(&mut Settings) -> Result) -> Result {
    Reference::get(texture, Type::Texture)?.change(change)
}

fn set_sampler(texture: CUtexref, change: impl FnOnce(&mut CUDA_TEXTURE_DESC)) -> Result {
    set(texture, |it| {
        change(&mut it.sampler);
        Ok(())
    })
}

fn bind(texture: CUtexref, resource: impl FnOnce(&mut Settings) -> Result<Resource>) -> Result {
    set(texture, |it| resource(it).map(|resource| it.resource = Some(resource)))
}

fn get<T>(out: Out<T>, texture: CUtexref, read: impl FnOnce(&Settings) -> Option<T>) -> Result {
    let value = read(&Reference::get(texture, Type::Texture)?.settings());
    Ok(out.set(value.ok_or(Error::INVALID_VALUE)?)?)
}

fn bound_array(settings: &Settings) -> Option<CUarray> {
    if let Some(Resource::Array(array)) = &settings.resource { Some(array.handle()) } else { None }
}

pub fn cuModuleGetTexRef(texture: Out<CUtexref>, module: CUmodule, name: Option<&CStr>) -> Result {
    find(texture, module, name, Type::Texture)
}

pub fn cuModuleGetSurfRef(
    surface: Out<CUsurfref>,
    module: CUmodule,
    name: Option<&CStr>,
) -> Result {
    find(surface, module, name, Type::Surface)
}

pub fn cuSurfRefSetArray(surface: CUsurfref, array: CUarray, flags: c_uint) -> Result {
    let (surface, array) = (Reference::get(surface, Type::Surface)?, Array::get(array)?);
    require(flags == 0 && array.layout.has(CUDA_ARRAY3D_SURFACE_LDST))?;
    surface.change(|it| {
        it.resource = Some(Resource::Array(array));
        Ok(())
    })
}

pub fn cuSurfRefGetArray(array: Out<CUarray>, surface: CUsurfref) -> Result {
    let bound = bound_array(&Reference::get(surface, Type::Surface)?.settings());
    Ok(array.set(bound.ok_or(Error::INVALID_VALUE)?)?)
}

pub fn cuTexRefCreate(texture: Out<CUtexref>) -> Result {
    driver::ensure_running()?;
    texture.require()?;
    Ok(texture.set(Reference::create())?)
}

pub fn cuTexRefDestroy(texture: CUtexref) -> Result {
    Reference::get(texture, Type::Texture).map(|it| it.destroy())
}

fn take_format(settings: &mut Settings, array: &Array, flags: c_uint) -> Result {
    require(flags & !CU_TRSA_OVERRIDE_FORMAT == 0)?;
    if flags != 0 {
        settings.format = (array.layout.declared.Format, array.layout.declared.NumChannels);
    }
    Ok(())
}

pub fn cuTexRefSetArray(texture: CUtexref, array: CUarray, flags: c_uint) -> Result {
    let array = Array::get(array)?;
    bind(texture, |it| take_format(it, &array, flags).map(|()| Resource::Array(array)))
}

pub fn cuTexRefSetMipmappedArray(
    texture: CUtexref,
    mipmap: CUmipmappedArray,
    flags: c_uint,
) -> Result {
    let mipmap = Mipmap::get(mipmap)?;
    bind(texture, |it| take_format(it, &mipmap.levels[0], flags).map(|()| Resource::Mipmap(mipmap)))
}

/// The texture begins at the aligned address before `address`, and `offset` tells how far that is.
pub fn cuTexRefSetAddress_v2(
    offset: Out<usize>,
    texture: CUtexref,
    address: CUdeviceptr,
    bytes: usize,
) -> Result {
    let before = address % limits::ALIGNMENT;
    bind(texture, |it| {
        require(before == 0 || offset.require().is_ok())?;
        let format = Format::new(it.format.0, it.format.1)?;
        Resource::buffer(address - before, bytes.saturating_add(before as usize), format)
    })?;
    offset.set_if_wanted(before as usize);
    Ok(())
}

pub fn cuTexRefSetAddress2D_v3(
    texture: CUtexref,
    declared: Option<&CUDA_ARRAY_DESCRIPTOR>,
    address: CUdeviceptr,
    pitch: usize,
) -> Result {
    bind(texture, |settings| {
        let it = declared.ok_or(Error::INVALID_VALUE)?;
        let format = Format::new(it.Format, it.NumChannels)?;
        Resource::pitched(address, [it.Width, it.Height], pitch, format)
            .inspect(|_| settings.format = (it.Format, it.NumChannels))
    })
}

pub use cuTexRefSetAddress2D_v3 as cuTexRefSetAddress2D_v2;

pub fn cuTexRefSetFormat(texture: CUtexref, format: CUarray_format, channels: c_int) -> Result {
    set(texture, |it| {
        require(matches!(channels, 1 | 2 | 4)).map(|()| it.format = (format, channels as c_uint))
    })
}

/// As with NVIDIA's driver, a mode that is not known clamps.
pub fn cuTexRefSetAddressMode(texture: CUtexref, axis: c_int, mode: CUaddress_mode) -> Result {
    let mode = mode.name().map_or(CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP, |_| mode);
    set(texture, |it| {
        require((0..3).contains(&axis)).map(|()| it.sampler.addressMode[axis as usize] = mode)
    })
}

pub fn cuTexRefSetFilterMode(texture: CUtexref, mode: CUfilter_mode) -> Result {
    set_sampler(texture, |it| it.filterMode = mode)
}

pub fn cuTexRefSetMipmapFilterMode(texture: CUtexref, mode: CUfilter_mode) -> Result {
    set(texture, |it| require(mode.name().is_some()).map(|()| it.sampler.mipmapFilterMode = mode))
}

pub fn cuTexRefSetMipmapLevelBias(texture: CUtexref, bias: f32) -> Result {
    set_sampler(texture, |it| it.mipmapLevelBias = bias)
}

pub fn cuTexRefSetMipmapLevelClamp(texture: CUtexref, least: f32, most: f32) -> Result {
    set_sampler(texture, |it| (it.minMipmapLevelClamp, it.maxMipmapLevelClamp) = (least, most))
}

pub fn cuTexRefSetMaxAnisotropy(texture: CUtexref, anisotropy: c_uint) -> Result {
    set_sampler(texture, |it| it.maxAnisotropy = anisotropy)
}

pub fn cuTexRefSetFlags(texture: CUtexref, flags: c_uint) -> Result {
    set(texture, |it| require(flags & !SAMPLER_FLAGS == 0).map(|()| it.sampler.flags = flags))
}

pub unsafe fn cuTexRefSetBorderColor(texture: CUtexref, colour: *mut f32) -> Result {
    // SAFETY: the program passes four floats.
    let colour = unsafe { array(colour, 4) };
    set(texture, |it| colour.map(|colour| it.sampler.borderColor.copy_from_slice(colour)))
}

pub unsafe fn cuTexRefGetBorderColor(colour: *mut f32, texture: CUtexref) -> Result {
    let border = Reference::get(texture, Type::Texture)?.settings().sampler.borderColor;
    require(!colour.is_null())?;
    // SAFETY: the program has room for four floats.
    unsafe { colour.cast::<[f32; 4]>().write(border) };
    Ok(())
}

pub fn cuTexRefGetAddress_v2(address: Out<CUdeviceptr>, texture: CUtexref) -> Result {
    get(address, texture, |it| it.resource.as_ref()?.address())
}

pub fn cuTexRefGetArray(array: Out<CUarray>, texture: CUtexref) -> Result {
    get(array, texture, bound_array)
}

pub fn cuTexRefGetMipmappedArray(mipmap: Out<CUmipmappedArray>, texture: CUtexref) -> Result {
    get(mipmap, texture, |it| match &it.resource {
        Some(Resource::Mipmap(mipmap)) => Some(mipmap.handle()),
        _ => None,
    })
}

pub fn cuTexRefGetAddressMode(mode: Out<CUaddress_mode>, texture: CUtexref, axis: c_int) -> Result {
    get(mode, texture, |it| it.sampler.addressMode.get(axis as usize).copied())
}

pub fn cuTexRefGetFilterMode(mode: Out<CUfilter_mode>, texture: CUtexref) -> Result {
    get(mode, texture, |it| Some(it.sampler.filterMode))
}

pub fn cuTexRefGetMipmapFilterMode(mode: Out<CUfilter_mode>, texture: CUtexref) -> Result {
    get(mode, texture, |it| Some(it.sampler.mipmapFilterMode))
}

pub fn cuTexRefGetFormat(
    format: Out<CUarray_format>,
    channels: Out<c_int>,
    texture: CUtexref,
) -> Result {
    let set = Reference::get(texture, Type::Texture)?.settings().format;
    format.require().or(channels.require())?;
    format.set_if_wanted(set.0);
    channels.set_if_wanted(set.1 as c_int);
    Ok(())
}

pub fn cuTexRefGetMipmapLevelBias(bias: Out<f32>, texture: CUtexref) -> Result {
    get(bias, texture, |it| Some(it.sampler.mipmapLevelBias))
}

pub fn cuTexRefGetMipmapLevelClamp(least: Out<f32>, most: Out<f32>, texture: CUtexref) -> Result {
    get(least, texture, |it| Some(it.sampler.minMipmapLevelClamp))?;
    get(most, texture, |it| Some(it.sampler.maxMipmapLevelClamp))
}

pub fn cuTexRefGetMaxAnisotropy(anisotropy: Out<c_int>, texture: CUtexref) -> Result {
    get(anisotropy, texture, |it| Some(it.sampler.maxAnisotropy as c_int))
}

pub fn cuTexRefGetFlags(flags: Out<c_uint>, texture: CUtexref) -> Result {
    get(flags, texture, |it| Some(it.sampler.flags))
}
