//! How a texture is read: the other half of a descriptor.

use cuda_abi::driver::*;
use ptx_jit::texture::{AddressMode, Descriptor, FRACTION_BITS};

use super::{Format, Resource};
use crate::error::{Result, require};

pub const FLAGS: c_uint = CU_TRSF_READ_AS_INTEGER
    | CU_TRSF_NORMALIZED_COORDINATES
    | CU_TRSF_SRGB
    | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
    | CU_TRSF_SEAMLESS_CUBEMAP;

/// Whether an object may read `resource` so.
pub fn check(sampler: &CUDA_TEXTURE_DESC, resource: &Resource) -> Result {
    require(sampler.addressMode.iter().all(|mode| mode.name().is_some()))?;
    require(sampler.filterMode.name().is_some() && sampler.mipmapFilterMode.name().is_some())?;
    require(sampler.flags & !FLAGS == 0 && sampler.reserved == [0; 12])?;
    let is_cube = match resource {
        Resource::Array(array) => array.layout.has(CUDA_ARRAY3D_CUBEMAP),
        Resource::Mipmap(mipmap) => mipmap.levels[0].layout.has(CUDA_ARRAY3D_CUBEMAP),
        Resource::Buffer { .. } | Resource::Pitched { .. } => false,
    };
    require(is_cube || sampler.flags & CU_TRSF_SEAMLESS_CUBEMAP == 0)
}

pub fn describe(sampler: &CUDA_TEXTURE_DESC, format: Format, descriptor: &mut Descriptor) {
    let has = |flag| u32::from(sampler.flags & flag != 0);
    let blends = |mode| u32::from(mode == CUfilter_mode::CU_TR_FILTER_MODE_LINEAR);
    let fixed = |levels: f32| (levels * f32::from(1u16 << FRACTION_BITS)) as i32;
    let sixteen = fixed(16.0);
    format.describe(descriptor);
    *descriptor = Descriptor {
        normalized: has(CU_TRSF_NORMALIZED_COORDINATES),
        seamless: has(CU_TRSF_SEAMLESS_CUBEMAP),
        border: format.texel(sampler.borderColor),
        address_modes: sampler.addressMode.map(|mode| address_mode(mode) as u32),
        blends_texels: blends(sampler.filterMode),
        blends_levels: blends(sampler.mipmapFilterMode) & u32::from(descriptor.levels > 1),
        bias: fixed(sampler.mipmapLevelBias).clamp(-sixteen, sixteen - 1),
        detail: [sampler.minMipmapLevelClamp, sampler.maxMipmapLevelClamp].map(fixed),
        ..*descriptor
    };
}

fn address_mode(mode: CUaddress_mode) -> AddressMode {
    match mode {
        CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP => AddressMode::Wrap,
        CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR => AddressMode::Mirror,
        CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER => AddressMode::Border,
        _ => AddressMode::Clamp,
    }
}
