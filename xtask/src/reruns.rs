//! The tests that run again on the other simulated GPUs, on ROCm 6, and on kernels' general forms.

use anyhow::Result;
use zluda_tests::{GPU_VARIABLE, ROCM_VARIABLE};

use crate::process;
use crate::test::cargo_test;

const OTHER_GPUS: [&str; 2] = ["gfx1030", "gfx1201"];

/// The files of tests that depend on the GPU.
#[rustfmt::skip]
const ON_EACH_GPU: &[&str] = &[
    "instructions", "matrix", "calls", "threads", "textures", "generated", "blas", "dnn", "resnet", "runtime", "programs", "suite",
];

/// What runs of those without `--all`: a file, and a part of its tests' names.
const SAMPLE: [(&str, &str); 6] = [
    ("instructions", ".ptx::"),
    ("instructions", "half.forms"),
    ("matrix", "loaded::driver"),
    ("suite", "both_forms"),
    ("resnet", "built_like_katago"),
    ("dnn", "every_mix_of_layouts"),
];

/// Otherwise each of their kernels is compiled for its launch.
const IN_GENERAL_FORM: &[&str] = &["instructions", "matrix", "calls", "threads", "generated"];

const ON_ROCM_6: &[&str] = &["driver", "nvml", "textures", "blas", "dnn", "resnet"];

/// Debian's MIOpen 6 cannot compile its kernels, so that ROCm has none.
const NEEDING_MIOPEN: [&str; 4] =
    ["a_forced_route", "a_failing_solution", "a_search_times", "the_log_gives"];

pub fn run(all: bool) -> Result<()> {
    for gpu in OTHER_GPUS {
        if all {
            again((GPU_VARIABLE, gpu), ON_EACH_GPU, &[])?;
        } else {
            SAMPLE
                .iter()
                .try_for_each(|&(file, part)| again((GPU_VARIABLE, gpu), &[file], &[part]))?;
        }
    }
    if all {
        again(("ZLUDA_SPECIALIZE", "0"), IN_GENERAL_FORM, &[])?;
        again(
            (ROCM_VARIABLE, "rocm-6.4"),
            ON_ROCM_6,
            NEEDING_MIOPEN.map(|it| ["--skip", it]).as_flattened(),
        )?;
    }
    Ok(())
}

fn again((variable, value): (&str, &str), files: &[&str], arguments: &[&str]) -> Result<()> {
    println!("Again, with {variable}={value}: {} {}", files.join(", "), arguments.join(" "));
    let mut cargo = cargo_test();
    cargo.env(variable, value).args(["--workspace", "--no-fail-fast"]);
    process::run(cargo.args(files.iter().flat_map(|it| ["--test", it])).arg("--").args(arguments))
}
