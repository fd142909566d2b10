//! The steps that install in a folder or uninstall from it, as it is now. Planning only reads.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::manifest::{Contents, Entry, Manifest};
use super::{STATE, digest_of, names_in};

pub const MANIFEST: &str = "manifest.json";
/// Each new file is written under this name, and then renamed.
pub const PARTIAL: &str = "partial";

pub enum Step {
    MakeFolder(PathBuf),
    Write(Vec<u8>, PathBuf),
    Copy(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    RemoveFolder(PathBuf),
}

impl Step {
    pub fn take(&self) -> Result<()> {
        let (result, verb, path) = match self {
            Self::MakeFolder(path) => (fs::create_dir(path), "make", path),
            Self::Write(bytes, to) => (write(&bytes[..], to), "write", to),
            Self::Copy(from, to) => (File::open(from).and_then(|it| write(it, to)), "copy", from),
            Self::Rename(from, to) => (fs::rename(from, to), "move", from),
            Self::Remove(path) => (fs::remove_file(path), "remove", path),
            Self::RemoveFolder(path) => (fs::remove_dir(path), "remove", path),
        };
        result.map_err(|error| {
            const SHARING_VIOLATION: i32 = 32;
            let is_in_use = cfg!(windows) && error.raw_os_error() == Some(SHARING_VIOLATION);
            let advice = match is_in_use || error.kind() == ErrorKind::PermissionDenied {
                true => "; close the program, and see that you may write in its folder",
                false => "",
            };
            anyhow::anyhow!("cannot {verb} {}: {error}{advice}", path.display())
        })
    }
}

fn write(mut contents: impl Read, path: &Path) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    io::copy(&mut contents, &mut file)?;
    file.sync_all()
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Where the folder will differ from what it was, because someone has changed it.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn carry_out(&self) -> Result<()> {
        self.steps.iter().try_for_each(Step::take)
    }
}

/// For a folder that has no installation. Also names the files that are replaced.
pub fn install(dlls: &[PathBuf], folder: &Path) -> Result<(Plan, Vec<String>)> {
    let (state, present) = (folder.join(STATE), names_in(folder)?);
    let partial = state.join(PARTIAL);
    let (mut entries, mut moves, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
    for dll in dlls {
        let name = dll.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let sha256 = File::open(dll).and_then(digest_of).with_context(|| unreadable(dll))?;
        let alike = present.iter().filter(|it| it.eq_ignore_ascii_case(&name));
        let mut replaces = None;
        moves.push(Step::Copy(dll.clone(), partial.clone()));
        if let Some(theirs) = alike.max_by_key(|it| **it == name) {
            let path = folder.join(theirs);
            ensure!(!path.is_dir(), "{} is a folder; move it away", path.display());
            replaces = digest(&path)?.map(|sha256| Contents { name: theirs.clone(), sha256 });
            moves.push(Step::Rename(path, kept(&state, &name)));
            replaced.push(theirs.clone());
        }
        moves.push(Step::Rename(partial.clone(), folder.join(&name)));
        entries.push(Entry { ours: Contents { name, sha256 }, replaces });
    }
    let mut manifest = serde_json::to_vec_pretty(&Manifest::new(entries))?;
    manifest.push(b'\n');
    let mut steps = vec![
        Step::MakeFolder(state.clone()),
        Step::Write(manifest, partial.clone()),
        Step::Rename(partial, state.join(MANIFEST)),
    ];
    steps.append(&mut moves);
    Ok((Plan { steps, warnings: Vec::new() }, replaced))
}

/// Has no steps if nothing is installed.
pub fn uninstall(folder: &Path) -> Result<Plan> {
    let (state, mut plan) = (folder.join(STATE), Plan::default());
    let Some(kind) = kind(&state)? else { return Ok(plan) };
    ensure!(kind.is_dir(), "{} is a file or a link, and not ours; move it away", state.display());
    let mut known = vec![state.join(PARTIAL), state.join(MANIFEST)];
    for entry in read_manifest(&state.join(MANIFEST))? {
        let kept = kept(&state, &entry.ours.name);
        restore(&entry, folder, &kept, &mut plan)?;
        known.extend(entry.replaces.map(|_| kept));
    }
    let present: Vec<_> = names_in(&state)?.iter().map(|name| state.join(name)).collect();
    if let Some(stranger) = present.iter().find(|path| !known.contains(path)) {
        anyhow::bail!("no manifest lists {}; move it away, and try again", stranger.display());
    }
    let own = known.into_iter().take(2).filter(|path| present.contains(path));
    plan.steps.extend(own.map(Step::Remove));
    plan.steps.push(Step::RemoveFolder(state));
    Ok(plan)
}

fn read_manifest(path: &Path) -> Result<Vec<Entry>> {
    let Some(kind) = kind(path)? else { return Ok(Vec::new()) };
    ensure!(kind.is_file(), "{} is not a file", path.display());
    let manifest = fs::read(path).map_err(Into::into).and_then(|it| Manifest::parse(&it));
    Ok(manifest.with_context(|| unreadable(path))?.files)
}

/// Removes our file and brings back theirs, as far as that is still to do. Nothing else is deleted.
fn restore(entry: &Entry, folder: &Path, kept: &Path, plan: &mut Plan) -> Result<()> {
    let Entry { ours, replaces } = entry;
    let place = folder.join(&ours.name);
    let (found, is_kept) = (digest(&place)?, kind(kept)?.is_some());
    let is_theirs = replaces.as_ref().is_some_and(|it| found.as_ref() == Some(&it.sha256));
    // The two are equal if the user had copied ours by hand, and that copy must stay.
    let is_spare = if is_theirs { is_kept } else { found.as_ref() == Some(&ours.sha256) };
    if is_spare {
        plan.steps.push(Step::Remove(place.clone()));
    }
    let is_changed = found.is_some() && !is_spare && !is_theirs;
    if is_changed {
        plan.warnings
            .push(format!("{} has changed since it was installed, and is kept", ours.name));
    }
    let Some(Contents { name, .. }) = replaces else { return Ok(()) };
    if !is_kept {
        if is_spare {
            plan.warnings.push(format!("the {name} that ours replaced is gone from {STATE}"));
        }
        return Ok(());
    }
    let mut home = folder.join(name);
    // Where case matters, the two names are two files.
    let present = names_in(folder)?;
    let is_taken =
        name != &ours.name && present.contains(name) && (!is_spare || present.contains(&ours.name));
    if is_changed || is_taken {
        let aside = |number: usize| match number {
            1 => folder.join(format!("{name}.before-zluda")),
            _ => folder.join(format!("{name}.before-zluda-{number}")),
        };
        home = (1..).map(aside).find(|it| it.symlink_metadata().is_err()).unwrap_or(home);
        plan.warnings.push(format!("the earlier {name} is now {}", home.display()));
    }
    plan.steps.push(Step::Rename(kept.to_owned(), home));
    Ok(())
}

/// Where the file that our `name` replaces waits. No search for DLLs finds it there.
fn kept(state: &Path, name: &str) -> PathBuf {
    state.join(format!("{name}.kept"))
}

/// What is at `path`, if anything. A link is not followed.
fn kind(path: &Path) -> Result<Option<fs::FileType>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found.with_context(|| unreadable(path))?.file_type())),
    }
}

/// Of a link or a folder, it is empty.
fn digest(path: &Path) -> Result<Option<String>> {
    let read = |kind: fs::FileType| match kind.is_file() {
        true => File::open(path).and_then(digest_of).with_context(|| unreadable(path)),
        false => Ok(String::new()),
    };
    kind(path)?.map(read).transpose()
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
