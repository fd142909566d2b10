//! The loader of Linux.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;
use libloading::os::unix;

/// The name by which programs ask for the driver.
pub const DRIVER: &str = "libcuda.so.1";
/// The library behind the tracer's stand-ins.
pub const TRACER: &str = "libzluda_trace.so";

/// Opens a library for good, by name or path, keeping its symbols out of the program's sight.
/// The error is the loader's own explanation.
pub fn open(name: impl AsRef<Path>) -> Result<Library, String> {
    open_with(name.as_ref(), 0)
}

/// The library `name`, if the process has already loaded it.
pub fn already_loaded(name: impl AsRef<Path>) -> Option<Library> {
    open_with(name.as_ref(), libc::RTLD_NOLOAD).ok()
}

fn open_with(name: &Path, flags: i32) -> Result<Library, String> {
    let flags = flags | libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: we open only ROCm's libraries and our own, whose initialisers have no preconditions,
    // and `RTLD_NODELETE` keeps their finalisers from running before exit.
    match unsafe { unix::Library::open(Some(name.as_os_str()), flags) } {
        Ok(library) => Ok(library.into()),
        Err(error) => Err(std::error::Error::source(&error).unwrap_or(&error).to_string()),
    }
}

/// The file that holds the code or data at `address`.
pub fn file_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data that `dladdr` fills, and the name that it gives is a C string
    // which lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(std::ptr::without_provenance(address), &mut info) == 0
            || info.dli_fname.is_null()
        {
            return None;
        }
        CStr::from_ptr(info.dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
}

/// With `LD_LIBRARY_PATH=zluda` the loader knows us by a relative name, which means nothing once
/// the program changes its directory. So the folder is resolved as the library loads.
#[used]
#[unsafe(link_section = ".init_array")]
static RESOLVE_AT_LOAD: extern "C" fn() = {
    extern "C" fn resolve() {
        super::own_folder();
    }
    resolve
};

/// Fills `frames` from the calling thread's stack, and gives their number.
pub(super) fn return_addresses(frames: &mut [*mut std::ffi::c_void]) -> usize {
    // SAFETY: the array has the stated room.
    unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) as usize }
}
