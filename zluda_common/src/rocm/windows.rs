//! Where the HIP SDK is on Windows, and what its files are called.
//!
//! AMD's display driver puts HIP in System32, often in both releases. The SDK's installer and ROCm's
//! Python wheels bring rocBLAS, whose name has no version. So rocBLAS's imports say which HIP to take.

use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use libloading::Library;
use zluda_pe::Dll;

use super::{Place, Release, Runtime, newest_first};
use crate::loader;

const ROCBLAS: &str = "rocblas.dll";

/// The supported releases, the preferred one first.
pub static RELEASES: [Release; 2] = [
    Release { hip: "amdhip64_7.dll", rocblas: ROCBLAS, miopen: "MIOpen.dll" },
    Release { hip: "amdhip64_6.dll", rocblas: ROCBLAS, miopen: "MIOpen.dll" },
];

pub const HIP: &str = "AMD's HIP runtime, amdhip64_7.dll or amdhip64_6.dll,";
pub const HOW_TO_GET_HIP: &str =
    "install AMD's HIP SDK 6 or 7 and a current Radeon driver, or set HIP_PATH to the SDK's folder";
pub const HOW_TO_GET_COMPANION: &str =
    "install AMD's HIP SDK 6 or 7 with its libraries, or set HIP_PATH to the SDK's folder";

/// Where HIP may be, in order: for each installation, its own and the driver's that fits it.
pub fn hip_places() -> Vec<Place> {
    let mut places: Vec<Place> = Vec::new();
    for folders in installations() {
        let rocblas = folders.iter().find_map(|folder| Dll::read(&folder.join(ROCBLAS)).ok());
        let needed = rocblas.and_then(|dll| RELEASES.iter().find(|it| dll.needs(it.hip)));
        let releases = needed.map_or(&RELEASES[..], slice::from_ref);
        let drivers = needed.and_then(|_| loader::system_folder());
        // AMD wants the SDK's libraries run on the driver's HIP. The wheels are built for their own.
        let from_installer = folders.iter().all(|it| it.ends_with("bin") && !in_wheel(it));
        let (first, last) = if from_installer { (drivers, None) } else { (None, drivers) };
        let folders = first.into_iter().chain(folders).chain(last);
        places.extend(folders.map(|folder| Place { folder, releases }));
    }
    let last = loader::system_folder().into_iter().chain([PathBuf::new()]);
    places.extend(last.map(|folder| Place { folder, releases: &RELEASES }));
    places
}

/// Where rocBLAS and MIOpen may be, in order. The installation that HIP came from is first.
pub fn companion_folders(runtime: &Runtime) -> Vec<PathBuf> {
    let home = runtime.hip.path.parent().map(Path::to_owned);
    let mut installations = installations();
    installations.sort_by_key(|folders| !home.iter().any(|home| folders.contains(home)));
    let mut found = Vec::new();
    for folder in home.into_iter().chain(installations.concat()).chain([PathBuf::new()]) {
        if !found.contains(&folder) {
            found.push(folder);
        }
    }
    found
}

/// The folders of DLLs of each installation, the preferred one first.
fn installations() -> Vec<Vec<PathBuf>> {
    let beside_us = loader::own_folder().filter(|folder| folder.join(ROCBLAS).is_file());
    let chosen = ["HIP_PATH", "ROCM_PATH"].into_iter().filter_map(folder_in);
    let installed = folder_in("ProgramFiles").into_iter().flat_map(|programs| {
        let root = programs.join(r"AMD\ROCm");
        newest_first(names_in(&root)).into_iter().map(move |version| root.join(version))
    });
    let mut found: Vec<_> = beside_us.map(|folder| vec![folder.to_owned()]).into_iter().collect();
    let all = (chosen.map(sdk))
        .chain(pythons().map(|python| wheels(&python.join(r"Lib\site-packages"))))
        .chain(installed.map(sdk));
    for folders in all {
        if !folders.is_empty() && !found.contains(&folders) {
            found.push(folders);
        }
    }
    found
}

/// The folders of the SDK at `root`, which may also be one of ROCm's wheels.
fn sdk(root: PathBuf) -> Vec<PathBuf> {
    let bin = root.join("bin");
    root.parent().filter(|_| in_wheel(&bin)).map_or_else(|| vec![bin], wheels)
}

