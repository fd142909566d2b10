//! Which headers make each generated file.

use anyhow::Result;
use syn::Signature;

use crate::declarations::{Declarations, item_name};
use crate::headers::{Headers, Unit};
use crate::{driver_versions, render};

type Generator = fn(&Headers) -> Result<String>;

/// Each generated file, relative to `ext/`, and what writes it.
pub const FILES: &[(&str, Generator)] = &[
    ("hsa-abi/src/generated.rs", hsa),
    ("hip-sys/src/generated.rs", hip),
    ("rocblas-sys/src/generated.rs", rocblas),
    ("miopen-sys/src/generated.rs", miopen),
    ("cuda-abi/src/generated/driver.rs", driver),
    ("cuda-abi/src/generated/driver_windows.rs", driver_windows),
    ("cuda-abi/src/generated/cublas.rs", cublas),
    ("cuda-abi/src/generated/cudnn8.rs", |headers| cudnn(headers, 8)),
    ("cuda-abi/src/generated/cudnn9.rs", |headers| cudnn(headers, 9)),
    ("nvml-abi/src/generated.rs", nvml),
];

const ROCM: &[&str] = &["rocm-7"];

pub const HIP: Unit = Unit {
    packages: ROCM,
    includes: &["hip/hip_runtime_api.h"],
    flags: &["-D__HIP_PLATFORM_AMD__"],
    keep: "hip_runtime_api|(driver|texture|surface|linker)_types",
    omit: &[],
};

pub const ROCBLAS: Unit = Unit {
    packages: ROCM,
    includes: &["rocblas/rocblas.h"],
    flags: &["-DROCBLAS_BETA_FEATURES_API"],
    keep: "rocblas-(auxiliary|beta|functions|types)",
    omit: &["i?hip(Stream|Event)_t|rocblas_abort"],
};

pub const MIOPEN: Unit = Unit {
    packages: ROCM,
    includes: &["miopen/miopen.h"],
    flags: &["-xc++", "-D__HIP_PLATFORM_AMD__"],
    keep: "miopen",
    omit: &["i?hipStream_t"],
};

fn hsa(headers: &Headers) -> Result<String> {
    let hsa = headers.read(&Unit {
        packages: ROCM,
        includes: &["hsa/hsa.h", "hsa/hsa_ext_amd.h", "hsa/hsa_ven_amd_loader.h"],
        flags: &["-xc++"],
        keep: "hsa(_ext_amd|_ext_image|_ven_amd_loader)?",
        omit: &[],
    })?;
    // The runtime hands out a vendor extension's functions in a table, and does not export them.
    let exported = hsa.functions.iter().filter(|f| !f.ident.to_string().starts_with("hsa_ven_"));
    Ok(render::types(&hsa, &[]) + &render::table("hsa_functions", exported.map(render::row)))
}

fn hip(headers: &Headers) -> Result<String> {
    let hip = headers.read(&HIP)?;
    let loader = render::loader("Hip", &hip.functions, "hipError_t", "hipErrorNotSupported")?;
    Ok(render::types(&hip, &[]) + &loader)
}

fn rocblas(headers: &Headers) -> Result<String> {
    let rocblas = headers.read(&ROCBLAS)?;
    let absent = "rocblas_status_not_implemented";
    let loader = render::loader("Rocblas", &rocblas.functions, "rocblas_status", absent)?;
    Ok(render::types(&rocblas, &["hip_sys::{hipEvent_t, hipStream_t}"]) + &loader)
}

fn miopen(headers: &Headers) -> Result<String> {
    let miopen = headers.read(&MIOPEN)?;
    let absent = "miopenStatusNotImplemented";
    let loader = render::loader("Miopen", &miopen.functions, "miopenStatus_t", absent)?;
    Ok(render::types(&miopen, &["hip_sys::hipStream_t"]) + &loader)
}

fn driver(headers: &Headers) -> Result<String> {
    let mut driver = headers.read(&Unit {
        packages: &["cuda-13.0"],
        includes: &[
            "cudaTypedefs.h",
            "cudaGLTypedefs.h",
            "cudaEGLTypedefs.h",
            "cudaVDPAUTypedefs.h",
            "cudaProfilerTypedefs.h",
        ],
        flags: &["-D__CUDA_API_VERSION_INTERNAL"],
        keep: "cuda(GL|EGL|VDPAU|Profiler)?(Typedefs)?",
        omit: &[],
    })?;
    let rows = driver_versions::rows(&mut driver)?;
    Ok(render::types(&driver, &[])
        + &render::shapes(&driver)
        + &render::table("driver_functions", rows))
}

