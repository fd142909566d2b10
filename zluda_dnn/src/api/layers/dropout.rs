//! Dropout. The generator is ours, so a seed gives other masks than on NVIDIA's library.

use cuda_abi::cudnn9::*;
use zluda_common::border::Out;
use zluda_kernels::Element;
use zluda_kernels::dropout::{Dropout, STATE_SIZE, mask_size};

use super::{Tensor, descriptors};
use crate::api::arguments::*;
use crate::error::Result;
use crate::handle::Handle;

type Descriptor = cudnnDropoutDescriptor_t;

#[derive(Clone, Copy, Default)]
pub(crate) struct Generator {
    probability: f32,
    state: usize,
    seed: u64,
}

descriptors!(DROPOUTS: Generator = Dropout, "dropoutDesc");

pub fn cudnnDropoutGetStatesSize(handle: cudnnHandle_t, size: Out<usize>) -> Result {
    Handle::get(handle)?;
    Ok(size.set(STATE_SIZE)?)
}

pub fn cudnnDropoutGetReserveSpaceSize(of_x: Tensor, size: Out<usize>) -> Result {
    Ok(size.set(mask_size(shape("x", of_x)?.dims.product()))?)
}

/// Without a state, it changes only the probability.
pub fn cudnnRestoreDropoutDescriptor(
    descriptor: Descriptor,
    handle: cudnnHandle_t,
    probability: f32,
    state: Pointer,
    size: usize,
    seed: u64,
) -> Result {
    Handle::get(handle)?;
    check((0.0..=1.0).contains(&probability), "dropout", "is no probability")?;
    let state = state.array_if_given("states", Element::F64)?.address;
    check(state == 0 || size >= STATE_SIZE, "stateSizeInBytes", "is too small")?;
    DROPOUTS.update(descriptor, |old| {
        Ok(if state == 0 {
            Generator { probability, ..old }
        } else {
            Generator { probability, state, seed }
        })
    })
}

pub fn cudnnSetDropoutDescriptor(
    descriptor: Descriptor,
    handle: cudnnHandle_t,
    probability: f32,
    state: Pointer,
    size: usize,
    seed: u64,
) -> Result {
    cudnnRestoreDropoutDescriptor(descriptor, handle, probability, state, size, seed)?;
    match state.address() {
        0 => Ok(()),
        state => queue(handle, |kernels, work| kernels.seed_dropout(work, state, seed)),
    }
}

pub fn cudnnGetDropoutDescriptor(
    descriptor: Descriptor,
    handle: cudnnHandle_t,
    probability: Out<f32>,
    state: Out<*mut c_void>,
    seed: Out<u64>,
) -> Result {
    Handle::get(handle)?;
    let held = DROPOUTS.get(descriptor)?;
    Ok(probability
        .set(held.probability)
        .and(state.set(std::ptr::with_exposed_provenance_mut(held.state)))
        .and(seed.set(held.seed))?)
}

type Argument = (&'static str, Tensor, Pointer);

fn run(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    draws: bool,
    input: Argument,
    output: Argument,
    mask: Pointer,
    size: usize,
) -> Result {
    let (held, input) = (DROPOUTS.get(descriptor)?, tensor(input.0, input.1, input.2)?);
    let (output, mask) = (
        tensor_like(&input, output.0, output.1, output.2)?,
        mask.array("reserveSpace", Element::I32)?.address,
    );
    check(size >= mask_size(input.dims.product()), "reserveSpaceSizeInBytes", "is too small")?;
    if held.probability == 0.0 {
        return queue(handle, |kernels, work| kernels.copy(work, input, output.output()));
    }
    check(!draws || held.state != 0, "dropoutDesc", "has no states")?;
    let dropout =
        Dropout { probability: held.probability.into(), state: draws.then_some(held.state), mask };
    queue(handle, |kernels, work| kernels.dropout(work, dropout, input, output))
}

pub fn cudnnDropoutForward(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    of_x: Tensor,
    x: Pointer,
    of_y: Tensor,
    y: Pointer,
    mask: Pointer,
    size: usize,
) -> Result {
    run(handle, descriptor, true, ("x", of_x, x), ("y", of_y, y), mask, size)
}

pub fn cudnnDropoutBackward(
    handle: cudnnHandle_t,
    descriptor: Descriptor,
    of_dy: Tensor,
    dy: Pointer,
    of_dx: Tensor,
    dx: Pointer,
    mask: Pointer,
    size: usize,
) -> Result {
    run(handle, descriptor, false, ("dy", of_dy, dy), ("dx", of_dx, dx), mask, size)
}
