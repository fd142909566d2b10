//! cuBLAS, through programs that also run on NVIDIA's library.
//!
//! The `.txt` files were recorded from cuBLAS 13 on an H100 or H200, without the lines in which cuBLAS names
//! an illegal argument.

use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{
    Build, Cuda, Run, Stats, assert_as_recorded, gpu, lacking, program_source,
    run_noting_functions, simulated,
};

fn gemm(cuda: Cuda, groups: &[&str]) -> Command {
    let mut command = simulated(Build::cuda(cuda, "blas/gemm.cpp").cublas(cuda).build());
    command.args(groups);
    command
}

fn statuses(cuda: Cuda) -> PathBuf {
    Build::nvcc(cuda, "blas/statuses.cpp").arg("-std=c++17").cublas(cuda).cublas_lt(cuda).build()
}

/// `blas/PROGRAM.cpp` must print what it did on NVIDIA's library, which is `blas/RECORDING.txt`.
fn behaves_as_nvidias(program: &str, arguments: &[&str], recording: &str) {
    let program = Build::cuda(Cuda::V13, format!("blas/{program}.cpp"))
        .cublas(Cuda::V13)
        .args(["-Xlinker", "--no-as-needed"])
        .build();
    let recorded =
        std::fs::read_to_string(program_source(format!("blas/{recording}.txt"))).unwrap();
    assert_as_recorded(
        &run_noting_functions(simulated(program).args(arguments)).clean(),
        &recorded,
        "",
    );
}

#[test]
fn level_1() {
    behaves_as_nvidias("routines", &["1"], "routines-1");
}

#[test]
fn level_2() {
    behaves_as_nvidias("routines", &["2"], "routines-2");
}

#[test]
fn level_3() {
    behaves_as_nvidias("routines", &["3"], "routines-3");
}

#[test]
fn products_of_every_type() {
    behaves_as_nvidias("routines", &["products"], "routines-products");
}

#[test]
fn copies_of_vectors_and_matrices() {
    behaves_as_nvidias("copies", &[], "copies");
}

#[test]
fn floats_and_doubles_match_the_cpu() {
    gemm(Cuda::V12, &["sgemm", "dgemm"]).run().clean();
}

#[test]
fn halves_match_the_cpu_and_are_summed_in_f32() {
    gemm(Cuda::V12, &["hgemm", "sums"]).run().clean();
}

#[test]
fn mixed_types_match_the_cpu() {
    gemm(Cuda::V12, &["extended", "bfloat16"]).run().clean();
}

#[test]
fn batches_match_the_cpu() {
    gemm(Cuda::V12, &["batched"]).run().clean();
}

#[test]
fn batches_by_lists_of_addresses_match_the_cpu() {
    gemm(Cuda::V12, &["lists"]).run().clean();
}

#[test]
fn triangular_systems_are_solved() {
    let program = Build::cuda(Cuda::V12, "blas/trsm.cpp").cublas(Cuda::V12).build();
    simulated(program).args(["floats", "doubles", "refusals"]).run().clean();
}

#[test]
fn sums_and_transposes_match_the_cpu() {
    let program = Build::cuda(Cuda::V12, "blas/geam.cpp").cublas(Cuda::V12).build();
    simulated(program).args(["floats", "doubles"]).run().clean();
}

#[test]
fn every_major_version_multiplies_on_every_kind_of_stream() {
    for cuda in Cuda::ALL {
        gemm(cuda, &["streams"]).run().clean();
    }
}

#[test]
fn even_small_half_products_run_on_wmma_where_the_gpu_has_it() {
    let stats = Stats::new();
    gemm(Cuda::V12, &["trunk", "vectors"]).env("ZLUDA_SIM_STATS", stats.path()).run().clean();
    let mut dispatches = stats.dispatches();
    dispatches.retain(|it| !it.is_hips_own());
    assert_eq!(dispatches.len(), 16);
    for dispatch in dispatches {
        assert!(dispatch.is_best_for_halves(), "{}", dispatch.kernel);
    }
}

