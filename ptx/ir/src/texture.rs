//! What kernels and the driver agree on for textures, samplers and surfaces.
//!
//! A handle is the address of a [`Descriptor`]. An object's lies in memory of the driver's, and a
//! reference's is a variable of its module. A null handle or a descriptor of zeros reads as zeros.

use std::sync::LazyLock;

/// The most levels that a mipmap has.
pub const LEVEL_LIMIT: usize = 16;
/// What the rows of an array are padded to, so that any access to a surface is aligned.
pub const ROW_ALIGNMENT: u32 = 16;
/// Filter weights and levels of detail have this many bits after the point.
pub const FRACTION_BITS: u32 = 8;

/// Where texels lie, and how they are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Descriptor {
    /// The first level's width, height, and depth or layers. A cube has a layer for each face.
    pub size: [u32; 3],
    /// A [`Shape`].
    pub shape: u32,
    /// The bytes between the first level's rows. Later levels are laid out as arrays are.
    pub pitch: u32,
    /// How many levels there are.
    pub levels: u32,
    /// How many channels a texel has.
    pub channels: u32,
    /// The base-2 logarithm of a channel's bytes.
    pub channel_shift: u32,
    /// An [`Encoding`].
    pub encoding: u32,
    /// Whether coordinates run from 0 to 1.
    pub normalized: u32,
    /// How many samples a texel has, if it has several.
    pub samples: u32,
    /// Whether a cube's filter reaches across its edges.
    pub seamless: u32,
    /// The texel that lies outside, in [`AddressMode::Border`].
    pub border: [u32; 4],
    /// An [`AddressMode`] for each axis.
    pub address_modes: [u32; 3],
    /// Whether neighbouring texels are blended.
    pub blends_texels: u32,
    /// Whether neighbouring levels are.
    pub blends_levels: u32,
    /// What is added to the level of detail.
    pub bias: i32,
    /// The least level of detail, and the greatest.
    pub detail: [i32; 2],
    /// Whether, as a sampler, it overrides a texture's `normalized`.
    pub unnormalizes: u32,
    /// The width, height and depth that queries give.
    pub reported_size: [u32; 3],
    /// The layers that queries give.
    pub array_size: u32,
    /// OpenCL's number for the type of a channel.
    pub data_type: u32,
    /// OpenCL's number for the set of channels.
    pub channel_order: u32,
    /// 1 for linear memory, and 0 for an array.
    pub memory_layout: u32,
    /// The address of each level.
    pub addresses: [u64; LEVEL_LIMIT],
}

impl Descriptor {
    /// Its size in memory, and its alignment.
    pub const BYTES: usize = size_of::<Self>();

    /// The bytes that a kernel reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let words: [&[u32]; 9] = [
            &self.size,
            &[self.shape, self.pitch, self.levels, self.channels, self.channel_shift],
            &[self.encoding, self.normalized, self.samples, self.seamless],
            &self.border,
            &self.address_modes,
            &[self.blends_texels, self.blends_levels, self.bias as u32],
            &[self.detail[0] as u32, self.detail[1] as u32, self.unnormalizes],
            &self.reported_size,
            &[self.array_size, self.data_type, self.channel_order, self.memory_layout],
        ];
        let words = words.into_iter().flatten().flat_map(|word| word.to_le_bytes());
        words.chain(self.addresses.iter().flat_map(|address| address.to_le_bytes())).collect()
    }
}

/// What a descriptor is of. An instruction for another shape reads zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Linear memory, which is read by index.
    Buffer = 1,
    /// Layers of one dimension.
    Rows,
    /// One or more layers of two dimensions. A texture of one dimension is one, of height 1.
    Planes,
    /// Three dimensions.
    Volume,
    /// One or more cubes.
    Cubes,
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// An unsigned integer that stands for 0 to 1.
    Unorm,
    /// A signed integer that stands for -1 to 1.
    Snorm,
    /// A byte on the sRGB curve. The last of several channels is alpha, and `Unorm`.
    Srgb,
    /// `f16` or `f32`.
    Float,
}

/// What lies outside a texture. The numbers are those of `txq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    /// The same texture again.
    Wrap = 0,
    /// Its mirror image.
    Mirror = 1,
    /// Its nearest texel.
    Clamp = 3,
    /// The border colour.
    Border = 4,
}

/// The type of a variable that stands for a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// `.texref`
    Texture,
    /// `.samplerref`
    Sampler,
    /// `.surfref`
    Surface,
}

impl Reference {
    /// The bits of a handle that are its descriptor's address.
    pub const ADDRESS_MASK: u64 = (1 << 61) - 1;

    pub(crate) const TYPES: [(&str, Self); 3] =
        [("texref", Self::Texture), ("samplerref", Self::Sampler), ("surfref", Self::Surface)];

    pub(crate) fn of_type(ty: &str) -> Option<Self> {
        Self::TYPES.iter().find(|it| it.0 == ty).map(|it| it.1)
    }

    pub(crate) fn type_name(self) -> &'static str {
        Self::TYPES[self as usize].0
    }

    /// The bit that is set in its handle, by which `istypep` knows it. An object has none.
    pub fn tag(self) -> u64 {
        1 << (61 + self as u32)
    }

    /// The name in the interface of the variable for the reference `name`.
    pub(crate) fn variable(self, name: &str) -> String {
        format!("zluda.{}.{name}", self.type_name())
    }

    /// The type and the PTX name of the reference that a variable of the interface is for.
    pub fn of_variable(variable: &str) -> Option<(Self, &str)> {
        let (ty, name) = variable.strip_prefix("zluda.")?.split_once('.')?;
        Some((Self::of_type(ty)?, name))
    }
}

/// For each byte, the light that it stands for: a mantissa, and the shift that makes that a number
/// of 65536ths. As in NVIDIA's hardware, eight bytes in a row share one shift.
pub static SRGB: LazyLock<[[u8; 2]; 256]> = LazyLock::new(|| {
    let light = |byte: usize| match byte as f64 / 255.0 {
        dark @ ..=0.04045 => dark / 12.92 * 65536.0,
        level => ((level + 0.055) / 1.055).powf(2.4) * 65536.0,
    };
    std::array::from_fn(|byte| {
        let shift = (light(byte | 7).round() as u32).ilog2().saturating_sub(7).max(2);
        [(light(byte) / f64::from(1 << shift)).round() as u8, shift as u8]
    })
});

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn the_bytes_are_laid_out_as_the_structure_is() {
        let descriptor =
            Descriptor { bias: 7, memory_layout: 8, addresses: [9; 16], ..Descriptor::default() };
        let bytes = descriptor.to_bytes();
        assert_eq!((bytes.len(), Descriptor::BYTES), (256, 256));
        assert_eq!(bytes[offset_of!(Descriptor, bias)], 7);
        assert_eq!(bytes[offset_of!(Descriptor, memory_layout)], 8);
        assert_eq!(bytes[offset_of!(Descriptor, addresses)], 9);
        assert_eq!(offset_of!(Descriptor, border) % 16, 0);
    }
}
