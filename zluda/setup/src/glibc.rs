//! Lets libraries built for Debian's unstable suite load under the glibc 2.36 of Debian 12.
//!
//! All that they take from newer versions are the C23 forms of `strtol` and `scanf`, which differ
//! only in reading `0b` prefixes, and a rewritten `fmod`. So their imports are pointed at the classic
//! symbols; no code changes. This is done only to the simulator's own copy of ROCm.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use object::LittleEndian as Le;
use object::elf::{FileHeader64, SHT_DYNSYM};
use object::read::elf::{FileHeader, Sym};

const NEWEST_MINOR: u32 = 36;
const OLDEST_VERSION: &[u8] = b"GLIBC_2.2.5";
const C23_PREFIX: &str = "__isoc23_";
const CLASSIC: [&str; 10] = [
    "strtol", "strtoll", "strtoul", "strtoull", "sscanf", "fscanf", "scanf", "vsscanf", "fmod",
    "fmodf",
];

/// Edits an ELF library in place. Any other new import is refused, so that drift shows.
pub fn lower_requirement(file: &mut [u8]) -> Result<()> {
    for (offset, value) in edits(file)? {
        file[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }
    Ok(())
}

/// The 32-bit fields to overwrite, by their offset in the file.
fn edits(file: &[u8]) -> Result<Vec<(usize, u32)>> {
    let offset_of =
        |field: &object::U32<Le>| std::ptr::from_ref(field).addr() - file.as_ptr().addr();
    let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
    let Some((mut needs, strings)) = sections.gnu_verneed(Le, file)? else { return Ok(Vec::new()) };
    let strings = sections.strings(Le, file, strings)?;
    let mut versions = Vec::new();
    while let Some((_, mut of_library)) = needs.next()? {
        while let Some(version) = of_library.next()? {
            versions.push((version, version.name(Le, strings)?));
        }
    }

    let mut edits = Vec::new();
    let mut lowered = HashSet::new();
    for (version, _) in versions.iter().filter(|(_, name)| is_too_new(name)) {
        let (oldest, _) = versions
            .iter()
            .find(|(_, name)| *name == OLDEST_VERSION)
            .context("no old glibc version is named")?;
        edits.push((offset_of(&version.vna_hash), oldest.vna_hash.get(Le)));
        edits.push((offset_of(&version.vna_name), oldest.vna_name.get(Le)));
        lowered.insert(version.vna_other.get(Le));
    }

    let symbols = sections.symbols(Le, file, SHT_DYNSYM)?;
    let (indices, _) = sections.gnu_versym(Le, file)?.context("symbols have no versions")?;
    for (symbol, _) in
        symbols.iter().zip(indices).filter(|(_, index)| lowered.contains(&index.0.get(Le)))
    {
        let name = str::from_utf8(symbol.name(Le, symbols.strings())?)?;
        let classic = name.trim_start_matches(C23_PREFIX);
        ensure!(
            CLASSIC.contains(&classic),
            "it now imports {name}, which glibc 2.{NEWEST_MINOR} lacks"
        );
        edits.push((
            offset_of(&symbol.st_name),
            symbol.st_name.get(Le) + (name.len() - classic.len()) as u32,
        ));
    }
    Ok(edits)
}

fn is_too_new(version: &[u8]) -> bool {
    let minor = || {
        str::from_utf8(version.strip_prefix(b"GLIBC_2.")?)
            .ok()?
            .split('.')
            .next()?
            .parse::<u32>()
            .ok()
    };
    minor().is_some_and(|minor| minor > NEWEST_MINOR)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::process::output;

    /// A library that imports `puts` from an old glibc and `function` from a new one.
    fn importing(function: &str) -> (tempfile::TempDir, Vec<u8>) {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: String| fs::write(folder.path().join(name), text).unwrap();
        write("libc.c", format!("void puts() {{}} void {function}() {{}}"));
        write("libc.map", format!("GLIBC_2.2.5 {{ puts; }}; GLIBC_2.38 {{ {function}; }};"));
        write(
            "user.c",
            format!("void puts(), {function}(); void user() {{ puts(); {function}(); }}"),
        );
        for arguments in
            ["libc.c -Wl,--version-script=libc.map -o libc.so.6", "user.c libc.so.6 -o user.so"]
        {
            let mut gcc = Command::new("gcc");
            gcc.current_dir(&folder).args(["-shared", "-fPIC", "-nostdlib", "-fno-builtin"]);
            output(gcc.args(arguments.split(' '))).unwrap();
        }
        let bytes = fs::read(folder.path().join("user.so")).unwrap();
        (folder, bytes)
    }

    #[test]
    fn a_c23_import_becomes_the_classic_one() {
        let (folder, mut bytes) = importing("__isoc23_strtol");
        lower_requirement(&mut bytes).unwrap();
        fs::write(folder.path().join("user.so"), bytes).unwrap();
        let imports =
            output(Command::new("nm").args(["--dynamic", "user.so"]).current_dir(&folder)).unwrap();
        assert!(imports.contains(" strtol@GLIBC_2.2.5") && !imports.contains("2.38"), "{imports}");
    }

    #[test]
    fn any_other_new_import_is_refused() {
        let error = lower_requirement(&mut importing("strlcpy").1).unwrap_err();
        assert!(error.to_string().contains("strlcpy"), "{error}");
    }
}
