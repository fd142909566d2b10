//! The builds of `tests/programs/suite`: kernels of many kinds, in one source for CUDA and HIP.

use std::path::PathBuf;
use std::process::Command;

use crate::{Build, Cuda, program_source};

const MAIN: &str = "suite/main.cu";

/// The program's file.
pub fn source() -> PathBuf {
    program_source(MAIN)
}

/// With PTX alone, for the capability that we report.
pub fn for_cuda() -> Build {
    Build::nvcc(Cuda::V13, MAIN).args(["-std=c++17", "-O2", "-arch=compute_86"])
}

/// Only its PTX.
pub fn ptx() -> Build {
    for_cuda().arg("-ptx")
}

/// For the simulated GPU.
pub fn for_hip() -> Build {
    Build::hip(MAIN).arg("-O3")
}

/// The command that compiles one of its files for that GPU, and nothing for the host. It lacks `-o`.
pub fn device_code_of(file: &str) -> Command {
    Build::hip(format!("suite/{file}"))
        .args(["-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-c", "-w"])
        .command()
}
