//! Programs that use NVIDIA's runtime and the libraries.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use zluda_tests::{Build, Cuda, Run, Stats, dist, launched, workspace};

use crate::{Trace, call, column, files_in};

/// What `trace/missing.cu` calls and we lack.
pub const MISSING: [&str; 4] = [
    "cublasXtCreate",
    "cublasLtLoggerSetMask",
    "cuImportExternalSemaphore",
    "cudnnCreateCTCLossDescriptor",
];

/// The simulator counts the kernels that ran.
#[test]
fn every_runtime_works_traced_and_no_launch_is_missed() {
    for cuda in Cuda::ALL {
        let (trace, stats) = (Trace::new(), Stats::new());
        let program = Build::cuda(cuda, "runtime/launch.cu").build();
        let traced =
            trace.launched(&["--sim"], &program).env("ZLUDA_SIM_STATS", stats.path()).run().clean();
        assert_eq!(traced, launched(&program).run().clean());

        let events = trace.events();
        let launches =
            events.iter().filter(|it| it["event"] == "call" && it["function"] == "cuLaunchKernel");
        let mut traced: Vec<_> = launches
            .filter(|it| it["failed"] != true)
            .map(|it| it["kernel"].as_str().unwrap())
            .collect();
        let mut ran: Vec<_> = stats.dispatches().into_iter().map(|it| it.kernel).collect();
        ran.retain(|kernel| !kernel.starts_with("__amd_rocclr"));
        traced.sort_unstable();
        ran.sort_unstable();
        assert!(!ran.is_empty() && traced == ran, "{cuda:?}: {traced:?} {ran:?}");
        assert_eq!(call(&events, "HANDSHAKE[1]")["result"], "CUDA_SUCCESS");
        assert!(!files_in(&trace.path().join("modules"), "ptx").is_empty());
        assert_eq!(trace.report()["supported"], true);
    }
}

#[test]
fn the_network_gives_the_same_answers_and_lacks_nothing() {
    let trace = Trace::new();
    let program = Build::cuda(Cuda::V12, "resnet/resnet.cu").cublas(Cuda::V12).cudnn(8).build();
    assert_eq!(trace.by_variables(&program).run().clean(), launched(&program).run().clean());
    let summary = trace.report();
    assert_eq!([&summary["missing"], &summary["failed"], &summary["kernels"]], [&json!([]); 3]);
    assert_eq!(call(&trace.events(), "cudnnConvolutionForward")["library"], "libcudnn.so.8");
}

#[test]
fn exactly_the_missing_functions_are_listed() {
    let trace = Trace::new();
    let build =
        Build::cuda(Cuda::V13, "trace/missing.cu").cublas(Cuda::V13).cublas_lt(Cuda::V13).cudnn(9);
    assert_eq!(
        trace.launched(&["--sim"], build.build()).run().success().stdout,
        "801 801 801 15 15 15 3000\n"
    );
    let summary = trace.report();
    let missing = &summary["missing"];
    assert_eq!(
        column(missing, "library"),
        ["libcublas.so.13", "libcublasLt.so.13", "libcuda.so.1", "libcudnn.so.9"]
    );
    assert_eq!(column(missing, "function"), MISSING);
    assert_eq!(column(missing, "calls"), [2, 1, 3, 1]);
    let caller = missing[2]["first_caller"].as_str().unwrap();
    assert!(
        caller.starts_with("wants_interop (missing+0x")
            && caller.ends_with("through cudaImportExternalSemaphore"),
        "{caller}"
    );
    assert_eq!((&summary["supported"], &summary["failed"]), (&json!(false), &json!([])));

    let events = trace.events();
    let (gemm, tensor) = (
        &call(&events, "cublasSgemm_v2")["arguments"],
        &call(&events, "cudnnSetTensorNdDescriptor")["arguments"],
    );
    assert_eq!(
        [&gemm["transa"], &gemm["alpha"], &gemm["ldc"]],
        [&json!("CUBLAS_OP_T"), &json!(1.5), &json!(1)]
    );
    assert_eq!(
        [&tensor["dataType"], &tensor["dimA"]],
        [&json!("CUDNN_DATA_HALF"), &json!([2, 3, 4, 5])]
    );
}

/// Lacking one of them, `cublasCreate` fails with status 14.
#[test]
fn every_name_that_nvidias_cublas_resolves_is_exported() {
    let names = fs::read_to_string(workspace().join("tests/trace/cublas-12.8-names.txt")).unwrap();
    let names: BTreeSet<_> = names.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(names.contains("cuGraphInstantiate") && names.len() > 80);
    let listing = std::process::Command::new(zluda_tests::llvm_tool("llvm-nm"))
        .args(["--dynamic", "--defined-only", "--just-symbol-name"])
        .arg(dist().join("trace/libcuda.so.1"))
        .run()
        .clean();
    assert_eq!(Vec::from_iter(names.difference(&listing.lines().collect())), [&""; 0]);
}
