//! The worker's manners: it keeps nothing of the program's, and never outlives it.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::{env, fs, io, mem, ptr};

/// How often to look whether the program is still there, in milliseconds.
const PARENT_CHECK_INTERVAL: i32 = 250;

/// Lets go of everything inherited but the socket, and gives the program's process ID.
/// Call it before opening any file or starting any thread.
pub fn detach() -> u32 {
    close_inherited();
    // SAFETY: each call gets a pointer to plain, initialised data.
    unsafe {
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
    // Staying in the program's directory would keep its file system from being unmounted.
    let _ = env::set_current_dir("/");
    // If a runaway compile exhausts memory, the kernel should end us and not the program.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    parent_id()
}

fn close_inherited() {
    // SAFETY: nothing in this process owns a descriptor above 2 yet.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } == 0 {
        return;
    }
    // Linux before 5.9.
    let open: Vec<i32> = (fs::read_dir("/proc/self/fd").into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: as above; the listing's own descriptor is closed already.
        unsafe { libc::close(descriptor) };
    }
}

/// The connection to the program.
pub fn socket() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Returns when the program has closed the socket or ended. The socket alone would not do, as a
/// forked child of the program holds it open. Nor would `PR_SET_PDEATHSIG`, which fires when the
/// thread that started us ends.
pub fn wait_until_abandoned(program: u32) {
    let mut socket = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: `socket` is one valid `pollfd`.
    while parent_id() == program && unsafe { libc::poll(&mut socket, 1, PARENT_CHECK_INTERVAL) } < 1
    {
    }
}

/// Ends the process without running LLVM's destructors, as the other thread may be compiling.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// LLVM's one import from glibc 2.36. With this in its place, the worker runs on 2.34.
// SAFETY: it does what the C library's function of this name does.
#[unsafe(no_mangle)]
extern "C" fn arc4random() -> u32 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(()) as u32
}

/// Has freed memory stay ours. The next kernel needs it again, and the process ends when it is idle.
pub fn keep_freed_memory() {
    for (limit, bytes) in [
        (libc::M_TRIM_THRESHOLD, 256 << 20),
        (libc::M_MMAP_THRESHOLD, 32 << 20),
        (libc::M_ARENA_MAX, 1),
    ] {
        // SAFETY: it only changes the allocator's policy.
        unsafe { libc::mallopt(limit, bytes) };
    }
}
