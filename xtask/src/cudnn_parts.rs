//! The DLLs that NVIDIA's cuDNN is split into, which programs import or load by name.
//!
//! Ours hold no code. Each forwards every function to the main DLL, so that all share its handles,
//! and has a copy of that DLL's list of functions, by which the command knows it for ours.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use crate::dist::install;
use crate::{process, setup};

pub const SUPPORT_SECTION: &str = ".zludafn";

const PARTS: [(u32, &[&str]); 2] = [
    (8, &["ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"]),
    (
        9,
        &[
            "graph",
            "ops",
            "cnn",
            "adv",
            "heuristic",
            "engines_precompiled",
            "engines_runtime_compiled",
        ],
    ),
];

/// Adds the parts of each cuDNN in `folder`.
pub fn add(folder: &Path, scratch: &Path) -> Result<()> {
    fs::create_dir_all(scratch)?;
    for (major, parts) in PARTS {
        build(folder, &format!("cudnn64_{major}"), scratch)?;
        for part in parts {
            install(
                &scratch.join("part.dll"),
                &folder.join(format!("cudnn_{part}64_{major}.dll")),
            )?;
        }
    }
    Ok(())
}

/// Makes `part.dll` in `scratch`, for the DLL `main` in `folder`.
fn build(folder: &Path, main: &str, scratch: &Path) -> Result<()> {
    let bytes = fs::read(folder.join(format!("{main}.dll")))?;
    let dll = object::File::parse(&*bytes)?;
    let list = dll.section_by_name(SUPPORT_SECTION).context("cuDNN has no list of functions")?;
    fs::write(scratch.join("list"), list.data()?)?;
    let mut forwards = String::from("EXPORTS\n");
    for export in dll.exports()? {
        forwards += &format!("{0} = {main}.{0}\n", str::from_utf8(export.name())?);
    }
    fs::write(scratch.join("part.def"), forwards)?;
    // A forward alone would not find the main DLL beside a part that is loaded by its full path.
    let import = format!("LIBRARY {main}.dll\nEXPORTS\ncudnnGetVersion\n");
    fs::write(scratch.join("main.def"), import)?;
    let source = format!(
        ".data\n.quad __imp_cudnnGetVersion\n.section {SUPPORT_SECTION},\"dr\"\n.incbin \"list\"\n"
    );
    fs::write(scratch.join("part.s"), source)?;

    let programs = setup::mingw_programs()?;
    let run = |tool: &str, arguments: &str| {
        let mut command = Command::new(programs.join(format!("x86_64-w64-mingw32-{tool}")));
        command.env("PATH", process::path_with(&programs)?).current_dir(scratch);
        process::run(command.args(arguments.split(' ')))
    };
    run("dlltool", "--input-def main.def --output-lib main.a")?;
    run("gcc", "-shared -nostdlib -s -Wl,-e,0 -o part.dll part.s part.def main.a")
}
