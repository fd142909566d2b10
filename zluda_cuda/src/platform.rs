//! What the driver needs of the operating system.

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
