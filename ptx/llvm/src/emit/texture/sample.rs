//! The routines behind `tex` and `tld4`. Each gives four channels in 128 bits.

use ptx_ir::op::texture::Geometry;
use ptx_ir::texture::AddressMode;

use super::axis::{Axis, addressed, ignored_bits, whole_texels};
use super::cube::Face;
use super::descriptor::{Descriptor, Level, field};
use super::filter::{Sum, Tap, part, weights};
use super::texel::{self, Format};
use super::{choose, detail};
use crate::builder::{Value, vector_of};
use crate::emit::system::routine::{self, return_if};

/// A texture, a sampler, a layer, three coordinates and three offsets.
pub(super) type Place<'a> = [Value<'a>; 9];

/// How many bits of an offset count.
const OFFSET_BITS: i64 = 4;
const GATHER_OFFSET_BITS: i64 = 6;

/// Calls the routine for `name` and `geometry`, which gives zeros for a texture of another shape.
fn call<'a>(
    (name, geometry): (&str, Geometry),
    place: Place<'a>,
    last: Value<'a>,
    body: impl FnOnce(Place<'a>, Value<'a>) -> Value<'a>,
) -> Value<'a> {
    let arguments: [_; 10] = std::array::from_fn(|it| place.get(it).copied().unwrap_or(last));
    let name = format!("texture.{name}.{geometry:?}");
    routine::call(&name, &["noinline"], 128, arguments, |[place @ .., last]| {
        return_if(!Descriptor::of(place[0]).fits(geometry), || last.builder.int(128, 0));
        body(place, last)
    })
}

fn offsets(place: Place<'_>, bits: i64) -> [Value<'_>; 3] {
    [6, 7, 8].map(|it| (place[it] << (32 - bits)).shift_right(32 - bits, true))
}

/// One texel, by its indices. With a level they are clamped; else outside is zero.
pub(super) fn fetch<'a>(
    geometry: Geometry,
    place: Place<'a>,
    level: Option<Value<'a>>,
) -> Value<'a> {
    let (b, has_level) = (place[0].builder, level.is_some());
    let name = if has_level { "fetch_level" } else { "fetch" };
    call((name, geometry), place, level.unwrap_or(b.u32(0)), |place, index| {
        let [texture, _, layer, x, y, z, ..] = place;
        let (texture, nothing) = (Descriptor::of(texture), || b.int(128, 0));
        let [right, down, deeper] = offsets(place, OFFSET_BITS);
        let mut at = match geometry {
            Geometry::Line => [x, b.u32(0), b.u32(0)],
            Geometry::Volume => [x + right, y + down, z + deeper],
            Geometry::Rows | Geometry::Planes | Geometry::Cubes => [x + right, y + down, layer],
        };
        let index = if has_level && geometry != Geometry::Line { index } else { b.u32(0) };
        return_if(!index.below(texture.word(field!(levels))), nothing);
        let level = texture.level(index, geometry);
        if has_level {
            let last_layer = layer.min(level.size[2] - 1, false);
            at = [0, 1, 2].map(|axis| at[axis].nearest_index(level.size[axis]));
            at[2] = if geometry == Geometry::Volume { at[2] } else { last_layer };
        }
        return_if(!level.contains(at), nothing);
        texel::read(texture, level.texel(at))
    })
}

