//! The linker.

use std::ffi::CStr;

use cuda_abi::driver::*;
use ptx_jit::Image;
use zluda_common::border::Out;

use super::{JitOptions, array};
use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::link::Link;
use crate::platform;

pub unsafe fn cuLinkCreate_v2(
    option_count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
    handle: Out<CUlinkState>,
) -> Result {
    Life::current()?;
    handle.require()?;
    // SAFETY: the program passes its options, and keeps their values until it destroys the link.
    let options = unsafe { JitOptions::new(option_count, options, values) }?;
    Ok(handle.set(Link::create(options))?)
}

/// An input's own options only tune NVIDIA's assembler.
pub unsafe fn cuLinkAddData_v2(
    link: CUlinkState,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    name: Option<&CStr>,
    option_count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    let link = Link::get(link)?;
    require(!data.is_null() && size > 0)?;
    // SAFETY: the program passes as many options and bytes as it says.
    let bytes = unsafe {
        JitOptions::new(option_count, options, values)?;
        array(data.cast::<u8>(), size)?
    };
    let name = name.map(CStr::to_string_lossy).unwrap_or_default();
    link.lock().add(kind, &name, read(kind, bytes)?)
}

pub unsafe fn cuLinkAddFile_v2(
    link: CUlinkState,
    kind: CUjitInputType,
    path: Option<&CStr>,
    option_count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    let (link, path) = (Link::get(link)?, platform::path(path.ok_or(Error::INVALID_VALUE)?));
    // SAFETY: the program passes as many options as it says.
    unsafe { JitOptions::new(option_count, options, values) }?;
    let bytes = std::fs::read(&path).map_err(|_| Error::FILE_NOT_FOUND)?;
    link.lock().add(kind, &path.to_string_lossy(), read(kind, &bytes)?)
}

/// What a program takes for a cubin may be the PTX of an earlier link.
fn read(kind: CUjitInputType, bytes: &[u8]) -> Result<super::ReadImage> {
    match kind {
        CUjitInputType::CU_JIT_INPUT_CUBIN
        | CUjitInputType::CU_JIT_INPUT_PTX
        | CUjitInputType::CU_JIT_INPUT_FATBINARY => Ok(Image::from_bytes(bytes)),
        CUjitInputType::CU_JIT_INPUT_OBJECT | CUjitInputType::CU_JIT_INPUT_LIBRARY => {
            Ok(Image::from_host_file(bytes))
        }
        CUjitInputType::CU_JIT_INPUT_NVVM => Err(Error::unsupported("CU_JIT_INPUT_NVVM")),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn cuLinkComplete(link: CUlinkState, image: Out<*mut c_void>, size: Out<usize>) -> Result {
    let link = Link::get(link)?;
    image.require()?;
    let mut link = link.lock();
    let text = link.complete()?;
    size.set_if_wanted(text.len());
    Ok(image.set(text.as_mut_ptr().cast())?)
}

pub fn cuLinkDestroy(link: CUlinkState) -> Result {
    Link::destroy(link)
}

// The older ABIs take the same arguments.
pub use {
    cuLinkAddData_v2 as cuLinkAddData, cuLinkAddFile_v2 as cuLinkAddFile,
    cuLinkCreate_v2 as cuLinkCreate,
};
