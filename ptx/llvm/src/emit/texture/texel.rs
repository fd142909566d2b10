//! Reading texels, and what their channels stand for.

use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Type;
use ptx_ir::texture::{Encoding, SRGB};

use super::choose;
use super::descriptor::{Descriptor, field, read_only, table};
use crate::builder::{Value, vector_of};

/// The format of one channel.
#[derive(Clone, Copy)]
pub(super) struct Format<'a> {
    encoding: Value<'a>,
    /// The base-2 logarithm of its bytes.
    pub shift: Value<'a>,
}

impl<'a> Format<'a> {
    pub fn of(texture: Descriptor<'a>) -> Self {
        Self {
            encoding: texture.word(field!(encoding)),
            shift: texture.word(field!(channel_shift)),
        }
    }

    /// An sRGB texture's alpha is linear.
    pub fn of_channel(texture: Descriptor<'a>, channel: Value<'a>) -> Self {
        let it = Self::of(texture);
        let is_alpha = !channel.equals(0) & (channel + 1).equals(texture.word(field!(channels)));
        let is_encoded = !(it.is(Encoding::Srgb) & is_alpha);
        Self { encoding: is_encoded.select(it.encoding, Encoding::Unorm as i64), ..it }
    }

    pub fn is(self, encoding: Encoding) -> Value<'a> {
        self.encoding.equals(encoding as i64)
    }

    pub fn is_signed(self) -> Value<'a> {
        self.is(Encoding::Signed) | self.is(Encoding::Snorm)
    }

    pub fn is_normalized(self) -> Value<'a> {
        self.is(Encoding::Unorm) | self.is(Encoding::Snorm)
    }

    pub fn bits(self) -> Value<'a> {
        self.shift.constant(8) << self.shift
    }

    /// The greatest integer that it holds.
    pub fn greatest(self) -> Value<'a> {
        self.shift.constant(-1) >> (-self.bits() + 32 + self.is_signed().fit(32))
    }

    /// The integer in the low bits of `raw`.
    pub fn extend(self, raw: Value<'a>) -> Value<'a> {
        let spare = -self.bits() + 32;
        self.is_signed().select((raw << spare).shift_right(spare, true), (raw << spare) >> spare)
    }

    /// This channel of each of the texels at `addresses`.
    pub fn load<const N: usize>(
        self,
        addresses: [Value<'a>; N],
        channel: Value<'a>,
    ) -> [Value<'a>; N] {
        let offset = (channel << self.shift).fit(64);
        let load = |bits| addresses.map(|address| read_only(address + offset, bits).fit(32));
        let narrow = || choose(self.shift.equals(0), || load(8), || load(16));
        choose(self.shift.equals(2), || load(32), narrow).map(|raw| self.extend(raw))
    }

    /// What a read gives for a channel that it does not filter.
    pub fn convert(self, channel: Value<'a>) -> Value<'a> {
        let normalized = || [ratio(channel, self.greatest())];
        let others = || {
            let light = || {
                let [mantissa, shift] = srgb(channel);
                [(mantissa << shift).to_float().times_two_to(channel.constant(-16)).bits()]
            };
            let is_half = self.is(Encoding::Float) & self.shift.equals(1);
            choose(self.is(Encoding::Srgb), light, || [is_half.select(widen(channel), channel)])
        };
        choose(self.is_normalized(), normalized, others)[0]
    }
}

/// The bits of `value / greatest`, rounded to nearest and no less than -1.
pub(super) fn ratio<'a>(value: Value<'a>, greatest: Value<'a>) -> Value<'a> {
    let (value, greatest) = (value.max(-greatest, true).to_float(), greatest.to_float());
    // One correction makes it exact for every value of 8 or 16 bits.
    let inverse = greatest.apply("amdgcn.rcp", &[]);
    let estimate = value * inverse;
    (-estimate).apply("fma", &[greatest, value]).apply("fma", &[inverse, estimate]).bits()
}

/// A byte's entry in [`SRGB`].
pub(super) fn srgb(byte: Value<'_>) -> [Value<'_>; 2] {
    let entries = table(byte.builder, "texture.srgb", SRGB.as_flattened());
    let entry = read_only(entries + (byte * 2).fit(64), 16).fit(32);
    [entry & 0xff, entry >> 8]
}

/// `f16` to `f32`. A NaN keeps its bits.
fn widen(half: Value<'_>) -> Value<'_> {
    let b = half.builder;
    let wide = half.fit(16).reinterpret(b.ty(Type::F16)).cast(Opcode::FPExt, b.ty(Type::F32));
    wide.is_nan().select((half & 0x8000) << 16 | half << 13 | 0x7f80_0000, wide.bits())
}

/// The four channels of the texel at `address`, in 128 bits. Those that it lacks are zero.
pub(super) fn read<'a>(texture: Descriptor<'a>, address: Value<'a>) -> Value<'a> {
    let (b, shift, format) = (address.builder, texture.texel_shift(), Format::of(texture));
    let load = |bits| move || [read_only(address, bits).fit(128)];
    let [raw] = choose(shift.equals(2), load(32), || {
        let narrow = || choose(shift.equals(0), load(8), load(16));
        choose(shift.below(2), narrow, || choose(shift.equals(3), load(64), load(128)))
    });
    let narrow = || {
        let zeros = b.int(128, 0).reinterpret(vector_of(b.int_type(32), 4));
        let [channels, _] = b.repeat([zeros, b.u32(0)], |[channels, index]| {
            let format = Format::of_channel(texture, index);
            let channel = format.extend((raw.fit(64) >> (index * format.bits()).fit(64)).fit(32));
            let next = [channels.with(index, format.convert(channel)), index + 1];
            (next, next[1].below(texture.word(field!(channels))))
        });
        [channels.bits()]
    };
    choose(format.shift.equals(2), || [raw], narrow)[0]
}

/// Vectors with an index that is known only when the kernel runs.
impl Value<'_> {
    pub(super) fn at(self, index: Self) -> Self {
        (1..4).fold(self.element(0), |other, it| {
            index.equals(i64::from(it)).select(self.element(it), other)
        })
    }

    pub(super) fn with(self, index: Self, value: Self) -> Self {
        let element = |it| index.equals(i64::from(it)).select(value, self.element(it));
        self.builder.vector(&[0, 1, 2, 3].map(element))
    }
}
