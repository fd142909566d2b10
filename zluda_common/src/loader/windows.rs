//! The loader of Windows.

use std::ffi::OsString;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{io, ptr};

use libloading::Library;
use libloading::os::windows;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SetThreadErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN,
    GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, GetModuleFileNameW, GetModuleHandleExW,
    LOAD_WITH_ALTERED_SEARCH_PATH, LoadLibraryExW,
};
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;

/// The name by which programs ask for the driver.
pub const DRIVER: &str = "nvcuda.dll";
/// The library behind the tracer's stand-ins.
pub const TRACER: &str = "zluda_trace.dll";

/// The longest path, in UTF-16 units.
const PATH_LIMIT: u32 = 1 << 15;

/// Opens a library for good, by name or path. What a library with a full path imports is first
/// sought beside it. The error is the loader's own explanation.
pub fn open(name: impl AsRef<Path>) -> Result<Library, String> {
    let name = name.as_ref();
    let flags = if name.is_absolute() { LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
    // SAFETY: the name ends in a NUL. We open only ROCm's libraries and our own, whose initialisers
    // have no preconditions. The error mode keeps a damaged file from raising a dialog.
    let (module, error) = unsafe {
        let mut mode = 0;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mut mode);
        let module = LoadLibraryExW(wide(name).as_ptr(), ptr::null_mut(), flags);
        let error = io::Error::last_os_error();
        SetThreadErrorMode(mode, ptr::null_mut());
        (module, error)
    };
    let pinned =
        (!module.is_null()).then(|| module_at(module.addr(), GET_MODULE_HANDLE_EX_FLAG_PIN));
    pinned.flatten().map(library).ok_or_else(|| format!("{}: {error}", name.display()))
}

/// The library `name`, if the process has already loaded it. It then stays for good.
pub fn already_loaded(name: impl AsRef<Path>) -> Option<Library> {
    let (name, mut module) = (wide(name.as_ref()), ptr::null_mut());
    // SAFETY: the name ends in a NUL, and `module` is writable.
    let found =
        unsafe { GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, name.as_ptr(), &mut module) };
    (found != 0).then(|| library(module))
}

/// The file that holds the code or data at `address`.
pub fn file_of(address: usize) -> Option<PathBuf> {
    let module = module_at(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT)?;
    // SAFETY: `read_path` gives a buffer of that length.
    read_path(|buffer, length| unsafe { GetModuleFileNameW(module, buffer, length) })
}

/// Fills `frames` from the calling thread's stack, and gives their number.
pub(super) fn return_addresses(frames: &mut [*mut std::ffi::c_void]) -> usize {
    use windows_sys::Win32::System::Diagnostics::Debug::RtlCaptureStackBackTrace;

    // SAFETY: the array has the stated room, and no hash is asked for.
    unsafe {
        RtlCaptureStackBackTrace(0, frames.len() as u32, frames.as_mut_ptr(), std::ptr::null_mut())
    }
    .into()
}

/// Keeps the library that this copy of the crate is linked into from ever being unloaded.
pub fn stay_loaded() {
    module_at((stay_loaded as *const ()).addr(), GET_MODULE_HANDLE_EX_FLAG_PIN);
}

/// Makes a DLL stay loaded, as its handles outlive a `FreeLibrary`. With `imports_driver` it also
/// imports `nvcuda.dll`: NVIDIA's runtime takes a driver from beside a program only if it is already
/// loaded. Nothing else of ours runs under the loader's lock.
#[macro_export]
macro_rules! dll {
    (imports_driver) => {
        $crate::dll!({
            #[link(name = "nvcuda", kind = "raw-dylib")]
            unsafe extern "C" {
                fn cuGetExportTable();
            }
            ::core::hint::black_box(cuGetExportTable as *const ());
        });
    };
    ($($also:block)?) => {
        #[used]
        #[unsafe(link_section = ".CRT$XCU")]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn at_load() {
                $crate::loader::stay_loaded();
                $($also)?
            }
            at_load
        };
    };
}

/// The major version in the name of the DLL that this copy of the crate is linked into, such as 8
/// for `cudnn64_8.dll`.
pub fn version_in_own_name() -> Option<u32> {
    static VERSION: OnceLock<Option<u32>> = OnceLock::new();
    *VERSION.get_or_init(|| {
        let file = file_of((&raw const VERSION).addr())?;
        let (_, rest) = file.file_name()?.to_str()?.split_once("64_")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// System32.
pub fn system_folder() -> Option<PathBuf> {
    // SAFETY: `read_path` gives a buffer of that length.
    read_path(|buffer, length| unsafe { GetSystemDirectoryW(buffer, length) })
}

fn module_at(address: usize, flags: u32) -> Option<HMODULE> {
    let (flags, mut module) = (flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, ptr::null_mut());
    // SAFETY: with this flag the address is only looked up, and `module` is writable.
    let found = unsafe { GetModuleHandleExW(flags, ptr::without_provenance(address), &mut module) };
    (found != 0 && address != 0).then_some(module)
}

fn library(pinned: HMODULE) -> Library {
    // SAFETY: the handle is a loaded module's, and freeing a pinned module does nothing.
    unsafe { windows::Library::from_raw(pinned.expose_provenance() as _) }.into()
}

/// The loader wants backslashes.
fn wide(path: &Path) -> Vec<u16> {
    let backslash = |unit| if unit == u16::from(b'/') { b'\\'.into() } else { unit };
    path.as_os_str().encode_wide().map(backslash).chain([0]).collect()
}

fn read_path(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<PathBuf> {
    let mut buffer = vec![0; PATH_LIMIT as usize];
    let length = fill(buffer.as_mut_ptr(), PATH_LIMIT);
    (1..PATH_LIMIT)
        .contains(&length)
        .then(|| OsString::from_wide(&buffer[..length as usize]).into())
}
