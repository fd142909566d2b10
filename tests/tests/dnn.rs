//! cuDNN, through programs that also run on NVIDIA's library.
//!
//! `descriptors-8.txt` was recorded from cuDNN 8.9.7, and the other recordings from cuDNN 9.19 on an
//! H100. `statuses.txt` stands for cuDNN 8 too, which has the same statuses under other numbers.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use zluda_tests::{Build, Cuda, Dispatch, Run, Stats, assert_as_recorded, dist, simulated};

const BAD_PARAM: &str = "CUDNN_STATUS_BAD_PARAM";

fn convolution(major: u32, groups: &[&str]) -> Command {
    let mut command = simulated(Build::cuda(Cuda::V12, "dnn/convolution.cpp").cudnn(major).build());
    command.args(groups);
    command
}

fn unoptimised(source: &str, major: u32) -> PathBuf {
    Build::nvcc(Cuda::V12, source).arg("-std=c++17").cudnn(major).build()
}

/// The kernels that `command` runs, but for HIP's copies.
fn dispatches(command: &mut Command) -> Vec<Dispatch> {
    let stats = Stats::new();
    command.env("ZLUDA_SIM_STATS", stats.path()).run().clean();
    stats.dispatches().into_iter().filter(|it| !it.is_hips_own()).collect()
}

fn debug_log(command: &mut Command) -> String {
    command.env("ZLUDA_LOG", "zluda_dnn=debug").run().success().stderr
}

#[test]
fn every_mix_of_layouts_matches_the_cpu() {
    convolution(8, &["layouts"]).run().clean();
}

#[test]
fn random_convolutions_match_the_cpu() {
    convolution(9, &["random", "random-nchw", "stated-groups"]).run().clean();
}

#[test]
fn doubles_and_bfloat16_match_the_cpu() {
    convolution(9, &["other-types"]).run().clean();
}

#[test]
fn alpha_and_beta_apply_once_and_halves_are_summed_in_f32() {
    convolution(8, &["scaling", "sums"]).run().clean();
}

#[test]
fn a_handle_moves_between_streams() {
    convolution(9, &["streams", "overlapping-streams"]).run().clean();
}

#[test]
fn threads_convolve_at_once() {
    convolution(8, &["threads"]).run().clean();
}

#[test]
#[ignore = "slow"]
fn large_convolutions_run_in_tiles() {
    let kernels = dispatches(convolution(8, &["large"]).env("MIOPEN_DEBUG_CONV_WINOGRAD", "0"));
    assert_eq!(kernels.iter().filter(|it| it.kernel.starts_with("zluda_gather")).count(), 4);
}

#[test]
fn a_networks_half_convolutions_run_on_wmma_kernels() {
    let mut kernels = dispatches(&mut convolution(8, &["network-f16"]));
    kernels
        .retain(|it| !it.kernel.starts_with("zluda_gather") && !it.kernel.starts_with("Im2d2Col"));
    assert!(kernels.len() >= 18, "{kernels:?}");
    for dispatch in kernels {
        assert!(dispatch.is_wmma_gemm(), "{}", dispatch.kernel);
    }
}

#[test]
fn floats_use_miopen_where_it_has_more_than_its_naive_solver() {
    let kernels = dispatches(&mut convolution(8, &["network-f32"]));
    for wanted in ["Im2d2Col", "zluda_blend", "zluda_gather", "Cijk_"] {
        assert!(
            kernels.iter().any(|it| it.kernel.starts_with(wanted)),
            "no {wanted} in {kernels:?}"
        );
    }
    assert!(!kernels.iter().any(|it| it.kernel.contains("naive")), "{kernels:?}");
}

#[test]
fn the_log_gives_each_plan_once_with_its_reason() {
    let log = debug_log(&mut convolution(8, &["scaling"]));
    let count = |text| log.lines().filter(|line| line.contains(text)).count();
    assert_eq!(count("MIOpen's solver"), 3, "{log}");
    assert_eq!(count("as MIOpen has nothing better than its naive solver"), 3, "{log}");
    assert_eq!(count("as MIOpen would round to 16 bits"), 2, "{log}");
    assert!(count("allocating") <= 3, "{log}");
}