/// HIP is in the wheel `rocm-sdk-core`, and the libraries in one wheel for each family of GPUs.
fn wheels(site_packages: &Path) -> Vec<PathBuf> {
    let mut names: Vec<_> = names_in(site_packages).filter(|name| is_wheel(name)).collect();
    names.sort();
    names.iter().map(|name| site_packages.join(name).join("bin")).collect()
}

fn in_wheel(bin: &Path) -> bool {
    bin.parent().and_then(|root| root.file_name()?.to_str()).is_some_and(is_wheel)
}

fn is_wheel(folder: &str) -> bool {
    folder == "_rocm_sdk_core" || folder.starts_with("_rocm_sdk_libraries")
}

/// The Python environments that may be this program's: the active ones, and those that we or the
/// program lie in.
fn pythons() -> impl Iterator<Item = PathBuf> {
    let homes = env::current_exe().into_iter().chain(loader::own_folder().map(Path::to_owned));
    let around = homes.flat_map(|path| path.ancestors().map(Path::to_owned).collect::<Vec<_>>());
    // A virtual environment's python.exe starts the real one, and names itself in this variable.
    let launched =
        folder_in("__PYVENV_LAUNCHER__").and_then(|it| Some(it.parent()?.parent()?.into()));
    launched
        .into_iter()
        .chain(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in))
        .chain(around)
}

/// The folder that `variable` names. `set HIP_PATH="..."` leaves its quotes in the value.
fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    let bare = value.to_str().map_or(&*value, |text| text.trim().trim_matches('"').as_ref());
    std::path::absolute(bare).ok()
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// What to do when HIP starts but finds no GPU.
pub fn how_to_get_a_gpu() -> &'static str {
    "install a current Radeon driver, and see that the HIP SDK's hipInfo.exe lists the GPU"
}

pub fn open_hip(file: &Path) -> Result<Library, String> {
    open_among(file, &[])
}

/// Opens `file`. Gives nothing if it is built for another HIP, which then is not loaded either.
pub fn open_companion(file: &Path, runtime: &Runtime) -> Result<Option<Library>, String> {
    let file = locate(file).unwrap_or_else(|| file.to_owned());
    let is_another_hip = |name: &String| {
        let name = name.to_ascii_lowercase();
        name.starts_with("amdhip64") && name != runtime.release.hip
    };
    if Dll::read(&file).is_ok_and(|dll| dll.imports.iter().any(is_another_hip)) {
        return Ok(None);
    }
    let is_home = |folders: &Vec<PathBuf>| folders.iter().any(|it| Some(&**it) == file.parent());
    open_among(&file, &installations().into_iter().find(is_home).unwrap_or_default()).map(Some)
}

/// Opens `file`, after those of its imports that lie in other `folders`, where the loader would not
/// look. If that fails, the error names the imports that are nowhere.
fn open_among(file: &Path, folders: &[PathBuf]) -> Result<Library, String> {
    let mut missing = Vec::new();
    let mut seen = Vec::new();
    bring_imports(file, folders, &mut seen, &mut missing);
    loader::open(file).map_err(|why| match missing.is_empty() {
        true => why,
        false => format!("{} needs {}", file.display(), missing.join(" and ")),
    })
}

fn bring_imports(
    file: &Path,
    folders: &[PathBuf],
    seen: &mut Vec<String>,
    missing: &mut Vec<String>,
) {
    for name in Dll::read(file).map(|dll| dll.imports).unwrap_or_default() {
        if seen.contains(&name)
            || zluda_pe::is_api_set(&name)
            || loader::already_loaded(&name).is_some()
        {
            continue;
        }
        seen.push(name.clone());
        let near = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
        match near.map(|folder| folder.join(&name)).find(|path| path.is_file()) {
            Some(import) => {
                bring_imports(&import, folders, seen, missing);
                if import.parent() != file.parent() {
                    let _ = loader::open(import);
                }
            }
            None if locate(name.as_ref()).is_none() => missing.push(name),
            None => {}
        }
    }
}

/// `file`, or for a bare name the one beside the program, in System32 or on `PATH`.
fn locate(file: &Path) -> Option<PathBuf> {
    let program = env::current_exe().ok().and_then(|exe| Some(exe.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    (program.into_iter().chain(loader::system_folder()).chain(env::split_paths(&path)))
        .map(|folder| folder.join(file))
        .find(|path| path.is_absolute() && path.is_file())
}

/// Whether the loader's reason for refusing `file` is just that there is no such file.
pub fn is_absent(file: &Path, _why: &str) -> bool {
    locate(file).is_none()
}
