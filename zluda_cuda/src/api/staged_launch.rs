//! Launches as they were before CUDA 4: the block and the arguments are first set on the function.

use std::ptr;

use cuda_abi::driver::*;

use super::array;
use crate::error::{Error, Result, require};
use crate::function::Function;
use crate::launch::{self, Shape};
use crate::stream::Stream;

/// The most that a kernel's arguments may take.
const ARGUMENT_BYTES: usize = 32764;

pub fn cuFuncSetBlockShape(function: CUfunction, x: c_int, y: c_int, z: c_int) -> Result {
    let (function, block) = (Function::get(function)?, [x, y, z].map(|size| size as u32));
    Shape::new([1; 3], block, 0).check(&function)?;
    function.staged.lock().block = Some(block);
    Ok(())
}

pub fn cuFuncSetSharedSize(function: CUfunction, bytes: c_uint) -> Result {
    let function = Function::get(function)?;
    require(bytes <= function.max_dynamic_shared()?)?;
    function.staged.lock().dynamic_shared = bytes;
    Ok(())
}

/// The kernel itself says how much of its arguments it takes.
pub fn cuParamSetSize(function: CUfunction, bytes: c_uint) -> Result {
    Function::get(function).and(require(bytes as usize <= ARGUMENT_BYTES))
}

fn set(function: CUfunction, offset: c_int, bytes: &[u8]) -> Result {
    let (function, start) =
        (Function::get(function)?, usize::try_from(offset).or(Err(Error::INVALID_VALUE))?);
    let (arguments, end) = (&mut function.staged.lock().arguments, start + bytes.len());
    require(end <= ARGUMENT_BYTES)?;
    arguments.resize(end.max(arguments.len()), 0);
    arguments[start..end].copy_from_slice(bytes);
    Ok(())
}

pub fn cuParamSeti(function: CUfunction, offset: c_int, value: c_uint) -> Result {
    set(function, offset, &value.to_ne_bytes())
}

pub fn cuParamSetf(function: CUfunction, offset: c_int, value: f32) -> Result {
    set(function, offset, &value.to_ne_bytes())
}

pub unsafe fn cuParamSetv(
    function: CUfunction,
    offset: c_int,
    value: *mut c_void,
    size: c_uint,
) -> Result {
    // SAFETY: the program's value has that size.
    set(function, offset, unsafe { array(value.cast(), size as usize) }?)
}

pub fn cuLaunchGridAsync(
    function: CUfunction,
    width: c_int,
    height: c_int,
    stream: CUstream,
) -> Result {
    let (stream, function) = (Stream::get(stream)?, Function::get(function)?);
    let (kernel, mut staged) = (function.signature(), function.staged.lock().clone());
    staged.arguments.resize(kernel.parameter_bytes as usize, 0);
    let shape = Shape::new(
        [width as u32, height as u32, 1],
        staged.block.unwrap_or([1; 3]),
        staged.dynamic_shared,
    );
    // SAFETY: the bytes cover every parameter.
    unsafe {
        launch::launch(
            &function,
            &stream,
            shape,
            &launch::pointers_into(kernel, staged.arguments.as_mut_ptr()),
        )
    }
}

pub fn cuLaunchGrid(function: CUfunction, width: c_int, height: c_int) -> Result {
    cuLaunchGridAsync(function, width, height, ptr::null_mut())
}

pub fn cuLaunch(function: CUfunction) -> Result {
    cuLaunchGrid(function, 1, 1)
}
