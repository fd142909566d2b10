//! cuDNN's three convolutions. They order their arguments alike, and differ in the tensors' roles.

use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use cuda_abi::cudnn9::{cudnnDataType_t as Data, *};

use crate::api::{Library, Owned, host_array, input, out};
use crate::element::Element;
use crate::format::{Bytes, Convolution, Layout, Tensor};
use crate::replay::Device;
use crate::sums::{self, Sums, TF32_NARROWING, Terms, View, each_index};

/// `CUDNN_DIM_MAX`.
const MOST_DIMENSIONS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    BackwardData,
    BackwardFilter,
}

impl Direction {
    pub fn of(function: &str) -> Option<Self> {
        match function {
            "cudnnConvolutionForward" => Some(Self::Forward),
            "cudnnConvolutionBackwardData" => Some(Self::BackwardData),
            "cudnnConvolutionBackwardFilter" => Some(Self::BackwardFilter),
            _ => None,
        }
    }

    /// The tensors' names, in the order of the arguments.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Forward => ["x", "w", "y"],
            Self::BackwardData => ["w", "dy", "dx"],
            Self::BackwardFilter => ["x", "dy", "dw"],
        }
    }

    fn is_filter(self, tensor: usize) -> bool {
        self.names()[tensor].ends_with('w')
    }

    /// Reads a call's arguments and descriptors.
    ///
    /// # Safety
    /// `words` must be the program's arguments to this function of `cudnn`.
    pub unsafe fn read(self, cudnn: Library, words: &[u64]) -> Result<Convolution> {
        let &[_, alpha, a_shape, a, b_shape, b, shape, algorithm, _, _, beta, c_shape, c] = words
        else {
            bail!("it has {} arguments", words.len());
        };
        ensure!(![a_shape, b_shape, c_shape, shape].contains(&0), "a descriptor is null");
        let (mut count, mut mode, mut compute_type) = (0_u32, 0, 0);
        let [mut padding, mut stride, mut dilation] = [(); 3].map(|()| vec![0; MOST_DIMENSIONS]);
        // SAFETY: the descriptors and scalars are the program's. Each array has the room stated.
        unsafe {
            let tensors = [
                read_tensor(cudnn, self.is_filter(0), a_shape, a)?,
                read_tensor(cudnn, self.is_filter(1), b_shape, b)?,
                read_tensor(cudnn, self.is_filter(2), c_shape, c)?,
            ];
            let mut words = vec![shape, MOST_DIMENSIONS as u64 - 2, out(&mut count)];
            words.extend([&mut padding, &mut stride, &mut dilation].map(|it| out(&mut it[..])));
            words.extend([out(&mut mode), out(&mut compute_type)]);
            cudnn.call("cudnnGetConvolutionNdDescriptor", &words)?;
            for list in [&mut padding, &mut stride, &mut dilation] {
                list.truncate(count as usize);
            }
            let scalar = scalar_type(&tensors).size();
            Ok(Convolution {
                tensors,
                padding,
                stride,
                dilation,
                groups: cudnn.get("cudnnGetConvolutionGroupCount", &[shape])?,
                mode,
                compute_type,
                math_type: cudnn.get("cudnnGetConvolutionMathType", &[shape])?,
                algorithm: algorithm as u32,
                alpha: Bytes(host_array(alpha, scalar)?),
                beta: Bytes(host_array(beta, scalar)?),
            })
        }
    }

    /// Checks that a call is sound, and gives its arithmetic.
    pub fn sums(self, it: &Convolution) -> Result<Sums> {
        let rank = it.padding.len() + 2;
        ensure!(
            rank <= MOST_DIMENSIONS
                && [&it.stride, &it.dilation].iter().all(|list| list.len() + 2 == rank)
                && it.stride.iter().chain(&it.dilation).chain([&it.groups]).all(|&step| step > 0),
            "its convolution descriptor is not valid"
        );
        let view = |index: usize| {
            view(self.names()[index], &it.tensors[index], self.is_filter(index), rank)
        };
        let views = [view(0)?, view(1)?, view(2)?];
        let [filter, output] = match self {
            Self::Forward => [1, 2],
            Self::BackwardData => [0, 1],
            Self::BackwardFilter => [2, 1],
        }
        .map(|index| views[index].dimensions.clone());
        let per_group = (filter[0] / i64::from(it.groups)).max(1);
        // What one sum runs over: channels or images, and then places.
        let range = match self {
            Self::Forward => filter[1..].to_vec(),
            Self::BackwardData => [&[per_group], &filter[2..]].concat(),
            Self::BackwardFilter => [&output[..1], &output[2..]].concat(),
        };

        let (factor, accumulator) = (views[0].element, element(it.compute_type)?);
        let may_narrow =
            factor == Element::F32 && it.math_type != cudnnMathType_t::CUDNN_FMA_MATH.0;
        let narrowing = if may_narrow { TF32_NARROWING } else { 0.0 };
        // Any library may transform in the accumulator's type. Asked to, it may do so in the factors'.
        let transformed_in = match self.transforms(it.algorithm) {
            true => factor.roundoff().max(narrowing / 2.0),
            false => scalar_type(&it.tensors).roundoff(),
        };
        Ok(Sums {
            operands: vec![views],
            length: range.iter().map(|&length| length as f64).product(),
            terms: self.terms(it, filter, per_group, range),
            alpha: sums::absolute(scalar_type(&it.tensors), &it.alpha.0),
            beta: sums::absolute(scalar_type(&it.tensors), &it.beta.0),
            accumulator,
            narrowing,
            spread: 64.0 * transformed_in,
        })
    }

    /// Whether `algorithm` is Winograd's or an FFT.
    fn transforms(self, algorithm: u32) -> bool {
        let name = match self {
            Self::Forward => cudnnConvolutionFwdAlgo_t(algorithm).name(),
            Self::BackwardData => cudnnConvolutionBwdDataAlgo_t(algorithm).name(),
            Self::BackwardFilter => cudnnConvolutionBwdFilterAlgo_t(algorithm).name(),
        };
        let name = name.unwrap_or_default().to_string_lossy();
        name.contains("FFT") || name.contains("WINOGRAD")
    }

    /// Each term joins `x[image, channel, place]`, `w[map, channel in group, tap]` and
    /// `y[image, map, spot]`, where `place = spot * stride + shift(tap)`.
    fn terms(self, it: &Convolution, filter: Vec<i64>, per_group: i64, range: Vec<i64>) -> Terms {
        let [padding, stride, dilation] =
            [&it.padding, &it.stride, &it.dilation].map(|it| wide(it));
        let flipped = it.mode == cudnnConvolutionMode_t::CUDNN_CONVOLUTION.0;
        let (rank, channels) = (filter.len(), filter[1]);
        let shift = move |axis: usize, tap: i64| {
            let tap = if flipped { filter[axis] - 1 - tap } else { tap };
            tap * dilation[axis - 2] - padding[axis - 2]
        };
        Box::new(move |at, visit| {
            let [mut x, mut w, mut y] = [[0; MOST_DIMENSIONS]; 3];
            each_index(&range, |step| {
                (y[0], y[1], w[1]) = match self {
                    Self::Forward => (at[0], at[1], step[0]),
                    Self::BackwardData => {
                        (at[0], at[1] / channels * per_group + step[0], at[1] % channels)
                    }
                    Self::BackwardFilter => (step[0], at[0], at[1]),
                };
                (x[0], x[1], w[0]) = (y[0], y[1] / per_group * channels + w[1], y[1]);
                for axis in 2..rank {
                    let (own, other, stride) = (at[axis], step[axis - 1], stride[axis - 2]);
                    (w[axis], y[axis]) = match self {
                        Self::Forward => (other, own),
                        Self::BackwardData => (other, (own - shift(axis, other)) / stride),
                        Self::BackwardFilter => (own, other),
                    };
                    x[axis] = y[axis] * stride + shift(axis, w[axis]);
                    if self == Self::BackwardData && x[axis] != own {
                        return ControlFlow::Continue(());
                    }
                }
                match self {
                    Self::Forward => visit(&x[..rank], &w[..rank]),
                    Self::BackwardData => visit(&w[..rank], &y[..rank]),
                    Self::BackwardFilter => visit(&x[..rank], &y[..rank]),
                }
            })
        })
    }

    /// Makes the call again. `function` must be this one, and [`sums`](Self::sums) have passed.
    pub fn run(self, function: &str, it: &Convolution, device: &mut Device<'_>) -> Result<()> {
        let (cudnn, handle) = device.handle(["cudnnCreate", "cudnnDestroy"])?;
        let [alpha, beta] = [&it.alpha, &it.beta].map(Bytes::aligned);
        let [a, b, c] = it.tensors.each_ref().map(|tensor| device.moved(tensor.address));
        let algorithm = it.algorithm.into();
        // SAFETY: the arrays have the lengths stated, as `sums` has checked. The host pointers are
        // to our own values, and the rest are in device memory of our own.
        unsafe {
            let described = it.tensors.iter().map(|tensor| describe(cudnn, tensor));
            let shapes = described.collect::<Result<Vec<_>>>()?;
            let [a_shape, b_shape, c_shape] = [0, 1, 2].map(|index| shapes[index].handle);
            let names = ["cudnnCreateConvolutionDescriptor", "cudnnDestroyConvolutionDescriptor"];
            let owned = Owned::new(cudnn, names, &[])?;
            let shape = owned.handle;
            let mut words = vec![shape, it.padding.len() as u64];
            words.extend([&it.padding, &it.stride, &it.dilation].map(|list| input(&list[..])));
            words.extend([it.mode, it.compute_type].map(u64::from));
            cudnn.call("cudnnSetConvolutionNdDescriptor", &words)?;
            cudnn.call("cudnnSetConvolutionGroupCount", &[shape, it.groups as u64])?;
            cudnn.call("cudnnSetConvolutionMathType", &[shape, it.math_type.into()])?;

            // Each library needs its own amount. If it will not say, the call itself says why.
            let query = format!("{}WorkspaceSize", function.replace("cudnn", "cudnnGet"));
            let words = [handle, a_shape, b_shape, shape, c_shape, algorithm];
            let size = cudnn.get::<u64>(&query, &words).unwrap_or(0);
            let workspace = device.allocate(size)?;
            let mut words = vec![handle, input(&alpha), a_shape, a, b_shape, b, shape, algorithm];
            words.extend([workspace, size, input(&beta), c_shape, c]);
            cudnn.call(function, &words)
        }
    }
}

