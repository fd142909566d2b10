//! What the driver needs of Linux.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Has `handler` called at exit, before the handlers that are already registered.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(handler) };
}

/// Has `handler` called in the child of every later `fork`.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: as in `at_exit`.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Whether HIP may be gone although the handler of [`at_exit`] has not run.
pub fn is_past_exit() -> bool {
    false
}

/// The file that a program means by `name`.
pub fn path(name: &CStr) -> PathBuf {
    OsStr::from_bytes(name.to_bytes()).into()
}
