//! Other people's programs, unmodified. Each test also asserts that kernels ran.

use std::path::Path;
use std::process::Command;

use zluda_tests::{Run, Stats, gpu, lacking, overlay_with_ffmpeg, simulated, zluda};

fn recorded(stats: &Stats, program: &Path) -> Command {
    let mut command = zluda();
    command
        .args(["run", &format!("--sim={}", gpu()), "--stats"])
        .arg(stats.path())
        .arg("--")
        .arg(program);
    command
}

#[test]
fn ffmpeg_overlays_a_video() {
    let stats = Stats::new();
    overlay_with_ffmpeg(|ffmpeg| recorded(&stats, ffmpeg)).unwrap();
    // Three planes of five frames.
    assert_eq!(stats.dispatches().iter().filter(|it| it.kernel == "Overlay_Cuda").count(), 15);
}

#[test]
#[ignore = "needs KATAGO=path"]
fn katago_passes_its_own_test_on_amds_kernels() {
    let katago = std::env::var_os("KATAGO").expect("KATAGO names a CUDA build of KataGo");
    let verdict = zluda_tests::zluda().args(["check", "--deep"]).arg(&katago).run().clean();
    assert!(verdict.contains("Verdict: Yes"), "{verdict}");
    let (stats, folder) = (Stats::new(), tempfile::tempdir().unwrap());
    recorded(&stats, katago.as_ref())
        .current_dir(folder.path())
        .arg("runtinynntests")
        .arg(folder.path())
        .arg("1.0")
        .run()
        .success();
    let dispatches = stats.dispatches();
    assert!(dispatches.iter().any(|it| it.is_rocblas_gemm()), "rocBLAS ran no GEMM");
    assert!(!dispatches.iter().any(|it| it.kernel.contains("naive")), "a naive MIOpen kernel ran");
}

#[test]
#[ignore = "needs KATAGO=path"]
fn katago_passes_under_the_tracer_and_lacks_nothing() {
    let katago = std::env::var_os("KATAGO").expect("KATAGO names a CUDA build of KataGo");
    let folder = tempfile::tempdir().unwrap();
    let mut traced = zluda();
    traced.current_dir(&folder).args(["trace", "--sim", "-o", "trace", "--"]).arg(katago);
    traced.args(["runtinynntests", ".", "1.0"]).run().success();
    let report = zluda().current_dir(&folder).args(["report", "trace"]).run().clean();
    assert!(report.ends_with("Nothing is missing for this run.\n"), "{report}");
}

#[test]
#[ignore = "needs KATAGO=path"]
fn katago_passes_without_miopen_and_without_rocblass_kernels_too() {
    let katago = std::env::var_os("KATAGO").expect("KATAGO names a CUDA build of KataGo");
    for has_kernels in [true, false] {
        let (stats, folder) = (Stats::new(), tempfile::tempdir().unwrap());
        let mut command = simulated(&katago);
        let _rocm = lacking(&mut command, "MIOpen");
        command.envs((!has_kernels).then_some(("ROCBLAS_TENSILE_LIBPATH", folder.path())));
        command.env("ZLUDA_SIM_STATS", stats.path()).current_dir(&folder);
        command.args(["runtinynntests", ".", "1.0"]).run().success();
        assert_eq!(stats.dispatches().iter().any(|it| it.is_rocblas_gemm()), has_kernels);
    }
}
