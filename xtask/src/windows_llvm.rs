//! The LLVM that the Windows worker links: a DLL with the C API and the AMDGPU back end.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::Object;
use object::read::pe::PeFile64;

use crate::{process, setup};

/// Its name in our folder, which no program's own LLVM has.
pub const NAME: &str = "zluda_llvm.dll";

/// The DLL of the C API in `folder`: an LLVM installation, a conda environment, or their `bin`.
pub fn find_in(folder: &Path) -> Result<PathBuf> {
    let names = ["LLVM-C.dll", "libLLVM-22.dll"];
    let mut places = ["bin", "Library/bin", ""]
        .into_iter()
        .flat_map(|it| names.map(|name| folder.join(it).join(name)));
    places.find(|it| it.is_file()).with_context(|| {
        format!("there is no {} in {} or its bin", names.join(" or "), folder.display())
    })
}

/// Puts `dll` into `folder` under our name for it, with an import library.
pub fn prepare(dll: &Path, folder: &Path) -> Result<()> {
    let context = || format!("cannot read {} as a DLL for x86-64", dll.display());
    let bytes = fs::read(dll).with_context(context)?;
    let exports = PeFile64::parse(&*bytes).and_then(|it| it.exports()).with_context(context)?;
    let names: BTreeSet<_> = (exports.iter())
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
    let (definition, names) = (folder.join("exports.def"), Vec::from_iter(names).join("\n"));
    fs::write(&definition, format!("LIBRARY {NAME}\nEXPORTS\n{names}\n"))?;
    let mut dlltool = Command::new(setup::llvm_prefix()?.join("bin/llvm-dlltool"));
    dlltool.args(["-m", "i386:x86-64", "-d"]).arg(definition);
    process::output(dlltool.arg("-l").arg(folder.join(format!("lib{NAME}.a")))).map(drop)
}

/// The DLLs beside `dll` that it needs, directly or not, such as zlib. They must be shipped with it.
pub fn companions(dll: &Path) -> Result<Vec<PathBuf>> {
    let beside = fs::read_dir(dll.parent().context("a file has a folder")?)?;
    let mut unused: Vec<_> = beside.flatten().map(|it| it.path()).filter(|it| it != dll).collect();
    let mut needed = vec![dll.to_owned()];
    let mut next = 0;
    while let Some(file) = needed.get(next) {
        let context = || format!("cannot read {} as a DLL for x86-64", file.display());
        let bytes = fs::read(file).with_context(context)?;
        let imports = PeFile64::parse(&*bytes).and_then(|it| it.imports()).with_context(context)?;
        needed.extend(unused.extract_if(.., |path| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            imports.iter().any(|it| it.library().eq_ignore_ascii_case(name))
        }));
        next += 1;
    }
    Ok(needed.split_off(1))
}

#[cfg(test)]
mod tests {
    use zluda_tests::windows::{Folder, bridge};

    use super::*;

    #[test]
    fn what_is_not_llvm_is_refused_by_name() {
        let folder = Folder::named("LLVM 22/bin");
        let (root, dll) = (folder.path().parent().unwrap(), folder.path().join("LLVM-C.dll"));
        assert!(find_in(root).unwrap_err().to_string().starts_with("there is no LLVM-C.dll"));

        let another = bridge("rocblas.dll", 7);
        for (bytes, reason) in [
            (&[][..], "as a DLL for x86-64"),
            (&another[..2000], "as a DLL for x86-64"),
            (&another, "is not an LLVM with the C API"),
        ] {
            fs::write(&dll, bytes).unwrap();
            let message = prepare(&find_in(root).unwrap(), root).unwrap_err().to_string();
            assert!(message.contains("LLVM-C.dll") && message.contains(reason), "{message}");
            assert!(!root.join(NAME).exists());
        }
    }

    #[test]
    fn only_the_dlls_that_it_imports_come_along() {
        let folder = Folder::named("bin");
        let files = ["rocblas.dll", "amdhip64_6.dll", "amdhip64_7.dll"].map(|name| {
            let path = folder.path().join(name.to_uppercase());
            fs::write(&path, bridge(name, 6)).unwrap();
            path
        });
        assert_eq!(companions(&files[0]).unwrap(), files[1..2]);
        let real = zluda_tests::tool("llvm-windows-stand-in").join(NAME);
        assert!(companions(&real).unwrap().is_empty());
    }
}