fn wide(list: &[i32]) -> Vec<i64> {
    list.iter().copied().map(i64::from).collect()
}

fn element(data_type: u32) -> Result<Element> {
    Ok(match Data(data_type) {
        Data::CUDNN_DATA_HALF => Element::F16,
        Data::CUDNN_DATA_BFLOAT16 => Element::Bf16,
        Data::CUDNN_DATA_FLOAT => Element::F32,
        Data::CUDNN_DATA_DOUBLE => Element::F64,
        other => bail!("convolutions of {other:?} are not captured"),
    })
}

fn scalar_type([.., output]: &[Tensor; 3]) -> Element {
    if output.data_type == Data::CUDNN_DATA_DOUBLE.0 { Element::F64 } else { Element::F32 }
}

fn view(name: &str, tensor: &Tensor, is_filter: bool, rank: usize) -> Result<View> {
    let dimensions = wide(&tensor.dimensions);
    let sound = dimensions.len() == rank && dimensions.iter().all(|&length| length > 0);
    let packed = |fastest_first: Vec<usize>| {
        let (mut strides, mut stride) = (vec![0; rank], 1_i64);
        for axis in fastest_first {
            strides[axis] = stride;
            stride = stride.saturating_mul(dimensions[axis]);
        }
        strides
    };
    let strides = match tensor.layout {
        Layout::Strides(ref strides) if sound && !is_filter && strides.len() == rank => {
            wide(strides)
        }
        Layout::Format(format) if sound && is_filter => match cudnnTensorFormat_t(format) {
            cudnnTensorFormat_t::CUDNN_TENSOR_NCHW => packed((0..rank).rev().collect()),
            cudnnTensorFormat_t::CUDNN_TENSOR_NHWC => {
                packed([1].into_iter().chain((2..rank).rev()).chain([0]).collect())
            }
            other => bail!("filters in {other:?} are not captured"),
        },
        _ => bail!("the descriptor of {name} is not valid"),
    };
    let element = element(tensor.data_type)?;
    Ok(View { name: name.into(), address: tensor.address, element, parts: 1, dimensions, strides })
}

