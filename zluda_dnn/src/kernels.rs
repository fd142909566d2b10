//! Loads and launches the kernels of `kernels/helpers.hip`, whose arguments the structs here mirror.

use std::ffi::{CStr, c_void};
use std::ptr;

use hip_sys::{Hip, hipFunction_t, hipModule_t};
use zluda_common::driver::{Context, Work};
use zluda_common::rocm;
use zluda_gemm::{check_hip, may_free};

use crate::error::{Error, Result};

static CODE_OBJECTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/code_objects.rs"));

const BLOCK: u32 = 256;

/// The sizes in bytes of the units that windows are moved in, largest first.
pub const UNITS: [usize; 4] = [16, 8, 4, 2];
const GATHER: [&CStr; 4] =
    [c"zluda_gather_16", c"zluda_gather_8", c"zluda_gather_4", c"zluda_gather_2"];
const SCATTER: [&CStr; 4] =
    [c"zluda_scatter_16", c"zluda_scatter_8", c"zluda_scatter_4", c"zluda_scatter_2"];

/// Division by multiplication (Granlund and Montgomery), exact for dividends below 2^31.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        let excess = (1u64 << shift) - u64::from(value);
        Divisor { value, multiplier: ((excess << 32) / u64::from(value) + 1) as u32, shift }
    }
}

/// One axis of a filter's walk: `position = origin + output * per_output + tap * per_tap`, wrapping.
#[repr(C)]
pub struct Axis {
    pub size: u32,
    pub taps: u32,
    pub origin: u32,
    pub per_output: u32,
    pub per_tap: u32,
    pub stride: u32,
}

/// Where the elements of the windows lie in the matrix.
#[repr(C)]
pub struct Packing {
    pub image: u32,
    pub pixel: u32,
    pub group: u32,
    pub channel: u32,
    pub tap: u32,
}

/// Relates the windows of a strided tensor to a packed matrix. Strides count units.
#[repr(C)]
pub struct Windows {
    pub tensor: usize,
    pub matrix: usize,
    pub threads: u32,
    pub channels_innermost: u32,
    /// A thread's index splits into image, middle and inner. The last two are channel and pixel.
    pub inner: Divisor,
    pub middle: Divisor,
    pub output_width: Divisor,
    pub group_channels: Divisor,
    pub first_pixel: u32,
    pub image_stride: u32,
    pub channel_stride: u32,
    pub rows: Axis,
    pub columns: Axis,
    pub packed: Packing,
}

/// `output = alpha * result + beta * output`, over `count` floats.
#[repr(C)]
pub struct Blend {
    pub result: usize,
    pub output: usize,
    pub count: u32,
    pub alpha: f32,
    pub beta: f32,
}

#[derive(Clone, Copy)]
pub enum Direction {
    /// From the tensor to the matrix.
    Gather,
    Scatter,
}

/// Our kernels, loaded on one context's GPU.
pub struct Kernels {
    hip: &'static Hip,
    context: Context,
    module: hipModule_t,
    gather: [hipFunction_t; UNITS.len()],
    scatter: [hipFunction_t; UNITS.len()],
    blend: hipFunction_t,
}

// SAFETY: HIP's modules and functions belong to no thread.
unsafe impl Send for Kernels {}

impl Kernels {
    pub fn load(context: &Context) -> Result<Self> {
        let found = CODE_OBJECTS.iter().find(|(gfx, _)| *gfx == context.gfx());
        let (_, code) = found.ok_or_else(|| Error::Gpu(context.gfx().into()))?;
        let hip = rocm::hip().map_err(zluda_gemm::Error::from)?;
        let null = ptr::null_mut();
        let mut module = ptr::null_mut();
        // HIP reads the ELF headers in place, so they must be aligned, as an allocation is.
        let code = code.to_vec();
        context.bind()?;
        // SAFETY: the bytes are a code object, which HIP has copied by the time that it returns.
        check_hip(unsafe { hip.hipModuleLoadData(&mut module, code.as_ptr().cast()) })?;
        let mut kernels = Kernels {
            hip,
            context: context.clone(),
            module,
            gather: [null; _],
            scatter: [null; _],
            blend: null,
        };
        let functions =
            kernels.gather.iter_mut().chain(&mut kernels.scatter).chain([&mut kernels.blend]);
        for (function, name) in
            functions.zip(GATHER.iter().chain(&SCATTER).chain([&c"zluda_blend"]))
        {
            // SAFETY: the module is live, and `function` is valid for the write.
            check_hip(unsafe { hip.hipModuleGetFunction(function, module, name.as_ptr()) })?;
        }
        Ok(kernels)
    }

    /// Queues a move of `windows`, in units of `unit` bytes, which is one of [`UNITS`].
    pub fn move_windows(
        &self,
        work: &Work,
        direction: Direction,
        unit: usize,
        mut windows: Windows,
    ) -> Result {
        let functions = match direction {
            Direction::Gather => &self.gather,
            Direction::Scatter => &self.scatter,
        };
        let index = UNITS.iter().position(|&size| size == unit).expect("the size of a unit");
        // SAFETY: each of these kernels takes one `Windows`.
        unsafe { self.launch(work, functions[index], windows.threads, (&raw mut windows).cast()) }
    }

    pub fn blend(&self, work: &Work, mut blend: Blend) -> Result {
        // SAFETY: the kernel takes one `Blend`.
        unsafe { self.launch(work, self.blend, blend.count, (&raw mut blend).cast()) }
    }

    /// # Safety
    /// `argument` must point to the one argument of `function`.
    unsafe fn launch(
        &self,
        work: &Work,
        function: hipFunction_t,
        threads: u32,
        mut argument: *mut c_void,
    ) -> Result {
        let (blocks, stream, no_extra) =
            (threads.div_ceil(BLOCK), work.hip_stream(), ptr::null_mut());
        // SAFETY: the function and the stream are live, and HIP copies the argument at once.
        Ok(check_hip(unsafe {
            self.hip.hipModuleLaunchKernel(
                function,
                blocks,
                1,
                1,
                BLOCK,
                1,
                1,
                0,
                stream,
                &mut argument,
                no_extra,
            )
        })?)
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the module is live and is unloaded once, when none of its kernels is queued.
            unsafe {
                self.hip.hipDeviceSynchronize();
                self.hip.hipModuleUnload(self.module);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_is_exact_on_both_sides_of_each_multiple() {
        const LARGEST: u32 = i32::MAX as u32;
        for value in (1..=1000).chain([65535, 65536, 65537, 1 << 30, (1 << 30) + 1, LARGEST]) {
            let Divisor { multiplier, shift, .. } = Divisor::new(value);
            let last_multiple = LARGEST / value * value;
            for n in [0, value - 1, value, last_multiple - 1, last_multiple, LARGEST] {
                let high = ((u64::from(n) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!((high + n) >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
