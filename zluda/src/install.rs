//! `zluda install` and `zluda uninstall`: our DLLs beside a Windows program, and the way back.
//!
//! Both first read the folder and make a [`plan`], whose steps each happen whole or not at all. The
//! [`manifest`] is written before any file is touched and removed last, and a replaced file is only
//! ever renamed. So from any step of either, uninstalling leads back to the folder as it was.

mod manifest;
mod plan;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::environment::KEEP_TOGETHER;

/// The subfolder that holds the manifest and the files that were replaced.
pub const STATE: &str = "zluda-install";
/// Without these, no program runs on the copies.
pub const ESSENTIAL: [&str; 2] = ["nvcuda.dll", "zluda_worker.dll"];
const LAUNCHERS_OWN: &str = "zluda_redirect.dll";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda install C:\\KataGo
  zluda uninstall C:\\KataGo")]
pub struct Arguments {
    /// The folder that holds the program's .exe file, or that file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    fn folder(&self) -> Result<PathBuf> {
        let mut folder = std::path::absolute(&self.folder)?;
        if folder.is_file() {
            folder.pop();
        }
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        Ok(folder)
    }
}

pub fn install(arguments: Arguments) -> Result<ExitCode> {
    let folder = arguments.folder()?;
    let dlls = dlls_in(&crate::own_folder()?)?;
    let replaced = put(&dlls, &folder)?;
    println!("Installed {} DLLs in {}.", dlls.len(), folder.display());
    if !replaced.is_empty() {
        println!("Replaced, and kept in {STATE}: {}.", replaced.join(", "));
    }
    println!(
        "`zluda check` tells whether a program there needs more; `zluda uninstall` undoes this."
    );
    let is_program = |name: &String| name.to_ascii_lowercase().ends_with(".exe");
    if !names_in(&folder)?.iter().any(is_program) {
        eprintln!(
            "zluda: warning: the folder has no .exe file, and Windows looks for DLLs beside that"
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(arguments: Arguments) -> Result<ExitCode> {
    let folder = arguments.folder()?;
    let outcome = if take_out(&folder)? { "Uninstalled from" } else { "Nothing is installed in" };
    println!("{outcome} {}.", folder.display());
    Ok(ExitCode::SUCCESS)
}

/// The files to install, of those in our own folder.
fn dlls_in(own_folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = names_in(own_folder)?;
    names.retain(|name| manifest::is_plain_dll(name) && name != LAUNCHERS_OWN);
    ensure!(
        !names.is_empty() || cfg!(windows),
        "this is ZLUDA for Linux, which has no DLLs to install; use `zluda run`, or LD_LIBRARY_PATH"
    );
    if let Some(misnamed) = crate::support::misnamed_in(own_folder).first() {
        anyhow::bail!("{misnamed}; {KEEP_TOGETHER}");
    }
    for name in ESSENTIAL {
        let file = own_folder.join(name);
        ensure!(file.is_file(), "{} is missing; {KEEP_TOGETHER}", file.display());
    }
    Ok(names.iter().map(|name| own_folder.join(name)).collect())
}

/// Installs `dlls` in place of any earlier installation, and names the files that they replace.
fn put(dlls: &[PathBuf], folder: &Path) -> Result<Vec<String>> {
    let real = folder.canonicalize()?;
    let is_source = |dll: &PathBuf| dll.parent().and_then(|it| it.canonicalize().ok());
    ensure!(
        !dlls.iter().filter_map(is_source).any(|source| source == real),
        "{} is ZLUDA's own folder; name the program's",
        folder.display()
    );
    take_out(folder)?;
    let (plan, replaced) = plan::install(dlls, folder)?;
    all_or_nothing(&plan, folder).map(|()| replaced)
}

fn all_or_nothing(plan: &plan::Plan, folder: &Path) -> Result<()> {
    plan.carry_out().with_context(|| match take_out(folder) {
        Ok(_) => "nothing is installed",
        Err(_) => "the installation is partial, and `zluda uninstall` undoes it",
    })
}

/// Says whether there was anything to take out.
fn take_out(folder: &Path) -> Result<bool> {
    let plan = plan::uninstall(folder)?;
    plan.carry_out()?;
    plan.warnings.iter().for_each(|warning| eprintln!("zluda: warning: {warning}"));
    Ok(!plan.steps.is_empty())
}

/// The names in `folder`, in order.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    let names: io::Result<Vec<String>> = fs::read_dir(folder).and_then(|it| it.map(name).collect());
    let mut names = names.with_context(|| format!("cannot read {}", folder.display()))?;
    names.sort();
    Ok(names)
}

/// The SHA-256 of what `reader` holds, in hexadecimal.
pub fn digest_of(mut reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut reader, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
