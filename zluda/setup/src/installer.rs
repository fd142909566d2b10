//! Installs components, each whole or not at all.
//!
//! A component is put together in a staging folder, stamped, and renamed into place. So whatever
//! stops a run, the next finds either a finished component or none. One that is finished is never
//! looked up again, which is why a filled cache works offline.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Holds the revision, and then the packages that were installed.
const STAMP: &str = "installed.txt";

/// A client or a system without which a component cannot be installed.
#[derive(Clone, Copy)]
pub struct Need {
    pub is_met: fn() -> bool,
    pub description: &'static str,
}

#[derive(Clone, Copy)]
pub struct Component {
    /// Its folder in the cache.
    pub name: &'static str,
    pub description: &'static str,
    /// Raise it when the recipe changes, so that filled caches follow.
    pub revision: u32,
    pub download_mb: u64,
    pub disk_mb: u64,
    pub need: Need,
    pub recipe: fn(&Site) -> Result<()>,
}

/// Where a recipe works.
pub struct Site {
    /// The component's folder, empty at first. It will be renamed, so links in it must be relative.
    pub folder: PathBuf,
    /// Shared by all recipes, and kept after a failure so that downloads resume.
    pub downloads: PathBuf,
    /// A folder for files that the component does not keep.
    pub scratch: PathBuf,
    packages: RefCell<Vec<String>>,
}

impl Site {
    /// Notes in the stamp what was installed.
    pub fn record(&self, package: String) {
        self.packages.borrow_mut().push(package);
    }
}

impl Component {
    fn stamp_line(&self) -> String {
        format!("revision {}", self.revision)
    }

    fn is_in(&self, cache: &Path) -> bool {
        let stamp = fs::read_to_string(cache.join(self.name).join(STAMP));
        stamp.is_ok_and(|stamp| stamp.lines().next() == Some(&self.stamp_line()))
    }

    fn install_into(&self, cache: &Path) -> Result<()> {
        let staging = cache.join("staging");
        let site = Site {
            folder: staging.join(self.name),
            downloads: cache.join("downloads"),
            scratch: staging.join("scratch"),
            packages: RefCell::default(),
        };
        let assemble = || {
            for folder in [&site.folder, &site.downloads, &site.scratch] {
                fs::create_dir_all(folder)?;
            }
            (self.recipe)(&site)?;
            fs::write(
                site.folder.join(STAMP),
                format!("{}\n{}\n", self.stamp_line(), site.packages.borrow().join("\n")),
            )?;
            remove(&cache.join(self.name))?;
            Ok(fs::rename(&site.folder, cache.join(self.name))?)
        };
        let outcome: Result<()> = assemble();
        let is_full = free_mb(cache).is_ok_and(|free| free < 20);
        remove(&staging)?;
        outcome.with_context(|| {
            let cause =
                if is_full { "the disk is full; make room" } else { "see to the cause below" };
            format!(
                "{} was not installed: {cause} and run the command again, which goes on from here",
                self.name
            )
        })
    }
}

/// Installs those of `components` that the cache lacks.
pub fn install(cache: &Path, components: &[Component]) -> Result<()> {
    let missing = || components.iter().filter(|it| !it.is_in(cache)).collect::<Vec<_>>();
    if missing().is_empty() {
        return Ok(());
    }
    check_needs(&missing())?;
    let _lock = lock(cache)
        .with_context(|| format!("cannot write to {}; set ZLUDA_TOOLS_DIR", cache.display()))?;
    remove(&cache.join("staging"))?;
    let missing = missing();
    announce(cache, &missing)?;
    for (index, component) in missing.iter().enumerate() {
        eprintln!("\n[{}/{}] {}", index + 1, missing.len(), component.description);
        component.install_into(cache)?;
    }
    remove(&cache.join("downloads"))
}

