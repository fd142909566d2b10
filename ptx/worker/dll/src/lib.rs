//! The compile worker of Windows. It is a DLL because users copy only DLLs.
//!
//! `ptx-jit` has `rundll32` call it, with a pipe as its standard input. One thread compiles; the
//! other ends the process when the first has waited too long for a request.

#![cfg(windows)]

mod uncalled;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::os::windows::io::AsHandle;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, io, panic, thread};

use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
use zluda_common::loader;

/// Serves, and ends the process. Its name is `ptx_jit::protocol::ENTRY`.
///
/// # Safety
/// `argument` must be a C string, as it is from `rundll32`.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn zluda_worker_main(
    _window: *mut c_void,
    _instance: *mut c_void,
    argument: *const c_char,
    _show: c_int,
) -> ! {
    // SAFETY: by this function's contract. `SetErrorMode` has no preconditions.
    let argument = unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
        CStr::from_ptr(argument)
    };
    if argument.to_bytes().trim_ascii() != ptx_jit::protocol::SERVE.as_bytes() {
        eprintln!("zluda_worker.dll is started by the nvcuda.dll of the same release");
        exit(2);
    }
    let (limits, watched) = mpsc::channel();
    let compiler = thread::Builder::new().name("compiler".into());
    let started = compiler.stack_size(zluda_worker::STACK_SIZE).spawn(move || {
        match panic::catch_unwind(|| serve(&limits)) {
            Ok(Ok(())) => exit(0),
            Ok(Err(error)) => eprintln!("{error}"),
            Err(_already_printed) => {}
        }
        exit(1)
    });
    if let Err(error) = started {
        eprintln!("no thread to compile on: {error}");
        exit(1);
    }
    let mut limit = None;
    while let Ok(next) = watched.recv_timeout(limit.unwrap_or(Duration::MAX)) {
        limit = next;
    }
    exit(0)
}

fn serve(limits: &Sender<Option<Duration>>) -> io::Result<()> {
    let pipe = File::from(io::stdin().as_handle().try_clone_to_owned()?);
    let own_file = loader::file_of((serve as *const ()).addr()).ok_or(io::ErrorKind::NotFound)?;
    let own_file = std::path::absolute(own_file)?;
    // Staying in the program's folder would keep that from being renamed.
    let _ = loader::system_folder().map(env::set_current_dir);
    zluda_worker::serve(&pipe, &own_file, |limit| limits.send(limit).map_err(io::Error::other))
}

/// Ends the process without running LLVM's destructors, as the other thread may be compiling.
fn exit(status: u32) -> ! {
    // SAFETY: neither function has preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status) };
    std::process::abort()
}
