//! The largest textures and surfaces, which are those of an H100.

use cuda_abi::driver::CUdevice_attribute as Attribute;

/// What linear memory must be aligned to: as much as HIP aligns every allocation.
pub const ALIGNMENT: u64 = 256;
pub const PITCH_ALIGNMENT: usize = 32;

pub const PLANE: [usize; 2] = [131_072, 65_536];
pub const VOLUME: [usize; 3] = [16_384; 3];
/// What a volume that is no surface may be instead.
pub const DEEP_VOLUME: [usize; 3] = [8192, 8192, 32_768];
/// The side of a layer, a mipmap, a cube, a texture to gather from, and a surface of one dimension.
pub const SIDE: usize = 32_768;
pub const LAYERS: usize = 2048;
pub const CUBE_LAYERS: usize = 2046;
pub const PITCHED: [usize; 2] = [131_072, 65_000];
pub const PITCH: usize = (1 << 21) - PITCH_ALIGNMENT;

/// The most texels of `texel_bytes` in linear memory.
pub fn buffer(texel_bytes: usize) -> usize {
    (1 << 30).min((1 << 32) / texel_bytes)
}

/// The value of a device's attribute, if it is one of these limits.
pub fn attribute(attribute: Attribute) -> Option<usize> {
    let name = attribute.name()?.to_str().ok()?.strip_prefix("CU_DEVICE_ATTRIBUTE_MAXIMUM_")?;
    let name = name.strip_prefix("TEXTURE").or(name.strip_prefix("SURFACE"))?;
    Some(match name {
        _ if attribute == Attribute::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH => SIDE,
        "1D_WIDTH" | "2D_WIDTH" => PLANE[0],
        "2D_HEIGHT" => PLANE[1],
        "3D_WIDTH" | "3D_HEIGHT" | "3D_DEPTH" => VOLUME[0],
        "3D_WIDTH_ALTERNATE" | "3D_HEIGHT_ALTERNATE" => DEEP_VOLUME[0],
        "3D_DEPTH_ALTERNATE" => DEEP_VOLUME[2],
        "1D_LAYERED_LAYERS" | "2D_LAYERED_LAYERS" | "2D_ARRAY_NUMSLICES" => LAYERS,
        "CUBEMAP_LAYERED_LAYERS" => CUBE_LAYERS,
        "1D_LINEAR_WIDTH" => buffer(16),
        "2D_LINEAR_WIDTH" => PITCHED[0],
        "2D_LINEAR_HEIGHT" => PITCHED[1],
        "2D_LINEAR_PITCH" => PITCH,
        _ => SIDE,
    })
}
