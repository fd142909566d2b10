//! The tracer's stand-in libraries. Each exports what our library of that name does, and so every
//! row of its API table, as jumps into `libzluda_trace.so`.
//!
//! They are assembly because a Rust library cannot choose its symbols' versions or depend on a file
//! that does not exist. `zluda_trace/interposer/src/stand_in.rs` reads the descriptor.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use object::Object;
use zluda_tests::llvm_tool;

use crate::process;

pub const INTERPOSER: &str = "libzluda_trace.so";

/// Builds the stand-in for `library` in the folder `scratch`, and gives its path.
pub fn build(library: &Path, interposer: &Path, scratch: &Path) -> Result<PathBuf> {
    let soname = library.file_name().unwrap_or_default().to_string_lossy();
    let [source, script, next, output] =
        ["s", "map", "next", "stand-in"].map(|it| scratch.join(format!("{soname}.{it}")));
    let declare = |name: &str| format!(".type {name}, @function\n.size {name}, 16\n");
    let text = assembly(&soname, &functions_of(library)?, "zluda_trace_enter@GOTPCREL", declare);
    fs::write(&source, text + INITIALISER)?;
    // The driver has no symbol versions; the others have one, named as the library.
    let version = if soname.starts_with("libcuda.") { "" } else { &soname };
    fs::write(&script, format!("{version} {{ global: cu*; local: *; }};\n"))?;

    let link = |output: &Path, soname: &str| {
        let mut clang = Command::new(llvm_tool("clang"));
        clang.args(["-shared", "-nostdlib", "-fuse-ld=lld", "-o"]).arg(output);
        clang.arg(format!("-Wl,-soname,{soname}"));
        clang
    };
    // A dependency that `libzluda_redirect.so` can turn into NVIDIA's library. Left alone, it is a
    // link to the interposer.
    process::run(
        link(&next, &format!("$ORIGIN/././next/{soname}")).args(["-xassembler", "/dev/null"]),
    )?;
    process::run(
        link(&output, &soname)
            .args([
                "-Wl,-z,nodelete,-z,now,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN",
                "-Xlinker",
            ])
            .arg(format!("--version-script={}", script.display()))
            .args([&source, interposer, &next]),
    )?;
    Ok(output)
}

/// The CUDA functions that one of our libraries exports.
pub fn functions_of(library: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(library)?;
    let exports = object::File::parse(&*bytes)?.exports()?;
    let mut names: Vec<String> =
        exports.iter().map(|it| String::from_utf8_lossy(it.name()).into()).collect();
    names.retain(|name| name.starts_with("cu"));
    names.sort();
    Ok(names)
}

/// The descriptor and the functions, which jump through the pointer at `enter`.
pub fn assembly(
    file: &str,
    functions: &[String],
    enter: &str,
    declare: fn(&str) -> String,
) -> String {
    let names: String = functions.iter().map(|name| format!(".asciz \"{name}\"\n")).collect();
    let entry = |(number, name): (usize, &String)| {
        format!(
            ".globl {name}\n{}{name}: mov r10d, {number}\njmp .Lenter\n.balign 16\n",
            declare(name)
        )
    };
    let entries: String = functions.iter().enumerate().map(entry).collect();
    format!(
        r#".intel_syntax noprefix
.data
.balign 8
.Ldescriptor: .quad 0, .Lfile, .Lnames, .Lentries
.Lfile: .asciz "{file}"
.Lnames:
{names}.byte 0
.text
.Lenter:
lea r11, [rip + .Ldescriptor]
jmp [rip + {enter}]
.balign 16
.Lentries:
{entries}"#
    )
}

const INITIALISER: &str = r#".Lattach:
lea rdi, [rip + .Ldescriptor]
jmp [rip + zluda_trace_attach@GOTPCREL]
.section .init_array, "aw"
.balign 8
.quad .Lattach
.section .note.GNU-stack, "", @progbits
"#;
