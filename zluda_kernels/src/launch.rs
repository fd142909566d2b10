//! Loads a file of kernels when one of them is first needed, and queues them.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use hip_sys::{Hip, hipFunction_t, hipModule_t};
use parking_lot::Mutex;
use zluda_common::backend::{Error, check_hip};
use zluda_common::driver::{Context, Work};
use zluda_common::rocm;

use crate::code_objects::Gpu;
use crate::{Element, Result};

pub const WAVE: u32 = 32;
const BLOCK: u32 = 256;
/// Blocks that take slices in turn gain nothing from being more than this.
const MOST_BLOCKS: u32 = 1 << 16;
/// No kernel takes more bytes of arguments.
const MOST_ARGUMENTS: usize = 2048;

/// One file's code object for each family of GPUs.
pub struct Program(pub [&'static [u8]; 4]);

macro_rules! program {
    ($name:literal) => { $crate::launch::program!($name: "gfx10-1" "gfx10-3" "gfx11" "gfx12") };
    ($name:literal: $($family:literal)*) => {
        $crate::launch::Program([$(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "-", $family, ".hsaco"))),*])
    };
}
pub(crate) use program;

/// Of a kernel's `names` for floats and for doubles, the one for arrays of `element`.
pub fn for_real(names: [&'static CStr; 2], element: Element) -> &'static CStr {
    names[usize::from(element == Element::F64)]
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: u32,
}

impl Shape {
    /// A thread for each of `count` elements.
    pub fn threads(count: u32) -> Shape {
        Shape { grid: [count.div_ceil(BLOCK), 1, 1], block: BLOCK }
    }

    /// Blocks that take `count` slices of `size` points in turn.
    pub fn slices(count: u32, size: u32) -> Shape {
        Shape {
            grid: [count.min(MOST_BLOCKS), 1, 1],
            block: if size <= BLOCK { WAVE } else { BLOCK },
        }
    }
}

/// Our kernels on one context's GPU.
pub struct Kernels {
    hip: &'static Hip,
    gpu: Gpu,
    functions: Vec<(&'static CStr, hipFunction_t)>,
}

// SAFETY: HIP's functions belong to no thread.
unsafe impl Send for Kernels {}

impl Kernels {
    /// Fails if there are none for the GPU.
    pub fn new(context: &Context) -> Result<Self> {
        let gpu = Gpu::named(context.gfx()).ok_or_else(|| Error::Gpu(context.gfx().into()))?;
        Ok(Kernels { hip: rocm::hip()?, gpu, functions: Vec::new() })
    }

    /// A module is loaded once for each GPU and stays, as a graph may outlive the handle that it was captured from.
    fn module(&self, program: &'static Program) -> Result<hipModule_t> {
        static LOADED: Mutex<Vec<(i32, &Program, usize)>> = Mutex::new(Vec::new());
        let (mut loaded, mut device, mut module) = (LOADED.lock(), 0, ptr::null_mut());
        // SAFETY: `device` is valid for the write.
        check_hip(unsafe { self.hip.hipGetDevice(&mut device) })?;
        if let Some(found) = loaded.iter().find(|it| it.0 == device && ptr::eq(it.1, program)) {
            return Ok(ptr::with_exposed_provenance_mut(found.2));
        }
        let code = self.gpu.code(&program.0);
        // SAFETY: the bytes are a code object, which HIP has copied by the time that it returns.
        check_hip(unsafe { self.hip.hipModuleLoadData(&mut module, code.as_ptr().cast()) })?;
        loaded.push((device, program, module.expose_provenance()));
        Ok(module)
    }

    fn function(
        &mut self,
        program: &'static Program,
        name: &'static CStr,
    ) -> Result<hipFunction_t> {
        if let Some(&(_, function)) = self.functions.iter().find(|it| it.0 == name) {
            return Ok(function);
        }
        let (module, mut function) = (self.module(program)?, ptr::null_mut());
        // SAFETY: the module is live, and `function` is valid for the write.
        check_hip(unsafe { self.hip.hipModuleGetFunction(&mut function, module, name.as_ptr()) })?;
        self.functions.push((name, function));
        Ok(function)
    }

    pub(crate) fn launch<A>(
        &mut self,
        work: &Work,
        program: &'static Program,
        name: &'static CStr,
        Shape { grid: [x, y, z], block }: Shape,
        arguments: &A,
    ) -> Result {
        const { assert!(size_of::<A>() <= MOST_ARGUMENTS) };
        let (function, stream) = (self.function(program, name)?, work.hip_stream());
        let mut room = MaybeUninit::<[u8; MOST_ARGUMENTS]>::uninit();
        let mut argument = room.as_mut_ptr().cast::<c_void>();
        // SAFETY: the room holds an `A`, and whatever HIP copies from it for the kernel's one
        // argument. The function and the stream are live.
        check_hip(unsafe {
            argument.copy_from_nonoverlapping(ptr::from_ref(arguments).cast(), size_of::<A>());
            self.hip.hipModuleLaunchKernel(
                function,
                x,
                y,
                z,
                block,
                1,
                1,
                0,
                stream,
                &mut argument,
                ptr::null_mut(),
            )
        })
    }
}
