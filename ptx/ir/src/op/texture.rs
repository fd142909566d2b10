//! Operations on textures and surfaces. Each takes a handle as its first input.

use crate::signature::Signature;
use crate::texture::Reference;
use crate::types::Type::{self, B32, F16x2, F32, Pred, S32, U32, U64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureOp {
    /// `tex` and `tld4`, with results of this type. After the texture come a sampler, a layer,
    /// three coordinates and three offsets, and then what the [`Read`] needs.
    Read(Read, Geometry, Type),
    /// `txq` and `suq`, with a level.
    Query(Query),
    /// `istypep`
    Is(Reference),
    /// From a layer and three coordinates: an address in a surface, whether the access is to be
    /// made there, and whether it is misaligned.
    Locate { geometry: Geometry, unit: Unit, clamps: bool },
    /// `sust.p`: converts four channels to the surface's format, and stores them at an address.
    StoreFormatted,
}

/// Without a layer, `.1d`, `.2d` and `.cube` are at layer 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// `.1d`
    Line,
    /// `.a1d`
    Rows,
    /// `.2d` and `.a2d`
    Planes,
    /// `.3d`
    Volume,
    /// `.cube` and `.acube`
    Cubes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// At the finest level that the sampler allows.
    Base,
    /// With a level of detail.
    Level,
    /// With two gradients of three numbers each.
    Gradients,
    /// By integer coordinates.
    Fetch,
    /// The same with a level.
    FetchLevel,
    /// `tld4` of this channel.
    Gather(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Along this axis.
    Size(u32),
    ChannelDataType,
    ChannelOrder,
    NormalizedCoords,
    ForceUnnormalizedCoords,
    FilterMode,
    /// Along this axis.
    AddrMode(u32),
    ArraySize,
    NumMipmapLevels,
    NumSamples,
    MemoryLayout,
    /// Whether the channels are signed integers.
    IsSigned,
}

/// What the first coordinate of a surface counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes, for an access of this many.
    Bytes(u32),
    /// Values of this many bytes.
    Values(u32),
    Texels,
}

impl TextureOp {
    pub(crate) fn signature(self) -> Signature {
        let (results, inputs) = match self {
            Self::Read(read, _, result) => {
                let is_fetch = matches!(read, Read::Fetch | Read::FetchLevel);
                let coordinates = [if is_fetch { S32 } else { F32 }; 3];
                let detail: &[_] = match read {
                    Read::Base | Read::Fetch | Read::Gather(_) => &[],
                    Read::Level => &[F32],
                    Read::FetchLevel => &[S32],
                    Read::Gradients => &[F32; 6],
                };
                let inputs = [&[U64, U64, U32][..], &coordinates, &[S32; 3], detail].concat();
                (vec![result; if result == F16x2 { 2 } else { 4 }], inputs)
            }
            Self::Query(Query::IsSigned) => (vec![Pred], vec![U64, S32]),
            Self::Query(_) => (vec![B32], vec![U64, S32]),
            Self::Is(_) => (vec![Pred], vec![U64]),
            Self::Locate { .. } => (vec![U64, Pred, Pred], vec![U64, U32, S32, S32, S32]),
            Self::StoreFormatted => (Vec::new(), vec![U64, U64, B32, B32, B32, B32]),
        };
        Signature { results, inputs }
    }
}
