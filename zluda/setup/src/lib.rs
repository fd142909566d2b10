//! Installs packages into a folder of the user's cache. Nothing needs root, and nothing outside that
//! folder changes. `zluda setup` installs the simulator's ROCm so, and `cargo xtask` all its tools.
#![expect(missing_docs, reason = "only this workspace uses it, and what is plain has no comment")]

pub mod apt;
pub mod glibc;
pub mod installer;
pub mod process;
pub mod rocm;
pub mod tree;

use std::path::PathBuf;

use anyhow::{Context, Result};

/// The folder that components are installed into.
pub fn cache() -> Result<PathBuf> {
    zluda_build::tools::root()
        .context("there is no home folder; set ZLUDA_TOOLS_DIR to a folder for the tools")
}
