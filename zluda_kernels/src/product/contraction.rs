//! Sums of products over any strided arrays, and how they are cut down to what the kernel takes.

use super::arguments::{MOST_DIGITS, OUTSIDE};
use crate::Element;

/// The bits of a `fit` that are left for the edges of images.
const EDGE_BITS: u32 = 31;
/// Of a batch, in each of the grid's two dimensions for it.
const MOST_MEMBERS: u32 = 65535;
const MOST_PER_ROLE: u64 = 1 << 28;

/// Which arrays an index runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The first factor and the output.
    Row,
    /// The second factor and the output.
    Column,
    /// Both factors.
    Sum,
    /// All three.
    Batch,
}

/// A number of elements for each array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the arrays have their names in `Operands`")]
pub struct Strides {
    pub a: i64,
    pub b: i64,
    pub output: i64,
    pub source: i64,
    /// A bias follows rows or columns, not both.
    pub bias: i64,
    /// For a batch whose operands are lists of addresses.
    pub list: i64,
}

impl Strides {
    pub(super) fn all(self) -> [i64; 6] {
        [self.a, self.b, self.output, self.source, self.bias, self.list]
    }

    /// These, and `times` the `other`.
    pub fn plus(self, times: i64, other: Strides) -> Strides {
        let [a, b, output, source, bias, list] = std::array::from_fn(|it| {
            self.all()[it].wrapping_add(times.wrapping_mul(other.all()[it]))
        });
        Strides { a, b, output, source, bias, list }
    }
}

/// One loop of a contraction.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    /// The arrays that it runs over.
    pub role: Role,
    /// Only a sum may be empty.
    pub size: u32,
    /// They may be negative.
    pub strides: Strides,
    /// Which of the [`Contraction::spans`] it moves along, and by how much. Each span has at most
    /// one row and one sum.
    pub window: Option<(usize, u32)>,
}

impl Index {
    /// One that meets no padding.
    pub fn new(role: Role, size: u32, strides: Strides) -> Index {
        Index { role, size, strides, window: None }
    }

    fn reach(&self, span: usize) -> Option<i64> {
        let (_, step) = self.window.filter(|it| it.0 == span)?;
        Some((i64::from(self.size) - 1) * i64::from(step))
    }
}

/// One dimension of the first factor, which counts as 0 at a position outside `0..size`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// The position while all indices are 0.
    pub start: i64,
    /// The factor's size in this dimension.
    pub size: i64,
}

/// The loops of a product, in any order.
#[derive(Clone, Debug, Default)]
pub struct Contraction {
    /// The type of the factors.
    pub input: Element,
    /// The type of the output and the source.
    pub output: Element,
    /// The type of the bias.
    pub bias: Element,
    /// Whether the operands but the bias are lists of addresses.
    pub is_listed: bool,
    /// The loops.
    pub indices: Vec<Index>,
    /// Each array's offset while all indices are 0. In the first factor that may lie in the padding.
    pub origins: Strides,
    /// The dimensions that have padding.
    pub spans: [Span; 3],
}

impl Contraction {
    pub(super) fn of(&self, role: Role) -> impl Iterator<Item = &Index> {
        self.indices.iter().filter(move |it| it.role == role)
    }

    pub(super) fn count(&self, role: Role) -> u64 {
        self.of(role).fold(1, |count, it| count.saturating_mul(it.size.into()))
    }

    /// The bytes of an element of each array, in the order of [`Strides::all`].
    pub(super) fn element_sizes(&self) -> [i64; 6] {
        let [input, output, bias] = [self.input, self.output, self.bias].map(|it| it.size() as i64);
        [input, input, output, output, bias, size_of::<u64>() as i64]
    }

    fn reach(&self, span: usize, role: Role) -> i64 {
        self.of(role).filter_map(|it| it.reach(span)).sum()
    }

    fn last(&self, span: usize) -> i64 {
        self.spans[span].start + self.reach(span, Role::Row) + self.reach(span, Role::Sum)
    }

    /// How far positions run before the start of a span, and beyond its end.
    pub(super) fn padding(&self, span: usize) -> [u64; 2] {
        let Span { start, size } = self.spans[span];
        let is_used = self.indices.iter().any(|it| it.reach(span).is_some());
        [-start, self.last(span) + 1 - size].map(|it| if is_used { it.max(0) as u64 } else { 0 })
    }

    /// Keeps `size` values of an index, from `first` on.
    fn narrow(&mut self, index: usize, first: u32, size: u32) {
        let Index { strides, window, .. } = self.indices[index];
        self.origins = self.origins.plus(first.into(), strides);
        if let Some((span, step)) = window {
            self.spans[span].start += i64::from(first) * i64::from(step);
        }
        self.indices[index].size = size;
    }

