//! The route through rocBLAS: a matrix product of the filter and the input's windows.
//!
//! A tensor that is already such a matrix is used where it lies. Any other is copied through the
//! workspace, one tile of output pixels at a time. Alpha and beta always go into the product, so a
//! result is rounded once.

use std::fmt;

use zluda_common::driver::Work;
use zluda_gemm::{Layout, Multiplier, Shape};
use zluda_kernels::product::{self, Scalar};
use zluda_kernels::windows::{Axis, Direction, Packing, UNITS, Windows};
use zluda_kernels::{Divisor, Kernels, Workspace};

use super::flat::{Flat, Images, Order, Window};
use super::problem::Operands;
use crate::error::Result;

/// No tile takes more workspace than this, unless one pixel does.
pub const LARGEST_TILE: usize = 128 << 20;

/// For each image and group, a matrix of pixels by channels. Strides count elements.
#[derive(Clone, Copy)]
struct View {
    order: Order,
    /// The stride of the index that `order` does not put innermost.
    leading: u32,
    image: u32,
    group: u32,
}

impl View {
    /// The view of `images` as they lie, if they have one.
    fn in_place(images: &Images, groups: u32) -> Option<View> {
        let [image, channel, row, column] = images.strides;
        let channels = images.channels / groups;
        let pixel = match (images.height, images.width) {
            (1, 1) => image.max(channels),
            (1, _) => column,
            (_, 1) => row,
            (_, width) if column.checked_mul(width) == Some(row) => column,
            _ => return None,
        };
        let group = if groups == 1 { 0 } else { channels * channel };
        if (channel == 1 || channels == 1) && pixel >= channels {
            Some(View { order: Order::ChannelsLast, leading: pixel, image, group })
        } else if (pixel == 1 || images.pixels() == 1) && channel >= images.pixels() {
            Some(View { order: Order::Planar, leading: channel, image, group })
        } else {
            None
        }
    }

    /// The view of a tile in the workspace, with `channels` in each of its groups.
    fn packed(order: Order, tile: &Tile, groups: u32, channels: u32) -> View {
        match order {
            Order::ChannelsLast => {
                let leading = groups * channels;
                View { order, leading, image: tile.pixels * leading, group: channels }
            }
            Order::Planar => {
                let leading = tile.images * tile.pixels;
                View { order, leading, image: tile.pixels, group: channels * leading }
            }
        }
    }

    fn pixel_stride(&self) -> u32 {
        match self.order {
            Order::ChannelsLast => self.leading,
            Order::Planar => 1,
        }
    }

    /// Whether the tile's images follow one another as the rows of one matrix.
    fn joins(&self, tile: &Tile) -> bool {
        tile.pixels.checked_mul(self.pixel_stride()) == Some(self.image)
            && (self.order == Order::ChannelsLast || self.leading >= tile.images * tile.pixels)
    }
}

/// Some whole images, or a run of the output pixels of one.
#[derive(Debug, PartialEq)]
struct Tile {
    first_image: u32,
    images: u32,
    first_pixel: u32,
    pixels: u32,
}

/// Splits `images` of `pixels` each into tiles of at most `most` pixels.
fn tiles(images: u32, pixels: u32, most: u32) -> impl Iterator<Item = Tile> {
    let (image_step, pixel_step) = ((most / pixels).max(1), most.min(pixels));
    (0..images).step_by(image_step as usize).flat_map(move |first_image| {
        (0..pixels).step_by(pixel_step as usize).map(move |first_pixel| Tile {
            first_image,
            images: image_step.min(images - first_image),
            first_pixel,
            pixels: pixel_step.min(pixels - first_pixel),
        })
    })
}

/// How the input or the output becomes a matrix.
#[derive(Clone, Copy)]
struct Side {
    images: Images,
    window: Window,
    /// `None` if it has to be copied to the workspace, where it then lies in `order`.
    in_place: Option<View>,
    order: Order,
}

impl Side {
    /// The elements of workspace that each output pixel takes.
    fn copied_per_pixel(&self) -> usize {
        if self.in_place.is_some() {
            0
        } else {
            (self.images.channels * self.window.taps()) as usize
        }
    }
}

pub struct Lowering<'a> {
    problem: &'a Flat,
    input: Side,
    output: Side,
}

impl<'a> Lowering<'a> {
    pub fn new(problem: &'a Flat) -> Self {
        let Flat { input, output, window, groups, .. } = *problem;
        let side = |images: Images, window: Window| Side {
            images,
            window,
            in_place: View::in_place(&images, groups).filter(|_| window == Window::POINT),
            order: if images.strides[1] == 1 && images.channels > 1 {
                Order::ChannelsLast
            } else {
                Order::Planar
            },
        };
        let mut input = side(input, window);
        // A window's elements must be in the order of the filter's.
        if !problem.filter_is(input.order) {
            input.order = problem.filter_order;
        }
        Lowering { problem, input, output: side(output, Window::POINT) }
    }