fn check_needs(components: &[&Component]) -> Result<()> {
    let unmet = components.iter().filter(|it| !(it.need.is_met)());
    let list: String =
        unmet.map(|it| format!("\n  {}: needs {}", it.description, it.need.description)).collect();
    if !list.is_empty() {
        bail!(
            "this machine lacks prerequisites, so nothing was installed:{list}\ndocs/building.md has the details."
        );
    }
    Ok(())
}

fn lock(cache: &Path) -> Result<File> {
    fs::create_dir_all(cache)?;
    let file = File::create(cache.join("lock"))?;
    if file.try_lock().is_err() {
        eprintln!("Waiting for another set-up that uses {}", cache.display());
        file.lock()?;
    }
    Ok(file)
}

fn announce(cache: &Path, components: &[&Component]) -> Result<()> {
    let download: u64 = components.iter().map(|it| it.download_mb).sum();
    let disk: u64 = components.iter().map(|it| it.disk_mb).sum();
    eprintln!("Installing, once, into {} (sizes are approximate):", cache.display());
    eprintln!("  {:<64}{:>10}{:>10}", "", "download", "on disk");
    let rows = components.iter().map(|it| (it.description, it.download_mb, it.disk_mb));
    for (description, download, disk) in rows.chain([("in all", download, disk)]) {
        eprintln!("  {description:<64}{download:>7} MB{disk:>7} MB");
    }
    let (needed, free) = (download + disk, free_mb(cache)?);
    ensure!(
        free >= needed,
        "the disk is too full: {needed} MB are needed in {} and {free} MB are free; make room or set ZLUDA_TOOLS_DIR",
        cache.display()
    );
    Ok(())
}

fn free_mb(folder: &Path) -> Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize) / 1_000_000)
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", folder.display()))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOL: Component = Component {
        name: "tool",
        description: "a tool",
        revision: 1,
        download_mb: 1,
        disk_mb: 1,
        need: Need { is_met: || true, description: "nothing" },
        recipe: |site| Ok(fs::write(site.folder.join("program"), "whole")?),
    };

    const INTERRUPTED: Component = Component {
        recipe: |site| {
            fs::write(site.downloads.join("package"), "half")?;
            fs::write(site.folder.join("leftover"), "half")?;
            bail!("connection reset")
        },
        ..TOOL
    };

    fn failure(cache: &Path, component: Component) -> String {
        format!("{:#}", install(cache, &[component]).unwrap_err())
    }

    #[test]
    fn a_failure_leaves_only_downloads_and_the_next_run_recovers() {
        let cache = tempfile::tempdir().unwrap();
        let message = failure(cache.path(), INTERRUPTED);
        assert!(
            message.contains("run the command again") && message.contains("connection reset"),
            "{message}"
        );
        assert!(
            !cache.path().join("tool").exists() && cache.path().join("downloads/package").exists()
        );

        // As a run that was killed leaves it.
        fs::create_dir_all(cache.path().join("staging/tool/leftover")).unwrap();
        install(cache.path(), &[TOOL]).unwrap();
        assert_eq!(fs::read_to_string(cache.path().join("tool/program")).unwrap(), "whole");
        assert!(
            !cache.path().join("tool/leftover").exists()
                && !cache.path().join("downloads").exists()
        );
    }

    #[test]
    fn a_filled_cache_needs_no_client_until_the_revision_changes() {
        let cache = tempfile::tempdir().unwrap();
        install(cache.path(), &[TOOL]).unwrap();
        let offline =
            Component { need: Need { is_met: || false, description: "a client" }, ..INTERRUPTED };
        install(cache.path(), &[offline]).unwrap();
        assert!(
            failure(cache.path(), Component { revision: 2, ..offline })
                .contains("a tool: needs a client")
        );
        assert!(TOOL.is_in(cache.path()));
    }

    #[test]
    fn a_disk_that_is_too_small_is_found_before_any_download() {
        let cache = tempfile::tempdir().unwrap();
        let message = failure(cache.path(), Component { disk_mb: 1 << 50, ..INTERRUPTED });
        assert!(message.contains("the disk is too full"), "{message}");
        assert!(!cache.path().join("downloads").exists());
    }
}
