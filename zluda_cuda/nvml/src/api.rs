//! The functions that we implement, under their C names.
//!
//! # Safety
//! The unsafe functions here ask of their pointers what NVML's documentation does.

#![expect(non_snake_case, reason = "the exports find these functions by their C names")]

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_abi::driver::CUdevice_attribute as Attribute;
use nvml_abi::*;
use zluda_common::border::{Out, report_missing};

use crate::driver::{self, Gpu};
use crate::error::{Error, Result};

/// The first of NVIDIA's drivers for the CUDA version that ours reports.
const DRIVER_VERSION: &str = if cfg!(windows) { "580.88" } else { "580.65.06" };
/// A device's handle is this plus its index. It is never dereferenced.
const FIRST_HANDLE: usize = 0x5a1d_4e00_0000;

/// How many calls of `nvmlInit` have not been matched by `nvmlShutdown`.
static USERS: AtomicUsize = AtomicUsize::new(0);

fn ensure_started() -> Result {
    if USERS.load(Ordering::Relaxed) > 0 { Ok(()) } else { Err(Error::UNINITIALIZED) }
}

fn gpu(handle: nvmlDevice_t) -> Result<Gpu> {
    ensure_started()?;
    let index = handle.addr().wrapping_sub(FIRST_HANDLE).try_into();
    Gpu::at(index.map_err(|_| Error::INVALID_ARGUMENT)?)
}

fn handle_of(gpu: Gpu) -> nvmlDevice_t {
    ptr::without_provenance_mut(FIRST_HANDLE + gpu.index as usize)
}

fn find(handle: Out<nvmlDevice_t>, fits: impl Fn(Gpu) -> Result<bool>) -> Result {
    handle.require()?;
    for index in 0..driver::count()? {
        let gpu = Gpu::at(index)?;
        if fits(gpu)? {
            return Ok(handle.set(handle_of(gpu))?);
        }
    }
    Err(Error::NOT_FOUND)
}

/// # Safety
/// `buffer` must be null or have room for `size` bytes.
unsafe fn write_text(text: &str, buffer: *mut c_char, size: c_uint) -> Result {
    ensure_started()?;
    if buffer.is_null() {
        return Err(Error::INVALID_ARGUMENT);
    }
    if text.len() >= size as usize {
        return Err(Error::INSUFFICIENT_SIZE);
    }
    // SAFETY: the text and its NUL fit, by this function's contract.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
    }
    Ok(())
}

/// As much of `text` as fits a field, with a NUL after it.
fn field<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|at| {
        text.as_bytes().get(at).filter(|_| at + 1 < N).map_or(0, |&it| it as _)
    })
}

pub fn nvmlInit_v2() -> Result {
    driver::start()?;
    USERS.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

/// The flags only say how to treat GPUs that fail to start, and the driver lists none of those.
pub fn nvmlInitWithFlags(_flags: c_uint) -> Result {
    nvmlInit_v2()
}

pub fn nvmlShutdown() -> Result {
    let left = USERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1));
    left.map(drop).map_err(|_| Error::UNINITIALIZED)
}

pub fn nvmlErrorString(status: nvmlReturn_t) -> *const c_char {
    status.name().unwrap_or(c"NVML_ERROR_UNKNOWN").as_ptr()
}

pub unsafe fn nvmlSystemGetDriverVersion(version: *mut c_char, size: c_uint) -> Result {
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(DRIVER_VERSION, version, size) }
}

pub unsafe fn nvmlSystemGetNVMLVersion(version: *mut c_char, size: c_uint) -> Result {
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(&format!("{NVML_API_VERSION}.{DRIVER_VERSION}"), version, size) }
}

pub fn nvmlSystemGetCudaDriverVersion_v2(version: Out<c_int>) -> Result {
    Ok(version.set(driver::cuda_version()?)?)
}

pub fn nvmlDeviceGetCount_v2(count: Out<c_uint>) -> Result {
    ensure_started()?;
    Ok(count.set(driver::count()?)?)
}

pub fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, handle: Out<nvmlDevice_t>) -> Result {
    ensure_started()?;
    Ok(handle.set(handle_of(Gpu::at(index)?))?)
}

pub fn nvmlDeviceGetHandleByUUID(uuid: Option<&CStr>, handle: Out<nvmlDevice_t>) -> Result {
    ensure_started()?;
    let uuid = uuid.ok_or(Error::INVALID_ARGUMENT)?.to_bytes();
    find(handle, |gpu| Ok(gpu.uuid()?.as_bytes().eq_ignore_ascii_case(uuid)))
}

pub fn nvmlDeviceGetHandleByPciBusId_v2(id: Option<&CStr>, handle: Out<nvmlDevice_t>) -> Result {
    ensure_started()?;
    let address = id.and_then(|id| zluda_common::pci::parse_address(id.to_str().ok()?));
    let address = address.ok_or(Error::INVALID_ARGUMENT)?.map(i32::cast_unsigned);
    find(handle, |gpu| Ok(gpu.pci_address()? == address))
}

pub fn nvmlDeviceGetIndex(device: nvmlDevice_t, index: Out<c_uint>) -> Result {
    Ok(index.set(gpu(device)?.index)?)
}

