//! A convolution as AMD's libraries take one: of two dimensions and one floating-point type, with
//! equal padding at both ends, a packed filter, and nothing fused.
//!
//! Every count of elements, with or without gaps, is below 2^31. The routes rely on that for their
//! 32-bit arithmetic.

use zluda_kernels::{Element, View};

use super::problem::{Fusion, Problem};

/// Which of a tensor's indices is innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// NCHW: each channel is a plane of pixels.
    Planar,
    /// NHWC.
    ChannelsLast,
}

/// A batch of images. Strides count elements, and are in the order of the four sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Images {
    pub count: u32,
    pub channels: u32,
    pub height: u32,
    pub width: u32,
    pub strides: [u32; 4],
}

impl Images {
    fn new(tensor: &View) -> Self {
        let [count, channels, height, width] = tensor.dims.first().map(|it| it as u32);
        Images {
            count,
            channels,
            height,
            width,
            strides: tensor.strides.first().map(|it| it as u32),
        }
    }

    pub fn dims(&self) -> [u32; 4] {
        [self.count, self.channels, self.height, self.width]
    }

    pub fn pixels(&self) -> u32 {
        self.height * self.width
    }

    /// Whether the elements lie in `order` without gaps. The stride of a size of 1 means nothing.
    pub fn is_packed(&self, order: Order) -> bool {
        let Images { channels, width, .. } = *self;
        let packed = match order {
            Order::Planar => [channels * self.pixels(), self.pixels(), width, 1],
            Order::ChannelsLast => [channels * self.pixels(), 1, channels * width, channels],
        };
        (0..4).all(|axis| self.dims()[axis] == 1 || self.strides[axis] == packed[axis])
    }
}

/// How a filter walks over images. Each pair is height, then width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: [u32; 2],
    pub padding: [u32; 2],
    pub stride: [u32; 2],
    pub dilation: [u32; 2],
    /// A true convolution, not a cross-correlation.
    pub flipped: bool,
}

impl Window {
    /// Takes each pixel as it is.
    pub const POINT: Window =
        Window { size: [1; 2], padding: [0; 2], stride: [1; 2], dilation: [1; 2], flipped: false };

    pub fn taps(&self) -> u32 {
        self.size[0] * self.size[1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flat {
    pub element: Element,
    /// The caller's compute type lets halves be summed in halves.
    pub may_sum_in_halves: bool,
    pub input: Images,
    pub output: Images,
    pub window: Window,
    pub filter_order: Order,
    pub groups: u32,
}

impl Flat {
    /// Or what is not so about `problem`.
    pub fn new(problem: &Problem) -> Result<Flat, &'static str> {
        let Problem { x, w, y, padding, strides, dilation, .. } = *problem;
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        let element = x.array.element;
        require(x.dims.len() == 4, "other than two dimensions")?;
        require(
            !element.is_integer() && [w, y].iter().all(|it| it.array.element == element),
            "these types",
        )?;
        require(problem.fusion == Fusion::default(), "a fused convolution")?;
        let is_even = |axis: usize| {
            let window = i64::from(w.dims[axis + 2] - 1) * i64::from(dilation[axis]) + 1;
            let spare = i64::from(x.dims[axis + 2]) + 2 * i64::from(padding[axis]) - window;
            spare.div_euclid(strides[axis].into()) + 1 == y.dims[axis + 2].into()
        };
        require(is_even(0) && is_even(1), "uneven padding")?;
        let order = [Order::Planar, Order::ChannelsLast]
            .into_iter()
            .find(|&it| Images::new(&w).is_packed(it));
        let [padding, stride, dilation] =
            [padding, strides, dilation].map(|it| it.first().map(|it| it as u32));
        let size = [w.dims[2] as u32, w.dims[3] as u32];
        Ok(Flat {
            element,
            may_sum_in_halves: problem.may_sum_in_halves,
            input: Images::new(&x),
            output: Images::new(&y),
            window: Window { size, padding, stride, dilation, flipped: problem.is_flipped },
            filter_order: order.ok_or("a filter with gaps")?,
            groups: problem.groups as u32,
        })
    }

    /// The filter's outputs, inputs, height and width.
    pub fn filter_dims(&self) -> [u32; 4] {
        let [height, width] = self.window.size;
        [self.output.channels, self.input.channels / self.groups, height, width]
    }

    /// Whether the filter's elements lie in `order`. Some filters are in both.
    pub fn filter_is(&self, order: Order) -> bool {
        self.filter_order == order || self.window.taps() == 1 || self.input.channels == self.groups
    }
}
