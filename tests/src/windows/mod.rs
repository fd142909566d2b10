//! Runs Windows programs under Wine, as a user does: in a folder, with our DLLs copied beside them.

mod folder;
mod sdk;
mod wine;

use std::env;
use std::path::{Path, PathBuf};

pub use folder::Folder;
pub use sdk::{Sdk, bridge};
pub use wine::Wine;

use crate::places::workspace;

/// Rust's name for Windows with the mingw-w64 tools.
pub const TARGET: &str = "x86_64-pc-windows-gnu";

/// The folder under test: `$ZLUDA_TEST_DIST_WINDOWS`, else that of `cargo xtask dist --windows`.
pub fn dist() -> PathBuf {
    let folder = env::var_os("ZLUDA_TEST_DIST_WINDOWS")
        .map_or_else(|| workspace().join("target/zluda-windows"), PathBuf::from);
    assert!(folder.is_dir(), "{} is missing; run `cargo xtask test`", folder.display());
    folder
}

/// What a Windows program calls the absolute `path`.
pub fn path(path: impl AsRef<Path>) -> String {
    format!("Z:{}", path.as_ref().display()).replace('/', "\\")
}
