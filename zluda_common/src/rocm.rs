//! Finding ROCm. One HIP is chosen for the process, and rocBLAS and MIOpen are taken only if they
//! link that HIP: two runtimes in one process would not know each other's memory.

use std::ffi::CStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use hip_sys::Hip;
use libloading::Library;
use miopen_sys::Miopen;
use rocblas_sys::Rocblas;

use crate::loader;

/// The file names of one major version of ROCm.
struct Release {
    hip: &'static str,
    rocblas: &'static str,
    miopen: &'static str,
}

/// The supported releases, the preferred one first.
const RELEASES: [Release; 2] = [
    Release { hip: "libamdhip64.so.7", rocblas: "librocblas.so.5", miopen: "libMIOpen.so.1" },
    Release { hip: "libamdhip64.so.6", rocblas: "librocblas.so.4", miopen: "libMIOpen.so.1" },
];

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
    symbol: usize,
}

/// The HIP runtime: one that is already loaded, else from `ROCM_PATH`, the loader's path or `/opt/rocm*`.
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
    for folder in search_folders() {
        let mut broken = Vec::new();
        for release in &RELEASES {
            let file = folder.join(release.hip);
            match loader::open(&file).map(|library| adopt(library, release)) {
                Ok(Some(runtime)) => return Ok(runtime),
                Ok(None) => broken.push(format!("{} is not HIP", release.hip)),
                Err(why) => broken.extend(unless_absent(&file, why)),
            }
        }
        tried.push(describe(&folder, &broken));
    }
    let fix = "install ROCm 6 or 7, or set ROCM_PATH to where it is; \
               with no Radeon, use `zluda run --sim -- PROGRAM`";
    Err(NotFound { library: "ROCm's HIP runtime, libamdhip64.so.7 or .6,", tried, fix })
}

/// Where HIP may be, in order. The empty path stands for the loader's own search.
fn search_folders() -> Vec<PathBuf> {
    let chosen = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let mut folders: Vec<_> =
        chosen.iter().flat_map(|root| ["lib", "lib64"].map(|it| root.join(it))).collect();
    folders.push(PathBuf::new());
    let entries = fs::read_dir("/opt").into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    folders
        .extend(installations(names).iter().map(|name| Path::new("/opt").join(name).join("lib")));
    folders
}

/// `rocm`, which is the administrator's choice, then each `rocm-VERSION` among `names`, newest first.
fn installations(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut found: Vec<_> =
        names.filter(|name| name.starts_with("rocm") && name != "rocm").collect();
    found.sort_by_cached_key(|name| {
        let numbers =
            name.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u32>>())
    });
    found.insert(0, "rocm".into());
    found
}

/// Opens the library that `file_name` picks, from HIP's folder or else the loader's path.
fn companion(
    library: &'static str,
    file_name: fn(&Release) -> &'static str,
    export: &CStr,
) -> Result<(Library, PathBuf), NotFound> {
    let runtime = runtime()?;
    let name = file_name(runtime.release);
    let mut tried = Vec::new();
    for folder in runtime.hip.path.parent().into_iter().chain([Path::new("")]) {
        let file = folder.join(name);
        let broken = match loader::open(&file) {
            Ok(opened) => {
                let hip = loader::address(&opened, HIP_SYMBOL);
                match loader::address(&opened, export).and_then(loader::file_of) {
                    Some(path) if hip == Some(runtime.symbol) => return Ok((opened, path)),
                    _ => Some(format!("{name} is not built for {}", runtime.hip.path.display())),
                }
            }
            Err(why) => unless_absent(&file, why),
        };
        tried.push(describe(folder, broken.as_slice()));
    }
    Err(NotFound { library, tried, fix: "install it from the same ROCm release as HIP" })
}

/// The loader's reason for refusing `file`, unless it is just that there is no such file.
fn unless_absent(file: &Path, why: String) -> Option<String> {
    let absent = why.starts_with(&format!("{}: cannot open shared object file", file.display()));
    (!absent).then_some(why)
}

fn describe(folder: &Path, broken: &[String]) -> String {
    let place = match folder.as_os_str().is_empty() {
        true => "the loader's path".into(),
        false => folder.display().to_string(),
    };
    if broken.is_empty() { place } else { format!("{place}: {}", broken.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installations_go_by_number_not_by_text() {
        let names = ["rocm-6.4.1", "cuda", "rocm-6.10.0", "rocm", "rocm-7.0.2"].map(String::from);
        assert_eq!(
            installations(names.into_iter()),
            ["rocm", "rocm-7.0.2", "rocm-6.10.0", "rocm-6.4.1"]
        );
    }
}
