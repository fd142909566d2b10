//! Small operations on unpacked trees of files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The paths in `folder`, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Moves the entries of `from` whose names are `wanted` into `to`.
pub fn take(from: &Path, to: &Path, wanted: impl Fn(&str) -> bool) -> Result<()> {
    fs::create_dir_all(to)?;
    for path in entries(from)?.into_iter().filter(|path| wanted(name(path))) {
        fs::rename(&path, to.join(name(&path)))?;
    }
    Ok(())
}

/// Links the shared libraries of a Debian tree into its folder `lib`, unless that has the name.
/// Some lie one folder down, where only an installed system's alternatives would find them.
pub fn link_libraries(root: &Path, lib: &str) -> Result<()> {
    let up: PathBuf = Path::new(lib).components().map(|_| "..").collect();
    fs::create_dir_all(root.join(lib))?;
    let folders = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|it| root.join(it));
    let top: Vec<_> =
        folders.iter().flat_map(|folder| entries(folder).unwrap_or_default()).collect();
    let below = top.iter().flat_map(|path| entries(path).unwrap_or_default());
    for library in
        top.iter().cloned().chain(below).filter(|path| name(path).contains(".so") && path.is_file())
    {
        let link = root.join(lib).join(name(&library));
        if link.symlink_metadata().is_err() {
            symlink(up.join(library.strip_prefix(root)?), link)?;
        }
    }
    Ok(())
}
