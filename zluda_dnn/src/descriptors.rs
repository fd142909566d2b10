//! Tensor, filter and convolution descriptors: plain values behind checked handles, which need no GPU.
//!
//! A descriptor that has not been set has rank 0. One that has is within cuDNN's limits, and a
//! call that fails leaves it as it was.

use cuda_abi::cudnn9::*;
use parking_lot::Mutex;
use zluda_common::border::Out;
use zluda_common::handles::Registry;
use zluda_kernels::{Array, Element, View};
pub use zluda_kernels::{Dims, MAX_RANK};

use crate::error::{Error, Result, limit, require};

/// A convolution has no axes for images and channels.
pub const MAX_SPATIAL_RANK: usize = MAX_RANK - 2;

pub static TENSORS: Descriptors<Tensor> = Descriptors::new("a tensor descriptor is not live");
pub static FILTERS: Descriptors<Filter> = Descriptors::new("a filter descriptor is not live");
pub static CONVOLUTIONS: Descriptors<Convolution> =
    Descriptors::new("a convolution descriptor is not live");

/// The live descriptors of one kind.
pub struct Descriptors<T> {
    live: Registry<Mutex<T>>,
    complaint: &'static str,
}

impl<T: Copy + Default> Descriptors<T> {
    pub const fn new(complaint: &'static str) -> Self {
        Descriptors { live: Registry::new(), complaint }
    }

    pub fn create<H>(&self, handle: Out<*mut H>) -> Result {
        handle.require()?;
        Ok(handle.set(self.live.insert(Mutex::new(T::default())))?)
    }

    pub fn destroy<H>(&self, handle: *mut H) -> Result {
        require(handle.is_null() || self.live.remove(handle).is_some(), self.complaint)
    }

    pub fn get<H>(&self, handle: *mut H) -> Result<T> {
        Ok(*self.live.get(handle).ok_or(Error::BadParameter(self.complaint))?.lock())
    }

    pub fn update<H>(&self, handle: *mut H, change: impl FnOnce(T) -> Result<T>) -> Result {
        let descriptor = self.live.get(handle).ok_or(Error::BadParameter(self.complaint))?;
        let mut descriptor = descriptor.lock();
        *descriptor = change(*descriptor)?;
        Ok(())
    }
}

/// The size of an element, for the types that these descriptors take.
fn element_size(data: cudnnDataType_t) -> Result<u64> {
    type Data = cudnnDataType_t;
    match data {
        Data::CUDNN_DATA_INT8 | Data::CUDNN_DATA_UINT8 => Ok(1),
        Data::CUDNN_DATA_HALF | Data::CUDNN_DATA_BFLOAT16 => Ok(2),
        Data::CUDNN_DATA_FLOAT | Data::CUDNN_DATA_INT32 => Ok(4),
        Data::CUDNN_DATA_INT8x4 | Data::CUDNN_DATA_UINT8x4 => Ok(4),
        Data::CUDNN_DATA_DOUBLE => Ok(8),
        Data::CUDNN_DATA_INT8x32 => Ok(32),
        _ => Err(Error::BadParameter("the data type is not one that a descriptor takes")),
    }
}

/// The type as our kernels know it.
pub fn element(data: cudnnDataType_t) -> Result<Element> {
    type Data = cudnnDataType_t;
    Ok(match data {
        Data::CUDNN_DATA_HALF => Element::F16,
        Data::CUDNN_DATA_BFLOAT16 => Element::Bf16,
        Data::CUDNN_DATA_FLOAT => Element::F32,
        Data::CUDNN_DATA_DOUBLE => Element::F64,
        Data::CUDNN_DATA_INT8 => Element::I8,
        Data::CUDNN_DATA_UINT8 => Element::U8,
        Data::CUDNN_DATA_INT32 => Element::I32,
        _ => return Err(Error::Unsupported(format!("a tensor of {data:?}"))),
    })
}

/// Whether `format` has channels innermost.
fn is_channels_last(format: cudnnTensorFormat_t, data: cudnnDataType_t) -> Result<bool> {
    type Data = cudnnDataType_t;
    let is_vector = [Data::CUDNN_DATA_INT8x4, Data::CUDNN_DATA_UINT8x4, Data::CUDNN_DATA_INT8x32]
        .contains(&data);
    match format {
        cudnnTensorFormat_t::CUDNN_TENSOR_NCHW => Ok(false),
        cudnnTensorFormat_t::CUDNN_TENSOR_NHWC => Ok(true),
        cudnnTensorFormat_t::CUDNN_TENSOR_NCHW_VECT_C if is_vector => {
            Err(Error::Unsupported("the format NCHW_VECT_C".into()))
        }
        _ => Err(Error::BadParameter("the format is unknown, or not for this data type")),
    }
}

const TOO_LARGE: &str = "the tensor has 2^31 elements or more";

#[derive(Clone, Copy, Default)]
pub struct Tensor {
    pub data: cudnnDataType_t,
    pub dims: Dims,
    pub strides: Dims,
}

impl Tensor {
    pub fn strided(data: cudnnDataType_t, dims: &[c_int], strides: &[c_int]) -> Result<Self> {
        let tensor = Tensor { data, dims: dims.into(), strides: strides.into() };
        element_size(data)?;
        require(tensor.dims.all_positive(), "a dimension is not positive")?;
        require(!strides.contains(&0), "a stride is 0")?;
        limit(tensor.dims.span(strides) <= c_int::MAX as u64, TOO_LARGE)?;
        Ok(tensor)
    }

