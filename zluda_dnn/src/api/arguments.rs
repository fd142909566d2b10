//! Checks of the tensors and scalars that a function takes. A failure names the argument.

use cuda_abi::cudnn9::*;
use zluda_common::backend::{self, check_pointer};
use zluda_common::border::FromRaw;
use zluda_common::driver::Work;
use zluda_kernels::{Array, Element, Kernels, Output, View};

use crate::descriptors::{FILTERS, TENSORS};
use crate::error::{Error, Result};
use crate::handle::Handle;

/// An argument that points to device memory, or to a scalar on the host.
#[derive(Clone, Copy)]
pub struct Pointer(*const c_void);

impl FromRaw<*const c_void> for Pointer {
    unsafe fn from_raw(raw: *const c_void) -> Self {
        Pointer(raw)
    }
}

impl FromRaw<*mut c_void> for Pointer {
    unsafe fn from_raw(raw: *mut c_void) -> Self {
        Pointer(raw)
    }
}

impl Pointer {
    pub const NULL: Pointer = Pointer(std::ptr::null());

    pub fn address(self) -> usize {
        self.0.addr()
    }

    pub fn array(self, name: &'static str, element: Element) -> Result<Array> {
        on_device(name, self.address(), element)
    }

    /// The array, or an absent one for a null pointer.
    pub fn array_if_given(self, name: &'static str, element: Element) -> Result<Array> {
        if self.0.is_null() { Ok(Array::default()) } else { self.array(name, element) }
    }

    /// The scalar of this type that it points to.
    pub fn scalar(self, name: &'static str, element: Element) -> Result<f64> {
        // SAFETY: it is null or valid for the use that its function makes of it, by `from_raw`.
        unsafe { element.read(self.0) }.ok_or(Error::Argument(name, "is null"))
    }
}

/// The elements at `address`, which the GPU is to follow.
pub fn on_device(name: &'static str, address: usize, element: Element) -> Result<Array> {
    check(address != 0, name, "is null")?;
    check(address.is_multiple_of(element.size()), name, "is misaligned")?;
    check_pointer(name, address)?;
    Ok(Array { address, element })
}

pub fn check(legal: bool, name: &'static str, complaint: &'static str) -> Result {
    if legal { Ok(()) } else { Err(Error::Argument(name, complaint)) }
}

/// Fails unless the enum has a `value` of that `name`.
pub fn known<T>(value: Option<T>, name: &'static str) -> Result {
    check(value.is_some(), name, "is unknown")
}

const UNSET: &str = "has a descriptor that is not live, or has not been set";

/// What a tensor's descriptor says, with the address 0.
pub fn shape(name: &'static str, descriptor: cudnnTensorDescriptor_t) -> Result<View> {
    TENSORS
        .get(descriptor)
        .ok()
        .filter(|it| !it.dims.is_empty())
        .ok_or(Error::Argument(name, UNSET))?
        .view()
}

pub fn filter_shape(name: &'static str, descriptor: cudnnFilterDescriptor_t) -> Result<View> {
    FILTERS
        .get(descriptor)
        .ok()
        .filter(|it| !it.dims.is_empty())
        .ok_or(Error::Argument(name, UNSET))?
        .view()
}

/// `shape` at `data`.
pub fn placed(name: &'static str, shape: View, data: Pointer) -> Result<View> {
    Ok(View { array: data.array(name, shape.array.element)?, ..shape })
}

pub fn tensor(
    name: &'static str,
    descriptor: cudnnTensorDescriptor_t,
    data: Pointer,
) -> Result<View> {
    placed(name, shape(name, descriptor)?, data)
}

/// Fails unless `view` has the dimensions and the type of `model`.
pub fn check_like(name: &'static str, view: &View, model: &View) -> Result {
    check(view.dims == model.dims, name, "has other dimensions than it must")?;
    check(view.array.element == model.array.element, name, "has another type than it must")
}

/// A tensor that must have the dimensions and the type of `model`.
pub fn tensor_like(
    model: &View,
    name: &'static str,
    descriptor: cudnnTensorDescriptor_t,
    data: Pointer,
) -> Result<View> {
    let view = tensor(name, descriptor, data)?;
    check_like(name, &view, model).map(|()| view)
}

/// The same, for the functions in which NVIDIA's library calls a misfit not supported.
pub fn tensor_like_or_declined(
    model: &View,
    name: &'static str,
    descriptor: cudnnTensorDescriptor_t,
    data: Pointer,
) -> Result<View> {
    let view = tensor(name, descriptor, data)?;
    check_like(name, &view, model).map(|()| view).map_err(Error::declined)
}

/// `view` as a result, with alpha and beta.
pub fn blended(view: View, alpha: Pointer, beta: Pointer) -> Result<Output> {
    let real = view.array.element.real();
    Ok(view.blended(alpha.scalar("alpha", real)?, beta.scalar("beta", real)?))
}

/// Has `launch` queue kernels on the handle's stream.
pub fn queue(
    handle: cudnnHandle_t,
    launch: impl FnOnce(&mut Kernels, &Work) -> Result<(), backend::Error>,
) -> Result {
    Handle::plan(handle, |planner, work| Ok(launch(planner.kernels(), work)?))
}
