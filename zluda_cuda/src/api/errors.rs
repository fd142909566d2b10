//! The names and descriptions of statuses.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use cuda_abi::driver::{CUresult, c_char};
use zluda_common::border::Out;

use crate::error::{Result, require};

fn answer(text: Option<&'static CStr>, out: Out<*const c_char>) -> Result {
    out.set(text.map(CStr::as_ptr).unwrap_or_default())?;
    require(text.is_some())
}

pub fn cuGetErrorName(status: CUresult, name: Out<*const c_char>) -> Result {
    answer(status.name(), name)
}

pub fn cuGetErrorString(status: CUresult, text: Out<*const c_char>) -> Result {
    static DESCRIPTIONS: LazyLock<Vec<Option<CString>>> = LazyLock::new(|| {
        (0..=CUresult::CUDA_ERROR_UNKNOWN.0).map(|code| describe(CUresult(code))).collect()
    });
    answer(DESCRIPTIONS.get(status.0 as usize).and_then(Option::as_deref), text)
}

/// Most names say it all, once they are in plain letters.
fn describe(status: CUresult) -> Option<CString> {
    let text = match status {
        CUresult::CUDA_SUCCESS => "no error".into(),
        CUresult::CUDA_ERROR_INVALID_VALUE => "invalid argument".into(),
        CUresult::CUDA_ERROR_DEINITIALIZED => "the driver is shutting down".into(),
        CUresult::CUDA_ERROR_NO_DEVICE => "no usable GPU was found".into(),
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => "the image has no PTX".into(),
        CUresult::CUDA_ERROR_INVALID_PTX => "the PTX could not be compiled".into(),
        CUresult::CUDA_ERROR_UNKNOWN => "unknown error".into(),
        _ => status
            .name()?
            .to_str()
            .ok()?
            .trim_start_matches("CUDA_ERROR_")
            .replace('_', " ")
            .to_lowercase(),
    };
    CString::new(text).ok()
}
