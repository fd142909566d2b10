//! Textures and surfaces, over linear memory and the descriptors of [`ptx_ir::texture`].
//!
//! A format or a filter is known only when the kernel runs, so each way of reading is one routine
//! that all of a kernel's reads share. Its arithmetic is that of NVIDIA's texture units, as measured.

mod axis;
mod cube;
mod descriptor;
mod detail;
mod filter;
mod sample;
mod surface;
mod texel;

use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Type;
use ptx_ir::op::texture::{Geometry, Query, Read, TextureOp};
use ptx_ir::texture::{Encoding, Shape};

use crate::builder::{Builder, Value, built, vector_of};
use descriptor::{Descriptor, field};

pub(super) fn emit<'a>(b: &'a Builder<'a>, op: TextureOp, x: &[Value<'a>]) -> Vec<Value<'a>> {
    match op {
        TextureOp::Read(how, geometry, ty) => results(b, read(how, geometry, x), ty),
        TextureOp::Query(what) => vec![query(Descriptor::of(x[0]), what, x[1])],
        TextureOp::Is(reference) => vec![!(x[0] & reference.tag() as i64).equals(0)],
        TextureOp::Locate { geometry, unit, clamps } => {
            surface::locate(Descriptor::of(x[0]), geometry, unit, clamps, &x[1..]).into()
        }
        TextureOp::StoreFormatted => {
            surface::store_formatted(std::array::from_fn(|index| x[index]));
            Vec::new()
        }
    }
}

/// The four channels, in 128 bits.
fn read<'a>(how: Read, geometry: Geometry, x: &[Value<'a>]) -> Value<'a> {
    let (place, rest) = (std::array::from_fn(|index| x[index]), &x[9..]);
    let b = x[0].builder;
    let level = match how {
        Read::Fetch => return sample::fetch(geometry, place, None),
        Read::FetchLevel => return sample::fetch(geometry, place, Some(rest[0])),
        Read::Gather(channel) => return sample::gather(geometry, place, b.u32(channel)),
        Read::Base => b.u32(detail::FINEST as u32),
        Read::Level => detail::stated(rest[0]),
        Read::Gradients => detail::from_gradients(geometry, x[0], &x[3..6], rest),
    };
    // A line is the top edge of a plane, so a border above it is blended in.
    sample::sample(
        if geometry == Geometry::Line { Geometry::Planes } else { geometry },
        place,
        level,
    )
}

fn results<'a>(b: &'a Builder<'a>, channels: Value<'a>, ty: Type) -> Vec<Value<'a>> {
    let channels = channels.reinterpret(vector_of(b.int_type(32), 4));
    let half = |index| {
        let value = channels.element(index).as_float();
        value
            .is_nan()
            .select(b.int(16, 0x7fff), value.cast(Opcode::FPTrunc, b.ty(Type::F16)).bits())
    };
    match ty {
        Type::F16 => (0..4).map(half).collect(),
        Type::F16x2 => [0, 2].map(|first| b.vector(&[half(first), half(first + 1)])).into(),
        _ => (0..4).map(|index| channels.element(index)).collect(),
    }
}

fn query<'a>(it: Descriptor<'a>, what: Query, level: Value<'a>) -> Value<'a> {
    match what {
        Query::Size(axis) => {
            let size = it.element(field!(reported_size), axis);
            let counts_layers = match axis {
                0 => level.builder.bool(false),
                1 => it.is(Shape::Rows),
                _ => !it.is(Shape::Volume),
            };
            let shrunk = (size >> level.min(31, false)).max(size.min(1, false), false);
            level.below(it.word(field!(levels))).select(counts_layers.select(size, shrunk), 0)
        }
        Query::ChannelDataType => it.word(field!(data_type)),
        Query::ChannelOrder => it.word(field!(channel_order)),
        Query::NormalizedCoords => it.word(field!(normalized)),
        Query::ForceUnnormalizedCoords => it.word(field!(unnormalizes)),
        Query::FilterMode => it.word(field!(blends_texels)),
        Query::AddrMode(axis) => it.element(field!(address_modes), axis),
        Query::ArraySize => it.word(field!(array_size)),
        Query::NumMipmapLevels => it.word(field!(levels)),
        Query::NumSamples => it.word(field!(samples)),
        Query::MemoryLayout => it.word(field!(memory_layout)),
        Query::IsSigned => it.word(field!(encoding)).equals(Encoding::Signed as i64),
    }
}

/// `if condition { yes() } else { no() }`, where only the one that is chosen runs.
fn choose<'a, const N: usize>(
    condition: Value<'a>,
    yes: impl FnOnce() -> [Value<'a>; N],
    no: impl FnOnce() -> [Value<'a>; N],
) -> [Value<'a>; N] {
    let b = condition.builder;
    let (after, otherwise, then) = (b.block(), b.block(), b.block());
    built(b.llvm.build_conditional_branch(condition.int(), then, otherwise));
    let close = |values| {
        let end = b.llvm.get_insert_block().expect("the builder is inside a function");
        built(b.llvm.build_unconditional_branch(after));
        (values, end)
    };
    b.llvm.position_at_end(then);
    let (yes, yes_end): ([Value<'a>; N], _) = close(yes());
    b.llvm.position_at_end(otherwise);
    let (no, no_end) = close(no());
    b.llvm.position_at_end(after);
    std::array::from_fn(|index| {
        let phi = built(b.llvm.build_phi(yes[index].ty(), ""));
        phi.add_incoming(&[(&yes[index].raw, yes_end), (&no[index].raw, no_end)]);
        b.value(phi.as_basic_value())
    })
}

/// `f32` and `i32` arithmetic that the routines share.
impl Value<'_> {
    fn as_float(self) -> Self {
        self.reinterpret(self.builder.ty(Type::F32))
    }

    fn to_float(self) -> Self {
        self.cast(Opcode::SIToFP, self.builder.ty(Type::F32))
    }

    /// The float must be in range.
    fn to_integer(self) -> Self {
        self.cast(Opcode::FPToSI, self.builder.int_type(32))
    }

    fn times_two_to(self, exponent: Self) -> Self {
        self.builder.intrinsic("ldexp.f32.i32", self.ty(), &[self, exponent])
    }

    /// A float limited to a range. NaN counts as zero.
    fn bounded(self, least: f64, most: f64) -> Self {
        let number = self.is_nan().select(self.constant(0.0), self);
        number.apply("maxnum", &[self.constant(least)]).apply("minnum", &[self.constant(most)])
    }

    /// The nearest of the `count` indices from zero.
    fn nearest_index(self, count: Self) -> Self {
        self.min(count - 1, true).max(0, true)
    }
}
