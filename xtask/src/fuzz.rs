//! `cargo xtask fuzz`: libFuzzer on a target of `ptx/stress`, with the stable toolchain.
//!
//! libFuzzer ends at its first finding, so it runs in rounds. They share a corpus, which stays for
//! the next call.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use zluda_tests::workspace;

use crate::process;

/// What `cargo fuzz` passes for coverage. None of it needs a nightly compiler.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
/// Naming the target keeps those flags from build scripts and macros.
const TRIPLE: &str = "x86_64-unknown-linux-gnu";
const ROUND_SECONDS: f64 = 240.0;
/// A fault that is met at once would otherwise end every round.
const FINDING_LIMIT: usize = 20;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Target {
    /// PTX text: the parser, the index and the decoders
    Ptx,
    /// Fatbins and their decompression
    Fatbin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Finding {
    Panic,
    Hang,
    RunawayMemory,
}

pub fn run(target: Target, minutes: u32) -> Result<()> {
    let (name, longest) = match target {
        Target::Ptx => ("ptx", 4096),
        Target::Fatbin => ("fatbin", 2048),
    };
    let (fuzzer, seeds) = (build(name)?, workspace().join("ptx/stress/corpus").join(name));
    let folder = workspace().join("target/fuzz").join(name);
    ["corpus", "found"].iter().try_for_each(|it| fs::create_dir_all(folder.join(it)))?;

    let (start, mut executions, mut findings) = (cpu_seconds_of_children()?, 0, Vec::new());
    let (goal, mut spent) = (f64::from(minutes) * 60.0, 0.0);
    while spent < goal && findings.len() < FINDING_LIMIT {
        let mut command = Command::new(&fuzzer);
        command.current_dir(&folder).arg("corpus").arg(&seeds);
        command.arg(format!("-dict={}", seeds.with_extension("dict").display()));
        command.arg(format!("-max_total_time={}", (goal - spent).min(ROUND_SECONDS).ceil()));
        command.arg(format!("-max_len={longest}"));
        command.args(["-timeout=120", "-rss_limit_mb=4096"]);
        command.args(["-print_final_stats=1", "-artifact_prefix=found/"]);
        let (log, finding) = round(&mut command, &folder.join("round.log"))?;
        spent = cpu_seconds_of_children()? - start;
        executions += last_number(&log, "stat::number_of_executed_units:").unwrap_or(0);
        let edges = last_number(&log, " cov:").unwrap_or(0);
        println!("{spent:.0} CPU seconds, {executions} executions, {edges} edges covered");
        if let Some(finding) = finding {
            findings.push(finding);
            let kept = folder.join(format!("found/{}.log", findings.len()));
            println!("  {finding:?}: see {}", kept.display());
            fs::write(kept, log)?;
        }
    }
    let [panics, hangs, runaways] = [Finding::Panic, Finding::Hang, Finding::RunawayMemory]
        .map(|kind| findings.iter().filter(|&&it| it == kind).count());
    println!("{name}: {panics} panics, {hangs} hangs, {runaways} with runaway memory");
    ensure!(findings.is_empty(), "fix each, and add its input to {}", seeds.display());
    Ok(())
}

fn build(name: &str) -> Result<PathBuf> {
    let (binary, target) = (format!("fuzz_{name}"), workspace().join("target/fuzz"));
    let mut cargo = process::cargo();
    cargo.args(["build", "--locked", "--profile", "fuzz", "--target", TRIPLE, "-p", "ptx-stress"]);
    cargo
        .args(["--features", "libfuzzer", "--bin", &binary, "--target-dir"])
        .arg(target.join("build"));
    process::run(cargo.env("RUSTFLAGS", COVERAGE))?;
    Ok(target.join("build").join(TRIPLE).join("fuzz").join(binary))
}

/// Runs libFuzzer once. Gives what it printed, and what it found.
fn round(command: &mut Command, log: &Path) -> Result<(String, Option<Finding>)> {
    let status = command.stderr(File::create(log)?).status().context("cannot start the fuzzer")?;
    let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    match finding(&text) {
        None if !status.success() => bail!("the fuzzer failed ({status}); see {}", log.display()),
        finding => Ok((text, finding)),
    }
}

fn finding(log: &str) -> Option<Finding> {
    Some(match log.split_once("SUMMARY: libFuzzer: ")?.1 {
        summary if summary.starts_with("timeout") => Finding::Hang,
        summary if summary.starts_with("out-of-memory") => Finding::RunawayMemory,
        _ if log.contains("runaway memory") || log.contains("memory allocation of") => {
            Finding::RunawayMemory
        }
        _ => Finding::Panic,
    })
}

fn last_number(log: &str, label: &str) -> Option<u64> {
    log.rsplit_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// `cutime` and `cstime`, which Linux counts in hundredths of a second.
fn cpu_seconds_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_told_apart() {
        let ending = |text: &str| finding(&format!("#9 NEW cov: 12 ft: 30\n{text}\n"));
        assert_eq!(ending("Done 9 runs in 1 second(s)"), None);
        assert_eq!(ending("SUMMARY: libFuzzer: deadly signal"), Some(Finding::Panic));
        assert_eq!(ending("SUMMARY: libFuzzer: timeout"), Some(Finding::Hang));
        for text in [
            "SUMMARY: libFuzzer: out-of-memory",
            "runaway memory\nSUMMARY: libFuzzer: deadly signal",
        ] {
            assert_eq!(ending(text), Some(Finding::RunawayMemory));
        }
    }
}
