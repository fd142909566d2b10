//! What the driver needs of Windows.

use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::{self, ManuallyDrop};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::AtomicU64;

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

use crate::system::Output;

use crate::error::{Error, Result};

zluda_common::dll!();

/// A DLL's exit handlers run after HIP's, which is too late; see [`is_past_exit`].
pub fn at_exit(_handler: extern "C" fn()) {}

/// Windows has no `fork`.
pub fn in_forked_child(_handler: extern "C" fn()) {}

/// Whether the process is unloading its DLLs. Its other threads, HIP's among them, are dead by
/// then, and yet NVIDIA's runtime calls us to clean up.
pub fn is_past_exit() -> bool {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// The file that a program means by `name`: in UTF-8 if there is one, else in its code page.
pub fn path(name: &CStr) -> PathBuf {
    if let Ok(utf8) = name.to_str()
        && Path::new(utf8).exists()
    {
        return utf8.into();
    }
    let bytes = name.to_bytes();
    let (size, mut wide) = (bytes.len().try_into().unwrap_or(0), vec![0; bytes.len()]);
    // SAFETY: both buffers hold `size` items.
    let length =
        unsafe { MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), size, wide.as_mut_ptr(), size) };
    OsString::from_wide(&wide[..length as usize]).into()
}

unsafe extern "C" {
    /// mingw-w64's, which follows C99 where `msvcrt.dll` does not.
    #[link_name = "__mingw_snprintf"]
    pub fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// The program's C library is not ours, so its streams cannot be locked.
pub fn with_locked(_output: Output, write: impl FnOnce()) {
    write();
}

/// Writes to a standard handle as C's text mode does, after what the program has written there
/// through either of the system's C libraries. One that is linked statically cannot be reached.
pub fn write(output: Output, text: &[u8]) {
    for library in [c"ucrtbase.dll", c"msvcrt.dll"] {
        // SAFETY: these libraries are never unloaded, and null has `fflush` flush every stream.
        unsafe {
            let module = GetModuleHandleA(library.as_ptr().cast());
            if !module.is_null()
                && let Some(fflush) = GetProcAddress(module, c"fflush".as_ptr().cast())
            {
                type Flush = unsafe extern "C" fn(*mut c_void) -> c_int;
                mem::transmute::<unsafe extern "system" fn() -> isize, Flush>(fflush)(
                    ptr::null_mut(),
                );
            }
        }
    }
    let handle = match output {
        Output::Stdout => io::stdout().as_raw_handle(),
        Output::Stderr => io::stderr().as_raw_handle(),
    };
    // SAFETY: the handle is only borrowed; writing to one that is not open just fails.
    let mut file = ManuallyDrop::new(unsafe { File::from_raw_handle(handle) });
    let _ =
        file.write_all(&text.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]));
}

/// CUDA on Windows shares no events, so there is none of these.
pub enum SharedPage {}

impl SharedPage {
    pub fn create() -> Result<Self> {
        Err(Error::unsupported("sharing an event on Windows"))
    }

    pub fn open(_id: u64) -> Option<Self> {
        None
    }

    pub fn id(&self) -> u64 {
        match *self {}
    }

    pub fn words(&self) -> &[AtomicU64] {
        match *self {}
    }
}
