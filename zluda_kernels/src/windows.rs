//! Copies between a tensor and the matrix of its windows.

#![expect(missing_docs, reason = "`windows.hip` explains the fields")]

use std::ffi::CStr;

use zluda_common::driver::Work;

use crate::launch::{Program, Shape, program};
use crate::{Divisor, Kernels, Result};

static PROGRAM: Program = program!("windows");

/// The sizes in bytes of the units that windows are moved in, largest first.
pub const UNITS: [usize; 4] = [16, 8, 4, 2];
const GATHER: [&CStr; 4] =
    [c"zluda_gather_16", c"zluda_gather_8", c"zluda_gather_4", c"zluda_gather_2"];
const SCATTER: [&CStr; 4] =
    [c"zluda_scatter_16", c"zluda_scatter_8", c"zluda_scatter_4", c"zluda_scatter_2"];

/// One axis of a filter's walk: `position = origin + output * per_output + tap * per_tap`, wrapping.
#[repr(C)]
pub struct Axis {
    pub size: u32,
    pub taps: u32,
    pub origin: u32,
    pub per_output: u32,
    pub per_tap: u32,
    pub stride: u32,
}

/// Where the elements of the windows lie in the matrix.
#[repr(C)]
pub struct Packing {
    pub image: u32,
    pub pixel: u32,
    pub group: u32,
    pub channel: u32,
    pub tap: u32,
}

/// Relates the windows of a strided tensor to a packed matrix. Strides count units.
#[repr(C)]
pub struct Windows {
    pub tensor: usize,
    pub matrix: usize,
    pub threads: u32,
    pub channels_innermost: u32,
    /// A thread's index splits into image, middle and inner. The last two are channel and pixel.
    pub inner: Divisor,
    pub middle: Divisor,
    pub output_width: Divisor,
    pub group_channels: Divisor,
    pub first_pixel: u32,
    pub image_stride: u32,
    pub channel_stride: u32,
    pub rows: Axis,
    pub columns: Axis,
    pub packed: Packing,
}

#[derive(Clone, Copy)]
pub enum Direction {
    /// From the tensor to the matrix.
    Gather,
    Scatter,
}

impl Kernels {
    /// Queues a move of `windows`, in units of `unit` bytes, which is one of [`UNITS`].
    pub fn move_windows(
        &mut self,
        work: &Work,
        direction: Direction,
        unit: usize,
        windows: Windows,
    ) -> Result {
        let names = match direction {
            Direction::Gather => GATHER,
            Direction::Scatter => SCATTER,
        };
        let index = UNITS.iter().position(|&size| size == unit).expect("the size of a unit");
        self.launch(work, &PROGRAM, names[index], Shape::threads(windows.threads), &windows)
    }
}
