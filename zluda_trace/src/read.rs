//! Reads a trace. Nothing in it is trusted: it may be cut short, damaged or forged.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{FORMAT, MODULES, VERSION, printable, process};

/// Longer than any line that the writer makes.
const LINE_LIMIT: u64 = 16 << 20;

/// Why nothing of a trace can be read.
#[derive(Debug, thiserror::Error)]
#[error("{}", printable(.0))]
pub struct Unreadable(String);

/// The first line of a process's file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Process {
    format: String,
    version: u32,
    pub zluda: String,
    pub pid: u32,
    pub command: Vec<String>,
    pub start_unix_us: u64,
}

/// One of a call's callers.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Frame {
    pub at: String,
    pub symbol: Option<String>,
}

/// Any later line. Each kind of event has some of these members.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Event<'a> {
    #[serde(borrow)]
    pub event: Cow<'a, str>,
    pub id: u64,
    pub thread: u32,
    pub depth: u32,
    pub time_ns: u64,
    pub duration_ns: u64,
    #[serde(borrow)]
    pub library: Cow<'a, str>,
    #[serde(borrow)]
    pub function: Cow<'a, str>,
    #[serde(borrow)]
    pub caller: Cow<'a, str>,
    pub stack: Vec<Frame>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    pub outputs: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub failed: bool,
    pub kernel: Option<String>,
    pub module: Option<String>,
    pub messages: Vec<String>,
    pub target: String,
    pub text: String,
    pub exited: bool,
}

impl Event<'_> {
    /// A member of `arguments` or `outputs`; null if there is none.
    pub fn member(of: Option<&RawValue>, name: &str) -> serde_json::Value {
        let members: Option<BTreeMap<String, serde_json::Value>> =
            of.and_then(|it| serde_json::from_str(it.get()).ok());
        members.and_then(|mut it| it.remove(name)).unwrap_or_default()
    }

    /// The result's name or number.
    pub fn result_text(&self) -> &str {
        self.result.map_or("", |it| it.get().trim_matches('"'))
    }
}

/// A folder with a trace in it.
pub struct Trace {
    folder: PathBuf,
    /// Each process's file, in the order in which they began.
    pub(crate) processes: Vec<(PathBuf, Process)>,
    /// Why other files were left out.
    pub(crate) problems: Vec<String>,
}

/// The `.jsonl` files in `folder`, once the writers of processes that have ended are done.
pub fn settled_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    files.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
    files.sort();
    for path in &files {
        let Ok(file) = open_plain(path) else { continue };
        while process::is_held(&file)
            && first_line(path).is_ok_and(|it| !process::is_running(it.pid))
        {
            thread::sleep(Duration::from_millis(2));
        }
    }
    Ok(files)
}

/// A link could lead out of the folder, and a pipe or a device might never end.
fn open_plain(path: &Path) -> io::Result<File> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::Error::other("it is a link, or not a file"));
    }
    File::open(path)
}

/// The next line, with its newline if it has one. Of one that is too long, only the start is kept.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    if reader.take(LINE_LIMIT).read_until(b'\n', line)? as u64 == LINE_LIMIT
        && !line.ends_with(b"\n")
    {
        reader.skip_until(b'\n')?;
        line.push(b'\n');
    }
    Ok(!line.is_empty())
}

