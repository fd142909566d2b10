//! `zluda report` on stored traces, sound and not.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use zluda_tests::{Ran, Run, workspace};

use crate::{Trace, column, events_in, files_in, report};

/// `trace/calls.cpp broken`, as the first release of the format recorded it.
fn fixture() -> PathBuf {
    workspace().join("tests/trace/version-1")
}

fn fixture_text() -> String {
    fs::read_to_string(&files_in(&fixture(), "jsonl")[0]).unwrap()
}

fn report_on(text: impl AsRef<[u8]>) -> Ran {
    let trace = Trace::new();
    fs::create_dir_all(trace.path().join("modules")).unwrap();
    for image in files_in(&fixture().join("modules"), "image") {
        fs::copy(&image, trace.path().join("modules").join(image.file_name().unwrap())).unwrap();
    }
    fs::write(trace.path().join("one.jsonl"), text).unwrap();
    report(&trace.path()).run()
}

#[test]
fn version_1_opens_whole() {
    let summary: Value =
        serde_json::from_str(&report(&fixture()).arg("--json").run().clean()).unwrap();
    assert_eq!(
        (&summary["processes"][0]["calls"], &summary["processes"][0]["ending"]),
        (&json!(6), &json!("exited"))
    );
    assert_eq!(column(&summary["failed"], "function"), ["cuModuleGetFunction", "cuMemFree_v2"]);
    assert_eq!(column(&summary["kernels"], "line"), [11]);
}

/// `trace/missing.cu` on an H100 with cuBLAS 13 and cuDNN 9, less its look-ups, attribute queries
/// and NVIDIA's modules. The libraries there make many calls of their own that our driver lacks.
#[test]
fn a_trace_from_nvidia_hardware_tells_what_the_program_would_need() {
    let printed = report(&workspace().join("tests/trace/h100")).arg("--json").run().clean();
    let summary: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(column(&summary["missing"], "function"), crate::programs::MISSING);
    assert_eq!([&summary["failed"], &summary["kernels"]], [&json!([]); 2]);
}

#[test]
fn a_trace_that_went_through_an_editor_reads_the_same() {
    let edited = format!("\u{feff}{}\r\n", fixture_text().replace('\n', "\r\n"));
    assert_eq!(report_on(edited).clean(), report_on(fixture_text()).clean());
}

#[test]
fn what_is_left_of_a_damaged_trace_is_reported() {
    let text = fixture_text();
    let cut = report_on(&text[..text.find("cuMemFree_v2").unwrap()]).success();
    assert!(
        cut.stderr.contains("one.jsonl is cut short in line") && cut.stdout.contains("5 calls"),
        "{cut:?}"
    );
    let edited = report_on(text.replacen(r#""event":"call""#, r#""event":"Call""#, 1)).success();
    assert!(edited.stderr.contains("has 5 of its 6 calls"), "{edited:?}");
    let damaged = report_on(text.replacen(r#""id":1,"#, "\0\0\0", 1)).success();
    assert!(
        damaged.stderr.contains("is damaged in line 3") && damaged.stdout.contains("frobnicate"),
        "{damaged:?}"
    );
}

/// The damage must not pass for a fault in the program's code.
#[test]
fn a_module_that_is_cut_short_is_named() {
    let (trace, image) = (Trace::new(), files_in(&fixture().join("modules"), "image").remove(0));
    fs::create_dir_all(trace.path().join("modules")).unwrap();
    let copy = trace.path().join("modules").join(image.file_name().unwrap());
    fs::write(copy, &fs::read(image).unwrap()[..100]).unwrap();
    fs::write(trace.path().join("one.jsonl"), fixture_text()).unwrap();
    let ran = report(&trace.path()).run().success();
    assert!(ran.stderr.contains(".image is cut short") && !ran.stdout.contains(".ptx:"), "{ran:?}");
}

#[test]
fn what_is_no_trace_is_named() {
    let newer = fixture_text().replacen(r#""version":1"#, r#""version":99"#, 1);
    for (text, cause) in [
        ("", "empty"),
        ("{\"a\":1}\n", "not a ZLUDA trace"),
        ("{\"eve", "cut short"),
        (&newer, "version 99"),
    ] {
        let ran = report_on(text);
        assert!(ran.status.code() == Some(2) && ran.stderr.contains(cause), "{ran:?}");
    }
    let trace = Trace::new();
    assert!(report(&trace.path()).run().stderr.contains("cannot read"));
    assert!(report(trace.0.path()).run().stderr.contains("has no trace in it"));
}

#[test]
fn a_trace_cannot_lead_out_of_its_folder_or_act_on_the_terminal() {
    let image = files_in(&fixture().join("modules"), "image").remove(0);
    let name = image.file_stem().unwrap().to_str().unwrap();
    let outside =
        report_on(fixture_text().replace(name, image.with_extension("").to_str().unwrap()))
            .success();
    assert!(
        outside.stderr.contains("names no module") && !outside.stdout.contains(".ptx:11"),
        "{outside:?}"
    );

    let trace = Trace::new();
    fs::create_dir_all(trace.path().join("modules")).unwrap();
    symlink(&image, trace.path().join(format!("modules/{name}.image"))).unwrap();
    let hostile = fixture_text()
        .replace("cuMemFree_v2", r"\u001b]0;x\u0007\nNothing\u009b")
        .replace("calls+", r"\u202e");
    fs::write(trace.path().join("\x1b[2J.jsonl"), hostile).unwrap();
    for options in [&[][..], &["--json"]] {
        let ran = report(&trace.path()).args(options).run().success();
        assert!(ran.stderr.contains("is a link"), "{ran:?}");
        let all = ran.stdout + &ran.stderr;
        assert!(
            !all.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']) && !all.contains("\nNothing"),
            "{all}"
        );
    }
}

#[test]
fn the_timeline_has_a_slice_for_each_call() {
    let trace = Trace::new();
    report(&fixture()).arg("--timeline").arg(trace.path()).run().clean();
    let timeline: Value = serde_json::from_slice(&fs::read(trace.path()).unwrap()).unwrap();
    let slices: Vec<_> =
        timeline["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X").collect();
    let events = events_in(&files_in(&fixture(), "jsonl")[0]);
    let calls: Vec<_> = events.iter().filter(|it| it["event"] == "call").collect();
    assert_eq!((slices.len(), calls.len()), (6, 6));
    for (slice, call) in slices.into_iter().zip(calls) {
        let nanoseconds = |member| (slice[member].as_f64().unwrap() * 1000.0).round() as u64;
        assert_eq!(
            [nanoseconds("ts"), nanoseconds("dur")].map(Value::from).each_ref(),
            [&call["time_ns"], &call["duration_ns"]]
        );
        assert_eq!([&slice["name"], &slice["tid"]], [&call["function"], &call["thread"]]);
    }
}
