//! Linux. The ring is a memory file, and the writer is nobody's child, as the program may wait for
//! all of its own.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::{AsFd, FromRawFd};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Program, Start, WRITER_COMMAND};
use crate::FOLDER_VARIABLE;
use crate::channel::Receiver;

/// Whether the process still runs. One that has ended but has not been waited for does not.
pub fn is_running(pid: u32) -> bool {
    let Some(pid) = libc::pid_t::try_from(pid).ok().filter(|&pid| pid > 0) else { return false };
    // SAFETY: signal 0 only asks whether the process exists.
    if unsafe { libc::kill(pid, 0) } != 0
        && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
    {
        return false;
    }
    // A main thread that has left before the others is a zombie too.
    !status(pid as u32).is_some_and(|fields| fields[0] == "Z" && matches!(&*fields[17], "0" | "1"))
}

/// The fields of `/proc/PID/stat`, from the state on.
fn status(pid: u32) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect();
    (fields.len() > 17).then_some(fields)
}

/// The program's name and arguments.
fn command_of(pid: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    line.split_terminator('\0').map(str::to_owned).collect()
}

/// Nanoseconds on a clock that is the same in every process and never steps.
#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Starts the `zluda` in `ours` as this process's writer. Gives the file of the ring, which is
/// empty if the writer has refused.
pub fn start_writer(ours: &Path, folder: &Path) -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that is returned is ours.
    let memory = match unsafe { libc::memfd_create(c"zluda-trace".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    let mut writer = Command::new(ours.join("zluda"))
        .arg(WRITER_COMMAND)
        .env_clear()
        .env(FOLDER_VARIABLE, folder)
        .stdin(memory.try_clone()?)
        .stdout(Stdio::null())
        .spawn()?;
    // This fails in a program that reaps its children itself, but not before the child has ended.
    let _ = writer.wait();
    Ok(memory)
}

/// Drops what this process has from the program, and ignores the signals that end programs.
///
/// # Safety
/// The process must own no descriptor above 2.
pub unsafe fn leave_the_program() -> io::Result<Start> {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: no descriptor above 2 is owned, and `limit` is valid for the write.
    unsafe {
        libc::setsid();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXFSZ] {
            libc::signal(signal, libc::SIG_IGN);
        }
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for descriptor in 3..1024 {
                libc::close(descriptor);
            }
        }
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
    }
    let pid = std::os::unix::process::parent_id();
    let parent = status(pid).and_then(|fields| fields[1].parse().ok());
    Ok(Start {
        program: Program { pid, parent, command: command_of(pid) },
        memory: io::stdin().as_fd().try_clone_to_owned()?.into(),
        size_limit: limit.rlim_cur,
    })
}

/// Forks. The program waits for the parent, which gets false and is to end; the child writes.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn release_the_program(ring: &Receiver) -> io::Result<bool> {
    // SAFETY: by this function's contract.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(true),
        child => {
            ring.served_by(child as u32);
            Ok(false)
        }
    }
}

pub fn hold(file: &File) -> bool {
    file.lock().is_ok()
}

pub fn is_held(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}
