//! Where `cargo xtask` keeps what it installs: one folder for each component, outside the sources.

use std::env;
use std::path::PathBuf;

/// The folder of the ROCm that runs on the simulator, within [`root`].
pub const SIM_ROCM: &str = "rocm-7";

/// The user's cache folder, or `None` for a user with no home: `%LOCALAPPDATA%` on Windows, and
/// elsewhere by the XDG rules.
pub fn user_cache() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    if cfg!(windows) {
        return absolute("LOCALAPPDATA");
    }
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

/// The tools cache: `$ZLUDA_TOOLS_DIR`, else `zluda-tools` in the user's cache folder.
pub fn root() -> Option<PathBuf> {
    match env::var_os("ZLUDA_TOOLS_DIR").filter(|dir| !dir.is_empty()) {
        Some(dir) => std::path::absolute(dir).ok(),
        None => Some(user_cache()?.join("zluda-tools")),
    }
}
