//! On Windows, a DLL that Detours adds to a new process's imports, with our libraries after it.
//!
//! The loader takes a DLL that it has already for any import of that name. So ours, which it loads
//! first, win over every static import, at start-up and in DLLs that are opened later. Two hooks do
//! the rest: [`loads`] covers full paths, and [`children`] does all this to each new process.
//! [`exports`] wraps the run-time compilers.

mod children;
mod exports;
mod loads;

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{ptr, slice};

use detours_sys2::{
    DetourAttach, DetourRestoreAfterWith, DetourTransactionBegin, DetourTransactionCommit,
};
use windows_sys::Win32::Foundation::{BOOL, HANDLE, HMODULE, NO_ERROR};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::SystemServices::DLL_PROCESS_ATTACH;
use windows_sys::core::GUID;

// Detours has these, and its bindings do not.
unsafe extern "system" {
    fn DetourFindPayloadEx(guid: *const GUID, size: *mut u32) -> *mut c_void;
    fn DetourUpdateProcessWithDll(process: HANDLE, dlls: *mut *const c_char, count: u32) -> BOOL;
}

/// Names the [`List`] in a new process's memory. It travels so, and not in a variable, because
/// programs give their children environments of their own making.
const LIST: GUID = GUID::from_u128(0x8d1c_52f7_3b0e_4a69_9c44_e1a7_60d2_5bf3);

/// Our DLLs, one to a line: `+` if it is to be imported or else `-`, then its full path in ASCII.
struct List(CString);

impl List {
    fn entries(&self) -> impl Iterator<Item = (&u8, &[u8])> {
        self.0.to_bytes().split(|&byte| byte == b'\n').filter_map(<[u8]>::split_first)
    }

    fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.entries().map(|(_, path)| path)
    }

    fn imports(&self) -> Vec<CString> {
        let imported = self.entries().filter(|(mark, _)| **mark == b'+');
        imported.filter_map(|(_, path)| CString::new(path).ok()).collect()
    }
}

/// A function of Windows that we replace. It holds the way to the original.
struct Hook(AtomicPtr<c_void>);

impl Hook {
    const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    fn original(&self) -> *mut c_void {
        self.0.load(Ordering::Relaxed)
    }

    /// Says whether the hook is in place.
    ///
    /// # Safety
    /// `ours` has the type of `function`, which no other thread is running.
    unsafe fn attach(&self, library: &CStr, function: &CStr, ours: *mut c_void) -> bool {
        if !self.original().is_null() {
            return true;
        }
        // SAFETY: the names are C strings, and the caller vouches for the rest.
        unsafe {
            let library = GetModuleHandleA(library.as_ptr().cast());
            let Some(theirs) = GetProcAddress(library, function.as_ptr().cast()) else {
                return false;
            };
            self.0.store(theirs as *mut c_void, Ordering::Relaxed);
            DetourTransactionBegin();
            DetourAttach(self.0.as_ptr(), ours);
            DetourTransactionCommit() == NO_ERROR.cast_signed()
        }
    }
}

/// The launcher's way in: gives the DLLs in `list` to each process that this one starts from now on.
///
/// # Safety
/// `list` is a C string, and no other thread is starting a process.
#[unsafe(no_mangle)]
unsafe extern "C" fn zluda_redirect_children(list: *const c_char) -> bool {
    // SAFETY: the caller vouches for both.
    unsafe { children::redirect(List(CStr::from_ptr(list).into())) }
}

/// Runs before any code of the program, as we are its first import. It opens no file.
#[unsafe(no_mangle)]
extern "system" fn DllMain(_: HMODULE, reason: u32, _: *mut c_void) -> BOOL {
    if reason != DLL_PROCESS_ATTACH {
        return 1;
    }
    let mut size = 0;
    // SAFETY: Detours gives a payload of `size` bytes, or null. A process that has one is starting,
    // and has no other thread that runs its code.
    unsafe {
        let payload = DetourFindPayloadEx(&LIST, &mut size).cast::<u8>();
        if payload.is_null() {
            return 1;
        }
        DetourRestoreAfterWith();
        let list = CStr::from_bytes_until_nul(slice::from_raw_parts(payload, size as usize));
        let list = List(list.unwrap_or_default().into());
        if !(loads::redirect(&list) && children::redirect(list)) {
            warn("Windows refuses a hook, so NVIDIA's libraries may be loaded in place of ours");
        }
        exports::watch();
    }
    1
}

fn warn(message: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "zluda: warning: {message}");
}