    pub fn packed(
        format: cudnnTensorFormat_t,
        data: cudnnDataType_t,
        dims: &[c_int],
    ) -> Result<Self> {
        let channels_last = is_channels_last(format, data)?;
        require(Dims::from(dims).all_positive(), "a dimension is not positive")?;
        let spatial = (2..dims.len()).rev();
        let (before, after) = if channels_last { (Some(1), None) } else { (None, Some(1)) };
        let mut strides = [0; MAX_RANK];
        let mut stride: c_int = 1;
        for axis in before.into_iter().chain(spatial).chain(after).chain([0]) {
            strides[axis] = stride;
            stride =
                stride.checked_mul(dims[axis]).ok_or_else(|| Error::Declined(TOO_LARGE.into()))?;
        }
        Self::strided(data, dims, &strides[..dims.len()])
    }

    /// With the address 0.
    pub fn view(&self) -> Result<View> {
        limit(self.dims.product() < 1 << 31, TOO_LARGE)?;
        Ok(View {
            array: Array { address: 0, element: element(self.data)? },
            dims: self.dims,
            strides: self.strides,
        })
    }

    pub fn size_in_bytes(&self) -> Result<usize> {
        Ok(if self.dims.is_empty() {
            0
        } else {
            (self.dims.span(&self.strides) * element_size(self.data)?) as usize
        })
    }
}

/// Its dimensions are outputs, inputs and the spatial ones, whatever the format.
#[derive(Clone, Copy, Default)]
pub struct Filter {
    pub data: cudnnDataType_t,
    pub format: cudnnTensorFormat_t,
    pub dims: Dims,
}

impl Filter {
    pub fn new(data: cudnnDataType_t, format: cudnnTensorFormat_t, dims: &[c_int]) -> Result<Self> {
        let filter = Filter { data, format, dims: dims.into() };
        element_size(data)?;
        require(
            data != cudnnDataType_t::CUDNN_DATA_INT32,
            "a filter cannot be of 32-bit integers",
        )?;
        is_channels_last(format, data)?;
        require(filter.dims.all_positive(), "a dimension is not positive")?;
        Ok(filter)
    }

    pub fn view(&self) -> Result<View> {
        Tensor::packed(self.format, self.data, &self.dims)?.view()
    }

    pub fn size_in_bytes(&self) -> Result<usize> {
        let elements = if self.dims.is_empty() { 0 } else { self.dims.product() };
        Ok(elements.saturating_mul(element_size(self.data)?) as usize)
    }
}

#[derive(Clone, Copy)]
pub struct Convolution {
    pub padding: Dims,
    /// Only a graph may pad the ends differently.
    pub end_padding: Dims,
    pub strides: Dims,
    pub dilation: Dims,
    pub mode: cudnnConvolutionMode_t,
    pub compute: cudnnDataType_t,
    pub math: cudnnMathType_t,
    pub groups: c_int,
    /// It concerns only vectors of 32 bytes, which we do not take.
    pub reorder: cudnnReorderType_t,
}

impl Default for Convolution {
    fn default() -> Self {
        Convolution {
            padding: Dims::default(),
            end_padding: Dims::default(),
            strides: Dims::default(),
            dilation: Dims::default(),
            mode: cudnnConvolutionMode_t::CUDNN_CONVOLUTION,
            compute: cudnnDataType_t::CUDNN_DATA_FLOAT,
            math: cudnnMathType_t::CUDNN_DEFAULT_MATH,
            groups: 1,
            reorder: cudnnReorderType_t::CUDNN_DEFAULT_REORDER,
        }
    }
}

impl Convolution {
    /// This descriptor with another padding, stride, dilation, mode and compute type.
    pub fn with_geometry(
        self,
        geometry: [&[c_int]; 3],
        mode: cudnnConvolutionMode_t,
        compute: cudnnDataType_t,
    ) -> Result<Self> {
        type Data = cudnnDataType_t;
        let [padding, strides, dilation] = geometry.map(Dims::from);
        require(padding.iter().all(|&it| it >= 0), "a padding is negative")?;
        require(
            strides.all_positive() && dilation.all_positive(),
            "a stride or dilation is not positive",
        )?;
        require(mode.name().is_some(), "the mode is unknown")?;
        let computable = [
            Data::CUDNN_DATA_HALF,
            Data::CUDNN_DATA_FLOAT,
            Data::CUDNN_DATA_DOUBLE,
            Data::CUDNN_DATA_INT32,
        ];
        require(
            computable.contains(&compute),
            "the compute type is not one that a convolution takes",
        )?;
        Ok(Convolution { padding, end_padding: padding, strides, dilation, mode, compute, ..self })
    }

    /// The first `rank` dimensions of the output.
    pub fn output_dims(&self, input: &Dims, filter: &Dims, rank: usize) -> Result<Dims> {
        let whole = self.padding.len() + 2;
        require(input.len() == whole && filter.len() == whole, "the descriptors' ranks differ")?;
        require((2..=whole).contains(&rank), "the output's rank is not the input's")?;
        let mut output = Dims::from(&input[..rank]);
        output[1] = filter[0];
        for axis in 0..rank - 2 {
            let padded = [input[axis + 2], self.padding[axis], self.end_padding[axis]]
                .map(i64::from)
                .iter()
                .sum::<i64>();
            let window = i64::from(filter[axis + 2] - 1) * i64::from(self.dilation[axis]) + 1;
            require(window <= padded, "the filter is larger than the padded input")?;
            let size = (padded - window) / i64::from(self.strides[axis]) + 1;
            output[axis + 2] = size.try_into().map_err(|_| Error::Declined(TOO_LARGE.into()))?;
        }
        Ok(output)
    }
}
