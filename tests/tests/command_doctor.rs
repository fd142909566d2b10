//! `zluda doctor`, on a fit machine and on broken ones.

use std::process::Command;

use serde_json::{Value, json};
use zluda_tests::{Build, Run, dist, lacking, launched, on_rocm_6, scratch, simulated, zluda};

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
            [
                "files",
                "worker",
                "cache",
                "shadows",
                "hip",
                "rocblas",
                "miopen",
                "gpu",
                "tensile",
                "kernel",
                "gemm",
                "convolution"
            ]
        );
        for (index, version) in [(4, "version 7.2"), (5, "version 5.2."), (6, "version 3.")] {
            assert!(report["checks"][index]["detail"].to_string().contains(version), "{report:#}");
        }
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
    assert_eq!(
        faults(&report)[..4],
        ["cache warning", "gpu failed", "tensile skipped", "kernel skipped"]
    );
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
    let report = report(doctor.env("ZLUDA_SIM_GPU", "gfx1101"));
    assert_eq!(
        faults(&report)[..4],
        ["files failed", "worker failed", "hip failed", "rocblas skipped"]
    );
    assert!(report.to_string().contains("SIGKILL"), "{report:#}");
}

#[test]
fn every_simulated_gpu_is_fit_and_the_one_without_rocblass_kernels_is_named() {
    let report = report(zluda().args(["doctor", "--sim=gfx1036,gfx1030,gfx1101,gfx1201"]));
    assert_eq!(faults(&report), ["tensile warning"], "{report:#}");
    let text = report.to_string();
    assert!(
        text.contains("no kernels for gfx1036 in") && text.matches("on 4 GPUs").count() == 3,
        "{report:#}"
    );
}

#[test]
fn missing_libraries_warn_and_our_own_kernels_stand_in() {
    let doctor =
        |mut command: Command| report(command.arg("doctor").env("ZLUDA_SIM_GPU", "gfx1101"));
    let on_6 = doctor(on_rocm_6(dist().join("zluda")));
    assert_eq!(faults(&on_6), ["rocblas warning", "miopen warning", "tensile skipped"], "{on_6:#}");
    assert!(on_6.to_string().contains("version 6.3"), "{on_6:#}");
    let mut command = simulated(dist().join("zluda"));
    let _rocm = lacking(&mut command, "MIOpen");
    assert_eq!(faults(&doctor(command)), ["miopen warning"]);
}

#[test]
fn a_library_that_would_come_before_ours_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let decoy = folder.path().join("libcudnn.so.8");
    Command::new("gcc").args(["-shared", "-xc", "/dev/null", "-o"]).arg(&decoy).run().clean();
    let shadows = |variable: &str, paths: &[&std::path::Path]| {
        let value = std::env::join_paths(paths).unwrap();
        // With the GPU hidden, the probe ends early.
        let mut doctor = zluda();
        doctor.args(["doctor", "--sim"]).env(variable, value).env("HIP_VISIBLE_DEVICES", "7");
        report(&mut doctor)["checks"][3].to_string()
    };
    let listed = shadows("LD_LIBRARY_PATH", &[folder.path(), &dist()]);
    assert!(listed.contains("warning") && listed.contains(decoy.to_str().unwrap()), "{listed}");
    assert!(shadows("LD_LIBRARY_PATH", &[&dist(), folder.path()]).contains("\"ok\""));
    assert!(shadows("LD_PRELOAD", &[&decoy]).contains("take it out of LD_PRELOAD"));
}

/// A library that computes wrongly: rocBLAS with its product replaced by one that does nothing.
#[test]
fn a_wrong_product_fails_with_the_way_around_it() {
    let idle = Build::host("command/idle_rocblas.cpp")
        .args(["-shared", "-fPIC", "-Wl,--no-as-needed"])
        .rocm();
    let mut command = simulated(dist().join("zluda"));
    let rocm = lacking(&mut command, "librocblas.so");
    std::fs::copy(idle.build(), rocm.path().join("librocblas.so.5")).unwrap();
    command
        .env("ZLUDA_SIM_GPU", "gfx1101")
        .env("ROCBLAS_TENSILE_LIBPATH", dist().join("sim/rocm/lib/rocblas/5/library"));
    let report = report(command.arg("doctor"));
    assert!(faults(&report).contains(&"gemm failed".into()), "{report:#}");
    assert!(
        ["wrong answer", "ZLUDA_ROUTE=own"].iter().all(|it| report.to_string().contains(it)),
        "{report:#}"
    );
}

#[test]
fn a_copy_without_its_rocm_names_the_command_that_installs_it() {
    let folder = tempfile::tempdir_in(scratch("command")).unwrap();
    Command::new("cp").arg("-al").arg(dist()).arg(folder.path()).run().clean();
    let copy = folder.path().join(dist().file_name().unwrap());
    std::fs::remove_file(copy.join("sim/rocm")).unwrap();
    let mut doctor = Command::new(copy.join("zluda"));
    doctor
        .args(["doctor", "--sim", "--full"])
        .env("ZLUDA_TOOLS_DIR", folder.path())
        .env("ZLUDA_CACHE_DIR", folder.path());
    let report = report(doctor.current_dir(&folder));
    assert_eq!(faults(&report)[0], "simulator failed");
    assert!(report.to_string().contains(&format!("{}/zluda setup", copy.display())), "{report:#}");
    assert_eq!(faults(&report).last().unwrap(), "conformance skipped");
    assert!(folder.path().join("zluda-report.json").is_file());
}

#[test]
#[ignore = "slow"]
fn the_full_report_has_every_case() {
    let folder = tempfile::tempdir().unwrap();
    let printed = report(zluda().args(["doctor", "--sim", "--full"]).current_dir(&folder));
    let written = std::fs::read(folder.path().join("zluda-report.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), printed);
    assert_eq!(faults(&printed), [""; 0], "{printed:#}");
    assert_eq!(printed["cases"].as_array().unwrap().len(), zluda_conformance::CASES.len());
}
