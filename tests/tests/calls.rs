//! `printf`, `assert`, `trap`, `malloc`, calls through pointers, and linking. Each program in
//! `programs/calls` must print what it printed on NVIDIA's driver, which is in `recorded/calls`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use zluda_tests::{
    Build, Cuda, Run, assert_as_recorded, llvm_tool, on_rocm_6, strictly_simulated, workspace,
    zluda,
};

fn program(name: &str, cuda: Cuda, flags: &[&str]) -> PathBuf {
    let build = Build::nvcc(cuda, format!("calls/{name}.cu")).driver(cuda);
    build.args(["-std=c++17", "-O2", "-arch=compute_80", "-w"]).args(flags).build()
}

fn recorded(name: &str) -> String {
    fs::read_to_string(workspace().join(format!("tests/recorded/calls/{name}.txt"))).unwrap()
}

/// Gives what the driver has logged.
#[track_caller]
fn log_of(name: &str, command: &mut Command) -> String {
    let ran = command.run();
    eprintln!("{}", ran.stderr);
    assert_as_recorded(&ran.stdout, &recorded(name), "");
    ran.success().stderr
}

#[track_caller]
fn assert_lines(log: &str, parts: &[&str]) {
    let is_right = log.lines().zip(parts).all(|(line, part)| line.contains(part));
    assert!(is_right && log.lines().count() == parts.len(), "{log}");
}

/// Each program, and a part of each line that it makes the driver log.
const PROGRAMS: [(&str, &[&str]); 4] = [
    ("print", &["raise cudaLimitPrintfFifoSize"]),
    ("faults", &[]),
    ("heap", &[]),
    (
        "pointers",
        &["has called through a pointer", "raise cudaLimitStackSize", "raise cudaLimitStackSize"],
    ),
];

fn behaves_as_on_nvidias((name, log): (&str, &[&str]), cuda: Cuda, flags: &[&str]) {
    assert_lines(&log_of(name, &mut strictly_simulated(program(name, cuda, flags))), log);
}

#[test]
fn printf() {
    behaves_as_on_nvidias(PROGRAMS[0], Cuda::V13, &[]);
}

#[test]
fn assert_and_trap() {
    behaves_as_on_nvidias(PROGRAMS[1], Cuda::V13, &[]);
}

/// There `trap` is in a function of its own.
#[test]
fn assert_and_trap_in_a_debug_build() {
    behaves_as_on_nvidias(PROGRAMS[1], Cuda::V12, &["-G"]);
}

#[test]
fn a_trap_ends_the_waits_in_a_callee() {
    let output = strictly_simulated(program("callee_waits", Cuda::V13, &[])).run().clean();
    assert_eq!(output, "# the_launch_ends\nfinished -> cudaErrorLaunchFailure\n");
}

#[test]
fn malloc_and_free() {
    behaves_as_on_nvidias(PROGRAMS[2], Cuda::V13, &[]);
}

#[test]
fn pointers_and_the_stack() {
    behaves_as_on_nvidias(PROGRAMS[3], Cuda::V13, &[]);
}

#[test]
#[ignore = "slow"]
fn all_behave_the_same_from_cuda_12_in_a_debug_build_and_on_rocm_6() {
    for it @ (name, log) in PROGRAMS {
        behaves_as_on_nvidias(it, Cuda::V12, &["-G"]);
        if name != "pointers" {
            assert_lines(&log_of(name, &mut on_rocm_6(program(name, Cuda::V12, &[]))), log);
        }
    }
}

/// It gives a thread at most 16 KiB.
#[test]
#[ignore = "slow"]
fn on_rocm_6_only_the_deep_recursion_differs_and_it_fails_cleanly() {
    let ours = on_rocm_6(program("pointers", Cuda::V12, &[])).run().success().stdout;
    let nvidias = recorded("pointers");
    assert_eq!(ours.lines().count(), nvidias.lines().count(), "{ours}");
    for (ours, nvidias) in ours.split("# ").zip(nvidias.split("# ")) {
        if nvidias.starts_with("recursion_within") {
            assert!(ours.contains("finished -> cudaErrorIllegalAddress"), "{ours}");
        } else {
            assert_eq!(ours, nvidias);
        }
    }
}

