//! Starts each new process suspended, and puts our DLLs first among its imports.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, mem};

use detours_sys2::DetourCopyPayloadToProcess;
use windows_sys::Win32::Foundation::{BOOL, HANDLE};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, GetProcessMitigationPolicy, IsWow64Process, PROCESS_INFORMATION,
    ProcessSignaturePolicy, ResumeThread,
};

use super::{DetourUpdateProcessWithDll, Hook, LIST, List, warn};

/// An argument that is only passed on.
type Word = usize;

#[rustfmt::skip]
type CreateProcessInternalW = unsafe extern "system" fn(
    Word, Word, Word, Word, Word, BOOL, u32, Word, Word, Word, *mut PROCESS_INFORMATION, Word,
) -> BOOL;

static HOOK: Hook = Hook::new();
/// A launcher that runs under another replaces the list that it got.
static CHOSEN: Mutex<Option<Arc<List>>> = Mutex::new(None);

/// # Safety
/// No other thread is starting a process.
pub unsafe fn redirect(list: List) -> bool {
    *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(list));
    let ours = create as CreateProcessInternalW as *mut c_void;
    // SAFETY: `create` has the function's type.
    unsafe { HOOK.attach(c"kernelbase.dll", c"CreateProcessInternalW", ours) }
}

/// Every form of `CreateProcess` comes here.
unsafe extern "system" fn create(
    token: Word,
    program: Word,
    line: Word,
    process_security: Word,
    thread_security: Word,
    inherit: BOOL,
    flags: u32,
    environment: Word,
    folder: Word,
    startup: Word,
    child: *mut PROCESS_INFORMATION,
    new_token: Word,
) -> BOOL {
    // SAFETY: the arguments are the caller's, and a call that succeeds has filled `child`.
    unsafe {
        let created = mem::transmute::<*mut c_void, CreateProcessInternalW>(HOOK.original())(
            token,
            program,
            line,
            process_security,
            thread_security,
            inherit,
            flags | CREATE_SUSPENDED,
            environment,
            folder,
            startup,
            child,
            new_token,
        );
        if created == 0 {
            return created;
        }
        let PROCESS_INFORMATION { hProcess: process, hThread: thread, dwProcessId: id, .. } =
            *child;
        let list = CHOSEN.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(list) = list
            && can_load_ours(process)
            && let Err(error) = inject(process, &list)
        {
            warn(&format!("process {id} runs without our libraries: {error}"));
        }
        if flags & CREATE_SUSPENDED == 0 {
            ResumeThread(thread);
        }
        created
    }
}

/// With our DLLs among its imports, a 32-bit process would not start, nor one that takes only
/// Microsoft's DLLs, as a browser's sandbox does.
///
/// # Safety
/// `process` is an open handle.
unsafe fn can_load_ours(process: HANDLE) -> bool {
    /// `MicrosoftSignedOnly`, `StoreSignedOnly` and `MitigationOptIn`.
    const SIGNED_ONLY: u32 = 0b111;
    let (mut is_32_bit, mut policy) = (0, 0_u32);
    // SAFETY: both are writable, and the policy is one word of flags.
    unsafe {
        IsWow64Process(process, &mut is_32_bit);
        let size = size_of_val(&policy);
        GetProcessMitigationPolicy(process, ProcessSignaturePolicy, (&raw mut policy).cast(), size);
    }
    is_32_bit == 0 && policy & SIGNED_ONLY == 0
}

/// # Safety
/// `process` is an open handle of a process that has not run yet.
unsafe fn inject(process: HANDLE, list: &List) -> io::Result<()> {
    let (text, imports) = (list.0.to_bytes_with_nul(), list.imports());
    let mut names: Vec<_> = imports.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: each pointer comes with its length, and Detours copies what it points to.
    let done = unsafe {
        DetourCopyPayloadToProcess(process, &LIST, text.as_ptr().cast(), text.len() as u32) != 0
            && DetourUpdateProcessWithDll(process, names.as_mut_ptr(), names.len() as u32) != 0
    };
    if done { Ok(()) } else { Err(io::Error::last_os_error()) }
}
