//! Libraries and kernels: modules and functions that belong to no context.

use std::ffi::CStr;

use cuda_abi::driver::*;
use zluda_common::border::Out;

use super::jit_options::JitOptions;
use super::{
    ReadImage, array, check_cache_preference, get_variable, parameter_info, read_file, read_memory,
    write_list,
};
use crate::context::Life;
use crate::device::Device;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::library::{Kernel, Library};

/// No library option matters to us, as we copy the image and have no unified function table.
fn load(
    handle: Out<CUlibrary>,
    image: ReadImage,
    jit: JitOptions,
    options: &[CUlibraryOption],
) -> Result {
    handle.require()?;
    require(options.iter().all(|option| option.0 < CUlibraryOption::CU_LIBRARY_NUM_OPTIONS.0))?;
    Ok(handle.set(Library::load(jit.conclude_library(image))?)?)
}

/// Defines a load from one kind of source.
macro_rules! loads {
    ($($name:ident($source:ty) by $read:ident;)*) => {$(
        pub unsafe fn $name(
            handle: Out<CUlibrary>,
            source: $source,
            jit_options: *mut CUjit_option,
            jit_values: *mut *mut c_void,
            jit_count: c_uint,
            options: *mut CUlibraryOption,
            _values: *mut *mut c_void,
            count: c_uint,
        ) -> Result {
            driver::ensure_running()?;
            // SAFETY: the program passes an image, and arrays of the lengths that it states.
            unsafe {
                let jit = JitOptions::new(jit_count, jit_options, jit_values)?;
                load(handle, $read(source)?, jit, array(options, count as usize)?)
            }
        }
    )*};
}

loads! {
    cuLibraryLoadData(*const c_void) by read_memory;
    cuLibraryLoadFromFile(Option<&CStr>) by read_file;
}

pub fn cuLibraryUnload(library: CUlibrary) -> Result {
    Library::get(library)?.unload()
}

pub fn cuLibraryGetModule(module: Out<CUmodule>, library: CUlibrary) -> Result {
    Ok(module.set(Library::get(library)?.module(&Life::current()?)?.handle())?)
}

pub fn cuLibraryGetKernel(
    kernel: Out<CUkernel>,
    library: CUlibrary,
    name: Option<&CStr>,
) -> Result {
    let library = Library::get(library)?;
    let name = name.ok_or(Error::INVALID_VALUE)?;
    Ok(kernel.set(library.kernel(library.program()?.kernel_index(name)?)?)?)
}

pub fn cuLibraryGetKernelCount(count: Out<c_uint>, library: CUlibrary) -> Result {
    Ok(count.set(Library::get(library)?.program()?.interface().kernels.len() as c_uint)?)
}

pub unsafe fn cuLibraryEnumerateKernels(
    kernels: *mut CUkernel,
    room: c_uint,
    library: CUlibrary,
) -> Result {
    let library = Library::get(library)?;
    let all = (0..library.program()?.interface().kernels.len()).map(|index| library.kernel(index));
    // SAFETY: the program has room for that many.
    unsafe { write_list(kernels, all.take(room as usize)) }
}

pub fn cuLibraryGetGlobal(
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    library: CUlibrary,
    name: Option<&CStr>,
) -> Result {
    get_variable(address, size, &*Library::get(library)?.module(&Life::current()?)?, name)
}

/// It needs no context.
pub fn cuLibraryGetManaged(
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    library: CUlibrary,
    name: Option<&CStr>,
) -> Result {
    let (library, name) = (Library::get(library)?, name.ok_or(Error::INVALID_VALUE)?);
    address.require().or(size.require())?;
    let variables = &library.program()?.interface().variables;
    let index = variables.iter().position(|it| it.name.as_bytes() == name.to_bytes());
    let (index, managed) = index.zip(library.managed()?).ok_or(Error::NOT_FOUND)?;
    address.set_if_wanted(managed.address(index).ok_or(Error::NOT_FOUND)?);
    size.set_if_wanted(variables[index].size as usize);
    Ok(())
}

pub fn cuKernelGetFunction(function: Out<CUfunction>, kernel: CUkernel) -> Result {
    let kernel = Kernel::get(kernel)?;
    Ok(function.set(kernel.library.module(&Life::current()?)?.loaded_function(kernel.index)?)?)
}

pub fn cuKernelGetLibrary(library: Out<CUlibrary>, kernel: CUkernel) -> Result {
    Ok(library.set(Kernel::get(kernel)?.library.handle())?)
}

pub fn cuKernelGetName(name: Out<*const c_char>, kernel: CUkernel) -> Result {
    Ok(name.set(Kernel::get(kernel)?.name.as_ptr())?)
}

pub fn cuKernelGetParamInfo(
    kernel: CUkernel,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    let kernel = Kernel::get(kernel)?;
    parameter_info(
        &kernel.library.program()?.interface().kernels[kernel.index],
        index,
        offset,
        size,
    )
}

pub fn cuKernelGetAttribute(
    value: Out<c_int>,
    attribute: CUfunction_attribute,
    kernel: CUkernel,
    device: CUdevice,
) -> Result {
    Ok(value
        .set(Kernel::get(kernel)?.on_device(Device::get(device)?, |it| it.attribute(attribute))?)?)
}

pub fn cuKernelSetAttribute(
    attribute: CUfunction_attribute,
    value: c_int,
    kernel: CUkernel,
    device: CUdevice,
) -> Result {
    Kernel::get(kernel)?.on_device(Device::get(device)?, |it| it.set_attribute(attribute, value))
}

/// Only a hint: a Radeon's shared memory is apart from its cache.
pub fn cuKernelSetCacheConfig(
    kernel: CUkernel,
    preference: CUfunc_cache,
    device: CUdevice,
) -> Result {
    Kernel::get(kernel)?;
    Device::get(device)?;
    check_cache_preference(preference)
}
