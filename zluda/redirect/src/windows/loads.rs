//! Gives our DLL to whoever opens one of its name, in whatever folder.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, slice};

use windows_sys::Win32::Foundation::{NTSTATUS, UNICODE_STRING};

use super::{Hook, List};

/// A path that has this in it is never replaced: the tracer opens the real libraries so.
const AS_IT_IS: &[u8] = br"\.\.\";
const EXTENSION: &[u8] = b".dll";

type LdrLoadDll =
    unsafe extern "system" fn(*mut u16, *mut u32, *const UNICODE_STRING, *mut c_void) -> NTSTATUS;

static HOOK: Hook = Hook::new();
static PATHS: OnceLock<Vec<Vec<u16>>> = OnceLock::new();

/// # Safety
/// No other thread is loading a DLL.
pub unsafe fn redirect(list: &List) -> bool {
    let widen = |path: &[u8]| path.iter().map(|&c| c.into()).chain([0]).collect();
    PATHS.get_or_init(|| list.paths().map(widen).collect());
    // SAFETY: `load` has the function's type.
    unsafe { HOOK.attach(c"ntdll.dll", c"LdrLoadDll", load as LdrLoadDll as *mut c_void) }
}

/// Every form of `LoadLibrary`, and a delayed import, comes here.
unsafe extern "system" fn load(
    search: *mut u16,
    flags: *mut u32,
    name: *const UNICODE_STRING,
    module: *mut c_void,
) -> NTSTATUS {
    // SAFETY: the caller passes a counted string, and the original gets that or one of ours.
    unsafe {
        let wanted = name.as_ref().filter(|name| !name.Buffer.is_null());
        let wanted = wanted.map(|it| slice::from_raw_parts(it.Buffer, usize::from(it.Length / 2)));
        let ours = wanted.and_then(find).map(|path| UNICODE_STRING {
            Length: (path.len() * 2) as u16,
            MaximumLength: (path.len() * 2 + 2) as u16,
            Buffer: path.as_ptr().cast_mut(),
        });
        let original = mem::transmute::<*mut c_void, LdrLoadDll>(HOOK.original());
        original(search, flags, ours.as_ref().map_or(name, |ours| ours), module)
    }
}

/// The path of our DLL that replaces `wanted`. A NUL follows it.
fn find(wanted: &[u16]) -> Option<&'static [u16]> {
    if wanted.windows(AS_IT_IS.len()).any(|part| is_same(part, AS_IT_IS)) {
        return None;
    }
    let mut paths = PATHS.get()?.iter().map(|path| &path[..path.len() - 1]);
    paths.find(|ours| is_same(stem(ours), stem(wanted)))
}

/// A file's name without `.dll`, which the loader adds to a name that has no extension.
fn stem(path: &[u16]) -> &[u16] {
    let name = path.rsplit(|&c| c == b'\\'.into() || c == b'/'.into()).next().unwrap_or(path);
    let (stem, extension) = name.split_at(name.len().saturating_sub(EXTENSION.len()));
    if is_same(extension, EXTENSION) { stem } else { name }
}

/// Compares with ASCII, in any case.
fn is_same(left: &[u16], right: &[impl Copy + Into<u16>]) -> bool {
    let fold = |c: u16| u8::try_from(c).map_or(c, |c| c.to_ascii_lowercase().into());
    left.iter().map(|&c| fold(c)).eq(right.iter().map(|&c| fold(c.into())))
}