    fn bytes_per_pixel(&self) -> usize {
        (self.input.copied_per_pixel() + self.output.copied_per_pixel())
            * self.problem.element.size()
    }

    /// The workspace with which it runs best.
    pub fn workspace_size(&self) -> usize {
        let pixels = (self.problem.output.count * self.problem.output.pixels()) as usize;
        match self.bytes_per_pixel() {
            0 => 0,
            each => each * pixels.min(LARGEST_TILE / each).max(1) + Workspace::ALIGNMENT,
        }
    }

    /// The least workspace that is worth using. Less would mean many small launches.
    pub fn least_workspace_size(&self) -> usize {
        let best = self.workspace_size();
        (best / 8).max(self.bytes_per_pixel() + Workspace::ALIGNMENT).min(best)
    }

    /// Queues the convolution. `workspace` has at least the least size.
    pub fn run(
        &self,
        work: &Work,
        multiplier: &mut Multiplier,
        operands: &Operands,
        workspace: Workspace,
    ) -> Result {
        let (Flat { element, output, .. }, [x, _, y]) = (*self.problem, operands.tensors);
        let room = workspace.size.min(self.workspace_size()).saturating_sub(Workspace::ALIGNMENT);
        let most =
            room.checked_div(self.bytes_per_pixel()).map_or(u32::MAX, |pixels| pixels as u32);
        for tile in tiles(output.count, output.pixels(), most) {
            let input_bytes = self.input.copied_per_pixel()
                * (tile.images * tile.pixels) as usize
                * element.size();
            let input_copy = workspace.address;
            let output_copy = input_copy + input_bytes.next_multiple_of(Workspace::ALIGNMENT);
            let copy = |kernels: &mut Kernels, direction, side: &Side, tensor, matrix| match side
                .in_place
            {
                Some(_) => Ok(()),
                None => {
                    let (unit, windows) = self.windows(side, &tile, tensor, matrix);
                    kernels.move_windows(work, direction, unit, windows)
                }
            };
            copy(&mut multiplier.kernels, Direction::Gather, &self.input, x, input_copy)?;
            if operands.beta != 0.0 {
                copy(&mut multiplier.kernels, Direction::Gather, &self.output, y, output_copy)?;
            }
            let windows = self.locate(&self.input, &tile, x, input_copy);
            let result = self.locate(&self.output, &tile, y, output_copy);
            self.products(&tile, operands, windows, result)
                .try_for_each(|(shape, operands)| multiplier.multiply(work, &shape, &operands))?;
            copy(&mut multiplier.kernels, Direction::Scatter, &self.output, y, output_copy)?;
        }
        Ok(())
    }

    /// Queues a copy of all the windows of `input` to a `matrix` whose pixels are innermost.
    pub fn unfold(
        problem: &Flat,
        work: &Work,
        kernels: &mut Kernels,
        input: usize,
        matrix: usize,
    ) -> Result {
        let lowering = Lowering::new(problem);
        let tile = Tile {
            first_image: 0,
            images: problem.output.count,
            first_pixel: 0,
            pixels: problem.output.pixels(),
        };
        let (unit, windows) = lowering.windows(
            &Side { order: Order::Planar, ..lowering.input },
            &tile,
            input,
            matrix,
        );
        Ok(kernels.move_windows(work, Direction::Gather, unit, windows)?)
    }

    /// The address `elements` after `address`.
    fn offset(&self, address: usize, elements: u32) -> usize {
        address + elements as usize * self.problem.element.size()
    }

    /// A tile of one side as matrices, and their address.
    fn locate(&self, side: &Side, tile: &Tile, tensor: usize, copy: usize) -> (View, usize) {
        let groups = self.problem.groups;
        match side.in_place {
            Some(view) => (
                view,
                self.offset(
                    tensor,
                    tile.first_image * view.image + tile.first_pixel * view.pixel_stride(),
                ),
            ),
            None => (
                View::packed(
                    side.order,
                    tile,
                    groups,
                    side.images.channels / groups * side.window.taps(),
                ),
                copy,
            ),
        }
    }

