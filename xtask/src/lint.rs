//! `cargo xtask lint`: ruff and mypy, as `pyproject.toml` sets them up.

use std::process::Command;

use anyhow::Result;
use zluda_tests::{python, workspace};

use crate::{process, setup};

pub fn run() -> Result<()> {
    setup::install_linters()?;
    for tool in [&["ruff", "check"][..], &["ruff", "format", "--check"], &["mypy"]] {
        process::run(Command::new(python("lint")).arg("-m").args(tool).current_dir(workspace()))?;
    }
    Ok(())
}
