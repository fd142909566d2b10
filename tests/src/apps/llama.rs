//! llama.cpp's CUDA build, against its CPU build of the same version.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Trial, succeeded};
use crate::{program_source, python, tool, workspace};

/// On the CPU, a change of batch size gives a tenth of this, and quantising ten times as much.
const DIVERGENCE_LIMIT: f64 = 0.005;
/// For a single token, build 7880 fuses two products of unquantised weights into a kernel whose
/// blocks overwrite the vector that later blocks read. This variable turns that off.
const UNFUSED: &str = "GGML_CUDA_DISABLE_FUSION";
const PROMPT: &str = "The capital of France is";

fn program(build: &str, name: &str) -> PathBuf {
    tool("llama.cpp").join(build).join("bin").join(name)
}

/// The same program for the CPU, and for the GPU with every layer on it.
fn both(trial: &Trial, name: &str, arguments: &str, is_fused: bool) -> [Command; 2] {
    let mut both = [trial.native(program("cpu", name)), trial.simulated(program("cuda", name))];
    both[1].args(["-ngl", "99"]).env_remove("GGML_CUDA_DISABLE_GRAPHS").env_remove(UNFUSED);
    both[1].envs((!is_fused).then_some((UNFUSED, "1")));
    for command in &mut both {
        command.args(["-m", "model"]).args(arguments.split(' '));
    }
    both
}

/// Writes the file `model` with `weights` of this kind: a stored model, or else a random one.
fn write_model(trial: &Trial, stored: Option<PathBuf>, weights: &str) -> Result<()> {
    let mut write = trial.native(python("gguf"));
    succeeded(
        write.arg("-I").arg(program_source("apps/gguf_models.py")).arg("whole").args(stored),
    )?;
    let mut quantise = trial.native(program("cpu", "llama-quantize"));
    succeeded(quantise.args(["whole", "model", weights])).map(drop)
}

/// How far the GPU's probabilities are from the CPU's.
pub fn divergence(trial: &Trial, weights: &str) -> Result<String> {
    write_model(trial, None, weights)?;
    let mut means = Vec::new();
    // A batch takes products of matrices. Single tokens take those of vectors, and go through graphs.
    for (options, is_fused) in [("-ub 32", true), ("-fa off", true), ("-ub 1", weights != "F16")] {
        let arguments = format!("-c 32 -b 32 --chunks 8 {options} --kl-divergence-base base -f");
        let [mut cpu, mut gpu] = both(trial, "llama-perplexity", &arguments, is_fused);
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

/// It would go on without graphs or its pool of virtual memory, so a trace must show both.
pub fn graphs(trial: &Trial) -> Result<String> {
    write_model(trial, None, "Q4_K_M")?;
    let mut traced = trial.traced(program("cuda", "llama-completion"));
    let arguments = "-m model -ngl 99 -no-cnv -n 8 --ignore-eos -c 32 --no-warmup -p a";
    succeeded(traced.args(arguments.split(' ')).env_remove("GGML_CUDA_DISABLE_GRAPHS"))?;
    for function in ["cuMemMap", "cuStreamEndCapture", "cuGraphLaunch"] {
        ensure!(trial.has_called(function)?, "it did not call {function}");
    }
    Ok("both are used".into())
}

pub fn completion(trial: &Trial, weights: &str, is_fused: bool) -> Result<String> {
    write_model(trial, Some(tool("smollm2-135m")), weights)?;
    let arguments = "-no-cnv -n 8 --temp 0 -c 256 --no-warmup -p";
    let [cpu, gpu] = both(trial, "llama-completion", arguments, is_fused)
        .map(|mut command| succeeded(command.arg(PROMPT)).map(|ran| ran.stdout));
    let (cpu, gpu) = (cpu?, gpu?);
    ensure!(cpu.contains("Paris"), "the model is broken: the CPU wrote {cpu:?}");
    ensure!(gpu == cpu, "the GPU wrote {gpu:?}, and the CPU {cpu:?}");
    Ok(format!("the same text, \"{}\"", gpu.trim()))
}
