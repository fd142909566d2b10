//! Puts our wrappers before the run-time compilers' functions, in each such DLL as it is loaded.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr, slice};

use detours_sys2::{DetourAttach, DetourTransactionBegin, DetourTransactionCommit};
use windows_sys::Win32::Foundation::{BOOL, HMODULE, NO_ERROR, NTSTATUS, UNICODE_STRING};
use windows_sys::Win32::System::LibraryLoader::{
    GetModuleFileNameW, GetModuleHandleA, GetProcAddress,
};

use crate::compilers;

const LOADED: u32 = 1;

/// `LDR_DLL_NOTIFICATION_DATA`, as far as we read it.
#[repr(C)]
struct Notice {
    flags: u32,
    path: *const UNICODE_STRING,
    name: *const UNICODE_STRING,
    module: HMODULE,
}

type Listener = unsafe extern "system" fn(u32, &Notice, *mut c_void);
type Register = unsafe extern "system" fn(u32, Listener, *mut c_void, *mut *mut c_void) -> NTSTATUS;
type Visitor = unsafe extern "system" fn(HMODULE, u32, *const c_char, *mut c_void) -> BOOL;

unsafe extern "system" {
    fn DetourEnumerateModules(last: HMODULE) -> HMODULE;
    fn DetourEnumerateExports(module: HMODULE, context: HMODULE, visitor: Visitor) -> BOOL;
}

/// Wraps the compilers that the program imports, and those that come later.
///
/// # Safety
/// The process is starting, and this DLL is never unloaded.
pub unsafe fn watch() {
    // SAFETY: Detours gives modules that are mapped, the buffer has the length that is stated, and
    // `Register` is that function's type.
    unsafe {
        let (mut module, mut path) = (DetourEnumerateModules(ptr::null_mut()), vec![0; 1 << 15]);
        while !module.is_null() {
            let length = GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32);
            wrap(module, &path[..length as usize]);
            module = DetourEnumerateModules(module);
        }
        let ntdll = GetModuleHandleA(c"ntdll.dll".as_ptr().cast());
        if let Some(register) = GetProcAddress(ntdll, c"LdrRegisterDllNotification".as_ptr().cast())
        {
            let register =
                mem::transmute::<unsafe extern "system" fn() -> isize, Register>(register);
            register(0, notice, ptr::null_mut(), &mut ptr::null_mut());
        }
    }
}

unsafe extern "system" fn notice(reason: u32, notice: &Notice, _: *mut c_void) {
    if reason != LOADED {
        return compilers::forget(notice.module.addr());
    }
    // SAFETY: the loader passes a counted string, and a module that has not run yet.
    unsafe {
        let name = &*notice.name;
        wrap(notice.module, slice::from_raw_parts(name.Buffer, usize::from(name.Length / 2)));
    }
}

/// # Safety
/// `module` is mapped, and no thread runs its code.
unsafe fn wrap(module: HMODULE, path: &[u16]) {
    let path = String::from_utf16_lossy(path);
    if compilers::is_compiler(path.rsplit('\\').next().unwrap_or_default().as_bytes()) {
        // SAFETY: the contract is the same.
        unsafe { DetourEnumerateExports(module, module, visit) };
    }
}

unsafe extern "system" fn visit(
    module: HMODULE,
    _: u32,
    name: *const c_char,
    code: *mut c_void,
) -> BOOL {
    // SAFETY: a name is null or a C string. A wrapper has its function's type, and Detours puts the
    // way to the original in the place that the wrapper reads.
    unsafe {
        let name = if name.is_null() { c"" } else { CStr::from_ptr(name) };
        let Some((wrapper, original)) =
            compilers::wrapper_for(name.to_bytes(), code.addr(), module.addr())
        else {
            return 1;
        };
        DetourTransactionBegin();
        DetourAttach(original.as_ptr().cast(), wrapper as *mut c_void);
        if DetourTransactionCommit() != NO_ERROR.cast_signed() {
            super::warn(
                "Windows refuses a hook, so kernels that are compiled at run time may lack PTX",
            );
        }
    }
    1
}
