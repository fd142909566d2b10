//! The files under examination: one file, a folder or an archive, and whatever else is looked up.
//!
//! A path on disk is absolute here, and a relative one names a member of the archive. Nothing is
//! unpacked to disk, so an archive chooses no path.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{Cursor, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use memmap2::Mmap;
use rayon::prelude::*;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::binary::{self, Binary, Format};
use super::catalog::{Name, file_name};
use super::report::{Kind, Report};
use crate::install;

/// How much of a file tells whether it matters.
const HEAD_SIZE: u64 = 4096;
/// What an archive may unpack to: this many times its size, and the allowance on top.
const RATIO_LIMIT: u64 = 50;
const ALLOWANCE: u64 = 256 << 20;
/// A member is unpacked into memory.
const MEMBER_LIMIT: u64 = 4 << 30;

pub struct File {
    /// Its place, with links resolved. No two have the same.
    pub path: PathBuf,
    /// How it is shown.
    pub name: String,
    pub binary: Binary,
}

impl File {
    pub fn nvidia_name(&self) -> Option<Name> {
        self.binary.nvidia_name(&self.name).filter(|_| self.binary.format != Format::GpuCode)
    }
}

/// The outcome of reading a file: `None` if it is of no kind that matters.
type Reading = Result<Option<Binary>>;

pub struct Files {
    pub kind: Kind,
    /// The file that was asked about, or all in the folder or archive.
    pub given: Vec<Arc<File>>,
    /// Paths are shown relative to this.
    base: PathBuf,
    read: HashMap<PathBuf, Option<Arc<File>>>,
    /// The given files by their names in lower case, and by their SONAMEs.
    by_name: HashMap<String, Arc<File>>,
    unreadable: BTreeMap<String, String>,
    /// Archives within the folder or archive, and links to folders outside it.
    passed_over: BTreeSet<String>,
}

impl Files {
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<Self> {
        let path = path.canonicalize()?;
        let (given, read, by_name, unreadable, passed_over) = Default::default();
        let base = path.clone();
        let mut files =
            Self { kind: Kind::Folder, given, base, read, by_name, unreadable, passed_over };
        progress.set_message("Reading");
        let mut is_package = false;
        if path.is_dir() {
            files.read_folder(progress);
        } else {
            files.base.pop();
            let bytes = map(&path)?;
            if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06") {
                files.kind = Kind::Archive;
                is_package = files.read_archive(&bytes, progress)?;
            } else {
                let binary = Binary::read(&path.to_string_lossy(), &bytes)?;
                files.kind = match binary.format {
                    Format::GpuCode => Kind::GpuCode,
                    _ if binary.is_program => Kind::Program,
                    _ => Kind::Library,
                };
                files.add_given(vec![(path, Ok(Some(binary)))]);
            }
        }
        if files.given.is_empty() && files.unreadable.is_empty() && !is_package {
            let others = files.passed_over.first().map(|it| format!("; check {it} itself"));
            bail!("it holds no program, library or GPU code{}", others.unwrap_or_default());
        }
        Ok(files)
    }

    /// The file at `path`, if there is one of a kind that matters.
    pub fn at(&mut self, path: &Path) -> Option<Arc<File>> {
        if path.is_relative() {
            return self.read.get(&within_archive(path)?)?.clone();
        }
        // Opening a pipe or a device might never return.
        let path = path.canonicalize().ok().filter(|path| path.is_file())?;
        match self.read.get(&path) {
            Some(known) => known.clone(),
            None => self.add(path.clone(), read_file(&path)),
        }
    }

    /// A file of this name anywhere in the folder or archive.
    pub fn called(&self, name: &str) -> Option<Arc<File>> {
        self.by_name.get(&name.to_ascii_lowercase()).cloned()
    }

    /// Reports what was read, and what was not.
    pub fn describe(&self, report: &mut Report) {
        report.kind = Some(self.kind);
        self.unreadable.iter().for_each(|(name, cause)| report.cannot_read(name, cause));
        if !self.passed_over.is_empty() {
            let list = super::text::some_of(&self.passed_over);
            report.notes.push(format!("Not looked into, so check each itself: {list}."));
        }
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.base).unwrap_or(path).to_string_lossy().into_owned()
    }

    fn add(&mut self, path: PathBuf, reading: Reading) -> Option<Arc<File>> {
        let name = self.shown(&path);
        let binary = reading.unwrap_or_else(|error| {
            self.unreadable.insert(name.clone(), format!("{error:#}"));
            None
        });
        let file = binary.map(|binary| Arc::new(File { path: path.clone(), name, binary }));
        self.read.insert(path, file.clone());
        file
    }

    fn add_given(&mut self, readings: Vec<(PathBuf, Reading)>) {
        for (path, reading) in readings {
            let Some(file) = self.add(path, reading) else { continue };
            let names = [Some(file_name(&file.name)), file.binary.soname.as_deref()];
            for name in names.into_iter().flatten().filter(|_| file.binary.foreign.is_none()) {
                self.by_name.entry(name.to_ascii_lowercase()).or_insert_with(|| file.clone());
            }
            self.given.push(file);
        }
    }

    /// Links to files are followed, and those to folders are not: they may loop, or lead anywhere.
    fn read_folder(&mut self, progress: &ProgressBar) {
        let mut paths = BTreeSet::new();
        // What `zluda install` has put aside is no part of the program.
        let is_live = |it: &walkdir::DirEntry| it.depth() == 0 || it.file_name() != install::STATE;
        for entry in WalkDir::new(&self.base).into_iter().filter_entry(is_live) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => drop(paths.insert(entry.into_path())),
                Ok(entry) if entry.path_is_symlink() => match entry.path().canonicalize() {
                    Ok(target) if target.is_file() => drop(paths.insert(target)),
                    Ok(target) if target.is_dir() && !target.starts_with(&self.base) => {
                        self.passed_over.insert(self.shown(entry.path()));
                    }
                    _ => {}
                },
                Ok(_) => {}
                Err(error) => {
                    let name = self.shown(error.path().unwrap_or(&self.base));
                    let cause =
                        error.io_error().map_or_else(|| error.to_string(), |it| it.to_string());
                    self.unreadable.insert(name, cause);
                }
            }
        }
        let archives = paths.iter().map(|path| self.shown(path)).filter(|name| is_archive(name));
        self.passed_over.append(&mut archives.collect());
        progress.set_length(paths.len() as u64);
        let read = |path: PathBuf| {
            let reading = read_file(&path);
            progress.inc(1);
            (path, reading)
        };
        self.add_given(Vec::from_iter(paths).into_par_iter().with_max_len(1).map(read).collect());
    }

    /// Says whether it is a Python package.
    fn read_archive(&mut self, bytes: &[u8], progress: &ProgressBar) -> Result<bool> {
        let archive = ZipArchive::new(Cursor::new(bytes))
            .context("it is a zip archive, but damaged or cut short")?;
        let name = |index| Some(archive.name_for_index(index)?.ok()?.into_owned());
        let names: Vec<_> =
            (0..archive.len()).map(|index| name(index).unwrap_or_default()).collect();
        self.passed_over.extend(names.iter().filter(|name| is_archive(name)).cloned());
        progress.set_length(names.len() as u64);
        let budget = AtomicU64::new(ALLOWANCE + RATIO_LIMIT * bytes.len() as u64);
        let read = |(index, name): (usize, &String)| {
            let reading = read_member(archive.clone(), index, name, &budget);
            progress.inc(1);
            // A name that leads outside must not pass for a file on disk.
            let path = within_archive(name.replace('\\', "/").as_ref());
            (path.unwrap_or_else(|| name.replace('/', "\\").into()), reading)
        };
        self.add_given(names.par_iter().enumerate().with_max_len(1).map(read).collect());
        Ok(names.iter().any(|name| name.contains(".dist-info/")))
    }
}

