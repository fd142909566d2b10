//! Threads that wait for each other, as far as `tests/ptx` cannot show it: warnings, and failures.

use tempfile::tempdir;
use zluda_tests::{Build, Cuda, Run, strictly_simulated, zluda};

const DOUBTFUL: &str = "threads/doubtful.cu";

#[track_caller]
fn assert_one_warning(log: &str) {
    let warnings: Vec<_> = log.lines().filter(|it| it.starts_with("zluda: warning: ")).collect();
    let parts = ["doubtful PTX in kernel descend at line ", "a thread may wait here for another"];
    assert!(matches!(warnings[..], [only] if parts.iter().all(|it| only.contains(it))), "{log}");
}

#[test]
fn the_command_warns_and_still_compiles() {
    let ptx = Build::nvcc(Cuda::V13, DOUBTFUL).arg("-ptx").build();
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut command = zluda();
    command.args(["compile", "--arch", "gfx1101", "-o"]).arg(output.path()).arg(&ptx);
    let log = command.run().success().stderr;
    assert_one_warning(&log);
    assert!(log.contains(ptx.to_str().unwrap()), "{log}");
    assert!(std::fs::read(output).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn the_driver_warns_in_every_run() {
    let (program, cache) = (Build::cuda(Cuda::V13, DOUBTFUL).build(), tempdir().unwrap());
    for source in ["compiled kernel descend", "is in the cache"] {
        let mut command = strictly_simulated(&program);
        command.env("ZLUDA_CACHE_DIR", cache.path()).env("ZLUDA_LOG", "ptx_jit=debug");
        let ran = command.run().success();
        assert_eq!(ran.stdout, "cudaSuccess 12\n");
        assert!(ran.stderr.contains(source), "{}", ran.stderr);
        assert_one_warning(&ran.stderr);
    }
}

#[test]
fn no_thread_waits_for_one_that_has_failed() {
    let program = Build::cuda(Cuda::V13, "threads/abandoned.cu").build();
    for way in ["0", "1", "2", "3"] {
        let printed = strictly_simulated(&program).arg(way).run().clean();
        assert_eq!(printed, "cudaSuccess\ncudaErrorLaunchFailure\n", "{way}");
    }
}
