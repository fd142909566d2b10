//! llama.cpp's CUDA build, against its CPU build of the same version.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Trial, succeeded};
use crate::{program_source, python, tool, workspace};

/// On the CPU, a change of batch size gives a tenth of this, and quantising ten times as much.
const DIVERGENCE_LIMIT: f64 = 0.005;
const PROMPT: &str = "The capital of France is";

fn program(build: &str, name: &str) -> PathBuf {
    tool("llama.cpp").join(build).join("bin").join(name)
}

/// The same program for the CPU, and for the GPU with every layer on it.
fn both(trial: &Trial, name: &str, arguments: &str) -> [Command; 2] {
    let mut both = [trial.native(program("cpu", name)), trial.simulated(program("cuda", name))];
    both[1].args(["-ngl", "99"]).env_remove("GGML_CUDA_DISABLE_GRAPHS");
    for command in &mut both {
        command.args(arguments.split(' '));
    }
    both
}

/// Writes the file `f16`, of a stored model or else of a random one.
fn write_model(trial: &Trial, stored: Option<PathBuf>) -> Result<()> {
    let mut write = trial.native(python("gguf"));
    write.arg("-I").arg(program_source("apps/gguf_models.py")).arg("f16").args(stored);
    succeeded(&mut write).map(drop)
}

/// How far the GPU's probabilities are from the CPU's, with `weights` of this kind.
pub fn divergence(trial: &Trial, weights: &str) -> Result<String> {
    write_model(trial, None)?;
    if weights != "f16" {
        succeeded(trial.native(program("cpu", "llama-quantize")).args(["f16", weights, weights]))?;
    }
    let mut means = Vec::new();
    // A batch takes products of matrices. Single tokens take those of vectors, and go through graphs.
    for options in ["-b 32 --chunks 8", "-b 32 --chunks 8 -fa off", "-b 32 -ub 1 --chunks 2"] {
        let arguments = format!("-m {weights} -c 32 {options} --kl-divergence-base base -f");
        let [mut cpu, mut gpu] = both(trial, "llama-perplexity", &arguments);
        let text = workspace().join("LICENSE-MIT");
        succeeded(cpu.arg(&text))?;
        let ran = succeeded(gpu.arg(&text).arg("--kl-divergence"))?;
        let mean = (ran.stdout.lines().chain(ran.stderr.lines()))
            .find_map(|line| line.strip_prefix("Mean    KLD:")?.split_whitespace().next())
            .with_context(|| format!("it gave no divergence: {ran:#?}"))?;
        let mean: f64 = mean.parse()?;
        ensure!(mean.abs() < DIVERGENCE_LIMIT, "the mean divergence with {options} is {mean}");
        means.push(format!("{:.4}", mean.abs()));
    }
    Ok(format!("mean KL divergences of {}; the limit is {DIVERGENCE_LIMIT}", means.join(", ")))
}

pub fn completion(trial: &Trial) -> Result<String> {
    write_model(trial, Some(tool("smollm2-135m")))?;
    let arguments = "-m f16 -no-cnv -n 8 --temp 0 -c 256 --no-warmup -p";
    let [cpu, gpu] = both(trial, "llama-completion", arguments)
        .map(|mut command| succeeded(command.arg(PROMPT)).map(|ran| ran.stdout));
    let (cpu, gpu) = (cpu?, gpu?);
    ensure!(cpu.contains("Paris"), "the model is broken: the CPU wrote {cpu:?}");
    ensure!(gpu == cpu, "the GPU wrote {gpu:?}, and the CPU {cpu:?}");
    Ok(format!("the same text: \"{}\"", gpu.trim()))
}
