//! The formats of texels.

use cuda_abi::driver::*;
use ptx_jit::texture::{Descriptor, Encoding};

use crate::error::{Error, Result, require};

#[derive(Clone, Copy)]
pub struct Format {
    /// How it is read unless a texture says otherwise.
    pub encoding: Encoding,
    pub channel_bytes: u32,
    pub channels: u32,
}

impl Format {
    pub fn new(format: CUarray_format, channels: c_uint) -> Result<Self> {
        use Encoding::{Float, Signed, Snorm, Unorm, Unsigned};
        const FIRST_NORMALIZED: u32 = CUarray_format::CU_AD_FORMAT_UNORM_INT8X1.0;
        const LAST_NORMALIZED: u32 = CUarray_format::CU_AD_FORMAT_SNORM_INT16X4.0;
        require(matches!(channels, 1 | 2 | 4))?;
        let (encoding, channel_bytes) = match format {
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8 => (Unsigned, 1),
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16 => (Unsigned, 2),
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32 => (Unsigned, 4),
            CUarray_format::CU_AD_FORMAT_SIGNED_INT8 => (Signed, 1),
            CUarray_format::CU_AD_FORMAT_SIGNED_INT16 => (Signed, 2),
            CUarray_format::CU_AD_FORMAT_SIGNED_INT32 => (Signed, 4),
            CUarray_format::CU_AD_FORMAT_HALF => (Float, 2),
            CUarray_format::CU_AD_FORMAT_FLOAT => (Float, 4),
            // These come in threes: with one, two and four channels.
            CUarray_format(number @ FIRST_NORMALIZED..=LAST_NORMALIZED) => {
                let index = number - FIRST_NORMALIZED;
                require(channels == 1 << (index % 3))?;
                [(Unorm, 1), (Unorm, 2), (Snorm, 1), (Snorm, 2)][index as usize / 3]
            }
            other => return Err(Error::unsupported_constant(other.name())),
        };
        Ok(Self { encoding, channel_bytes, channels })
    }

    pub fn of_view(format: CUresourceViewFormat) -> Result<Self> {
        use Encoding::{Float, Signed, Unsigned};
        // These come in threes too, from 1 on.
        let kinds = [
            (Unsigned, 1),
            (Signed, 1),
            (Unsigned, 2),
            (Signed, 2),
            (Unsigned, 4),
            (Signed, 4),
            (Float, 2),
            (Float, 4),
        ];
        let index = format.0.checked_sub(1).ok_or(Error::INVALID_VALUE)?;
        let kind = kinds.get(index as usize / 3);
        let &(encoding, channel_bytes) =
            kind.ok_or_else(|| Error::unsupported_constant(format.name()))?;
        Ok(Self { encoding, channel_bytes, channels: 1 << (index % 3) })
    }

    pub fn texel_bytes(self) -> usize {
        (self.channel_bytes * self.channels) as usize
    }

    pub fn is_normalized(self) -> bool {
        matches!(self.encoding, Encoding::Unorm | Encoding::Snorm)
    }

    /// As a texture with these `CU_TRSF_` flags reads it.
    pub fn read_with(self, flags: c_uint) -> Self {
        let normalizes = flags & CU_TRSF_READ_AS_INTEGER == 0 && self.channel_bytes < 4;
        let encoding = match self.encoding {
            Encoding::Unsigned if normalizes => Encoding::Unorm,
            Encoding::Signed if normalizes => Encoding::Snorm,
            other => other,
        };
        let is_srgb =
            flags & CU_TRSF_SRGB != 0 && (encoding, self.channel_bytes) == (Encoding::Unorm, 1);
        Self { encoding: if is_srgb { Encoding::Srgb } else { encoding }, ..self }
    }

    pub fn describe(self, descriptor: &mut Descriptor) {
        let shift = self.channel_bytes.ilog2();
        descriptor.encoding = self.encoding as u32;
        (descriptor.channels, descriptor.channel_shift) = (self.channels, shift);
        // OpenCL's `cl_channel_type` and `cl_channel_order`.
        descriptor.data_type = shift
            + match self.encoding {
                Encoding::Snorm => 0x10d0,
                Encoding::Unorm | Encoding::Srgb => 0x10d2,
                Encoding::Signed => 0x10d7,
                Encoding::Unsigned => 0x10da,
                Encoding::Float => 0x10dc,
            };
        descriptor.channel_order = [0x10b0, 0x10b2, 0x10b5][self.channels as usize / 2];
    }

    /// The texel that stands for a colour. For integers, the colour's bits are the numbers.
    pub fn texel(self, colour: [f32; 4]) -> [u32; 4] {
        let bits = 8 * self.channel_bytes;
        let channel = |index: u32| {
            let value = colour[index as usize];
            let channel = match self.encoding {
                Encoding::Srgb if index == 0 || index + 1 < self.channels => srgb(value),
                Encoding::Unorm | Encoding::Srgb => normalized(value.clamp(0.0, 1.0), bits),
                Encoding::Snorm => normalized(value.clamp(-1.0, 1.0), bits - 1),
                Encoding::Float if bits == 16 => half_towards_zero(value).into(),
                Encoding::Float | Encoding::Unsigned | Encoding::Signed => value.to_bits(),
            };
            u128::from(channel & u32::MAX >> (32 - bits)) << (index * bits)
        };
        let texel: u128 = (0..self.channels).map(channel).sum();
        [0, 32, 64, 96].map(|shift| (texel >> shift) as u32)
    }
}

/// The hardware keeps four bits more than the result has, and rounds a tie towards zero.
fn normalized(value: f32, bits: u32) -> u32 {
    let steps = f64::from(1 << (bits + 4));
    let kept = (f64::from(value.abs()) * steps).floor() / steps;
    (kept * f64::from((1 << bits) - 1) - 0.5).ceil().copysign(value.into()) as i32 as u32
}

fn srgb(light: f32) -> u32 {
    let level = match f64::from(light.clamp(0.0, 1.0)) {
        dark @ ..=0.003_130_8 => dark * 12.92,
        light => 1.055 * light.powf(1.0 / 2.4) - 0.055,
    };
    (level * 255.0).round() as u32
}

fn half_towards_zero(value: f32) -> u16 {
    let nearest = half::f16::from_f32(value);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
}