/// A point in a texture, whichever level is read there.
struct Point<'a> {
    texture: Descriptor<'a>,
    geometry: Geometry,
    axes: [Axis<'a>; 3],
    offsets: [Value<'a>; 3],
    /// For a cube, that of its first face.
    layer: Value<'a>,
    face: Option<Face<'a>>,
}

impl<'a> Point<'a> {
    fn new(geometry: Geometry, place: Place<'a>, offset_bits: i64) -> Self {
        let [texture, sampler, layer, x, y, z, ..] = place;
        let both @ [texture, sampler] = [texture, sampler].map(Descriptor::of);
        let (layers, offsets) = (texture.element(field!(size), 2), offsets(place, offset_bits));
        if geometry != Geometry::Cubes {
            let axes = [(0, x), (1, y), (2, z)].map(|(axis, at)| Axis::new(both, axis, at));
            let layer = layer.min(layers - 1, false);
            return Self { texture, geometry, axes, offsets, layer, face: None };
        }
        let (face, factor) = Face::of([x, y, z]);
        let projected = face.project([x * factor, y * factor, z * factor]);
        let axes = [0, 1, 2].map(|axis| {
            let (mode, keeps_mode) =
                (sampler.element(field!(address_modes), axis), !texture.flag(field!(seamless)));
            Axis::on_face(
                projected[axis as usize],
                keeps_mode.select(mode, AddressMode::Clamp as i64),
            )
        });
        let layer = layer.min(layers / 6 - 1, false) * 6;
        Self { texture, geometry, axes, offsets, layer, face: Some(face) }
    }

    fn along(&self, axis: usize, level: Level<'a>, blends: Value<'a>) -> Span<'a> {
        let (it, size) = (self.axes[axis], level.size[axis]);
        let pair =
            it.pair(size, ignored_bits(self.texture, self.geometry, level.size, axis), blends);
        let first = pair.first + self.offsets[axis];
        // At an edge that clamps, the first texel has all the weight.
        let is_clamped =
            it.mode.equals(AddressMode::Clamp as i64) & !self.texture.flag(field!(seamless));
        let fraction = (!is_clamped | first.below(size - 1)).select(pair.fraction, 0);
        Span { first, indices: addressed(first, size, it.mode), fraction }
    }

    fn address(&self, level: Level<'a>, at: [Value<'a>; 3]) -> Value<'a> {
        level.contains(at).select(level.texel(at), self.texture.border())
    }

    /// The four texels around it in the slice or layer `z`, which share the weight `whole`.
    fn square(
        &self,
        level: Level<'a>,
        z: Value<'a>,
        whole: Value<'a>,
        blends: Value<'a>,
    ) -> Square<'a> {
        let (b, across) = (z.builder, self.along(0, level, blends));
        let down = match self.geometry {
            Geometry::Rows => Span { first: b.u32(0), indices: [b.u32(0); 2], fraction: b.u32(0) },
            _ => self.along(1, level, blends),
        };
        let weights = weights(whole, [across.fraction, down.fraction]);
        let within = |z| {
            let at = |it: usize| [across.indices[it % 2], down.indices[it / 2], z];
            [0, 1, 2, 3].map(|it| self.address(level, at(it)))
        };
        let (addresses, corner) = match self.face {
            None => (within(z), None),
            Some(face) => {
                let (size, crosses) = (level.size[0], self.texture.flag(field!(seamless)) & blends);
                let at = |it: i64| [across.first + it % 2, down.first + it / 2];
                let over_edges = || {
                    [0, 1, 2, 3].map(|it| {
                        let [x, y, face] = face.across_edge(at(it), size);
                        level.texel([x, y, z + face])
                    })
                };
                let is_corner = |it| crosses & !at(it)[0].below(size) & !at(it)[1].below(size);
                (
                    choose(crosses, over_edges, || within(z + face.number())),
                    Some([0, 1, 2, 3].map(is_corner)),
                )
            }
        };
        let reaches = |span: Span<'a>, step: usize| !span.fraction.equals(0) | i64::from(step == 0);
        let taps = [0, 1, 2, 3].map(|it| Tap {
            address: addresses[it],
            weight: weights[it],
            is_reached: reaches(across, it % 2) & reaches(down, it / 2),
        });
        Square { taps, corner }
    }
}

/// The two texels around a point along one axis.
#[derive(Clone, Copy)]
struct Span<'a> {
    /// Before the address mode.
    first: Value<'a>,
    indices: [Value<'a>; 2],
    /// The weight of the second.
    fraction: Value<'a>,
}

struct Square<'a> {
    taps: [Tap<'a>; 4],
    /// For a cube, whether each tap is beyond a corner, where no texel is.
    corner: Option<[Value<'a>; 4]>,
}

impl<'a> Square<'a> {
    /// The taps, with the weight of one beyond a corner shared among the three that meet there.
    fn without_corner(&self, taps: [Tap<'a>; 4]) -> [Tap<'a>; 4] {
        let Some(corner) = self.corner else { return taps };
        let spare = (0..4).fold(taps[0].weight.constant(0), |spare, it| {
            corner[it].select(taps[it].weight, spare)
        });
        let third = (spare + 1) / 3;
        [0, 1, 2, 3].map(|it| {
            let share = corner[3 - it].select(spare - third * 2, third);
            Tap {
                weight: (!corner[it]).select(taps[it].weight + share, 0),
                is_reached: !corner[it] & (taps[it].is_reached | !spare.equals(0)),
                ..taps[it]
            }
        })
    }
}

/// A short way to the commonest read: one level, no filter, and coordinates that count texels.
fn nearest<'a>(geometry: Geometry, place: Place<'a>) -> Value<'a> {
    let ([texture, sampler], offsets) =
        ([0, 1].map(|it| Descriptor::of(place[it])), offsets(place, OFFSET_BITS));
    let zero = offsets[0].constant(0);
    let level = texture.level(zero, geometry);
    let along = |axis: usize| {
        let index = whole_texels(place[3 + axis]) + offsets[axis];
        let mode = sampler.element(field!(address_modes), axis as u32);
        mode.equals(AddressMode::Border as i64).select(index, index.nearest_index(level.size[axis]))
    };
    let layer = place[2].min(level.size[2] - 1, false);
    let at = match geometry {
        Geometry::Line | Geometry::Rows => [along(0), zero, layer],
        Geometry::Planes | Geometry::Cubes => [along(0), along(1), layer],
        Geometry::Volume => [0, 1, 2].map(along),
    };
    texel::read(texture, level.contains(at).select(level.texel(at), texture.border()))
}

