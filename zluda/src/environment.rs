//! The environment in which a program loads our libraries.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

pub const DRIVER: &str = "libcuda.so.1";
pub const REDIRECT: &str = "libzluda_redirect.so";
pub const KEEP_TOGETHER: &str =
    "keep the whole zluda folder together, or rebuild it with `cargo xtask dist`";

/// glibc skips, without a word, an auditor whose name is this long or longer.
const AUDITOR_NAME_LIMIT: usize = 255;

/// Makes `command` and its children take libraries from `folder`, then `more_folders`, before any
/// other place.
pub fn prefer(command: &mut Command, folder: &Path, more_folders: &[PathBuf]) -> Result<()> {
    for file in [DRIVER, REDIRECT].map(|name| folder.join(name)) {
        ensure!(file.is_file(), "{} is missing; {KEEP_TOGETHER}", file.display());
    }
    let folders = [&[folder.to_owned()], more_folders].concat();
    folders.iter().try_for_each(|folder| check_listable(folder))?;
    let auditor = Some(folder.join(REDIRECT))
        .filter(|path| path.as_os_str().len() < AUDITOR_NAME_LIMIT)
        .unwrap_or_else(|| REDIRECT.into());
    for (variable, first) in
        [("LD_LIBRARY_PATH", &folders[..]), ("ZLUDA_REDIRECT", &folders), ("LD_AUDIT", &[auditor])]
    {
        command.env(variable, prepend(first, env::var_os(variable))?);
    }
    Ok(())
}

/// The loader's lists cannot quote their separators or the names that it substitutes.
fn check_listable(folder: &Path) -> Result<()> {
    let text = folder.to_string_lossy();
    let special = [":", ";", "${", "$ORIGIN", "$LIB", "$PLATFORM"];
    if let Some(found) = special.iter().find(|special| text.contains(**special)) {
        bail!("the loader cannot search {text}, as its name has `{found}`; move or rename it");
    }
    Ok(())
}

/// `first`, then the other entries of `list`. Adds no empty entry, which would mean `.`.
fn prepend(first: &[PathBuf], list: Option<OsString>) -> Result<OsString> {
    let rest = list.iter().filter(|list| !list.is_empty()).flat_map(env::split_paths);
    Ok(env::join_paths(first.iter().cloned().chain(rest.filter(|entry| !first.contains(entry))))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ours_come_first_once_and_the_rest_stays() {
        let after = |list: Option<&str>| prepend(&["/z".into()], list.map(Into::into)).unwrap();
        assert_eq!(after(None), "/z");
        assert_eq!(after(Some("")), "/z");
        assert_eq!(after(Some("/a:/z::b")), "/z:/a::b");
    }
}
