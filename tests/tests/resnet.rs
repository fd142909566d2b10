//! Our residual network, which uses kernels, cuBLAS and cuDNN together and checks its own answers.

use zluda_tests::{Build, Cuda, Run, Stats, lacking, simulated};

fn check_every_mode(cuda: Cuda, cudnn: u32) {
    let program = Build::cuda(cuda, "resnet/resnet.cu").cublas(cuda).cudnn(cudnn).build();
    let stats = Stats::new();
    let output = simulated(program).env("ZLUDA_SIM_STATS", stats.path()).run().clean();
    assert_eq!(output.lines().filter(|line| line.ends_with(": ok")).count(), 3, "{output}");

    let dispatches = stats.dispatches();
    let count = |part| dispatches.iter().filter(|it| it.kernel.contains(part)).count();
    assert_eq!(count("naive"), 0);
    assert_eq!(count("activate"), 3 * 8);
    // Each half mode has 8 convolutions and 3 dense layers in halves.
    assert!(count("zluda_product_f16") >= 2 * 8);
    assert!(dispatches.iter().filter(|it| it.is_best_for_halves()).count() >= 2 * 3);
}

#[test]
fn built_like_katago() {
    check_every_mode(Cuda::V12, 8);
}

#[test]
fn built_with_cuda_13_and_cudnn_9() {
    check_every_mode(Cuda::V13, 9);
}

#[test]
fn without_miopen_and_without_rocblas_too() {
    let program = Build::cuda(Cuda::V12, "resnet/resnet.cu").cublas(Cuda::V12).cudnn(8).build();
    for library in ["MIOpen", "rocblas"] {
        let mut command = simulated(&program);
        let _rocm = lacking(&mut command, library);
        assert_eq!(command.run().clean().lines().filter(|line| line.ends_with(": ok")).count(), 3);
    }
}

#[test]
#[ignore = "slow"]
fn built_with_the_other_versions() {
    check_every_mode(Cuda::V11, 8);
    check_every_mode(Cuda::V12, 9);
}
