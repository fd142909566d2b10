//! One pass of a convolution, whose tensors have been checked against one another.

use std::fmt;

use cuda_abi::cudnn9::{cudnnConvolutionMode_t, cudnnDataType_t as Data};
use zluda_kernels::{Dims, Element, View, product};

use crate::descriptors::Convolution;
use crate::error::{Error, Result, limit, require};

/// Which of the three tensors is the result. The discriminant is its place in `[x, w, y]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    BackwardData = 0,
    BackwardFilter = 1,
    Forward = 2,
}

/// What a forward pass does besides. Its views have the address 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fusion {
    /// What beta multiplies, in place of the output.
    pub source: Option<View>,
    /// It has an element for each output channel.
    pub bias: Option<View>,
    pub has_relu: bool,
}

/// Every size and stride is positive, and each view has the address 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    pub pass: Pass,
    pub x: View,
    pub w: View,
    pub y: View,
    /// Before each dimension. The output's size tells what comes after.
    pub padding: Dims,
    pub strides: Dims,
    pub dilation: Dims,
    /// A true convolution, not a cross-correlation.
    pub is_flipped: bool,
    pub groups: i32,
    /// The caller's compute type lets halves be summed in halves.
    pub may_sum_in_halves: bool,
    pub fusion: Fusion,
}

/// The scalars and device addresses of one call.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    pub alpha: f64,
    pub beta: f64,
    /// `[x, w, y]`
    pub tensors: [usize; 3],
    pub source: usize,
    pub bias: usize,
}

impl Problem {
    /// Checks the shapes, but not the types.
    pub fn new(pass: Pass, tensors: [View; 3], convolution: &Convolution) -> Result<Self> {
        let [x, w, y] = tensors.map(|it| it.at(0));
        require(
            convolution.output_dims(&x.dims, &w.dims, x.dims.len())? == y.dims,
            "yDesc has other dimensions than the convolution's result",
        )?;
        require(tensors.iter().all(|it| it.strides.all_positive()), "a stride is negative")?;
        // Like NVIDIA's library, this goes by the channels and not by the descriptor's group count.
        let groups = x.dims[1] / w.dims[1];
        require(
            x.dims[1] % w.dims[1] == 0 && w.dims[0] % groups == 0,
            "the channels of xDesc and wDesc do not split into groups",
        )?;
        limit(x.dims.len() <= 5, "a convolution has more than three dimensions")?;
        limit(
            tensors.iter().all(|it| it.dims.product() < 1 << 31),
            "a tensor has 2^31 elements or more",
        )?;
        let taps = &w.dims[2..];
        Ok(Problem {
            pass,
            x,
            w,
            y,
            padding: convolution.padding,
            strides: convolution.strides,
            // What changes nothing is dropped, so that equal problems share routes and plans.
            dilation: taps
                .iter()
                .zip(&*convolution.dilation)
                .map(|(&size, &it)| if size == 1 { 1 } else { it })
                .collect(),
            is_flipped: taps.iter().any(|&it| it > 1)
                && convolution.mode == cudnnConvolutionMode_t::CUDNN_CONVOLUTION,
            groups,
            may_sum_in_halves: convolution.compute == Data::CUDNN_DATA_HALF,
            fusion: Fusion::default(),
        })
    }

    /// The two factors and the result, of whatever is given for `[x, w, y]`.
    pub fn by_role<T>(&self, [x, w, y]: [T; 3]) -> [T; 3] {
        match self.pass {
            Pass::Forward => [x, w, y],
            Pass::BackwardData => [y, w, x],
            Pass::BackwardFilter => [x, y, w],
        }
    }

    pub fn views(&self) -> [View; 3] {
        self.by_role([self.x, self.w, self.y])
    }

    /// Checks that the factors can be summed in `compute`, into the result's type.
    pub fn check_types(&self, compute: Data) -> Result {
        let [input, other, output] = self.views().map(|it| it.array.element);
        limit(
            input == other && product::multiplies(input, output),
            "the tensors' data types differ",
        )?;
        let suits = match input {
            Element::F16 => compute == Data::CUDNN_DATA_HALF || compute == Data::CUDNN_DATA_FLOAT,
            Element::F64 => compute == Data::CUDNN_DATA_DOUBLE,
            Element::I8 => compute == Data::CUDNN_DATA_INT32 && self.pass == Pass::Forward,
            _ => compute == Data::CUDNN_DATA_FLOAT,
        };
        if suits {
            Ok(())
        } else {
            Err(Error::Declined("the compute type does not suit the data type".into()))
        }
    }

    /// Whether `bias` has an element for each output channel.
    pub fn takes_bias(&self, bias: &View) -> bool {
        bias.dims.get(1) == Some(&self.y.dims[1]) && bias.dims.product() == self.y.dims[1] as u64
    }
}

fn write_sizes(f: &mut fmt::Formatter<'_>, sizes: &[i32]) -> fmt::Result {
    sizes
        .iter()
        .enumerate()
        .try_for_each(|(axis, size)| write!(f, "{}{size}", if axis == 0 { "" } else { "x" }))
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} ", self.pass, self.views()[0].array.element)?;
        for (tensor, next) in [(self.x, " to "), (self.y, ", filter ")] {
            write_sizes(f, &tensor.dims)?;
            write!(f, " by {:?}{next}", &*tensor.strides)?;
        }
        write_sizes(f, &self.w.dims[2..])?;
        let [padding, stride, dilation] = [&*self.padding, &*self.strides, &*self.dilation];
        write!(
            f,
            ", padding {padding:?}, stride {stride:?}, dilation {dilation:?}, groups {}",
            self.groups
        )
    }
}
