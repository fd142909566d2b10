//! What the interposer needs of Linux.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::callers::Object;
use crate::memory::PAGE;

pub fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The lowest address of the calling thread's stack, and the one past its highest.
pub fn stack_bounds() -> (usize, usize) {
    let (mut bottom, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut bottom, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    (bottom.addr(), (bottom.addr() + size).max(1))
}

/// Asks the kernel, which reads the set of signals before it refuses the unknown operation.
pub fn is_readable(address: usize) -> bool {
    let word = address & !7;
    // SAFETY: the call changes nothing.
    word >= PAGE
        && unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, word, 0, 8) } == -1
        && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// Fills `frames` with return addresses, and gives how many.
pub fn backtrace(frames: &mut [*mut c_void]) -> usize {
    // SAFETY: the array has room for that many.
    unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) as usize }
}

/// The program or library whose code is at `address`.
pub fn object_at(address: usize) -> Option<Object> {
    type Search = (u64, Option<Object>);

    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded object, and passes our pointer on.
        let (base, segments, name, (address, found)) = unsafe {
            let object = &*object;
            let segments = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (
                object.dlpi_addr,
                segments,
                CStr::from_ptr(object.dlpi_name),
                &mut *search.cast::<Search>(),
            )
        };
        let code =
            segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_X != 0);
        let mut ranges = code
            .map(|it| base.wrapping_add(it.p_vaddr)..base.wrapping_add(it.p_vaddr + it.p_memsz));
        *found = ranges.find(|it| it.contains(address)).and_then(|addresses| {
            let path = if name.is_empty() {
                std::env::current_exe().unwrap_or_default()
            } else {
                path(name.to_bytes())?
            };
            Some(Object { base, addresses, path })
        });
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` takes a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// A path that the program gave as a C string.
pub fn path(bytes: &[u8]) -> Option<PathBuf> {
    Some(OsStr::from_bytes(bytes).into())
}

pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = crate::session::at_exit;
