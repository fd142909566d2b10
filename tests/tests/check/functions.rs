//! Imported functions and the libraries that they come from.

use std::collections::BTreeSet;

use zluda_tests::{dist, launched};

use crate::*;

/// The names in a log of what is not supported.
fn refused(log: &str) -> BTreeSet<&str> {
    let lines = log.lines().filter_map(|it| it.strip_prefix("zluda: warning: "));
    lines
        .filter_map(|it| it.strip_suffix(" is not supported"))
        .filter(|it| !it.contains(' '))
        .collect()
}

#[test]
fn missing_are_just_the_functions_that_refuse() {
    let (site, call_all) = (Site::new(), Build::host("check/call_all.cpp").build());
    for (library, not_supported) in [
        ("libcuda.so.1", 801),
        ("libcublas.so.11", 15),
        ("libcublas.so.13", 15),
        ("libcublasLt.so.12", 15),
        ("libcudnn.so.8", 9),
        ("libcudnn.so.9", 3000),
    ] {
        let exports = Command::new("nm")
            .args(["-Dj", "--defined-only"])
            .arg(dist().join(library))
            .run()
            .clean();
        let exports: Vec<_> = exports.lines().filter(|it| it.starts_with("cu")).collect();
        site.nvidias(library, &exports);
        let answer = check(site.caller("program", &exports, library)).is("partly", &["function"]);

        let mut command = Command::new(&call_all);
        let ran = command
            .env_remove("ZLUDA_LOG")
            .arg(dist().join(library))
            .args(&exports)
            .run()
            .success();
        let missing = answer.functions(library, "missing");
        assert_eq!(BTreeSet::from_iter(missing.iter().copied()), refused(&ran.stderr), "{library}");
        let implemented = answer.functions(library, "implemented");
        assert_eq!(implemented.len() + missing.len(), exports.len(), "{library}");
        for name in implemented {
            assert!(
                !ran.stdout.contains(&format!("{name} {not_supported}\n")),
                "{name} only refuses"
            );
        }
    }
}

#[test]
fn the_shared_runtime_lacks_what_the_driver_lacks() {
    let build = Build::cuda(Cuda::V12, "check/kernels.cu").arg("-DMORE");
    let program = build.shared_runtime(Cuda::V12).build();
    let answer = check(&program);
    let runtime = answer.library("libcudart.so.12");
    assert_eq!(runtime["role"], "on_driver");
    let needs = list(&runtime["functions"]).iter().filter_map(|it| it["needs"].as_str());
    let log = launched(&program).run().success().stderr;
    let refused = refused(&log).into_iter().map(|name| name.split('_').next().unwrap());
    let missing = BTreeSet::from(["cuImportExternalMemory"]);
    assert_eq!(
        [BTreeSet::from_iter(needs), BTreeSet::from_iter(refused)],
        [missing.clone(), missing]
    );
}

#[test]
fn a_function_that_we_do_not_export_stops_the_program_when_the_loader_binds_it() {
    let site = Site::new();
    site.nvidias("libcublas.so.12", &["cublasOfTomorrow"]);
    let starts = |program| launched(program).run().status.success();
    for (binding, verdict) in [("now", "no"), ("lazy", "partly")] {
        let program = site.caller(
            "program",
            &["cublasOfTomorrow"],
            &format!("libcublas.so.12 -Wl,-z,{binding}"),
        );
        let answer = check(&program).is(verdict, &["function"]);
        assert_eq!(answer.functions("libcublas.so.12", "unknown"), ["cublasOfTomorrow"]);
        assert_eq!(starts(program), verdict != "no");
    }
    let source =
        "__attribute__((weak)) int cublasOfTomorrow(); int main() { return !!cublasOfTomorrow; }";
    let weak = site.gcc("weak", source, "libcublas.so.12 -Wl,-z,now");
    check(&weak).is("yes", &[]);
    assert!(starts(weak));
}

#[test]
fn a_programs_own_function_with_a_name_like_cudas_is_not_cudas() {
    let site = Site::new();
    site.nvidias("libcuda.so.1", &["cuInit"]);
    site.gcc("libown.so", "int cuHelper() { return 0; }", "");
    let program = site.caller(
        "program",
        &["cuInit", "cuHelper"],
        "libcuda.so.1 libown.so -Wl,-rpath,$ORIGIN",
    );
    assert_eq!(list(&check(program).is("yes", &[]).library("libcuda.so.1")["functions"]).len(), 1);
}

