//! The options of a module load. Most tune NVIDIA's assembler and cannot change a result; we
//! fill in the logs and the time.

use std::time::Instant;

use cuda_abi::driver::{CUjit_option as Name, c_uint, c_void};

use super::{array, write_text};
use crate::error::{Error, Result, require};

pub struct JitOptions<'a> {
    names: &'a [Name],
    /// The program's slots, which hold inputs and take outputs.
    values: *mut *mut c_void,
    start: Instant,
}

impl JitOptions<'_> {
    /// # Safety
    /// Both arrays must have `count` items, as CUDA documents them, while the result lives.
    pub unsafe fn new(count: c_uint, names: *const Name, values: *mut *mut c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        let names = unsafe { array(names, count as usize) }?;
        require(names.is_empty() || !values.is_null())?;
        require(names.iter().all(|name| name.0 < Name::CU_JIT_NUM_OPTIONS.0))?;
        if names.contains(&Name::CU_JIT_GLOBAL_SYMBOL_NAMES) {
            return Err(Error::unsupported("CU_JIT_GLOBAL_SYMBOL_NAMES"));
        }
        Ok(JitOptions { names, values, start: Instant::now() })
    }

    fn slot(&self, name: Name) -> Option<*mut *mut c_void> {
        self.names.iter().position(|&it| it == name).map(|index| self.values.wrapping_add(index))
    }

    /// Writes the outputs, with the reason why the load failed if it did.
    pub fn finish(self, error: Option<&ptx_jit::Error>) {
        let error = error.map(ToString::to_string).unwrap_or_default();
        self.write_log(Name::CU_JIT_INFO_LOG_BUFFER, Name::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
        self.write_log(
            Name::CU_JIT_ERROR_LOG_BUFFER,
            Name::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            &error,
        );
        if let Some(slot) = self.slot(Name::CU_JIT_WALL_TIME) {
            // SAFETY: the slot is the program's, by the contract of `new`.
            unsafe { slot.cast::<f32>().write(self.start.elapsed().as_secs_f32() * 1000.0) }
        }
    }

    fn write_log(&self, buffer: Name, size: Name, text: &str) {
        let (Some(buffer), Some(size)) = (self.slot(buffer), self.slot(size)) else { return };
        // SAFETY: by the contract of `new`. The size is a 32-bit number in the slot itself.
        unsafe {
            let written =
                write_text(text, buffer.read().cast(), size.cast::<u32>().read() as usize);
            size.cast::<usize>().write(written.unwrap_or(0));
        }
    }
}
