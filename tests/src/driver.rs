//! Runs kernels on whichever `libcuda.so.1` the loader finds, or through HIP, whose functions for
//! that are alike.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::executed::Executed;

type Handle = *mut c_void;

/// The size of the memory that a kernel may use as it likes.
const SCRATCH_BYTES: usize = 64 << 10;

/// Calls the function that has the first name in CUDA and the second in HIP.
macro_rules! call {
    ($driver:expr, $cuda:ident | $hip:ident ($($argument:expr => $ty:ty),*)) => {{
        let name = if $driver.is_hip { stringify!($hip) } else { stringify!($cuda) };
        // SAFETY: each use spells the C signature of both functions, and passes live pointers.
        let status = unsafe {
            $driver.library.get::<unsafe extern "C" fn($($ty),*) -> u32>(name)?($($argument),*)
        };
        ensure!(status == 0, "{name} returned {status}");
    }};
}

/// The threads of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

impl Shape {
    /// Reads a kernel's name and its shape from `NAME grid=2,3 block=81 shared=128`.
    pub fn parse(line: &str) -> Result<(&str, Self)> {
        let mut words = line.split_whitespace();
        let kernel = words.next().context("no kernel")?;
        let mut shape = Self { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
        for word in words {
            let (key, numbers) = word.split_once('=').context("no `=`")?;
            let places = match key {
                "grid" => &mut shape.grid[..],
                "block" => &mut shape.block[..],
                "shared" => std::slice::from_mut(&mut shape.shared_bytes),
                _ => bail!("`{key}` is not part of a launch"),
            };
            for (place, number) in places.iter_mut().zip(numbers.split(',')) {
                *place = number.parse()?;
            }
        }
        Ok((kernel, shape))
    }
}

/// A context with one module in it. The library stays loaded until the process ends.
pub struct Driver {
    library: &'static Library,
    is_hip: bool,
    module: Handle,
    executed: Executed,
}

impl Driver {
    /// Loads PTX through the Driver API.
    pub fn load(ptx: &str) -> Result<Self> {
        let driver = Self::open("libcuda.so.1", false, CString::new(ptx)?.as_bytes_with_nul())?;
        Ok(Self { executed: Executed::of(ptx)?, ..driver })
    }

    /// Loads a code object through HIP.
    pub fn hip(code_object: &[u8]) -> Result<Self> {
        Self::open("libamdhip64.so.7", true, code_object)
    }

    fn open(name: &str, is_hip: bool, image: &[u8]) -> Result<Self> {
        // SAFETY: these libraries' initialisers may run in any process.
        let library = Box::leak(Box::new(unsafe { Library::new(name) }?));
        let mut driver =
            Self { library, is_hip, module: null_mut(), executed: Executed::default() };
        // HIP reads the image when a kernel is first used.
        let (image, mut context) = (image.to_vec().leak().as_ptr(), null_mut());
        call!(driver, cuInit | hipInit(0 => u32));
        call!(driver, cuDevicePrimaryCtxRetain | hipDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        call!(driver, cuCtxSetCurrent | hipCtxSetCurrent(context => Handle));
        call!(driver, cuModuleLoadData | hipModuleLoadData(&mut driver.module => *mut Handle, image => *const u8));
        Ok(driver)
    }

    /// Unloads the module, and loads this PTX in its place. NVIDIA's driver does not optimise it.
    pub fn replace_unoptimized(&mut self, ptx: &str) -> Result<()> {
        const OPTIMIZATION_LEVEL: u32 = 7;
        let (image, level) = (CString::new(ptx)?, 0);
        call!(self, cuModuleUnload | hipModuleUnload(self.module => Handle));
        call!(self, cuModuleLoadDataEx | hipModuleLoadDataEx(
            &mut self.module => *mut Handle, image.as_ptr() => *const c_char,
            1 => u32, &OPTIMIZATION_LEVEL => *const u32, &level => *const usize
        ));
        self.executed = Executed::of(ptx)?;
        Ok(())
    }

    /// The name of the GPU.
    pub fn device_name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        call!(self, cuDeviceGetName | hipDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => i32, 0 => i32));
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
        let (mut output, scratch) = (vec![0; length], vec![0u64; SCRATCH_BYTES / 8]);
        let buffers = [self.upload(input)?, self.upload(&output)?, self.upload(&scratch)?];
        self.launch(kernel, shape, &buffers).with_context(|| format!("kernel {kernel}"))?;
        self.download::<u64>(buffers[1], &mut output)?;
        buffers.into_iter().try_for_each(|buffer| self.free(buffer))?;
        Ok(output)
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
        call!(self, cuCtxSynchronize | hipDeviceSynchronize());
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
        call!(self, cuMemAlloc_v2 | hipMalloc(&mut address => *mut u64, bytes => usize));
        call!(self, cuMemcpyHtoD_v2 | hipMemcpyHtoD(address => u64, words.as_ptr() => *const T, bytes => usize));
        Ok(address)
    }

    fn download<T: From<u32>>(&self, address: u64, words: &mut [T]) -> Result<()> {
        let bytes = size_of_val(words);
        call!(self, cuMemcpyDtoH_v2 | hipMemcpyDtoH(words.as_mut_ptr() => *mut T, address => u64, bytes => usize));
        Ok(())
    }

    fn free(&self, address: u64) -> Result<()> {
        call!(self, cuMemFree_v2 | hipFree(address => u64));
        Ok(())
    }

    fn launch(&self, kernel: &str, shape: Shape, arguments: &[u64]) -> Result<()> {
        self.start(kernel, shape, &Vec::from_iter(arguments.iter().map(ptr::from_ref)))?;
        call!(self, cuCtxSynchronize | hipDeviceSynchronize());
        self.executed.note(kernel)
    }

    fn start(&self, kernel: &str, shape: Shape, pointers: &[*const u64]) -> Result<()> {
        let (name, mut function) = (CString::new(kernel)?, null_mut());
        let Shape { grid, block, shared_bytes } = shape;
        call!(self, cuModuleGetFunction | hipModuleGetFunction(
            &mut function => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char
        ));
        call!(self, cuLaunchKernel | hipModuleLaunchKernel(
            function => Handle,
            grid[0] => u32, grid[1] => u32, grid[2] => u32,
            block[0] => u32, block[1] => u32, block[2] => u32,
            shared_bytes => u32, null_mut() => Handle,
            pointers.as_ptr() => *const *const u64, null_mut() => Handle
        ));
        Ok(())
    }
}
