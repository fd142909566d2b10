//! A program's own folder.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::places::scratch;

/// An empty folder that is removed when dropped.
pub struct Folder {
    path: PathBuf,
    _parent: TempDir,
}

impl Folder {
    /// A folder called `name`, which may have several parts.
    pub fn named(name: &str) -> Self {
        let parent = tempfile::tempdir_in(scratch("windows")).expect("a temporary folder");
        let path = parent.path().join(name);
        fs::create_dir_all(&path).expect("a temporary folder");
        Folder { path, _parent: parent }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Copies `file` in, and gives the copy's path.
    pub fn add(&self, file: impl AsRef<Path>) -> PathBuf {
        self.add_as(&file, file.as_ref().file_name().expect("the file has a name"))
    }

    /// Copies `file` in as `name`, and gives the copy's path.
    pub fn add_as(&self, file: impl AsRef<Path>, name: impl AsRef<Path>) -> PathBuf {
        let (file, copy) = (file.as_ref(), self.path.join(name));
        fs::copy(file, &copy).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        copy
    }

    /// Does `copy zluda-windows\*.dll` into it.
    pub fn with_our_dlls(self) -> Self {
        for entry in fs::read_dir(super::dist()).expect("the folder can be read").flatten() {
            if entry.path().extension().is_some_and(|it| it == "dll") {
                self.add(entry.path());
            }
        }
        self
    }

    /// Adds NVIDIA's `cudart64_12.dll`, as a program bundles it.
    pub fn with_runtime(self) -> Self {
        self.add(crate::places::windows_runtime());
        self
    }
}
