//! The distribution folder for Windows, cross-built from the same sources.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use zluda_tests::windows::TARGET;
use zluda_tests::workspace;

use crate::dist::{DOCUMENTS, install};
use crate::{cudnn_parts, process, setup, stand_in_windows, windows_llvm};

/// Each package, the file that Cargo makes of it, and its name in the folder.
#[rustfmt::skip]
const FILES: &[(&str, &str, &str)] = &[
    // The libraries and the worker
    ("zluda_cuda", "zluda_cuda.dll", "nvcuda.dll"),
    ("zluda_nvml", "zluda_nvml.dll", "nvml.dll"),
    ("zluda_cublas_dll", "zluda_cublas_dll.dll", "cublas64_11.dll"),
    ("zluda_cublas_dll", "zluda_cublas_dll.dll", "cublas64_12.dll"),
    ("zluda_cublas_dll", "zluda_cublas_dll.dll", "cublas64_13.dll"),
    ("zluda_cublaslt_dll", "zluda_cublaslt_dll.dll", "cublasLt64_11.dll"),
    ("zluda_cublaslt_dll", "zluda_cublaslt_dll.dll", "cublasLt64_12.dll"),
    ("zluda_cublaslt_dll", "zluda_cublaslt_dll.dll", "cublasLt64_13.dll"),
    ("zluda_cudnn_dll", "zluda_cudnn_dll.dll", "cudnn64_8.dll"),
    ("zluda_cudnn_dll", "zluda_cudnn_dll.dll", "cudnn64_9.dll"),
    ("zluda_worker_dll", "zluda_worker_dll.dll", "zluda_worker.dll"),

    // The command
    ("zluda", "zluda.exe", "zluda.exe"),
    ("zluda_redirect", "zluda_redirect.dll", "zluda_redirect.dll"),

    // The tracer
    ("zluda_interposer", "zluda_interposer.dll", "trace/zluda_trace.dll"),
];

pub const BRIDGE: [&str; 2] = ["--package=zluda_bridge", "--examples"];

pub const WARNING: &str = "NOT-FOR-RELEASE.txt";
const NOT_FOR_RELEASE: &str = "This folder is not for release: its LLVM is a third party's build \
    of LLVM 21, meant for tests. `cargo xtask dist --windows --llvm DIR` makes one that is.";

/// Builds the folder, with the LLVM for Windows that is installed in `llvm`, and gives its path.
pub fn build(llvm: Option<&Path>) -> Result<PathBuf> {
    let target = workspace().join("target");
    let llvm = llvm.map(windows_llvm::find_in).transpose()?;
    let linked = match &llvm {
        Some(llvm) => {
            let linked = target.join("llvm-windows");
            windows_llvm::prepare(llvm, &linked)?;
            linked
        }
        None => setup::windows_llvm_stand_in()?,
    };
    process::run(cargo("build", &linked)?.args(["--release", "--target-dir"]).arg(&target))?;

    let (built, folder) = (target.join(TARGET).join("release"), target.join("zluda-windows"));
    fs::create_dir_all(folder.join("trace"))?;
    for (_, file, name) in FILES {
        install(&built.join(file), &folder.join(name))?;
    }
    cudnn_parts::add(&folder, &target.join("cudnn-parts"))?;
    add_stand_ins(&folder, &target.join("stand-ins"))?;
    for document in DOCUMENTS {
        install(&workspace().join(document), &folder.join(document))?;
    }
    // The warning is there for as long as the stand-in is.
    let warning = folder.join(WARNING);
    fs::write(&warning, format!("{NOT_FOR_RELEASE}\n"))?;
    install(&linked.join(windows_llvm::NAME), &folder.join(windows_llvm::NAME))?;
    match llvm {
        Some(llvm) => {
            for dll in windows_llvm::companions(&llvm)? {
                install(&dll, &folder.join(dll.file_name().unwrap_or_default()))?;
            }
            fs::remove_file(warning)?;
        }
        None => eprintln!("{NOT_FOR_RELEASE}"),
    }
    Ok(folder)
}

/// Builds the DLLs through which tests under Wine reach the simulator. They are not shipped.
pub fn build_bridge() -> Result<()> {
    let target = workspace().join("target");
    process::run(cross("build")?.args(BRIDGE).args(["--release", "--target-dir"]).arg(&target))?;
    let (built, folder) =
        (target.join(TARGET).join("release/examples"), target.join("windows-bridge"));
    fs::create_dir_all(&folder)?;
    ["amdhip64_7.dll", "rocblas.dll"]
        .iter()
        .try_for_each(|it| install(&built.join(it), &folder.join(it)))
}

/// Gives the driver, and each main DLL of cuBLAS and cuDNN, a stand-in in `trace`.
fn add_stand_ins(folder: &Path, scratch: &Path) -> Result<()> {
    fs::create_dir_all(scratch)?;
    let traced = ["nvcuda.", "cublas64_", "cublasLt64_", "cudnn64_"];
    for (.., name) in FILES.iter().filter(|(.., name)| traced.iter().any(|it| name.starts_with(it)))
    {
        install(
            &stand_in_windows::build(&folder.join(name), scratch)?,
            &folder.join("trace").join(name),
        )?;
    }
    Ok(())
}

/// The packages that the folder is made of.
pub fn packages() -> Vec<&'static str> {
    FILES.iter().map(|(package, ..)| *package).collect()
}

/// Cargo's `verb` on the packages that ship on Windows. `llvm` has LLVM's import library.
pub fn cargo(verb: &str, llvm: &Path) -> Result<Command> {
    let mut cargo = cross(verb)?;
    cargo.args(packages().into_iter().flat_map(|package| ["--package", package]));
    cargo.env("ZLUDA_WINDOWS_LLVM", llvm);
    Ok(cargo)
}

/// Cargo's `verb` for Windows.
pub fn cross(verb: &str) -> Result<Command> {
    let mut cargo = process::cargo();
    cargo.args([verb, "--locked", "--target", TARGET]);
    if let Some(sysroot) = setup::windows_sysroot()? {
        // With a target named, build scripts do not get these flags.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("--sysroot={}", sysroot.display()));
    }
    cargo
        .env("PATH", process::path_with(&setup::mingw_programs()?)?)
        // Else Detours would need mingw's C++ library as a DLL.
        .env("CXXSTDLIB_x86_64_pc_windows_gnu", "static:-bundle=stdc++");
    Ok(cargo)
}
