//! conda-forge's packages, through whichever client the machine has.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::installer::{Need, Site};
use super::tree;
use crate::process;

pub const NEED: Need =
    Need { is_met: || client().is_some(), description: "micromamba, mamba or conda on PATH" };

fn client() -> Option<PathBuf> {
    process::find(&["micromamba", "mamba", "conda"])
}

/// Installs exactly `packages` into the empty `folder`. Their dependencies are whole compilers and
/// libraries that we do not use, or AMD's HSA runtime, whose place the simulator takes.
pub fn install(site: &Site, folder: &Path, packages: &[impl AsRef<str>]) -> Result<()> {
    create(site, folder, packages, &["--no-deps"], None)
}

/// The same for a program's CUDA build, which asks for an NVIDIA driver that need not be there.
pub fn install_cuda_build(site: &Site, folder: &Path, package: &str) -> Result<()> {
    create(site, folder, &[package], &["--no-deps"], Some("13.0"))
}

/// Installs a program that is to run, with all that it depends on.
pub fn install_program(site: &Site, folder: &Path, package: &str) -> Result<()> {
    create(site, folder, &[package], &[], Some("12.9"))
}

fn create(
    site: &Site,
    folder: &Path,
    packages: &[impl AsRef<str>],
    options: &[&str],
    driver: Option<&str>,
) -> Result<()> {
    // The clients refuse a folder that exists.
    fs::remove_dir(folder)?;
    let mut create = Command::new(client().context("there is no conda client")?);
    create
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(folder);
    create.env("CONDA_PKGS_DIRS", site.downloads.join("conda")).env("CONDA_REGISTER_ENVS", "false");
    create.envs(driver.map(|version| ("CONDA_OVERRIDE_CUDA", version)));
    // The clients' own progress ends in advice to activate the folder, which would mislead.
    create.arg("--quiet").args(options).args(packages.iter().map(AsRef::as_ref));
    let what = format!("Fetching and unpacking {} packages", packages.len());
    process::with_progress(&what, || process::output(&mut create))?;
    for file in tree::entries(&folder.join("conda-meta"))? {
        if let Some(package) = tree::name(&file).strip_suffix(".json") {
            let record: serde_json::Value = serde_json::from_slice(&fs::read(&file)?)?;
            site.record(format!(
                "{package} sha256:{}",
                record["sha256"].as_str().unwrap_or("unknown")
            ));
        }
    }
    Ok(())
}
