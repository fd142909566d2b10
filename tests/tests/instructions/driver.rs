//! The few calls of the Driver API that the runner needs, on whichever `libcuda.so.1` is found.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use anyhow::{Context, Result, ensure};
use libloading::Library;

type Handle = *mut c_void;

/// The size of the memory that a kernel may use as it likes.
const SCRATCH_BYTES: usize = 64 << 10;

/// Calls a driver function, and fails unless it succeeds.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        type Function = unsafe extern "C" fn($($ty),*) -> u32;
        // SAFETY: each use spells the function's C signature, and passes live pointers.
        let status = unsafe { $driver.library.get::<Function>(stringify!($name))?($($argument),*) };
        ensure!(status == 0, "{} returned {status}", stringify!($name));
    }};
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A context with one module in it. The driver stays loaded until the process ends.
pub struct Driver {
    library: &'static Library,
    module: Handle,
}

impl Driver {
    pub fn load(ptx: &str) -> Result<Self> {
        // SAFETY: a CUDA driver's initialisers may run in any process.
        let library = Box::leak(Box::new(unsafe { Library::new("libcuda.so.1") }?));
        let mut driver = Self { library, module: ptr::null_mut() };
        let (mut context, image) = (ptr::null_mut(), CString::new(ptx)?);
        call!(driver, cuInit(0 => u32));
        call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        call!(driver, cuCtxSetCurrent(context => Handle));
        call!(driver, cuModuleLoadData(&mut driver.module => *mut Handle, image.as_ptr() => *const c_char));
        Ok(driver)
    }

    pub fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(self, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => i32, 0 => i32));
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    /// Runs `kernel(input, output, scratch)`, and returns the output. That and the scratch memory
    /// start as zeros.
    pub fn run(
        &self,
        kernel: &str,
        shape: Shape,
        input: &[u64],
        length: usize,
    ) -> Result<Vec<u64>> {
        let mut output = vec![0; length];
        let scratch = vec![0; SCRATCH_BYTES / 8];
        let mut buffers = [self.upload(input)?, self.upload(&output)?, self.upload(&scratch)?];
        self.launch(kernel, shape, &mut buffers).with_context(|| format!("kernel {kernel}"))?;
        call!(self, cuMemcpyDtoH_v2(output.as_mut_ptr() => *mut u64, buffers[1] => u64, 8 * length => usize));
        for buffer in buffers {
            call!(self, cuMemFree_v2(buffer => u64));
        }
        Ok(output)
    }

    fn upload(&self, words: &[u64]) -> Result<u64> {
        let (mut address, bytes) = (0, size_of_val(words));
        call!(self, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize));
        call!(self, cuMemcpyHtoD_v2(address => u64, words.as_ptr() => *const u64, bytes => usize));
        Ok(address)
    }

    fn launch(&self, kernel: &str, shape: Shape, arguments: &mut [u64; 3]) -> Result<()> {
        let (name, mut function) = (CString::new(kernel)?, ptr::null_mut());
        let (Shape { grid, block, shared_bytes }, none) = (shape, ptr::null_mut());
        let pointers = arguments.each_mut().map(ptr::from_mut);
        call!(self, cuModuleGetFunction(
            &mut function => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char
        ));
        call!(self, cuLaunchKernel(
            function => Handle,
            grid[0] => u32, grid[1] => u32, grid[2] => u32,
            block[0] => u32, block[1] => u32, block[2] => u32,
            shared_bytes => u32, none => Handle, pointers.as_ptr() => *const *mut u64, none => Handle
        ));
        call!(self, cuCtxSynchronize());
        Ok(())
    }
}