fn is_archive(name: &str) -> bool {
    name.ends_with(".whl") || name.ends_with(".zip")
}

/// `path` without `.` and `..`, unless it leads out of the archive.
fn within_archive(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut path, component| match component {
        Component::Normal(name) => Some(path.join(name)),
        Component::CurDir => Some(path),
        Component::ParentDir => path.pop().then_some(path),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

fn map(path: &Path) -> Result<Mmap> {
    ensure!(path.is_file(), "it is neither a file nor a folder");
    // SAFETY: we only read it. If another process shortens the file meanwhile, the command ends
    // with SIGBUS, as a linker would; reading gigabytes into memory instead costs more.
    Ok(unsafe { Mmap::map(&fs::File::open(path)?) }?)
}

fn head(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(HEAD_SIZE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_file(path: &Path) -> Reading {
    let name = path.to_string_lossy();
    // The files of `/proc` have no size, and reading one may never return.
    if path.metadata()?.len() == 0 || !binary::is_candidate(&name, &head(fs::File::open(path)?)?) {
        return Ok(None);
    }
    Binary::read(&name, &map(path)?).map(Some)
}

fn read_member(
    mut archive: ZipArchive<Cursor<&[u8]>>,
    index: usize,
    name: &str,
    budget: &AtomicU64,
) -> Reading {
    let mut member = archive.by_index(index)?;
    let mut bytes = head(&mut member)?;
    if !binary::is_candidate(name, &bytes) {
        return Ok(None);
    }
    let size = member.size();
    let spend = |left: u64| left.checked_sub(size).filter(|_| size <= MEMBER_LIMIT);
    ensure!(
        budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_ok(),
        "it unpacks to {size} bytes, which is too much for such an archive; if you trust it, \
         unpack it and check the folder"
    );
    bytes.try_reserve_exact(size as usize).context("there is no memory to unpack it")?;
    // One more byte reaches the end of the data, where its checksum is verified.
    let rest = (size + 1).saturating_sub(bytes.len() as u64);
    member.take(rest).read_to_end(&mut bytes).context("its data in the archive is damaged")?;
    ensure!(bytes.len() as u64 == size, "it does not have the size that the archive states");
    Binary::read(name, &bytes).map(Some)
}
