//! Launches, and the two ways in which a program passes a kernel's arguments.

use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};

use super::array;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::function::Function;
use crate::hints;
use crate::launch::{self, Shape};
use crate::stream::Stream;

pub unsafe fn cuLaunchKernel(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    dynamic_shared: c_uint,
    stream: CUstream,
    list: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let shape = Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], dynamic_shared);
    // SAFETY: the program passes its kernel's arguments.
    unsafe { queue(function, &Stream::get(stream)?, shape, list, extra) }
}

pub unsafe fn cuLaunchCooperativeKernel(
    function: CUfunction,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    dynamic_shared: c_uint,
    stream: CUstream,
    list: *mut *mut c_void,
) -> Result {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let shape = Shape { grid, block, dynamic_shared, cooperative: true };
    // SAFETY: the program passes its kernel's arguments.
    unsafe { queue(function, &Stream::get(stream)?, shape, list, std::ptr::null_mut()) }
}

/// An event that may fire while the kernel runs fires after it.
pub unsafe fn cuLaunchKernelEx(
    config: Option<&CUlaunchConfig>,
    function: CUfunction,
    list: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    crate::driver::ensure_running()?;
    let it = config.ok_or(Error::INVALID_VALUE)?;
    let (grid, block) =
        ([it.gridDimX, it.gridDimY, it.gridDimZ], [it.blockDimX, it.blockDimY, it.blockDimZ]);
    let (stream, mut shape, mut events) =
        (Stream::get(it.hStream)?, Shape::new(grid, block, it.sharedMemBytes), Vec::new());
    // SAFETY: the program passes as many attributes as it says, each with the field set that its id
    // names, and its kernel's arguments.
    unsafe {
        for CUlaunchAttribute { id, value, .. } in array(it.attrs, it.numAttrs as usize)? {
            match *id {
                Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                    shape.cooperative = value.cooperative != 0
                }
                Attribute::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => {
                    events.push(Event::get(value.programmaticEvent.event)?)
                }
                Attribute::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                    events.push(Event::get(value.launchCompletionEvent.event)?)
                }
                other => hints::check(other, value)?,
            }
        }
        queue(function, &stream, shape, list, extra)?;
    }
    events.iter().try_for_each(|event| event.record(&stream))
}

/// # Safety
/// As for [`with_arguments`].
#[inline(always)]
unsafe fn queue(
    function: CUfunction,
    stream: &Stream,
    shape: Shape,
    list: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let function = Function::get_or_kernel(function, &stream.life)
        .map_err(|error| stop_if_heedless(stream).unwrap_or(error))?;
    // SAFETY: by this function's contract.
    unsafe {
        with_arguments(&function, list, extra, |list| {
            launch::launch(&function, stream, shape, list)
        })
    }
}

/// Stops the context if a library launches a kernel of an image that did not load. cuFFT 10 ignores
/// every status, and would report success for output that was never written.
fn stop_if_heedless(stream: &Stream) -> Option<Error> {
    let (library, status) = (
        crate::program::caller_that_lacks_kernels()?,
        Error(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU),
    );
    stream.life.system.stop(status);
    Some(status.because(format_args!("{library} goes on without its kernels, so the context is stopped before it gives wrong results")))
}

/// Calls `take` with a pointer to each argument.
///
/// # Safety
/// The arguments that the kernel declares must be in `list` or in `extra`.
#[inline(always)]
pub(super) unsafe fn with_arguments<T>(
    function: &Function,
    list: *mut *mut c_void,
    extra: *mut *mut c_void,
    take: impl FnOnce(&[*mut c_void]) -> Result<T>,
) -> Result<T> {
    let kernel = function.signature();
    // SAFETY: by this function's contract.
    unsafe {
        if extra.is_null() {
            return take(listed(kernel, list)?);
        }
        require(list.is_null())?;
        take(&launch::pointers_into(kernel, packed(kernel, extra)?.as_mut_ptr()))
    }
}

/// The program's `list` of pointers to the arguments.
///
/// # Safety
/// `list` must be null or have a pointer for each parameter.
unsafe fn listed<'a>(
    kernel: &ptx_jit::Kernel,
    list: *mut *mut c_void,
) -> Result<&'a [*mut c_void]> {
    // SAFETY: by this function's contract.
    let list = unsafe { array(list, kernel.parameters.len()) }?;
    require(list.iter().all(|argument| !argument.is_null())).map(|()| list)
}

/// A copy of the buffer of arguments in `extra`. One that is too short is filled up with zeros.
///
/// # Safety
/// As for [`packed_buffer`].
unsafe fn packed(kernel: &ptx_jit::Kernel, extra: *mut *mut c_void) -> Result<Vec<u8>> {
    // SAFETY: by this function's contract.
    let (buffer, size) = unsafe { packed_buffer(extra) }?;
    if size > kernel.parameter_bytes as usize {
        return Err(Error::LAUNCH_OUT_OF_RESOURCES);
    }
    // SAFETY: the program's buffer has the size that it states.
    let mut bytes = unsafe { array(buffer.cast::<u8>(), size) }?.to_vec();
    bytes.resize(kernel.parameter_bytes as usize, 0);
    Ok(bytes)
}

/// # Safety
/// `extra` must be pairs of a name and a value, and then `CU_LAUNCH_PARAM_END`.
unsafe fn packed_buffer(mut extra: *mut *mut c_void) -> Result<(*mut c_void, usize)> {
    let (mut buffer, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: by this function's contract; a size's value points to the size.
    unsafe {
        loop {
            match u32::try_from(extra.read().addr()) {
                Ok(CU_LAUNCH_PARAM_END_AS_INT) => return Ok((buffer, size)),
                Ok(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) => buffer = extra.add(1).read(),
                Ok(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) => {
                    size = *extra
                        .add(1)
                        .read()
                        .cast::<usize>()
                        .as_ref()
                        .ok_or(Error::INVALID_VALUE)?;
                }
                _ => return Err(Error::INVALID_VALUE),
            }
            extra = extra.add(2);
        }
    }
}
