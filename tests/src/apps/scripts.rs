//! The Python packages, each driven by a script in `tests/programs/apps` that checks its answers.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Program, Trial, succeeded};
use crate::{Cuda, program_source, python, tool};

/// Runs `line`, a script and its arguments, in an environment. Its last line says what it found.
pub fn run(trial: &Trial, environment: &str, line: &str) -> Result<String> {
    finding(&mut command(trial, python(environment), line))
}

/// The built-in `numba.cuda` takes NVVM from a toolkit, laid out as NVIDIA's installer does.
pub fn built_in_numba(trial: &Trial) -> Result<String> {
    symlink(Cuda::V12.as_installed().join("nvvm"), trial.folder().join("nvvm"))?;
    symlink(Cuda::V12.lib(), trial.folder().join("lib64"))?;
    finding(
        command(trial, python("cuda"), "numba_kernels.py built-in")
            .env("CUDA_HOME", trial.folder()),
    )
}

/// Its package comes with its own Python.
pub fn lightgbm(trial: &Trial) -> Result<String> {
    finding(&mut command(trial, tool("lightgbm").join("bin/python"), "trees.py lightgbm"))
}

/// A workload of `pytorch.py`.
pub fn pytorch(trial: &Trial, program: Program, workload: &str) -> Result<String> {
    let mut command =
        command(trial, tool(program.files.0).join("bin/python"), &format!("pytorch.py {workload}"));
    finding(
        command
            .args((workload == "pretrained").then(|| tool("resnet18").join("model.safetensors"))),
    )
}

pub fn command(trial: &Trial, interpreter: PathBuf, line: &str) -> Command {
    let (script, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = trial.simulated(interpreter);
    command.arg("-I").arg(program_source("apps").join(script)).args(arguments.split_whitespace());
    // Each run compiles anew, with the environment's own compilers, and leaves nothing behind.
    command.envs(["CUPY_CACHE_DIR", "WARP_CACHE_PATH"].map(|it| (it, trial.folder())));
    for variable in ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"] {
        command.env_remove(variable);
    }
    command
}

fn finding(command: &mut Command) -> Result<String> {
    Ok(succeeded(command)?.stdout.lines().last().unwrap_or_default().to_owned())
}
