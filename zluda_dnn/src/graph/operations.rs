//! A graph's tensors and operations, read from their descriptors and checked by themselves.

use cuda_abi::cudnn9::{
    cudnnBackendAttributeName_t as Name, cudnnBackendDescriptorType_t as Kind,
    cudnnDataType_t as Data, cudnnPointwiseMode_t as Mode, *,
};
use zluda_kernels::pointwise::{Formula, Function, Reducer};
use zluda_kernels::{Array, Dims, Element, MAX_RANK, View};

use super::{Descriptor, Meaning, wrong};
use crate::api::layers::reducer;
use crate::convolution::{Pass, Problem};
use crate::descriptors::{Convolution, element};
use crate::error::{Error, Result, limit, require};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Device,
    /// It only joins operations, and lies in the workspace.
    Virtual,
    /// A scalar on the host.
    ByValue,
}

#[derive(Clone, Copy)]
pub struct Tensor {
    pub id: i64,
    pub view: View,
    pub storage: Storage,
}

fn dims(descriptor: &Descriptor, name: Name) -> Result<Dims> {
    let values = descriptor.integers(name)?;
    limit(values.len() <= MAX_RANK, "there are too many dimensions")?;
    values
        .into_iter()
        .map(|it| {
            i32::try_from(it)
                .or(Err(Error::Declined("a size or a stride needs more than 32 bits".into())))
        })
        .collect()
}

impl Tensor {
    pub(super) fn new(of: &Descriptor) -> Result<Tensor> {
        let (sizes, strides) = (
            dims(of, Name::CUDNN_ATTR_TENSOR_DIMENSIONS)?,
            dims(of, Name::CUDNN_ATTR_TENSOR_STRIDES)?,
        );
        require(!sizes.is_empty() && sizes.all_positive(), "a tensor's dimension is not positive")?;
        require(
            sizes.len() == strides.len(),
            "a tensor does not have a stride for each dimension",
        )?;
        limit(
            sizes.span(&strides).max(sizes.product()) < 1 << 31,
            "a tensor has 2^31 elements or more",
        )?;
        let is_set = |name| of.integer(name).map(|it| it != 0);
        if of.integer(Name::CUDNN_ATTR_TENSOR_VECTOR_COUNT)? != 1
            || is_set(Name::CUDNN_ATTR_TENSOR_REORDERING_MODE)?
        {
            return Err(Error::Unsupported("a vectorised or reordered tensor".into()));
        }
        let storage = match (
            is_set(Name::CUDNN_ATTR_TENSOR_IS_VIRTUAL)?,
            is_set(Name::CUDNN_ATTR_TENSOR_IS_BY_VALUE)?,
        ) {
            (false, false) => Storage::Device,
            (true, false) => Storage::Virtual,
            (false, true) if sizes.product() == 1 => Storage::ByValue,
            _ => {
                return Err(wrong(
                    Name::CUDNN_ATTR_TENSOR_IS_BY_VALUE,
                    "is only for a scalar that is not virtual",
                ));
            }
        };
        let element = match Data(of.integer(Name::CUDNN_ATTR_TENSOR_DATA_TYPE)? as u32) {
            Data::CUDNN_DATA_BOOLEAN if storage == Storage::Virtual => Element::U8,
            data => element(data)?,
        };
        // A size of 1 makes its stride meaningless, and where a virtual tensor lies is for us to say.
        let is_scattered = storage == Storage::Virtual && sizes.span(&strides) != sizes.product();
        let strides = if is_scattered {
            sizes.packed()
        } else {
            sizes
                .iter()
                .zip(&*strides)
                .map(|(&size, &it)| if size == 1 { it.max(1) } else { it })
                .collect()
        };
        let view = View { array: Array { address: 0, element }, dims: sizes, strides };
        Ok(Tensor { id: of.integer(Name::CUDNN_ATTR_TENSOR_UNIQUE_ID)?, view, storage })
    }

