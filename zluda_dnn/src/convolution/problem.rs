//! A forward convolution whose descriptors have been checked against one another.
//!
//! In a [`Problem`] every size and stride is positive, and every count of elements, with or
//! without gaps, is below 2^31. The routes rely on that for their 32-bit arithmetic.

use std::fmt;

use cuda_abi::cudnn9::{cudnnConvolutionMode_t, cudnnDataType_t as Data, cudnnTensorFormat_t};
use zluda_gemm::Element;

use crate::descriptors::{Convolution, Filter, Tensor};
use crate::error::{Error, Result, limit, require};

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
    fn new(tensor: &Tensor) -> Self {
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

    pub fn elements(&self) -> u32 {
        self.dims().iter().product()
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
pub struct Problem {
    pub element: Element,
    /// The caller's compute type lets halves be summed in halves.
    pub may_sum_in_halves: bool,
    pub input: Images,
    pub output: Images,
    pub window: Window,
    pub filter_order: Order,
    pub groups: u32,
}

/// The scalars and device addresses of one call.
#[derive(Clone, Copy)]
pub struct Operands {
    pub alpha: f64,
    pub beta: f64,
    pub input: usize,
    pub weights: usize,
    pub output: usize,
}

impl Problem {
    pub fn new(x: &Tensor, w: &Filter, convolution: &Convolution, y: &Tensor) -> Result<Self> {
        let rank = x.dims.len();
        require(rank >= 4, "the input has fewer than four dimensions")?;
        require(
            *convolution.output_dims(x, w, rank)? == *y.dims,
            "the output has other dimensions than the result",
        )?;
        require(x.strides.iter().chain(&*y.strides).all(|&it| it > 0), "a stride is negative")?;
        // Like NVIDIA's library, this goes by the channels and not by the descriptor's group count.
        let groups = x.dims[1] / w.dims[1];
        require(
            x.dims[1] % w.dims[1] == 0 && w.dims[0] % groups == 0,
            "the channels do not split into groups",
        )?;
        let element = element([x.data, w.data, y.data], convolution.compute)?;
        if rank > 4 {
            return Err(Error::Unsupported(format!("a convolution in {} dimensions", rank - 2)));
        }
        limit(
            [x.dims, w.dims, y.dims].iter().all(|it| it.product() < 1 << 31),
            "a tensor has 2^31 elements or more",
        )?;

        let unsigned = |pair: [i32; 2]| pair.map(|it| it as u32);
        let size = unsigned([w.dims[2], w.dims[3]]);
        let dilation = unsigned(convolution.dilation.first());
        let window = Window {
            size,
            padding: unsigned(convolution.padding.first()),
            stride: unsigned(convolution.strides.first()),
            // What changes nothing is dropped, so that equal problems share routes and plans.
            dilation: [0, 1].map(|axis| if size[axis] == 1 { 1 } else { dilation[axis] }),
            flipped: size != [1, 1]
                && convolution.mode == cudnnConvolutionMode_t::CUDNN_CONVOLUTION,
        };
        Ok(Problem {
            element,
            may_sum_in_halves: convolution.compute == Data::CUDNN_DATA_HALF,
            input: Images::new(x),
            output: Images::new(y),
            window,
            filter_order: match w.format {
                cudnnTensorFormat_t::CUDNN_TENSOR_NHWC => Order::ChannelsLast,
                _ => Order::Planar,
            },
            groups: groups as u32,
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

fn element(data: [Data; 3], compute: Data) -> Result<Element> {
    if compute == Data::CUDNN_DATA_INT32 {
        return Err(Error::Unsupported("a convolution of integers".into()));
    }
    limit(data == [data[0]; 3], "the tensors' data types differ")?;
    match (data[0], compute) {
        (Data::CUDNN_DATA_HALF, Data::CUDNN_DATA_HALF | Data::CUDNN_DATA_FLOAT) => Ok(Element::F16),
        (Data::CUDNN_DATA_BFLOAT16, Data::CUDNN_DATA_FLOAT) => Ok(Element::Bf16),
        (Data::CUDNN_DATA_FLOAT, Data::CUDNN_DATA_FLOAT) => Ok(Element::F32),
        (Data::CUDNN_DATA_DOUBLE, Data::CUDNN_DATA_DOUBLE) => Ok(Element::F64),
        _ => Err(Error::Declined("the compute type does not suit the data type")),
    }
}

impl fmt::Display for Images {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}x{} ", self.count, self.channels, self.height, self.width)?;
        match (self.is_packed(Order::Planar), self.is_packed(Order::ChannelsLast)) {
            (true, _) => write!(f, "NCHW"),
            (_, true) => write!(f, "NHWC"),
            _ => write!(f, "by {:?}", self.strides),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { element, input, output, window, groups, .. } = self;
        let Window { size: [height, width], padding, stride, dilation, .. } = window;
        write!(f, "{element:?} {input} to {output}, filter {height}x{width}, ")?;
        write!(f, "padding {padding:?}, stride {stride:?}, dilation {dilation:?}, groups {groups}")
    }
}
