//! Starting the driver and finding its functions. All of this works before `cuInit`.

use std::ffi::CStr;
use std::ptr;

use cuda_abi::driver::{CUdriverProcAddressQueryResult as Found, *};
use zluda_common::border::Out;

use crate::error::{Error, Result, require};
use crate::exports::{EntryPoint, entry_points};
use crate::{driver, tables};

pub fn cuInit(flags: c_uint) -> Result {
    require(flags == 0)?;
    driver::initialize()
}

pub fn cuDriverGetVersion(version: Out<c_int>) -> Result {
    Ok(version.set(driver::VERSION)?)
}

/// The newest ABI of `name` that `version` knows, in the per-thread form if that is wanted and exists.
fn look_up(name: Option<&CStr>, version: c_int, flags: cuuint64_t) -> Result<(*mut c_void, Found)> {
    let name = name.ok_or(Error::INVALID_VALUE)?.to_bytes();
    require(version <= driver::VERSION && flags < 4)?;
    let wants_per_thread = flags & 2 != 0;
    let forms: Vec<&EntryPoint> = entry_points().filter(|it| it.name.as_bytes() == name).collect();
    let per_thread = wants_per_thread && forms.iter().any(|form| form.per_thread);
    let known = forms.iter().filter(|form| form.per_thread == per_thread && form.since <= version);
    Ok(match known.max_by_key(|form| form.since) {
        Some(form) => (form.address.0.cast_mut(), Found::CU_GET_PROC_ADDRESS_SUCCESS),
        None if forms.is_empty() => (ptr::null_mut(), Found::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND),
        None => (ptr::null_mut(), Found::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT),
    })
}

pub fn cuGetProcAddress(
    name: Option<&CStr>,
    function: Out<*mut c_void>,
    version: c_int,
    flags: cuuint64_t,
) -> Result {
    let (address, _) = look_up(name, version, flags)?;
    function.set(address)?;
    if address.is_null() { Err(Error::NOT_FOUND) } else { Ok(()) }
}

pub fn cuGetProcAddress_v2(
    name: Option<&CStr>,
    function: Out<*mut c_void>,
    version: c_int,
    flags: cuuint64_t,
    outcome: Out<Found>,
) -> Result {
    let (address, found) = look_up(name, version, flags)?;
    function.set(address)?;
    outcome.set_if_wanted(found);
    Ok(())
}

pub fn cuGetExportTable(table: Out<*const c_void>, key: Option<&CUuuid>) -> Result {
    let key = key.ok_or(Error::INVALID_VALUE)?.bytes.map(|byte| byte as u8);
    let found = tables::find(key);
    table.set(found.unwrap_or_default())?;
    if found.is_none() {
        tracing::debug!("there is no private table {:032x}", u128::from_be_bytes(key));
    }
    require(found.is_some())
}

/// As on NVIDIA's driver when no profiler is attached, there is nothing to start.
pub fn cuProfilerStart() -> Result {
    crate::context::Life::current().map(drop)
}

pub use cuProfilerStart as cuProfilerStop;
