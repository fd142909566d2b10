//! Programs built by nvcc, with NVIDIA's runtime on our driver. Each checks its own results.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{Build, Cuda, Run, Stats, dist, launched, on_rocm_6, simulated, tool};

const RIGHT: &str = "all results are right\n";

fn launch_program(cuda: Cuda) -> PathBuf {
    Build::cuda(cuda, "runtime/launch.cu").build()
}

fn runs_with_both_runtimes(cuda: Cuda) {
    let shared = Build::cuda(cuda, "runtime/launch.cu").shared_runtime(cuda).build();
    for program in [launch_program(cuda), shared] {
        for loading in ["LAZY", "EAGER"] {
            let stats = Stats::new();
            let mut command = simulated(&program);
            command.env("CUDA_MODULE_LOADING", loading).env("ZLUDA_SIM_STATS", stats.path());
            assert_eq!(command.run().clean(), RIGHT);
            assert_eq!(stats.dispatches().iter().filter(|it| !it.is_hips_own()).count(), 8);
        }
    }
}

#[test]
fn cuda_11() {
    runs_with_both_runtimes(Cuda::V11);
}

#[test]
fn cuda_12() {
    runs_with_both_runtimes(Cuda::V12);
}

#[test]
fn cuda_13() {
    runs_with_both_runtimes(Cuda::V13);
}

#[test]
fn host_and_device_share_managed_variables() {
    for cuda in Cuda::ALL {
        assert_eq!(simulated(Build::cuda(cuda, "runtime/managed.cu").build()).run().clean(), RIGHT);
    }
}

#[test]
fn shared_memory_beyond_the_gpus_is_kept_in_global_memory() {
    let program = Build::cuda(Cuda::V12, "runtime/large_shared.cu").build();
    for mut command in [simulated(&program), zluda_tests::strictly_simulated(&program)] {
        let ran = command.run().success();
        assert_eq!(ran.stdout, RIGHT);
        assert!(
            ran.stderr.lines().count() == 1 && ran.stderr.contains("needs more shared memory"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_library_that_goes_on_without_its_kernels_is_named_and_stopped() {
    let build = || Build::host("runtime/heedless.cpp").driver(Cuda::V12);
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libheedless.so");
    fs::copy(build().args(["-DLIBRARY", "-shared", "-fPIC", "-O0"]).build(), &library).unwrap();
    let cubin =
        Build::nvcc(Cuda::V12, "runtime/large_shared.cu").args(["-cubin", "-arch=sm_80"]).build();
    let ran = simulated(build().build()).arg(library).arg(cubin).run().success();
    assert_eq!(ran.stdout, "209\n");
    for part in ["has kernels that cannot run: the image has no PTX", "goes on without its kernels"]
    {
        assert!(
            ran.stderr.contains(&format!("zluda: error: libheedless.so {part}")),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn graphs_are_captured_read_and_updated() {
    for cuda in Cuda::ALL {
        assert_eq!(simulated(Build::cuda(cuda, "runtime/graphs.cu").build()).run().clean(), RIGHT);
    }
}

#[test]
fn cublas_and_cudnn_are_captured() {
    let program =
        Build::cuda(Cuda::V12, "libraries/captured.cpp").cublas(Cuda::V12).cudnn(9).build();
    assert_eq!(simulated(program).run().clean(), RIGHT);
}

#[test]
fn rocm_6() {
    let ran =
        on_rocm_6(launch_program(Cuda::V12)).env("ZLUDA_LOG", "zluda_common=debug").run().success();
    assert_eq!(ran.stdout, RIGHT);
    assert!(
        ran.stderr.lines().count() == 1 && ran.stderr.contains("libamdhip64.so.6"),
        "{}",
        ran.stderr
    );
}

#[test]
fn rocm_path_is_taken_before_the_loaders_path() {
    let mut command = simulated(launch_program(Cuda::V12));
    let ran = command
        .env("ROCM_PATH", tool("rocm-6"))
        .env("ZLUDA_LOG", "zluda_common=debug")
        .run()
        .success();
    assert!(ran.stderr.contains("libamdhip64.so.6"), "{}", ran.stderr);
}

#[test]
fn a_second_run_compiles_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let compiles = || {
        let mut command = launched(launch_program(Cuda::V13));
        let ran = command
            .env("ZLUDA_CACHE_DIR", cache.path())
            .env("ZLUDA_LOG", "ptx_jit=info")
            .run()
            .success();
        assert_eq!(ran.stdout, RIGHT);
        ran.stderr.lines().count()
    };
    assert_eq!([compiles(), compiles()], [3, 0]);
}

#[test]
fn a_relative_library_path_survives_a_change_of_folder() {
    let cache = tempfile::tempdir().unwrap();
    let program = Build::cuda(Cuda::V12, "runtime/launch.cu").arg("-DLEAVE_FOLDER").build();
    let mut command = simulated(program);
    let path = std::env::join_paths([".".into(), dist().join("sim"), dist().join("sim/rocm/lib")])
        .unwrap();
    command.current_dir(dist()).env("LD_LIBRARY_PATH", path).env("ZLUDA_CACHE_DIR", cache.path());
    assert_eq!(command.run().clean(), RIGHT);
}

#[test]
fn default_streams_keep_their_implicit_order_with_either_delayed() {
    for default in ["legacy", "per-thread"] {
        let program = Build::cuda(Cuda::V12, "runtime/stream_order.cu")
            .args(["--default-stream", default])
            .build();
        // Streams that share a hardware queue would be in order by accident.
        assert_eq!(
            simulated(program).env("GPU_MAX_HW_QUEUES", "8").run().clean(),
            "streams keep their order\n"
        );
    }
}

#[test]
#[ignore = "slow"]
fn a_grid_too_large_for_hip_is_split() {
    let program = Build::cuda(Cuda::V12, "runtime/huge_grid.cu").build();
    assert_eq!(simulated(program).run().clean(), "every block knows its place\n");
}

/// Runs a program that must fail with `status`, and gives our one line about it.
fn explanation(command: &mut Command, status: &str) -> String {
    let ran = command.run();
    assert!(ran.status.code() == Some(1) && ran.stdout.contains(status), "{ran:?}");
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    ran.stderr
}

#[test]
fn machine_code_without_ptx_is_explained() {
    let program = Build::nvcc(Cuda::V12, "runtime/launch.cu")
        .arg("-gencode=arch=compute_80,code=sm_80")
        .build();
    let line = explanation(&mut simulated(program), "cudaErrorNoKernelImageForDevice");
    assert!(line.contains("sm_80") && line.contains("PTX"), "{line}");
}

/// A HIP on the loader's path is hidden behind files that the loader refuses.
#[test]
fn a_missing_rocm_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libamdhip64.so.6", "libamdhip64.so.7"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let mut command = simulated(launch_program(Cuda::V12));
    command.env("LD_LIBRARY_PATH", std::env::join_paths([dist(), folder.path().into()]).unwrap());
    let line = explanation(&mut command, "cudaErrorNoDevice");
    for part in ["libamdhip64.so.7", "file too short", "install ROCm", "--sim"] {
        assert!(line.contains(part), "{line}");
    }
}

#[test]
fn a_missing_gpu_is_explained() {
    let mut command = simulated(launch_program(Cuda::V12));
    let line = explanation(command.env("HIP_VISIBLE_DEVICES", "5"), "cudaErrorNoDevice");
    assert!(
        line.contains("no GPU") && line.contains("/dev/kfd") && line.contains("--sim"),
        "{line}"
    );
}
