//! Compiled kernels on disk, one file each. `docs/kernel-cache.md` gives the format.
//!
//! The cache only ever saves time. An entry that cannot be read or trusted is a miss, and one that
//! cannot be written is dropped. Processes share it without locks: an entry appears whole, by rename.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, process};

use crate::{CodeObject, Digest, digest, hex, protocol};

/// Begins every entry. Its last character is the format's version.
const MAGIC: &[u8; 8] = b"zludakc1";
const ENTRY_EXTENSION: &str = "kernel";
const UNFINISHED_EXTENSION: &str = "unfinished";
/// Past this many bytes, the entries used longest ago go.
const SIZE_LIMIT: u64 = 2 << 30;
/// An unfinished file this old was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A folder of compiled kernels.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    trimmed: AtomicBool,
    warned: AtomicBool,
}

impl Cache {
    /// The cache in `folder`, which is created when first written to.
    pub fn at(folder: PathBuf) -> Self {
        // The program may change its directory later.
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        Self { folder, trimmed: false.into(), warned: false.into() }
    }

    /// The user's cache: `$ZLUDA_CACHE_DIR`, else `zluda/kernels` in `$XDG_CACHE_HOME` or `~/.cache`,
    /// or on Windows in `%LOCALAPPDATA%`.
    pub fn from_environment() -> Option<Self> {
        default_folder(|name| env::var_os(name), env::home_dir).map(Self::at)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Sees that entries can be written, and gives how many there are and their size in bytes.
    pub fn probe(&self) -> io::Result<(usize, u64)> {
        fs::remove_file(self.write_unfinished(&Digest::default(), MAGIC)?)?;
        let entries = self.files(ENTRY_EXTENSION)?;
        Ok((entries.len(), entries.iter().map(|entry| entry.size).sum()))
    }

    pub(crate) fn load(&self, key: &Digest) -> Option<CodeObject> {
        let path = self.entry_path(key);
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= SIZE_LIMIT)?;
        let code = decode(key, &fs::read(&path).ok()?);
        if code.is_none() {
            tracing::info!("{} is damaged, and will be replaced", path.display());
        }
        code
    }

    pub(crate) fn store(&self, key: &Digest, code: &CodeObject) {
        if !self.trimmed.swap(true, Ordering::Relaxed) {
            let _ = self.trim(SIZE_LIMIT);
        }
        let stored = self.write_unfinished(key, &encode(key, code)).and_then(|unfinished| {
            fs::rename(&unfinished, self.entry_path(key)).inspect_err(|_| {
                let _ = fs::remove_file(&unfinished);
            })
        });
        if let Err(error) = stored
            && !self.warned.swap(true, Ordering::Relaxed)
        {
            tracing::warn!(
                "kernels cannot be kept in {}: {error}; every run will compile them again, \
                 unless ZLUDA_CACHE_DIR names a folder that can be written",
                self.folder.display()
            );
        }
    }

    fn entry_path(&self, key: &Digest) -> PathBuf {
        self.folder.join(hex(key)).with_extension(ENTRY_EXTENSION)
    }

    /// Nothing is synced: after a power cut, the checksum catches what did not reach the disk.
    fn write_unfinished(&self, key: &Digest, bytes: &[u8]) -> io::Result<PathBuf> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let mut folder = DirBuilder::new();
        // What is in here runs on the GPU, so other users must not be able to add to it. On Windows
        // the folder inherits that from the user's profile.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        // Containers that share a cache have the same process IDs, hence the time.
        let writer = (process::id(), WRITES.fetch_add(1, Ordering::Relaxed), SystemTime::now());
        let name = digest(&protocol::encode(&(key, format!("{writer:?}"))));
        let path = self.folder.join(hex(&name)).with_extension(UNFINISHED_EXTENSION);
        File::create_new(&path)?.write_all(bytes).inspect_err(|_| {
            let _ = fs::remove_file(&path);
        })?;
        Ok(path)
    }

    /// Removes abandoned files, and entries until no more than `limit` bytes are left.
    fn trim(&self, limit: u64) -> io::Result<()> {
        for file in self.files(UNFINISHED_EXTENSION)? {
            if file.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(file.path);
            }
        }
        let mut entries = self.files(ENTRY_EXTENSION)?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut kept = 0;
        for entry in entries {
            kept += entry.size;
            if kept > limit {
                let _ = fs::remove_file(entry.path);
            }
        }
        Ok(())
    }

    /// Our files of one kind. The folder may hold the user's too.
    fn files(&self, extension: &str) -> io::Result<Vec<StoredFile>> {
        let describe = |file: fs::DirEntry| {
            let name = file.file_name();
            let key = name.to_str()?.strip_suffix(extension)?.strip_suffix('.')?;
            let ours = key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
            let metadata = ours.then(|| file.metadata())?.ok()?;
            let used = metadata.accessed().ok().max(metadata.modified().ok())?;
            Some(StoredFile { path: file.path(), size: metadata.len(), used })
        };
        Ok(fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect())
    }
}

struct StoredFile {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

fn default_folder(
    variable: impl Fn(&str) -> Option<OsString>,
    home: impl FnOnce() -> Option<PathBuf>,
) -> Option<PathBuf> {
    let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    path("ZLUDA_CACHE_DIR").or_else(|| {
        let (variable, in_home) = match cfg!(windows) {
            true => ("LOCALAPPDATA", r"AppData\Local"),
            false => ("XDG_CACHE_HOME", ".cache"),
        };
        let caches = path(variable).filter(|path| path.is_absolute());
        Some(caches.or_else(|| Some(home()?.join(in_home)))?.join("zluda").join("kernels"))
    })
}

fn encode(key: &Digest, code: &CodeObject) -> Vec<u8> {
    let mut entry = [MAGIC, &key[..], &protocol::encode(&(&code.elf, &code.slots))].concat();
    if !code.warnings.is_empty() {
        entry.extend(protocol::encode(&code.warnings));
    }
    entry.extend(digest(&entry));
    entry
}

fn decode(key: &Digest, entry: &[u8]) -> Option<CodeObject> {
    let (contents, checksum) = entry.split_last_chunk()?;
    let body = contents.strip_prefix(MAGIC)?.strip_prefix(key)?;
    let ((elf, slots), rest) =
        (digest(contents) == *checksum).then(|| postcard::take_from_bytes(body).ok())??;
    let warnings = if rest.is_empty() { Vec::new() } else { protocol::decode(rest).ok()? };
    Some(CodeObject { elf, slots, warnings })
}

#[cfg(test)]
mod tests;
