//! The kernel cache, as a CUDA program meets it.

use std::fs;
use std::path::Path;

use tempfile::tempdir;
use zluda_tests::{Build, Cuda, Run, simulated};

/// Runs `tally.cu`, checks its answer, and gives its log. Its variables make sure that no address
/// is kept with a kernel, as they lie elsewhere in each run.
fn tally(cache: &Path) -> String {
    let mut program = simulated(Build::cuda(Cuda::V12, "command/tally.cu").build());
    let ran =
        program.env("ZLUDA_CACHE_DIR", cache).env("ZLUDA_LOG", "ptx_jit=debug").run().success();
    assert_eq!(ran.stdout, "92 102 122 142 ");
    ran.stderr
}

fn compiles(log: &str) -> usize {
    log.matches("compiled kernel").count()
}

#[test]
fn a_second_run_starts_no_worker_and_a_damaged_entry_is_replaced() {
    let cache = tempdir().unwrap();
    let cold = tally(cache.path());
    assert_eq!((compiles(&cold), cold.matches("zluda_worker").count()), (2, 1), "{cold}");
    assert!(cold.contains("info: compiled kernel weigh for gfx1101 in "), "{cold}");
    let warm = tally(cache.path());
    assert_eq!((compiles(&warm), warm.contains("zluda_worker")), (0, false), "{warm}");

    let entry = fs::read_dir(cache.path()).unwrap().next().unwrap().unwrap().path();
    let sound = fs::read(&entry).unwrap();
    let mut damaged = sound.clone();
    damaged[sound.len() / 2] ^= 1;
    fs::write(&entry, damaged).unwrap();
    let mended = tally(cache.path());
    assert_eq!((compiles(&mended), mended.contains("warning")), (1, false), "{mended}");
    assert!(fs::read(entry).unwrap() == sound);
}

#[test]
fn a_cache_that_cannot_be_written_costs_one_warning() {
    let log = tally(Path::new("/dev/null/cache"));
    assert_eq!((compiles(&log), log.matches("warning").count()), (2, 1), "{log}");
}
