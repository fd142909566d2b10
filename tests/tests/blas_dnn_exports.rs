//! Each library has NVIDIA's SONAME and version node, and every function in NVIDIA's headers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::{Build, Cuda, Run, dist, simulated, tool};

/// The functions that a C compiler finds declared in `header`.
fn declared(folders: &[PathBuf], header: &str) -> Vec<String> {
    let mut gcc = Command::new("gcc");
    for folder in folders {
        gcc.arg("-I").arg(folder);
    }
    zluda_tests::declared(&mut gcc, &[header])
}

fn check(soname: &str, functions: impl IntoIterator<Item = String>, at_least: usize) {
    let read =
        |flag| Command::new("readelf").args(["-W", flag]).arg(dist().join(soname)).run().clean();
    assert!(read("--dynamic").contains(&format!("Library soname: [{soname}]")));
    let is_node = |line: &str| {
        line.contains("Flags: none") && line.contains("Index:") && line.ends_with(soname)
    };
    assert!(read("--version-info").lines().any(is_node), "{soname} lacks its version node");

    let symbols = read("--dyn-syms");
    let defined = symbols.lines().filter(|line| line.contains(" FUNC ") && !line.contains(" UND "));
    let exported: BTreeSet<_> =
        defined.filter_map(|line| line.rsplit(' ').next()?.split('@').next()).collect();
    let functions: BTreeSet<_> = functions.into_iter().collect();
    assert!(
        functions.len() >= at_least,
        "the headers of {soname} gave {} functions",
        functions.len()
    );
    let missing: Vec<_> =
        functions.iter().filter(|name| !exported.contains(name.as_str())).collect();
    assert!(missing.is_empty(), "{soname} lacks {missing:?}");
    let foreign: Vec<_> = exported.iter().filter(|name| !name.starts_with(&soname[3..8])).collect();
    assert!(foreign.is_empty(), "{soname} exports {foreign:?}");
}

#[test]
fn cublas_and_cublaslt() {
    for cuda in Cuda::ALL {
        let headers = ["cublas.h", "cublasXt.h", "cublasLt.h"];
        let (lt, main): (Vec<_>, Vec<_>) = headers
            .iter()
            .flat_map(|header| declared(&[cuda.include()], header))
            .filter(|name| name.starts_with("cublas"))
            .partition(|name| name.starts_with("cublasLt"));
        check(&format!("libcublas.so.{}", cuda.major()), main, 450);
        check(&format!("libcublasLt.so.{}", cuda.major()), lt, 35);
    }
}

#[test]
fn cudnn() {
    for major in [8, 9] {
        let folders = [tool(&format!("cudnn-{major}")).join("include"), Cuda::V12.include()];
        let functions =
            declared(&folders, "cudnn.h").into_iter().filter(|name| name.starts_with("cudnn"));
        check(&format!("libcudnn.so.{major}"), functions, 200);
    }
}

#[test]
fn what_is_not_implemented_says_so_once() {
    let build = Build::nvcc(Cuda::V12, "libraries/missing.cpp");
    let ran =
        simulated(build.cublas(Cuda::V12).cublas_lt(Cuda::V12).cudnn(8).build()).run().success();
    assert_eq!(ran.stdout, "15 15 9\n15 15 9\n");
    let functions = ["cublasXtCreate", "cublasLtLoggerSetLevel", "cudnnCreateRNNDescriptor"];
    assert_eq!(
        ran.stderr,
        functions.map(|it| format!("zluda: warning: {it} is not supported\n")).concat()
    );
}
