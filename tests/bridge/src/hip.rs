//! `amdhip64_7.dll` and `amdhip64_6.dll`.

#![cfg(windows)]
#![allow(nonstandard_style, clippy::too_many_arguments, clippy::unused_unit)]

use hip_sys::*;
use zluda_bridge::{Kind, Library, call, on_windows_thread};

static LINUX: Library = Library::new(&[c"libamdhip64.so.6", c"libamdhip64.so.7"]);

const ABSENT: hipError_t = hipError_t::hipErrorNotSupported;

include!(concat!(env!("OUT_DIR"), "/hip.rs"));

#[unsafe(no_mangle)]
unsafe extern "C" fn hipLaunchHostFunc(
    stream: hipStream_t,
    function: hipHostFn_t,
    data: usize,
) -> hipError_t {
    let Some(function) = function else { return hipError_t::hipErrorInvalidValue };
    // SAFETY: our caller vouches for the function and its data.
    let work = move |_: &_| unsafe { function(data as _) };
    let (function, data) = on_windows_thread(Kind::HostFunction, work);
    call!(hipLaunchHostFunc(stream: hipStream_t, function: *const c_void, data: *mut c_void)
        -> hipError_t = ABSENT)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamAddCallback(
    stream: hipStream_t,
    callback: hipStreamCallback_t,
    data: usize,
    flags: c_uint,
) -> hipError_t {
    let Some(callback) = callback else { return hipError_t::hipErrorInvalidValue };
    let (callback, data) = on_windows_thread(Kind::StreamCallback, move |call| {
        // SAFETY: our caller vouches for the function and its data.
        unsafe { callback(call.stream.cast(), hipError_t(call.status as _), data as _) }
    });
    call!(hipStreamAddCallback(
        stream: hipStream_t, callback: *const c_void, data: *mut c_void, flags: c_uint
    ) -> hipError_t = ABSENT)
}
