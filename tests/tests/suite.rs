//! Kernels that are compiled for their launch, and the passes that make code short.
//! `recorded/suite` has what the programs printed on an H200.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::tempdir;
use zluda_tests::{
    Build, Cuda, Dispatch, Run, Stats, calls, simulated, strictly_simulated, suite, workspace,
};

fn recorded(name: &str) -> String {
    fs::read_to_string(workspace().join(format!("tests/recorded/suite/{name}.txt"))).unwrap()
}

/// The output and the log, with a cache that has no general form to fall back on.
fn run_fresh(command: &mut Command, is_tuned: bool) -> (String, String) {
    let cache = tempdir().unwrap();
    command.env("ZLUDA_CACHE_DIR", cache.path()).env("ZLUDA_LOG", "ptx_jit=info");
    let ran = command.env("ZLUDA_SPECIALIZE", if is_tuned { "1" } else { "0" }).run().success();
    (ran.stdout, ran.stderr)
}

fn launches() -> PathBuf {
    Build::nvcc(Cuda::V13, "suite/launches.cu").args(["-std=c++17", "-arch=compute_86"]).build()
}

#[test]
fn both_forms_of_each_kernel_give_nvidias_answers() {
    for (name, program) in [("main", suite::for_cuda().build()), ("launches", launches())] {
        for is_tuned in [true, false] {
            let mut command = if is_tuned || name == "launches" {
                strictly_simulated(&program)
            } else {
                simulated(&program)
            };
            assert_eq!(run_fresh(&mut command, is_tuned).0, recorded(name), "tuned: {is_tuned}");
        }
    }
}

#[test]
fn a_known_block_size_changes_no_approximation() {
    let [tuned, general] =
        [true, false].map(|it| run_fresh(strictly_simulated(launches()).arg("approximate"), it).0);
    assert_eq!(tuned, general);
}

/// By CUDA's limits on a grid and on dynamic shared memory.
#[test]
fn a_repeated_launch_is_still_checked() {
    assert_eq!(run_fresh(simulated(launches()).arg("limits"), true).0, "1100000");
}

#[test]
fn seven_shapes_of_block_cost_two_compiles() {
    let (_, log) = run_fresh(&mut simulated(launches()), true);
    assert_eq!(log.matches("compiled kernel places ").count(), 2, "{log}");
}

fn dispatches(program: &Path) -> Vec<Dispatch> {
    let stats = Stats::new();
    assert_eq!(
        run_fresh(simulated(program).env("ZLUDA_SIM_STATS", stats.path()), true).0,
        recorded("main")
    );
    stats.dispatches().into_iter().filter(|it| !it.is_hips_own()).collect()
}

/// These are counts, which no load on the machine changes.
#[test]
fn our_code_is_shorter_than_native_hips() {
    let [ours, native] = [suite::for_cuda(), suite::for_hip()].map(|it| dispatches(&it.build()));
    assert_eq!((ours.len(), native.len()), (28, 28));
    let mut logarithms = 0.0;
    for (ours, native) in ours.iter().zip(&native) {
        let ratio = ours.instructions as f64 / native.instructions as f64;
        let is_as_light = ours.waves_per_simd >= native.waves_per_simd
            && ours.scratch_bytes <= native.scratch_bytes;
        assert!(ratio <= 1.1 && is_as_light, "{ours:?}\n{native:?}");
        logarithms += ratio.ln();
    }
    assert!((logarithms / 28.0).exp() <= 0.95);
}

#[test]
fn common_calls_allocate_nothing() {
    let counts = calls::through_us().run().clean();
    assert_eq!(
        counts.lines().filter(|it| it.ends_with(" 0") && !it.contains(" 0 ")).count(),
        5,
        "{counts}"
    );
}
