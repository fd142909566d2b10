//! NVIDIA's compilers, runtimes and headers, which build the test programs. None of it is shipped.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use super::apt::{Apt, Suites};
use super::installer::{Need, Site};
use super::{conda, pip, tree};

/// The bindings are generated from these headers, so each version is exact.
const CUBLAS_12: &str = "12.1.3.1";
const CUBLAS_13: &str = "13.1.0.3";
const CUDNN_8: &str = "8.9.7.29";
const CUDNN_9: &str = "9.20.0.48";

const TOOLKIT: [&str; 10] = [
    "cuda-nvcc-tools",
    "cuda-nvcc-impl",
    "cuda-nvcc-dev_linux-64",
    "cuda-cudart",
    "cuda-cudart_linux-64",
    "cuda-cudart-dev_linux-64",
    "cuda-cudart-static_linux-64",
    "cuda-cccl_linux-64",
    "cuda-driver-dev_linux-64",
    "cuda-profiler-api",
];

fn install_toolkit(site: &Site, series: &str, cublas: &str, more: &[&str]) -> Result<()> {
    let toolkit = TOOLKIT.iter().chain(more).map(|name| format!("{name}={series}"));
    conda::install(
        site,
        &site.folder,
        &Vec::from_iter(toolkit.chain([format!("libcublas-dev={cublas}")])),
    )
}

pub fn install_cuda_12(site: &Site) -> Result<()> {
    install_toolkit(site, "12.1", CUBLAS_12, &[])
}

pub fn install_cuda_13(site: &Site) -> Result<()> {
    install_toolkit(
        site,
        "13.0",
        CUBLAS_13,
        &["cuda-crt-tools", "cuda-crt-dev_linux-64", "cuda-nvvm-tools", "cuda-nvvm-impl"],
    )?;
    // nvcc looks for its front end here. The package that makes this link would bring a second gcc.
    Ok(symlink("../../nvvm", site.folder.join("targets/x86_64-linux/nvvm"))?)
}

/// Only Debian packages nvcc 11.8. Its files are gathered into the layout of NVIDIA's own toolkit.
pub fn install_cuda_11(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::NonFree)?;
    let packages = ["nvidia-cuda-toolkit", "nvidia-cuda-dev", "libcudart11.0"]
        .map(|name| apt.of_series(name, "11.8."));
    let unused = ["libcu[bfsrp]*.a", "libnpp*", "libnv*.a", "*sanitizer*", "./usr/share"];
    apt.unpack(&packages.into_iter().collect::<Result<Vec<_>>>()?, &site.scratch, &unused)?;

    let (usr, bin) = (site.scratch.join("usr"), site.folder.join("bin"));
    let private = usr.join("lib/nvidia-cuda-toolkit");
    tree::take(&usr.join("bin"), &bin, |name| {
        ["cudafe++", "fatbinary", "nvlink", "ptxas"].contains(&name)
    })?;
    tree::take(&private.join("bin"), &bin, |name| ["nvcc", "cicc", "crt"].contains(&name))?;
    tree::take(&private, &site.folder.join("nvvm"), |name| name == "libdevice")?;
    tree::take(&usr, &site.folder, |name| name == "include")?;
    tree::take(&usr.join("lib/x86_64-linux-gnu"), &site.folder.join("lib"), |name| {
        name.starts_with("libcuda")
    })?;
    let profile = "TOP = $(_HERE_)/..\n\
                   NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\n\
                   PATH += $(_HERE_):\n\
                   INCLUDES += \"-I$(TOP)/include\" $(_SPACE_)\n\
                   LIBRARIES =+ $(_SPACE_) \"-L$(TOP)/lib\"\n";
    Ok(fs::write(bin.join("nvcc.profile"), profile)?)
}

pub fn install_cudnn_8(site: &Site) -> Result<()> {
    conda::install(site, &site.scratch, &[format!("cudnn={CUDNN_8}")])?;
    keep_headers(site, &site.scratch)
}

pub fn install_cudnn_9(site: &Site) -> Result<()> {
    conda::install(site, &site.scratch, &[format!("libcudnn-dev={CUDNN_9}")])?;
    keep_headers(site, &site.scratch)
}

pub fn install_nvml(site: &Site) -> Result<()> {
    pip::install(site, &["nvidia-nvml-dev==13.0.87".into()])?;
    keep_headers(site, &site.scratch.join("nvidia/cu13"))
}

fn keep_headers(site: &Site, root: &Path) -> Result<()> {
    tree::take(root, &site.folder, |name| name == "include")
}

pub const PIP: Need = Need {
    description: "micromamba, mamba or conda on PATH, or else python3 with pip",
    ..pip::NEED
};

pub fn install_cuda_13_by_pip(site: &Site) -> Result<()> {
    let parts = ["cuda-nvcc", "cuda-crt", "nvvm", "cuda-runtime", "cuda-cccl", "cuda-profiler-api"];
    let wheels = parts.iter().map(|part| format!("nvidia-{part}==13.0.*"));
    pip::install(site, &Vec::from_iter(wheels.chain([format!("nvidia-cublas=={CUBLAS_13}")])))?;
    let (root, lib) = (site.scratch.join("nvidia/cu13"), site.folder.join("lib"));
    tree::take(&root.join("lib"), &lib, |name| name.starts_with("libcuda"))?;
    tree::take(&root, &site.folder, |name| name != "lib")?;
    symlink("libcudart.so.13", lib.join("libcudart.so"))?;
    // Where nvcc looks for its runtime.
    Ok(symlink("lib", site.folder.join("lib64"))?)
}

pub fn install_cudnn_9_by_pip(site: &Site) -> Result<()> {
    pip::install(site, &[format!("nvidia-cudnn-cu13=={CUDNN_9}")])?;
    keep_headers(site, &site.scratch.join("nvidia/cudnn"))
}
