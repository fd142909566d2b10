//! The simulator through the HSA interface itself: packets, the loader, bad input and statistics.

use std::fs;
use std::process::Command;

use zluda_tests::{Build, Run, Stats, dist, program_source, simulated};

fn case(name: &str) -> Command {
    let program = Build::host("sim/hsa.cpp").rocm().path_arg("-L", dist().join("sim"));
    let mut command = simulated(program.arg("-l:libhsa-runtime64.so.1").build());
    command.arg(name).arg(
        Build::code_object("sim/counted.s").args(["-mwavefrontsize64", "-Wl,-z,undefs"]).build(),
    );
    command
}

/// Runs a case, and checks that stderr has one line for each of `expected`, which contains it.
fn expect_lines(name: &str, expected: &[&str]) {
    let stderr = case(name).run().success().stderr;
    let matches = stderr.lines().zip(expected).all(|(line, part)| line.contains(part));
    assert!(matches && stderr.lines().count() == expected.len(), "{stderr}");
}

#[test]
fn barriers_wait_for_their_signals() {
    case("barriers").run().clean();
}

#[test]
fn a_handler_runs_until_it_declines() {
    case("handlers").run().clean();
}

#[test]
fn handlers_that_are_due_run_before_earlier_exit_handlers() {
    case("handlers_finish_before_exit").run().clean();
}

#[test]
fn the_runtime_starts_again_after_shutting_down() {
    case("restart").arg("1").run().clean();
}

#[test]
fn a_copy_waits_for_its_signals_and_faults_past_an_allocation() {
    expect_lines("copy_waits_and_faults", &["a copy writes 0x"]);
}

#[test]
fn bad_packets_stop_their_queue() {
    let expected = [
        "kernel counted: the workgroup cannot fit",
        "kernel counted: write of 4 bytes at 0x0 ",
        "is not the descriptor of a loaded kernel",
        "packets of type 4",
        "0x40 is not a signal",
    ];
    expect_lines("bad_packets", &expected);
}

#[test]
fn bad_code_objects_are_refused() {
    let expected = ["for another GPU", "`external`, which nothing defines", "it is damaged"];
    expect_lines("bad_code_objects", &expected);
    case("damaged_code_objects").env("ZLUDA_LOG", "off").run().clean();
}

#[test]
fn bad_arguments_give_statuses_and_a_missing_function_logs_once() {
    expect_lines("bad_arguments", &["hsa_amd_spm_acquire is not supported"]);
}

/// The fixture is worked out from `counted.s`: 3 workgroups of 100 work-items are 6 waves of 64,
/// and each executes 7 scalar instructions, and 3 vector instructions that count twice. Four access
/// memory. The fixture has the fields of the first release, and later ones follow those.
#[test]
fn processes_that_share_a_statistics_file_append_whole_lines() {
    let stats = Stats::new();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                case("dispatch").arg("200").env("ZLUDA_SIM_STATS", stats.path()).run().clean()
            });
        }
    });
    let expected = fs::read_to_string(program_source("sim/counted.v1.json")).unwrap();
    let added =
        r#","memory_instructions":24,"vector_registers":4,"waves_per_simd":16,"scratch_bytes":0}"#;
    let (expected, written) =
        (expected.replace('}', added), fs::read_to_string(stats.path()).unwrap());
    assert_eq!(written.lines().count(), 600);
    written.lines().for_each(|line| assert_eq!(line, expected.trim_end()));
}

#[test]
fn an_unwritable_statistics_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let ran = case("handlers").env("ZLUDA_SIM_STATS", folder.path()).run();
    let cause = format!("cannot write the statistics to {}", folder.path().display());
    assert!(!ran.status.success() && ran.stderr.contains(&cause), "{ran:#?}");
}
