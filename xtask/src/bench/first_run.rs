//! What compiling costs a program that runs for the first time.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use zluda_tests::{Build, Cuda, gpu, launched, suite, zluda};

use crate::process;

const LARGE_BYTES: usize = 50_000_000;

pub fn run() -> Result<()> {
    let (ptx, folder) = (suite::ptx().try_build()?, tempfile::tempdir()?);
    whole_suite(&ptx, folder.path())?;
    one_kernel(&fs::read_to_string(ptx)?, folder.path())
}

fn least(runs: usize, mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..runs).try_fold(f64::INFINITY, |best, _| Ok(best.min(measure()?)))
}

/// The seconds of CPU time that a command and its children take, and those that pass.
fn seconds(command: &mut Command) -> Result<[f64; 2]> {
    let used = || {
        // SAFETY: `rusage` is plain data, which the call fills.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
            .sum::<f64>()
    };
    let (before, start) = (used(), Instant::now());
    process::output(command)?;
    Ok([used() - before, start.elapsed().as_secs_f64()])
}

fn whole_suite(ptx: &Path, folder: &Path) -> Result<()> {
    let (out, mut passed) = (folder.join("out"), f64::INFINITY);
    let ours = least(3, || {
        let cache = tempfile::tempdir()?;
        let [used, wall] = seconds(
            zluda()
                .env("ZLUDA_CACHE_DIR", cache.path())
                .args(["precompile", "--arch", &gpu()])
                .arg(ptx),
        )?;
        passed = passed.min(wall);
        Ok(used)
    })?;
    let clang =
        |source| least(3, || Ok(seconds(suite::device_code_of(source).arg("-o").arg(&out))?[0]));
    let (clang, headers) = (clang("kernels.h")?, clang("portable.h")?);
    let ptxas = least(3, || {
        Ok(seconds(
            Command::new(Cuda::V13.program("ptxas")).args(["-arch=sm_86", "-o"]).arg(&out).arg(ptx),
        )?[0])
    })?;
    println!("\nCompiling the suite's kernels: seconds of CPU time, and their multiple of clang's");
    for (name, time) in [
        ("clang -O3 for HIP", clang),
        ("  of which HIP's headers", headers),
        ("NVIDIA's ptxas", ptxas),
        ("zluda precompile", ours),
    ] {
        println!("  {name:<26}{time:>6.2}{:>6.2}", time / clang);
    }
    println!("  {:<26}{:>6.2}", "  cores that it kept busy", ours / passed);
    Ok(())
}

fn one_kernel(ptx: &str, folder: &Path) -> Result<()> {
    const ENTRY: &str = ".visible .entry ";
    let (header, kernels) = ptx.split_at(ptx.find(ENTRY).context("the suite has no kernel")?);
    let own =
        kernels.split(ENTRY).find(|it| it.starts_with("saxpy(")).context("there is no saxpy")?;
    let mut text = ptx.to_owned();
    for copy in 0..LARGE_BYTES / kernels.len() {
        text += &kernels.replace(ENTRY, &format!("{ENTRY}copy{copy}_"));
    }
    let (alone, large) = (folder.join("alone.ptx"), folder.join("large.ptx"));
    fs::write(&alone, [header, ENTRY, own].concat())?;
    fs::write(&large, &text)?;

    let parse: f64 = process::output(super::parser_command().arg(&large))?.trim().parse()?;
    let program = Build::host("bench/first_launch.cpp").driver(Cuda::V13).try_build()?;
    let first = |module: &Path| {
        least(5, || {
            let cache = tempfile::tempdir()?;
            Ok(process::output(
                launched(&program).env("ZLUDA_CACHE_DIR", cache.path()).arg(module),
            )?
            .trim()
            .parse()?)
        })
    };
    let (alone, large) = (first(&alone)?, first(&large)?);
    println!(
        "\nFrom loading a module to the end of its first launch, with an empty cache: milliseconds"
    );
    println!(
        "  {alone:>6.0}  one kernel alone\n  {parse:>6.0}  a full parse of {} MB with {} kernels",
        text.len() / 1_000_000,
        text.matches(ENTRY).count()
    );
    println!(
        "  {large:>6.0}  that kernel among those: {:.2} of twice the first and 0.3 of the second",
        large / (2.0 * alone + 0.3 * parse)
    );
    Ok(())
}