    fn of(operation: &Descriptor, name: Name) -> Result<Tensor> {
        match operation.parts(name)?[0].meaning {
            Some(Meaning::Tensor(tensor)) => Ok(tensor),
            _ => Err(wrong(name, "is not a tensor")),
        }
    }
}

#[derive(Clone)]
pub enum Action {
    /// Its inputs are the two factors, then the source and the bias if it fuses them.
    Convolve {
        problem: Box<Problem>,
        compute: Data,
        alpha: f64,
        beta: f64,
    },
    Multiply,
    /// With a factor for each input.
    Pointwise(Formula, [f64; 3]),
    Reduce(Reducer),
}

#[derive(Clone)]
pub struct Operation {
    pub action: Action,
    pub inputs: Vec<Tensor>,
    pub output: Tensor,
}

impl Operation {
    /// `None` for a descriptor of an operation's settings, which this only checks.
    pub(super) fn new(of: &Descriptor) -> Result<Option<Operation>> {
        macro_rules! convolve {
            ($pass:ident $prefix:ident: $($name:ident)*) => { pastey::paste! {
                convolve(of, Pass::$pass, [$(Name::[<CUDNN_ATTR_OPERATION_CONVOLUTION_ $prefix _ $name>]),*])
            }};
        }
        match of.kind {
            Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => {
                convolve!(Forward FORWARD: X W Y CONV_DESC ALPHA BETA)
            }
            Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => {
                convolve!(BackwardData BWD_DATA: DX W DY CONV_DESC ALPHA BETA)
            }
            Kind::CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => {
                convolve!(BackwardFilter BWD_FILTER: X DW DY CONV_DESC ALPHA BETA)
            }
            Kind::CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR => multiply(of),
            Kind::CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => pointwise(of),
            Kind::CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR => reduce(of),
            Kind::CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => return convolution(of).map(|_| None),
            Kind::CUDNN_BACKEND_POINTWISE_DESCRIPTOR => return formula(of).map(|_| None),
            Kind::CUDNN_BACKEND_REDUCTION_DESCRIPTOR => return reduction(of).map(|_| None),
            _ => return Ok(None),
        }
        .map(Some)
    }
}

fn convolution(of: &Descriptor) -> Result<Convolution> {
    let names = [
        Name::CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
        Name::CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
        Name::CUDNN_ATTR_CONVOLUTION_DILATIONS,
        Name::CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
    ];
    let rank = of.integer(Name::CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)?;
    let [padding, strides, dilation, end_padding] = names.map(|name| {
        let values = dims(of, name)?;
        if values.len() as i64 == rank && values.iter().all(|&it| it >= 0) {
            Ok(values)
        } else {
            Err(wrong(name, "is negative, or not of the stated rank"))
        }
    });
    let mode = cudnnConvolutionMode_t(of.integer(Name::CUDNN_ATTR_CONVOLUTION_CONV_MODE)? as u32);
    let compute = Data(of.integer(Name::CUDNN_ATTR_CONVOLUTION_COMP_TYPE)? as u32);
    Ok(Convolution {
        end_padding: end_padding?,
        ..Convolution::default().with_geometry([&padding?, &strides?, &dilation?], mode, compute)?
    })
}

/// A tensor may have its groups as a dimension, at `axis`. This joins them to the channels after it.
fn without_groups(view: View, axis: usize) -> Result<View> {
    let View { dims, strides, .. } = view;
    limit(
        dims[axis] == 1
            || strides[axis] as i64 == i64::from(dims[axis + 1]) * i64::from(strides[axis + 1]),
        "there are gaps between groups",
    )?;
    let rest = |values: Dims| {
        Dims::from_iter((0..dims.len()).filter(|&it| it != axis).map(|it| values[it]))
    };
    let mut joined = View { dims: rest(dims), strides: rest(strides), ..view };
    joined.dims[axis] *= dims[axis];
    Ok(joined)
}

