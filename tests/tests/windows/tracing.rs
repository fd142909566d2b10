//! `zluda.exe trace` and `report`, held to what the same program gives on Linux.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use zluda_tests::windows::{Folder, Sdk, Wine, dist, path};
use zluda_tests::{Build, Cuda, Ran, Run, zluda};

/// What a program did under the tracer.
struct Traced {
    ran: Ran,
    report: Value,
    log: String,
}

fn log_in(trace: &Path) -> String {
    let files = fs::read_dir(trace).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|it| it.extension().is_some_and(|it| it == "log"))
        .map(|it| fs::read_to_string(it).unwrap())
        .collect()
}

fn on_windows(build: Build) -> Traced {
    let (folder, wine) = (Folder::named("a program é").with_runtime(), Wine::shared());
    let (exe, trace, zluda) =
        (folder.add(build.build()), folder.path().join("a trace"), dist().join("zluda.exe"));
    let ran = wine
        .with_sdk(&Sdk::new(7), &zluda)
        .args(["trace", "-o", &path(&trace), "--", &path(exe)])
        .run();
    let report = wine.command(&zluda).args(["report", "--json", &path(&trace)]).run();
    assert!(report.status.success(), "{ran:#?} {report:#?}");
    Traced { ran, report: serde_json::from_str(&report.clean()).unwrap(), log: log_in(&trace) }
}

fn on_linux(build: Build) -> Traced {
    let trace = tempfile::tempdir().unwrap();
    let ran = zluda().args(["trace", "--sim", "-o"]).arg(trace.path()).arg(build.build()).run();
    let report = zluda().args(["report", "--json"]).arg(trace.path()).run().clean();
    Traced { ran, report: serde_json::from_str(&report).unwrap(), log: log_in(trace.path()) }
}

/// A report, less what names places in the program and what two runtimes look up.
fn findings(report: &Value) -> Value {
    let rows = |list: &Value, members: &[&str]| -> Value {
        list.as_array()
            .unwrap()
            .iter()
            .map(|row| members.iter().map(|it| row[it].clone()).collect::<Value>())
            .collect()
    };
    json!([
        report["supported"],
        rows(&report["processes"], &["target", "launches", "ending"]),
        rows(&report["processes"][0]["in_progress"], &["library", "function"]),
        rows(&report["missing"], &["library", "function", "calls"]),
        rows(&report["failed"], &["library", "function", "result", "calls"]),
        report["kernels"],
        report["problems"],
    ])
}

/// Traces `source` on both systems, and gives what happened on Windows.
fn same_on_both(source: &str, link: fn(Build) -> Build) -> Traced {
    let (windows, linux) = (
        on_windows(link(Build::windows_cuda(source))),
        on_linux(link(Build::cuda(Cuda::V12, source))),
    );
    assert_eq!(findings(&windows.report), findings(&linux.report), "{:#?}", windows.ran);
    assert_eq!(windows.ran.status.success(), linux.ran.status.success());
    windows
}

#[test]
fn the_network_runs_and_lacks_nothing() {
    let Traced { ran, report, log } =
        same_on_both("resnet/resnet.cu", |it| it.cublas(Cuda::V12).cudnn(8));
    assert_eq!(ran.clean().lines().filter(|line| line.ends_with(": ok")).count(), 3);
    assert_eq!(report["supported"], true);
    assert!(log.contains("cudnnConvolutionForward(") && log.ends_with("# the process exited\n"));
}

#[test]
fn missing_functions_are_listed_and_arguments_decoded() {
    let traced =
        same_on_both("trace/missing.cu", |it| it.cublas(Cuda::V12).cublas_lt(Cuda::V12).cudnn(9));
    assert_eq!(traced.report["missing"].as_array().unwrap().len(), 4);
    let caller = traced.report["missing"][2]["first_caller"].as_str().unwrap();
    assert!(
        caller.starts_with("missing.exe+0x")
            && caller.ends_with("through cudaImportExternalSemaphore"),
        "{caller}"
    );
    assert!(
        traced
            .log
            .contains("transa: CUBLAS_OP_T, transb: CUBLAS_OP_N, m: 1, n: 1, k: 2, alpha: 1.5,")
    );
}

#[test]
fn a_crash_leaves_a_whole_log() {
    let Traced { report, log, .. } = same_on_both("trace/crashing.cu", |it| it.driver(Cuda::V12));
    assert_eq!(report["processes"][0]["in_progress"][0]["function"], "cuDriverGetVersion");
    let by_value = format!("handle: 12{}34, Flags: 77)", "00".repeat(62));
    assert!(
        log.contains(&by_value)
            && log.contains("gridDimX: 3, gridDimY: 1, gridDimZ: 1, blockDimX: 5"),
        "{log}"
    );
}

#[test]
fn a_capture_from_windows_replays_on_linux() {
    let folder = Folder::named("captured é").with_runtime();
    let exe = folder.add(Build::windows_cuda("trace/crashing.cu").driver(Cuda::V12).build());
    let trace = folder.path().join("trace");
    let options = ["trace", "--capture", "mark", "-o", &path(&trace), "--", &path(exe)];
    Wine::shared().with_sdk(&Sdk::new(7), dist().join("zluda.exe")).args(options).run();
    let replayed = zluda().args(["replay", "--sim", "--json"]).arg(&trace).run().clean();
    let replayed: Value = serde_json::from_str(&replayed).unwrap();
    assert_eq!(
        [&replayed["calls"][0]["name"], &replayed["calls"][0]["verdict"]],
        ["_Z4markPi", "same"]
    );
}
