//! The tools that each command needs, and their recipes.

mod apps;
mod catalog;
mod conda;
mod corpus;
mod llvm;
mod nvidia;
mod pip;
mod rocm;
mod windows;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use zluda_setup::{apt, installer, tree};

use crate::{machine, process};

pub use windows::mingw_programs;
pub use zluda_setup::cache;

/// What the tools are for.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Purpose {
    /// Building
    Build,
    /// Building, and running programs on the simulator
    Sim,
    /// Building for Windows
    Windows,
    /// `cargo xtask demo`
    Demo,
    /// `cargo xtask bench`
    Bench,
    /// `cargo xtask bench times`
    Times,
    /// `cargo xtask corpus`
    Corpus,
    /// `cargo xtask apps`
    Apps,
    /// `cargo xtask test`
    Test,
    /// What `cargo xtask test --all` adds
    SlowTests,
}

pub fn install_for(purpose: Purpose) -> Result<()> {
    let cache = cache()?;
    ensure!(
        process::find(&["g++"]).is_some(),
        "g++ is needed, and is not on PATH; on Debian, install the package g++"
    );
    let mut components = catalog::needed_for(purpose, machine::has_radeon());
    if matches!(purpose, Purpose::Windows | Purpose::Test) {
        components.push(catalog::MINGW);
        components.extend(windows_std()?);
    }
    if purpose == Purpose::Test {
        components.extend(catalog::WINDOWS_TESTS);
        components.extend(apps::QUICK);
    }
    if llvm::of_machine().is_none() {
        components.insert(0, catalog::LLVM);
    }
    installer::install(&cache, &components)?;
    llvm::point_cargo_at(&llvm_prefix()?)
}

pub fn install_linters() -> Result<()> {
    installer::install(&cache()?, &[apps::LINTERS])
}

/// Installs the root file system of a small Debian, and gives its folder.
pub fn fresh_debian() -> Result<PathBuf> {
    installer::install(&cache()?, &[catalog::FRESH_DEBIAN])?;
    Ok(cache()?.join(catalog::FRESH_DEBIAN.name))
}

/// Where this machine's LLVM is, its own or ours.
pub fn llvm_prefix() -> Result<PathBuf> {
    let ours = llvm::prefix_in(&cache()?.join(catalog::LLVM.name));
    Ok(llvm::of_machine().unwrap_or(ours))
}

fn windows_std() -> Result<Option<installer::Component>> {
    Ok((!windows::machine_has_std()).then_some(catalog::windows_std(&windows::rust_version()?)))
}

/// The sysroot that has Rust's standard library for Windows, unless the toolchain has it.
pub fn windows_sysroot() -> Result<Option<PathBuf>> {
    windows_std()?.map(|it| Ok(cache()?.join(it.name))).transpose()
}

/// Installs an LLVM for Windows that is not fit for release, and gives its folder.
pub fn windows_llvm_stand_in() -> Result<PathBuf> {
    installer::install(&cache()?, &[catalog::LLVM_STAND_IN])?;
    Ok(cache()?.join(catalog::LLVM_STAND_IN.name))
}
