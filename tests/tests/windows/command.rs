//! `install`, `uninstall`, `check`, `doctor`, `compile` and `replay` of `zluda.exe`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use zluda_tests::windows::{self, Folder, Sdk, Wine};
use zluda_tests::{Build, Cuda, Run, launched, workspace};

use crate::launcher::{bundle, owners, zluda, zluda_with};

fn json(command: &mut Command) -> Value {
    let ran = command.arg("--json").run();
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    assert_eq!(report["ok"], ran.status.success());
    report
}

/// The report on `path`, whose verdict and problems are the same on both systems.
#[track_caller]
fn check(path: &Path, verdict: &str, problems: &[&str]) -> Value {
    let on_linux = json(zluda_tests::zluda().arg("check").arg(path));
    let report = json(zluda().arg("check").arg(windows::path(path)));
    for report in [&report, &on_linux] {
        let kinds =
            Vec::from_iter(report["problems"].as_array().unwrap().iter().map(|it| &it["kind"]));
        assert!(report["verdict"] == verdict && kinds == problems, "{report:#}");
    }
    assert_eq!(report["needs_launcher"], on_linux["needs_launcher"]);
    report
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.to_string().contains(words), "no {words:?} in {text:#}");
}

#[test]
fn install_gives_the_program_ours_and_uninstall_its_own() {
    let folder = Folder::named("a program/ü棋");
    let (program, place) = (bundle(&folder), windows::path(folder.path()));
    let contents = || {
        let entries = fs::read_dir(folder.path()).unwrap().flatten();
        BTreeMap::from_iter(entries.map(|it| (it.file_name(), fs::read(it.path()).ok())))
    };
    let before = contents();
    let loaded =
        || owners(Wine::shared().command(&program).args(["imports", "plug-in", "plug-in"]));
    assert_says(&check(&program, "yes", &[])["next_step"], "zluda install");

    let blind_spots = check(folder.path(), "yes", &[])["only_a_trace"].clone();
    let said = zluda().args(["install", &place]).run().clean();
    assert!(said.contains("CUBLAS64_12.dll, cudnn64_9.dll, nvcuda.dll."), "{said}");
    assert_eq!(loaded(), "ours ours ours");
    assert_says(&check(&program, "yes", &[])["next_step"], "Start it as usual");
    assert_eq!(check(folder.path(), "yes", &[])["only_a_trace"], blind_spots);

    zluda().args(["uninstall", &windows::path(&program)]).run().clean();
    assert!(contents() == before, "{:?}", contents().keys());
    assert_eq!(loaded(), "decoy decoy decoy");
    assert!(zluda().args(["uninstall", &place]).run().clean().starts_with("Nothing"));
}

#[test]
fn a_dll_under_another_librarys_name_is_named_with_the_one_to_use() {
    let (folder, ours) = (Folder::named("program"), windows::dist());
    let program = bundle(&folder);
    folder.add(ours.join("nvcuda.dll"));
    folder.add_as(ours.join("cudnn64_9.dll"), "cudnn64_8.dll");
    assert_says(&check(&program, "partly", &["not_found"])["problems"], "not zluda_worker.dll");

    folder.add(ours.join("zluda_worker.dll"));
    folder.add_as(ours.join("nvcuda.dll"), "CUBLAS64_12.dll");
    let report = check(&program, "no", &["renamed"]);
    let doctor = json(zluda().arg("doctor").current_dir(folder.path()));
    for report in [report, doctor] {
        assert_says(&report, "CUBLAS64_12.dll is ZLUDA's DLL for the driver");
        assert_says(&report, "ZLUDA's own CUBLAS64_12.dll");
        assert!(!report.to_string().contains("cudnn64_8.dll is"), "{report:#}");
    }
}

