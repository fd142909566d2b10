//! The worker's process on Windows: a DLL in `rundll32`, since users copy only DLLs, with one pipe
//! to us.
//!
//! It gets no console, no handle but that pipe and none of the program's environment. A job object
//! ends it with the program, and keeps a crash from raising a dialog.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, HANDLE, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, MAX_PATH,
    SetHandleInformation, WAIT_OBJECT_0, WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS};
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;
use windows_sys::Win32::System::{JobObjects as jobs, Threading as threading};
use zluda_pe::Dll;

use crate::protocol;

pub const FILE: &str = "zluda_worker.dll";
pub const HOW_TO_INSTALL: &str = "copy all of ZLUDA's DLLs together";

const PIPE_BUFFER: u32 = 64 << 10;
/// How long to wait for a worker that is ending, in milliseconds.
const REAP_LIMIT: u32 = 2000;

pub struct Process {
    process: OwnedHandle,
    pipe: OwnedHandle,
    /// Set when a transfer on the pipe is over.
    event: OwnedHandle,
    _job: OwnedHandle,
}

impl Process {
    pub fn start(path: &Path) -> io::Result<Self> {
        let system = system_folder()?;
        check_loadable(path, &system, &mut Vec::new())?;
        let ((pipe, theirs), job) = (connect()?, job()?);
        // SAFETY: the event has no name and no attributes.
        let event = owned(unsafe { threading::CreateEventW(null(), 1, 0, null()) })?;
        let (process, thread, id) = spawn_suspended(path, &system, &theirs)?;
        // SAFETY: the handles are open. The program's own job may forbid ours; the worker then
        // still leaves when its pipe breaks.
        unsafe {
            jobs::AssignProcessToJobObject(job.as_raw_handle(), process.as_raw_handle());
            threading::ResumeThread(thread.as_raw_handle());
        }
        tracing::debug!("started {} as process {id}", path.display());
        Ok(Self { process, pipe, event, _job: job })
    }

    /// The connection, for one exchange that must end within `time_limit`.
    pub fn stream(&self, time_limit: Duration) -> Option<impl Read + Write> {
        Some(Timed { worker: self, started: Instant::now(), time_limit })
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { threading::TerminateProcess(self.process.as_raw_handle(), 1) };
    }

    /// Windows programs do not close handles that they do not own.
    pub fn is_connected(&self) -> bool {
        true
    }

    /// Waits briefly for a worker that is ending.
    pub fn reap(&mut self) -> Option<ExitStatus> {
        let (process, mut code) = (self.process.as_raw_handle(), 0);
        // SAFETY: the handle is open, and `code` is writable.
        let ended = unsafe {
            threading::WaitForSingleObject(process, REAP_LIMIT) == WAIT_OBJECT_0
                && threading::GetExitCodeProcess(process, &mut code) != 0
        };
        ended.then(|| ExitStatus::from_raw(code))
    }
}

/// Sees that `dll` and all that it imports are there. Given a DLL that does not load, `rundll32`
/// would show a dialog and wait.
fn check_loadable(dll: &Path, system: &Path, seen: &mut Vec<String>) -> io::Result<()> {
    let own_name = dll.file_name().unwrap_or_default().display();
    let read = Dll::read(dll).map_err(|why| io::Error::other(format!("{own_name}: {why}")))?;
    for name in read.imports {
        if seen.contains(&name) || zluda_pe::is_api_set(&name) {
            continue;
        }
        seen.push(name.clone());
        let beside = dll.with_file_name(&name);
        if beside.is_file() {
            check_loadable(&beside, system, seen)?;
        } else if !system.join(&name).is_file() {
            let lower = name.to_ascii_lowercase();
            let source = match lower.starts_with("msvcp") || lower.starts_with("vcruntime") {
                true => "comes with Microsoft's Visual C++ Redistributable",
                false => "is missing",
            };
            return Err(io::Error::other(format!("{own_name} needs {name}, which {source}")));
        }
    }
    Ok(())
}

/// Our end of a new pipe, and the worker's. An anonymous pipe could not time out.
fn connect() -> io::Result<(OwnedHandle, File)> {
    static PIPES: AtomicU64 = AtomicU64::new(0);
    // A process may hold several copies of this code, hence the time.
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let count = PIPES.fetch_add(1, Ordering::Relaxed);
    let name = format!(r"\\.\pipe\zluda-worker-{}-{count}-{time}", process::id());
    // SAFETY: the name ends in a NUL. With one instance, nobody else can connect once we have.
    let ours = owned(unsafe {
        CreateNamedPipeW(
            wide(&name).as_ptr(),
            PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
            PIPE_REJECT_REMOTE_CLIENTS,
            1,
            PIPE_BUFFER,
            PIPE_BUFFER,
            0,
            null(),
        )
    })?;
    Ok((ours, File::options().read(true).write(true).open(name)?))
}

fn job() -> io::Result<OwnedHandle> {
    let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        | jobs::JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    // SAFETY: the job has no name and no attributes, and `limits` is of the stated kind and size.
    unsafe {
        let job = owned(jobs::CreateJobObjectW(null(), null()))?;
        check(jobs::SetInformationJobObject(
            job.as_raw_handle(),
            jobs::JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        ))?;
        Ok(job)
    }
}

