//! The Driver API. `programs/driver/NAME.cpp` must print on our driver what it printed on NVIDIA's,
//! which is `recorded/driver/NAME.txt`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{Build, Cuda, Ran, Run, dist, llvm_tool, on_rocm_6, simulated, workspace};

fn program(name: &str) -> PathBuf {
    Build::host(format!("driver/{name}.cpp")).driver(Cuda::V13).build()
}

fn recorded(name: &str) -> String {
    fs::read_to_string(workspace().join(format!("tests/recorded/driver/{name}.txt"))).unwrap()
}

#[track_caller]
fn assert_as_recorded(name: &str, ran: &Ran) {
    let recorded = recorded(name);
    let lines = recorded.lines().zip(ran.stdout.lines()).enumerate();
    let differences: Vec<_> = lines
        .filter(|(_, (theirs, ours))| theirs != ours)
        .map(|(index, (theirs, ours))| {
            format!("line {}\n  NVIDIA: {theirs}\n  ours:   {ours}\n", index + 1)
        })
        .take(12)
        .collect();
    assert!(
        ran.stdout == recorded,
        "{name} differs or is cut short:\n{}{}",
        differences.concat(),
        ran.stderr
    );
}

fn behaves_as_nvidias(name: &str) -> Ran {
    let ran = simulated(program(name)).run();
    assert_as_recorded(name, &ran);
    ran
}

#[test]
fn devices() {
    behaves_as_nvidias("devices").clean();
}

#[test]
fn contexts() {
    behaves_as_nvidias("contexts").clean();
}

#[test]
fn memory() {
    behaves_as_nvidias("memory").clean();
}

#[test]
fn pools() {
    behaves_as_nvidias("pools").clean();
}

#[test]
fn streams() {
    behaves_as_nvidias("streams").clean();
}

#[test]
fn values() {
    behaves_as_nvidias("values").clean();
}

#[test]
fn modules() {
    let stderr = behaves_as_nvidias("modules").success().stderr;
    // One message for each of the three loads of the malformed text.
    let messages =
        stderr.lines().filter(|line| line.contains("malformed PTX in kernel broken at line 5"));
    assert_eq!(messages.filter(|line| line.contains("mov.u32 %r1,, 4;")).count(), 3, "{stderr}");
}

#[test]
fn all_behave_the_same_on_rocm_6() {
    for name in ["devices", "contexts", "memory", "pools", "streams", "values", "modules"] {
        assert_as_recorded(name, &on_rocm_6(program(name)).run());
    }
}

#[test]
fn calls_that_crash_nvidias_driver_give_a_status_and_what_is_missing_is_named_once() {
    let ran = simulated(program("guards")).run().success();
    assert!(ran.stdout.contains("peek(out) = 9"), "{ran:?}");
    let [function, kernel, _place, _source, _marker] = ran.stderr.lines().collect::<Vec<_>>()[..]
    else {
        panic!("{}", ran.stderr)
    };
    assert_eq!(function, "zluda: warning: cuGraphCreate is not supported");
    for part in ["unsupported PTX in kernel future at line 7", "wgmma.fence.sync.aligned"] {
        assert!(kernel.contains(part), "{kernel}");
    }
}

#[test]
fn two_gpus_keep_their_own_variables() {
    let stdout =
        simulated(program("two_gpus")).env("ZLUDA_SIM_GPU", "gfx1101,gfx1101").run().clean();
    assert_eq!(
        stdout,
        "# two_gpus\ncount = 2\ndevice 0 counts 37\ndevice 1 counts 67\npeek(counters[1]) = 37\n"
    );
}

#[test]
fn every_function_of_nvidias_driver_is_exported() {
    let mut list = Command::new(llvm_tool("llvm-nm"));
    let ours = list
        .args(["--dynamic", "--defined-only", "--just-symbol-name"])
        .arg(dist().join("libcuda.so.1"))
        .run()
        .clean();
    let (ours, theirs) = (BTreeSet::from_iter(ours.lines()), recorded("exports"));
    assert_eq!(theirs.lines().filter(|name| !ours.contains(name)).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(ours.iter().find(|name| !name.starts_with("cu")), None);
}
