//! What the driver needs of Linux.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

pub use libc::snprintf;

use crate::system::Output;

use crate::error::{Error, Result};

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

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn flockfile(stream: *mut libc::FILE);
    fn funlockfile(stream: *mut libc::FILE);
}

fn stream(output: Output) -> *mut libc::FILE {
    // SAFETY: the C library has set both before any code of ours runs.
    unsafe { if output == Output::Stdout { stdout } else { stderr } }
}

/// Calls `write` while no other thread can use one of the C library's streams.
pub fn with_locked(output: Output, write: impl FnOnce()) {
    struct Locked(*mut libc::FILE);
    impl Drop for Locked {
        fn drop(&mut self) {
            // SAFETY: this thread has locked it below.
            unsafe { funlockfile(self.0) };
        }
    }
    let locked = Locked(stream(output));
    // SAFETY: the stream is the C library's own.
    unsafe { flockfile(locked.0) };
    write();
}

/// Writes to such a stream, and flushes it as NVIDIA's driver does.
pub fn write(output: Output, text: &[u8]) {
    // SAFETY: the stream is the C library's own, and `text` has that length.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream(output));
        libc::fflush(stream(output));
    }
}

/// A page that other processes of the user can map. It goes with the last that has, however that ends.
pub struct SharedPage {
    id: libc::c_int,
    words: &'static [AtomicU64],
}

impl SharedPage {
    const BYTES: usize = 4096;

    pub fn create() -> Result<Self> {
        // SAFETY: the call has no preconditions.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, Self::BYTES, 0o600) };
        let page = Self::open(id as u64);
        // SAFETY: as above. Linux still lets others map a segment that is marked so.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
        page.ok_or(Error::OPERATING_SYSTEM)
    }

    pub fn open(id: u64) -> Option<Self> {
        let id = id.try_into().ok()?;
        // SAFETY: with no address, the call replaces no mapping.
        let start = Some(unsafe { libc::shmat(id, std::ptr::null(), 0) })
            .filter(|it| it.addr() != usize::MAX)?;
        // SAFETY: any segment has a page, and `words` lends it only while `self` keeps it mapped.
        let words = unsafe { std::slice::from_raw_parts(start.cast(), Self::BYTES / 8) };
        Some(SharedPage { id, words })
    }

    pub fn id(&self) -> u64 {
        self.id as u64
    }

    pub fn words(&self) -> &[AtomicU64] {
        self.words
    }
}

impl Drop for SharedPage {
    fn drop(&mut self) {
        // SAFETY: it was mapped at this address, and is not used again.
        unsafe { libc::shmdt(self.words.as_ptr().cast()) };
    }
}
