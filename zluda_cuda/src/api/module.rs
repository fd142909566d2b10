//! Modules.

use std::ffi::CStr;
use std::ptr;

use cuda_abi::driver::*;
use ptx_jit::Image;
use zluda_common::border::Out;

use super::jit_options::JitOptions;
use super::write_list;
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::graph::capture;
use crate::module::Module;
use crate::program::{self, Program};
use crate::{driver, platform};

pub(super) type ReadImage = std::result::Result<Image, ptx_jit::Error>;

pub(super) fn read_file(path: Option<&CStr>) -> Result<ReadImage> {
    let path = platform::path(path.ok_or(Error::INVALID_VALUE)?);
    let bytes = std::fs::read(&path).map_err(|_| Error::FILE_NOT_FOUND)?;
    Ok(Image::from_bytes(&bytes).map(|image| image.named(&path.to_string_lossy())))
}

/// # Safety
/// `image` must be null, a fatbin, its wrapper, an ELF file, or text that ends in a NUL.
pub(super) unsafe fn read_memory(image: *const c_void) -> Result<ReadImage> {
    require(!image.is_null())?;
    // SAFETY: by this function's contract.
    Ok(unsafe { Image::from_pointer(image) })
}

fn load(
    handle: Out<CUmodule>,
    read: impl FnOnce() -> Result<ReadImage>,
    options: Option<JitOptions>,
) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let mut program = read()?.and_then(Program::parse);
    if let Some(options) = options {
        program = options.conclude(program);
    }
    let program = program.map_err(|error| program::report(&error))?;
    Ok(handle.set(Module::load(life, program, None)?.handle())?)
}

pub fn cuModuleLoad(handle: Out<CUmodule>, path: Option<&CStr>) -> Result {
    load(handle, || read_file(path), None)
}

pub unsafe fn cuModuleLoadData(handle: Out<CUmodule>, image: *const c_void) -> Result {
    // SAFETY: the program passes an image, and there are no options.
    unsafe { cuModuleLoadDataEx(handle, image, 0, ptr::null_mut(), ptr::null_mut()) }
}

pub use cuModuleLoadData as cuModuleLoadFatBinary;

pub unsafe fn cuModuleLoadDataEx(
    handle: Out<CUmodule>,
    image: *const c_void,
    option_count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    // SAFETY: the program passes an image and its options.
    unsafe {
        load(handle, || read_memory(image), Some(JitOptions::new(option_count, options, values)?))
    }
}

pub fn cuModuleUnload(module: CUmodule) -> Result {
    let module = Module::get(module)?;
    capture::refuse_unsafe_call()?;
    if module.library.is_some() { Err(Error::NOT_PERMITTED) } else { module.unload() }
}

pub fn cuModuleGetFunction(
    function: Out<CUfunction>,
    module: CUmodule,
    name: Option<&CStr>,
) -> Result {
    let module = Module::get(module)?;
    function.require()?;
    let index = module.program.kernel_index(name.ok_or(Error::INVALID_VALUE)?)?;
    Ok(function.set(module.loaded_function(index)?)?)
}

pub fn cuModuleGetFunctionCount(count: Out<c_uint>, module: CUmodule) -> Result {
    Ok(count.set(Module::get(module)?.program.interface().kernels.len() as c_uint)?)
}

/// None is compiled before it is needed.
pub unsafe fn cuModuleEnumerateFunctions(
    functions: *mut CUfunction,
    room: c_uint,
    module: CUmodule,
) -> Result {
    let module = Module::get(module)?;
    let all = (0..module.program.interface().kernels.len())
        .map(|index| Ok(module.function(index).handle()));
    // SAFETY: the program has room for that many.
    unsafe { write_list(functions, all.take(room as usize)) }
}

pub(super) fn get_variable(
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    module: &Module,
    name: Option<&CStr>,
) -> Result {
    address.require().or(size.require())?;
    let variable = module.variable(name.ok_or(Error::INVALID_VALUE)?)?;
    address.set_if_wanted(variable.0);
    size.set_if_wanted(variable.1);
    Ok(())
}

pub fn cuModuleGetGlobal_v2(
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    module: CUmodule,
    name: Option<&CStr>,
) -> Result {
    get_variable(address, size, &*Module::get(module)?, name)
}

pub fn cuModuleGetLoadingMode(mode: Out<CUmoduleLoadingMode>) -> Result {
    driver::ensure_running()?;
    Ok(mode.set(match driver::loads_eagerly() {
        true => CUmoduleLoadingMode::CU_MODULE_EAGER_LOADING,
        false => CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING,
    })?)
}
