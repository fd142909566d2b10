//! `cargo xtask bench`. Times depend on the machine, so each is also given as a ratio to another
//! program's in the same run. Instruction counts do not, and say nothing of a real GPU's time.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use zluda_tests::{Build, Cuda, launched, tool, zluda};

use crate::setup::{self, Purpose};
use crate::{demo, dist, process};

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 6] = [
    ("simulator", simulator),
    ("parser", parser),
    ("compiler", compiler),
    ("check", crate::bench_check::run),
    ("tracer", crate::bench_tracer::run),
    ("convolutions", crate::bench_convolutions::run),
];

/// Runs the part of this name, or all.
pub fn run(only: Option<&str>) -> Result<()> {
    let parts = Vec::from_iter(PARTS.iter().filter(|it| only.is_none_or(|name| name == it.0)));
    ensure!(
        !parts.is_empty(),
        "there is no such part; there are {}",
        PARTS.map(|it| it.0).join(", ")
    );
    setup::install_for(Purpose::Bench)?;
    dist::build()?;
    parts.into_iter().try_for_each(|it| it.1())
}

fn parser() -> Result<()> {
    process::run(
        process::cargo().args("run -q --release -p ptx-stress --bin bench_parser".split(' ')),
    )
}

fn simulator() -> Result<()> {
    /// What `bench/sgemm.cpp` prints. Speeds are in GFLOP/s over all cores.
    #[derive(Deserialize)]
    struct Speeds {
        cores: u32,
        size: u32,
        openblas_core: String,
        openblas_sgemm: f64,
        simulator_sgemm: f64,
        simulator_gemm_f16: f64,
    }

    let program = Build::host("bench/sgemm.cpp").rocm().arg("-lrocblas").try_build()?;
    let openblas = tool("openblas").join("lib");
    let mut command = launched(program);
    command.env("LD_LIBRARY_PATH", &openblas).arg(openblas.join("libopenblas.so.0"));
    let it: Speeds = serde_json::from_str(&process::output(&mut command)?)?;
    println!("\nThe simulator: matrices of {0} x {0}, on {1} cores", it.size, it.cores);
    let openblas = format!("OpenBLAS sgemm ({} kernels)", it.openblas_core);
    println!("  {openblas:<36}{:>8.1} GFLOP/s", it.openblas_sgemm);
    for (name, speed) in
        [("rocBLAS sgemm", it.simulator_sgemm), ("rocBLAS f16 GEMM", it.simulator_gemm_f16)]
    {
        let name = format!("{name}, simulated");
        println!(
            "  {name:<36}{speed:>8.1} GFLOP/s  1/{:.1} of OpenBLAS",
            it.openblas_sgemm / speed
        );
    }
    Ok(())
}

fn compiler() -> Result<()> {
    println!("\nThe compiler: milliseconds for each kernel at its first use, from an empty cache");
    first_uses("the residual network", &mut launched(demo::residual_network()?))?;
    let folder = tempfile::tempdir()?;
    if let Some(katago) = crate::test::katago()? {
        first_uses(
            "KataGo's runtinynntests",
            launched(katago)
                .current_dir(folder.path())
                .arg("runtinynntests")
                .arg(folder.path())
                .arg("1.0"),
        )?;
    }

    let source =
        Build::nvcc(Cuda::V13, "resnet/resnet.cu").path_arg("-I", tool("cudnn-9").join("include"));
    let ptx = source.args(["-std=c++17", "-arch=compute_86", "-ptx"]).try_build()?;
    let kernels = std::fs::read_to_string(&ptx)?.matches(".entry ").count() as f64;
    let out = folder.path().join("out");
    let ours = fastest(zluda().args(["compile", "--arch", "gfx1101", "-o"]).arg(&out).arg(&ptx))?;
    let theirs = fastest(
        Command::new(Cuda::V13.program("ptxas")).args(["-arch=sm_86", "-o"]).arg(&out).arg(&ptx),
    )?;
    println!("  all {kernels} kernels of the network, as one module");
    println!(
        "    {:>7.1}  zluda compile, per kernel: {:.2} times NVIDIA's ptxas",
        ours / kernels,
        ours / theirs
    );
    Ok(())
}

/// Lists the kernels that `command` has compiled, from the compiler's log.
fn first_uses(title: &str, command: &mut Command) -> Result<()> {
    let cache = tempfile::tempdir()?;
    let output =
        command.env("ZLUDA_CACHE_DIR", cache.path()).env("ZLUDA_LOG", "ptx_jit=info").output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{title} failed: {log}");
    let mut times: Vec<(f64, &str)> = log.lines().filter_map(compile_time).collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = times.get(times.len() / 2).with_context(|| format!("{title} compiled nothing"))?.0;
    println!("  {title}: {} kernels, median {median:.0}", times.len());
    for (time, kernel) in times {
        println!("    {time:>7.1}  {kernel:.80}");
    }
    Ok(())
}

/// Reads `… compiled kernel NAME for GFX in N ms`.
fn compile_time(line: &str) -> Option<(f64, &str)> {
    let (kernel, rest) = line.split_once("compiled kernel ")?.1.split_once(" for ")?;
    Some((rest.rsplit_once(" in ")?.1.strip_suffix(" ms")?.parse().ok()?, kernel))
}

/// The milliseconds of the fastest of three runs.
fn fastest(command: &mut Command) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        process::output(command)?;
        Ok(best.min(start.elapsed().as_secs_f64() * 1000.0))
    })
}
