//! Compiles `kernels/helpers.hip` to a code object for each RDNA GPU, and writes the table of them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCE: &str = "kernels/helpers.hip";

const GPUS: [&str; 21] = [
    "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1033",
    "gfx1034", "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150",
    "gfx1151", "gfx1152", "gfx1153", "gfx1200", "gfx1201",
];

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let folder = |variable| PathBuf::from(env::var_os(variable).expect(variable));
    let (clang, out) = (folder("LLVM_SYS_221_PREFIX").join("bin/clang"), folder("OUT_DIR"));
    let mut table = String::new();
    for gfx in GPUS {
        let object = out.join(format!("{gfx}.hsaco"));
        compile(&clang, gfx, &object);
        writeln!(table, "({gfx:?}, include_bytes!({object:?})),").expect("a string takes any text");
    }
    fs::write(out.join("code_objects.rs"), format!("&[\n{table}]")).expect("OUT_DIR is writable");
}

fn compile(clang: &Path, gfx: &str, object: &Path) {
    let status = Command::new(clang)
        .args(["-x", "hip", "-std=c++20", "-O2", "-Wall", "-Werror", "-nogpuinc", "-nogpulib"])
        .args(["--offload-device-only", "--no-gpu-bundle-output", "-cuid=zluda"])
        // Version 5 loads on every ROCm 6 and 7.
        .arg("-mcode-object-version=5")
        .arg(format!("--offload-arch={gfx}"))
        .args([SOURCE, "-o"])
        .arg(object)
        .status()
        .unwrap_or_else(|error| {
            panic!("cannot run {}: {error}; build with `cargo xtask dist`", clang.display())
        });
    assert!(status.success(), "{SOURCE} does not compile for {gfx}");
}
