//! `cargo xtask rehearse`: follows the README's ways to install, each in a fresh Debian 12, as a user who is not root.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use zluda_tests::workspace;

use crate::setup::{self, Purpose};
use crate::{demo, dist, packages, process};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Way {
    Archive,
    Debian,
    Sources,
}

/// What the machine needs to reach its own mirrors.
const NETWORK: [&str; 4] =
    ["/etc/resolv.conf", "/etc/hosts", "/etc/apt/apt.conf.d", "/etc/ssl/certs/ca-certificates.crt"];

/// Runs in new namespaces, with the root as `$0` and Rust's toolchain, if any, as `$1`.
const ENTER: &str = r#"
mount -t proc proc "$0/proc"
mount --rbind /dev "$0/dev"
[ -z "$1" ] || mount --mkdir --bind -o ro "$1" "$0/opt/rust"
exec chroot "$0" sh -ec 'useradd stranger -M -d /home/stranger; chown -R stranger /home/stranger; apt-get update -qq; su - stranger -c "bash -ex steps"'
"#;

const SETTINGS: &str = "export PATH=/opt/rust/bin:$PATH SSL_CERT_FILE=/etc/host.crt PIP_CERT=/etc/host.crt CARGO_HTTP_CAINFO=/etc/host.crt";

/// The archive must also run from any folder that it cannot write.
const MOVED: &str = "sudo mv zluda '/opt/some where'; sudo chown -R root: '/opt/some where'; '/opt/some where/zluda' run --sim -- ./program";

impl Way {
    /// The commands under its heading in the README.
    fn commands(self) -> Result<String> {
        let heading = match self {
            Way::Archive => "From the archive",
            Way::Debian => "From the Debian package",
            Way::Sources => "From the sources",
        };
        let readme = fs::read_to_string(workspace().join("README.md"))?;
        let block = || readme.split_once(heading)?.1.split_once("```sh\n")?.1.split("```").next();
        block()
            .map(String::from)
            .with_context(|| format!("the README has no commands after `{heading}`"))
    }
}

pub fn run(only: Option<Way>) -> Result<()> {
    ensure!(
        process::output(Command::new("id").arg("-u"))?.trim() == "0",
        "debootstrap and chroot need root"
    );
    setup::install_for(Purpose::Demo)?;
    let base = setup::fresh_debian()?;
    let mut files = packages::for_linux(&dist::build()?)?;
    files.push(demo::residual_network()?);
    for &way in Way::value_variants().iter().filter(|&&it| only.is_none_or(|only| only == it)) {
        let folder = tempfile::tempdir_in(workspace().join("target"))?;
        let root = folder.path().join("root");
        process::run(Command::new("cp").arg("-a").arg(&base).arg(&root))?;
        follow(way, &root, &files)?;
    }
    println!("Each way ran the demo's program, which checks its own answers.");
    Ok(())
}

/// The last of the `files` is the program.
fn follow(way: Way, root: &Path, files: &[impl AsRef<Path>]) -> Result<()> {
    let home = root.join("home/stranger");
    fs::create_dir_all(&home)?;
    for (index, file) in files.iter().map(AsRef::as_ref).enumerate() {
        let name = if index + 1 == files.len() {
            "program".as_ref()
        } else {
            file.file_name().unwrap_or_default()
        };
        fs::copy(file, home.join(name))?;
    }
    for (from, to) in NETWORK.into_iter().zip(["etc", "etc", "etc/apt", "etc/host.crt"]) {
        process::run(
            Command::new("cp").args(["-rL", "--remove-destination", from]).arg(root.join(to)),
        )?;
    }
    // debootstrap leaves out the updates that an installed Debian has, and LLVM 22 is among them.
    let format =
        ["indextargets", "--no-release-info", "--format", "deb $(REPO_URI) $(RELEASE) main"];
    let sources = process::output(Command::new("apt-get").args(format))?;
    let updates = sources
        .lines()
        .filter(|it| it.contains(" bookworm-updates ") || it.contains(" bookworm-security "));
    fs::write(
        root.join("etc/apt/sources.list.d/updates.list"),
        Vec::from_iter(BTreeSet::from_iter(updates)).join("\n") + "\n",
    )?;
    fs::write(root.join("etc/apt/apt.conf.d/99yes"), "APT::Get::Assume-Yes \"true\";\n")?;
    fs::write(root.join("etc/sudoers.d/stranger"), "stranger ALL=(ALL) NOPASSWD: ALL\n")?;
    let (mut steps, mut rust) = (way.commands()?, String::new());
    match way {
        Way::Archive => steps += MOVED,
        Way::Debian => {}
        Way::Sources => {
            process::run(
                Command::new("git")
                    .args(["clone", "--quiet", "--bare", "--no-local"])
                    .arg(workspace())
                    .arg(home.join("origin.git")),
            )?;
            steps = steps.replace("URL", "file:///home/stranger/origin.git");
            rust = process::output(Command::new("rustc").args(["--print", "sysroot"]))?;
        }
    }
    fs::write(home.join("steps"), format!("{SETTINGS}\n{steps}\n"))?;
    let mut enter = Command::new("unshare");
    enter
        .env_clear()
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        .args(["--mount", "--pid", "--fork", "sh", "-ec", ENTER]);
    process::run(enter.arg(root).arg(rust.trim()))
}
