//! Writes a process's folder, within the size limit that all processes share.
//!
//! A line is written only after all that it names. No file stays open: the program may close any
//! descriptor, and use its number for a file of its own.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{env, fmt, process};

use anyhow::{Result, ensure};

use crate::api::Library;
use crate::format::{self, CALLS, Header, Line, MEMORY, Skipped};
use crate::store::Store;

/// The file in which the processes count the bytes that they have written, in decimal.
const USED: &str = "used";
/// A skipped call's count is padded to this width, so that it can be raised in place.
const COUNT_WIDTH: usize = 12;

#[derive(Clone, Copy, Debug)]
pub enum TooLarge {
    /// For the size limit, which is this.
    Folder(u64),
    /// It reaches more device memory than this.
    Reach(u64),
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, size) = match *self {
            Self::Folder(size) => ("it did not fit in the size limit of", size),
            Self::Reach(size) => ("the allocations that it can reach exceed", size),
        };
        let (unit, shift) = if size % (1 << 20) == 0 { ("MiB", 20) } else { ("KiB", 10) };
        write!(f, "{what} {} {unit}; raise --capture-limit, or narrow the pattern", size >> shift)
    }
}

impl std::error::Error for TooLarge {}

pub struct Folder {
    /// `captures`, and our own folder in it once that is made.
    root: PathBuf,
    own: Option<PathBuf>,
    /// A write has failed, and no other is tried.
    broken: bool,
    limit: u64,
    /// What all processes had written when we last looked.
    used: u64,
    warned_of_limit: bool,
    store: Store,
    /// The number of each code file.
    codes: HashMap<Arc<str>, u32>,
    new_code: Option<Arc<str>>,
    /// For each name and reason, the count and its offset in the calls file.
    skips: HashMap<(String, String), (u64, u64)>,
}

