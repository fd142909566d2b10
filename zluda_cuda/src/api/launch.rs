//! Launches, and the two ways in which a program passes a kernel's arguments.

use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};

use super::array;
use crate::error::{Error, Result, require};
use crate::function::Function;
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
    let stream = Stream::get(stream)?;
    let function = Function::get_or_kernel(function, &stream.life)?;
    let shape = Shape {
        grid: [grid_x, grid_y, grid_z],
        block: [block_x, block_y, block_z],
        dynamic_shared,
    };
    let kernel = function.signature();
    // SAFETY: the program passes the arguments that its kernel declares, in one of the two ways.
    unsafe {
        if extra.is_null() {
            return launch::launch(&function, &stream, shape, listed(kernel, list)?);
        }
        require(list.is_null())?;
        let mut bytes = packed(kernel, extra)?;
        let start = bytes.as_mut_ptr().cast::<c_void>();
        let list: Vec<_> =
            kernel.parameters.iter().map(|it| start.byte_add(it.offset as usize)).collect();
        launch::launch(&function, &stream, shape, &list)
    }
}

pub unsafe fn cuLaunchKernelEx(
    config: Option<&CUlaunchConfig>,
    function: CUfunction,
    list: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    crate::driver::ensure_running()?;
    let it = config.ok_or(Error::INVALID_VALUE)?;
    // SAFETY: the program passes as many attributes as it says, and the rest as to `cuLaunchKernel`.
    unsafe {
        array(it.attrs, it.numAttrs as usize)?.iter().try_for_each(check_attribute)?;
        cuLaunchKernel(
            function,
            it.gridDimX,
            it.gridDimY,
            it.gridDimZ,
            it.blockDimX,
            it.blockDimY,
            it.blockDimZ,
            it.sharedMemBytes,
            it.hStream,
            list,
            extra,
        )
    }
}

/// Accepts the attributes that a launch may pass over without changing what it means.
fn check_attribute(attribute: &CUlaunchAttribute) -> Result {
    // SAFETY: it is called only where the id says that this field of the union is set.
    let is_cooperative = || unsafe { attribute.value.cooperative } != 0;
    match attribute.id {
        Attribute::CU_LAUNCH_ATTRIBUTE_IGNORE
        | Attribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
        | Attribute::CU_LAUNCH_ATTRIBUTE_PRIORITY
        | Attribute::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
        | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
        | Attribute::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => Ok(()),
        Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE if !is_cooperative() => Ok(()),
        other => Err(Error::unsupported_constant(other.name())),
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