    pub(super) fn halves(self, index: usize) -> [Contraction; 2] {
        let size = self.indices[index].size;
        let (mut halves, half) = ([self.clone(), self], size.next_power_of_two() / 2);
        halves[0].narrow(index, 0, half);
        halves[1].narrow(index, half, size - half);
        halves
    }

    /// Makes the output the source.
    pub(super) fn add_to_output(&mut self) {
        for strides in self.indices.iter_mut().map(|it| &mut it.strides).chain([&mut self.origins])
        {
            strides.source = strides.output;
        }
    }

    /// Drops the terms that lie in the padding for every row, and the windows that meet no padding.
    pub(super) fn simplify(&mut self) {
        let mut is_empty = self.count(Role::Sum) == 0;
        for index in 0..self.indices.len() {
            let Index { role: Role::Sum, size, window: Some((span, step)), .. } =
                self.indices[index]
            else {
                continue;
            };
            let (Span { start, size: extent }, step) = (self.spans[span], i64::from(step));
            let first = (step - 1 - start - self.reach(span, Role::Row)).div_euclid(step).max(0);
            let end = ((extent - 1 - start).div_euclid(step) + 1).min(size.into());
            is_empty |= first >= end;
            if !is_empty {
                self.narrow(index, first as u32, (end - first) as u32);
            }
        }
        let misses = |index: &Index| {
            index.window.is_some_and(|(span, _)| {
                self.spans[span].start >= self.spans[span].size || self.last(span) < 0
            })
        };
        is_empty |= self.indices.iter().any(misses);
        let is_padded = [0, 1, 2].map(|span| !is_empty && self.padding(span) != [0, 0]);
        for index in &mut self.indices {
            index.window = index.window.filter(|it| is_padded[it.0]);
        }
        self.indices.retain(|it| it.size > 1 && !(is_empty && it.role == Role::Sum));
        if is_empty {
            self.indices.push(Index::new(Role::Sum, 0, Strides::default()));
        }
    }

    /// The index to halve, unless the kernel takes the contraction as it is.
    pub(super) fn index_to_split(&self) -> Option<usize> {
        let most = |pick: &dyn Fn(&Index) -> bool, weight: &dyn Fn(&Index) -> i64| {
            let splittable =
                self.indices.iter().enumerate().filter(|(_, it)| it.size > 1 && pick(it));
            splittable.max_by_key(|(_, it)| weight(it)).map(|(index, _)| index)
        };
        let size = |it: &Index| i64::from(it.size);
        for role in [Role::Batch, Role::Row, Role::Column, Role::Sum] {
            let is_batch = role == Role::Batch;
            if self.of(role).count() > if is_batch { 2 } else { MOST_DIGITS } {
                return most(&|it| it.role == role, &|it| -size(it));
            }
            let is_long = |it: &Index| it.size > MOST_MEMBERS;
            if if is_batch { self.of(role).any(is_long) } else { self.count(role) > MOST_PER_ROLE }
            {
                return most(&|it| it.role == role, &size);
            }
        }
        for (array, bytes) in self.element_sizes().into_iter().enumerate() {
            let reach = |it: &Index| {
                (size(it) - 1).max(0).saturating_mul(it.strides.all()[array].abs() * bytes)
            };
            let [rows, columns, sums] = [Role::Row, Role::Column, Role::Sum]
                .map(|role| self.of(role).map(reach).fold(0, i64::saturating_add));
            // A vector may start at the last offset.
            let (limit, outer) = (i64::from(OUTSIDE) - 64, rows.saturating_add(columns));
            if outer.saturating_add(sums) > limit {
                // Each further part of a sum rounds the output once more.
                let splits_sum = outer < limit / 8;
                return most(
                    &|it| it.role != Role::Batch && (it.role == Role::Sum) == splits_sum,
                    &reach,
                );
            }
        }
        let bits = |span| self.padding(span).into_iter().map(field_bits).sum::<u32>();
        let widest = (0..3)
            .max_by_key(|&span| bits(span))
            .filter(|_| (0..3).map(bits).sum::<u32>() > EDGE_BITS)?;
        most(&|it| it.role == Role::Row && it.reach(widest).is_some(), &size)
    }
}

/// The width of the field for an edge with this much padding: room for the padding, and a guard.
pub(super) fn field_bits(padding: u64) -> u32 {
    padding.checked_ilog2().map_or(0, |bit| bit + 2)
}
