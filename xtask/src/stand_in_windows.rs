//! The tracer's [stand-ins](crate::stand_in) as DLLs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use zluda_tests::llvm_tool;

use crate::{process, stand_in};

const INTERPOSER: &str = "zluda_trace.dll";
const DRIVER: &str = "nvcuda.dll";

/// Builds the stand-in for `library` in the folder `scratch`, and gives its path.
pub fn build(library: &Path, scratch: &Path) -> Result<PathBuf> {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let functions = stand_in::functions_of(library)?;
    let [source, object, exports, output] =
        ["s", "obj", "def", "dll"].map(|it| scratch.join(&*name).with_extension(it));
    let mut text =
        stand_in::assembly(&name, &functions, "__imp_zluda_trace_enter", |_| String::new());
    let mut imports = vec![import_library(INTERPOSER, "zluda_trace_enter", scratch)?];
    if name != DRIVER {
        // As our own DLLs do, since NVIDIA's runtime takes only a driver that is loaded already.
        text += ".data\n.quad __imp_cuInit\n";
        imports.push(import_library(DRIVER, "cuInit", scratch)?);
    }
    fs::write(&source, text)?;
    fs::write(&exports, format!("LIBRARY {name}\nEXPORTS\n{}\n", functions.join("\n")))?;
    process::run(
        Command::new(llvm_tool("clang"))
            .args(["--target=x86_64-w64-mingw32", "-c", "-o"])
            .args([&object, &source]),
    )?;
    process::run(
        Command::new(llvm_tool("lld-link"))
            .args(["-dll", "-noentry", "-noimplib", "-machine:x64"])
            .args([format!("-def:{}", exports.display()), format!("-out:{}", output.display())])
            .arg(object)
            .args(imports),
    )?;
    Ok(output)
}

fn import_library(dll: &str, function: &str, scratch: &Path) -> Result<PathBuf> {
    let [exports, library] = ["imports", "lib"].map(|it| scratch.join(dll).with_extension(it));
    fs::write(&exports, format!("LIBRARY {dll}\nEXPORTS\n{function}\n"))?;
    process::run(
        Command::new(llvm_tool("llvm-dlltool"))
            .args(["-m", "i386:x86-64", "-d"])
            .arg(exports)
            .arg("-l")
            .arg(&library),
    )?;
    Ok(library)
}
