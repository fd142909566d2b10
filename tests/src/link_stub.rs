//! Link-time stand-ins for NVIDIA's cuBLAS and cuDNN, which are too large to install for a link.
//!
//! A program linked against one imports exactly what it would from the real library: the same
//! SONAME, and every symbol under the version of that name. Linking against our own libraries would
//! not ask for the versions. Every function of a stand-in traps, so one that is loaded cannot pass.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::build::succeed;
use crate::places::{llvm_tool, workspace};

/// Writes `library`, with every function named `prefix…` in the headers `include/prefix*`.
pub(crate) fn link_stub(library: &Path, prefix: &str, include: &Path) -> Result<()> {
    let functions = declared(prefix, include)?;
    let labels: String =
        functions.iter().map(|it| format!(".globl {it}\n.type {it},@function\n{it}:\n")).collect();
    let source = library.with_added_extension("s");
    fs::write(&source, format!(".text\n{labels}ud2\n.section .note.GNU-stack,\"\",@progbits\n"))?;

    let soname = library.file_name().context("a library needs a name")?.display();
    let flags = format!("-Wl,-soname,{soname},--default-symver");
    succeed(
        Command::new("gcc").args(["-shared", "-nostdlib", &flags, "-o"]).arg(library).arg(source),
    )
}

/// Writes `library`, the import library of a DLL with its name, less `.a`, and such functions.
pub(crate) fn import_library(library: &Path, prefix: &str, include: &Path) -> Result<()> {
    let functions = match prefix {
        // The driver's header makes most of its names by macros.
        "cu" => fs::read_to_string(workspace().join("tests/recorded/driver/exports.txt"))?,
        _ => Vec::from_iter(declared(prefix, include)?).join("\n"),
    };
    let dll = library.file_stem().context("a library needs a name")?.display();
    let definition = library.with_extension("def");
    fs::write(&definition, format!("LIBRARY {dll}\nEXPORTS\n{functions}\n"))?;
    let mut dlltool = Command::new(llvm_tool("llvm-dlltool"));
    succeed(dlltool.args(["-m", "i386:x86-64", "-d"]).arg(definition).arg("-l").arg(library))
}

fn declared(prefix: &str, include: &Path) -> Result<BTreeSet<String>> {
    let mut functions = BTreeSet::new();
    for header in fs::read_dir(include)?.flatten() {
        if header.file_name().to_string_lossy().starts_with(prefix) && header.path().is_file() {
            let text = String::from_utf8_lossy(&fs::read(header.path())?).into_owned();
            let names = text.split('(').filter_map(|before| {
                before.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
            });
            functions.extend(names.filter(|name| name.starts_with(prefix)).map(str::to_owned));
        }
    }
    Ok(functions)
}
