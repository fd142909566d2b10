//! The last check: one kernel through our driver on each GPU, as a CUDA program would run it.

use std::ffi::CStr;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, anyhow, ensure};
use cuda_abi::driver::*;

use super::report::{Check, DEBUG, doctor_with};

const THREADS: u32 = 64;

/// Thread `i` stores `i * i + 1` in element `i`.
const PTX: &CStr = c"
.version 7.0
.target sm_52
.address_size 64
.visible .entry squares(.param .u64 out)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [out];
    cvta.to.global.u64 %rd0, %rd0;
    mov.u32 %r0, %tid.x;
    mad.lo.u32 %r1, %r0, %r0, 1;
    mul.wide.u32 %rd1, %r0, 4;
    add.u64 %rd2, %rd0, %rd1;
    st.global.u32 [%rd2], %r1;
    ret;
}
";

const ABSENT: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;

mod api {
    #![allow(non_snake_case, clippy::too_many_arguments)]
    use super::*;

    abi_support::loader! {
        struct Driver[10];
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
    }
}

/// Calls a function of the driver; an error names it and its status.
macro_rules! call {
    ($driver:ident.$function:ident($($argument:expr),*)) => {
        let status = $driver.$function($($argument),*);
        ensure!(status == CUresult::CUDA_SUCCESS, "{} gave {status:?}", stringify!($function));
    };
}

pub fn check(driver: &Path) -> Check {
    match run_on_each_gpu(driver) {
        Ok(1) => Check::ok("kernel", "ran, and gave the right answer"),
        Ok(count) => Check::ok("kernel", format!("ran, and gave the right answer on {count} GPUs")),
        Err(error) => {
            let fix = format!(
                "mend any failure above, and follow the driver's message on stderr; {} says more",
                doctor_with(DEBUG)
            );
            Check::failed("kernel", error, &fix)
        }
    }
}

fn run_on_each_gpu(path: &Path) -> Result<i32> {
    let library = zluda_common::loader::open(path).map_err(|why| anyhow!(why))?;
    // SAFETY: the signatures are those of `cuda.h`. Every pointer is to a local of the type or size
    // that the call expects, and every handle is one that the driver has just given.
    unsafe {
        let driver = api::Driver::from_library(library);
        let mut count = 0;
        call!(driver.cuInit(0));
        call!(driver.cuDeviceGetCount(&mut count));
        ensure!(count > 0, "the driver offers no GPU");
        for ordinal in 0..count {
            let (mut device, mut address) = (0, 0);
            let (mut context, mut module, mut kernel) = (null_mut(), null_mut(), null_mut());
            let mut squares = [0_u32; THREADS as usize];
            call!(driver.cuDeviceGet(&mut device, ordinal));
            call!(driver.cuCtxCreate_v2(&mut context, 0, device));
            call!(driver.cuModuleLoadData(&mut module, PTX.as_ptr().cast()));
            call!(driver.cuModuleGetFunction(&mut kernel, module, c"squares".as_ptr()));
            call!(driver.cuMemAlloc_v2(&mut address, size_of_val(&squares)));
            let mut parameters = [(&raw mut address).cast()];
            let (parameters, stream, extra) = (parameters.as_mut_ptr(), null_mut(), null_mut());
            call!(
                driver.cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, stream, parameters, extra)
            );
            call!(driver.cuMemcpyDtoH_v2(
                squares.as_mut_ptr().cast(),
                address,
                size_of_val(&squares)
            ));
            call!(driver.cuCtxDestroy_v2(context));
            let right = squares.into_iter().eq((0..THREADS).map(|i| i * i + 1));
            ensure!(right, "GPU {ordinal} gave a wrong answer");
        }
        Ok(count)
    }
}
