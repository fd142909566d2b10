//! Debian's packages, fetched by apt with private lists and unpacked rather than installed.
//! The mirror is the machine's own, and apt checks every signature and hash.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::installer::{Need, Site};
use super::tree;
use crate::process;

pub const NEED: Need = Need {
    is_met: || debian_release().is_some() && process::find(&["apt-get"]).is_some(),
    description: "Debian 12",
};

/// The release's code name, if this is Debian.
fn debian_release() -> Option<String> {
    let text = fs::read_to_string("/etc/os-release").ok()?;
    let value = |key| {
        text.lines().find_map(|line| Some(line.strip_prefix(key)?.trim_matches('"').to_owned()))
    };
    value("VERSION_CODENAME=").filter(|_| value("ID=").as_deref() == Some("debian"))
}

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Which of Debian's suites to look in.
#[derive(Clone, Copy, Debug)]
pub enum Suites {
    /// The machine's release, with its updates.
    Release,
    /// The release's non-free part.
    NonFree,
    /// Sid and experimental.
    Unstable,
}

/// One version of a package.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub depends: Vec<String>,
    sha256: String,
}

pub struct Apt<'a> {
    site: &'a Site,
    state: PathBuf,
}

impl<'a> Apt<'a> {
    /// Fetches the package lists of `suites`.
    pub fn open(site: &'a Site, suites: Suites) -> Result<Self> {
        let state = site.downloads.join(format!("apt-{suites:?}"));
        for folder in ["lists/partial", "cache/archives/partial", "empty", "packages"] {
            fs::create_dir_all(state.join(folder))?;
        }
        let mut targets = Command::new("apt-get");
        targets.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]);
        let release = debian_release().context("this is not Debian")?;
        fs::write(
            state.join("sources.list"),
            source_list(&process::output(&mut targets)?, &release, suites)?,
        )?;
        let apt = Apt { site, state };
        eprintln!("Reading Debian's package lists");
        process::output(apt.command("apt-get").args(["update", "--error-on=any"]))?;
        Ok(apt)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (option, name) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "empty"),
            ("Dir::Etc::PreferencesParts", "empty"),
            ("Dir::State::Lists", "lists"),
            ("Dir::Cache", "cache"),
        ] {
            command.arg("-o").arg(OsString::from_iter([
                option.as_ref(),
                "=".as_ref(),
                self.state.join(name).as_os_str(),
            ]));
        }
        // As root, apt would hand downloads to a user who cannot reach the cache.
        command.args(["-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root", "-oAcquire::Retries=3"]);
        command.env("LC_ALL", "C");
        command
    }

    /// The version of `name` that apt would install.
    pub fn candidate(&self, name: &str) -> Result<Package> {
        self.show(&["--no-all-versions", name])?
            .into_iter()
            .next()
            .with_context(|| format!("Debian has no {name}"))
    }

    pub fn candidates(&self, names: &[&str]) -> Result<Vec<Package>> {
        let packages = self.show(&[&["--no-all-versions"], names].concat())?;
        let absent = names.iter().find(|name| !packages.iter().any(|it| it.name == **name));
        absent.map_or(Ok(packages), |name| anyhow::bail!("this release of Debian has no {name}"))
    }

    /// The newest version of `name` that begins with `series`.
    pub fn of_series(&self, name: &str, series: &str) -> Result<Package> {
        let found = self.show(&[name])?.into_iter().find(|it| it.version.starts_with(series));
        found.with_context(|| format!("Debian no longer has {name} {series}x"))
    }

    fn show(&self, arguments: &[&str]) -> Result<Vec<Package>> {
        // Without the machine's own packages, which the mirror may not have.
        let mut show = self.command("apt-cache");
        Ok(parse_packages(&process::output(
            show.args(["-oDir::State::status=/dev/null", "show"]).args(arguments),
        )?))
    }

    /// `names`, and whatever `root` depends on that the machine lacks.
    pub fn with_dependencies_of(&self, root: &str, names: &[&str]) -> Result<Vec<Package>> {
        let mut simulate = self.command("apt-get");
        let plan = process::output(simulate.args([
            "install",
            "--simulate",
            "--no-install-recommends",
            root,
        ]))?;
        let lacking = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        let all: BTreeSet<_> = lacking.chain(names.iter().copied()).chain([root]).collect();
        self.candidates(&Vec::from_iter(all))
    }

    /// Downloads `packages` and unpacks them into `folder`, less the paths that match `excluded`.
    pub fn unpack(&self, packages: &[Package], folder: &Path, excluded: &[&str]) -> Result<()> {
        let store = self.state.join("packages");
        let mut download = self.command("apt-get");
        download.current_dir(&store).args(["-oDir::State::status=/dev/null", "download"]);
        process::run(
            download.args(packages.iter().map(|it| format!("{}={}", it.name, it.version))),
        )?;

        let files = tree::entries(&store)?;
        let unpack = |Package { name, version, sha256, .. }: &Package| {
            let start = format!("{name}_{}_", version.replace(':', "%3a"));
            let file = files.iter().find(|file| {
                tree::name(file).starts_with(&start) && tree::name(file).ends_with(".deb")
            });
            extract(file.with_context(|| format!("apt did not fetch {name}"))?, folder, excluded)?;
            self.site.record(format!("{name} {version} sha256:{sha256}"));
            Ok(())
        };
        let what = format!("Unpacking {} packages", packages.len());
        process::with_progress(&what, || packages.iter().try_for_each(unpack))
    }
}

