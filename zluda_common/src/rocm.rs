//! Finding ROCm. One HIP is chosen for the process, and rocBLAS and MIOpen are taken only if they
//! link that HIP: two runtimes in one process would not know each other's memory.

pub mod kernel_files;
#[cfg_attr(unix, path = "rocm/unix.rs")]
#[cfg_attr(windows, path = "rocm/windows.rs")]
mod platform;

use std::ffi::CStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hip_sys::Hip;
use libloading::Library;
use miopen_sys::Miopen;
use rocblas_sys::Rocblas;

use self::platform::RELEASES;
pub use self::platform::how_to_get_a_gpu;
#[cfg(unix)]
pub use self::platform::is_wsl;
use crate::loader;

/// The file names of one major version of ROCm.
struct Release {
    hip: &'static str,
    rocblas: &'static str,
    miopen: &'static str,
}

/// A folder that may hold HIP. The empty path stands for the loader's own search.
struct Place {
    folder: PathBuf,
    /// What to look for there, the preferred release first.
    releases: &'static [Release],
}

/// Any export of HIP serves to tell which HIP a library links.
const HIP_SYMBOL: &CStr = c"hipInit";

/// One of ROCm's libraries, opened. It dereferences to the library's functions.
pub struct Loaded<Api> {
    api: Api,
    path: PathBuf,
}

impl<Api> Loaded<Api> {
    /// The library's file, links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl<Api> Deref for Loaded<Api> {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// A library is not to be had. The message is one line, with what was tried and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{library} was not found (tried {}); {fix}", tried.join("; "))]
pub struct NotFound {
    library: &'static str,
    tried: Vec<String>,
    fix: &'static str,
}

struct Runtime {
    hip: Loaded<Hip>,
    release: &'static Release,
    #[cfg_attr(windows, expect(dead_code, reason = "a DLL names the HIP that it needs"))]
    symbol: usize,
}

/// The HIP runtime: one that is already loaded, else the first that the platform's places hold.
pub fn hip() -> Result<&'static Loaded<Hip>, NotFound> {
    Ok(&runtime()?.hip)
}

/// The rocBLAS that belongs to [`hip`].
pub fn rocblas() -> Result<&'static Loaded<Rocblas>, NotFound> {
    static ROCBLAS: OnceLock<Result<Loaded<Rocblas>, NotFound>> = OnceLock::new();
    let open = || {
        let (library, path) = companion("rocBLAS", |it| it.rocblas, c"rocblas_create_handle")?;
        // SAFETY: the library is a rocBLAS of a supported release.
        Ok(Loaded { api: unsafe { Rocblas::from_library(library) }, path })
    };
    ROCBLAS.get_or_init(open).as_ref().map_err(Clone::clone)
}

/// The MIOpen that belongs to [`hip`].
pub fn miopen() -> Result<&'static Loaded<Miopen>, NotFound> {
    static MIOPEN: OnceLock<Result<Loaded<Miopen>, NotFound>> = OnceLock::new();
    let open = || {
        let (library, path) = companion("MIOpen", |it| it.miopen, c"miopenCreate")?;
        // SAFETY: the library is a MIOpen of a supported release.
        Ok(Loaded { api: unsafe { Miopen::from_library(library) }, path })
    };
    MIOPEN.get_or_init(open).as_ref().map_err(Clone::clone)
}

fn runtime() -> Result<&'static Runtime, NotFound> {
    static RUNTIME: OnceLock<Result<Runtime, NotFound>> = OnceLock::new();
    RUNTIME.get_or_init(find_runtime).as_ref().map_err(Clone::clone)
}

fn find_runtime() -> Result<Runtime, NotFound> {
    let adopt = |library: Library, release| {
        let symbol = loader::address(&library, HIP_SYMBOL)?;
        let path = loader::file_of(symbol)?;
        tracing::debug!("HIP is {}", path.display());
        // SAFETY: the library is a HIP of a supported release.
        let hip = Loaded { api: unsafe { Hip::from_library(library) }, path };
        Some(Runtime { hip, release, symbol })
    };
    if let Some(runtime) = RELEASES.iter().find_map(|it| adopt(loader::already_loaded(it.hip)?, it))
    {
        return Ok(runtime);
    }
    let mut tried = Vec::new();
    for Place { folder, releases } in platform::hip_places() {
        let mut broken = Vec::new();
        for release in releases {
            let file = folder.join(release.hip);
            match platform::open_hip(&file).map(|library| adopt(library, release)) {
                Ok(Some(runtime)) => return Ok(runtime),
                Ok(None) => broken.push(format!("{} is not HIP", release.hip)),
                Err(why) => broken.extend(unless_absent(&file, why)),
            }
        }
        tried.push(describe(&folder, &broken));
    }
    Err(NotFound { library: platform::HIP, tried, fix: platform::HOW_TO_GET_HIP })
}

/// `names` by the numbers in them, the highest first.
fn newest_first(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort_by_cached_key(|name| {
        let numbers =
            name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u32>>())
    });
    names
}

/// Opens the library that `file_name` picks.
fn companion(
    library: &'static str,
    file_name: fn(&Release) -> &'static str,
    export: &CStr,
) -> Result<(Library, PathBuf), NotFound> {
    let runtime = runtime()?;
    let name = file_name(runtime.release);
    let mut tried = Vec::new();
    for folder in platform::companion_folders(runtime) {
        let file = folder.join(name);
        let locate = |opened| Some((loader::file_of(loader::address(&opened, export)?)?, opened));
        let broken = match platform::open_companion(&file, runtime).map(|it| it.and_then(locate)) {
            Ok(Some((path, opened))) => return Ok((opened, path)),
            Ok(None) => Some(format!("{name} is not built for {}", runtime.hip.path.display())),
            Err(why) => unless_absent(&file, why),
        };
        tried.push(describe(&folder, broken.as_slice()));
    }
    Err(NotFound { library, tried, fix: platform::HOW_TO_GET_COMPANION })
}

/// The loader's reason for refusing `file`, unless it is just that there is no such file.
fn unless_absent(file: &Path, why: String) -> Option<String> {
    (!platform::is_absent(file, &why)).then_some(why)
}

fn describe(folder: &Path, broken: &[String]) -> String {
    let place = match folder.as_os_str().is_empty() {
        true => "the loader's path".into(),
        false => folder.display().to_string(),
    };
    if broken.is_empty() { place } else { format!("{place}: {}", broken.join(", ")) }
}