#[test]
fn calls_without_the_abi() {
    let program = Build::host("calls/without_abi.cpp").driver(Cuda::V13).build();
    assert_eq!(strictly_simulated(program).run().clean(), "# wrong_threads\n");
}

#[test]
fn the_linker() {
    let (parts, cuda) = (tempfile::tempdir().unwrap(), Cuda::V13);
    let part = |flags: &[&str]| Build::nvcc(cuda, "calls/part.cu").args(flags).build();
    for (name, file) in [
        ("part.o", part(&["-arch=compute_75", "-dc"])),
        ("part.fatbin", part(&["-arch=compute_75", "-rdc=true", "-fatbin"])),
        ("libcudadevrt.a", cuda.lib().join("libcudadevrt.a")),
    ] {
        symlink(file, parts.path().join(name)).unwrap();
    }
    Command::new("ar").args(["rcs", "libpart.a", "part.o"]).current_dir(&parts).run().success();
    let mut command = strictly_simulated(Build::host("calls/link.cpp").driver(cuda).build());
    let log = log_of("link", command.env("PARTS", parts.path()));
    for message in [
        "`scale` is defined both in first.ptx and in second.ptx",
        "no unit defines what is used as `scale` in main.ptx",
        "--> unit.ptx:4:24",
        "`absent` is `.extern` and nothing defines it",
    ] {
        assert!(log.contains(message), "{log}");
    }
}

fn two_units(cuda: Cuda) -> PathBuf {
    let unit = || Build::nvcc(cuda, "calls/units.cu").args(["-rdc=true", "-arch=sm_75"]);
    let other = unit().args(["-c", "-DOTHER_UNIT"]).build();
    // nvcc goes by the extension.
    let _ = symlink(&other, other.with_extension("o"));
    unit().arg(other.with_extension("o")).build()
}

#[test]
fn separate_compilation() {
    for cuda in Cuda::ALL {
        let program = two_units(cuda);
        assert_eq!(log_of("units", &mut strictly_simulated(&program)), "", "{cuda:?}");
        zluda().arg("check").arg(program).run().success();
    }
}

/// Captures every launch of `program`, and gives the verdict of each one's replay.
fn verdicts(program: &Path) -> Vec<String> {
    let trace = tempfile::tempdir().unwrap();
    let mut capture = zluda();
    capture.args(["trace", "--sim", "--capture", "*", "-o"]).arg(trace.path());
    log_of("units", capture.arg("--").arg(program));
    // A report's lines are those of the linked text, so that must be what is saved.
    let saved = fs::read_dir(trace.path().join("modules")).unwrap().map(|it| it.unwrap().path());
    let mut texts = saved.filter(|it| it.extension().unwrap() == "ptx").map(fs::read_to_string);
    assert!(texts.any(|text| text.unwrap().contains("// Unit 2: ")));
    let replayed = zluda().args(["replay", "--sim", "--json"]).arg(trace.path()).run().success();
    let report: Value = serde_json::from_str(&replayed.stdout).unwrap();
    let calls = report["calls"].as_array().unwrap().iter();
    calls.map(|call| call["verdict"].as_str().unwrap().to_owned()).collect()
}

/// The third kernel calls through a pointer, and the fourth prints.
#[test]
fn kernels_of_several_units_are_captured() {
    assert_eq!(verdicts(&two_units(Cuda::V12)), ["same", "same", "unreplayable", "same"]);
}

/// What llama.cpp has in thousands of kernels.
#[test]
fn literal_messages_cost_a_kernel_no_stack_and_no_flat_access() {
    let ptx = Build::nvcc(Cuda::V12, "calls/cold.cu").args(["-ptx", "-arch=sm_80"]).build();
    let object = tempfile::NamedTempFile::new().unwrap();
    for gpu in ["gfx1010", "gfx1030", "gfx1101", "gfx1201"] {
        zluda().args(["compile", "--arch", gpu, "-o"]).arg(object.path()).arg(&ptx).run().clean();
        let code =
            Command::new(llvm_tool("llvm-objdump")).arg("-d").arg(object.path()).run().clean();
        assert!(code.contains("global_atomic_add"), "{code}");
        for unwanted in ["scratch_", "buffer_store", "buffer_load", "flat_"] {
            assert!(!code.contains(unwanted), "{unwanted} for {gpu}:\n{code}");
        }
    }
}
