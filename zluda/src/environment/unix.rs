//! On Linux, the loader's own variables and our auditor.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use zluda_trace::Target;

use super::{put_first, require, variable};

pub const DRIVER: &str = "libcuda.so.1";
pub const REDIRECT: &str = "libzluda_redirect.so";

/// glibc skips, without a word, an auditor whose name is this long or longer.
const AUDITOR_NAME_LIMIT: usize = 255;

/// Makes `command` and its children take libraries from `folder`, then `more_folders`, before any
/// other place.
pub fn prefer(command: &mut Command, folder: &Path, more_folders: &[PathBuf]) -> Result<()> {
    require(&folder.join(DRIVER))?;
    redirect(command, &[&[folder.to_owned()], more_folders].concat())?;
    audit(command, folder)
}

/// Puts the tracer's stand-ins in `folder` before the libraries that `command` would get.
pub fn trace(command: &mut Command, folder: &Path, target: Target) -> Result<()> {
    let stand_ins = folder.join("trace");
    require(&stand_ins.join(DRIVER))?;
    match target {
        Target::Zluda => redirect(command, &[stand_ins]),
        Target::Nvidia => {
            check_listable(&stand_ins)?;
            command.env("ZLUDA_INTERPOSE", stand_ins);
            audit(command, folder)
        }
    }
}

fn redirect(command: &mut Command, folders: &[PathBuf]) -> Result<()> {
    folders.iter().try_for_each(|folder| check_listable(folder))?;
    command.env_remove("ZLUDA_INTERPOSE");
    put_first(command, "LD_LIBRARY_PATH", folders)?;
    put_first(command, "ZLUDA_REDIRECT", folders)
}

fn audit(command: &mut Command, folder: &Path) -> Result<()> {
    let auditor = folder.join(REDIRECT);
    require(&auditor)?;
    if auditor.as_os_str().len() < AUDITOR_NAME_LIMIT {
        return put_first(command, "LD_AUDIT", &[auditor]);
    }
    let searched = variable(command, "LD_LIBRARY_PATH").unwrap_or_default();
    ensure!(
        env::split_paths(&searched).any(|it| it == folder),
        "the loader cannot use {}, as its path is too long; move the folder",
        auditor.display()
    );
    put_first(command, "LD_AUDIT", &[REDIRECT.into()])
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

#[cfg(test)]
mod tests {
    use crate::environment::prepend;

    #[test]
    fn ours_come_first_once_and_the_rest_stays() {
        let after = |list: Option<&str>| prepend(&["/z".into()], list.map(Into::into)).unwrap();
        assert_eq!(after(None), "/z");
        assert_eq!(after(Some("")), "/z");
        assert_eq!(after(Some("/a:/z::b")), "/z:/a::b");
    }
}
