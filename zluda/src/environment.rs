//! The environment in which a program loads our libraries.

#[cfg_attr(unix, path = "environment/unix.rs")]
#[cfg_attr(windows, path = "environment/windows.rs")]
mod platform;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

pub use platform::*;

pub const KEEP_TOGETHER: &str =
    "keep the whole zluda folder together, or rebuild it with `cargo xtask dist`";

fn require(file: &Path) -> Result<()> {
    ensure!(file.is_file(), "{} is missing; {KEEP_TOGETHER}", file.display());
    Ok(())
}

fn put_first(command: &mut Command, name: &str, first: &[PathBuf]) -> Result<()> {
    command.env(name, prepend(first, variable(command, name))?);
    Ok(())
}

/// The value that `command` will get.
fn variable(command: &Command, name: &str) -> Option<OsString> {
    let ours = command.get_envs().find(|(key, _)| *key == name);
    ours.map_or_else(|| env::var_os(name), |(_, value)| value.map(Into::into))
}

/// `first`, then the other entries of `list`. Adds no empty entry, which would mean `.`.
fn prepend(first: &[PathBuf], list: Option<OsString>) -> Result<OsString> {
    let rest = list.iter().filter(|list| !list.is_empty()).flat_map(env::split_paths);
    Ok(env::join_paths(first.iter().cloned().chain(rest.filter(|entry| !first.contains(entry))))?)
}
