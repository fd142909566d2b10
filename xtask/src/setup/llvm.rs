//! LLVM 22: the compiler's back end, and the clang that builds our own kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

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
    tree::link_libraries(&site.folder, &format!("{PREFIX}/lib"))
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
