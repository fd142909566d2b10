//! The record of an installation. Fields may be added; any other change needs a new `version`.
//!
//! It comes with whatever folder a user downloads, so it can only name DLLs within that folder.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

const FORMAT: &str = "zluda-install";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    #[serde(flatten)]
    header: Header,
    pub files: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub ours: Contents,
    /// The file that had this name, perhaps in another case.
    pub replaces: Option<Contents>,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub name: String,
    pub sha256: String,
}

impl Manifest {
    pub fn new(files: Vec<Entry>) -> Self {
        Self { header: Header { format: FORMAT.into(), version: VERSION }, files }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Notepad may have saved it.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Header { format, version } = serde_json::from_slice(bytes)?;
        ensure!(format == FORMAT, "it is not a manifest of ours");
        ensure!(version == VERSION, "it has version {version}; use the zluda that wrote it");
        let (manifest, mut seen): (Self, _) = (serde_json::from_slice(bytes)?, HashSet::new());
        for Entry { ours: Contents { name, .. }, replaces } in &manifest.files {
            ensure!(is_plain_dll(name), "{name:?} is not the name of a DLL");
            ensure!(seen.insert(name.to_ascii_lowercase()), "it lists {name} twice");
            let is_same = replaces.as_ref().is_none_or(|it| it.name.eq_ignore_ascii_case(name));
            ensure!(is_same, "it has {name} replace a file of another name");
        }
        Ok(manifest)
    }
}

/// Whether `name` is that of a DLL, and on no system that of a path, a stream or a device.
pub fn is_plain_dll(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let is_device = matches!(stem, "con" | "prn" | "aux" | "nul")
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', n] | [b'l', b'p', b't', n] if n.is_ascii_digit());
    name.ends_with(".dll")
        && !stem.is_empty()
        && !is_device
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-+".contains(&c))
}
