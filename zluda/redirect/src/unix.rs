//! On Linux, an `LD_AUDIT` library that has the loader take ours in place of any of the same name.
//!
//! `LD_LIBRARY_PATH` loses to a program's `DT_RPATH` and to `dlopen` with a full path; the loader
//! asks its auditors before either. `zluda run` lists the folders in `ZLUDA_REDIRECT`, and
//! `zluda trace` over NVIDIA's libraries names the stand-ins' in `ZLUDA_INTERPOSE`.
//!
//! This runs in every process that the program starts, inside the loader and with a C library of
//! its own that knows nothing of the program's threads or forks. So all allocation happens at
//! start-up, and a search only reads.

mod exports;
mod interpose;
mod mapping;
mod static_tls;

use std::ffi::{CStr, CString, c_char, c_long, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::{env, fs};

use interpose::StandIn;
pub use mapping::Pointers;

use crate::compilers;

/// A path that has this in it is never replaced: the tracer opens the real libraries so.
const AS_IT_IS: &[u8] = b"/././";

/// The full paths of our libraries, in order of precedence; and the stand-ins for NVIDIA's.
static LIBRARIES: OnceLock<(Vec<CString>, Vec<StandIn>)> = OnceLock::new();

/// The loader's greeting. Version 1 of its interface has all that we use.
#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    LIBRARIES.get_or_init(|| {
        let stand_ins = libraries_in("ZLUDA_INTERPOSE").into_iter();
        let stand_ins = stand_ins.filter(|path| !path.to_bytes().ends_with(b"/libcuda.so"));
        (libraries_in("ZLUDA_REDIRECT"), stand_ins.map(StandIn::new).collect())
    });
    1
}

fn libraries_in(variable: &str) -> Vec<CString> {
    env::split_paths(&env::var_os(variable).unwrap_or_default())
        .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten())
        .filter_map(|file| CString::new(file.path().into_os_string().into_vec()).ok())
        .filter(|path| is_library(file_name(path.to_bytes())))
        .collect()
}

/// Called with the name that the program asks for, and then with each path that the loader tries.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, _: c_uint) -> *const c_char {
    let Some((libraries, stand_ins)) = LIBRARIES.get() else { return name };
    // SAFETY: the loader passes a C string.
    let wanted = unsafe { CStr::from_ptr(name) };
    let answer = if !stand_ins.is_empty() {
        find(stand_ins, |it| &it.path, wanted).and_then(|stand_in| stand_in.answer(wanted))
    } else if is_marked(wanted.to_bytes()) {
        None
    } else {
        find(libraries, |it| it, wanted).map(|library| library.as_ptr())
    };
    answer.unwrap_or(name)
}

/// The public start of the loader's `link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
}

/// Called as each object is mapped, before anything is bound to it. `cookie` is the same address
/// at its unloading. The answer asks for no calls about its symbols.
#[unsafe(no_mangle)]
extern "C" fn la_objopen(object: &LinkMap, _: c_long, cookie: *mut usize) -> c_uint {
    // SAFETY: the loader gives every object a name.
    let path = unsafe { CStr::from_ptr(object.name) };
    static_tls::provide_for(path);
    // A trace on NVIDIA's libraries shows the program as it is without us.
    if LIBRARIES.get().is_some_and(|(_, stand_ins)| stand_ins.is_empty())
        && compilers::is_compiler(file_name(path.to_bytes()))
    {
        let wrapper =
            |name: &[u8], address| Some(compilers::wrapper_for(name, address, cookie.addr())?.0);
        // SAFETY: the loader has just mapped that file there. A wrapper has its function's type.
        unsafe { exports::replace(path, object.base, wrapper) };
    }
    0
}

/// Called as each object is unloaded. The loader ignores the answer.
#[unsafe(no_mangle)]
extern "C" fn la_objclose(cookie: *mut usize) -> c_uint {
    compilers::forget(cookie.addr());
    0
}

fn is_marked(path: &[u8]) -> bool {
    path.windows(AS_IT_IS.len()).any(|part| part == AS_IT_IS)
}

/// The first of `libraries` that replaces the file `wanted`.
fn find<'a, T>(libraries: &'a [T], path: fn(&T) -> &CString, wanted: &CStr) -> Option<&'a T> {
    let named = |wanted: &[u8]| {
        libraries.iter().find(|it| replaces(file_name(path(it).to_bytes()), file_name(wanted)))
    };
    named(wanted.to_bytes()).or_else(|| {
        // `libcublas.so` does not say which major version it is, but the link of that name does.
        let mut buffer = [0; libc::PATH_MAX as usize];
        named(link_target(wanted, &mut buffer)?)
    })
}

fn link_target<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    if !path.to_bytes().ends_with(b".so") || !path.to_bytes().contains(&b'/') {
        return None;
    }
    // SAFETY: `path` is a C string, and `readlink` writes no more than the buffer's length.
    let length = unsafe { libc::readlink(path.as_ptr(), buffer.as_mut_ptr().cast(), buffer.len()) };
    buffer.get(..usize::try_from(length).ok()?)
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn is_library(name: &[u8]) -> bool {
    name.ends_with(b".so") || name.windows(4).any(|part| part == b".so.")
}

/// Whether `ours` is the library of that name, or of that major version.
fn replaces(ours: &[u8], wanted: &[u8]) -> bool {
    // The files of NVIDIA's driver carry its release, not their ABI's version.
    let drivers: [&[u8]; 2] = [b"libcuda.so.1", b"libnvidia-ml.so.1"];
    let driver = drivers.into_iter().find(|it| wanted.starts_with(&it[..it.len() - 1]));
    let wanted = driver.unwrap_or(wanted);
    match wanted.strip_prefix(ours) {
        Some([]) => true,
        Some([b'.', ..]) => !ours.ends_with(b".so"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_library_and_major_version_is_replaced() {
        let ours = [c"/z/libcuda.so", c"/z/libcuda.so.1", c"/z/libcublas.so.12", c"/z/libhip.so"];
        let ours = ours.map(CString::from);
        let find =
            |name: &str| find(&ours, |it| it, &CString::new(name).unwrap()).map(CString::as_c_str);
        assert_eq!(find("libcuda.so"), Some(c"/z/libcuda.so"));
        assert_eq!(find("libcuda.so.580.65.06"), Some(c"/z/libcuda.so.1"));
        assert_eq!(find("libcublas.so.12.1.3.1"), Some(c"/z/libcublas.so.12"));
        assert!(replaces(b"libnvidia-ml.so.1", b"libnvidia-ml.so.580.65.06"));
        for other in ["libcublas.so.10", "libcublas.so.120", "libcudart.so.12", "libhip.so.6", ""] {
            assert_eq!(find(other), None, "{other}");
        }
    }
}
