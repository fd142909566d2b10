//! Arrays and mipmapped arrays. Their copies are in `copy.rs`.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::Life;
use crate::error::{Error, Result};
use crate::texture::array::{Array, Mipmap};

pub fn cuArrayCreate_v2(array: Out<CUarray>, declared: Option<&CUDA_ARRAY_DESCRIPTOR>) -> Result {
    let with_depth = |&CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels }| {
        CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 }
    };
    let life = Life::for_unsafe_call()?;
    array.require()?;
    Ok(array.set(Array::create(life, &declared.map(with_depth).ok_or(Error::INVALID_VALUE)?)?)?)
}

pub fn cuArray3DCreate_v2(
    array: Out<CUarray>,
    declared: Option<&CUDA_ARRAY3D_DESCRIPTOR>,
) -> Result {
    let life = Life::for_unsafe_call()?;
    array.require()?;
    Ok(array.set(Array::create(life, declared.ok_or(Error::INVALID_VALUE)?)?)?)
}

pub fn cuArrayGetDescriptor_v2(declared: Out<CUDA_ARRAY_DESCRIPTOR>, array: CUarray) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } =
        Array::get(array)?.layout.declared;
    Ok(declared.set(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })?)
}

pub fn cuArray3DGetDescriptor_v2(declared: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: CUarray) -> Result {
    Ok(declared.set(Array::get(array)?.layout.declared)?)
}

pub fn cuArrayDestroy(array: CUarray) -> Result {
    Array::get(array)?.destroy()
}

pub fn cuMipmappedArrayCreate(
    mipmap: Out<CUmipmappedArray>,
    declared: Option<&CUDA_ARRAY3D_DESCRIPTOR>,
    levels: c_uint,
) -> Result {
    let life = Life::for_unsafe_call()?;
    mipmap.require()?;
    Ok(mipmap.set(Mipmap::create(life, declared.ok_or(Error::INVALID_VALUE)?, levels)?)?)
}

pub fn cuMipmappedArrayGetLevel(
    array: Out<CUarray>,
    mipmap: CUmipmappedArray,
    level: c_uint,
) -> Result {
    let mipmap = Mipmap::get(mipmap)?;
    Ok(array.set(mipmap.levels.get(level as usize).ok_or(Error::INVALID_VALUE)?.handle())?)
}

pub fn cuMipmappedArrayDestroy(mipmap: CUmipmappedArray) -> Result {
    Mipmap::get(mipmap)?.destroy()
}
