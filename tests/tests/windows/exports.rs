//! Each DLL has every function that NVIDIA's headers declare for Windows, in any version that its
//! file may be renamed to, and lists them all for the command.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use zluda_tests::windows::dist;
use zluda_tests::{Cuda, Run, llvm_tool, mingw_tool, tool};

/// The functions with this `prefix` and then a capital letter.
fn declared(folders: &[PathBuf], headers: &[&str], prefix: &str) -> BTreeSet<String> {
    let mut gcc = Command::new(mingw_tool("gcc"));
    gcc.args(folders.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
    // These declare the older forms of each function too.
    gcc.args(["-D__CUDA_API_VERSION_INTERNAL", "-DNVML_NO_UNVERSIONED_FUNC_DEFS"]);
    let fits = |name: &String| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    zluda_tests::declared(&mut gcc, headers).into_iter().filter(fits).collect()
}

#[track_caller]
fn check(dlls: &[&str], functions: &BTreeSet<String>, at_least: usize) {
    assert!(functions.len() >= at_least, "the headers gave {} functions", functions.len());
    for dll in dlls {
        let read = |flag| {
            Command::new(llvm_tool("llvm-readobj")).arg(flag).arg(dist().join(dll)).run().clean()
        };
        let (exports, list) = (read("--coff-exports"), read("--string-dump=.zludafn"));
        let exported = exports.lines().filter_map(|line| line.trim().strip_prefix("Name: "));
        let listed = list.lines().filter_map(|line| line.split_once("] ")?.1.get(1..));
        let (exported, mut listed) = (BTreeSet::from_iter(exported), Vec::from_iter(listed));
        let missing = Vec::from_iter(functions.iter().filter(|it| !exported.contains(it.as_str())));
        assert!(missing.is_empty(), "{dll} lacks {missing:?}");
        listed.sort_unstable();
        assert_eq!(listed, Vec::from_iter(exported), "{dll}");
    }
}

#[test]
fn the_driver() {
    let headers = ["d3d9.h", "d3d11.h", "cuda.h", "cudaGL.h", "cudaProfiler.h"];
    let headers = [&headers[..], &["cudaD3D9.h", "cudaD3D10.h", "cudaD3D11.h"]].concat();
    let folders = [Cuda::V13.include(), tool("direct3d-interop").join("include")];
    let functions = declared(&folders, &headers, "cu");
    assert!(functions.contains("cuD3D11GetDevice") && functions.contains("cuWGLGetDevice"));
    check(&["nvcuda.dll"], &functions, 650);
}

#[test]
fn nvml() {
    check(&["nvml.dll"], &declared(&[tool("nvml-13.0").join("include")], &["nvml.h"], "nvml"), 350);
}

#[test]
fn cublas_and_cublaslt() {
    let of = |cuda: Cuda| {
        ["cublas.h", "cublasXt.h", "cublasLt.h"]
            .map(|it| declared(&[cuda.include()], &[it], "cublas"))
    };
    let all = Cuda::ALL.into_iter().flat_map(of).flatten();
    let (lt, main) = all.partition(|name| name.starts_with("cublasLt"));
    check(&["cublas64_11.dll", "cublas64_12.dll", "cublas64_13.dll"], &main, 700);
    check(&["cublasLt64_11.dll", "cublasLt64_12.dll", "cublasLt64_13.dll"], &lt, 45);
}

#[test]
fn cudnn_and_its_parts() {
    let of = |major| {
        let folders = [tool(&format!("cudnn-{major}")).join("include"), Cuda::V12.include()];
        declared(&folders, &["cudnn.h"], "cudnn")
    };
    let names = fs::read_dir(dist()).unwrap().map(|it| it.unwrap().file_name().into_string());
    let dlls = Vec::from_iter(names.flatten().filter(|name| name.starts_with("cudnn")));
    assert_eq!(dlls.len(), 2 + 6 + 7, "{dlls:?}");
    let dlls = Vec::from_iter(dlls.iter().map(String::as_str));
    check(&dlls, &[8, 9].into_iter().flat_map(of).collect(), 270);
}
