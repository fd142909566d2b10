//! On Windows, which has no `exec`, by waiting for it on the same console.

use std::ffi::OsStr;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{self, Path};
use std::process::{self, Child, Command, ExitCode, ExitStatus};
use std::ptr::null;
use std::{io, thread};

use windows_sys::Win32::Foundation::{STATUS_DLL_NOT_FOUND, STATUS_ENTRYPOINT_NOT_FOUND};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::IsWow64Process;
use windows_sys::core::BOOL;

use crate::environment;

/// The command that starts `program` as `cmd.exe` would, which looks in the current folder first.
pub fn command(program: &OsStr) -> Command {
    let is_bare = !program.to_string_lossy().contains(path::is_separator);
    let here = Path::new(".").join(program);
    let files = ["exe", "bat", "cmd"].map(|extension| here.with_added_extension(extension));
    let as_named = here.extension().is_some().then_some(here);
    match as_named.into_iter().chain(files).find(|file| is_bare && file.is_file()) {
        Some(file) => Command::new(file),
        None => Command::new(program),
    }
}

/// Runs the program and ends as it does. Returns only if that cannot be started.
pub fn hand_over(command: &mut Command) -> io::Error {
    match run(command) {
        Ok(status) => exit_like(status),
        Err(error) => error,
    }
}

/// Waits for the program, which gets the console's events itself. It dies if we are killed.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    environment::redirect_children(command).map_err(io::Error::other)?;
    // SAFETY: the handler lasts as long as the process. A null one would ignore Ctrl-C too, but the
    // program would inherit that.
    unsafe { SetConsoleCtrlHandler(Some(leave_it_to_the_program), 1) };
    let (mut child, _tie) = spawn_tied(command)?;
    let program = command.get_program().display();
    if is_32_bit(&child) {
        eprintln!(
            "zluda: warning: {program} is a 32-bit program, so neither it nor its children get our \
             libraries; use `zluda install`"
        );
    }
    let status = child.wait()?;
    // On a console, Windows ends such a program without a word.
    let lacking = match status.code() {
        Some(STATUS_DLL_NOT_FOUND) => "a DLL",
        Some(STATUS_ENTRYPOINT_NOT_FOUND) => "a function",
        _ => return Ok(status),
    };
    eprintln!(
        "zluda: error: Windows does not find {lacking} that {program} imports; try `zluda check`"
    );
    Ok(status)
}

/// Exits with the program's code, which has more bits than an `ExitCode`.
pub fn end_like(status: ExitStatus) -> ExitCode {
    exit_like(status)
}

fn exit_like(status: ExitStatus) -> ! {
    process::exit(status.code().unwrap_or(1))
}

extern "system" fn leave_it_to_the_program(event: u32) -> BOOL {
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return 1;
    }
    // For a console that closes, returning would end us, and so cut the program's last seconds short.
    loop {
        thread::park();
    }
}

/// A job, whose end is the end of the child in it.
pub type Tie = Option<OwnedHandle>;

/// Starts a child that dies when we do, or drop the tie. What it starts may outlive both.
pub fn spawn_tied(command: &mut Command) -> io::Result<(Child, Tie)> {
    let child = command.spawn()?;
    let tie = tie_to_us(&child);
    Ok((child, tie))
}

fn tie_to_us(child: &Child) -> Tie {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: the job is a new handle that we own, and `limits` has the type that its class names.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        let owned = (!job.is_null()).then(|| OwnedHandle::from_raw_handle(job))?;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        SetInformationJobObject(job, class, (&raw const limits).cast(), size);
        AssignProcessToJobObject(job, child.as_raw_handle());
        Some(owned)
    }
}

fn is_32_bit(child: &Child) -> bool {
    let mut answer = 0;
    // SAFETY: the handle is open, and `answer` is writable.
    unsafe { IsWow64Process(child.as_raw_handle(), &mut answer) };
    answer != 0
}
