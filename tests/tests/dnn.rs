//! cuDNN, through programs that also run on NVIDIA's library.
//!
//! `descriptors-8.txt` was recorded from cuDNN 8.9.7, and the other recordings from cuDNN 9.19 on an
//! H100. Those stand for cuDNN 8 too, which has the same statuses under other numbers.

use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{
    Build, Cuda, Dispatch, Run, Stats, assert_as_recorded, gpu, lacking, run_noting_functions,
    simulated, strictly_simulated,
};

const BAD_PARAM: &str = "CUDNN_STATUS_BAD_PARAM";

const LAYERS: &str = include_str!("../programs/dnn/layers-results.txt");
const WINOGRAD: &str = "MIOPEN_DEBUG_CONV_WINOGRAD";

/// The programs that compute little on the CPU are quicker to run than to optimise.
fn build(name: &str, major: u32) -> PathBuf {
    let source = format!("dnn/{name}.cpp");
    match name {
        "convolution" | "passes" => Build::cuda(Cuda::V12, source).cudnn(major).build(),
        _ => unoptimised(&source, major),
    }
}

fn program(name: &str, major: u32, arguments: &[&str]) -> Command {
    let mut command = simulated(build(name, major));
    command.args(arguments).env(WINOGRAD, "0");
    command
}

