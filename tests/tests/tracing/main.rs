//! The tracer and `zluda report`.

mod foreign;
mod programs;
mod reading;
mod recording;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use zluda_tests::{Build, Cuda, Run, dist, simulated, zluda};

/// A folder for one trace.
struct Trace(TempDir);

impl Trace {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("a trace")
    }

    /// `zluda trace OPTIONS -o FOLDER -- program`.
    fn launched(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = zluda();
        command.arg("trace").args(options).arg("-o").arg(self.path()).arg("--").arg(program);
        command
    }

    /// `program` with no launcher, and the stand-ins in place of our folder.
    fn by_variables(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = simulated(program);
        let folders = [dist().join("trace"), dist().join("sim"), dist().join("sim/rocm/lib")];
        command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
        command
            .env("ZLUDA_TRACE_TARGET", "zluda")
            .current_dir(self.0.path())
            .env("ZLUDA_TRACE_DIR", "a trace");
        command
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_in(&self.path(), extension)
    }

    /// The text log of the only process.
    fn log(&self) -> String {
        let [file] = &self.files("log")[..] else { panic!("{:?}", self.files("log")) };
        fs::read_to_string(file).unwrap()
    }

    /// The events of the only process.
    fn events(&self) -> Vec<Value> {
        let [file] = &self.files("jsonl")[..] else { panic!("{:?}", self.files("jsonl")) };
        events_in(file)
    }

    fn report(&self) -> Value {
        serde_json::from_str(&report(&self.path()).arg("--json").run().clean()).unwrap()
    }
}

fn report(folder: &Path) -> Command {
    let mut command = zluda();
    command.arg("report").arg(folder);
    command
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

fn events_in(file: &Path) -> Vec<Value> {
    fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The first call of `function`.
#[track_caller]
fn call<'a>(events: &'a [Value], function: &str) -> &'a Value {
    events.iter().find(|it| it["function"] == function).unwrap_or_else(|| panic!("no {function}"))
}

/// One member of each object in a list.
fn column<'a>(list: &'a Value, member: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|it| &it[member]).collect()
}

fn calls_program() -> PathBuf {
    Build::host("trace/calls.cpp").driver(Cuda::V12).build()
}
