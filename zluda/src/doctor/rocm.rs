//! Checks of ROCm's libraries and of the GPUs that HIP sees, found as the driver finds them.

use std::ffi::CStr;

use hip_sys::{Hip, hipDeviceProp_tR0600, hipError_t};
use zluda_common::rocm::{self, Loaded, NotFound, kernel_files};

use super::report::{Check, Gpu};

const OR_SIMULATE: &str = match cfg!(windows) {
    true => "with no Radeon, use the simulator of ZLUDA for Linux",
    false => "with no Radeon, use `zluda run --sim -- PROGRAM`",
};

fn library<Api>(
    name: &str,
    found: Result<&Loaded<Api>, NotFound>,
    version: impl Fn(&Api) -> String,
) -> Check {
    match found {
        Ok(library) => {
            Check::ok(name, format!("{}, version {}", library.path().display(), version(library)))
        }
        Err(error) => Check::failed_with(name, &error),
    }
}

/// A library that only some programs need.
fn optional(check: Check) -> Check {
    if check.is_failure() { check.into_warning() } else { check }
}

pub fn hip() -> Check {
    library("hip", rocm::hip(), |hip| {
        let mut version = 0;
        // SAFETY: `version` is writable.
        unsafe { hip.hipRuntimeGetVersion(&mut version) };
        format!("{}.{}", version / 10_000_000, version / 100_000 % 100)
    })
}

pub fn rocblas() -> Check {
    optional(library("rocblas", rocm::rocblas(), |rocblas| {
        let mut text = [0u8; 256];
        // SAFETY: `text` has the room that the call is told of.
        unsafe { rocblas.rocblas_get_version_string(text.as_mut_ptr().cast(), text.len()) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        Vec::from_iter(text.split('.').take(3)).join(".")
    }))
}

pub fn miopen() -> Check {
    match rocm::miopen() {
        // AMD's HIP SDK has none, so there is nothing to mend.
        Err(_) if cfg!(windows) => {
            Check::ok("miopen", "none, so convolutions take the other routes")
        }
        found => optional(library("miopen", found, |miopen| {
            let [mut major, mut minor, mut patch] = [0; 3];
            // SAFETY: all three are writable.
            unsafe { miopen.miopenGetVersion(&mut major, &mut minor, &mut patch) };
            format!("{major}.{minor}.{patch}")
        })),
    }
}

/// Whether rocBLAS has its kernels, which come as separate files, for each of the `gpus`.
pub fn tensile(gpus: &[Gpu]) -> Check {
    let Ok(rocblas) = rocm::rocblas() else { return Check::skipped("tensile") };
    let folder = kernel_files::folder(rocblas.path());
    let lacking = Vec::from_iter(
        gpus.iter().map(|it| &*it.gfx).filter(|it| !kernel_files::cover(&folder, it)),
    );
    if lacking.is_empty() {
        return Check::ok("tensile", format!("rocBLAS's kernels are in {}", folder.display()));
    }
    let detail = format!(
        "rocBLAS has no kernels for {} in {}; real matrix products and cuDNN work, but not the rest of cuBLAS",
        lacking.join(", "),
        folder.display()
    );
    Check::failed(
        "tensile",
        detail,
        "install a rocBLAS built for this GPU, or set ROCBLAS_TENSILE_LIBPATH to its kernels",
    )
    .into_warning()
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
    let fix = format!(
        "mend any failure above, or install a ROCm release that supports this GPU; {OR_SIMULATE}"
    );
    Check::failed("gpu", "HIP sees no GPU", &fix)
}
