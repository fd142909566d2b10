//! The LLVM that the Windows worker links: any DLL with the C API and the AMDGPU back end.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::Object;

use crate::{process, setup};

/// Its name in our folder, which no program's own LLVM has.
pub const NAME: &str = "zluda_llvm.dll";

/// The DLL of the C API in `folder`, an LLVM installation or its `bin`.
pub fn find_in(folder: &Path) -> Result<PathBuf> {
    let places = ["bin/LLVM-C.dll", "LLVM-C.dll", "bin/libLLVM-22.dll", "libLLVM-22.dll"];
    let found = places.iter().map(|it| folder.join(it)).find(|it| it.is_file());
    found.with_context(|| format!("{} has none of {}", folder.display(), places.join(", ")))
}

/// Puts `dll` into `folder` under our name for it, with an import library.
pub fn prepare(dll: &Path, folder: &Path) -> Result<()> {
    let context = || format!("cannot read {} as a DLL for x86-64", dll.display());
    let bytes = fs::read(dll).with_context(context)?;
    let exports = object::read::pe::PeFile64::parse(&*bytes).and_then(|it| it.exports());
    let names: BTreeSet<_> = (exports.with_context(context)?.iter())
        .filter_map(|it| str::from_utf8(it.name()).ok())
        .filter(|name| name.starts_with("LLVM"))
        .collect();
    ensure!(
        names.contains("LLVMInitializeAMDGPUTarget"),
        "{} is not an LLVM with the C API and the AMDGPU back end",
        dll.display()
    );
    fs::create_dir_all(folder)?;
    fs::write(folder.join(NAME), &bytes)?;
    let definition = folder.join("exports.def");
    fs::write(
        &definition,
        format!("LIBRARY {NAME}\nEXPORTS\n{}\n", Vec::from_iter(names).join("\n")),
    )?;
    let mut dlltool = Command::new(setup::llvm_prefix()?.join("bin/llvm-dlltool"));
    dlltool.args(["-m", "i386:x86-64", "-d"]).arg(definition);
    process::output(dlltool.arg("-l").arg(folder.join(format!("lib{NAME}.a")))).map(drop)
}
