//! What `docs/driver-support.md` says that no test can.

use std::collections::BTreeMap;

use super::Page;

pub const PAGE: Page = Page {
    file: "docs/driver-support.md",
    title: "Driver API support",
    library: "libcuda.so.1",
    introduction: "counted without\n\
        their suffixes. Each has succeeded in a program of `tests/programs/driver` that checks what its calls do.\n\
        [driver.md](driver.md) says where they differ from NVIDIA's. Their forms for 32-bit addresses, from before CUDA 3.2, are missing.",
    status: "CUDA_ERROR_NOT_SUPPORTED",
    names: |_| folded_names(),
    reasons: REASONS,
};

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