/// Debian's MIOpen ranks a Winograd solver first here, and lacks its source.
#[test]
fn a_failing_solution_is_passed_over() {
    convolution(8, &["winograd"]).env("MIOPEN_DEBUG_CONV_WINOGRAD", "0").run().clean();
    let log = debug_log(&mut convolution(8, &["winograd"]));
    assert!(
        log.contains("Winograd) failed") && log.contains("GEMM), then alpha and beta"),
        "{log}"
    );
}

#[test]
fn convolutions_work_without_miopen() {
    // HIP's folder is found with links resolved, so HIP itself must be a copy.
    let rocm = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(dist().join("sim/rocm/lib")).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if name == "libamdhip64.so.7" {
            fs::copy(entry.path(), rocm.path().join(name)).unwrap();
        } else if !name.contains("MIOpen") {
            symlink(entry.path(), rocm.path().join(name)).unwrap();
        }
    }
    let path = env::join_paths([dist(), dist().join("sim"), rocm.path().into()]).unwrap();
    let log = debug_log(convolution(9, &["random-nchw", "scaling"]).env("LD_LIBRARY_PATH", path));
    assert!(log.contains("as MIOpen was not found") && !log.contains("MIOpen's solver"), "{log}");
    assert!(log.lines().all(|line| line.starts_with("zluda: debug:")), "{log}");
}

#[test]
fn a_rocblas_without_the_gpus_kernels_gives_one_line_and_no_abort() {
    let empty = tempfile::tempdir().unwrap();
    for (major, arch_mismatch) in [(8, 6), (9, 3007)] {
        let ran =
            convolution(major, &["scaling"]).env("ROCBLAS_TENSILE_LIBPATH", empty.path()).run();
        assert!(
            ran.stdout.ends_with(&format!("cudnnCreate(&handle) gave status {arch_mismatch}\n")),
            "{ran:?}"
        );
        assert!(
            ran.stderr.lines().count() == 1 && ran.stderr.contains("no kernels for gfx1101"),
            "{ran:?}"
        );
    }
}

#[test]
fn descriptors_answer_as_nvidias_do() {
    for (major, recorded) in [
        (8, include_str!("../programs/dnn/descriptors-8.txt")),
        (9, include_str!("../programs/dnn/descriptors-9.txt")),
    ] {
        let answers = simulated(unoptimised("dnn/descriptors.cpp", major)).run().clean();
        assert_as_recorded(&answers, recorded, BAD_PARAM);
    }
}

#[test]
fn wrong_calls_answer_as_nvidias_do() {
    for major in [8, 9] {
        let answers = simulated(unoptimised("dnn/statuses.cpp", major)).run().clean();
        assert_as_recorded(&answers, include_str!("../programs/dnn/statuses.txt"), BAD_PARAM);
    }
}

#[test]
fn dead_objects_give_a_status() {
    let answers = simulated(unoptimised("dnn/statuses.cpp", 9)).arg("undefined").run().clean();
    let statuses: Vec<_> =
        answers.lines().filter_map(|line| Some(line.split_once(": CUDNN_STATUS_")?.1)).collect();
    assert_eq!(statuses[..12], ["BAD_PARAM"; 12], "{answers}");
    assert_eq!(
        statuses[12..],
        ["SUCCESS", "BAD_PARAM", "SUCCESS", "EXECUTION_FAILED"],
        "{answers}"
    );
}

#[test]
fn the_benchmark_runs_one_convolution() {
    let program = Build::cuda(Cuda::V12, "bench/convolution.cu").cudnn(8).build();
    let kernels = dispatches(simulated(program).args("f16 nhwc 2 32 32 9 3 1".split(' ')));
    assert!(kernels.len() == 2 && kernels[1].is_wmma_gemm(), "{kernels:?}");
}
