//! How a kernel's threads are laid over strided arrays.

use crate::launch::Shape;
use crate::{Divisor, MAX_RANK};

/// An array's stride for each dimension.
pub type Steps = [i32; MAX_RANK];

/// The strides of a made-up array whose offset is the position along `axis`.
pub fn position_along(axis: usize) -> Steps {
    std::array::from_fn(|it| (it == axis).into())
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Axis<const N: usize> {
    size: Divisor,
    strides: [i32; N],
}

#[repr(C)]
pub struct Walk<const N: usize> {
    count: u32,
    rank: u32,
    axes: [Axis<N>; MAX_RANK],
}

impl<const N: usize> Walk<N> {
    /// Over a box of `sizes`, in the order in which the array `leader` lies. Without one, the last
    /// dimension is innermost.
    pub fn new(sizes: &[i32], arrays: [Steps; N], leader: Option<usize>) -> Self {
        let mut order: [usize; MAX_RANK] = std::array::from_fn(|it| MAX_RANK - 1 - it);
        if let Some(leader) = leader {
            order.sort_by_key(|&axis| arrays[leader][axis].unsigned_abs());
        }
        let axes = [Axis { size: Divisor::default(), strides: [0; N] }; _];
        let (mut walk, mut last_size) = (Walk { count: 1, rank: 0, axes }, 1);
        for axis in order.into_iter().filter(|&axis| sizes.get(axis).is_some_and(|&it| it > 1)) {
            let (size, strides) = (sizes[axis], arrays.map(|it| it[axis]));
            let continues =
                |last: &Axis<N>| last.strides.map(|it| it.wrapping_mul(last_size)) == strides;
            if walk.axes[..walk.rank as usize].last().is_some_and(continues) {
                last_size *= size;
            } else {
                walk.axes[walk.rank as usize].strides = strides;
                (walk.rank, last_size) = (walk.rank + 1, size);
            }
            walk.axes[walk.rank as usize - 1].size = Divisor::new(last_size as u32);
            walk.count *= size as u32;
        }
        walk
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn shape(&self) -> Shape {
        Shape::threads(self.count)
    }
}

#[repr(C)]
pub struct Slices<const N: usize> {
    pub across: Walk<N>,
    within: Walk<N>,
}

impl<const N: usize> Slices<N> {
    /// A slice spans the dimensions that `is_within` picks.
    pub fn new(
        sizes: &[i32],
        arrays: [Steps; N],
        leader: Option<usize>,
        is_within: impl Fn(usize) -> bool,
    ) -> Self {
        let [across, within] = [false, true].map(|part| {
            let size = |axis| *sizes.get(axis).filter(|_| is_within(axis) == part).unwrap_or(&1);
            Walk::new(&std::array::from_fn::<_, MAX_RANK, _>(size), arrays, leader)
        });
        Slices { across, within }
    }

    pub fn shape(&self) -> Shape {
        Shape::slices(self.across.count, self.within.count)
    }
}
