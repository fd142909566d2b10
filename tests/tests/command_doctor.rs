//! `zluda doctor`, on a fit machine and on broken ones.

use std::process::Command;

use serde_json::{Value, json};
use zluda_tests::{Build, Run, dist, launched, scratch, zluda};

/// The report, which must agree with the exit status and give a fix for all that is wrong.
fn report(doctor: &mut Command) -> Value {
    let ran = doctor.arg("--json").run();
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    assert_eq!((&report["version"], &report["ok"]), (&json!(1), &json!(ran.status.success())));
    for check in report["checks"].as_array().unwrap() {
        let wrong = check["status"] == "failed" || check["status"] == "warning";
        assert_eq!(check["fix"].is_string(), wrong, "{check}");
    }
    report
}

/// Each check that is not `ok`, as `name status`.
fn faults(report: &Value) -> Vec<String> {
    let checks = report["checks"].as_array().unwrap().iter().filter(|it| it["status"] != "ok");
    checks.map(|it| format!("{} {}", it["name"], it["status"]).replace('"', "")).collect()
}

#[test]
fn the_simulator_is_fit_by_either_way_in() {
    let direct = report(zluda().args(["doctor", "--sim"]));
    let nested = report(launched(dist().join("zluda")).arg("doctor"));
    for report in [direct, nested] {
        assert_eq!(faults(&report), [""; 0], "{report:#}");
        let names: Vec<_> =
            report["checks"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
        assert_eq!(
            names,
            ["files", "worker", "cache", "hip", "rocblas", "miopen", "gpu", "kernel"]
        );
        assert_eq!(
            (&report["gpus"][0]["gfx"], &report["gpus"][0]["wave_size"]),
            (&json!("gfx1101"), &json!(32))
        );
    }
    assert!(
        zluda().args(["doctor", "--sim"]).run().clean().ends_with("can run CUDA programs here.\n")
    );
}

#[test]
fn a_hidden_gpu_fails_and_an_unwritable_cache_warns() {
    let mut doctor = zluda();
    doctor
        .args(["doctor", "--sim"])
        .env("HIP_VISIBLE_DEVICES", "7")
        .env("ZLUDA_CACHE_DIR", "/dev/null/cache");
    let report = report(&mut doctor);
    assert_eq!(faults(&report), ["cache warning", "gpu failed", "kernel skipped"]);
    assert!(report.to_string().contains("unset HIP_VISIBLE_DEVICES"));
}

#[test]
fn a_lone_command_and_a_crashing_rocm_are_reported() {
    let folder = tempfile::tempdir_in(scratch("command")).unwrap();
    let crashing = Build::host("command/crashing.cpp").args(["-shared", "-fPIC"]).build();
    std::fs::create_dir(folder.path().join("lib")).unwrap();
    std::fs::copy(crashing, folder.path().join("lib/libamdhip64.so.7")).unwrap();
    Command::new("cp").arg(dist().join("zluda")).arg(folder.path()).run().clean();

    let mut doctor = Command::new(folder.path().join("zluda"));
    doctor.arg("doctor").env("ROCM_PATH", folder.path()).env("ZLUDA_CACHE_DIR", folder.path());
    let report = report(&mut doctor);
    assert_eq!(
        faults(&report)[..4],
        ["files failed", "worker failed", "hip failed", "rocblas skipped"]
    );
    assert!(report.to_string().contains("SIGKILL"), "{report:#}");
}
