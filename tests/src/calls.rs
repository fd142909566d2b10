//! Programs that count the host's instructions in a few common calls. Each prints a line for a call:
//! its name, its instructions, those in our libraries, and how often those allocate.

use std::process::Command;

use crate::{Build, Cuda, Run, gpu, launched, program_source, scratch, zluda};

const KERNEL: &str = "bench/idle.ptx";

/// On CUDA's libraries, and so on ours.
pub fn through_us() -> Command {
    let build = Build::host("bench/calls_cuda.cpp").driver(Cuda::V13).cublas(Cuda::V13).cudnn(9);
    let mut command = launched(build.build());
    command.arg(program_source(KERNEL));
    command
}

/// The same calls of HIP, rocBLAS and MIOpen.
pub fn direct() -> Command {
    let code = scratch("calls").join(gpu());
    zluda()
        .args(["compile", "--arch", &gpu(), "-o"])
        .arg(&code)
        .arg(program_source(KERNEL))
        .run()
        .success();
    let mut command =
        launched(Build::host("bench/calls_hip.cpp").rocm().args(["-lrocblas", "-lMIOpen"]).build());
    command.arg(code);
    command
}