fn convolve(
    of: &Descriptor,
    pass: Pass,
    [x, w, y, settings, alpha, beta]: [Name; 6],
) -> Result<Operation> {
    let convolution = convolution(of.part(settings, Kind::CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?)?;
    let tensors = [Tensor::of(of, x)?, Tensor::of(of, w)?, Tensor::of(of, y)?];
    let mut views = tensors.map(|it| it.view);
    if views.iter().all(|it| it.dims.len() == convolution.padding.len() + 3) {
        views = [
            without_groups(views[0], 1)?,
            without_groups(views[1], 0)?,
            without_groups(views[2], 1)?,
        ];
    }
    let problem = Box::new(Problem::new(pass, views, &convolution)?);
    let [a, b, output] = problem.by_role(tensors);
    let action = Action::Convolve {
        problem,
        compute: convolution.compute,
        alpha: of.real(alpha)?,
        beta: of.real(beta)?,
    };
    Ok(Operation { action, inputs: vec![a, b], output })
}

fn multiply(of: &Descriptor) -> Result<Operation> {
    of.part(Name::CUDNN_ATTR_OPERATION_MATMUL_DESC, Kind::CUDNN_BACKEND_MATMUL_DESCRIPTOR)?;
    let inputs = [
        Tensor::of(of, Name::CUDNN_ATTR_OPERATION_MATMUL_ADESC)?,
        Tensor::of(of, Name::CUDNN_ATTR_OPERATION_MATMUL_BDESC)?,
    ];
    let output = Tensor::of(of, Name::CUDNN_ATTR_OPERATION_MATMUL_CDESC)?;
    let fits = match [&*inputs[0].view.dims, &*inputs[1].view.dims, &*output.view.dims] {
        [[a @ .., rows, depth], [b @ .., other_depth, columns], [c @ .., m, n]] => {
            let batches = [a, b].map(Dims::from);
            (rows, depth, columns) == (m, other_depth, n)
                && batches.iter().all(|it| it.broadcasts_to(&c.into()))
                && (0..c.len()).all(|it| a[it].max(b[it]) == c[it])
        }
        _ => false,
    };
    require(fits, "the dimensions of A, B and C do not make a product")?;
    Ok(Operation { action: Action::Multiply, inputs: inputs.into(), output })
}

/// The function, and the number of its inputs. A gradient has `None` for that.
fn formula(of: &Descriptor) -> Result<(Formula, Option<usize>)> {
    macro_rules! modes {
        ($mode:expr; $($inputs:expr => $($name:ident $function:ident),*;)*) => { pastey::paste! {
            match $mode {
                $($(Mode::[<CUDNN_POINTWISE_ $name>] => (Function::$function, $inputs),)*)*
                other => return Err(Error::Unsupported(format!("{other:?}"))),
            }
        }};
    }
    let (function, inputs) = modes! { Mode(of.integer(Name::CUDNN_ATTR_POINTWISE_MODE)? as u32);
        Some(1) => ABS Absolute, CEIL Ceiling, COS Cosine, EXP Exponential, FLOOR Floor, LOG Logarithm, NEG Negate, RSQRT InverseSquareRoot,
            SIN Sine, SQRT SquareRoot, TAN Tangent, ERF Erf, IDENTITY Identity, RECIPROCAL Reciprocal, LOGICAL_NOT Not, RELU_FWD Relu, TANH_FWD Tanh,
            SIGMOID_FWD Sigmoid, ELU_FWD Elu, GELU_FWD Gelu, SOFTPLUS_FWD Softplus, SWISH_FWD Swish, GELU_APPROX_TANH_FWD GeluByTanh;
        Some(2) => ADD Add, ADD_SQUARE AddSquare, DIV Divide, MAX Maximum, MIN Minimum, MOD Modulo, MUL Multiply, POW Power, SUB Subtract,
            CMP_EQ Equal, CMP_NEQ Unequal, CMP_GT Greater, CMP_GE GreaterOrEqual, CMP_LT Less, CMP_LE LessOrEqual, LOGICAL_AND And, LOGICAL_OR Or;
        Some(3) => BINARY_SELECT Select;
        None => RELU_BWD ReluGradient, TANH_BWD TanhGradient, SIGMOID_BWD SigmoidGradient, ELU_BWD EluGradient, GELU_BWD GeluGradient,
            SOFTPLUS_BWD SoftplusGradient, SWISH_BWD SwishGradient, GELU_APPROX_TANH_BWD GeluByTanhGradient;
    };
    let parameters = match function {
        Function::Relu | Function::ReluGradient => {
            let upper = Some(of.real(Name::CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP)?)
                .filter(|&it| it < f32::MAX.into())
                .unwrap_or(f64::INFINITY);
            [
                of.real(Name::CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP)?,
                upper,
                of.real(Name::CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE)?,
            ]
        }
        Function::Elu | Function::EluGradient => {
            [of.real(Name::CUDNN_ATTR_POINTWISE_ELU_ALPHA)?; 3]
        }
        Function::Softplus | Function::SoftplusGradient => {
            [of.real(Name::CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA)?; 3]
        }
        Function::Swish | Function::SwishGradient => {
            [of.real(Name::CUDNN_ATTR_POINTWISE_SWISH_BETA)?; 3]
        }
        _ => [0.0; 3],
    };
    Ok((
        Formula {
            function,
            parameters,
            ignores_nan: of.integer(Name::CUDNN_ATTR_POINTWISE_NAN_PROPAGATION)? == 0,
        },
        inputs,
    ))
}

fn pointwise(of: &Descriptor) -> Result<Operation> {
    let (formula, count) = formula(of.part(
        Name::CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
        Kind::CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
    )?)?;
    let x = Name::CUDNN_ATTR_OPERATION_POINTWISE_XDESC;
    let (inputs, output): (&[Name], _) = match count {
        Some(count) => (
            &[
                x,
                Name::CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                Name::CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
            ][..count],
            Name::CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
        ),
        None => (
            &[x, Name::CUDNN_ATTR_OPERATION_POINTWISE_DYDESC],
            Name::CUDNN_ATTR_OPERATION_POINTWISE_DXDESC,
        ),
    };
    let (inputs, output) = (
        inputs.iter().map(|&it| Tensor::of(of, it)).collect::<Result<Vec<_>>>()?,
        Tensor::of(of, output)?,
    );
    let fits =
        |it: &Tensor| it.view.dims.product() == 1 || it.view.dims.broadcasts_to(&output.view.dims);
    require(inputs.iter().all(fits), "an input has a size that is neither 1 nor the result's")?;
    let factors = [
        of.real(Name::CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1)?,
        of.real(Name::CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)?,
        1.0,
    ];
    Ok(Operation { action: Action::Pointwise(formula, factors), inputs, output })
}

fn reduction(of: &Descriptor) -> Result<Reducer> {
    let name = Name::CUDNN_ATTR_REDUCTION_OPERATOR;
    reducer(cudnnReduceTensorOp_t(of.integer(name)? as u32)).ok_or(wrong(name, "is unknown"))
}

fn reduce(of: &Descriptor) -> Result<Operation> {
    let reducer = reduction(of.part(
        Name::CUDNN_ATTR_OPERATION_REDUCTION_DESC,
        Kind::CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
    )?)?;
    let (input, output) = (
        Tensor::of(of, Name::CUDNN_ATTR_OPERATION_REDUCTION_XDESC)?,
        Tensor::of(of, Name::CUDNN_ATTR_OPERATION_REDUCTION_YDESC)?,
    );
    require(
        output.view.dims.broadcasts_to(&input.view.dims),
        "the result has a size that is neither 1 nor the input's",
    )?;
    Ok(Operation { action: Action::Reduce(reducer), inputs: vec![input], output })
}