pub unsafe fn nvmlDeviceGetName(device: nvmlDevice_t, name: *mut c_char, size: c_uint) -> Result {
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(&gpu(device)?.name()?, name, size) }
}

pub unsafe fn nvmlDeviceGetUUID(device: nvmlDevice_t, uuid: *mut c_char, size: c_uint) -> Result {
    // SAFETY: the program's buffer has `size` bytes.
    unsafe { write_text(&gpu(device)?.uuid()?, uuid, size) }
}

/// HIP does not tell a GPU's PCI IDs, so they are 0.
fn pci_info(device: nvmlDevice_t) -> Result<nvmlPciInfo_t> {
    let [domain, bus, device] = gpu(device)?.pci_address()?;
    Ok(nvmlPciInfo_t {
        busIdLegacy: field(&format!("{domain:04X}:{bus:02X}:{device:02X}.0")),
        busId: field(&format!("{domain:08X}:{bus:02X}:{device:02X}.0")),
        domain,
        bus,
        device,
        ..Default::default()
    })
}

pub fn nvmlDeviceGetPciInfo_v3(device: nvmlDevice_t, info: Out<nvmlPciInfo_t>) -> Result {
    Ok(info.set(pci_info(device)?)?)
}

/// Programs that call the older forms may have a struct that ends before `busId`.
pub unsafe fn nvmlDeviceGetPciInfo_v2(device: nvmlDevice_t, info: *mut nvmlPciInfo_t) -> Result {
    let whole = pci_info(device)?;
    if info.is_null() {
        return Err(Error::INVALID_ARGUMENT);
    }
    let size = std::mem::offset_of!(nvmlPciInfo_t, busId);
    // SAFETY: every form of the struct has these bytes.
    unsafe { info.cast::<u8>().copy_from_nonoverlapping((&raw const whole).cast(), size) };
    Ok(())
}

pub fn nvmlDeviceGetMemoryInfo(device: nvmlDevice_t, memory: Out<nvmlMemory_t>) -> Result {
    let (free, total) = gpu(device)?.memory()?;
    Ok(memory.set(nvmlMemory_t { total, free, used: total.saturating_sub(free) })?)
}

pub unsafe fn nvmlDeviceGetMemoryInfo_v2(
    device: nvmlDevice_t,
    memory: *mut nvmlMemory_v2_t,
) -> Result {
    const VERSION: c_uint = size_of::<nvmlMemory_v2_t>() as c_uint | 2 << 24;
    let gpu = gpu(device)?;
    // SAFETY: the pointer is null or the program's struct, whose version it has set.
    unsafe {
        if memory.is_null() {
            return Err(Error::INVALID_ARGUMENT);
        } else if (*memory).version != VERSION {
            return Err(Error::VERSION_MISMATCH);
        }
        let (free, total) = gpu.memory()?;
        let used = total.saturating_sub(free);
        memory.write(nvmlMemory_v2_t { version: VERSION, total, reserved: 0, free, used });
    }
    Ok(())
}

pub fn nvmlDeviceGetCudaComputeCapability(
    device: nvmlDevice_t,
    major: Out<c_int>,
    minor: Out<c_int>,
) -> Result {
    let part = |which| gpu(device)?.attribute(which).map(u32::cast_signed);
    major.set(part(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?)?;
    Ok(minor.set(part(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)?)
}

pub fn nvmlDeviceGetMaxClockInfo(
    device: nvmlDevice_t,
    clock: nvmlClockType_t,
    megahertz: Out<c_uint>,
) -> Result {
    let gpu = gpu(device)?;
    let kilohertz = gpu.attribute(match clock {
        nvmlClockType_t::NVML_CLOCK_GRAPHICS | nvmlClockType_t::NVML_CLOCK_SM => {
            Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE
        }
        nvmlClockType_t::NVML_CLOCK_MEM => Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
        nvmlClockType_t::NVML_CLOCK_VIDEO => {
            report_missing("NVML_CLOCK_VIDEO");
            return Err(Error::NOT_SUPPORTED);
        }
        _ => return Err(Error::INVALID_ARGUMENT),
    })?;
    Ok(megahertz.set(kilohertz / 1000)?)
}

pub fn nvmlDeviceGetMemoryBusWidth(device: nvmlDevice_t, bits: Out<c_uint>) -> Result {
    Ok(bits.set(gpu(device)?.attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?)?)
}

/// NVML and CUDA number the modes alike.
pub fn nvmlDeviceGetComputeMode(device: nvmlDevice_t, mode: Out<nvmlComputeMode_t>) -> Result {
    let number = gpu(device)?.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?;
    Ok(mode.set(nvmlComputeMode_t(number))?)
}

pub use {
    nvmlDeviceGetCount_v2 as nvmlDeviceGetCount,
    nvmlDeviceGetHandleByIndex_v2 as nvmlDeviceGetHandleByIndex,
    nvmlDeviceGetHandleByPciBusId_v2 as nvmlDeviceGetHandleByPciBusId,
    nvmlDeviceGetPciInfo_v2 as nvmlDeviceGetPciInfo, nvmlInit_v2 as nvmlInit,
    nvmlSystemGetCudaDriverVersion_v2 as nvmlSystemGetCudaDriverVersion,
};
