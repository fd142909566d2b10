//! What the driver needs of Windows.

use std::ffi::{CStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};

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
