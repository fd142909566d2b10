//! `docs/driver-support.md`, made of the built driver's own list and of what the tests have seen work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use zluda_tests::executed::Notes;
use zluda_tests::{dist, workspace};

use crate::cudnn_parts::SUPPORT_SECTION;

const PAGE: &str = "docs/driver-support.md";

/// Why functions are missing, each with the starts of their names.
const REASONS: &[(&str, &str)] = &[
    (
        "cuGL cuEGL cuVDPAU cuGraphics cuEventCreateFromEGLSync",
        "They share memory with OpenGL, EGL or VDPAU. That takes AMD's graphics driver, which the simulator lacks, so none of it could be tested.",
    ),
    (
        "cuImportExternal cuExternalMemory cuDestroyExternal cuSignalExternal cuWaitExternal cuGraphAddExternal cuGraphExternal cuGraphExecExternal cuDeviceGetNvSci",
        "The same holds for the memory and semaphores of Vulkan, Direct3D and NvSci.",
    ),
    (
        "cuGreenCtx cuCtxFromGreenCtx cuCtxGetDevResource cuDeviceGetDevResource cuDevResource cuDevSmResource cuCtxGetExecAffinity",
        "They keep a context to some multiprocessors. HIP has only masks on streams, which the simulator does not model.",
    ),
    (
        "cuTensorMap cuOccupancyMaxActiveClusters cuOccupancyMaxPotentialClusterSize cuLibraryGetUnifiedFunction cuMulticast cuMemBatchDecompress",
        "They need a GPU beyond compute capability 8.6, or NVLink.",
    ),
    (
        "cuMemMapArrayAsync cuArrayGetSparse cuMipmappedArrayGetSparse cuArrayGetMemoryRequirements cuMipmappedArrayGetMemoryRequirements cuArrayGetPlane",
        "They apply only to sparse, deferred or planar arrays, which cannot be made.",
    ),
    (
        "cuMemGetHandleForAddressRange cuFlushGPUDirectRDMAWrites",
        "They serve network cards that reach the GPU's memory, which could not be tested.",
    ),
    (
        "cuGraphConditionalHandleCreate cuLaunchCooperativeKernelMultiDevice",
        "Their kernels call NVIDIA's device runtime, which is machine code.",
    ),
    (
        "cuDeviceGetHostAtomicCapabilities cuDeviceGetP2PAtomicCapabilities",
        "HIP does not tell which atomics a link carries.",
    ),
    (
        "cuDeviceRegisterAsyncNotification cuDeviceUnregisterAsyncNotification",
        "HIP does not tell when memory is over its budget.",
    ),
    ("cuDeviceGetLuid", "It works on Windows, which alone has such a number."),
    (
        "cuParamSetTexRef",
        "It has had no use since CUDA 3.2, and NVIDIA's driver refused each reference that was tried.",
    ),
    (
        "cuCheckpoint cuCoredump cuLogs cuProfilerInitialize",
        "They drive NVIDIA's own tools: checkpoints, core dumps, its log and its profiler. Our messages go to stderr.",
    ),
];

/// Each export, and its name without suffixes.
fn folded_names() -> BTreeMap<&'static str, &'static str> {
    macro_rules! names {
        ($(fn $symbol:ident($($arg:ident: $type:ty),*) -> $ret:ty = ($implementation:ident, $name:literal, $($rest:tt)*);)*) => {
            [$((stringify!($symbol), $name)),*]
        };
    }
    let names = cuda_abi::driver_functions!(names);
    names.into()
}

fn implemented_exports() -> Result<Vec<String>> {
    let bytes = fs::read(dist().join("libcuda.so.1"))?;
    let driver = object::File::parse(&*bytes)?;
    let list =
        driver.section_by_name(SUPPORT_SECTION).context("the driver has no list of functions")?;
    let names = list.data()?.split(|&byte| byte == 0).filter_map(|it| it.strip_prefix(b"+"));
    Ok(names.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}

/// Fails if a function has neither a test nor a reason, or if the page was out of date.
pub fn check(notes: &Notes) -> Result<()> {
    let folded = folded_names();
    let implemented =
        implemented_exports()?.iter().filter_map(|it| folded.get(&**it).copied()).collect();
    let mut tests = BTreeMap::<_, BTreeSet<_>>::new();
    for (export, programs) in &notes.functions {
        if let Some(&name) = folded.get(&**export) {
            tests.entry(name).or_default().extend(programs.iter().map(String::as_str));
        }
    }
    let (file, page) =
        (workspace().join(PAGE), page(&folded.into_values().collect(), &implemented, &tests)?);
    let is_current = fs::read_to_string(&file).is_ok_and(|it| it == page);
    fs::write(file, page)?;
    ensure!(is_current, "the tests pass, but {PAGE} was out of date; commit it as it is now");
    Ok(())
}

fn page(
    all: &BTreeSet<&str>,
    implemented: &BTreeSet<&str>,
    tests: &BTreeMap<&str, BTreeSet<&str>>,
) -> Result<String> {
    let untested: Vec<_> = implemented.iter().filter(|it| !tests.contains_key(*it)).collect();
    ensure!(untested.is_empty(), "no test has seen these succeed: {untested:?}");
    let mut missing: BTreeSet<_> = all.difference(implemented).collect();
    let mut reasons = String::new();
    for (starts, reason) in REASONS {
        let names = missing.extract_if(.., |name| starts.split(' ').any(|it| name.starts_with(it)));
        let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
        if !names.is_empty() {
            reasons += &format!("| {reason} | {} |\n", names.join(" "));
        }
    }
    ensure!(missing.is_empty(), "these are missing for no stated reason: {missing:?}");
    let row = |name: &&str| {
        let programs: Vec<_> = tests[name].iter().copied().collect();
        let programs = if programs.len() > 4 {
            format!("{} programs", programs.len())
        } else {
            programs.join(", ")
        };
        format!("| `{name}` | {programs} |\n")
    };
    Ok(format!(
        "# Driver API support\n\n\
         `cargo xtask test` writes this page when all tests have passed. **{} of {} functions** are implemented, counted without\n\
         their suffixes. Each has succeeded in a program of `tests/programs/driver` that checks what its calls do.\n\
         [driver.md](driver.md) says where they differ from NVIDIA's. Their forms for 32-bit addresses, from before CUDA 3.2, are missing.\n\n\
         ## Missing\n\n\
         These answer `CUDA_ERROR_NOT_SUPPORTED`.\n\n\
         | Reason | Functions |\n|---|---|\n{reasons}\n\
         ## Implemented\n\n\
         | Function | Tested in |\n|---|---|\n{}",
        implemented.len(),
        all.len(),
        implemented.iter().map(row).collect::<String>(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_needs_a_test_or_a_reason() {
        let all = BTreeSet::from(["cuInit", "cuGLInit"]);
        let (implemented, tests) = (["cuInit"].into(), [("cuInit", ["devices"].into())].into());
        let text = page(&all, &implemented, &tests).unwrap();
        assert!(text.contains("**1 of 2 functions**") && text.contains("| `cuGLInit` |"), "{text}");
        assert!(
            page(&all, &all, &tests).unwrap_err().to_string().contains("succeed: [\"cuGLInit\"]")
        );
        assert!(
            page(&all, &BTreeSet::new(), &tests)
                .unwrap_err()
                .to_string()
                .contains("reason: {\"cuInit\"}")
        );
    }
}
