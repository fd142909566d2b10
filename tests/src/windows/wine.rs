//! Wine, from the tools cache, with its prefixes under `target`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io};

use super::{Folder, Sdk};
use crate::build::Build;
use crate::places::{self, scratch, tool};
use crate::run::{Run, isolated};

/// A Windows installation. Its server ends by itself, 20 seconds after the last program.
pub struct Wine {
    prefix: PathBuf,
    temporary: Option<Folder>,
}

impl Wine {
    /// The installation that tests share. No test may change its system folders.
    pub fn shared() -> Self {
        static MADE: OnceLock<PathBuf> = OnceLock::new();
        let prefix = MADE.get_or_init(|| {
            let prefix = make_prefix().expect("Wine's prefix can be made");
            // So that it does not shut down between two tests. This fails if one runs already.
            wine("wineserver", &prefix).arg("--persistent=20").run();
            prefix
        });
        Wine { prefix: prefix.clone(), temporary: None }
    }

    /// An installation for one test, which may add files to System32 or `Program Files`. The files
    /// that it starts with are links, and must not be written.
    pub fn private() -> Self {
        let (shared, folder) = (Self::shared().prefix.clone(), Folder::named("prefix"));
        let copy = |flags: &str, part: &str| {
            Command::new("cp").arg(flags).arg(shared.join(part)).arg(folder.path()).run().clean();
        };
        fs::create_dir_all(folder.path().join("drive_c/Program Files")).expect("a new folder");
        for part in ["system.reg", "user.reg", "userdef.reg", ".update-timestamp", "dosdevices"] {
            copy("-a", part);
        }
        let windows = shared.join("drive_c/windows");
        Command::new("cp").arg("-al").arg(windows).arg(folder.path().join("drive_c")).run().clean();
        Wine { prefix: folder.path().into(), temporary: Some(folder) }
    }

    /// The folder that is `C:\`.
    pub fn drive_c(&self) -> PathBuf {
        self.prefix.join("drive_c")
    }

    /// `program` on a machine whose `HIP_PATH` names `sdk`, with the simulated Radeon.
    pub fn with_sdk(&self, sdk: &Sdk, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command.env("HIP_PATH", sdk.hip_path());
        command
    }

    /// `program` with no `HIP_PATH`. A bridge DLL that it finds otherwise reaches the simulator.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        static LINUX_SIDE: OnceLock<PathBuf> = OnceLock::new();
        let linux_side = LINUX_SIDE.get_or_init(|| {
            Build::host("windows/linux_side.cpp").args(["-shared", "-fPIC"]).build()
        });
        let sim = places::dist().join("sim");
        let (rocm, wines) = (sim.join("rocm/lib"), tool("wine").join("libraries"));
        let folders = [&sim, &rocm, &wines, linux_side.parent().expect("a file has a folder")];
        let mut command = wine("wine64", &self.prefix);
        command
            .env("LD_LIBRARY_PATH", env::join_paths(folders).expect("no colon in the path"))
            // By its bare name, as this list cannot hold a path with a space.
            .env("LD_PRELOAD", "linux_side")
            .env("ZLUDA_CACHE_DIR", super::path(scratch("cache/kernels-windows")))
            .arg(program);
        command
    }

    /// Ends every program in the installation that tests share, and waits for its server.
    pub fn stop_shared() {
        stop(&scratch("wine").join("prefix"));
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        if self.temporary.is_some() {
            stop(&self.prefix);
        }
    }
}

fn wine(program: &str, prefix: &Path) -> Command {
    let (root, mut command) =
        (tool("wine"), isolated(tool("wine").join("usr/lib/wine").join(program)));
    for variable in
        ["HIP_PATH", "DISPLAY", "WAYLAND_DISPLAY", "WINEPATH", "VIRTUAL_ENV", "CONDA_PREFIX"]
    {
        command.env_remove(variable);
    }
    command
        .env("WINEPREFIX", prefix)
        .env("TMPDIR", scratch("wine/temporary"))
        .env("WINELOADER", root.join("usr/lib/wine/wine64"))
        .env("LD_LIBRARY_PATH", root.join("libraries"))
        // File names are read in the locale's encoding.
        .env("LC_ALL", "C.UTF-8")
        // No installers, no debugger after a crash, and no entries in the desktop's menus.
        .env("WINEDLLOVERRIDES", "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d")
        // Silent, but for the name of a DLL that is missing.
        .env("WINEDEBUG", "-all,err+module");
    command
}

fn stop(prefix: &Path) {
    if prefix.is_dir() {
        // The first fails if no server runs.
        wine("wineserver", prefix).arg("-k").run();
        wine("wineserver", prefix).arg("-w").run();
    }
}

fn make_prefix() -> io::Result<PathBuf> {
    let home = scratch("wine");
    let lock = File::create(home.join("lock"))?;
    lock.lock()?;
    let (prefix, partial) = (home.join("prefix"), home.join("partial"));
    if prefix.is_dir() {
        return Ok(prefix);
    }
    stop(&partial);
    let _ = fs::remove_dir_all(&partial);
    // Else the user's folders in it would be links into the real home folder.
    wine("wine64", &partial).env("HOME", &home).args(["wineboot", "--init"]).run().success();
    wine("wineserver", &partial).arg("-w").run().success();
    // Rust's standard library imports this DLL, which Wine 8 lacks.
    let random =
        Build::windows("windows/bcryptprimitives.def").dll().args(["-nostdlib", "-Wl,-e,0"]);
    fs::copy(random.build(), partial.join("drive_c/windows/system32/bcryptprimitives.dll"))?;
    // Else Wine would set the prefix up again, within some test, whenever its own files are newer.
    fs::write(partial.join(".update-timestamp"), "disable\n")?;
    fs::rename(partial, &prefix)?;
    Ok(prefix)
}
