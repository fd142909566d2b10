//! The ladder: other people's programs, unmodified and from their packages, on the simulator.
//!
//! `tests/tests/apps.rs` runs the quick rungs, and `cargo xtask apps` all of them.

mod ffmpeg;
mod hashcat;
mod ladder;
mod llama;
mod scripts;
mod suite;
mod verdict;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Ran, Run, Stats, zluda};

pub use ladder::LADDER;
pub use verdict::Verdicts;

/// A packaged program.
#[derive(Clone, Copy)]
pub struct Program {
    /// Its name and version.
    pub name: &'static str,
    files: verdict::Files,
}

/// One program with one workload.
#[derive(Clone, Copy)]
pub struct Rung {
    /// Its name as a test.
    pub name: &'static str,
    /// The program.
    pub program: Program,
    /// The workload, and what judges the answer.
    pub check: &'static str,
    /// Whether `cargo xtask test` runs it.
    pub is_quick: bool,
    /// Parts of the names of kernels that must run, as some programs fall back to the CPU.
    kernels: &'static [&'static str],
    failure: Option<KnownFailure>,
    /// Checks the answer, and says what it found.
    run: fn(&Trial) -> Result<String>,
}

#[derive(Clone, Copy)]
struct KnownFailure {
    /// What the failure must say, so that no other passes for it.
    symptom: &'static str,
    reason: &'static str,
    /// What `zluda check` must name, unless the program lacks nothing and fails by its own fault.
    foreseen: Option<&'static str>,
}

/// How a rung went, when it went as expected.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// What was found.
    Works(String),
    /// Why it fails.
    Fails(&'static str),
}

impl Rung {
    /// Runs the program. It is an error if a known failure has gone, too.
    pub fn climb(&self) -> Result<Outcome> {
        let trial = Trial { stats: Stats::new(), folder: tempfile::tempdir()? };
        let found = (self.run)(&trial).and_then(|found| {
            let ran = trial.stats.dispatches();
            let has_run = |part| ran.iter().any(|it| !it.is_hips_own() && it.kernel.contains(part));
            for &part in [""].iter().chain(self.kernels) {
                ensure!(has_run(part), "the answer is right, but no kernel `*{part}*` ran");
            }
            Ok(found)
        });
        match (found, self.failure) {
            (found, None) => found.map(Outcome::Works),
            (Ok(_), Some(_)) => bail!("it is listed as failing, but works; take it off the list"),
            (Err(error), Some(known)) if format!("{error:#}").contains(known.symptom) => {
                Ok(Outcome::Fails(known.reason))
            }
            (Err(error), Some(_)) => Err(error.context("it fails, but not in the known way")),
        }
    }
}

/// One run of a rung: a folder to work in, and the record of what the simulator executed.
struct Trial {
    stats: Stats,
    folder: TempDir,
}

impl Trial {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `program` under `zluda run --sim`.
    fn simulated(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = zluda();
        command.args(["run", "--sim", "--stats"]).arg(self.stats.path()).arg("--").arg(program);
        command.current_dir(self.folder());
        command
    }

    /// `program` under `zluda trace --sim`.
    fn traced(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = zluda();
        command.args(["trace", "--sim", "-o", "trace", "--"]).arg(program);
        command.env("ZLUDA_SIM_STATS", self.stats.path()).current_dir(self.folder());
        command
    }

    /// Whether the trace has a call that succeeded, to some form of `function`.
    fn has_called(&self, function: &str) -> Result<bool> {
        let files = fs::read_dir(self.folder().join("trace"))?.flatten();
        let text: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
        let mut calls = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(calls.any(|call| {
            call["function"].as_str().is_some_and(|name| name.starts_with(function))
                && call["result"] == "CUDA_SUCCESS"
        }))
    }

    /// `program` with nothing of ours.
    fn native(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = crate::run::isolated(program);
        command.current_dir(self.folder());
        command
    }
}

/// Runs `command`, which must succeed. An error that we log fails it too, as the program may ignore one.
fn succeeded(command: &mut Command) -> Result<Ran> {
    let ran = command.run();
    let is_right = ran.status.success() && !ran.stderr.contains("zluda: error");
    ensure!(is_right, "{}\n--- stdout\n{}--- stderr\n{}", ran.status, ran.stdout, ran.stderr);
    Ok(ran)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: Option<KnownFailure> =
        Some(KnownFailure { symptom: "no PTX", reason: "why", foreseen: None });

    fn launching(trial: &Trial, kernel: &str) -> Result<String> {
        let line = format!(r#"{{"kernel": "{kernel}", "instructions": 1}}"#);
        fs::write(trial.stats.path(), line)?;
        Ok("right".into())
    }

    fn climb(run: fn(&Trial) -> Result<String>, failure: Option<KnownFailure>) -> String {
        let rung = Rung { kernels: &["copy"], failure, run, ..LADDER[0] };
        rung.climb().map_or_else(|error| format!("error: {error}"), |it| format!("{it:?}"))
    }

    #[test]
    fn a_right_answer_counts_only_if_the_programs_kernels_ran() {
        assert_eq!(climb(|it| launching(it, "copy_rows"), None), r#"Works("right")"#);
        assert!(climb(|_| Ok("right".into()), None).contains("no kernel"));
        assert!(climb(|it| launching(it, "__amd_rocclr_copyBuffer"), None).contains("no kernel"));
        assert!(climb(|it| launching(it, "other"), None).contains("no kernel `*copy*`"));
    }

    #[test]
    fn a_known_failure_must_stay_and_stay_the_same() {
        assert_eq!(climb(|_| bail!("it has no PTX"), KNOWN), r#"Fails("why")"#);
        assert_eq!(climb(|_| bail!("it has no PTX"), None), "error: it has no PTX");
        assert!(climb(|it| launching(it, "copy"), KNOWN).starts_with("error: it is listed"));
        assert!(climb(|_| bail!("a crash"), KNOWN).starts_with("error: it fails, but not"));
    }
}
