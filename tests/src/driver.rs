//! Runs kernels on whichever `libcuda.so.1` the loader finds.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use zluda_conformance::SCRATCH_BYTES;
pub use zluda_conformance::{Device, Shape};

use crate::executed::Executed;

type Handle = *mut c_void;

macro_rules! call {
    ($driver:expr, $name:ident ($($argument:expr => $ty:ty),*)) => {{
        let name = stringify!($name);
        // SAFETY: each use spells the C signature of its function, and passes live pointers.
        let status = unsafe {
            $driver.library.get::<unsafe extern "C" fn($($ty),*) -> u32>(name)?($($argument),*)
        };
        ensure!(status == 0, "{name} returned {status}");
    }};
}

/// A context with one module in it. The library stays loaded until the process ends.
pub struct Driver {
    library: &'static Library,
    module: Handle,
    executed: Executed,
}

impl Driver {
    /// Loads PTX through the Driver API.
    pub fn load(ptx: &str) -> Result<Self> {
        // SAFETY: the driver's initialisers may run in any process.
        let library = Box::leak(Box::new(unsafe { Library::new("libcuda.so.1") }?));
        let mut driver = Self { library, module: null_mut(), executed: Executed::of(ptx)? };
        let (image, mut context) = (CString::new(ptx)?, null_mut());
        call!(driver, cuInit(0 => u32));
        call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        call!(driver, cuCtxSetCurrent(context => Handle));
        call!(driver, cuModuleLoadData(&mut driver.module => *mut Handle, image.as_ptr() => *const c_char));
        Ok(driver)
    }

    /// Unloads the module, and loads this PTX in its place. NVIDIA's driver does not optimise it.
    pub fn replace_unoptimized(&mut self, ptx: &str) -> Result<()> {
        const OPTIMIZATION_LEVEL: u32 = 7;
        let (image, level) = (CString::new(ptx)?, 0);
        call!(self, cuModuleUnload(self.module => Handle));
        call!(self, cuModuleLoadDataEx(
            &mut self.module => *mut Handle, image.as_ptr() => *const c_char,
            1 => u32, &OPTIMIZATION_LEVEL => *const u32, &level => *const usize
        ));
        self.executed = Executed::of(ptx)?;
        Ok(())
    }

    /// The name of the GPU.
    pub fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(self, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => i32, 0 => i32));
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
    }

    /// Runs each `kernel(input, output, table)` with an output of its own, of the given length.
    /// `table` is the start of the input, by value. It waits only once, as processes that share a
    /// GPU wait for each other too.
    pub fn run_all(
        &self,
        launches: &[(&str, Shape, usize)],
        input: &[u64],
    ) -> Result<Vec<Vec<u64>>> {
        let mut outputs = vec![0u64; launches.iter().map(|&(_, _, length)| length).sum()];
        let buffers = [self.upload(input)?, self.upload(&outputs)?];
        let mut output = buffers[1];
        for &(kernel, shape, length) in launches {
            self.start(kernel, shape, &[&buffers[0], &output, input.as_ptr()])
                .with_context(|| format!("kernel {kernel}"))?;
            output += 8 * length as u64;
        }
        call!(self, cuCtxSynchronize());
        self.download(buffers[1], &mut outputs)?;
        buffers.into_iter().try_for_each(|buffer| self.free(buffer))?;
        launches.iter().try_for_each(|(kernel, ..)| self.executed.note(kernel))?;
        let mut words = outputs.into_iter();
        Ok(launches.iter().map(|&(_, _, length)| words.by_ref().take(length).collect()).collect())
    }

    /// Runs `kernel(memory)` on blocks of one warp, and brings the memory back.
    pub fn run_warps(&self, kernel: &str, blocks: u32, memory: &mut [u32]) -> Result<()> {
        let buffer = self.upload(memory)?;
        let shape = Shape { grid: [blocks, 1, 1], block: [32, 1, 1], shared_bytes: 0 };
        self.launch(kernel, shape, &[buffer]).with_context(|| format!("kernel {kernel}"))?;
        self.download(buffer, memory)?;
        self.free(buffer)
    }

    fn upload<T: Into<u64>>(&self, words: &[T]) -> Result<u64> {
        let (mut address, bytes) = (0, size_of_val(words));
        call!(self, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize));
        call!(self, cuMemcpyHtoD_v2(address => u64, words.as_ptr() => *const T, bytes => usize));
        Ok(address)
    }

    fn download<T: From<u32>>(&self, address: u64, words: &mut [T]) -> Result<()> {
        let bytes = size_of_val(words);
        call!(self, cuMemcpyDtoH_v2(words.as_mut_ptr() => *mut T, address => u64, bytes => usize));
        Ok(())
    }

    fn free(&self, address: u64) -> Result<()> {
        call!(self, cuMemFree_v2(address => u64));
        Ok(())
    }

    fn launch(&self, kernel: &str, shape: Shape, arguments: &[u64]) -> Result<()> {
        self.start(kernel, shape, &Vec::from_iter(arguments.iter().map(ptr::from_ref)))?;
        call!(self, cuCtxSynchronize());
        self.executed.note(kernel)
    }

    fn start(&self, kernel: &str, shape: Shape, pointers: &[*const u64]) -> Result<()> {
        let (name, mut function) = (CString::new(kernel)?, null_mut());
        let Shape { grid, block, shared_bytes } = shape;
        call!(self, cuModuleGetFunction(
            &mut function => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char
        ));
        call!(self, cuLaunchKernel(
            function => Handle,
            grid[0] => u32, grid[1] => u32, grid[2] => u32,
            block[0] => u32, block[1] => u32, block[2] => u32,
            shared_bytes => u32, null_mut() => Handle,
            pointers.as_ptr() => *const *const u64, null_mut() => Handle
        ));
        Ok(())
    }
}

impl Device for Driver {
    fn run(&self, kernel: &str, shape: Shape, input: &[u64], length: usize) -> Result<Vec<u64>> {
        let (mut output, scratch) = (vec![0; length], vec![0u64; SCRATCH_BYTES / 8]);
        let buffers = [self.upload(input)?, self.upload(&output)?, self.upload(&scratch)?];
        self.launch(kernel, shape, &buffers).with_context(|| format!("kernel {kernel}"))?;
        self.download::<u64>(buffers[1], &mut output)?;
        buffers.into_iter().try_for_each(|buffer| self.free(buffer))?;
        Ok(output)
    }
}
