//! Capture and replay: on the simulator alone, and of the H100's captures in `tests/recorded/captures`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use zluda_tests::{Build, Cuda, Ran, Run, dist, simulated, workspace, zluda};

fn kernels() -> PathBuf {
    Build::cuda(Cuda::V13, "capture/kernels.cu").driver(Cuda::V13).build()
}

fn libraries(cuda: Cuda, cudnn: u32) -> PathBuf {
    Build::nvcc(cuda, "capture/libraries.cpp").arg("-std=c++17").cublas(cuda).cudnn(cudnn).build()
}

/// The folder of a trace.
struct Trace(TempDir);

impl Trace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = zluda();
        command.args(["trace", "--sim", "-o"]).arg(self.0.path());
        command.args(options).arg("--").arg(program);
        command
    }

    /// Captures every launch of these groups, and checks that the program's output is unchanged.
    fn of_kernels(groups: &[&str]) -> Self {
        let trace = Self::new();
        let captured = trace.command(&["--capture", "*"], kernels()).args(groups).run().clean();
        assert_eq!(captured, simulated(kernels()).args(groups).run().clean());
        trace
    }

    /// A copy of a fixture, which a test may damage.
    fn fixture(name: &str) -> Self {
        let trace = Self::new();
        let to = trace.0.path().join("captures/1");
        fs::create_dir_all(&to).unwrap();
        for file in files(&workspace().join("tests/recorded/captures/version-1").join(name)) {
            fs::copy(&file, to.join(file.file_name().unwrap())).unwrap();
        }
        trace
    }

    fn files(&self) -> Vec<PathBuf> {
        files(&self.0.path().join("captures"))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.files().into_iter().find(|file| file.ends_with(name)).unwrap()
    }

    fn size(&self) -> u64 {
        self.files().iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    /// Changes the first `from` after `landmark`, in the file that has that.
    fn edit(&self, extension: &str, landmark: &str, from: &str, to: &str) {
        let candidates =
            self.files().into_iter().filter(|it| it.extension() == Some(extension.as_ref()));
        let mut texts = candidates.map(|file| (fs::read_to_string(&file).unwrap(), file));
        let (text, file) = texts.find(|(text, _)| text.contains(landmark)).expect(landmark);
        let (head, tail) = text.split_at(text.find(landmark).unwrap());
        assert!(tail.contains(from), "no {from} in {tail}");
        fs::write(file, head.to_owned() + &tail.replacen(from, to, 1)).unwrap();
    }

    fn replay(&self, options: &[&str]) -> Ran {
        zluda().arg("replay").arg(self.0.path()).arg("--sim").args(options).run()
    }

    #[track_caller]
    fn text(&self, status: i32) -> String {
        let ran = self.replay(&[]);
        assert_eq!(ran.status.code(), Some(status), "{ran:#?}");
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    fn report(&self, status: i32) -> Report {
        let ran = self.replay(&["--json"]);
        assert_eq!(ran.status.code(), Some(status), "{}{}", ran.stdout, ran.stderr);
        Report(serde_json::from_str(&ran.stdout).unwrap())
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

struct Report(Value);

impl Report {
    fn calls(&self) -> &[Value] {
        self.0["calls"].as_array().unwrap()
    }

    /// One field of every call.
    fn all(&self, field: &str) -> Vec<&str> {
        self.calls().iter().map(|call| call[field].as_str().unwrap()).collect()
    }

    fn call(&self, name: &str) -> &Value {
        self.calls().iter().find(|call| call["name"] == name).expect(name)
    }

    fn first_wrong(&self) -> &Value {
        &self.calls()[self.0["first_wrong"].as_u64().unwrap() as usize]
    }

    fn count(&self, verdicts: &[&str]) -> usize {
        self.all("verdict").iter().filter(|it| verdicts.contains(it)).count()
    }

    #[track_caller]
    fn assert_all_match(&self, count: usize) {
        assert_eq!(
            [self.count(&["same", "close"]), self.calls().len()],
            [count; 2],
            "{:#}",
            self.0
        );
    }
}

#[track_caller]
fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}

#[test]
fn every_form_of_launch_and_kind_of_memory_replays_bit_for_bit() {
    let trace = Trace::of_kernels(&["forms", "pointers", "memories", "pool", "threads"]);
    let report = trace.report(0);
    assert_eq!(report.all("verdict"), ["same"; 7 + 6 + 3 + 5 + 80]);
    assert_eq!(report.0["skipped"], json!([]));
    let calls = fs::read_to_string(trace.file("calls.jsonl")).unwrap();
    assert_has(
        &calls,
        &["cuLaunchKernelEx", r#""managed""#, r#""host""#, r#"{"variable":"weights"}"#],
    );
    assert!(calls.contains(r#""ran":75,"saved":75"#) && calls.contains(r#""ran":52,"saved":52"#));
    assert!(!calls.contains(r#""architectures":null"#));
    // Ten snapshots of a pool of 48 MiB are among these.
    assert!(trace.size() < 1 << 20, "{}", trace.size());
}

#[test]
fn a_wrong_kernel_is_found_among_thousands() {
    let trace = Trace::of_kernels(&["many"]);
    // From element 100 on, it multiplies by 0.125 and not by 0.25.
    trace.edit("ptx", ".entry halve", "0f3E800000", "0f3E000000");
    assert_has(
        trace.text(1),
        &[
            "call 1500, halve, DIFFERS\n  argument 1, read as f32: 156 wrong\n",
            "first: element 100 is 12.5, and was 25.0: off by 12.5 (8388608 ulp)\n",
            "worst: element 255 is 31.875, and was 63.75",
            "2000 calls: 1999 the same, 1 different.\nThe first that differs is call 1500, halve.\n",
        ],
    );
}

#[test]
fn the_variables_work_with_no_launcher_and_choose_by_name() {
    let (trace, mut command) = (Trace::new(), simulated("sh"));
    let path = command.get_envs().find(|it| it.0 == "LD_LIBRARY_PATH").unwrap().1.unwrap();
    let path = format!("{}:{}", dist().join("trace").display(), path.display());
    command.args(["-c", r#""$0" pointers & "$0" pointers; wait"#]).arg(kernels());
    command.env("LD_LIBRARY_PATH", path).env("ZLUDA_TRACE_DIR", trace.0.path());
    command.env("ZLUDA_CAPTURE", "WALK,^by_*").run().clean();
    let report = trace.report(0);
    assert_eq!(report.all("name"), ["by_value", "walk", "by_value", "walk"]);
    assert_eq!(report.0["processes"].as_array().unwrap().len(), 2);
}

#[test]
fn a_pattern_that_is_wrong_or_matches_nothing_is_told() {
    let run = |pattern| Trace::new().command(&["--capture", pattern], kernels()).arg("forms").run();
    assert_has(run("absent").success().stderr, &["nothing was captured", "absent"]);
    let ran = run("(");
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(2), ""));
    assert_has(ran.stderr, &["not a regular expression"]);
}

#[test]
fn library_calls_replay_in_every_version() {
    for (cuda, cudnn) in [(Cuda::V11, 8), (Cuda::V13, 9)] {
        let trace = Trace::new();
        trace
            .command(&["--capture", "gemm", "--capture", "conv"], libraries(cuda, cudnn))
            .run()
            .clean();
        assert_eq!(trace.report(0).all("verdict"), ["same"; 7]);
    }
}

#[test]
fn a_call_that_crashes_the_program_is_in_the_capture() {
    let trace = Trace::new();
    assert!(!trace.command(&["--capture", "*"], kernels()).arg("fault").run().status.success());
    let report = trace.report(1);
    assert_eq!(report.all("verdict"), ["same", "failed"]);
    assert_has(report.first_wrong(), &["kernel by_value", "too"]);
}

#[test]
fn a_pointer_that_was_not_followed_is_given_as_the_reason() {
    let report = Trace::of_kernels(&["misaligned"]).report(1);
    assert_eq!(report.all("verdict"), ["failed", "same"]);
    assert_has(report.first_wrong(), &["byte 1 of argument 0 holds 0x", "is not aligned"]);
}

#[test]
fn the_size_limit_holds_and_what_it_cost_is_listed() {
    let trace = Trace::new();
    let options = ["--capture", "*", "--capture-limit", "200K"];
    let ran = trace.command(&options, kernels()).arg("noise").run().success();
    assert_eq!(ran.stdout, simulated(kernels()).arg("noise").run().clean());
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    assert!(trace.size() <= 200 << 10);
    assert_has(
        trace.text(0),
        &[
            "by_value, 12 calls: it did not fit in the size limit of 200 KiB",
            "12 the same, 12 not captured",
        ],
    );
}

#[test]
fn a_folder_that_cannot_be_written_warns_once() {
    let expected = simulated(kernels()).arg("noise").run().clean();
    let check = |ran: Ran| {
        assert_eq!(ran.stdout, expected);
        assert_eq!(ran.stderr.matches("no more calls are captured").count(), 1, "{}", ran.stderr);
    };
    let trace = Trace::new();
    fs::write(trace.0.path().join("captures"), "").unwrap();
    check(trace.command(&["--capture", "*"], kernels()).arg("noise").run().success());

    // A full disk.
    let trace = Trace::new();
    let script = r#"mkdir "$1/captures" && ln -s /dev/full "$1/captures/used" && exec "$0" noise"#;
    let mut command = trace.command(&["--capture", "*"], "sh");
    check(command.args(["-c", script]).arg(kernels()).arg(trace.0.path()).run().success());
}

#[test]
#[ignore = "slow"]
fn a_kernel_that_waits_for_the_program_does_not_hang_it() {
    let trace = Trace::of_kernels(&["waiting"]);
    assert_has(
        trace.replay(&["--timeout", "5"]).stdout,
        &[
            "step, 5 calls: the GPU stayed busy",
            "wait_for_host, FAILED\n  it did not end within 5 s",
        ],
    );
}

#[test]
fn cupy_on_an_h100_matches_and_a_wrong_kernel_is_found() {
    let trace = Trace::fixture("cupy");
    let report = trace.report(0);
    report.assert_all_match(18);
    assert_has(&report.0["processes"], &["H100"]);
    assert_eq!(report.call("add_rows")["verdict"], "same");

    trace.edit("ptx", ".entry add_rows", "add.ftz.f32 \t%f16", "sub.ftz.f32 \t%f16");
    let report = trace.report(1);
    assert_eq!(report.count(&["differs"]), 1);
    assert_eq!(report.first_wrong()["name"], "add_rows");
    assert_eq!(report.first_wrong()["difference"]["place"], "argument 2");
}

#[test]
fn kernels_on_an_h100_match_and_the_rest_is_listed() {
    let report = Trace::fixture("kernels").report(0);
    report.assert_all_match(22);
    for call in report.calls() {
        let is_inexact =
            ["approximate", "add_atomically", "compact"].iter().any(|it| call["name"] == *it);
        assert!(is_inexact || call["verdict"] == "same", "{call}");
    }
    assert_has(&report.call("approximate")["notes"], &["ex2.approx", "sin.approx"]);
    assert_has(&report.0["skipped"], &["recording a CUDA graph", "cuGraphLaunch"]);
}

#[test]
fn an_inexact_kernel_can_still_be_found_wrong() {
    let trace = Trace::fixture("kernels");
    // It divides by 50.01 and not by 50.
    trace.edit("ptx", ".entry approximate", "0f42480000", "0f42480A3D");
    let builds = r#""architectures":{"ran":90,"saved":75},"code""#;
    trace.edit("jsonl", r#""kernel":"approximate""#, r#""code""#, builds);
    let report = trace.report(1);
    assert_has(report.first_wrong(), &["ran a build of it for sm_90, and this PTX is for sm_75"]);
    assert_eq!(report.first_wrong()["name"], "approximate");
    assert_eq!(report.count(&["differs"]), 1);
}

#[test]
fn library_calls_on_an_h100_match_and_wrong_ones_are_found() {
    let trace = Trace::fixture("libraries");
    trace.report(0).assert_all_match(7);

    // The first GEMM loses one term of 40, and the first convolution turns its filter round.
    trace.edit("jsonl", "cublasSgemm_v2", r#""k":40"#, r#""k":39"#);
    trace.edit("jsonl", "cudnnConvolutionForward", r#""mode":1"#, r#""mode":0"#);
    // So does the GEMM that may use TF32.
    trace.edit("jsonl", r#""number":3"#, r#""k":40"#, r#""k":39"#);
    let report = trace.report(1);
    let wrong: Vec<_> = report.all("verdict").into_iter().map(|it| it == "differs").collect();
    assert_eq!(wrong, [true, false, true, false, true, false, false]);
    assert_eq!(report.first_wrong()["difference"]["place"], "C");
}

#[test]
fn a_write_between_the_columns_of_the_output_is_found() {
    let trace = Trace::fixture("libraries");
    trace.edit("jsonl", "cublasSgemm_v2", r#""m":24,"n":16"#, r#""m":24,"n":15"#);
    assert_has(trace.report(1).first_wrong(), &["byte 1680 of C", "no part of the output"]);
}

#[test]
fn a_kernel_that_faults_or_does_not_compile_costs_only_itself() {
    let trace = Trace::fixture("kernels");
    trace.edit("ptx", ".entry walk", "ret;", "trap;");
    trace.edit("ptx", ".entry reverse", "ret;", "frobnicate.b32 %r1, %r1;");
    trace.edit("ptx", ".entry between", "ret;", "st.global.u32 [8], 0; ret;");
    let report = trace.report(1);
    assert_eq!(report.count(&["failed"]), 3);
    assert_eq!(report.count(&["same", "close"]), report.calls().len() - 3);
    assert_has(report.first_wrong(), &["reverse", "did not compile", "frobnicate"]);
    assert_has(report.call("between"), &["0x8"]);
    assert_has(report.call("walk"), &["LAUNCH_FAILED"]);
}

/// Whether or not we have these yet, a call either matches or is named as missing.
#[test]
fn what_needs_more_than_we_have_is_named() {
    for (name, count) in [("other-libraries", 4), ("other-kernels", 2)] {
        let report =
            Report(serde_json::from_str(&Trace::fixture(name).replay(&["--json"]).stdout).unwrap());
        assert_eq!(report.calls().len(), count);
        for call in report.calls() {
            match call["verdict"].as_str().unwrap() {
                "failed" => assert_has(&call["notes"], &["is not supported"]),
                "unreplayable" => assert_has(&call["notes"], &["texture"]),
                verdict => assert!(["same", "close"].contains(&verdict), "{call}"),
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_kernel_that_hangs_is_named_and_not_run_again() {
    let trace = Trace::fixture("kernels");
    // The first replay leaves the other kernels compiled, so that none comes near the limit.
    trace.report(0);
    trace.edit("ptx", ".entry increment", "ret;", "again: ld.volatile.u32 %r0, [%rd]; bra again;");
    let ran = trace.replay(&["--timeout", "10"]);
    assert_has(
        ran.stdout,
        &["increment, FAILED (and 3 calls of it later)\n  it did not end within 10 s", "4 failed"],
    );
}

#[test]
fn a_capture_that_is_cut_short_gives_the_cause_and_the_rest() {
    let cut = |name: &str, lost: usize| {
        let trace = Trace::fixture("libraries");
        let bytes = fs::read(trace.file(name)).unwrap();
        fs::write(trace.file(name), &bytes[..bytes.len() - lost]).unwrap();
        trace.report(2)
    };
    let report = cut("calls.jsonl", 10);
    assert_has(&report.0["problems"], &["calls.jsonl: line 15 is cut short"]);
    assert_eq!([report.count(&["same", "close"]), report.count(&["unchecked"])], [6, 1]);
    let report = cut("memory.bin", 10);
    assert_has(&report.calls()[6], &["damaged", "memory.bin: it is cut short"]);
    assert_eq!(report.count(&["same", "close"]), 6);
}

#[test]
fn what_is_no_capture_is_refused_by_its_cause() {
    assert_has(Trace::new().text(2), &["holds no captures", "--capture"]);
    let trace = Trace::fixture("libraries");
    trace.edit("jsonl", "zluda-capture", r#""version":1"#, r#""version":2"#);
    assert_has(trace.text(2), &["version 2 of the format", "No call could be compared"]);
    fs::write(trace.file("calls.jsonl"), b"\x7fELF\xff\n").unwrap();
    assert_has(trace.text(2), &["it is not a capture"]);
}

#[test]
fn a_capture_chooses_no_function_address_or_file() {
    let trace = Trace::fixture("libraries");
    trace.edit("jsonl", r#""number":1"#, "libcublas.so.13", "/tmp/libcublas.so.13");
    trace.edit("jsonl", r#""number":2"#, "cublasSgemmStridedBatched", "cublasGetVersion_v2");
    trace.edit("jsonl", r#""number":3"#, r#""n":16"#, r#""n":1600"#);
    trace.edit("jsonl", r#""number":4"#, r#""addresses":["#, r#""addresses":[1"#);
    trace.edit("jsonl", r#""number":5"#, r#""padding":[1,1]"#, r#""padding":[1,1,1]"#);
    trace.edit("jsonl", r#""number":6"#, r#""size":"#, r#""size":99999999999"#);
    assert_eq!(trace.report(2).all("verdict")[..6], ["damaged"; 6]);

    let trace = Trace::fixture("kernels");
    let (code, outside) = (trace.file("code-1.ptx"), trace.0.path().join("outside.ptx"));
    fs::rename(&code, &outside).unwrap();
    std::os::unix::fs::symlink(outside, code).unwrap();
    trace.edit("jsonl", r#""kernel":"increment""#, r#""bytes":"05""#, r#""bytes":"""#);
    assert_has(trace.text(2), &["code-1.ptx: it is not a plain file", "arguments do not fit"]);
}

#[test]
fn a_captures_strings_stay_text() {
    let trace = Trace::fixture("libraries");
    let name = r"\u001b[2J\n\u009b\u202e";
    trace.edit("jsonl", "zluda-capture", "NVIDIA", name);
    trace.edit("jsonl", r#""number":1"#, "cublasSgemm_v2", name);
    let (text, json) = (trace.text(2), trace.replay(&["--json"]).stdout);
    assert_has(&text, &[r"call 1, \u001b[2J\u000a\u009b\u202e, has a damaged capture"]);
    assert!(!(text + &json).contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert_eq!(trace.report(2).all("name")[0], "\x1b[2J\n\u{9b}\u{202e}");
}
