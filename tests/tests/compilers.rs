//! Under `zluda run`, NVIDIA's run-time compilers keep the PTX in their cubins, however a program
//! reaches them. The ladder's rung `cuda_python` tries their other options.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use zluda_tests::compilers::cubin_has_ptx;
use zluda_tests::{Build, Run, launched, python_packages};

fn library(environment: &str, path: &str) -> PathBuf {
    python_packages(environment).join("nvidia").join(path)
}

#[track_caller]
fn keeps_ptx_only_under_the_launcher(program: &Path, libraries: &[&Path], nvrtc: &Path) {
    // From 12.9, NVRTC starts the driver if it finds one.
    let has_ptx = [Command::new(program), launched(program)].map(|mut command| {
        // NVRTC opens its built-in headers by name.
        command.env("LD_LIBRARY_PATH", env::join_paths(nvrtc.parent()).unwrap());
        cubin_has_ptx(|source, out| drop(command.args([source, out]).args(libraries).run().clean()))
    });
    assert_eq!(has_ptx, [false, true], "{libraries:?}");
}

#[test]
fn each_major_version_when_it_is_opened() {
    let program = Build::host("command/compilers.cpp").build();
    for (environment, nvrtc, linker) in [
        ("compilers", "cuda_nvrtc/lib/libnvrtc.so.11.2", None),
        ("cuda", "cuda_nvrtc/lib/libnvrtc.so.12", Some("nvjitlink/lib/libnvJitLink.so.12")),
        ("compilers", "cu13/lib/libnvrtc.so.13", Some("cu13/lib/libnvJitLink.so.13")),
    ] {
        let nvrtc = library(environment, nvrtc);
        keeps_ptx_only_under_the_launcher(&program, &[&nvrtc], &nvrtc);
        if let Some(linker) = linker.map(|it| library(environment, it)) {
            keeps_ptx_only_under_the_launcher(&program, &[&nvrtc, &linker], &nvrtc);
        }
    }
}

#[test]
fn each_kind_of_import() {
    let nvrtc = library("cuda", "cuda_nvrtc/lib/libnvrtc.so.12");
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"] {
        let build = Build::host("command/compilers.cpp").args(["-DLINKED", binding]);
        let build = build.path_arg("-L", nvrtc.parent().unwrap()).arg("-l:libnvrtc.so.12");
        keeps_ptx_only_under_the_launcher(&build.build(), &[], &nvrtc);
    }
}
