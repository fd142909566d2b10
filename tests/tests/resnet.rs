//! Our residual network, which uses kernels, cuBLAS and cuDNN together and checks its own answers.

use zluda_tests::{Build, Cuda, Run, Stats, simulated};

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
    assert!(dispatches.iter().filter(|it| it.is_wmma_gemm()).count() >= 2 * 11);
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
#[ignore = "slow"]
fn built_with_the_other_versions() {
    check_every_mode(Cuda::V11, 8);
    check_every_mode(Cuda::V12, 9);
}
