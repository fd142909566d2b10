//! Has NVRTC and nvJitLink keep the PTX in the cubins that they make, where our driver finds it.
//!
//! They do so when asked for line information, so the one function of each that takes options is
//! wrapped to add that. The result is still a cubin: a program may inspect it, link it, or leave it
//! in a cache that it later uses on NVIDIA's driver.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{mem, slice};

#[cfg(unix)]
use crate::unix::Pointers;
#[cfg(windows)]
type Pointers = Vec<*const c_char>;

/// `nvrtcCompileProgram` and `nvJitLinkCreate` alike: an object, and its options.
type Entry = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;

const LINE_INFORMATION: &CStr = c"-lineinfo";
/// With any of these the PTX is kept anyway, and one more would draw a warning or an error.
const KEEP_PTX: [&[u8]; 5] =
    [b"-lineinfo", b"--generate-line-info", b"-G", b"--device-debug", b"-g"];

/// What one wrapper stands for. nvJitLink takes one for each minor version that it serves.
struct Slot {
    /// The library, or 0 if the slot is free.
    owner: AtomicUsize,
    original: AtomicUsize,
}

const ROW: usize = 8;
const WRAPPERS: [[Entry; ROW]; 8] = [
    row::<0>(),
    row::<1>(),
    row::<2>(),
    row::<3>(),
    row::<4>(),
    row::<5>(),
    row::<6>(),
    row::<7>(),
];
static SLOTS: [Slot; ROW * WRAPPERS.len()] =
    [const { Slot { owner: AtomicUsize::new(0), original: AtomicUsize::new(0) } }; _];

#[rustfmt::skip]
const fn row<const R: usize>() -> [Entry; ROW] {
    [
        wrapper::<R, 0>, wrapper::<R, 1>, wrapper::<R, 2>, wrapper::<R, 3>,
        wrapper::<R, 4>, wrapper::<R, 5>, wrapper::<R, 6>, wrapper::<R, 7>,
    ]
}

/// Whether a library is one of the compilers, even under a packager's longer name.
pub fn is_compiler(file_name: &[u8]) -> bool {
    let name = file_name.strip_prefix(b"lib").unwrap_or(file_name);
    let begins =
        |start: &[u8]| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    begins(b"nvrtc") || begins(b"nvJitLink")
}

/// If the function `name` at `address` takes options: a wrapper of its type, and the place that
/// leads that wrapper to it. The caller holds the loader's lock.
pub fn wrapper_for(
    name: &[u8],
    address: usize,
    owner: usize,
) -> Option<(usize, &'static AtomicUsize)> {
    let takes_options = matches!(name, b"nvrtcCompileProgram" | b"nvJitLinkCreate")
        || name.starts_with(b"__nvJitLinkCreate_");
    let index = SLOTS.iter().position(|slot| takes_options && slot.owner.load(Acquire) == 0)?;
    SLOTS[index].original.store(address, Release);
    SLOTS[index].owner.store(owner, Release);
    Some((WRAPPERS.as_flattened()[index] as usize, &SLOTS[index].original))
}

/// Frees a library's slots. They go on working until they are taken, as they must during exit.
pub fn forget(owner: usize) {
    for slot in SLOTS.iter().filter(|slot| slot.owner.load(Acquire) == owner) {
        slot.owner.store(0, Release);
    }
}

unsafe extern "C" fn wrapper<const R: usize, const C: usize>(
    object: *mut c_void,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: a wrapper is given out only after its slot has a function of this type, and the
    // program keeps that function's contract.
    unsafe {
        let original = mem::transmute::<usize, Entry>(SLOTS[R * ROW + C].original.load(Acquire));
        match with_line_information(count, options) {
            Some(longer) => original(object, count + 1, longer.as_ptr()),
            None => original(object, count, options),
        }
    }
}

/// A longer list, unless this one will do or is for the compiler to refuse.
///
/// # Safety
/// `options` is null, or has `count` pointers that are null or C strings.
unsafe fn with_line_information(count: c_int, options: *const *const c_char) -> Option<Pointers> {
    let count = usize::try_from(count).ok().filter(|_| count < c_int::MAX && !options.is_null())?;
    // SAFETY: by this function's contract.
    let options = unsafe { slice::from_raw_parts(options, count) };
    // SAFETY: each is a C string, as none is read if one is null.
    let texts = options.iter().map(|&option| unsafe { CStr::from_ptr(option) }.to_bytes());
    if options.iter().any(|option| option.is_null()) || !would_lose_ptx(texts) {
        return None;
    }
    let parts = [options, &[LINE_INFORMATION.as_ptr()]];
    cfg_select! {
        unix => Pointers::joined(parts),
        windows => Some(parts.concat()),
    }
}

/// Whether these options ask for machine code, and not for anything that keeps the PTX in it.
fn would_lose_ptx<'a>(options: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let names_a_gpu = |option: &[u8]| {
        let value = [&b"-arch"[..], b"--gpu-architecture"].map(|name| option.strip_prefix(name));
        let value = value.into_iter().flatten().next().unwrap_or(option);
        value.strip_prefix(b"=").unwrap_or(value).trim_ascii().starts_with(b"sm_")
    };
    let mut options = options.map(<[u8]>::trim_ascii);
    options.clone().any(names_a_gpu) && !options.any(|option| KEEP_PTX.contains(&option))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_request_for_bare_machine_code_is_changed() {
        let changed = |line: &str| super::would_lose_ptx(line.split(',').map(str::as_bytes));
        for line in ["-arch=sm_86", "-O3,--gpu-architecture=sm_90a", "-arch,sm_86", "-arch sm_86"] {
            assert!(changed(line), "{line}");
        }
        for line in ["", "-arch=compute_86,-DX=sm_86", "-G,-arch=sm_86", "-arch=sm_86,-lineinfo"] {
            assert!(!changed(line), "{line}");
        }
    }
}
