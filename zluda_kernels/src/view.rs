//! Strided arrays in device memory.

use std::ops::{Deref, DerefMut};

use crate::Element;

/// The most dimensions that an array has.
pub const MAX_RANK: usize = 8;

/// One number for each dimension.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Dims {
    rank: u8,
    values: [i32; MAX_RANK],
}

impl Dims {
    /// The first `N` values, with zeros beyond the rank.
    pub fn first<const N: usize>(&self) -> [i32; N] {
        std::array::from_fn(|index| self.values[index])
    }

    /// It saturates.
    #[inline]
    pub fn product(&self) -> u64 {
        self.iter().fold(1, |product, &value| product.saturating_mul(value as u64))
    }

    /// Whether none is 0 or less.
    #[inline]
    pub fn all_positive(&self) -> bool {
        self.iter().all(|&value| value > 0)
    }

    /// The number of elements from the first to the last of an array of these sizes, gaps included.
    #[inline]
    pub fn span(&self, strides: &[i32]) -> u64 {
        let reach =
            |(&size, stride): (&i32, &i32)| (size as u64 - 1) * u64::from(stride.unsigned_abs());
        self.iter().zip(strides).map(reach).fold(1, u64::saturating_add)
    }

    /// The strides of an array of these sizes without gaps, whose last dimension is innermost.
    pub fn packed(&self) -> Dims {
        (0..self.len()).map(|axis| Dims::from(&self[axis + 1..]).product() as i32).collect()
    }

    /// These sizes where `keeps` picks the dimension, and 1 elsewhere.
    pub fn keeping(&self, keeps: impl Fn(usize) -> bool) -> Dims {
        self.iter().enumerate().map(|(axis, &size)| if keeps(axis) { size } else { 1 }).collect()
    }

    /// Whether each size is 1 or that of `whole`.
    pub fn broadcasts_to(&self, whole: &Dims) -> bool {
        self.len() == whole.len()
            && self.iter().zip(&**whole).all(|(&own, &it)| own == 1 || own == it)
    }
}

impl FromIterator<i32> for Dims {
    fn from_iter<I: IntoIterator<Item = i32>>(given: I) -> Self {
        let mut dims = Dims::default();
        for value in given {
            dims.values[usize::from(dims.rank)] = value;
            dims.rank += 1;
        }
        dims
    }
}

impl From<&[i32]> for Dims {
    #[inline]
    fn from(given: &[i32]) -> Self {
        given.iter().copied().collect()
    }
}

impl Deref for Dims {
    type Target = [i32];

    #[inline]
    fn deref(&self) -> &[i32] {
        &self.values[..self.rank.into()]
    }
}

impl DerefMut for Dims {
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.values[..self.rank.into()]
    }
}

/// Elements in device memory. The default is an array that is absent.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Array {
    /// Of the first.
    pub address: usize,
    /// Their type.
    pub element: Element,
}

/// An array with a shape. With or without its gaps, it has fewer than 2^31 elements.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// Its elements.
    pub array: Array,
    /// A size of 1 is broadcast, to whatever size the other arrays of a kernel have.
    pub dims: Dims,
    /// They count elements.
    pub strides: Dims,
}

impl View {
    /// The same at another address.
    pub fn at(self, address: usize) -> View {
        View { array: Array { address, ..self.array }, ..self }
    }

    /// `count` such arrays, `stride` apart, as one with a new first dimension.
    pub fn stacked(self, count: i32, stride: i32) -> View {
        let after = |first, rest: Dims| [first].iter().chain(&*rest).copied().collect();
        View { dims: after(count, self.dims), strides: after(stride, self.strides), ..self }
    }

    /// From its first element to its last.
    pub fn size_in_bytes(&self) -> usize {
        self.dims.span(&self.strides) as usize * self.array.element.size()
    }

    /// As a kernel's result, which it overwrites.
    pub fn output(self) -> Output {
        self.blended(1.0, 0.0)
    }

    /// As a kernel's result, times `alpha`, plus `beta` times what it held.
    pub fn blended(self, alpha: f64, beta: f64) -> Output {
        Output { view: self, alpha, beta }
    }

    /// The strides, with 0 for each size of 1 and beyond the rank.
    pub(crate) fn steps(&self) -> [i32; MAX_RANK] {
        std::array::from_fn(
            |axis| if self.dims.values[axis] > 1 { self.strides.values[axis] } else { 0 },
        )
    }
}

/// Where a kernel's result goes. With a beta of 0 it is not read.
#[derive(Clone, Copy, Default)]
pub struct Output {
    pub(crate) view: View,
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
}

/// `Output` in `walk.h`.
#[repr(C)]
pub(crate) struct Blend(Array, f64, f64);

impl From<Output> for Blend {
    fn from(Output { view, alpha, beta }: Output) -> Blend {
        Blend(view.array, alpha, beta)
    }
}
