//! PyPI's wheels, unpacked by pip into a recipe's scratch folder.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::installer::{Need, Site};
use crate::process;

pub const NEED: Need = Need {
    is_met: || process::output(pip().arg("--version")).is_ok(),
    description: "python3 with pip",
};

fn pip() -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip"]).env("PIP_ROOT_USER_ACTION", "ignore");
    command
}

fn installer(site: &Site) -> Command {
    let mut install = pip();
    install.args(["install", "--no-deps", "--only-binary=:all:", "--cache-dir"]);
    install.arg(site.downloads.join("pip")).arg("--target").arg(&site.scratch);
    install.env("TMPDIR", &site.downloads);
    install
}

pub fn install(site: &Site, wheels: &[String]) -> Result<()> {
    process::run(installer(site).args(wheels))?;
    wheels.iter().for_each(|wheel| site.record(wheel.clone()));
    Ok(())
}

/// Takes the build of `wheel` for Windows, which must have this hash.
pub fn install_for_windows(site: &Site, wheel: &str, sha256: &str) -> Result<()> {
    let list = site.scratch.join("requirements.txt");
    fs::write(&list, format!("{wheel} --hash=sha256:{sha256}\n"))?;
    // Only its DLLs are used, so which Python this machine has does not matter.
    let windows = [
        "--platform=win_amd64",
        "--python-version=3.12",
        "--ignore-requires-python",
        "--no-compile",
    ];
    process::run(installer(site).args(windows).args(["--require-hashes", "-r"]).arg(list))?;
    site.record(format!("{wheel} sha256:{sha256}"));
    Ok(())
}
