//! A compiled kernel, loaded into HIP.

use std::ffi::{CStr, c_void};
use std::ptr;

use hip_sys::{hipFunction_attribute as Attribute, hipFunction_t, hipModule_t};

use super::{Stream, api, check, output, release};
use crate::error::Result;

/// What a kernel takes of the GPU.
#[derive(Clone, Copy)]
pub struct Resources {
    pub max_threads: u32,
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub registers: u32,
}

/// A code object and the one kernel in it.
pub struct Kernel {
    module: hipModule_t,
    function: hipFunction_t,
    /// HIP may read the image for as long as the module is loaded.
    _image: Vec<u8>,
}

// SAFETY: HIP's modules and functions may be used from any thread.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// Loads a code object that our compiler made.
    pub fn load(image: Vec<u8>, name: &CStr) -> Result<Self> {
        // SAFETY: the image is a whole ELF file, and `output` passes a pointer that is valid for the write.
        let module = output(|it| unsafe { api().hipModuleLoadData(it, image.as_ptr().cast()) })?;
        let mut kernel = Kernel { module, function: ptr::null_mut(), _image: image };
        // SAFETY: the module is live, and the pointer is valid for the write.
        check(unsafe { api().hipModuleGetFunction(&mut kernel.function, module, name.as_ptr()) })?;
        Ok(kernel)
    }

    pub fn resources(&self) -> Result<Resources> {
        let get = |attribute| {
            // SAFETY: the function is live, and `output` passes a pointer that is valid for the write.
            output(|it| unsafe { api().hipFuncGetAttribute(it, attribute, self.function) })
                .map(|it| it as u32)
        };
        Ok(Resources {
            max_threads: get(Attribute::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes: get(Attribute::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            local_bytes: get(Attribute::HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            registers: get(Attribute::HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
        })
    }

    /// How many such blocks fit a multiprocessor at once.
    pub fn occupancy(&self, threads: i32, dynamic_shared: usize) -> Result<i32> {
        // SAFETY: the function is live, and `output` passes a pointer that is valid for the write.
        output(|it| unsafe {
            api().hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                it,
                self.function,
                threads,
                dynamic_shared,
            )
        })
    }

    /// # Safety
    /// `arguments` must point to a value for each of the kernel's parameters.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        [x, y, z]: [u32; 3],
        [u, v, w]: [u32; 3],
        shared: u32,
        arguments: &[*mut c_void],
        cooperative: bool,
    ) -> Result {
        let (hip, it, on, list) =
            (api(), self.function, stream.raw(), arguments.as_ptr().cast_mut());
        // SAFETY: by this function's contract; HIP only reads the list.
        check(unsafe {
            if cooperative {
                hip.hipModuleLaunchCooperativeKernel(it, x, y, z, u, v, w, shared, on, list)
            } else {
                hip.hipModuleLaunchKernel(it, x, y, z, u, v, w, shared, on, list, ptr::null_mut())
            }
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the module is live, and is not used again.
        release(|hip| unsafe { hip.hipModuleUnload(self.module) });
    }
}
