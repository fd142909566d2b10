//! Which functions of which library we implement, as the libraries themselves list them.
//!
//! The macro that exports a function also writes the list, so the two cannot disagree. The
//! libraries are read, never loaded.

mod misnamed;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection, ReadCache, ReadRef};
use serde::Serialize;
use zluda_common::border::{IMPLEMENTED, SUPPORT_SECTION};

use crate::check::catalog::Name;
use crate::environment::{DRIVER, KEEP_TOGETHER};
pub use misnamed::{Misnamed, library_of, misnamed_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It does its job, though perhaps not for every argument.
    Implemented,
    /// It is exported, and answers `NOT_SUPPORTED`.
    Missing,
    /// It is not even exported.
    Unknown,
}

/// The exports of each library, by its file's name.
pub struct Support(BTreeMap<String, HashMap<String, Status>>);

impl Support {
    /// Reads the libraries at the top of `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        if let Some(misnamed) = misnamed_in(folder).first() {
            bail!("{misnamed}; {KEEP_TOGETHER}");
        }
        let mut libraries = BTreeMap::new();
        for entry in fs::read_dir(folder).with_context(|| unreadable(folder))? {
            let entry = entry.with_context(|| unreadable(folder))?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let is_library =
                if cfg!(windows) { name.ends_with(".dll") } else { name.contains(".so.") };
            let is_part = Name::parse(&name).is_some_and(|it| it.library() != it.family);
            if is_library && !is_part && path.is_file() {
                let file = ReadCache::new(File::open(&path).with_context(|| unreadable(&path))?);
                libraries.extend(list_in(&file).map(|list| (name, exports(list))));
            }
        }
        ensure!(
            libraries.contains_key(DRIVER),
            "{} is missing or is not ours; {KEEP_TOGETHER}",
            folder.join(DRIVER).display()
        );
        Ok(Self(libraries))
    }

    /// How far a `library` supports the function `symbol`. Its name on either system will do, as
    /// `libcublas.so.12` or `cublas64_12.dll`.
    pub fn of(&self, library: &str, symbol: &str) -> Status {
        let on_the_other_system = || {
            let dll = dll_name(library);
            Some(self.0.iter().find(|(ours, _)| dll_name(ours).eq_ignore_ascii_case(&dll))?.1)
        };
        let exports = self.0.get(library).or_else(on_the_other_system);
        let status = exports.and_then(|exports| exports.get(symbol));
        status.copied().unwrap_or(Status::Unknown)
    }

    /// The names of our libraries, in order.
    pub fn libraries(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// What Windows calls a library of ours.
pub fn dll_name(library: &str) -> String {
    match library.strip_prefix("lib").and_then(|rest| rest.split_once(".so.")) {
        Some(("cuda", "1")) => "nvcuda.dll".into(),
        Some(("nvidia-ml", "1")) => "nvml.dll".into(),
        Some((stem, major)) => format!("{stem}64_{major}.dll"),
        None => library.into(),
    }
}

/// The list of exports, if `file` is one of our libraries.
pub fn list_in<'a>(file: impl ReadRef<'a>) -> Option<&'a [u8]> {
    object::File::parse(file).ok()?.section_by_name(SUPPORT_SECTION)?.data().ok()
}

fn exports(list: &[u8]) -> HashMap<String, Status> {
    let export = |(&mark, name): (&u8, &[u8])| {
        let status = if mark == IMPLEMENTED { Status::Implemented } else { Status::Missing };
        (String::from_utf8_lossy(name).into_owned(), status)
    };
    list.split(|&byte| byte == 0).filter_map(<[u8]>::split_first).map(export).collect()
}
