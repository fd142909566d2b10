//! Installs tools from package registries into a cache outside the sources. Nothing needs root, and
//! nothing outside the cache changes.

mod apt;
mod catalog;
mod conda;
mod glibc;
mod installer;
mod llvm;
mod nvidia;
mod rocm;
mod tree;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::{machine, process};

/// What the tools are for.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Purpose {
    /// Building
    Build,
    /// Building, and running programs on the simulator
    Sim,
    /// `cargo xtask demo`
    Demo,
    /// `cargo xtask bench`
    Bench,
    /// `cargo xtask test`
    Test,
}

pub fn cache() -> Result<PathBuf> {
    zluda_build::tools::root()
        .context("there is no home folder; set ZLUDA_TOOLS_DIR to a folder for the tools")
}

pub fn install_for(purpose: Purpose) -> Result<()> {
    let cache = cache()?;
    ensure!(
        process::find(&["g++"]).is_some(),
        "g++ is needed, and is not on PATH; on Debian, install the package g++"
    );
    let own_llvm = llvm::of_machine();
    let mut components = catalog::needed_for(purpose, machine::has_radeon());
    if own_llvm.is_none() {
        components.insert(0, catalog::LLVM);
    }
    installer::install(&cache, &components)?;
    llvm::point_cargo_at(
        &own_llvm.unwrap_or_else(|| llvm::prefix_in(&cache.join(catalog::LLVM.name))),
    )
}