    /// The argument that copies a tile of one side, and the size of the units that it counts in.
    fn windows(&self, side: &Side, tile: &Tile, tensor: usize, matrix: usize) -> (usize, Windows) {
        let Side { images, window, order, .. } = *side;
        let [image_stride, channel_stride, row_stride, column_stride] = images.strides;
        let element = self.problem.element.size();
        let group_channels = images.channels / self.problem.groups;
        let tensor = self.offset(tensor, tile.first_image * image_stride);

        // Channels that are neighbours on both sides move together, as far as alignment allows.
        let aligned = |unit: &usize| {
            let counts = [group_channels, image_stride, row_stride, column_stride];
            tensor.is_multiple_of(*unit)
                && counts.iter().all(|&count| (count as usize * element).is_multiple_of(*unit))
        };
        let contiguous = order == Order::ChannelsLast && channel_stride == 1;
        let unit = UNITS.into_iter().find(aligned).filter(|_| contiguous).unwrap_or(element);
        let units = |elements: u32| elements / (unit / element) as u32;

        let axis = |index: usize, size, stride| {
            let (taps, dilation) = (window.size[index], window.dilation[index]);
            let (first_tap, per_tap) =
                if window.flipped { (taps - 1, dilation.wrapping_neg()) } else { (0, dilation) };
            let origin = first_tap.wrapping_mul(dilation).wrapping_sub(window.padding[index]);
            Axis {
                size,
                taps,
                origin,
                per_output: window.stride[index],
                per_tap,
                stride: units(stride),
            }
        };
        let view = View::packed(order, tile, self.problem.groups, group_channels * window.taps());
        let channels = units(images.channels);
        let (inner, middle, channel, tap) = match order {
            Order::ChannelsLast => (channels, tile.pixels, 1, units(group_channels)),
            Order::Planar => (tile.pixels, channels, window.taps() * view.leading, view.leading),
        };
        let windows = Windows {
            tensor,
            matrix,
            threads: tile.images * middle * inner,
            channels_innermost: (order == Order::ChannelsLast).into(),
            inner: Divisor::new(inner),
            middle: Divisor::new(middle),
            output_width: Divisor::new(self.problem.output.width),
            group_channels: Divisor::new(units(group_channels)),
            first_pixel: tile.first_pixel,
            image_stride: units(image_stride),
            channel_stride,
            rows: axis(0, images.height, row_stride),
            columns: axis(1, images.width, column_stride),
            packed: Packing {
                image: units(view.image),
                pixel: units(view.pixel_stride()),
                group: units(view.group),
                channel,
                tap,
            },
        };
        (unit, windows)
    }

    /// The products for one tile. Each is a batch over images or groups, whichever are more.
    fn products(
        &self,
        tile: &Tile,
        operands: &Operands,
        (x, x_address): (View, usize),
        (y, y_address): (View, usize),
    ) -> impl Iterator<Item = (Shape, product::Operands)> {
        let Flat { element, groups, output, window, .. } = *self.problem;
        let Operands { alpha, beta, tensors: [_, weights, _], .. } = *operands;
        let (depth, outputs) =
            (self.problem.filter_dims()[1] * window.taps(), output.channels / groups);
        let w =
            View { order: Order::ChannelsLast, leading: depth, image: 0, group: outputs * depth };
        let (images, pixels) = match x.joins(tile) && y.joins(tile) {
            true => (1, tile.images * tile.pixels),
            false => (tile.images, tile.pixels),
        };
        (0..images.min(groups)).map(move |turn| {
            let matrix = |view: View, address| {
                let (batch_stride, turn_stride) = if images >= groups {
                    (view.image, view.group)
                } else {
                    (view.group, view.image)
                };
                // Its rows are pixels, or the filter's outputs.
                let layout = Layout::by_columns(view.leading.into(), batch_stride.into());
                (
                    self.offset(address, turn * turn_stride),
                    layout.transposed_if(view.order == Order::ChannelsLast),
                )
            };
            let (windows, filter, result) =
                (matrix(x, x_address), matrix(w, weights), matrix(y, y_address));
            // BLAS puts a result's rows innermost, so the output's order decides which factor is first.
            let (m, n, a, b) = match y.order {
                Order::Planar => (pixels, outputs, windows, filter),
                Order::ChannelsLast => (outputs, pixels, filter, windows),
            };
            let c = result.1.transposed_if(y.order == Order::ChannelsLast);
            let sizes = Shape {
                input: element,
                output: element,
                m,
                n,
                k: depth,
                batch: images.max(groups),
                ..Shape::default()
            };
            let shape = Shape { a: a.1, b: b.1.transposed_if(true), c, d: c, ..sizes };
            (
                shape,
                product::Operands::new(
                    [a.0, b.0, result.0],
                    Scalar::Host(alpha),
                    Scalar::Host(beta),
                ),
            )
        })
    }
}

impl fmt::Display for Lowering<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = if self.input.in_place.is_some() {
            "the input as it lies"
        } else {
            "the input's windows"
        };
        let output =
            if self.output.in_place.is_some() { "" } else { ", into a copy of the output" };
        write!(f, "rocBLAS on {input}{output}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_each_pixel_once_and_keep_to_their_size() {
        for most in (1..40).chain([u32::MAX]) {
            let mut covered = Vec::new();
            for Tile { first_image, images, first_pixel, pixels } in tiles(5, 7, most) {
                assert!(images * pixels <= most && (images == 1 || pixels == 7));
                covered.extend(
                    (0..images * pixels).map(|index| first_image * 7 + first_pixel + index),
                );
            }
            assert_eq!(covered, Vec::from_iter(0..35), "at most {most}");
        }
    }
}