fn first_line(path: &Path) -> Result<Process, String> {
    let mut line = Vec::new();
    let read = open_plain(path).and_then(|file| {
        let mut reader = BufReader::new(file);
        while next_line(&mut reader, &mut line)? && line.trim_ascii().is_empty() {}
        Ok(())
    });
    read.map_err(|error| error.to_string())?;
    if line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff") {
        return Err("it has been saved as UTF-16; convert it to UTF-8".into());
    }
    match serde_json::from_slice::<Process>(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line)) {
        Ok(it) if it.format == FORMAT && it.version <= VERSION => Ok(it),
        Ok(it) if it.format == FORMAT => Err(format!(
            "its format has version {}, and this release reads up to {VERSION}; use zluda {} or later",
            it.version, it.zluda
        )),
        _ if line.is_empty() => Err("it is empty".into()),
        Err(error) if error.is_eof() && !line.ends_with(b"\n") => {
            Err("it is cut short in its first line".into())
        }
        _ => Err("it is not a ZLUDA trace".into()),
    }
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl Trace {
    /// Opens the trace in a folder, or one process's `.jsonl` or `.log` in such a folder.
    pub fn open(path: &Path) -> Result<Self, Unreadable> {
        let (folder, files) = if path.is_file() {
            let json = if path.extension().is_some_and(|it| it == "log") {
                path.with_extension("jsonl")
            } else {
                path.into()
            };
            (path.parent().unwrap_or(path), Ok(vec![json]))
        } else {
            (path, settled_files(path))
        };
        let files = files
            .map_err(|error| Unreadable(format!("cannot read {}: {error}", path.display())))?;
        let mut trace = Self { folder: folder.into(), processes: Vec::new(), problems: Vec::new() };
        for file in files {
            match first_line(&file) {
                Ok(process) => trace.processes.push((file, process)),
                Err(why) => {
                    trace.problems.push(format!("{} cannot be read: {why}", name_of(&file)))
                }
            }
        }
        trace.processes.sort_by_key(|(_, process)| process.start_unix_us);
        if trace.processes.is_empty() {
            let path = path.display();
            return Err(Unreadable(match trace.problems.is_empty() {
                true => {
                    format!("{path} has no trace in it; `zluda trace -o DIR -- PROGRAM` makes one")
                }
                false => trace.problems.join("; "),
            }));
        }
        Ok(trace)
    }

    /// Whether `path` is one of the files of events.
    pub fn has_file(&self, path: &Path) -> bool {
        let path = path.canonicalize().ok();
        path.is_some() && self.processes.iter().any(|(file, _)| file.canonicalize().ok() == path)
    }

    /// Visits every event of one process that can be read. Gives what was wrong with the rest.
    pub(crate) fn events(file: &Path, mut visit: impl FnMut(Event)) -> Vec<String> {
        let (mut line, mut number, mut damaged, mut problems) =
            (Vec::new(), 0, Vec::new(), Vec::new());
        let read = open_plain(file).and_then(|file| {
            let mut reader = BufReader::new(file);
            while next_line(&mut reader, &mut line)? {
                number += 1;
                let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line);
                match serde_json::from_slice(text) {
                    Ok(event) => visit(event),
                    Err(_) if text.trim_ascii().is_empty() => {}
                    Err(_) if !line.ends_with(b"\n") => {
                        problems.push(format!("is cut short in line {number}"))
                    }
                    Err(_) => damaged.push(number),
                }
            }
            Ok(())
        });
        problems
            .extend(read.err().map(|error| format!("cannot be read after line {number}: {error}")));
        problems.extend(damaged.first().map(|first| {
            format!("is damaged in line {first}; {} lines in all are left out", damaged.len())
        }));
        problems.into_iter().map(|problem| format!("{} {problem}", name_of(file))).collect()
    }

    /// The image that the program loaded as the module `name`.
    pub(crate) fn image(&self, name: &str) -> Result<Vec<u8>, String> {
        let folder = self.folder.join(MODULES);
        if name.len() > 64
            || !name.bytes().all(|byte| byte.is_ascii_hexdigit())
            || folder.is_symlink()
        {
            return Err(format!("`{name}` names no module in the trace's folder"));
        }
        let mut bytes = Vec::new();
        match open_plain(&folder.join(format!("{name}.image")))
            .and_then(|mut it| it.read_to_end(&mut bytes))
        {
            Ok(_) if crate::module_name(&bytes) == name => Ok(bytes),
            Ok(_) => Err(format!("{MODULES}/{name}.image is cut short or has been changed")),
            Err(error) => Err(format!("{MODULES}/{name}.image cannot be read: {error}")),
        }
    }
}