#[test]
fn every_major_version_answers_as_nvidias_does() {
    for cuda in Cuda::ALL {
        let ran = run_noting_functions(&mut simulated(statuses(cuda))).success();
        let recorded = include_str!("../programs/blas/statuses.txt");
        assert!(!ran.stderr.contains("error"), "{}", ran.stderr);
        assert_as_recorded(&ran.stdout, recorded, "CUBLAS_STATUS_INVALID_VALUE");
    }
}

#[test]
fn null_matrices_and_dead_objects_give_a_status() {
    let answers = simulated(statuses(Cuda::V12)).arg("undefined").run().clean();
    assert_eq!(answers.lines().count(), 26);
    for line in answers.lines() {
        let status = match line {
            _ if line.contains("= nullptr") => "INVALID_VALUE",
            _ if line.contains("destroyed stream") || line.contains("reset device") => {
                "EXECUTION_FAILED"
            }
            _ if line.contains("after_reset") => "SUCCESS",
            _ => "NOT_INITIALIZED",
        };
        assert!(line.ends_with(status), "{line}");
    }
}

#[test]
fn our_kernel_gives_the_same_answers() {
    let groups = [
        "sgemm", "dgemm", "hgemm", "sums", "extended", "bfloat16", "batched", "lists", "vectors",
        "many",
    ];
    let stats = Stats::new();
    gemm(Cuda::V12, &groups)
        .env("ZLUDA_ROUTE", "own")
        .env("ZLUDA_SIM_STATS", stats.path())
        .run()
        .clean();
    assert!(stats.dispatches().iter().all(|it| it.is_hips_own() || it.is_own_product()));
    gemm(Cuda::V12, &["extended"]).env("ZLUDA_ROUTE", "rocblas").run().clean();
}

#[test]
#[ignore = "slow"]
fn our_kernel_takes_matrices_beyond_its_32_bit_offsets() {
    gemm(Cuda::V12, &["far-apart"]).env("ZLUDA_ROUTE", "own").run().clean();
}

#[test]
fn without_rocblas_or_its_kernels_products_work_and_the_rest_says_why_not() {
    let empty = tempfile::tempdir().unwrap();
    gemm(Cuda::V12, &["sgemm", "trunk"]).env("ROCBLAS_TENSILE_LIBPATH", empty.path()).run().clean();
    let mut without = gemm(Cuda::V12, &["sgemm", "trunk"]);
    let _rocm = lacking(&mut without, "rocblas");
    without.run().clean();

    let program = Build::cuda(Cuda::V12, "blas/trsm.cpp").cublas(Cuda::V12).build();
    let ran = simulated(program).arg("floats").env("ROCBLAS_TENSILE_LIBPATH", empty.path()).run();
    assert!(ran.status.code() == Some(1) && ran.stdout.contains("gave status 8"), "{ran:?}");
    assert!(
        ran.stderr.lines().count() == 1
            && ran.stderr.contains(&format!("rocBLAS has no kernels for {}", gpu())),
        "{ran:?}"
    );
}

/// The program runs through `libraries/calls.h`.
fn calls_answer_as_nvidias(name: &str) {
    let build = Build::nvcc(Cuda::V13, format!("blas/{name}.cpp")).arg("-std=c++17");
    let program = build.cublas(Cuda::V13).cublas_lt(Cuda::V13).build();
    let recorded =
        |mode| std::fs::read_to_string(program_source(format!("blas/{name}-{mode}.txt"))).unwrap();
    assert_as_recorded(
        &run_noting_functions(&mut simulated(&program)).success().stdout,
        &recorded("results"),
        "",
    );
    assert_as_recorded(
        &simulated(&program).arg("wrong").run().success().stdout,
        &recorded("wrong"),
        "",
    );
}

#[test]
fn cublaslt() {
    calls_answer_as_nvidias("lt");
}

#[test]
fn factorisations_groups_and_integers() {
    calls_answer_as_nvidias("batches");
}
