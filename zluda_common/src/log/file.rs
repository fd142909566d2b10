//! The log file of Windows, which all of a user's programs share.
//!
//! Each line is one append to a file that is opened for it. So nothing waits in a buffer when a
//! program crashes, lines stay whole among processes, and the user may delete the file at any time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, process};

use windows_sys::Win32::Foundation::SYSTEMTIME;
use windows_sys::Win32::System::SystemInformation::GetLocalTime;

use crate::tools;

/// A log of this many bytes becomes `zluda.old.log`, in place of the last.
const SIZE_LIMIT: u64 = 4 << 20;

/// `zluda\zluda.log` in `%LOCALAPPDATA%`, or without that variable in the temporary folder.
pub fn path() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| tools::user_cache().unwrap_or_else(env::temp_dir).join(r"zluda\zluda.log"))
}

/// Adds a line, with the time and the program. A log that cannot be written is not worth a failure.
pub(super) fn append(message: &str) {
    let exe = env::current_exe().unwrap_or_default();
    let program = exe.file_name().unwrap_or_default().display();
    let _ = write(path(), &format!("{} {program}[{}] {message}\r\n", now(), process::id()));
}

fn write(path: &Path, line: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() >= SIZE_LIMIT)
        && let Err(error) = fs::rename(path, path.with_extension("old.log"))
        // Another process may just have done the same.
        && error.kind() != io::ErrorKind::NotFound
    {
        File::create(path)?;
    }
    let open = || File::options().append(true).create(true).open(path);
    let mut file = open().or_else(|_| {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        open()
    })?;
    file.write_all(line.as_bytes())
}

fn now() -> String {
    let mut time = SYSTEMTIME::default();
    // SAFETY: `time` is writable.
    unsafe { GetLocalTime(&mut time) };
    let SYSTEMTIME { wYear: year, wMonth: month, wDay: day, .. } = time;
    format!("{year}-{month:02}-{day:02} {:02}:{:02}:{:02}", time.wHour, time.wMinute, time.wSecond)
}
