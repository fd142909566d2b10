//! `cargo xtask demo`: two CUDA programs, with their answers checked.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use zluda_tests::{Build, Cuda, overlay_with_ffmpeg};

use crate::setup::{self, Purpose};
use crate::{dist, machine, process};

/// Our residual network, as nvcc builds it for NVIDIA's libraries.
pub fn residual_network() -> Result<PathBuf> {
    with_libraries("resnet/resnet.cu")
}

/// Builds a CUDA program that uses cuBLAS and cuDNN.
pub fn with_libraries(source: &str) -> Result<PathBuf> {
    Build::cuda(Cuda::V13, source).cublas(Cuda::V13).cudnn(9).try_build()
}

pub fn run() -> Result<()> {
    setup::install_for(Purpose::Demo)?;
    let folder = dist::build()?;
    let (gpu, options): (_, &[&str]) = match machine::has_radeon() {
        true => ("your Radeon", &["run", "--"]),
        false => ("the simulated Radeon, as this machine has none", &["run", "--sim", "--"]),
    };
    let launch = |program: &Path| {
        let mut command = Command::new(folder.join("zluda"));
        command.args(options).arg(program);
        command
    };

    println!("\nRunning two CUDA programs on {gpu}.");
    println!("\n1. Debian's unmodified ffmpeg, with overlay_cuda");
    println!("{}", overlay_with_ffmpeg(launch)?);
    println!("\n2. A residual network built by nvcc, with its own kernels, cuBLAS and cuDNN");
    process::run(&mut launch(&residual_network()?))?;

    let here = std::env::current_dir()?;
    let folder = folder.strip_prefix(here).unwrap_or(&folder).display();
    println!("\nBoth are right. To run your own program:\n");
    println!("    {folder}/zluda {} PROGRAM", options.join(" "));
    Ok(())
}
