//! What our libraries cost the host: instructions for each call, and a warm program's time and memory.

use std::path::Path;

use anyhow::{Result, ensure};
use zluda_tests::{Build, calls, launched};

use super::figures;
use crate::{demo, process};

pub fn run() -> Result<()> {
    let (ours, direct) = (calls::through_us(), calls::direct());
    let [ours, direct] = [ours, direct].map(|mut it| figures(&process::output(&mut it)?));
    let forced = figures(&process::output(calls::through_us().env("ZLUDA_ROUTE", "miopen"))?)?;
    let (mut ours, mut direct) = (ours?, direct?);
    ours.extend(forced.last().map(|it| ("  on MIOpen".to_owned(), it.1.clone())));
    direct.extend(direct.last().cloned());
    println!("\nHost instructions for each call, but for the simulator's");
    println!(
        "  {:<14}{:>9}{:>9}{:>7}{:>12}{:>13}",
        "", "direct", "ours", "ratio", "in our code", "allocations"
    );
    for ((name, ours), (_, direct)) in ours.iter().zip(&direct) {
        println!(
            "  {name:<14}{:>9}{:>9}{:>7.2}{:>12}{:>13}",
            direct[0],
            ours[0],
            ours[0] / direct[0],
            ours[1],
            ours[2]
        );
    }
    Ok(())
}

pub fn warm() -> Result<()> {
    let folder = tempfile::tempdir()?;
    match crate::test::katago()? {
        Some(katago) => profile(
            "KataGo's runtinynntests",
            &katago,
            &["runtinynntests", ".", "1.0"],
            folder.path(),
        ),
        None => profile(
            "the residual network; KATAGO=path measures that",
            &demo::residual_network()?,
            &[],
            folder.path(),
        ),
    }
}

fn profile(title: &str, program: &Path, arguments: &[&str], folder: &Path) -> Result<()> {
    const RUNS: usize = 5;
    let profiler = Build::host("bench/profiler.cpp").args(["-shared", "-fPIC"]).try_build()?;
    let (report, mut workers) = (folder.join("profile"), 0);
    for run in 0..=RUNS {
        let mut command = launched(program);
        command.args(arguments).current_dir(folder).env("ZLUDA_CACHE_DIR", folder.join("cache"));
        if run > 0 {
            command
                .env("LD_PRELOAD", &profiler)
                .env("PROFILE", &report)
                .env("ZLUDA_LOG", "ptx_jit=debug");
        }
        let output = command.output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{title} failed: {log}");
        workers += log.matches("zluda_worker as process").count();
    }
    let runs = figures(&std::fs::read_to_string(report)?)?;
    let sum = |index: usize| runs.iter().map(|it| it.1[index]).sum::<f64>();
    let megabytes = |index| sum(index) / runs.len() as f64 / 1e6;
    println!("\n{RUNS} runs with a warm cache of {title}");
    println!(
        "  {:>6.1}  percent of the CPU time is in our libraries, of {} samples outside the simulator",
        100.0 * sum(0) / sum(1),
        sum(1)
    );
    println!(
        "  {:>6.1}  MB of them are resident, and {:.1} more is the peak of their heap",
        megabytes(2),
        megabytes(3)
    );
    println!("  {workers:>6}  workers are started");
    Ok(())
}