impl Folder {
    pub fn new(trace_folder: &Path, limit: u64) -> Self {
        let root = trace_folder.join(format::FOLDER);
        Self {
            root: path::absolute(&root).unwrap_or(root),
            own: None,
            broken: false,
            limit,
            used: 0,
            warned_of_limit: false,
            store: Store::default(),
            codes: HashMap::new(),
            new_code: None,
            skips: HashMap::new(),
        }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The limit for captures, which leaves room to list what was skipped.
    fn data_limit(&self) -> u64 {
        self.limit - (self.limit / 8).min(1 << 20)
    }

    /// Makes the folder if need be, and says whether it can be written.
    pub fn open(&mut self, driver: Library) -> bool {
        if self.own.is_none() {
            let _ = self.attempt(|this| this.create(driver));
        }
        !self.broken
    }

    fn create(&mut self, driver: Library) -> io::Result<()> {
        fs::create_dir_all(&self.root)?;
        // Process IDs come round again, and stay the same across `exec`.
        for repeat in 0.. {
            let suffix = if repeat == 0 { String::new() } else { format!("-{repeat}") };
            let own = self.own.insert(self.root.join(format!("{}{suffix}", process::id())));
            match fs::create_dir(own) {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        let program = env::current_exe().unwrap_or_default();
        let header = line(&Header {
            format: format::FORMAT.into(),
            version: format::VERSION,
            program: program.file_name().unwrap_or_default().to_string_lossy().into(),
            started: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
            gpu: driver.gpu_name(),
        });
        self.reserve(header.len(), u64::MAX)?;
        self.append(CALLS, header.as_bytes()).map(drop)
    }

    /// See [`Store::extend`].
    pub fn store(&mut self, list: &mut Vec<u64>, bytes: &[u8]) -> Result<()> {
        self.store.extend(list, bytes);
        let needed = self.used + self.store.pending().len() as u64;
        ensure!(needed <= self.data_limit(), TooLarge::Folder(self.limit));
        Ok(())
    }

    /// See [`Store::finish`].
    pub fn finish(&mut self, list: Vec<u64>) -> u64 {
        self.store.finish(list)
    }

    /// The number of the file that has `text`, or will have at the next commit.
    pub fn code(&mut self, text: &Arc<str>) -> u32 {
        self.codes.get(text).copied().unwrap_or_else(|| {
            self.new_code = Some(text.clone());
            self.codes.len() as u32 + 1
        })
    }

    /// Writes the new memory and code, and then `record`, if they all fit.
    pub fn commit(&mut self, record: &Line) -> Result<()> {
        let (text, code) = (line(record), self.new_code.take());
        let size = text.len() + self.store.pending().len() + code.as_deref().map_or(0, str::len);
        let fits = self.attempt(|this| this.reserve(size, this.data_limit()))?;
        ensure!(fits, TooLarge::Folder(self.limit));
        self.attempt(|this| {
            this.append(MEMORY, this.store.pending())?;
            this.store.commit();
            if let Some(code) = code {
                let number = this.codes.len() as u32 + 1;
                this.append(&format::code_file(number), code.as_bytes())?;
                this.codes.insert(code, number);
            }
            this.append(CALLS, text.as_bytes()).map(drop)
        })
    }

    /// Forgets the new memory and code.
    pub fn discard(&mut self) {
        self.store.discard();
        self.new_code = None;
    }

    /// Writes the one short line that ends a capture which has no output.
    pub fn note(&mut self, record: &Line) -> Result<()> {
        let text = line(record);
        self.attempt(|this| {
            this.reserve(text.len(), u64::MAX)?;
            this.append(CALLS, text.as_bytes()).map(drop)
        })
    }

    /// Counts a call that was not captured.
    pub fn skip(&mut self, name: &str, why: &anyhow::Error) {
        if why.is::<TooLarge>() && !std::mem::replace(&mut self.warned_of_limit, true) {
            tracing::warn!("a call of {} was not captured: {why}", name.escape_debug());
        }
        let _ = self.attempt(|this| {
            // The last of the room is for one line that counts all the rest.
            if !this.count(name, &format!("{why:#}"), this.limit - 1024)? {
                this.count("others", "there was no room to list them", u64::MAX)?;
            }
            Ok(())
        });
    }

    fn count(&mut self, name: &str, why: &str, limit: u64) -> io::Result<bool> {
        let (key, calls) = ((name.to_owned(), why.to_owned()), self.path(CALLS));
        if let Some((count, offset)) = self.skips.get_mut(&key) {
            *count += 1;
            let mut file = File::options().write(true).open(calls)?;
            file.seek(SeekFrom::Start(*offset))?;
            return file.write_all(count.to_string().as_bytes()).map(|()| true);
        }
        let text = line(&Line::Skipped(Skipped { name: name.into(), why: why.into(), count: 1 }));
        let head = text.trim_end_matches("1}}\n");
        let text = format!("{head}{:<COUNT_WIDTH$}}}}}\n", 1);
        let fits = self.reserve(text.len(), limit)?;
        if fits {
            let start = self.append(CALLS, text.as_bytes())?;
            self.skips.insert(key, (1, start + head.len() as u64));
        }
        Ok(fits)
    }

    /// Runs a step that writes. The first failure is told, and ends capturing.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> io::Result<T>) -> Result<T> {
        ensure!(!self.broken, "the folder cannot be written");
        Ok(step(self).inspect_err(|error| {
            self.broken = true;
            let root = self.root.display();
            tracing::warn!("cannot write to {root}, so no more calls are captured: {error}");
        })?)
    }

    /// Takes `size` bytes of the shared room, unless the total would pass `limit`.
    fn reserve(&mut self, size: usize, limit: u64) -> io::Result<bool> {
        const WIDTH: usize = 20;
        check_file_limit(WIDTH as u64)?;
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).open(self.root.join(USED))?;
        // Some network file systems have no locks. The limit is then less exact.
        let _ = file.lock();
        let mut text = String::new();
        (&file).take(WIDTH as u64).read_to_string(&mut text)?;
        self.used = text.trim().parse().unwrap_or(WIDTH as u64);
        let total = self.used.saturating_add(size as u64);
        if total <= limit {
            self.used = total;
            file.rewind()?;
            file.write_all(format!("{total:<WIDTH$}").as_bytes())?;
        }
        // A child that was forked meanwhile would keep the lock if we only closed the file.
        let _ = file.unlock();
        Ok(total <= limit)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.own.as_ref().unwrap_or(&self.root).join(name)
    }

    /// Gives the offset at which `bytes` begin.
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<u64> {
        let mut file = File::options().append(true).create(true).open(self.path(name))?;
        let start = file.metadata()?.len();
        check_file_limit(start + bytes.len() as u64)?;
        file.write_all(bytes).map(|()| start)
    }
}

fn line(record: &impl serde::Serialize) -> String {
    serde_json::to_string(record).expect("records have only strings as keys") + "\n"
}

/// Writing past `ulimit -f` would raise a signal that ends the program.
#[cfg(unix)]
fn check_file_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// Windows has no such limit.
#[cfg(windows)]
fn check_file_limit(_: u64) -> io::Result<()> {
    Ok(())
}
