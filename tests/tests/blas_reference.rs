//! The reference BLAS's own test programs, on our cuBLAS through `programs/blas/fortran.cpp`.

use std::os::unix::fs::symlink;
use std::{env, fs};

use zluda_tests::{Build, Cuda, Run, dist, simulated, tool};

/// The routines that each level tests, for real and for complex numbers.
const ROUTINES: [[usize; 2]; 3] = [[13, 10], [16, 17], [6, 9]];

/// Runs one level's program in each precision.
fn passes(level: usize) {
    let build = Build::cuda(Cuda::V12, "blas/fortran.cpp").args(["-shared", "-Xcompiler", "-fPIC"]);
    let (adapter, package) = (build.cublas(Cuda::V12).build(), tool("blas-test"));
    let programs = package.join("usr/lib/x86_64-linux-gnu/blas");
    for (index, precision) in ["s", "d", "c", "z"].into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        symlink(&adapter, folder.path().join("libblas.so.3")).unwrap();
        if level > 1 {
            let usual =
                fs::read_to_string(programs.join(format!("{precision}blat{level}.in"))).unwrap();
            // cuBLAS gives a status for a wrong argument, where these expect a call with its number.
            let input = usual.replace(
                "T        LOGICAL FLAG, T TO TEST ERROR",
                "F        LOGICAL FLAG, T TO TEST ERROR",
            );
            fs::write(folder.path().join("input"), input).unwrap();
        }
        let libraries = [
            folder.path().into(),
            dist(),
            dist().join("sim"),
            dist().join("sim/rocm/lib"),
            package.join("lib"),
        ];
        let mut command = simulated("sh");
        command
            .args(["-c", "touch input none.out; \"$0\" < input; cat *.out"])
            .arg(programs.join(format!("xblat{level}{precision}")));
        let ran = command
            .current_dir(&folder)
            .env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap())
            .run()
            .success();
        let passed = ran
            .stdout
            .matches(if level == 1 { "- PASS -" } else { "PASSED THE COMPUTATIONAL TESTS" })
            .count();
        assert_eq!(
            passed,
            ROUTINES[level - 1][index / 2],
            "{precision}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn level_1() {
    passes(1);
}

#[test]
#[ignore = "slow"]
fn level_2() {
    passes(2);
}

#[test]
#[ignore = "slow"]
fn level_3() {
    passes(3);
}
