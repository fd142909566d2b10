//! Checks of ROCm's libraries and of the GPUs that HIP sees, found as the driver finds them.

use std::fs::File;
use std::io::ErrorKind;

use hip_sys::{Hip, hipDeviceProp_tR0600, hipError_t};
use zluda_common::rocm::{self, Loaded, NotFound};

use super::report::{Check, Gpu};

/// The kernel driver's device, without which ROCm sees no GPU.
const COMPUTE_DEVICE: &str = "/dev/kfd";
const OR_SIMULATE: &str = match cfg!(windows) {
    true => "with no Radeon, use the simulator of ZLUDA for Linux",
    false => "with no Radeon, use `zluda run --sim -- PROGRAM`",
};

fn library<Api>(name: &str, found: Result<&Loaded<Api>, NotFound>) -> Check {
    match found {
        Ok(library) => Check::ok(name, library.path().display()),
        Err(error) => Check::failed_with(name, &error),
    }
}

/// A library that only some programs need.
fn optional(check: Check) -> Check {
    if check.is_failure() { check.into_warning() } else { check }
}

pub fn hip() -> Check {
    library("hip", rocm::hip())
}

pub fn rocblas() -> Check {
    optional(library("rocblas", rocm::rocblas()))
}

pub fn miopen() -> Check {
    match rocm::miopen() {
        // AMD's HIP SDK has none, so there is nothing to mend.
        Err(_) if cfg!(windows) => {
            Check::ok("miopen", "none, so convolutions take the other routes")
        }
        found => optional(library("miopen", found)),
    }
}

pub fn gpus() -> (Check, Vec<Gpu>) {
    let gpus = rocm::hip().map(|hip| list(hip)).unwrap_or_default();
    let describe =
        |gpu: &Gpu| format!("{} ({}, {} MiB)", gpu.name, gpu.gfx, gpu.memory_bytes >> 20);
    let found = gpus.iter().map(describe).collect::<Vec<_>>().join(", ");
    let check = if gpus.is_empty() {
        no_gpu()
    } else if gpus.iter().all(|gpu| gpu.wave_size != 32) {
        let fix = format!("use an RDNA Radeon (RX 5000 or later); {OR_SIMULATE}");
        Check::failed("gpu", format!("{found}: only waves of 64, which are not supported"), &fix)
    } else {
        Check::ok("gpu", found)
    };
    (check, gpus)
}

fn list(hip: &Hip) -> Vec<Gpu> {
    let mut count = 0;
    // SAFETY: `count` is writable.
    if unsafe { hip.hipGetDeviceCount(&mut count) } != hipError_t::hipSuccess {
        return Vec::new();
    }
    let text = |array: &[std::ffi::c_char]| {
        let bytes: Vec<_> = array.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let describe = |device| {
        let mut properties = hipDeviceProp_tR0600::default();
        // SAFETY: `properties` is writable, and has the layout that this version fills.
        let status = unsafe { hip.hipGetDevicePropertiesR0600(&mut properties, device) };
        (status == hipError_t::hipSuccess).then(|| Gpu {
            name: text(&properties.name),
            gfx: text(&properties.gcnArchName).split(':').take(1).collect(),
            memory_bytes: properties.totalGlobalMem,
            wave_size: properties.warpSize,
        })
    };
    (0..count).filter_map(describe).collect()
}

fn no_gpu() -> Check {
    let mask = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]
        .into_iter()
        .find_map(|name| Some((name, std::env::var_os(name)?)));
    if let Some((name, value)) = mask {
        let detail = format!("HIP sees no GPU with {name}={}", value.display());
        return Check::failed("gpu", detail, &format!("unset {name}, or name a GPU that exists"));
    }
    let on_windows = "install a current Radeon driver, for a GPU that AMD's HIP SDK supports";
    let wsl = super::wsl::no_gpu("/".as_ref());
    if let Some((where_or_why, fix)) =
        if cfg!(windows) { Some(("in Windows", on_windows)) } else { wsl }
    {
        let detail = format!("HIP sees no GPU {where_or_why}");
        return Check::failed("gpu", detail, &format!("{fix}; {OR_SIMULATE}"));
    }
    let device = File::options().read(true).write(true).open(COMPUTE_DEVICE);
    let (why, fix) = match device.map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => (
            "does not exist",
            "load the amdgpu driver, or give the container `--device /dev/kfd --device /dev/dri`",
        ),
        Err(ErrorKind::PermissionDenied) => (
            "is closed to this user",
            "run `sudo usermod -aG render,video $USER`, then log in again",
        ),
        _ => ("exists", "install a ROCm release that supports this GPU"),
    };
    let detail = format!("HIP sees no GPU, and {COMPUTE_DEVICE} {why}");
    Check::failed("gpu", detail, &format!("{fix}; {OR_SIMULATE}"))
}
