//! What NVML asks of the driver, through the public Driver API.

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

use cuda_abi::driver::*;

use crate::error::{Error, Result};

const ABSENT: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;

#[expect(non_snake_case, reason = "these are CUDA's names")]
mod calls {
    use super::*;

    abi_support::loader! {
        struct Driver[10];
        0 fn cuInit(flags: c_uint) -> CUresult = ABSENT;
        1 fn cuDriverGetVersion(version: *mut c_int) -> CUresult = ABSENT;
        2 fn cuDeviceGetCount(count: *mut c_int) -> CUresult = ABSENT;
        3 fn cuDeviceGetName(name: *mut c_char, size: c_int, device: CUdevice) -> CUresult = ABSENT;
        4 fn cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice) -> CUresult = ABSENT;
        5 fn cuDeviceGetAttribute(value: *mut c_int, which: CUdevice_attribute, device: CUdevice)
            -> CUresult = ABSENT;
        6 fn cuCtxCreate_v2(context: *mut CUcontext, flags: c_uint, device: CUdevice)
            -> CUresult = ABSENT;
        7 fn cuCtxDestroy_v2(context: CUcontext) -> CUresult = ABSENT;
        8 fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> CUresult = ABSENT;
        9 fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> CUresult = ABSENT;
    }
}

fn driver() -> Result<&'static calls::Driver> {
    static DRIVER: OnceLock<Option<calls::Driver>> = OnceLock::new();
    let open = || {
        let library = zluda_common::driver::open().inspect_err(|why| tracing::error!("{why}"));
        // SAFETY: the library is a CUDA driver.
        library.ok().map(|library| unsafe { calls::Driver::from_library(library) })
    };
    DRIVER.get_or_init(open).as_ref().ok_or(Error::DRIVER_NOT_LOADED)
}

fn check(status: CUresult) -> Result {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_NO_DEVICE => Err(Error::DRIVER_NOT_LOADED),
        CUresult::CUDA_ERROR_INVALID_DEVICE => Err(Error::INVALID_ARGUMENT),
        _ => Err(Error::UNKNOWN),
    }
}

/// Calls a function that gives its result through a pointer, which is valid for the write.
fn output<T: Default>(call: impl FnOnce(&calls::Driver, *mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    check(call(driver()?, &mut value))?;
    Ok(value)
}

/// Starts the driver. If it has no GPU, it tells the user why.
pub fn start() -> Result {
    // SAFETY: the call has no preconditions.
    check(unsafe { driver()?.cuInit(0) })
}

pub fn cuda_version() -> Result<c_int> {
    // SAFETY: see `output`.
    output(|driver, version| unsafe { driver.cuDriverGetVersion(version) })
}

pub fn count() -> Result<u32> {
    // SAFETY: see `output`.
    output(|driver, count| unsafe { driver.cuDeviceGetCount(count) }).map(c_int::cast_unsigned)
}

/// One of the driver's devices.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub index: u32,
    device: CUdevice,
}

impl Gpu {
    pub fn at(index: u32) -> Result<Self> {
        // SAFETY: see `output`.
        let device = output(|driver, it| unsafe { driver.cuDeviceGet(it, index.cast_signed()) })?;
        Ok(Self { index, device })
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the buffer has the stated size.
        check(unsafe { driver()?.cuDeviceGetName(name.as_mut_ptr().cast(), 256, self.device) })?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Such as `GPU-00010203-0405-0607-0809-0a0b0c0d0e0f`.
    pub fn uuid(self) -> Result<String> {
        // SAFETY: see `output`.
        let uuid = output(|driver, it| unsafe { driver.cuDeviceGetUuid_v2(it, self.device) })?;
        let hex = format!("{:032x}", u128::from_be_bytes(uuid.bytes.map(|byte| byte as u8)));
        Ok(["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }

    pub fn attribute(self, which: CUdevice_attribute) -> Result<u32> {
        // SAFETY: see `output`.
        output(|driver, it| unsafe { driver.cuDeviceGetAttribute(it, which, self.device) })
            .map(c_int::cast_unsigned)
    }

    /// Its PCI domain, bus and device.
    pub fn pci_address(self) -> Result<[u32; 3]> {
        Ok([
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
        ])
    }

    /// Free and total bytes. They are asked in a context of our own, to leave the program's alone.
    pub fn memory(self) -> Result<(u64, u64)> {
        let (driver, mut context, mut free, mut total) = (driver()?, ptr::null_mut(), 0, 0);
        // SAFETY: each pointer is valid for the write. Destroying the context makes the thread's
        // former one current again.
        unsafe {
            check(driver.cuCtxCreate_v2(&mut context, 0, self.device))?;
            let status = driver.cuMemGetInfo_v2(&mut free, &mut total);
            driver.cuCtxDestroy_v2(context);
            check(status)?;
        }
        Ok((free as u64, total as u64))
    }
}
