//! Compiled kernels on disk, one file each. `docs/kernel-cache.md` gives the format.
//!
//! The cache only ever saves time. An entry that cannot be read or trusted is a miss, and one that
//! cannot be written is dropped. An entry appears whole, by rename; locks only keep two processes
//! from compiling the same kernel.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

use crate::notice::Notice;
use crate::{CodeObject, Digest, digest, hex, protocol};

/// Begins every entry. Its last character is the format's version.
const MAGIC: &[u8; 8] = b"zludakc1";
const ENTRY_EXTENSION: &str = "kernel";
const UNFINISHED_EXTENSION: &str = "unfinished";
/// An entry without code, which says that a kernel can be translated.
const CHECKED_EXTENSION: &str = "checked";
const CLAIM_EXTENSION: &str = "claim";
/// Past this many bytes, the entries used longest ago go.
const SIZE_LIMIT: u64 = 2 << 30;
/// A process trims the cache when it first adds to it, and again after each such part of the limit.
const TRIMS: u64 = 16;
/// How long to wait for another process's compile. It may have been suspended.
const CLAIM_PATIENCE: Duration = Duration::from_secs(120);
/// An unfinished file this old was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A folder of compiled kernels.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// How many more bytes may be added before it is trimmed.
    allowance: AtomicU64,
    warned: AtomicBool,
}

impl Cache {
    /// The cache in `folder`, which is created when first written to.
    pub fn at(folder: PathBuf) -> Self {
        // The program may change its directory later.
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        Self { folder, limit: SIZE_LIMIT, allowance: 0.into(), warned: false.into() }
    }

    /// The user's cache: `$ZLUDA_CACHE_DIR`, else `zluda/kernels` in `$XDG_CACHE_HOME` or `~/.cache`,
    /// or on Windows in `%LOCALAPPDATA%`.
    pub fn from_environment() -> Option<Self> {
        let cache = Self::at(default_folder(|name| env::var_os(name), env::home_dir)?);
        let Some(size) = env::var_os("ZLUDA_CACHE_SIZE").filter(|it| !it.is_empty()) else {
            return Some(cache);
        };
        let limit = size.to_str().and_then(parse_size).unwrap_or_else(|| {
            tracing::warn!(
                "ZLUDA_CACHE_SIZE={} is ignored; give a size such as 500M or 8G",
                size.display()
            );
            SIZE_LIMIT
        });
        Some(Self { limit, ..cache })
    }

    /// The most bytes that it keeps.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Sees that entries can be written, and gives how many there are and their size in bytes.
    pub fn probe(&self) -> io::Result<(usize, u64)> {
        fs::remove_file(self.write_unfinished(&Digest::default(), MAGIC)?)?;
        self.usage()
    }

    /// How many kernels it has, and the size of its entries in bytes.
    pub fn usage(&self) -> io::Result<(usize, u64)> {
        let entries = self.files(&[ENTRY_EXTENSION, CHECKED_EXTENSION])?;
        let kernels =
            entries.iter().filter(|it| it.path.extension() == Some(ENTRY_EXTENSION.as_ref()));
        Ok((kernels.count(), entries.iter().map(|entry| entry.size).sum()))
    }

    /// Removes every entry.
    pub fn clear(&self) -> io::Result<()> {
        self.trim(0)
    }

