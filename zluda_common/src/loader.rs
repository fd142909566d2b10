//! The platform's dynamic loader: the one place that knows how libraries are opened and located.

#[cfg_attr(unix, path = "loader/unix.rs")]
#[cfg_attr(windows, path = "loader/windows.rs")]
mod platform;

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;
pub use platform::*;

/// The address of `symbol` in `library` or, on Linux, in one of its dependencies.
pub fn address(library: &Library, symbol: &CStr) -> Option<usize> {
    // SAFETY: any symbol can be read as an address.
    unsafe { library.get::<*const c_void>(symbol.to_bytes_with_nul()) }
        .ok()
        .map(|found| found.addr())
}

/// The folder of the library that this copy of the crate is linked into, links resolved.
pub fn own_folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || Some(file_of((&raw const FOLDER).addr())?.parent()?.to_owned());
    FOLDER.get_or_init(find).as_deref()
}

/// The file name of the library that has called ours, directly or through the CUDA runtime, unless
/// the program itself has.
pub fn calling_library() -> Option<String> {
    let mut frames = [std::ptr::null_mut(); 48];
    let (count, ours) =
        (return_addresses(&mut frames), file_of((calling_library as *const ()).addr())?);
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_between = |file: &PathBuf| {
        *file == ours || ["cudart", "zluda", DRIVER].iter().any(|it| name(file).contains(it))
    };
    let mut files = frames[..count].iter().map_while(|it| file_of(it.addr()));
    let caller = name(&files.find(|it| !is_between(it))?);
    (caller.contains(".so") || caller.to_ascii_lowercase().ends_with(".dll")).then_some(caller)
}
