//! LLVM 22: the compiler's back end, and the clang that builds our own kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::elf::{DT_RPATH, DT_RUNPATH};
use object::{Object, ObjectSection};

use super::apt::{Apt, Suites};
use super::installer::Site;
use super::tree;
use crate::{dist, process};

const PACKAGES: [&str; 9] = [
    "llvm-22",
    "llvm-22-dev",
    "llvm-22-linker-tools",
    "lld-22",
    "clang-22",
    "clang-tools-22",
    "libclang1-22",
    "libclang-cpp22",
    "libclang-common-22-dev",
];

const PREFIX: &str = "usr/lib/llvm-22";

pub fn install(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Release)?;
    apt.unpack(
        &apt.with_dependencies_of("libllvm22", &PACKAGES)?,
        &site.folder,
        &["./usr/share/man"],
    )?;
    // LLVM's programs look in their own `lib`, and so find what the machine lacks.
    tree::link_libraries(&site.folder, &format!("{PREFIX}/lib"))?;
    share_search_path(&prefix_in(&site.folder).join("lib/libLLVM.so.22.1"))
}

/// Makes a library's `DT_RUNPATH` a `DT_RPATH`, which also serves the libraries below it: libxml2 needs ICU.
fn share_search_path(library: &Path) -> Result<()> {
    let mut bytes = fs::read(library)?;
    let section =
        object::File::parse(&*bytes)?.section_by_name(".dynamic").and_then(|it| it.file_range());
    let (start, size) = section.context("LLVM's library has no dynamic section")?;
    for entry in bytes[start as usize..][..size as usize].chunks_exact_mut(16) {
        if entry[..8] == u64::from(DT_RUNPATH).to_le_bytes() {
            entry[..8].copy_from_slice(&u64::from(DT_RPATH).to_le_bytes());
        }
    }
    Ok(fs::write(library, bytes)?)
}

pub fn prefix_in(component: &Path) -> PathBuf {
    component.join(PREFIX)
}

/// The prefix of an LLVM 22 that the machine already has, if it has every part that we use.
pub fn of_machine() -> Option<PathBuf> {
    let ask = |config: &Path, what| {
        Some(process::output(Command::new(config).arg(what)).ok()?.trim().to_owned())
    };
    let config = process::find(&["llvm-config-22", "llvm-config"])?;
    let prefix = PathBuf::from(ask(&config, "--prefix")?);
    let parts = [
        "bin/clang",
        "bin/clang-offload-bundler",
        "bin/ld.lld",
        "bin/llvm-mc",
        "lib/libLLVMAMDGPUCodeGen.a",
    ];
    let is_whole = parts.iter().all(|part| prefix.join(part).exists());
    (is_whole && ask(&config, "--version")?.starts_with("22.")).then_some(prefix)
}

/// `.cargo/config.toml` names this link, so plain `cargo` commands work after a set-up.
pub fn point_cargo_at(prefix: &Path) -> Result<()> {
    let target = zluda_tests::workspace().join("target");
    fs::create_dir_all(&target)?;
    dist::link(prefix, &target.join("llvm"))
}
