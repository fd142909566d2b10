//! Windows. The ring is a temporary file, which stays in memory and goes with its last handle.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, io, mem, thread};

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, WAIT_TIMEOUT};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_TEMPORARY, FILE_FLAG_DELETE_ON_CLOSE, LockFile, UnlockFile,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS, OpenProcess, PROCESS_SYNCHRONIZE,
    WaitForSingleObject,
};

use super::{Program, Start, WRITER_COMMAND};
use crate::FOLDER_VARIABLE;
use crate::channel::Receiver;

/// Tells the writer the program's ID and command, as JSON.
const PROGRAM_VARIABLE: &str = "ZLUDA_TRACE_PROGRAM";
/// The high half of the offset of the byte that a writer locks. A lock on the content would keep readers out.
const FAR_BEYOND_THE_END: u32 = 1 << 30;

fn open(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: a handle that is returned is ours.
    unsafe {
        let handle = OpenProcess(PROCESS_SYNCHRONIZE, 0, pid);
        if handle.is_null() {
            Err(io::Error::last_os_error())
        } else {
            Ok(OwnedHandle::from_raw_handle(handle))
        }
    }
}

/// Whether the process still runs.
pub fn is_running(pid: u32) -> bool {
    match open(pid) {
        // SAFETY: the handle is open.
        Ok(process) => (unsafe { WaitForSingleObject(process.as_raw_handle(), 0) }) == WAIT_TIMEOUT,
        Err(error) => error.raw_os_error() == Some(ERROR_ACCESS_DENIED as i32),
    }
}

/// Nanoseconds on a clock that is the same in every process and never steps.
#[inline]
pub fn now() -> u64 {
    static FREQUENCY: OnceLock<u64> = OnceLock::new();
    let ask = |query: unsafe extern "system" fn(*mut i64) -> i32| {
        let mut value = 0;
        // SAFETY: `value` is valid for the write.
        unsafe { query(&mut value) };
        value as u64
    };
    let (frequency, ticks) = (
        *FREQUENCY.get_or_init(|| ask(QueryPerformanceFrequency).max(1)),
        ask(QueryPerformanceCounter),
    );
    ticks / frequency * 1_000_000_000 + ticks % frequency * 1_000_000_000 / frequency
}

/// Starts the `zluda.exe` in `ours` as this process's writer. Gives the file of the ring, which is
/// empty if the writer has refused.
pub fn start_writer(ours: &Path, folder: &Path) -> io::Result<File> {
    let pid = std::process::id();
    let memory = File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .attributes(FILE_ATTRIBUTE_TEMPORARY)
        .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
        .open(env::temp_dir().join(format!("zluda-trace-{pid}-{}", now())))?;
    let command: Vec<_> = env::args_os().map(|it| it.to_string_lossy().into_owned()).collect();
    let mut writer = Command::new(ours.join("zluda.exe"))
        .arg(WRITER_COMMAND)
        .env(FOLDER_VARIABLE, folder)
        .env(PROGRAM_VARIABLE, serde_json::to_string(&(pid, command))?)
        .creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP)
        .stdin(memory.try_clone()?)
        .stdout(Stdio::null())
        .spawn()?;
    while memory.metadata()?.len() == 0 && writer.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(1));
    }
    // While a handle is open, no other process gets the writer's ID.
    mem::forget(writer);
    Ok(memory)
}

/// # Safety
/// There is no precondition here, but there is on Linux.
pub unsafe fn leave_the_program() -> io::Result<Start> {
    let (pid, command) = serde_json::from_str(&env::var(PROGRAM_VARIABLE).unwrap_or_default())?;
    // As in `start_writer`.
    mem::forget(open(pid)?);
    let memory = io::stdin().as_handle().try_clone_to_owned()?.into();
    Ok(Start { program: Program { pid, parent: None, command }, memory, size_limit: u64::MAX })
}

/// The program goes on as soon as the ring is there, so this process stays the writer.
///
/// # Safety
/// As for [`leave_the_program`].
pub unsafe fn release_the_program(ring: &Receiver) -> io::Result<bool> {
    ring.served_by(std::process::id());
    Ok(true)
}

pub fn hold(file: &File) -> bool {
    // SAFETY: the handle is open.
    unsafe { LockFile(file.as_raw_handle(), 0, FAR_BEYOND_THE_END, 1, 0) != 0 }
}

pub fn is_held(file: &File) -> bool {
    const ERROR_LOCK_VIOLATION: i32 = 33;
    if !hold(file) {
        return io::Error::last_os_error().raw_os_error() == Some(ERROR_LOCK_VIOLATION);
    }
    // SAFETY: the handle is open.
    unsafe { UnlockFile(file.as_raw_handle(), 0, FAR_BEYOND_THE_END, 1, 0) };
    false
}