#[test]
fn each_of_nvidias_other_libraries_has_its_answer() {
    for (library, function, role, if_found, if_not) in [
        ("libnvrtc.so.12", "nvrtcVersion", "needs_no_gpu", &[][..], &["not_found"][..]),
        ("libcudart.so.12", "cudaMalloc", "on_driver", &[], &["not_found"]),
        ("libcudart.so.10.2", "cudaMalloc", "on_driver", &["library"], &["not_found", "library"]),
        ("libcurand.so.10", "curandCreateGenerator", "on_driver", &[], &["not_found", "library"]),
        ("libcufft.so.11", "cufftCreate", "unavailable", &["library"], &["library"]),
        ("libnvcuvid.so.1", "cuvidCreateDecoder", "unavailable", &["library"], &["library"]),
        ("libcublas.so.10", "cublasCreate_v2", "unavailable", &["library"], &["library"]),
        ("libcublas-1a2b3c4d.so.12", "cublasCreate_v2", "unavailable", &["library"], &["library"]),
        ("libcudnn_ops.so.9", "cudnnOpTensor", "unavailable", &["library"], &["library"]),
    ] {
        let site = Site::new();
        let file = site.nvidias(library, &[function]);
        let program = site.caller("program", &[function], &format!("{library} -Wl,-rpath,$ORIGIN"));
        let answer =
            check(&program).is(if if_found.is_empty() { "yes" } else { "partly" }, if_found);
        assert_eq!(answer.library(library)["role"], role);
        fs::remove_file(file).unwrap();
        // The machine may have NVIDIA's own.
        if !Command::new(&program).run().status.success() {
            check(&program).is("no", if_not);
        }
    }
}

#[test]
fn a_library_on_the_driver_is_judged_by_its_kernels_if_it_is_called() {
    let site = Site::new();
    let fatbin = fs::read(nvcc(&["-fatbin", "-gencode=arch=compute_75,code=sm_75"])).unwrap();
    site.gcc(
        "libcurand.so.10",
        &(array("code", &fatbin) + "int curandCreateGenerator() {}"),
        "-Wl,--default-symver",
    );
    site.nvidias("libcudnn_ops.so.9", &["cudnnOpTensor"]);
    let flags = "libcurand.so.10 libcudnn_ops.so.9 -Wl,-rpath,$ORIGIN";
    check(site.caller("idle", &[], flags)).is("yes", &[]);
    let answer =
        check(site.caller("busy", &["curandCreateGenerator"], flags)).is("no", &["no_ptx"]);
    assert_eq!(answer.json["images"][0]["file"], "libcurand.so.10");
}

#[test]
fn a_library_that_we_replace_lacks_nothing_itself() {
    let site = Site::new();
    site.nvidias("libcublasLt.so.12", &["cublasLtPrivate"]);
    let library =
        site.caller("libcublas.so.12", &["cublasLtPrivate"], "libcublasLt.so.12 -Wl,-z,now");
    assert_eq!(list(&check(library).is("yes", &[]).json["libraries"]).len(), 1);
}

#[test]
fn cublas_that_is_linked_statically_cannot_be_replaced() {
    let site = Site::new();
    let code = array("code", &fs::read(nvcc(&["-fatbin", "-arch=compute_75"])).unwrap());
    let source = format!("{code} int cublasCreate_v2() {{}} int main() {{}}");
    check(site.gcc("symbols", &source, "")).is("partly", &["static_library"]).says("cuBLAS");
    let source = format!("{source} const char *variable = \"CUBLAS_LOGDEST_DBG\";");
    check(site.gcc("stripped", &source, "-s")).is("partly", &["static_library"]);
    let source = format!(
        "{code} int cublasCreate_v2() {{ dlopen(\"libcublas.so.12\", 1); }} int main() {{}}"
    );
    let answer = check(site.gcc("stub", &source, "")).is("yes", &[]).says("opens by name");
    assert_eq!(answer.library("libcublas.so.12")["linked"], false);
}