/// What the driver has only on Windows: its Direct3D and WGL functions.
fn driver_windows(headers: &Headers) -> Result<String> {
    let read = |includes, flags| {
        headers.read(&Unit {
            packages: &["cuda-13.0", "direct3d-interop"],
            includes,
            flags,
            keep: "cuda(GL|D3D9|D3D10|D3D11)?(Typedefs)?",
            omit: &[],
        })
    };
    let includes = [
        "cudaTypedefs.h",
        "cudaGLTypedefs.h",
        "cudaD3D9Typedefs.h",
        "cudaD3D10Typedefs.h",
        "cudaD3D11Typedefs.h",
    ];
    let everywhere = read(&includes[..2], &["-D__CUDA_API_VERSION_INTERNAL"])?;
    let mut windows = read(&includes, &["-D__CUDA_API_VERSION_INTERNAL", "-D_WIN32"])?;
    let shared: Vec<_> = everywhere.items.iter().map(item_name).collect();
    windows.items.retain(|item| !shared.contains(&item_name(item)));
    windows.enums.retain(|ours| !everywhere.enums.iter().any(|it| it.name == ours.name));
    windows.functions.retain(|ours| !everywhere.functions.iter().any(|it| it.ident == ours.ident));
    let rows = driver_versions::rows(&mut windows)?;
    Ok(render::types(&windows, &["crate::driver::*"])
        + &render::table("driver_windows_functions", rows))
}

fn nvml(headers: &Headers) -> Result<String> {
    let nvml = headers.read(&Unit {
        packages: &["nvml-13.0"],
        includes: &["nvml.h"],
        // Declares the older forms of each function too.
        flags: &["-DNVML_NO_UNVERSIONED_FUNC_DEFS"],
        keep: "nvml",
        omit: &[],
    })?;
    let rows = nvml.functions.iter().map(render::row);
    Ok(render::types(&nvml, &[]) + &render::table("nvml_functions", rows))
}

/// One release's cuBLAS, cuBLASXt and cuBLASLt. The legacy header cannot be included with the new.
fn cublas_release(headers: &Headers, package: &str) -> Result<Declarations> {
    let read = |includes| {
        headers.read(&Unit {
            packages: &[package],
            includes,
            // C sees no half-precision functions.
            flags: &["-xc++"],
            keep: "cublas(_api|_v2|Xt|Lt)?",
            omit: &["CUstream_st|CUBLAS_VER.*|FILE|_IO_.*|__off(64)?_t"],
        })
    };
    let mut release = read(&["cublasXt.h", "cublasLt.h"])?;
    let legacy = read(&["cublas.h"])?;
    release.merge_types(&legacy)?;
    add_missing(&mut release.functions, &legacy.functions);
    Ok(release)
}

fn add_missing(functions: &mut Vec<Signature>, more: &[Signature]) {
    for function in more {
        if !functions.iter().any(|known| known.ident == function.ident) {
            functions.push(function.clone());
        }
    }
}

fn cublas(headers: &Headers) -> Result<String> {
    let v11 = cublas_release(headers, "cuda-11.8")?;
    let mut v12 = cublas_release(headers, "cuda-12.1")?;
    let mut v13 = cublas_release(headers, "cuda-13.0")?;
    // What 12.2 to 12.9 added is in 13.0, and their programs load the same `libcublas.so.12`.
    add_missing(&mut v12.functions, &v13.functions);
    v13.merge_types(&v12)?;
    v13.merge_types(&v11)?;

    let mut out = render::types(&v13, &["crate::driver::CUstream_st", "core::ffi::c_void as FILE"]);
    out += &render::shapes(&v13);
    for (major, release) in [(11, &v11), (12, &v12), (13, &v13)] {
        let (lt, main): (Vec<_>, Vec<_>) =
            release.functions.iter().partition(|f| f.ident.to_string().starts_with("cublasLt"));
        out +=
            &render::table(&format!("cublas{major}_functions"), main.into_iter().map(render::row));
        out +=
            &render::table(&format!("cublaslt{major}_functions"), lt.into_iter().map(render::row));
    }
    Ok(out)
}

fn cudnn_release(headers: &Headers, major: u32) -> Result<Declarations> {
    headers.read(&Unit {
        packages: &[&format!("cudnn-{major}"), "cuda-12.1"],
        includes: &["cudnn.h"],
        flags: &[],
        keep: "cudnn[a-z0-9_]*",
        omit: &["CUstream_st|CUgraph_st"],
    })
}

fn cudnn(headers: &Headers, major: u32) -> Result<String> {
    let cudnn = cudnn_release(headers, major)?;
    let rows = cudnn.functions.iter().map(render::row);
    let mut out = render::types(&cudnn, &["crate::driver::{CUgraph_st, CUstream_st}"])
        + &render::shapes(&cudnn)
        + &render::table(&format!("cudnn{major}_functions"), rows);
    if major == 8 {
        let kept = cudnn_release(headers, 9)?.functions;
        let dropped = cudnn.functions.iter().filter(|f| !kept.iter().any(|it| it.ident == f.ident));
        out += &render::table("cudnn8_only_functions", dropped.map(render::row));
    }
    Ok(out)
}
