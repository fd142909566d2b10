//! What is recorded of calls, and that it survives the program.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use zluda_tests::{Run, simulated};

use crate::{Trace, call, calls_program, column, events_in, files_in, report};

#[test]
fn arguments_and_results_are_decoded() {
    for launcher in [true, false] {
        let (trace, program) = (Trace::new(), calls_program());
        let mut command = if launcher {
            trace.launched(&["--sim"], program)
        } else {
            trace.by_variables(program)
        };
        let printed = command.arg("decode").run().clean();
        let [name, memory, "7", pid] = printed.trim().split('|').collect::<Vec<_>>()[..] else {
            panic!("{printed}")
        };
        let summary = trace.report();
        let events = trace.events();
        assert_eq!((&events[0]["version"], events[0]["pid"].to_string()), (&json!(1), pid.into()));
        assert_eq!(call(&events, "cuDeviceGetName")["outputs"], json!({ "name": name }));
        assert_eq!(call(&events, "cuGetErrorName")["outputs"]["pStr"], "CUDA_ERROR_NOT_READY");
        let attribute = call(&events, "cuDeviceGetAttribute");
        assert_eq!(attribute["arguments"]["attrib"], "CU_DEVICE_ATTRIBUTE_WARP_SIZE");
        assert_eq!(
            (&attribute["outputs"]["pi"], &attribute["result"]),
            (&json!(32), &json!("CUDA_SUCCESS"))
        );
        assert_eq!(attribute["thread"].to_string(), pid);
        assert_eq!(call(&events, "cuMemAlloc_v2")["outputs"]["dptr"], memory);

        let launch = call(&events, "cuLaunchKernel");
        let sizes = [
            "gridDimX",
            "gridDimY",
            "gridDimZ",
            "blockDimX",
            "blockDimY",
            "blockDimZ",
            "sharedMemBytes",
        ];
        assert_eq!(
            sizes.map(|it| launch["arguments"][it].as_u64().unwrap()),
            [2, 3, 4, 5, 6, 7, 8]
        );
        let looked_up = call(&events, "cuLaunchKernelEx_ptsz");
        assert_eq!(looked_up["arguments"]["config"]["gridDimX"], 9);
        assert_eq!([&launch["kernel"], &looked_up["kernel"]], ["store_seven"; 2]);
        let time = |call: &serde_json::Value, member| call[member].as_u64().unwrap();
        assert!(
            time(launch, "time_ns") + time(launch, "duration_ns") <= time(looked_up, "time_ns")
        );

        let module = trace.path().join("modules").join(launch["module"].as_str().unwrap());
        assert!(
            fs::read_to_string(module.with_extension("ptx"))
                .unwrap()
                .contains(".entry store_seven")
        );
        let diagnostics = fs::read_to_string(module.with_extension("log")).unwrap();
        assert!(
            diagnostics.starts_with("1 of 3 kernels") && diagnostics.contains("quibble"),
            "{diagnostics}"
        );
        let log = trace.log();
        assert!(
            log.contains(&format!("bytesize: 1234) = CUDA_SUCCESS {{dptr: {memory}}}")),
            "{log}"
        );
        assert!(log.contains(r#"= CUDA_SUCCESS kernel "store_seven""#), "{log}");

        // Neither the look-ups nor the kernels that were never asked for may alarm.
        assert_eq!(summary["supported"], true);
        assert_eq!([&summary["missing"], &summary["failed"], &summary["kernels"]], [&json!([]); 3]);
        assert_eq!(summary["looked_up"]["not_found"], json!(["", "cuD3D11GetDevice"]));
        assert_eq!(summary["looked_up"]["not_called"], json!(["cuTensorMapEncodeTiled"]));
        assert_eq!(summary["processes"][0]["launches"], 2);
    }
}

#[test]
fn a_kernel_that_does_not_compile_is_reported_with_its_instruction() {
    let trace = Trace::new();
    // The driver's explanation is in the trace even when it is not on stderr.
    let printed = trace
        .launched(&["--sim"], calls_program())
        .arg("broken")
        .env("ZLUDA_LOG", "off")
        .run()
        .clean();
    assert_eq!(printed, "218 1\n");
    let summary = trace.report();
    assert_eq!(column(&summary["kernels"], "kernel"), ["launched_and_broken"]);
    assert_eq!(summary["kernels"][0]["line"], 11);
    assert_eq!(
        column(&summary["failed"], "result"),
        ["CUDA_ERROR_INVALID_PTX", "CUDA_ERROR_INVALID_VALUE"]
    );
    assert!(summary["failed"][0]["messages"][0].as_str().unwrap().contains("frobnicate"));
    let text = report(&trace.path()).run().clean();
    assert!(text.contains("      frobnicate") && text.contains("lacks 1 kernel"), "{text}");
}

#[test]
fn bad_pointers_and_hostile_strings_change_nothing() {
    let trace = Trace::new();
    let plain = simulated(calls_program()).arg("odd").run().success();
    let traced = trace.by_variables(calls_program()).arg("odd").run().success();
    assert_eq!((plain.stdout, plain.stderr), (traced.stdout, traced.stderr));
    assert_eq!(call(&trace.events(), "cuModuleLoad")["arguments"]["fname"], "\x1b[2J\n\"\u{fffd}");
    assert!(!trace.log().contains('\x1b'));
}

#[test]
fn a_crash_names_the_call_in_progress() {
    let trace = Trace::new();
    let ran = trace.launched(&["--sim"], calls_program()).arg("crash").run();
    assert_eq!(ran.status.signal(), Some(libc::SIGSEGV));
    let log = trace.log();
    assert!(
        log.contains("{driverVersion: 13000}")
            && log.contains("cuDriverGetVersion(driverVersion: 0x8) ..."),
        "{log}"
    );
    let process = &trace.report()["processes"][0];
    assert_eq!(column(&process["in_progress"], "function"), ["cuDriverGetVersion"]);
    assert_eq!((&process["ending"], &process["calls"]), (&json!("abrupt"), &json!(2)));
}

#[test]
fn a_hang_is_named_while_it_lasts_and_after_a_kill() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let trace = Trace::new();
        let mut launcher = trace
            .launched(&["--sim"], calls_program())
            .arg("hang")
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let wait_for = |text: &str| {
            let has_it = || {
                trace.files("log").iter().any(|it| fs::read_to_string(it).unwrap().contains(text))
            };
            (0..6000).any(|_| {
                has_it() || {
                    thread::sleep(Duration::from_millis(20));
                    false
                }
            })
        };
        let is_named = wait_for("# cuCtxSynchronize in thread");
        // SAFETY: `kill` touches no memory, and the process is our child.
        unsafe { libc::kill(launcher.id().cast_signed(), signal) };
        assert_eq!(launcher.wait().unwrap().signal(), Some(signal));
        assert!(is_named && wait_for("was in progress when the process ended"));
        assert_eq!(
            column(&trace.report()["processes"][0]["in_progress"], "function"),
            ["cuCtxSynchronize"]
        );
    }
}

