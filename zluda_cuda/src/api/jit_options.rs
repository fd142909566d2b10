//! The options of a module load. Most tune NVIDIA's assembler and cannot change a result; we
//! fill in the logs and the time.

use std::ffi::c_char;
use std::sync::Arc;
use std::time::Instant;

use cuda_abi::driver::{CUjit_option as Name, c_uint, c_void};
use ptx_jit::{Diagnostic, DiagnosticKind, Image};

use super::{array, write_text};
use crate::error::{Error, Result, require};
use crate::program::Program;

/// The most diagnostics in one log.
const LOG_LIMIT: usize = 100;
/// The latest target whose every form we know, so that we can be sure that an instruction is wrong.
const LATEST_KNOWN_TARGET: u32 = 86;

type Loaded<T> = std::result::Result<T, ptx_jit::Error>;

/// The options that give a log's buffer and its size: the error log's, then the info log's.
const LOGS: [[Name; 2]; 2] = [
    [Name::CU_JIT_ERROR_LOG_BUFFER, Name::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES],
    [Name::CU_JIT_INFO_LOG_BUFFER, Name::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES],
];

/// One of the program's slots, which hold inputs and take outputs.
type Slot = *mut *mut c_void;

/// Where the outputs go. They may be written many times, as a link does.
pub struct JitOptions {
    logs: [Option<Log>; 2],
    wall_time: Option<Slot>,
    start: Instant,
}

// SAFETY: the pointers are to the program's memory, which belongs to no thread.
unsafe impl Send for JitOptions {}

struct Log {
    buffer: *mut c_char,
    room: usize,
    /// It gave `room`, and takes the length written.
    length: Slot,
}

impl JitOptions {
    /// # Safety
    /// Both arrays must have `count` items, as CUDA documents them. `values` and the buffers that
    /// it names must last as long as the result.
    pub unsafe fn new(count: c_uint, names: *const Name, values: *mut *mut c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        let names = unsafe { array(names, count as usize) }?;
        require(names.is_empty() || !values.is_null())?;
        require(names.iter().all(|name| name.0 < Name::CU_JIT_NUM_OPTIONS.0))?;
        if names.contains(&Name::CU_JIT_GLOBAL_SYMBOL_NAMES) {
            return Err(Error::unsupported("CU_JIT_GLOBAL_SYMBOL_NAMES"));
        }
        let slot = |name| names.iter().position(|&it| it == name).map(|at| values.wrapping_add(at));
        let logs = LOGS.map(|[buffer, size]| {
            let (buffer, length) = (slot(buffer)?, slot(size)?);
            // SAFETY: by this function's contract. The size is a 32-bit number in the slot itself.
            let (buffer, room) = unsafe { (buffer.read().cast(), length.cast::<u32>().read()) };
            Some(Log { buffer, room: room as usize, length })
        });
        Ok(JitOptions { logs, wall_time: slot(Name::CU_JIT_WALL_TIME), start: Instant::now() })
    }

    fn has_log(&self) -> bool {
        self.logs.iter().flatten().any(|log| !log.buffer.is_null())
    }

    /// Ends the load of a module, and writes the outputs.
    ///
    /// A kernel is compiled at its first use, when the program's buffers may be gone. So if there
    /// is a log, every kernel is decoded now. A wrong one then fails the load, as it does on
    /// NVIDIA's driver; one that we do not support is only named.
    pub fn conclude(&self, program: Loaded<Arc<Program>>) -> Loaded<Arc<Program>> {
        let Some(ptx) = program.as_ref().ok().filter(|_| self.has_log()).map(|it| it.ptx()) else {
            self.finish(program.as_ref().err());
            return program;
        };
        let mut faults = ptx.untranslatable();
        faults.sort_by_key(|fault| fault.kind != DiagnosticKind::Malformed);
        self.write(&log(&faults), "");
        let is_known = ptx.interface().target <= LATEST_KNOWN_TARGET;
        match faults.into_iter().next() {
            Some(fault) if is_known && fault.kind == DiagnosticKind::Malformed => Err(fault.into()),
            _ => program,
        }
    }

    /// The same for a library, which without a log is not even parsed until it is used.
    pub fn conclude_library(&self, image: Loaded<Image>) -> Loaded<Image> {
        match image {
            Ok(image) if self.has_log() => {
                self.conclude(Program::parse(image.clone())).map(|_| image)
            }
            image => {
                self.finish(image.as_ref().err());
                image
            }
        }
    }

    /// Writes the outputs, with the reason why the load failed if it did.
    pub fn finish(&self, error: Option<&ptx_jit::Error>) {
        self.write(&error.map(|error| format!("{error:#}")).unwrap_or_default(), "");
    }

    fn write(&self, errors: &str, info: &str) {
        for (log, text) in self.logs.iter().zip([errors, info]) {
            log.iter().for_each(|log| log.write(text));
        }
        if let Some(slot) = self.wall_time {
            // SAFETY: the slot is the program's, by the contract of `new`.
            unsafe { slot.cast::<f32>().write(self.start.elapsed().as_secs_f32() * 1000.0) }
        }
    }
}

impl Log {
    fn write(&self, text: &str) {
        // Python's bindings decode the log, so a character is never cut in two.
        let fitting = &text[..text.floor_char_boundary(self.room.saturating_sub(1))];
        // SAFETY: the buffer and the slot are the program's, by the contract of `JitOptions::new`.
        unsafe {
            let written = write_text(fitting, self.buffer, self.room).unwrap_or(0);
            // NVIDIA's driver counts the NUL of a log that it has cut short.
            let is_cut = written > 0 && written < text.len();
            self.length.cast::<usize>().write(written + usize::from(is_cut));
        }
    }
}

fn log(diagnostics: &[Diagnostic]) -> String {
    let mut entries: Vec<_> =
        diagnostics.iter().take(LOG_LIMIT).map(|it| format!("{it:#}")).collect();
    if diagnostics.len() > LOG_LIMIT {
        entries.push(format!("and {} more", diagnostics.len() - LOG_LIMIT));
    }
    entries.join("\n")
}