/// # Safety
/// `descriptor` must be a filter's or a tensor's, as stated.
unsafe fn read_tensor(
    cudnn: Library,
    is_filter: bool,
    descriptor: u64,
    address: u64,
) -> Result<Tensor> {
    let (mut data_type, mut format, mut rank) = (0, 0, 0_u32);
    let (mut dimensions, mut strides) = (vec![0; MOST_DIMENSIONS], vec![0; MOST_DIMENSIONS]);
    let first = [descriptor, MOST_DIMENSIONS as u64, out(&mut data_type)];
    let (symbol, rest) = if is_filter {
        ("cudnnGetFilterNdDescriptor", [out(&mut format), out(&mut rank), out(&mut dimensions[..])])
    } else {
        let (dimensions, strides) = (out(&mut dimensions[..]), out(&mut strides[..]));
        ("cudnnGetTensorNdDescriptor", [out(&mut rank), dimensions, strides])
    };
    // SAFETY: by this function's contract, and each array has the room stated.
    unsafe { cudnn.call(symbol, &[first, rest].concat()) }?;
    dimensions.truncate(rank as usize);
    strides.truncate(rank as usize);
    let layout = if is_filter { Layout::Format(format) } else { Layout::Strides(strides) };
    Ok(Tensor { address, data_type, dimensions, layout })
}

