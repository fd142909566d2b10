//! AMD's own rocBLAS and MIOpen kernels give the CPU's results on the simulator, with and without
//! strict mode.

use zluda_tests::{Build, Run, Stats, simulated, strictly_simulated};

/// Runs a case, which must dispatch a kernel whose name contains each of `kernels`.
fn check(source: &str, library: &str, case: &str, kernels: &[&str]) {
    let stats = Stats::new();
    let program = Build::host(source).rocm().arg(library).build();
    for mut command in [simulated(&program), strictly_simulated(&program)] {
        command
            .arg(case)
            .env("ZLUDA_SIM_STATS", stats.path())
            // Debian's MIOpen offers these solvers but lacks their sources.
            .env("MIOPEN_DEBUG_CONV_WINOGRAD", "0")
            .run()
            .clean();
    }
    let ran: Vec<_> = stats.dispatches().into_iter().map(|dispatch| dispatch.kernel).collect();
    for kernel in kernels {
        assert!(ran.iter().any(|name| name.contains(kernel)), "no {kernel} in {ran:#?}");
    }
}

fn gemm(case: &str, kernel: &str) {
    check("sim/gemm.cpp", "-lrocblas", case, &[kernel]);
}

fn convolution(case: &str, kernels: &[&str]) {
    check("sim/convolution.cpp", "-lMIOpen", case, kernels);
}

#[test]
fn sgemm() {
    gemm("sgemm", "_SB_");
}

#[test]
fn hgemm() {
    gemm("hgemm", "_HB_");
}

#[test]
fn gemm_ex_to_f16() {
    gemm("gemm_ex_f16", "_HHS_BH_");
}

#[test]
fn gemm_ex_to_f32() {
    gemm("gemm_ex_f32", "_HSS_BH_");
}

#[test]
fn nchw_convolutions_in_f32() {
    convolution("nchw_f32", &["Im2d2Col", "_SB_"]);
}

#[test]
fn nchw_convolutions_in_f16() {
    convolution("nchw_f16", &["Im2d2Col", "_HHS_BH_"]);
}

#[test]
fn nhwc_convolutions_in_f32() {
    convolution("nhwc_f32", &["naive_conv"]);
}

#[test]
#[ignore = "slow"]
fn nhwc_convolutions_in_f16() {
    convolution("nhwc_f16", &["naive_conv"]);
}
