//! A kernel's view of a descriptor, and of the memory that it describes.

use inkwell::module::Linkage;
use ptx_ir::op::Space;
use ptx_ir::op::texture::Geometry;
use ptx_ir::texture::{self, ROW_ALIGNMENT, Reference, Shape};

use crate::builder::{Atomicity, Builder, Value};

/// Where a field lies in a descriptor.
macro_rules! field {
    ($name:ident) => {
        std::mem::offset_of!(ptx_ir::texture::Descriptor, $name) as i64
    };
}
pub(super) use field;

/// The address of constant bytes in the code object.
pub(super) fn table<'a>(b: &'a Builder<'a>, name: &str, bytes: &[u8]) -> Value<'a> {
    let global = b.module.get_global(name).unwrap_or_else(|| {
        let contents = b.context.const_string(bytes, false);
        let space = Some(b.address_space(Space::Const));
        let global = b.module.add_global(contents.get_type(), space, name);
        global.set_linkage(Linkage::Internal);
        global.set_initializer(&contents);
        global.set_constant(true);
        global.set_alignment(16);
        global
    });
    b.value(global).address()
}

/// Reads bits that do not change while the kernel runs.
pub(super) fn read_only(address: Value<'_>, bits: u32) -> Value<'_> {
    let ty = address.builder.int_type(bits);
    address.pointer(Space::Global).load(ty, Atomicity::Plain).with_metadata("invariant.load", &[])
}

#[derive(Clone, Copy)]
pub(super) struct Descriptor<'a>(Value<'a>);

impl<'a> Descriptor<'a> {
    pub fn of(handle: Value<'a>) -> Self {
        let address = handle & Reference::ADDRESS_MASK as i64;
        let empty = table(handle.builder, "texture.empty", &[0; texture::Descriptor::BYTES]);
        Self(address.equals(0).select(empty, address))
    }

    pub fn word(self, field: i64) -> Value<'a> {
        let (pointer, ty) = (self.0.pointer(Space::Global), self.0.builder.int_type(32));
        pointer.offset(field).load(ty, Atomicity::Plain).with_metadata("invariant.load", &[])
    }

    pub fn element(self, field: i64, index: u32) -> Value<'a> {
        self.word(field + 4 * i64::from(index))
    }

    pub fn flag(self, field: i64) -> Value<'a> {
        !self.word(field).equals(0)
    }

    pub fn is(self, shape: Shape) -> Value<'a> {
        self.word(field!(shape)).equals(shape as i64)
    }

    /// Whether it is a texture that `geometry` reads.
    pub fn fits(self, geometry: Geometry) -> Value<'a> {
        self.is(match geometry {
            Geometry::Line => Shape::Buffer,
            Geometry::Rows => Shape::Rows,
            Geometry::Planes => Shape::Planes,
            Geometry::Volume => Shape::Volume,
            Geometry::Cubes => Shape::Cubes,
        })
    }

    /// The address of the border's texel.
    pub fn border(self) -> Value<'a> {
        self.0 + field!(border)
    }

    /// The base-2 logarithm of a texel's bytes.
    pub fn texel_shift(self) -> Value<'a> {
        self.word(field!(channel_shift)) + (self.word(field!(channels)) >> 1)
    }

    pub fn level(self, index: Value<'a>, geometry: Geometry) -> Level<'a> {
        let size = [0, 1, 2].map(|axis| match self.element(field!(size), axis) {
            layers if axis == 2 && geometry != Geometry::Volume => layers,
            size => (size >> index).max(size.min(1, false), false),
        });
        let (texel_shift, padding) = (self.texel_shift(), i64::from(ROW_ALIGNMENT) - 1);
        let padded = ((size[0] << texel_shift) + padding) & !padding;
        Level {
            size,
            start: read_only(self.0 + (index * 8 + field!(addresses)).fit(64), 64),
            pitch: index.equals(0).select(self.word(field!(pitch)), padded),
            texel_shift,
        }
    }
}

/// One level of a mipmap, or all of another texture.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub size: [Value<'a>; 3],
    start: Value<'a>,
    pitch: Value<'a>,
    texel_shift: Value<'a>,
}

impl<'a> Level<'a> {
    pub fn contains(self, at: [Value<'a>; 3]) -> Value<'a> {
        at[0].below(self.size[0]) & at[1].below(self.size[1]) & at[2].below(self.size[2])
    }

    pub fn row(self, y: Value<'a>, z: Value<'a>) -> Value<'a> {
        self.start + (z * self.size[1] + y).fit(64) * self.pitch.fit(64)
    }

    pub fn texel(self, [x, y, z]: [Value<'a>; 3]) -> Value<'a> {
        self.row(y, z) + (x << self.texel_shift).fit(64)
    }
}
