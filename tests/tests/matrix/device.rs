//! Runs kernels through the Driver API or through HIP, whose functions for it are alike.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

type Handle = *mut c_void;

/// Calls the function that has the first name in CUDA and the second in HIP.
macro_rules! call {
    ($device:expr, $cuda:ident | $hip:ident ($($argument:expr => $ty:ty),*)) => {{
        let name = if $device.is_hip { stringify!($hip) } else { stringify!($cuda) };
        // SAFETY: each use spells the C signature of both functions, and passes live pointers.
        let status = unsafe {
            $device.library.get::<unsafe extern "C" fn($($ty),*) -> u32>(name)?($($argument),*)
        };
        ensure!(status == 0, "{name} returned {status}");
    }};
}

/// A GPU with one module on it. The library stays loaded until the process ends.
pub struct Device {
    library: &'static Library,
    is_hip: bool,
    module: Handle,
}

impl Device {
    pub fn cuda(ptx: &str) -> Result<Self> {
        Self::open("libcuda.so.1", false, CString::new(ptx)?.as_bytes_with_nul())
    }

    pub fn hip(code_object: &[u8]) -> Result<Self> {
        Self::open("libamdhip64.so.7", true, code_object)
    }

    fn open(name: &str, is_hip: bool, image: &[u8]) -> Result<Self> {
        // SAFETY: these libraries' initialisers may run in any process.
        let library = Box::leak(Box::new(unsafe { Library::new(name) }?));
        let (mut device, mut context) = (Self { library, is_hip, module: null_mut() }, null_mut());
        // HIP reads the image when a kernel is first used.
        let image = image.to_vec().leak().as_ptr();
        call!(device, cuInit | hipInit(0 => u32));
        call!(device, cuDevicePrimaryCtxRetain | hipDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        call!(device, cuCtxSetCurrent | hipCtxSetCurrent(context => Handle));
        call!(device, cuModuleLoadData | hipModuleLoadData(&mut device.module => *mut Handle, image => *const u8));
        Ok(device)
    }

    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(self, cuDeviceGetName | hipDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => i32, 0 => i32));
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    /// Runs `kernel(memory)` on blocks of one warp, and brings the memory back.
    pub fn run(&self, kernel: &str, blocks: u32, memory: &mut [u32]) -> Result<()> {
        let (name, bytes, host) = (CString::new(kernel)?, size_of_val(memory), memory.as_mut_ptr());
        let (mut function, mut buffer) = (null_mut(), 0);
        call!(self, cuModuleGetFunction | hipModuleGetFunction(
            &mut function => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char
        ));
        call!(self, cuMemAlloc_v2 | hipMalloc(&mut buffer => *mut u64, bytes => usize));
        call!(self, cuMemcpyHtoD_v2 | hipMemcpyHtoD(buffer => u64, host => *mut u32, bytes => usize));
        let arguments = [ptr::from_ref(&buffer)];
        call!(self, cuLaunchKernel | hipModuleLaunchKernel(
            function => Handle, blocks => u32, 1 => u32, 1 => u32, 32 => u32, 1 => u32, 1 => u32,
            0 => u32, null_mut() => Handle, arguments.as_ptr() => *const *const u64, null_mut() => Handle
        ));
        call!(self, cuMemcpyDtoH_v2 | hipMemcpyDtoH(host => *mut u32, buffer => u64, bytes => usize));
        call!(self, cuMemFree_v2 | hipFree(buffer => u64));
        Ok(())
    }
}
