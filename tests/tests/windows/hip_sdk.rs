//! Which HIP and rocBLAS are taken, where a machine has several.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use zluda_tests::windows::{self, Folder, Sdk, Wine, bridge};
use zluda_tests::{Build, Cuda, Run};

fn put(folder: &Path, name: &str, major: u32) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(name), bridge(name, major)).unwrap();
}

/// A program that prints the files of HIP and rocBLAS, once cuBLAS has needed both.
fn program(folder: &Folder) -> PathBuf {
    for name in ["nvcuda.dll", "cublas64_12.dll"] {
        folder.add(windows::dist().join(name));
    }
    folder.add(Build::windows("windows/which_rocm.cpp").cublas(Cuda::V12).build())
}

#[track_caller]
fn assert_takes(command: &mut Command, files: [&str; 2]) {
    let output = command.run().clean().to_lowercase();
    let lines = Vec::from_iter(output.lines());
    let fits = |(line, file): (&&str, &str)| line.ends_with(file);
    assert!(lines.len() == 2 && lines.iter().zip(files).all(fits), "{output}");
}

#[test]
fn the_sdks_rocblas_runs_on_the_drivers_hip_of_its_release() {
    let (wine, folder) = (Wine::private(), Folder::named("program"));
    let (program, root) = (program(&folder), wine.drive_c().join("Program Files/AMD/ROCm"));
    for (version, major) in [("6.2", 6), ("6.10", 6), ("7.1", 7)] {
        Sdk::lay_out(&root.join(version), major);
        put(&wine.drive_c().join("windows/system32"), &format!("amdhip64_{major}.dll"), major);
    }
    let newest = [r"system32\amdhip64_7.dll", r"7.1\bin\rocblas.dll"];
    assert_takes(&mut wine.command(&program), newest);
    assert_takes(wine.command(&program).env("HIP_PATH", r"C:\uninstalled"), newest);
    assert_takes(
        wine.command(&program).env("HIP_PATH", r#""C:\Program Files\AMD\ROCm\6.2\""#),
        [r"system32\amdhip64_6.dll", r"6.2\bin\rocblas.dll"],
    );
    fs::remove_dir_all(root.join("7.1")).unwrap();
    assert_takes(&mut wine.command(&program), ["amdhip64_6.dll", r"6.10\bin\rocblas.dll"]);
}

#[test]
fn rocms_wheels_are_found_in_a_python_environment() {
    let (inside, outside) = (Folder::named("venv/Scripts"), Folder::named("program"));
    let environment = inside.path().parent().unwrap();
    let packages = environment.join("Lib/site-packages");
    put(&packages.join("_rocm_sdk_core/bin"), "amdhip64_7.dll", 7);
    let libraries = packages.join("_rocm_sdk_libraries_gfx110X_all");
    Sdk::lay_out(&libraries, 7);
    fs::remove_file(libraries.join("bin/amdhip64_7.dll")).unwrap();
    let wheels = [r"_core\bin\amdhip64_7.dll", r"_gfx110x_all\bin\rocblas.dll"];

    assert_takes(&mut Wine::shared().command(program(&inside)), wheels);
    let core = packages.join("_rocm_sdk_core");
    for (variable, folder) in [("VIRTUAL_ENV", environment), ("HIP_PATH", &core)] {
        let mut command = Wine::shared().command(program(&outside));
        assert_takes(command.env(variable, windows::path(folder)), wheels);
    }
}

#[test]
fn a_rocblas_for_another_hip_is_refused() {
    let (folder, sdk) = (Folder::named("program"), Sdk::new(7));
    put(&sdk.bin(), "rocblas.dll", 6);
    put(folder.path(), "amdhip64_7.dll", 7);
    let ran = Wine::shared().with_sdk(&sdk, program(&folder)).run();
    assert!(!ran.status.success(), "{ran:?}");
    assert!(ran.stderr.contains("rocblas.dll is not built for"), "{ran:?}");
}

#[test]
fn a_routine_that_needs_rocblas_gives_the_fix_where_there_is_none() {
    let (folder, sdk) = (Folder::named("program"), Sdk::new(7));
    fs::remove_file(sdk.bin().join("rocblas.dll")).unwrap();
    let ran = Wine::shared().with_sdk(&sdk, program(&folder)).run();
    assert_eq!(ran.status.code(), Some(1), "{ran:?}");
    assert!(ran.stderr.contains("rocBLAS was not found"), "{ran:?}");
    assert!(ran.stderr.contains("install AMD's HIP SDK"), "{ran:?}");
}