#[test]
fn each_process_has_its_own_files() {
    let trace = Trace::new();
    trace.by_variables(calls_program()).arg("family").run().clean();
    let summary = trace.report();
    assert_eq!(column(&summary["processes"], "calls"), [4, 2, 3]);
    assert_eq!(column(&summary["processes"], "ending"), ["exited", "abrupt", "exited"]);
    for file in trace.files("jsonl") {
        let events = events_in(&file);
        assert!(file.ends_with(format!("calls-{}.jsonl", events[0]["pid"])));
        assert!(
            events
                .iter()
                .filter(|it| it["function"] == "cuDriverGetVersion")
                .all(|it| it["thread"] == events[0]["pid"])
        );
    }
}

/// More than the tracer's buffer holds.
#[test]
fn no_call_of_any_thread_is_lost_or_out_of_order() {
    let trace = Trace::new();
    trace.by_variables(calls_program()).args(["many", "50000", "4"]).run().clean();
    let mut next = BTreeMap::new();
    for line in trace.log().lines().filter(|line| !line.starts_with('#')) {
        let (thread, rest) = line.split_once(" [").unwrap().1.split_once("] ").unwrap();
        let number = next.entry(thread.to_owned()).or_insert(1_000_000);
        if rest.starts_with("cuGetErrorName(") {
            assert!(rest.starts_with(&format!("cuGetErrorName(error: {number},")), "{line}");
            *number += 1;
        }
    }
    assert_eq!(Vec::from_iter(next.into_values()), [1_050_000; 4]);
}

#[test]
fn a_folder_that_cannot_be_written_costs_one_warning() {
    let trace = Trace::new();
    fs::write(trace.path(), "a file in the folder's place").unwrap();
    let mut unset = trace.by_variables(calls_program());
    unset.env_remove("ZLUDA_TRACE_DIR");
    for mut command in
        [trace.launched(&["--sim"], calls_program()), trace.by_variables(calls_program()), unset]
    {
        let ran = command.args(["many", "10"]).run().success();
        assert!(
            ran.stdout == "done\n"
                && ran.stderr.lines().count() == 1
                && ran.stderr.contains("trace"),
            "{ran:?}"
        );
    }
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_costs_one_warning_and_leaves_a_readable_trace() {
    let trace = Trace::new();
    let mut command = trace.by_variables("sh");
    let ran = command
        .args(["-c", "ulimit -f 200; exec \"$0\" many 100000"])
        .arg(calls_program())
        .run()
        .success();
    assert!(ran.stdout == "done\n" && ran.stderr.lines().count() == 1, "{ran:?}");
    assert!(ran.stderr.contains("cannot write the trace"), "{ran:?}");
    let summary = report(&trace.path()).run().success();
    assert!(
        summary.stderr.contains("cut short") && summary.stdout.contains("Process "),
        "{summary:?}"
    );
}

#[test]
fn the_launcher_keeps_the_status_and_says_when_nothing_was_traced() {
    let trace = Trace::new();
    let ran = trace.launched(&["--sim"], "sh").args(["-c", "exit 9"]).run();
    assert!(
        ran.status.code() == Some(9) && ran.stderr.contains("called no CUDA library"),
        "{ran:?}"
    );
    assert_eq!(trace.launched(&["--sim"], "./no-such-program").run().status.code(), Some(127));
    assert!(files_in(&trace.path(), "jsonl").is_empty());
}