/// Gives the process, its thread and its ID. `Command` would pass on every handle that the program
/// has left inheritable.
fn spawn_suspended(
    dll: &Path,
    system: &Path,
    pipe: &File,
) -> io::Result<(OwnedHandle, OwnedHandle, u32)> {
    // The DLL is named from its own folder: `rundll32` would split a full path at a comma.
    let folder = wide(dll.parent().unwrap_or(dll));
    let mut command =
        wide(format!(r"rundll32.exe .\{FILE},{} {}", protocol::ENTRY, protocol::SERVE));
    let mut environment = OsString::from("SystemRoot=");
    environment.extend([system.parent().unwrap_or(system).as_os_str(), "\0".as_ref()]);

    let inherited = [pipe.as_raw_handle()];
    let mut startup = threading::STARTUPINFOEXW::default();
    startup.StartupInfo.cb = size_of_val(&startup) as u32;
    startup.StartupInfo.dwFlags =
        threading::STARTF_USESTDHANDLES | threading::STARTF_FORCEOFFFEEDBACK;
    [startup.StartupInfo.hStdInput, startup.StartupInfo.hStdError] = [inherited[0]; 2];
    let mut started = threading::PROCESS_INFORMATION::default();
    // SAFETY: every string ends in a NUL, and the environment in two. The attribute list has the
    // size that Windows asks for, and is deleted before its storage and `inherited` go.
    unsafe {
        check(SetHandleInformation(inherited[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
        let mut size = 0;
        threading::InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size);
        let mut storage = vec![0_u128; size.div_ceil(size_of::<u128>())];
        startup.lpAttributeList = storage.as_mut_ptr().cast();
        check(threading::InitializeProcThreadAttributeList(
            startup.lpAttributeList,
            1,
            0,
            &mut size,
        ))?;
        let spawned = check(threading::UpdateProcThreadAttribute(
            startup.lpAttributeList,
            0,
            threading::PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
            inherited.as_ptr().cast(),
            size_of_val(&inherited),
            null_mut(),
            null(),
        ))
        .and_then(|()| {
            check(threading::CreateProcessW(
                wide(system.join("rundll32.exe")).as_ptr(),
                command.as_mut_ptr(),
                null(),
                null(),
                1,
                threading::CREATE_SUSPENDED
                    | threading::DETACHED_PROCESS
                    | threading::CREATE_UNICODE_ENVIRONMENT
                    | threading::EXTENDED_STARTUPINFO_PRESENT,
                wide(environment).as_ptr().cast(),
                folder.as_ptr(),
                (&raw const startup).cast(),
                &mut started,
            ))
        });
        threading::DeleteProcThreadAttributeList(startup.lpAttributeList);
        spawned?;
    }
    Ok((owned(started.hProcess)?, owned(started.hThread)?, started.dwProcessId))
}

/// The pipe, with one deadline for all its reads and writes.
struct Timed<'a> {
    worker: &'a Process,
    started: Instant,
    time_limit: Duration,
}

impl Timed<'_> {
    /// Waits for the transfer that `begin` starts, and gives its size. It is over on return.
    fn transfer(&self, begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32) -> io::Result<usize> {
        let Process { process, pipe, event, .. } = self.worker;
        let pipe = pipe.as_raw_handle();
        let mut transfer = OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() };
        let transfer = &raw mut transfer;
        if let Err(error) = check(begin(pipe, transfer))
            && error.raw_os_error() != Some(ERROR_IO_PENDING.cast_signed())
        {
            return Err(error);
        }
        let left = self.time_limit.saturating_sub(self.started.elapsed()).as_millis();
        let left = left.try_into().unwrap_or(threading::INFINITE);
        // A child that the program started at the same moment may hold the worker's end open, so the
        // worker's death is watched for as well.
        let (awaited, mut size) = ([event.as_raw_handle(), process.as_raw_handle()], 0);
        // SAFETY: the handles are open, and `transfer` lives until Windows is done with it.
        let (woken, result) = unsafe {
            let woken = threading::WaitForMultipleObjects(2, awaited.as_ptr(), 0, left);
            if woken != WAIT_OBJECT_0 {
                CancelIoEx(pipe, transfer);
            }
            (woken, check(GetOverlappedResult(pipe, transfer, &mut size, 1)))
        };
        match result {
            Ok(()) => Ok(size as usize),
            Err(_) if woken == WAIT_TIMEOUT => Err(ErrorKind::TimedOut.into()),
            Err(_) => Err(ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(PIPE_BUFFER as usize) as u32;
        // SAFETY: the buffer holds `size` bytes, and outlives the transfer.
        self.transfer(|pipe, it| unsafe {
            ReadFile(pipe, buffer.as_mut_ptr(), size, null_mut(), it)
        })
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().min(PIPE_BUFFER as usize) as u32;
        // SAFETY: the buffer holds `size` bytes, and outlives the transfer.
        self.transfer(|pipe, it| unsafe { WriteFile(pipe, bytes.as_ptr(), size, null_mut(), it) })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn system_folder() -> io::Result<PathBuf> {
    let mut buffer = [0; MAX_PATH as usize];
    // SAFETY: the buffer has the stated length.
    match unsafe { GetSystemDirectoryW(buffer.as_mut_ptr(), MAX_PATH) } {
        length @ 1..MAX_PATH => Ok(OsString::from_wide(&buffer[..length as usize]).into()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes over a handle that Windows has just made, or failed to.
fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
