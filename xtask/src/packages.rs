//! What users download: an archive and a Debian package for Linux, and a zip for Windows.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::WalkDir;
use zip::write::{SimpleFileOptions, ZipWriter};
use zluda_tests::windows::TARGET;
use zluda_tests::{llvm_tool, workspace};

use crate::{dist, dist_windows, licences, process, setup};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The minor version of the oldest glibc that a release runs on.
const OLDEST_GLIBC: u32 = 34;

/// Each shell, and where Debian looks for its completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/zluda"),
    ("fish", "fish/vendor_completions.d/zluda.fish"),
    ("zsh", "zsh/vendor-completions/_zluda"),
];

fn output(name: String) -> Result<PathBuf> {
    let folder = workspace().join("target/packages");
    fs::create_dir_all(&folder)?;
    Ok(folder.join(name))
}

/// Copies a distribution `folder` to `place`, with the manual and the licences.
fn stage(folder: &Path, place: &Path, licences: String) -> Result<()> {
    fs::create_dir_all(place)?;
    process::run(
        Command::new("cp").arg("-a").arg(folder.join(".")).arg(workspace().join("docs")).arg(place),
    )?;
    // A link into this machine's cache.
    _ = fs::remove_file(place.join("sim/rocm"));
    fs::write(place.join(licences::FILE), licences)?;
    process::run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(place))
}

/// The minor version of the newest glibc that any file in `folder` needs.
fn glibc_needed(folder: &Path) -> Result<u32> {
    let mut newest = 0;
    for file in WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let versions =
            process::output(Command::new(llvm_tool("llvm-readelf")).arg("-V").arg(file.path()));
        let versions = versions.unwrap_or_default();
        let minor = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        newest = versions.split("GLIBC_2.").skip(1).filter_map(minor).fold(newest, u32::max);
    }
    ensure!(newest > 0, "{} has no program", folder.display());
    Ok(newest)
}

/// Makes the archive and, where there is `dpkg-deb`, the package. Gives their paths.
pub fn for_linux(folder: &Path) -> Result<Vec<PathBuf>> {
    let root = tempfile::tempdir_in(workspace().join("target"))?;
    let (lib, share) = (root.path().join("usr/lib"), root.path().join("usr/share"));
    stage(
        folder,
        &lib.join("zluda"),
        licences::text(&dist::packages(), "x86_64-unknown-linux-gnu", &[])?,
    )?;
    let glibc = glibc_needed(&lib)?;
    if glibc > OLDEST_GLIBC {
        eprintln!(
            "These packages need glibc 2.{glibc}. Built on Debian 12, they need 2.{OLDEST_GLIBC}."
        );
    }
    let archive = output(format!("zluda-{VERSION}-linux-x86_64.tar.gz"))?;
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--file",
    ]);
    process::run(tar.arg(&archive).arg("--directory").arg(&lib).arg("zluda"))?;
    if process::find(&["dpkg-deb"]).is_none() {
        eprintln!("There is no dpkg-deb, so no Debian package is made.");
        return Ok(vec![archive]);
    }

    let write = |file: PathBuf, text: &str| {
        fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| fs::write(&file, text))
    };
    for (shell, place) in COMPLETIONS {
        write(
            share.join(place),
            &process::output(Command::new(folder.join("zluda")).args(["completions", shell]))?,
        )?;
    }
    let copyright =
        "MIT OR Apache-2.0. The texts, and those of what it bundles, are in /usr/lib/zluda.\n";
    write(share.join("doc/zluda/copyright"), copyright)?;
    fs::create_dir(root.path().join("usr/bin"))?;
    dist::link("../lib/zluda/zluda".as_ref(), &root.path().join("usr/bin/zluda"))?;
    let sizes = WalkDir::new(&root).into_iter().flatten().filter_map(|it| it.metadata().ok());
    let kibibytes: u64 = sizes.map(|it| it.len().div_ceil(1024)).sum();
    let control = format!(
        "Package: zluda\nVersion: {VERSION}\nArchitecture: amd64\nMaintainer: The ZLUDA developers\n\
         Section: science\nPriority: optional\nInstalled-Size: {kibibytes}\n\
         Depends: libc6 (>= 2.{glibc}), libgcc-s1, libstdc++6 (>= 12), libzstd1, zlib1g\n\
         Description: runs unmodified CUDA programs on a Radeon\n \
         Its libraries lie in /usr/lib/zluda, where only `zluda run` or LD_LIBRARY_PATH\n \
         gives them to a program. It needs ROCm 6 or 7, or its own simulator.\n"
    );
    write(root.path().join("DEBIAN/control"), &control)?;
    process::run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(root.path()))?;
    let package = output(format!("zluda_{VERSION}_amd64.deb"))?;
    process::output(
        Command::new("dpkg-deb")
            .args(["--root-owner-group", "-Zgzip", "--build"])
            .arg(root.path())
            .arg(&package),
    )?;
    Ok(vec![archive, package])
}

/// Makes the zip, and gives its path.
pub fn for_windows(folder: &Path) -> Result<PathBuf> {
    let root = tempfile::tempdir_in(workspace().join("target"))?;
    let documents = setup::cache()?.join("mingw-w64/usr/share/doc");
    let runtimes = [
        ("mingw-w64's runtime", documents.join("mingw-w64-common/copyright")),
        (
            "GCC's runtime libraries: GPL-3.0 WITH GCC-exception-3.1",
            documents.join("gcc-mingw-w64-base/copyright"),
        ),
    ];
    stage(
        folder,
        &root.path().join("zluda"),
        licences::text(&dist_windows::packages(), TARGET, &runtimes)?,
    )?;
    let mark = if folder.join(dist_windows::WARNING).exists() { "-not-for-release" } else { "" };
    let path = output(format!("zluda-{VERSION}-windows-x86_64{mark}.zip"))?;
    let mut zip = ZipWriter::new(File::create(&path)?);
    for file in WalkDir::new(&root)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file())
    {
        zip.start_file_from_path(file.path().strip_prefix(&root)?, SimpleFileOptions::default())?;
        io::copy(&mut File::open(file.path())?, &mut zip)?;
    }
    zip.finish()?;
    Ok(path)
}