/// # Safety
/// `tensor` must have as many strides as dimensions, if it has any.
unsafe fn describe(cudnn: Library, tensor: &Tensor) -> Result<Owned> {
    let (rank, dimensions) = (tensor.dimensions.len() as u64, input(&tensor.dimensions[..]));
    let (names, set, rest) = match &tensor.layout {
        Layout::Strides(strides) => (
            ["cudnnCreateTensorDescriptor", "cudnnDestroyTensorDescriptor"],
            "cudnnSetTensorNdDescriptor",
            [rank, dimensions, input(&strides[..])],
        ),
        &Layout::Format(format) => (
            ["cudnnCreateFilterDescriptor", "cudnnDestroyFilterDescriptor"],
            "cudnnSetFilterNdDescriptor",
            [format.into(), rank, dimensions],
        ),
    };
    // SAFETY: by this function's contract.
    unsafe {
        let owned = Owned::new(cudnn, names, &[])?;
        cudnn.call(set, &[&[owned.handle, tensor.data_type.into()], &rest[..]].concat())?;
        Ok(owned)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The `[x, w, y]` indices of every term of a strided, dilated, padded and grouped convolution.
    fn all_terms(direction: Direction) -> BTreeSet<[Vec<i64>; 3]> {
        let tensor = |name: &str| {
            let (dimensions, layout) = match name.trim_start_matches('d') {
                "x" => (vec![2, 4, 7], Layout::Strides(vec![28, 7, 1])),
                "w" => (vec![6, 2, 3], Layout::Format(0)),
                _ => (vec![2, 6, 3], Layout::Strides(vec![18, 3, 1])),
            };
            Tensor { address: 4096, data_type: 0, dimensions, layout }
        };
        let convolution = Convolution {
            tensors: direction.names().map(tensor),
            padding: vec![1],
            stride: vec![2],
            dilation: vec![2],
            groups: 2,
            mode: cudnnConvolutionMode_t::CUDNN_CONVOLUTION.0,
            compute_type: 0,
            math_type: 0,
            algorithm: 0,
            alpha: Bytes(Vec::new()),
            beta: Bytes(Vec::new()),
        };
        let sums = direction.sums(&convolution).unwrap();
        let ([a, b, c], mut terms) = (&sums.operands[0], BTreeSet::new());
        let _ = each_index(&c.dimensions, |at| {
            (sums.terms)(at, &mut |first, second| {
                if a.address_of(first).and(b.address_of(second)).is_some() {
                    let term = match direction {
                        Direction::Forward => [first, second, at],
                        Direction::BackwardData => [at, first, second],
                        Direction::BackwardFilter => [first, at, second],
                    };
                    assert!(terms.insert(term.map(<[i64]>::to_vec)));
                }
                ControlFlow::Continue(())
            })
        });
        terms
    }

    #[test]
    fn the_three_directions_have_the_same_terms() {
        let forward = all_terms(Direction::Forward);
        // Of 3 spots by 3 taps, the first and the last pair fall in the padding.
        assert_eq!(forward.len(), 2 * 6 * 2 * 7);
        assert!(forward.contains(&[vec![1, 3, 5], vec![4, 1, 0], vec![1, 4, 1]]));
        assert_eq!(all_terms(Direction::BackwardData), forward);
        assert_eq!(all_terms(Direction::BackwardFilter), forward);
    }
}
