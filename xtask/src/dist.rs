//! The distribution folder: release builds, under the names that programs ask for.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zluda_build::tools::SIM_ROCM;
use zluda_tests::workspace;

use crate::stand_in::{self, INTERPOSER};
use crate::{process, setup};

/// Each package that is a program, under its own name.
const PROGRAMS: [&str; 2] = ["zluda", "zluda_worker"];

/// Each package that is a library, and its name in the folder.
const LIBRARIES: [(&str, &str); 13] = [
    ("zluda_cuda", "libcuda.so.1"),
    ("zluda_nvml", "libnvidia-ml.so.1"),
    ("zluda_cublas11", "libcublas.so.11"),
    ("zluda_cublas12", "libcublas.so.12"),
    ("zluda_cublas13", "libcublas.so.13"),
    ("zluda_cublaslt11", "libcublasLt.so.11"),
    ("zluda_cublaslt12", "libcublasLt.so.12"),
    ("zluda_cublaslt13", "libcublasLt.so.13"),
    ("zluda_cudnn8", "libcudnn.so.8"),
    ("zluda_cudnn9", "libcudnn.so.9"),
    ("zluda_redirect", "libzluda_redirect.so"),
    ("zluda_interposer", "trace/libzluda_trace.so"),
    // In a folder of its own, so that no program takes it for AMD's by accident.
    ("zluda_sim", "sim/libhsa-runtime64.so.1"),
];

pub const DOCUMENTS: [&str; 3] = ["README.md", "LICENSE-MIT", "LICENSE-APACHE"];

/// The packages that the folder is made of.
pub fn packages() -> Vec<&'static str> {
    PROGRAMS.into_iter().chain(LIBRARIES.map(|(package, _)| package)).collect()
}

/// Builds the folder and gives its path.
pub fn build() -> Result<PathBuf> {
    let target = workspace().join("target");
    let mut cargo = process::cargo();
    cargo.args(["build", "--release", "--locked", "--target-dir"]).arg(&target);
    for package in packages() {
        cargo.args(["--package", package]);
    }
    process::run(&mut cargo)?;

    let (built, folder) = (target.join("release"), target.join("zluda"));
    fs::create_dir_all(folder.join("sim"))?;
    fs::create_dir_all(folder.join("trace/next"))?;
    for program in PROGRAMS {
        install(&built.join(program), &folder.join(program))?;
    }
    for (package, name) in LIBRARIES {
        install(&built.join(format!("lib{package}.so")), &folder.join(name))?;
    }
    for document in DOCUMENTS {
        install(&workspace().join(document), &folder.join(document))?;
    }
    link("libcuda.so.1".as_ref(), &folder.join("libcuda.so"))?;
    link("libnvidia-ml.so.1".as_ref(), &folder.join("libnvidia-ml.so"))?;
    add_stand_ins(&folder, &target.join("stand-ins"))?;
    let rocm = setup::cache()?.join(SIM_ROCM);
    if rocm.is_dir() {
        link(&rocm, &folder.join("sim/rocm"))?;
    }
    Ok(folder)
}

/// Gives each CUDA library in `folder` a stand-in in `trace`.
fn add_stand_ins(folder: &Path, scratch: &Path) -> Result<()> {
    fs::create_dir_all(scratch)?;
    let trace = folder.join("trace");
    for (_, name) in LIBRARIES.into_iter().filter(|(_, name)| name.starts_with("libcu")) {
        let built = stand_in::build(&folder.join(name), &trace.join(INTERPOSER), scratch)?;
        install(&built, &trace.join(name))?;
        link(&Path::new("..").join(INTERPOSER), &trace.join("next").join(name))?;
    }
    link("libcuda.so.1".as_ref(), &trace.join("libcuda.so"))
}

/// Replaces the file whole, as a running program may have the old one mapped.
pub fn install(from: &Path, to: &Path) -> Result<()> {
    let partial = to.with_added_extension("partial");
    fs::copy(from, &partial)
        .and_then(|_| fs::rename(&partial, to))
        .with_context(|| format!("cannot write {}", to.display()))
}

/// Makes `path` a link to `target`, unless it is one already.
pub fn link(target: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|it| it == target) {
        return Ok(());
    }
    let _ = fs::remove_file(path);
    symlink(target, path).with_context(|| format!("cannot make the link {}", path.display()))
}
