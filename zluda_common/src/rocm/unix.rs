//! Where ROCm is on Linux, and what its files are called.

use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use super::{HIP_SYMBOL, Place, Release, Runtime, newest_first};
use crate::loader;

/// The supported releases, the preferred one first.
pub const RELEASES: [Release; 2] = [
    Release { hip: "libamdhip64.so.7", rocblas: "librocblas.so.5", miopen: "libMIOpen.so.1" },
    Release { hip: "libamdhip64.so.6", rocblas: "librocblas.so.4", miopen: "libMIOpen.so.1" },
];

pub const HIP: &str = "ROCm's HIP runtime, libamdhip64.so.7 or .6,";
pub const HOW_TO_GET_HIP: &str = "install ROCm 6 or 7, or set ROCM_PATH to where it is; \
                                  with no Radeon, use `zluda run --sim -- PROGRAM`";
pub const HOW_TO_GET_COMPANION: &str = "install it from the same ROCm release as HIP";

/// Where HIP may be, in order.
pub fn hip_places() -> Vec<Place> {
    let chosen = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let mut folders: Vec<_> =
        chosen.iter().flat_map(|root| ["lib", "lib64"].map(|it| root.join(it))).collect();
    let entries = fs::read_dir("/opt").into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let in_opt = installations(names).into_iter().map(|it| Path::new("/opt").join(it).join("lib"));
    // Only AMD's own packages reach a GPU through WSL, so there they go before a distribution's.
    match is_wsl() {
        true => folders.extend(in_opt.chain([PathBuf::new()])),
        false => folders.extend([PathBuf::new()].into_iter().chain(in_opt)),
    }
    folders.into_iter().map(|folder| Place { folder, releases: &RELEASES }).collect()
}

/// `rocm`, which is the administrator's choice, then each `rocm-VERSION` among `names`, newest first.
fn installations(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut found = newest_first(names.filter(|name| name.starts_with("rocm") && name != "rocm"));
    found.insert(0, "rocm".into());
    found
}

/// Where rocBLAS and MIOpen may be, in order.
pub fn companion_folders(runtime: &Runtime) -> Vec<PathBuf> {
    runtime.hip.path.parent().into_iter().chain([Path::new("")]).map(Path::to_owned).collect()
}

/// Whether this is WSL, where Windows's driver serves the GPU through `/dev/dxg`.
pub fn is_wsl() -> bool {
    Path::new("/dev/dxg").exists() && !Path::new("/dev/kfd").exists()
}

/// What to do when HIP starts but finds no GPU.
pub fn how_to_get_a_gpu() -> &'static str {
    if is_wsl() {
        "under WSL, install a current Radeon driver in Windows and AMD's runtime for WSL \
         (librocdxg) in Linux, and set HSA_ENABLE_DXG_DETECTION=1"
    } else {
        "check that the amdgpu driver is loaded and that you may open /dev/kfd (group `render`), \
         or with no Radeon use `zluda run --sim -- PROGRAM`"
    }
}

pub fn open_hip(file: &Path) -> Result<Library, String> {
    const USE_DXG: &str = "HSA_ENABLE_DXG_DETECTION";
    // ROCm 7.2 uses its bridge to WSL only if this variable says so.
    if is_wsl() && file.with_file_name("librocdxg.so").is_file() && env::var_os(USE_DXG).is_none() {
        // SAFETY: this is sound unless another thread reads the environment just now. There is no
        // other way to tell ROCm, and it happens once, on a machine where nothing works without it.
        unsafe { env::set_var(USE_DXG, "1") };
    }
    loader::open(file)
}

/// Opens `file`. Gives nothing if it is built for another HIP.
pub fn open_companion(file: &Path, runtime: &Runtime) -> Result<Option<Library>, String> {
    let opened = loader::open(file)?;
    Ok((loader::address(&opened, HIP_SYMBOL) == Some(runtime.symbol)).then_some(opened))
}

/// Whether the loader's reason for refusing `file` is just that there is no such file.
pub fn is_absent(file: &Path, why: &str) -> bool {
    why.starts_with(&format!("{}: cannot open shared object file", file.display()))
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
