//! Makes up for the static thread-local storage that having an auditor costs a program.
//!
//! With an auditor, glibc sizes that storage before it loads the program's libraries, and one that
//! needs kilobytes of it (jemalloc, a sanitizer) fails to load. A tunable adds room, but the room
//! comes out of every thread's stack, so no one size suits all programs. Instead we add up what
//! the libraries would have had as they are mapped and, if it is too much, start the program again
//! with enough. None of its code has run by then, and its children do not inherit the setting.

use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{env, fs, ptr};

use object::elf::{FileHeader64, PT_TLS};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, ReadCache};

const TUNABLES: &str = "GLIBC_TUNABLES";
/// What we append, before a number of bytes. glibc ignores the first name, which marks it as ours.
const OUR_SETTING: &str = "zluda.restarted=1:glibc.rtld.optional_static_tls=";
/// What the libraries may take of the 1.6 KiB that glibc spares anyway.
const DEFAULT_ROOM: u64 = 1024;
/// Added at a restart, so that the small needs of further libraries cause no other.
const MARGIN: u64 = 4096;

const LA_ACT_CONSISTENT: c_uint = 0;

static STARTED: AtomicBool = AtomicBool::new(false);
static NEEDED: AtomicU64 = AtomicU64::new(0);

/// Counts the object at `path`, which has just been mapped.
pub fn provide_for(path: &CStr) {
    if !STARTED.load(Relaxed) {
        let size = tls_size(path).unwrap_or(0);
        let needed = NEEDED.fetch_add(size, Relaxed) + size;
        let (theirs, room) = read_tunables();
        if needed > room.unwrap_or(DEFAULT_ROOM) {
            let separator = if theirs.is_empty() { "" } else { ":" };
            restart(&format!("{theirs}{separator}{OUR_SETTING}{}", needed + MARGIN));
        }
    }
}

/// The loader first reports consistency after it has linked the program, and before that runs.
#[unsafe(no_mangle)]
extern "C" fn la_activity(_: *mut usize, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT
        && !STARTED.swap(true, Relaxed)
        && let (theirs, Some(_)) = read_tunables()
    {
        // SAFETY: the process has one thread. Both calls change the array that the program's own
        // C library will read, in place, because the variable exists.
        unsafe {
            if theirs.is_empty() {
                env::remove_var(TUNABLES)
            } else {
                env::set_var(TUNABLES, theirs)
            }
        }
    }
}

/// The user's tunables, and the room that we have added to them.
fn read_tunables() -> (String, Option<u64>) {
    let all = env::var(TUNABLES).unwrap_or_default();
    match all.rsplit_once(OUR_SETTING) {
        Some((theirs, room)) => (theirs.trim_end_matches(':').into(), room.parse().ok()),
        None => (all, None),
    }
}

/// The thread-local storage of the library at `path`. The program itself, whose own has been
/// provided for, has an empty path. The file is read, as its headers need not be mapped.
fn tls_size(path: &CStr) -> Option<u64> {
    let path = Some(path.to_bytes()).filter(|path| path.contains(&b'/'))?;
    let file = &ReadCache::new(fs::File::open(OsStr::from_bytes(path)).ok()?);
    let (header, order) = (FileHeader64::parse(file).ok()?, NativeEndian);
    let tls =
        header.program_headers(order, file).ok()?.iter().find(|it| it.p_type(order) == PT_TLS)?;
    Some(tls.p_memsz(order) + tls.p_align(order))
}

/// Returns only if it fails; the loader then says so if the storage really does not fit.
fn restart(tunables: &str) -> Option<()> {
    let program = CString::new(env::current_exe().ok()?.into_os_string().into_vec()).ok()?;
    let command_line = fs::read("/proc/self/cmdline").ok().filter(|it| it.ends_with(&[0]))?;
    let arguments = command_line.split_inclusive(|&byte| byte == 0).map(|it| it.as_ptr().cast());
    let arguments: Vec<*const c_char> = arguments.chain([ptr::null()]).collect();
    // SAFETY: the process has one thread. Each argument ends in a NUL, and the list in a null.
    unsafe {
        env::set_var(TUNABLES, tunables);
        libc::execv(program.as_ptr(), arguments.as_ptr());
    }
    None
}