/// `tex` with coordinates that are floats, at a level of `detail`.
pub(super) fn sample<'a>(geometry: Geometry, place: Place<'a>, detail: Value<'a>) -> Value<'a> {
    call(("sample", geometry), place, detail, |place, detail| {
        let both @ [texture, sampler] = [place[0], place[1]].map(Descriptor::of);
        let blends_texels = sampler.flag(field!(blends_texels));
        if geometry != Geometry::Cubes {
            let is_plain = !(blends_texels | texture.flag(field!(normalized)));
            return_if(is_plain, || nearest(geometry, place));
        }
        let (b, point) = (detail.builder, Point::new(geometry, place, OFFSET_BITS));
        let blends_levels = sampler.flag(field!(blends_levels));
        let [first_level, next_share] = detail::levels(both, detail, blends_levels);
        let slices = if geometry == Geometry::Volume { 2 } else { 1 };
        let channels = texture.word(field!(channels));
        let zeros = |bits| b.vector(&[b.int(bits, 0); 4]);
        let sum_of = |[totals, exponents, seen]: [Value<'a>; 3], channel| Sum {
            total: totals.at(channel),
            exponent: exponents.at(channel),
            seen: seen.at(channel),
        };

        // A round for each slice of each level.
        let [sums @ .., _] =
            b.repeat([zeros(64), zeros(32), zeros(32), b.u32(0)], |[sums @ .., round]| {
                let is_next_level = !round.below(slices);
                let level = texture.level(first_level + is_next_level.fit(32), geometry);
                let whole = is_next_level.select(next_share, -next_share + 256);
                let (z, whole, is_reached) = if geometry == Geometry::Volume {
                    let Span { indices, fraction, .. } = point.along(2, level, blends_texels);
                    let (is_near, near) = ((round & 1).equals(0), part(whole, -fraction + 256));
                    let z = is_near.select(indices[0], indices[1]);
                    (z, is_near.select(near, whole - near), is_near | !fraction.equals(0))
                } else {
                    (point.layer, whole, b.bool(true))
                };
                let square = point.square(level, z, whole, blends_texels);
                return_if(!(blends_texels | blends_levels), || {
                    texel::read(texture, square.taps[0].address)
                });
                let taps = square.without_corner(square.taps);
                let taps = taps.map(|tap| Tap { is_reached: tap.is_reached & is_reached, ..tap });

                let [totals, exponents, seen] = sums;
                let [totals, exponents, seen, _] =
                    b.repeat([totals, exponents, seen, b.u32(0)], |[sums @ .., channel]| {
                        let sum = sum_of(sums, channel).add(
                            Format::of_channel(texture, channel),
                            taps,
                            channel,
                        );
                        let parts = [sum.total, sum.exponent, sum.seen];
                        let [totals, exponents, seen] =
                            [0, 1, 2].map(|it| sums[it].with(channel, parts[it]));
                        ([totals, exponents, seen, channel + 1], (channel + 1).below(channels))
                    });
                let rounds = next_share.equals(0).select(b.u32(slices as u32), 2 * slices);
                ([totals, exponents, seen, round + 1], (round + 1).below(rounds))
            });
        let [results, _] = b.repeat([zeros(32), b.u32(0)], |[results, channel]| {
            let result = sum_of(sums, channel).finish(Format::of_channel(texture, channel));
            ([results.with(channel, result), channel + 1], (channel + 1).below(channels))
        });
        results.bits()
    })
}

/// `tld4`: one channel of the four texels that a filter would blend, from the bottom left round to
/// the top left.
pub(super) fn gather<'a>(geometry: Geometry, place: Place<'a>, channel: Value<'a>) -> Value<'a> {
    call(("gather", geometry), place, channel, |place, channel| {
        let (b, point) = (channel.builder, Point::new(geometry, place, GATHER_OFFSET_BITS));
        let (texture, nothing) = (point.texture, b.int(128, 0));
        return_if(!channel.below(texture.word(field!(channels))), || nothing);
        let level = texture.level(b.u32(0), geometry);
        let square = point.square(level, point.layer, b.u32(256), b.bool(true));
        let format = Format::of_channel(texture, channel);
        let empty = nothing.reinterpret(vector_of(b.int_type(32), 4));
        // Each goes through the filter alone, which flushes subnormals and widens signed bytes.
        let [results, _] = b.repeat([empty, b.u32(0)], |[results, index]| {
            let taps = square.without_corner([0, 1, 2, 3].map(|it| {
                let is_reached = index.equals(it as i64);
                Tap { weight: is_reached.select(b.u32(256), 0), is_reached, ..square.taps[it] }
            }));
            let result = Sum::empty(b.u32(0)).add(format, taps, channel).finish(format);
            ([results.with(index, result), index + 1], index.below(3))
        });
        b.vector(&[2, 3, 1, 0].map(|it| results.element(it))).bits()
    })
}