    /// Waits until no other process is making this entry. Others then wait until the claim is dropped.
    pub(crate) fn claim(&self, key: &Digest, notice: &Notice) -> Option<Claim> {
        let (path, started) = (self.path(key, CLAIM_EXTENSION), Instant::now());
        self.create_folder().ok()?;
        let file = File::options().read(true).append(true).create(true).open(&path).ok()?;
        loop {
            match file.try_lock() {
                Ok(()) => return Some(Claim { file, path }),
                Err(TryLockError::WouldBlock) if started.elapsed() < CLAIM_PATIENCE => {}
                Err(_) => return None,
            }
            if notice.due().is_some_and(|due| due <= Instant::now()) {
                notice.give();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub(crate) fn load_checked(&self, key: &Digest) -> Option<CodeObject> {
        self.read(key, CHECKED_EXTENSION)
    }

    pub(crate) fn load(&self, key: &Digest) -> Option<CodeObject> {
        self.read(key, ENTRY_EXTENSION)
    }

    fn read(&self, key: &Digest, extension: &str) -> Option<CodeObject> {
        let path = self.path(key, extension);
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= SIZE_LIMIT)?;
        let code = decode(key, &fs::read(&path).ok()?);
        if code.is_none() {
            tracing::info!("{} is damaged, and will be replaced", path.display());
        }
        code
    }

    pub(crate) fn store(&self, key: &Digest, code: &CodeObject) {
        let (entry, extension) = (
            encode(key, code),
            if code.elf.is_empty() { CHECKED_EXTENSION } else { ENTRY_EXTENSION },
        );
        let stored = self.write_unfinished(key, &entry).and_then(|unfinished| {
            fs::rename(&unfinished, self.path(key, extension)).inspect_err(|_| {
                let _ = fs::remove_file(&unfinished);
            })
        });
        let spend = |left: u64| left.checked_sub(entry.len() as u64);
        if self.allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            self.allowance.store(self.limit / TRIMS, Ordering::Relaxed);
            let _ = self.trim(self.limit - self.limit / TRIMS);
        }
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

    fn path(&self, key: &Digest, extension: &str) -> PathBuf {
        self.folder.join(hex(key)).with_extension(extension)
    }

    fn create_folder(&self) -> io::Result<()> {
        let mut folder = DirBuilder::new();
        // What is in here runs on the GPU, so other users must not be able to add to it. On Windows
        // the folder inherits that from the user's profile.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)
    }

    /// Nothing is synced: after a power cut, the checksum catches what did not reach the disk.
    fn write_unfinished(&self, key: &Digest, bytes: &[u8]) -> io::Result<PathBuf> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        self.create_folder()?;
        // Containers that share a cache have the same process IDs, hence the time.
        let writer = (process::id(), WRITES.fetch_add(1, Ordering::Relaxed), SystemTime::now());
        let name = digest(&protocol::encode(&(key, format!("{writer:?}"))));
        let path = self.path(&name, UNFINISHED_EXTENSION);
        File::create_new(&path)?.write_all(bytes).inspect_err(|_| {
            let _ = fs::remove_file(&path);
        })?;
        Ok(path)
    }

    /// Removes abandoned files, and entries until no more than `limit` bytes are left.
    fn trim(&self, limit: u64) -> io::Result<()> {
        for file in self.files(&[UNFINISHED_EXTENSION, CLAIM_EXTENSION])? {
            if file.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(file.path);
            }
        }
        let mut entries = self.files(&[ENTRY_EXTENSION, CHECKED_EXTENSION])?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let (mut kept, mut outcome) = (0, Ok(()));
        for entry in entries {
            kept += entry.size;
            if kept > limit
                && let Err(error) = fs::remove_file(&entry.path)
                && entry.path.is_file()
            {
                outcome = Err(error);
            }
        }
        outcome
    }

    /// Our files of some kinds. The folder may hold the user's too.
    fn files(&self, extensions: &[&str]) -> io::Result<Vec<StoredFile>> {
        let describe = |file: fs::DirEntry| {
            let name = file.file_name();
            let (key, _) =
                name.to_str()?.split_once('.').filter(|it| extensions.contains(&it.1))?;
            let ours = key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
            let metadata = ours.then(|| file.metadata())?.ok()?;
            let used = metadata.accessed().ok().max(metadata.modified().ok())?;
            Some(StoredFile { path: file.path(), size: metadata.len(), used })
        };
        match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            files => Ok(files?.flatten().filter_map(describe).collect()),
        }
    }
}

pub(crate) struct Claim {
    file: File,
    path: PathBuf,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // A forked child may hold a copy, so closing would not be enough.
        let _ = self.file.unlock();
    }
}

/// Bytes, or with `K`, `M`, `G` or `T`, powers of 1,024 of them.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) =
        text.split_at(text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len()));
    let unit = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|it| *it == unit)?;
    let number: f64 = number.trim().parse().ok().filter(|it| *it >= 0.0)?;
    Some((number * 1024f64.powi(power as i32)) as u64)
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
