//! Running other programs, with errors that name them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

/// Runs `command` with the user watching.
pub fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status =
        command.stdin(Stdio::null()).status().with_context(|| format!("cannot start {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

/// What `command` prints. Its stderr is shown only if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed ({}): {}", output.status, stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Does silent `work` after saying what it is, with a dot for every two seconds that it takes.
pub fn with_progress<T>(what: &str, work: impl FnOnce() -> T) -> T {
    eprint!("{what} ");
    let (running, ended) = mpsc::channel::<()>();
    let dots = thread::spawn(move || {
        while ended.recv_timeout(Duration::from_secs(2)) == Err(RecvTimeoutError::Timeout) {
            eprint!(".");
        }
    });
    let outcome = work();
    drop(running);
    let _ = dots.join();
    eprintln!();
    outcome
}

/// The first of `names` that is on `PATH`.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|it| it.is_file())
}

/// `PATH` with `folder` first.
pub fn path_with(folder: &Path) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([folder.to_owned()].into_iter().chain(env::split_paths(&path)))?)
}