fn extract(package: &Path, folder: &Path, excluded: &[&str]) -> Result<()> {
    let mut archive = Command::new("dpkg-deb")
        .arg("--fsys-tarfile")
        .arg(package)
        .stdout(Stdio::piped())
        .spawn()?;
    let extracted = process::output(
        Command::new("tar")
            .args(["--extract", "--no-same-owner", "--directory"])
            .arg(folder)
            .args(excluded.iter().map(|pattern| format!("--exclude={pattern}")))
            .stdin(archive.stdout.take().context("dpkg-deb has no output")?),
    );
    let status = archive.wait()?;
    extracted?;
    ensure!(status.success(), "dpkg-deb cannot read {}", package.display());
    Ok(())
}

/// Installs a package with its missing dependencies, and links all their libraries into `lib`.
pub fn install_with_libraries(site: &Site, name: &str) -> Result<()> {
    let apt = Apt::open(site, Suites::Release)?;
    apt.unpack(&apt.with_dependencies_of(name, &[])?, &site.folder, &["./usr/share/man"])?;
    tree::link_libraries(&site.folder, "lib")
}

/// Our own source list, from the machine's `targets`: lines of a mirror and a suite.
fn source_list(targets: &str, release: &str, suites: Suites) -> Result<String> {
    let targets: BTreeSet<_> = targets.lines().filter_map(|line| line.split_once(' ')).collect();
    // Other vendors name their suites after Debian's too, but only Debian's mirror has updates.
    let has = |mirror, suite: String| targets.contains(&(mirror, &*suite));
    let mirrors = targets.iter().filter(|(_, suite)| *suite == release).map(|(mirror, _)| *mirror);
    let mirror = mirrors
        .max_by_key(|mirror| {
            (
                has(*mirror, format!("{release}-updates")),
                mirror.trim_end_matches('/').ends_with("/debian"),
            )
        })
        .with_context(|| format!("apt has no source for {release}"))?;
    let sources = match suites {
        Suites::Release => {
            let own = [format!("{release}-updates"), format!("{release}-security")];
            let updates = targets.iter().filter(|(_, suite)| own.iter().any(|it| it == suite));
            updates
                .map(|&(mirror, suite)| (mirror, suite, "main"))
                .chain([(mirror, release, "main")])
                .collect()
        }
        Suites::NonFree => vec![(mirror, release, "non-free")],
        Suites::Unstable => vec![(mirror, "sid", "main"), (mirror, "experimental", "main")],
    };
    let line = |(mirror, suite, part)| {
        format!("deb [arch=amd64 target=Packages signed-by={KEYRING}] {mirror} {suite} {part}\n")
    };
    Ok(sources.into_iter().map(line).collect())
}

fn parse_packages(text: &str) -> Vec<Package> {
    let parse = |stanza: &str| {
        let field = |name| stanza.lines().find_map(|line| line.strip_prefix(name));
        let dependencies = field("Depends: ").into_iter().flat_map(|list| list.split(','));
        Some(Package {
            name: field("Package: ")?.into(),
            version: field("Version: ")?.into(),
            depends: dependencies
                .filter_map(|it| it.split_whitespace().next())
                .map(Into::into)
                .collect(),
            sha256: field("SHA256: ")?.into(),
        })
    };
    text.split("\n\n").filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGETS: &str = "file:/mirror/ bookworm\nfile:/mirror/ bookworm-updates\nfile:/security/ bookworm-security\n\
                           file:/vendor/debian/ bookworm\nfile:/vendor/other/ stable\n";

    fn sources(suites: Suites) -> Vec<String> {
        let list = source_list(TARGETS, "bookworm", suites).unwrap();
        list.lines().map(|line| line.split_once("] ").unwrap().1.into()).collect()
    }

    #[test]
    fn only_debians_own_mirror_is_used() {
        assert_eq!(
            sources(Suites::Unstable),
            ["file:/mirror/ sid main", "file:/mirror/ experimental main"]
        );
        assert_eq!(
            sources(Suites::Release),
            [
                "file:/mirror/ bookworm-updates main",
                "file:/security/ bookworm-security main",
                "file:/mirror/ bookworm main"
            ]
        );
    }

    #[test]
    fn dependencies_lose_their_versions_and_alternatives() {
        let packages =
            parse_packages("Package: a\nVersion: 1:2\nDepends: b (>= 1), c | d\nSHA256: ff\n\n");
        assert_eq!(
            packages,
            [Package {
                name: "a".into(),
                version: "1:2".into(),
                depends: vec!["b".into(), "c".into()],
                sha256: "ff".into()
            }]
        );
    }
}
