//! `rocblas.dll`.

#![cfg(windows)]
#![allow(nonstandard_style, clippy::too_many_arguments, clippy::unused_unit)]

use rocblas_sys::*;
use zluda_bridge::Library;

static LINUX: Library = Library::new(&[c"librocblas.so.5"]);

const ABSENT: rocblas_status = rocblas_status::rocblas_status_not_implemented;

include!(concat!(env!("OUT_DIR"), "/rocblas.rs"));

#[link(name = "amdhip64_7", kind = "raw-dylib")]
unsafe extern "C" {
    fn hipInit(flags: c_uint) -> c_uint;
}

/// Makes this DLL import its HIP, as AMD's does.
#[unsafe(no_mangle)]
unsafe extern "C" fn zluda_bridge_start_hip() -> c_uint {
    // SAFETY: it takes no pointer.
    unsafe { hipInit(0) }
}
