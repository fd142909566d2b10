//! Arithmetic on whole tensors.

use cuda_abi::cudnn9::{
    cudnnDataType_t as Data, cudnnNanPropagation_t as Nan, cudnnOpTensorOp_t as Op, *,
};
use zluda_common::border::Out;
use zluda_kernels::View;
use zluda_kernels::pointwise::{Formula, Function};

use super::{Tensor, descriptors, ignores_nan};
use crate::api::arguments::*;
use crate::error::Result;

#[derive(Clone, Copy, Default)]
pub(crate) struct Operation(Op, Data, Nan);

descriptors!(OPERATIONS: Operation = OpTensor, "opTensorDesc");

pub fn cudnnSetOpTensorDescriptor(
    descriptor: cudnnOpTensorDescriptor_t,
    op: Op,
    compute: Data,
    nan: Nan,
) -> Result {
    known(op.name(), "opTensorOp")?;
    known(compute.name(), "opTensorCompType")?;
    known(nan.name(), "opTensorNanOpt")?;
    OPERATIONS.update(descriptor, |_| Ok(Operation(op, compute, nan)))
}

pub fn cudnnGetOpTensorDescriptor(
    descriptor: cudnnOpTensorDescriptor_t,
    op: Out<Op>,
    compute: Out<Data>,
    nan: Out<Nan>,
) -> Result {
    let held = OPERATIONS.get(descriptor)?;
    Ok(op.set(held.0).and(compute.set(held.1)).and(nan.set(held.2))?)
}

/// An input each of whose sizes is 1 or the result's.
fn broadcast(result: &View, name: &'static str, descriptor: Tensor, data: Pointer) -> Result<View> {
    let view = tensor(name, descriptor, data)?;
    check(
        view.dims.broadcasts_to(&result.dims),
        name,
        "has a size that is neither 1 nor the result's",
    )?;
    check(
        view.array.element.real() == result.array.element.real(),
        name,
        "has a type that does not suit the result's",
    )
    .map(|()| view)
}

#[rustfmt::skip]
pub fn cudnnOpTensor(
    handle: cudnnHandle_t, descriptor: cudnnOpTensorDescriptor_t, alpha1: Pointer, of_a: Tensor, a: Pointer,
    alpha2: Pointer, of_b: Tensor, b: Pointer, beta: Pointer, of_c: Tensor, c: Pointer,
) -> Result {
    let (Operation(op, _, nan), c) = (OPERATIONS.get(descriptor)?, tensor("C", of_c, c)?);
    let function = match op {
        Op::CUDNN_OP_TENSOR_ADD => Function::Add,
        Op::CUDNN_OP_TENSOR_MUL => Function::Multiply,
        Op::CUDNN_OP_TENSOR_MIN => Function::Minimum,
        Op::CUDNN_OP_TENSOR_MAX => Function::Maximum,
        Op::CUDNN_OP_TENSOR_SQRT => Function::SquareRoot,
        _ => Function::Complement,
    };
    let real = c.array.element.real();
    let first = (alpha1.scalar("alpha1", real)?, broadcast(&c, "A", of_a, a)?);
    let second = match function {
        Function::SquareRoot | Function::Complement => Default::default(),
        _ => (alpha2.scalar("alpha2", real)?, broadcast(&c, "B", of_b, b)?),
    };
    let (formula, output) = (Formula { ignores_nan: ignores_nan(nan), ..function.into() }, c.blended(1.0, beta.scalar("beta", real)?));
    queue(handle, |kernels, work| kernels.pointwise(work, formula, &[first, second], output))
}

pub fn cudnnAddTensor(
    handle: cudnnHandle_t,
    alpha: Pointer,
    of_a: Tensor,
    a: Pointer,
    beta: Pointer,
    of_c: Tensor,
    c: Pointer,
) -> Result {
    let c = tensor("C", of_c, c)?;
    let (a, output) = (broadcast(&c, "A", of_a, a)?, blended(c, alpha, beta)?);
    queue(handle, |kernels, work| kernels.copy(work, a, output))
}

pub fn cudnnSetTensor(handle: cudnnHandle_t, of_y: Tensor, y: Pointer, value: Pointer) -> Result {
    let y = tensor("y", of_y, y)?;
    // For halves NVIDIA's library reads a float, whatever its manual says.
    let element =
        Some(y.array.element).filter(|it| it.is_integer()).unwrap_or(y.array.element.real());
    let constant = Formula::constant(value.scalar("valuePtr", element)?);
    queue(handle, |kernels, work| kernels.pointwise(work, constant, &[], y.output()))
}

pub fn cudnnScaleTensor(handle: cudnnHandle_t, of_y: Tensor, y: Pointer, alpha: Pointer) -> Result {
    let y = tensor("y", of_y, y)?;
    let output = y.blended(alpha.scalar("alpha", y.array.element.real())?, 0.0);
    queue(handle, |kernels, work| kernels.copy(work, y, output))
}
