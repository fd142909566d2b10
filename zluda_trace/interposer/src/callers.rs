//! Tells the writer whose code a return address is in.

use std::ffi::{CStr, c_int, c_void};
use std::os::unix::ffi::OsStringExt;

use zluda_trace::channel::Kind;

use crate::session::Session;
use crate::thread::Thread;

/// Enough to get out of the tracer and the CUDA runtime, and some way into the program.
const FRAMES: usize = 20;

/// The return addresses of the calling thread, from `first` on.
#[cold]
pub fn stack(session: &Session, thread: &Thread, first: usize) -> Vec<u8> {
    let mut frames = [std::ptr::null_mut(); FRAMES];
    // SAFETY: the array has room for that many.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as c_int) };
    let frames =
        frames.iter().take(count as usize).map(|it| it.addr()).skip_while(|&it| it != first);
    frames.inspect(|&it| announce(session, thread, it)).flat_map(usize::to_ne_bytes).collect()
}

#[inline]
pub fn announce(session: &Session, thread: &Thread, address: usize) {
    if !session.known_code.has(address) {
        announce_anew(session, thread, address);
    }
}

struct Search {
    address: u64,
    /// The base, the segment's start and end, and the file.
    found: Option<([u64; 3], Vec<u8>)>,
}

fn locate(address: usize) -> Option<([u64; 3], Vec<u8>)> {
    let mut search = Search { address: address as u64, found: None };
    // SAFETY: `visit` takes a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}

/// Whether `address` is in the code of the program or of a library.
pub fn is_code(address: usize) -> bool {
    locate(address).is_some()
}

#[cold]
fn announce_anew(session: &Session, thread: &Thread, address: usize) {
    if let Some(([base, start, end], mut path)) = locate(address) {
        if path.is_empty() {
            path = std::env::current_exe().unwrap_or_default().into_os_string().into_vec();
        }
        session.send(thread.head(Kind::Object), |it| {
            it.word(base).word(start).word(end).bytes(&path[..])
        });
    }
    session.known_code.add(address);
}

unsafe extern "C" fn visit(
    object: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes a loaded object, and passes our pointer on.
    unsafe {
        let (object, search) = (&*object, &mut *search.cast::<Search>());
        for segment in std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) {
            let start = object.dlpi_addr.wrapping_add(segment.p_vaddr);
            let end = start.wrapping_add(segment.p_memsz);
            if segment.p_type == libc::PT_LOAD
                && segment.p_flags & libc::PF_X != 0
                && (start..end).contains(&search.address)
            {
                search.found = Some((
                    [object.dlpi_addr, start, end],
                    CStr::from_ptr(object.dlpi_name).to_bytes().into(),
                ));
            }
        }
        search.found.is_some().into()
    }
}