#[test]
fn check_knows_which_runtimes_need_the_launcher_or_nvidias_driver() {
    let folder = Folder::named("program").with_runtime();
    let build = || Build::windows("windows/runtime_only.cpp").windows_runtime();
    let program = folder.add(build().build());
    let report = check(&program, "yes", &[]);
    assert_eq!(report["needs_launcher"], true);
    assert_says(&report["next_step"], "not enough");
    let with_cublas = folder.add_as(build().arg("-DCUBLAS").cublas(Cuda::V12).build(), "blas.exe");
    assert_eq!(check(&with_cublas, "yes", &[])["needs_launcher"], false);

    // NVIDIA's runtime agrees: it passes over the driver beside the program.
    folder.add(windows::dist().join("nvcuda.dll"));
    assert_eq!(Wine::shared().command(&program).run().clean().trim(), "0");
    let ran = zluda_with(&Sdk::new(7)).args(["run", "--", &windows::path(&program)]).run();
    assert_eq!(ran.clean().trim(), "13000");

    let mut bytes = fs::read(&program).unwrap();
    let at = bytes.windows(12).position(|it| it == b"cudart64_12.").unwrap();
    bytes[at + 10] = b'3';
    let folder = Folder::named("CUDA 13");
    fs::write(folder.path().join("new.exe"), bytes).unwrap();
    let report = check(&folder.path().join("new.exe"), "no", &["library"]);
    assert_says(&report["problems"], "nvcudart_hybrid64.dll, a file of NVIDIA's driver");
}

#[test]
fn the_command_does_not_take_what_it_looks_for_as_its_own() {
    check(&windows::dist().join("zluda.exe"), "yes", &[]);
}

#[test]
fn the_doctor_runs_a_kernel_or_asks_for_the_sdk() {
    let faults = |report: &Value| {
        let checks = report["checks"].as_array().unwrap().iter().filter(|it| it["status"] != "ok");
        Vec::from_iter(checks.map(|it| it["name"].as_str().unwrap().to_owned()))
    };
    let report = json(zluda_with(&Sdk::new(7)).arg("doctor"));
    assert_eq!(faults(&report), [""; 0], "{report:#}");
    assert_eq!(report["gpus"][0]["gfx"], "gfx1101");

    let report = json(zluda().arg("doctor"));
    assert_eq!(
        faults(&report),
        ["hip", "rocblas", "miopen", "gpu", "tensile", "kernel", "gemm", "convolution"]
    );
    assert_says(&report["checks"][3]["fix"], "HIP SDK");
}

#[test]
fn hip_runs_what_compile_makes() {
    let folder = Folder::named("kernels é");
    let ptx = Build::nvcc(Cuda::V12, "command/tally.cu").args(["-ptx", "-arch=compute_75"]).build();
    let code = folder.path().join("tally.hsaco");
    let mut compile = zluda();
    compile.args([
        "compile",
        &windows::path(ptx),
        "--arch",
        "gfx1101",
        "-o",
        &windows::path(&code),
    ]);
    compile.run().clean();
    let host = Build::host("command/tally_hip.cpp").rocm().build();
    assert_eq!(launched(host).arg(code).run().clean(), "92 102 122 142 21 31 51 71 ");
}

#[test]
fn captures_from_an_h100_replay_and_a_wrong_one_is_found() {
    let (trace, sdk) = (Folder::named("trace é"), Sdk::new(7));
    for (process, name) in [(1, "kernels"), (2, "libraries")] {
        let to = format!("captures/{process}");
        fs::create_dir_all(trace.path().join(&to)).unwrap();
        let fixture = workspace().join("tests/recorded/captures/version-1").join(name);
        for file in fs::read_dir(fixture).unwrap().flatten() {
            trace.add_as(file.path(), Path::new(&to).join(file.file_name()));
        }
    }
    // The first GEMM loses one term of 40.
    let calls = trace.path().join("captures/2/calls.jsonl");
    let text = fs::read_to_string(&calls).unwrap().replacen(r#""k":40"#, r#""k":39"#, 1);
    fs::write(calls, text).unwrap();

    let ran = zluda_with(&sdk).args(["replay", "--json", &windows::path(trace.path())]).run();
    assert_eq!(ran.status.code(), Some(1), "{ran:#?}");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let calls = report["calls"].as_array().unwrap();
    let wrong = calls.iter().filter(|it| it["verdict"] != "same" && it["verdict"] != "close");
    assert_eq!(Vec::from_iter(wrong.map(|it| &it["name"])), ["cublasSgemm_v2"], "{report:#}");
    assert_eq!(calls.len(), 22 + 7);
}
