//! The licences of what a release bundles: Rust's crates and standard library, and LLVM.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::{process, setup};

pub const FILE: &str = "THIRD-PARTY.txt";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    authors: Vec<String>,
    license: Option<String>,
    /// Ours have none.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// The text of [`FILE`] for `packages`, as built for `target`. `more` are further parts, each with its licence's file.
pub fn text(packages: &[&str], target: &str, more: &[(&str, PathBuf)]) -> Result<String> {
    let mut tree = process::cargo();
    tree.args([
        "tree",
        "--locked",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
        "--format={p}",
        "--target",
        target,
    ]);
    let tree = process::output(tree.args(packages.iter().flat_map(|it| ["--package", it])))?;
    let linked = BTreeSet::from_iter(
        tree.lines().map(|line| Vec::from_iter(line.split(' ').take(2)).join(" ")),
    );
    let flags = ["metadata", "--locked", "--format-version=1", "--filter-platform", target];
    let metadata: Metadata = serde_json::from_str(&process::output(process::cargo().args(flags))?)?;

    let mut list = String::from(
        "ZLUDA's programs and libraries contain the following. Their licences' texts come after the list.\n\n",
    );
    writeln!(
        list,
        "Rust's standard library: MIT OR Apache-2.0, by the Rust Project Developers; see LICENSE-APACHE"
    )?;
    let mut holders = BTreeMap::<String, Vec<String>>::new();
    let mut add = |name: &str, file: &Path| -> Result<()> {
        let text = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        holders.entry(String::from_utf8_lossy(&text).into()).or_default().push(name.into());
        Ok(())
    };
    for (name, file) in [("LLVM: Apache-2.0 WITH LLVM-exception", llvm()?)].iter().chain(more) {
        writeln!(list, "{name}")?;
        add(name, file)?;
    }
    for it in metadata.packages.iter().filter(|it| it.source.is_some()) {
        let name = format!("{} v{}", it.name, it.version);
        if !linked.contains(&name) {
            continue;
        }
        let files =
            Vec::from_iter(licence_files(it.manifest_path.parent().unwrap_or(Path::new("/"))));
        let terms = it.license.as_deref().unwrap_or("see its text");
        write!(list, "{name}: {terms}")?;
        if files.is_empty() {
            ensure!(terms.contains("MIT"), "{name} comes with no text of its licence");
            write!(list, "; copyright {}, on the terms in LICENSE-MIT", it.authors.join(", "))?;
        }
        list.push('\n');
        files.iter().try_for_each(|file| add(&name, file))?;
    }
    for (text, names) in holders {
        write!(list, "\n\n======== {} ========\n\n{text}", names.join(", "))?;
    }
    Ok(list)
}

/// Those of C code that a crate carries lie deeper.
fn licence_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = WalkDir::new(folder)
        .max_depth(4)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file());
    files.map(|it| it.into_path()).filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        ["LICENSE", "LICENCE", "COPYING", "UNLICENSE", "NOTICE"]
            .iter()
            .any(|it| name.starts_with(it))
    })
}

/// Where distributions and LLVM's own build put its licence.
fn llvm() -> Result<PathBuf> {
    let prefix = setup::llvm_prefix()?;
    let places = [
        "../../share/doc/llvm-22-dev/copyright",
        "include/llvm/Support/LICENSE.TXT",
        "share/licenses/llvm/LICENSE",
    ];
    let found = places.iter().map(|it| prefix.join(it)).find(|it| it.is_file());
    found.with_context(|| format!("the LLVM in {} comes with no licence", prefix.display()))
}
