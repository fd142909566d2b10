//! Other processes, and the clock that they share.

use std::{fs, io};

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

/// The process that started `pid`.
pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    status(pid)?[1].parse().ok()
}

/// The fields of `/proc/PID/stat`, from the state on.
fn status(pid: u32) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect();
    (fields.len() > 17).then_some(fields)
}

/// The program's name and arguments.
pub(crate) fn command_of(pid: u32) -> Vec<String> {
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
