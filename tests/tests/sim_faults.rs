//! What fails on a Radeon fails on the simulator: HIP gives its error, and one line says why.

use zluda_tests::{Build, Run, simulated};

/// Runs a case, and checks HIP's error and that the report has each of `parts`. In those, `ADDRESS`
/// stands for the address that the program expects.
fn expect_fault(case: &str, error: &str, parts: &[&str]) {
    let mut command = simulated(Build::hip("sim/faults.hip").build());
    let ran = command.arg(case).env("ZLUDA_SIM_GPU", "gfx1101,gfx1101").run().success();
    let words: Vec<_> = ran.stdout.split_whitespace().collect();
    let [.., address, given] = words[..] else { panic!("{ran:#?}") };
    assert_eq!(given, error, "{ran:#?}");

    let reports: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with("zluda:")).collect();
    let [report] = reports[..] else { panic!("not one report: {ran:#?}") };
    for part in parts.iter().map(|part| part.replace("ADDRESS", address)) {
        assert!(report.contains(&part), "no `{part}` in: {report}");
    }
}

fn expect_bad_store(case: &str) {
    let parts = ["kernel store:", "write of 4 bytes at ADDRESS", "global_store_b32"];
    expect_fault(case, "hipErrorIllegalAddress", &parts);
}

#[test]
fn a_store_past_the_end() {
    expect_bad_store("past_the_end");
}

#[test]
fn a_load_before_the_start() {
    let parts = ["kernel load:", "read of 4 bytes at ADDRESS", "global_load_b32"];
    expect_fault("before_the_start", "hipErrorIllegalAddress", &parts);
}

#[test]
fn a_store_after_free() {
    expect_bad_store("after_free");
}

#[test]
fn a_store_to_pageable_host_memory() {
    expect_bad_store("pageable_host_memory");
}

#[test]
fn a_store_to_a_read_only_mapping() {
    expect_bad_store("read_only_mapping");
}

#[test]
fn a_store_to_another_gpu_without_peer_access() {
    expect_bad_store("another_gpus_memory");
}

#[test]
fn a_store_beyond_the_lds() {
    expect_fault(
        "beyond_lds",
        "hipErrorIllegalAddress",
        &["kernel overrun_lds:", "LDS", "ADDRESS"],
    );
}

#[test]
fn a_trap() {
    expect_fault("trap_instruction", "hipErrorLaunchFailure", &["kernel trap:", "s_trap"]);
}

#[test]
fn an_unknown_opcode() {
    let parts = ["kernel illegal:", "illegal instruction", "bfff0000"];
    expect_fault("unknown_opcode", "hipErrorLaunchFailure", &parts);
}
