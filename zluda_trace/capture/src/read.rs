//! Reads captures, which may be cut short, damaged or foreign. What is sound is kept.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use crate::format::{self, Before, CALLS, End, Header, Line, MEMORY, Skipped, Work};
use crate::store;

/// All the captures in a folder.
#[derive(Default)]
pub struct Captures {
    /// In the order of their first calls.
    pub processes: Vec<Rc<Process>>,
    /// Those of each process in turn, in the order in which they were made.
    pub calls: Vec<Capture>,
    /// What matched the pattern and was not captured.
    pub skipped: Vec<Skipped>,
    /// What could not be read, for people.
    pub problems: Vec<String>,
}

/// A traced process.
pub struct Process {
    /// The name of its folder, which is its ID.
    pub name: String,
    /// The name of its program's file.
    pub program: String,
    /// The GPU that it ran on.
    pub gpu: String,
    pub(crate) folder: PathBuf,
    started: u64,
}

/// One captured call.
pub struct Capture {
    /// Who made it.
    pub process: Rc<Process>,
    pub(crate) before: Before,
    pub(crate) end: Option<End>,
}

impl Captures {
    /// Reads a trace's folder, the `captures` in it, or one process's folder in that.
    pub fn read(folder: &Path) -> Result<Self> {
        let inner = folder.join(format::FOLDER);
        let root = match fs::symlink_metadata(&inner) {
            Ok(found) if found.is_symlink() => bail!("{} is a link", inner.display()),
            Ok(_) => &inner,
            Err(_) => folder,
        };
        let entries =
            fs::read_dir(root).with_context(|| format!("cannot read {}", root.display()))?;
        let mut folders: Vec<_> = (entries.flatten())
            .filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()))
            .map(|entry| entry.path())
            .filter(|path| root == inner || path.join(CALLS).exists())
            .chain(root.join(CALLS).exists().then(|| root.to_owned()))
            .collect();
        ensure!(
            !folders.is_empty(),
            "{} holds no captures; record them with `zluda trace --capture PATTERN -o DIR`, \
             and a pattern that matches a kernel or function that the program runs",
            folder.display()
        );
        folders.sort();
        let mut captures = Self::default();
        for folder in folders {
            if let Err(error) = captures.read_process(&folder) {
                captures.problems.push(format!("{}: {error:#}", folder.join(CALLS).display()));
            }
        }
        captures.processes.sort_by_key(|process| process.started);
        captures.calls.sort_by_key(|call| call.process.started);
        Ok(captures)
    }

    fn read_process(&mut self, folder: &Path) -> Result<()> {
        let mut lines = BufReader::new(open(&folder.join(CALLS))?).split(b'\n');
        let header = header(&lines.next().context("it is empty")??)?;
        let process = Rc::new(Process {
            name: folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into(),
            program: header.program,
            gpu: header.gpu,
            folder: folder.into(),
            started: header.started,
        });
        self.processes.push(process.clone());
        let (first_call, mut faults) = (self.calls.len(), Vec::new());
        for (number, line) in (2..).zip(lines) {
            let line = line?;
            match serde_json::from_slice(&line) {
                Ok(Line::Before(before)) => {
                    self.calls.push(Capture { process: process.clone(), before, end: None });
                }
                Ok(Line::After(after)) => match self.calls[first_call..].last_mut() {
                    Some(call) if call.number() == after.number => call.end = Some(after.end),
                    _ => faults.push(format!("line {number} ends a call that did not begin")),
                },
                Ok(Line::Skipped(skipped)) => self.skipped.push(skipped),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) if error.is_eof() => faults.push(format!("line {number} is cut short")),
                Err(error) => {
                    let why = error.to_string().replace(" at line 1 ", " at ");
                    faults.push(format!("line {number} is damaged: {why}"));
                }
            }
        }
        match &faults[..] {
            [] => Ok(()),
            [only] => bail!("{only}"),
            [first, rest @ ..] => {
                bail!("{first}; lines that cannot be used after it: {}", rest.len())
            }
        }
    }
}

fn header(line: &[u8]) -> Result<Header> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let fields: serde_json::Value = match serde_json::from_slice(line) {
        Err(error) if error.is_eof() => bail!("line 1 is cut short"),
        other => other.unwrap_or_default(),
    };
    ensure!(fields["format"] == format::FORMAT, "it is not a capture: line 1 is not its header");
    ensure!(
        fields["version"] == format::VERSION,
        "it has version {} of the format, and this zluda reads version {}; use a newer zluda",
        fields["version"],
        format::VERSION
    );
    serde_json::from_value(fields).context("line 1 is damaged")
}

/// Opens a plain file. A link could lead out of the folder, and a pipe would never end.
fn open(path: &Path) -> Result<File> {
    ensure!(fs::symlink_metadata(path)?.is_file(), "it is not a plain file");
    Ok(File::open(path)?)
}

impl Capture {
    /// Its place among the process's calls that matched the pattern, from 1.
    pub fn number(&self) -> u64 {
        self.before.number
    }

    /// The kernel, or the library's function.
    pub fn name(&self) -> &str {
        match &self.before.work {
            Work::Launch(launch) => &launch.kernel,
            _ => &self.before.function,
        }
    }

    pub(crate) fn code_path(&self, number: u32) -> PathBuf {
        self.process.folder.join(format::code_file(number))
    }

    /// The text of a code file, in any encoding that an editor may have left it in.
    pub(crate) fn code(&self, number: u32) -> Result<String> {
        let path = self.code_path(number);
        let read = || -> Result<String> {
            let mut bytes = Vec::new();
            open(&path)?.read_to_end(&mut bytes)?;
            Ok(ptx_fatbin::Image::from_bytes(&bytes)?.units()[0].text()?)
        };
        read().with_context(|| path.display().to_string())
    }

    /// The bytes of each region, given the `contents` from before or after the call.
    pub(crate) fn memory(&self, contents: &[u64]) -> Result<Vec<Vec<u8>>> {
        let regions = &self.before.regions;
        ensure!(
            contents.len() == regions.len()
                && regions.iter().all(|it| it.size > 0 && it.range().end < 1 << 62)
                && regions.is_sorted_by(|a, b| a.range().end <= b.address),
            "its list of regions is damaged"
        );
        let path = self.process.folder.join(MEMORY);
        let read = || {
            let mut file = open(&path)?;
            (regions.iter().zip(contents))
                .map(|(region, &name)| store::load(&mut file, name, region.size as usize))
                .collect::<Result<_>>()
        };
        read().with_context(|| path.display().to_string())
    }
}