fn convolution(major: u32, groups: &[&str]) -> Command {
    program("convolution", major, groups)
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

/// The same seeded shapes, each against the CPU, with the planner's choice and with each route forced.
fn on_every_route(command: impl Fn() -> Command) {
    for route in ["", "own", "rocblas", "miopen"] {
        command().env("ZLUDA_ROUTE", route).run().clean();
    }
}

#[test]
fn every_mix_of_layouts_matches_the_cpu() {
    on_every_route(|| convolution(8, &["layouts"]));
}

#[test]
fn random_convolutions_match_the_cpu() {
    on_every_route(|| convolution(9, &["random", "random-nchw", "stated-groups", "other-types"]));
}

#[test]
fn alpha_and_beta_apply_once_and_halves_are_summed_in_f32() {
    on_every_route(|| convolution(8, &["scaling", "sums"]));
}

#[test]
fn a_handle_moves_between_streams() {
    on_every_route(|| convolution(9, &["streams", "overlapping-streams"]));
}

#[test]
fn threads_convolve_at_once() {
    on_every_route(|| convolution(8, &["threads"]));
}

#[test]
fn every_pass_matches_the_cpu() {
    on_every_route(|| program("passes", 9, &["plain"]));
    let groups = ["planar", "solid", "fused", "searches", "tiles", "wide-padding"];
    run_noting_functions(&mut program("passes", 9, &groups)).clean();
    program("passes", 8, &["fused", "searches"]).run().clean();
}

#[test]
fn our_kernels_pass_in_strict_mode() {
    let strictly = |name| {
        let mut command = strictly_simulated(build(name, 9));
        command.env("ZLUDA_ROUTE", "own");
        command
    };
    strictly("passes").args(["planar", "fused"]).run().clean();
    assert_as_recorded(&strictly("layers").run().clean(), LAYERS, BAD_PARAM);
}

#[test]
#[ignore = "slow"]
fn large_convolutions_run_in_tiles() {
    let kernels = dispatches(convolution(8, &["large"]).env("ZLUDA_ROUTE", "rocblas"));
    assert_eq!(kernels.iter().filter(|it| it.kernel.starts_with("zluda_gather")).count(), 4);
}

#[test]
fn a_network_takes_one_launch_of_our_kernel_for_each_layer() {
    let kernels = dispatches(&mut convolution(8, &["network-f16", "network-f32"]));
    assert!(kernels.len() == 36 && kernels.iter().all(Dispatch::is_own_product), "{kernels:?}");
}

#[test]
fn a_forced_route_runs_its_own_kernels_and_never_a_naive_one() {
    for (route, network, wanted) in [
        ("miopen", "network-f32", &["Im2d2Col", "zluda_pointwise", "Cijk_"][..]),
        ("rocblas", "network-f16", &["zluda_gather", "_HHS_"]),
    ] {
        let kernels = dispatches(convolution(8, &[network]).env("ZLUDA_ROUTE", route));
        let has = |part: &str| kernels.iter().any(|it| it.kernel.contains(part));
        assert!(wanted.iter().all(|it| has(it)) && !has("naive"), "{kernels:?}");
        // rocBLAS has WMMA kernels only for gfx11.
        let mut halves = kernels.iter().filter(|it| it.kernel.contains("_HHS_"));
        assert!(halves.all(|it| it.is_wmma_gemm() == (gpu() == "gfx1101")), "{kernels:?}");
    }
}

#[test]
fn the_log_gives_each_plan_once_with_its_reason() {
    let log = debug_log(&mut convolution(8, &["scaling"]));
    let count = |log: &str, text| log.lines().filter(|line| line.contains(text)).count();
    assert_eq!(count(&log, "our kernel, as MIOpen has no tuned kernel"), 2, "{log}");
    assert_eq!(
        count(&log, "our kernel, as MIOpen has nothing better than its naive solver"),
        2,
        "{log}"
    );
    assert_eq!(log.lines().count(), 4, "{log}");
    let log = debug_log(convolution(8, &["scaling"]).env("ZLUDA_ROUTE", "miopen"));
    assert_eq!(count(&log, "GEMM), as ZLUDA_ROUTE asks for it"), 2, "{log}");
    assert_eq!(count(&log, "as ZLUDA_ROUTE cannot be followed"), 2, "{log}");
    assert_eq!(count(&log, "our kernel, as MIOpen cannot apply this alpha and beta"), 1, "{log}");
}

#[test]
fn a_search_times_every_route() {
    let log = debug_log(&mut program("passes", 9, &["searches"]));
    let routes =
        ["as a search found", "ms for our kernel", "ms for rocBLAS", "ms for MIOpen's solver"];
    assert!(log.lines().any(|line| routes.iter().all(|it| line.contains(it))), "{log}");
}

/// Debian's MIOpen ranks a Winograd solver first here, and lacks its source.
#[test]
fn a_failing_solution_is_passed_over() {
    let log = debug_log(convolution(8, &["winograd"]).env_remove(WINOGRAD));
    assert!(
        log.contains("our kernel, as MIOpen's solver") && log.contains("Winograd) failed"),
        "{log}"
    );
}

#[test]
fn convolutions_need_neither_miopen_nor_rocblas() {
    let empty = tempfile::tempdir().unwrap();
    for (library, reason) in [
        (Some("MIOpen"), "as MIOpen was not found"),
        (Some("rocblas"), "as rocBLAS was not found"),
        (None, "as rocBLAS has no kernels for gfx1"),
    ] {
        let mut command = convolution(9, &["random-nchw", "scaling"]);
        let _rocm = library.map(|it| lacking(&mut command, it));
        let log = debug_log(
            command.envs(library.is_none().then_some(("ROCBLAS_TENSILE_LIBPATH", empty.path()))),
        );
        assert!(log.contains(reason) && !log.contains("MIOpen's solver"), "{log}");
        assert!(log.lines().all(|line| line.starts_with("zluda: debug:")), "{log}");
    }
}

#[test]
fn layers_give_nvidias_results() {
    for major in [8, 9] {
        assert_as_recorded(
            &run_noting_functions(&mut program("layers", major, &["results"])).clean(),
            LAYERS,
            BAD_PARAM,
        );
    }
}

#[test]
fn layers_refuse_what_nvidias_do_and_name_the_argument() {
    for major in [8, 9] {
        let ran =
            program("layers", major, &["wrong"]).env("ZLUDA_LOG", "zluda_dnn=info").run().success();
        assert_as_recorded(
            &ran.stdout,
            include_str!("../programs/dnn/layers-wrong.txt"),
            BAD_PARAM,
        );
        for line in
            ["cudnnSoftmaxBackward: dy has other dimensions", "cudnnAddTensor: beta is null"]
        {
            assert!(ran.stderr.contains(line), "{}", ran.stderr);
        }
    }
}

#[test]
fn graphs_match_the_cpu_and_answer_as_nvidias_do() {
    for major in [8, 9] {
        run_noting_functions(&mut program(
            "graph",
            major,
            &["convolutions", "products", "functions"],
        ))
        .clean();
        let answers = program("graph", major, &["statuses"]).run().success().stdout;
        assert_as_recorded(&answers, include_str!("../programs/dnn/graph.txt"), "BAD_PARAM");
    }
}

#[test]
fn a_graph_of_convolution_sum_bias_and_relu_is_one_launch() {
    let kernels = dispatches(&mut program("graph", 9, &["fusions"]));
    assert!(kernels.len() == 2 && kernels.iter().all(Dispatch::is_own_product), "{kernels:?}");
}

#[test]
fn a_host_pointer_is_named_when_checking_is_on() {
    let program =
        Build::cuda(Cuda::V12, "libraries/host_pointers.cpp").cublas(Cuda::V12).cudnn(9).build();
    let ran = simulated(program).env("ZLUDA_CHECK_POINTERS", "1").run().success();
    assert_eq!(ran.stdout, "7 7 2000 0\n");
    let named = Vec::from_iter(
        ran.stderr
            .lines()
            .filter_map(|it| Some(it.strip_prefix("zluda: error: ")?.split_once(" is 0x")?.0)),
    );
    assert_eq!(
        named,
        ["cublasSgemm_v2: B", "cublasSaxpy_v2: x", "cudnnAddTensor: A"],
        "{}",
        ran.stderr
    );
}

#[test]
fn descriptors_answer_as_nvidias_do() {
    for (major, recorded) in [
        (8, include_str!("../programs/dnn/descriptors-8.txt")),
        (9, include_str!("../programs/dnn/descriptors-9.txt")),
    ] {
        let answers = run_noting_functions(&mut program("descriptors", major, &[])).clean();
        assert_as_recorded(&answers, recorded, BAD_PARAM);
    }
}

#[test]
fn wrong_calls_answer_as_nvidias_do() {
    for major in [8, 9] {
        let answers = run_noting_functions(&mut program("statuses", major, &[])).clean();
        assert_as_recorded(&answers, include_str!("../programs/dnn/statuses.txt"), BAD_PARAM);
    }
}

#[test]
fn it_describes_itself_as_its_header_does() {
    assert_eq!(run_noting_functions(&mut program("versions", 9, &[])).clean(), "1 1\n3 0 567\n");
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
fn halves_are_multiplied_by_wmma_where_the_gpu_has_it() {
    let program = Build::cuda(Cuda::V12, "bench/convolution.cu").cudnn(8).build();
    let kernels = dispatches(simulated(program).args(["f16", "nhwc", "2,96,128,19,3,1"]));
    // A wave makes 32 products in an instruction without WMMA, or 64 in a dual one.
    let least = if gpu() == "gfx1030" { 16 } else { 256 };
    let products = 2 * 96 * 128 * 19 * 19 * 9;
    assert!(
        matches!(&kernels[..], [only] if only.is_own_product() && products / only.instructions > least),
        "{kernels:?}"
    );
}
