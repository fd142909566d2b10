//! Our driver, used as a CUDA program would use it.

use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::null_mut;

use anyhow::{Result, anyhow, ensure};
use cuda_abi::driver::*;
use zluda_conformance::{Device, SCRATCH_BYTES, Shape};

use crate::environment::DRIVER;

const ABSENT: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;

mod api {
    #![allow(non_snake_case, clippy::too_many_arguments)]
    use super::*;

    abi_support::loader! {
        struct Driver[13];
        0 fn cuInit(flags: c_uint) -> CUresult = ABSENT;
        1 fn cuDeviceGetCount(count: *mut c_int) -> CUresult = ABSENT;
        2 fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> CUresult = ABSENT;
        3 fn cuCtxCreate_v2(context: *mut CUcontext, flags: c_uint, device: CUdevice) -> CUresult = ABSENT;
        4 fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void) -> CUresult = ABSENT;
        5 fn cuModuleGetFunction(kernel: *mut CUfunction, module: CUmodule, name: *const c_char) -> CUresult = ABSENT;
        6 fn cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize) -> CUresult = ABSENT;
        7 fn cuLaunchKernel(
            kernel: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
        ) -> CUresult = ABSENT;
        8 fn cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, size: usize) -> CUresult = ABSENT;
        9 fn cuCtxDestroy_v2(context: CUcontext) -> CUresult = ABSENT;
        10 fn cuMemcpyHtoD_v2(to: CUdeviceptr, from: *const c_void, size: usize) -> CUresult = ABSENT;
        11 fn cuMemFree_v2(address: CUdeviceptr) -> CUresult = ABSENT;
        12 fn cuCtxSynchronize() -> CUresult = ABSENT;
    }
}

/// Calls a function whose status is 0 for success; an error names it and its status.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr),*)) => {
        let status = $library.$function($($argument),*);
        anyhow::ensure!(status.0 == 0, "{} gave {status:?}", stringify!($function));
    };
}
pub(super) use call;

/// Opens one of the libraries in our folder.
pub fn open(name: &str) -> Result<libloading::Library> {
    zluda_common::loader::open(crate::own_folder()?.join(name)).map_err(|why| anyhow!(why))
}

/// A context, which is the thread's current one for as long as it lives.
pub struct Gpu {
    driver: api::Driver,
    context: CUcontext,
}

impl Gpu {
    /// The GPU of this number, if there are so many.
    pub fn open(ordinal: i32) -> Result<Option<Gpu>> {
        let (mut count, mut device, mut context) = (0, 0, null_mut());
        // SAFETY: the signatures are those of `cuda.h`, and every pointer is to a local of its type.
        unsafe {
            let driver = api::Driver::from_library(open(DRIVER)?);
            call!(driver, cuInit(0));
            call!(driver, cuDeviceGetCount(&mut count));
            ensure!(count > 0, "the driver offers no GPU");
            if ordinal >= count {
                return Ok(None);
            }
            call!(driver, cuDeviceGet(&mut device, ordinal));
            call!(driver, cuCtxCreate_v2(&mut context, 0, device));
            Ok(Some(Gpu { driver, context }))
        }
    }

    pub fn load(&self, ptx: &str) -> Result<Module<'_>> {
        let (text, mut handle) = (CString::new(ptx)?, null_mut());
        // SAFETY: the text ends in a NUL, and `handle` is writable.
        unsafe {
            call!(self.driver, cuModuleLoadData(&mut handle, text.as_ptr().cast()));
        }
        Ok(Module { gpu: self, handle })
    }

    pub fn upload<T: Number>(&self, values: &[T]) -> Result<Array<'_, T>> {
        let (mut address, bytes) = (0, size_of_val(values));
        // SAFETY: `address` is writable, and both ends of the copy have that many bytes.
        unsafe {
            call!(self.driver, cuMemAlloc_v2(&mut address, bytes));
            call!(self.driver, cuMemcpyHtoD_v2(address, values.as_ptr().cast(), bytes));
        }
        Ok(Array { gpu: self, address, length: values.len(), element: PhantomData })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is destroyed once.
        unsafe { self.driver.cuCtxDestroy_v2(self.context) };
    }
}

/// A type of which any bits are a value.
pub trait Number: Copy + Default {}
impl Number for f32 {}
impl Number for u64 {}

pub struct Array<'a, T> {
    gpu: &'a Gpu,
    address: CUdeviceptr,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Number> Array<'_, T> {
    pub fn pointer(&self) -> *mut c_void {
        std::ptr::without_provenance_mut(self.address as usize)
    }

    pub fn download(&self) -> Result<Vec<T>> {
        let mut values = vec![T::default(); self.length];
        // SAFETY: both ends of the copy have that many bytes, and any of them make a `T`.
        unsafe {
            call!(self.gpu.driver, cuCtxSynchronize());
            call!(
                self.gpu.driver,
                cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), self.address, size_of_val(&values[..]))
            );
        }
        Ok(values)
    }
}

impl<T> Drop for Array<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the memory is live, and is freed once.
        unsafe { self.gpu.driver.cuMemFree_v2(self.address) };
    }
}

pub struct Module<'a> {
    gpu: &'a Gpu,
    handle: CUmodule,
}

impl Device for Module<'_> {
    fn run(&self, kernel: &str, shape: Shape, input: &[u64], length: usize) -> Result<Vec<u64>> {
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = shape;
        let (gpu, name, mut function) = (self.gpu, CString::new(kernel)?, null_mut());
        let arrays = [
            gpu.upload(input)?,
            gpu.upload(&vec![0; length])?,
            gpu.upload(&vec![0; SCRATCH_BYTES / 8])?,
        ];
        let mut parameters = arrays.each_ref().map(|it| (&raw const it.address).cast_mut().cast());
        // SAFETY: the module is live, and each of our kernels takes three addresses.
        unsafe {
            call!(gpu.driver, cuModuleGetFunction(&mut function, self.handle, name.as_ptr()));
            let list = parameters.as_mut_ptr();
            call!(
                gpu.driver,
                cuLaunchKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_bytes,
                    null_mut(),
                    list,
                    null_mut()
                )
            );
        }
        arrays[1].download()
    }
}
