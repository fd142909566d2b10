//! XGBoost 1.7.6 from its Windows wheel, unmodified: built by Microsoft's compiler, with CUDA 11's
//! runtime inside it.

use zluda_tests::windows::{Folder, Sdk, Wine};
use zluda_tests::{Build, Run, Stats, tool};

#[test]
fn trees_trained_on_the_gpu_predict_as_those_trained_on_the_cpu() {
    let (folder, sdk, stats) =
        (Folder::named("xgboost").with_our_dlls(), Sdk::new(7), Stats::new());
    folder.add(tool("xgboost-windows").join("xgboost.dll"));
    let program = folder.add(Build::windows("windows/xgboost.cpp").build());
    let mut command = Wine::shared().with_sdk(&sdk, program);
    let output =
        command.args(["hist", "gpu_hist"]).env("ZLUDA_SIM_STATS", stats.path()).run().clean();

    let numbers = |line: &str| line.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let [cpu, gpu]: [Vec<f32>; 2] = Vec::from_iter(output.lines().map(numbers)).try_into().unwrap();
    assert_eq!([cpu.len(), gpu.len()], [500; 2]);
    assert!(cpu.iter().any(|it| (it - cpu[0]).abs() > 10.0), "the trees have learnt nothing");
    for (row, (cpu, gpu)) in cpu.iter().zip(gpu).enumerate() {
        assert!((cpu - gpu).abs() <= 1e-4, "row {row}: {cpu} on the CPU and {gpu} on the GPU");
    }
    let dispatches = stats.dispatches();
    for kernel in ["SharedMemHistKernel", "EvaluateSplitsKernel"] {
        assert!(dispatches.iter().any(|it| it.kernel.contains(kernel)), "{kernel} did not run");
    }
}
