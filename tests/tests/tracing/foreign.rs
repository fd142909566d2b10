//! Over libraries that are not ours, and that are built and found as NVIDIA's are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use zluda_tests::{Build, Run, dist, scratch};

use crate::{Trace, call, column};

const EXPECTED: &str = "\
create 0 0x5
complex 5.5 6 12 2
by value 321
novel 1204
novel 1204
table 0x20 (nil) 77
caught 42
has 1 0
";

/// The program, which finds the libraries through a path of the given `kind`.
fn program(kind: &str) -> PathBuf {
    let folder = scratch(&format!("foreign{kind}"));
    let mut built: Vec<&str> = Vec::new();
    let part = |number: usize, needed: &[&str]| {
        let build = Build::host("trace/foreign.cpp")
            .arg(format!("-DPART={number}"))
            .path_arg("-L", &folder);
        build
            .args(needed.iter().map(|name| format!("-l:{name}")))
            .path_arg("-Wl,-z,now,-rpath=", &folder)
    };
    for (index, soname) in
        ["libcuda.so.1", "libcublasLt.so.13", "libcublas.so.13"].into_iter().enumerate()
    {
        let versions = if index == 0 { "" } else { ",--default-symver" };
        let flags = ["-shared".into(), "-fPIC".into(), format!("-Wl,-soname,{soname}{versions}")];
        fs::copy(part(index + 1, &built).args(flags).build(), folder.join(soname)).unwrap();
        built.push(soname);
    }
    part(4, &built).arg(format!("-Wl,{kind}")).build()
}

fn check(trace: &Trace, program: &Path, traced: &mut Command) {
    assert_eq!(Command::new(program).run().clean(), EXPECTED);
    assert_eq!(traced.run().clean(), EXPECTED);
    let (summary, events) = (trace.report(), trace.events());
    let (create, nested) = (call(&events, "cublasCreate_v2"), call(&events, "cublasLtCreate"));
    assert_eq!(
        (&nested["parent"], &nested["depth"], &create["depth"]),
        (&create["id"], &json!(1), &json!(0))
    );
    assert!(trace.log().contains("]   cuInit(Flags: 0) = CUDA_SUCCESS"), "{}", trace.log());
    assert_eq!(call(&events, "cublasZdotu")["result"], json!({ "x": 5.5, "y": 6.0 }));
    assert_eq!(call(&events, "cublasZscal")["arguments"]["alpha"], json!({ "x": 3.0, "y": 0.25 }));
    assert_eq!(call(&events, "cuIpcOpenMemHandle_v2")["arguments"]["Flags"], 300);
    assert_eq!(call(&events, "TABLE_30313233[1]")["result"], 1204);

    // All succeeded here. What cuBLAS called for itself is not a need of the program's.
    let missing = column(&summary["missing"], "function");
    for needed in ["cuMipmappedArrayGetSparseProperties", "cuNovelty@14000", "cublasZdotu"] {
        assert!(missing.contains(&&json!(needed)), "{missing:?}");
    }
    assert!(
        !missing.contains(&&json!("cuGraphUpload")) && !missing.contains(&&json!("cublasLtCreate"))
    );
    assert_eq!(summary["processes"][0]["target"], "nvidia");
    assert_eq!(summary["looked_up"]["private_tables"], json!(["TABLE_30313233"]));
}

#[test]
fn the_launcher_beats_an_rpath() {
    let (trace, program) = (Trace::new(), program("--disable-new-dtags"));
    check(&trace, &program, &mut trace.launched(&["--target", "nvidia"], &program));
}

#[test]
fn variables_alone_are_enough_for_a_runpath() {
    let (trace, program) = (Trace::new(), program("--enable-new-dtags"));
    let mut command = trace.by_variables(&program);
    check(
        &trace,
        &program,
        command.env("LD_LIBRARY_PATH", dist().join("trace")).env("ZLUDA_TRACE_TARGET", "nvidia"),
    );
}
