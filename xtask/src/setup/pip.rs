//! PyPI's wheels, unpacked by pip into a recipe's scratch folder or a virtual environment.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::installer::{Need, Site};
use crate::process;

pub const NEED: Need = Need {
    is_met: || process::output(pip().arg("--version")).is_ok(),
    description: "python3 with pip",
};

/// What the pinned packages ask for, and a pip that can fill another environment.
pub const RECENT: Need = Need {
    is_met: || {
        let check = "import pip, sys, venv; \
                     assert sys.version_info >= (3, 11) and int(pip.__version__.split('.')[0]) >= 23";
        process::output(Command::new("python3").args(["-c", check])).is_ok()
    },
    description: "Python 3.11 or later as python3, with pip 23 or later",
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

/// Makes the component a virtual environment of exactly `packages`, one to a line. The scripts in
/// its `bin` do not survive its move into the cache, so a tool is run by `python -m`.
pub fn make_environment(site: &Site, packages: &str) -> Result<()> {
    let packages = Vec::from_iter(packages.lines().filter(|line| !line.starts_with('#')));
    process::run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&site.folder))?;
    let mut install = pip();
    install.arg("--python").arg(site.folder.join("bin/python"));
    install.args(["install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]);
    install.arg("--cache-dir").arg(site.downloads.join("pip")).args(&packages);
    // pip would take what it finds on that path for installed.
    install.env("TMPDIR", &site.downloads).env_remove("PYTHONPATH");
    let what = format!("Fetching and unpacking {} packages", packages.len());
    process::with_progress(&what, || process::output(&mut install))?;
    packages.into_iter().for_each(|package| site.record(package.into()));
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
