//! The main way in: only `*.dll` is copied beside a program that uses NVIDIA's real runtime.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::windows::{self, Folder, Sdk, Wine, bridge};
use zluda_tests::{Build, Cuda, Run, Stats};

/// Our residual network, which calls the runtime, cuBLAS and cuDNN as KataGo does.
pub fn resnet(cudnn: u32) -> PathBuf {
    Build::windows_cuda("resnet/resnet.cu").cublas(Cuda::V12).cudnn(cudnn).build()
}

/// A folder called `name` with the network and all that a user copies, and the program in it.
fn installed(name: &str, cudnn: u32) -> (Folder, PathBuf) {
    let folder = Folder::named(name).with_runtime().with_our_dlls();
    let program = folder.add(resnet(cudnn));
    (folder, program)
}

/// Runs the network in `modes`. It checks its answers against the CPU.
#[track_caller]
pub fn assert_right(command: &mut Command, modes: &[&str]) {
    let stats = Stats::new();
    let output = command.args(modes).env("ZLUDA_SIM_STATS", stats.path()).run().clean();
    let right = output.lines().filter(|line| line.ends_with(": ok")).count();
    assert_eq!(right, modes.len(), "{output}");
    let own_kernels = stats.dispatches().into_iter().filter(|it| it.kernel.contains("activate"));
    assert_eq!(own_kernels.count(), 8 * modes.len());
}

const EVERY_MODE: [&str; 3] = ["fp32", "fp16-nchw", "fp16-nhwc"];

#[test]
fn cudnn_8_with_ptx_compiled_by_the_windows_worker() {
    let ((folder, program), sdk) = (installed("katago", 8), Sdk::new(6));
    let cache = Folder::named("cache");
    let command = || {
        let mut command = Wine::shared().with_sdk(&sdk, &program);
        command.env("ZLUDA_CACHE_DIR", windows::path(cache.path()));
        command
    };

    fs::remove_file(folder.path().join("zluda_worker.dll")).unwrap();
    let ran = command().arg("fp32").run();
    assert!(!ran.status.success() && ran.stderr.contains("zluda_worker.dll"), "{ran:?}");

    folder.add(windows::dist().join("zluda_worker.dll"));
    assert_right(&mut command(), &EVERY_MODE);
}

#[test]
fn cudnn_9_in_folders_with_spaces_and_other_alphabets() {
    let (_folder, program) = installed("Мои игры/囲碁 (Go), é", 9);
    let (sdk, cache) = (Folder::named("Données/ROCm 7"), Folder::named("Łukasz Ż/кэш"));
    Sdk::lay_out(sdk.path(), 7);
    let mut command = Wine::shared().command(program);
    command.env("HIP_PATH", windows::path(sdk.path()));
    assert_right(command.env("ZLUDA_CACHE_DIR", windows::path(cache.path())), &EVERY_MODE);
    assert_ne!(fs::read_dir(cache.path()).unwrap().count(), 0);
}

#[test]
fn cudnn_9_renamed_to_cudnn_8() {
    let ((folder, program), sdk) = (installed("renamed", 8), Sdk::new(7));
    let [old, new] = ["cudnn64_9.dll", "cudnn64_8.dll"].map(|name| folder.path().join(name));
    fs::rename(old, new).unwrap();
    assert_right(&mut Wine::shared().with_sdk(&sdk, program), &["fp32", "fp16-nhwc"]);
}

/// The driver puts HIP into System32, and a terminal opened before the installer has no `HIP_PATH`.
#[test]
fn the_sdk_is_found_with_no_variable() {
    let ((_folder, program), wine) = (installed("katago", 8), Wine::private());
    let sdk = wine.drive_c().join("Program Files/AMD/ROCm/6.2");
    Sdk::lay_out(&sdk, 6);
    fs::remove_file(sdk.join("bin/amdhip64_6.dll")).unwrap();
    for major in [6, 7] {
        let name = format!("amdhip64_{major}.dll");
        let file = wine.drive_c().join("windows/system32").join(&name);
        fs::write(file, bridge(&name, major)).unwrap();
    }
    assert_right(&mut wine.command(program), &["fp16-nhwc"]);
}

#[test]
fn a_missing_sdk_gives_a_status_and_the_fix() {
    let (_folder, program) = installed("katago", 8);
    let ran = Wine::shared().command(&program).run();
    assert_eq!(ran.status.code(), Some(1), "{ran:?}");
    // cudaErrorNoDevice
    assert!(ran.stdout.trim_end().ends_with("gave status 100"), "{ran:?}");
    let [message] = Vec::from_iter(ran.stderr.lines())[..] else { panic!("{ran:?}") };
    for part in ["zluda:", "amdhip64_6.dll", "install AMD's HIP SDK", "HIP_PATH"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn the_network_needs_no_rocblas() {
    let ((_folder, program), sdk) = (installed("katago", 8), Sdk::new(7));
    fs::remove_file(sdk.bin().join("rocblas.dll")).unwrap();
    let output = Wine::shared().with_sdk(&sdk, program).arg("fp32").run().clean();
    assert!(output.trim_end().ends_with(": ok"), "{output}");
}

/// A program of `tests/programs/runtime`, made to import cuBLAS, which brings in the driver.
fn runtime_program(folder: &Folder, name: &str) -> PathBuf {
    let build = Build::windows_cuda(format!("runtime/{name}.cu")).cublas(Cuda::V12);
    folder.add(build.arg("-Wl,-u,__imp_cublasCreate_v2").build())
}

#[test]
fn a_second_run_compiles_nothing() {
    let (folder, sdk) = (Folder::named("launch").with_runtime().with_our_dlls(), Sdk::new(7));
    let (program, cache) = (runtime_program(&folder, "launch"), Folder::named("cache"));
    let compiles = || {
        let mut command = Wine::shared().with_sdk(&sdk, &program);
        command.env("ZLUDA_CACHE_DIR", windows::path(cache.path()));
        let ran = command.env("ZLUDA_LOG", "ptx_jit=info").run().success();
        assert_eq!(ran.stdout.trim_end(), "all results are right");
        ran.stderr.lines().count()
    };
    assert_eq!([compiles(), compiles()], [3, 0]);
}

#[test]
fn default_streams_keep_their_implicit_order() {
    let (folder, sdk) = (Folder::named("streams").with_runtime().with_our_dlls(), Sdk::new(7));
    let mut command = Wine::shared().with_sdk(&sdk, runtime_program(&folder, "stream_order"));
    // Streams that share a hardware queue would be in order by accident.
    let output = command.env("GPU_MAX_HW_QUEUES", "8").run().clean();
    assert_eq!(output.trim_end(), "streams keep their order");
}
