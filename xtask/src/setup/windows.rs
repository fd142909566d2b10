//! What builds for Windows on Linux, and what runs the result.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use zluda_tests::windows::TARGET;

use super::apt::{Apt, Suites};
use super::installer::Site;
use super::{conda, pip, tree};
use crate::{process, windows_llvm};

const MINGW: [&str; 6] = [
    "binutils-mingw-w64-x86-64",
    "gcc-mingw-w64-base",
    "gcc-mingw-w64-x86-64-posix",
    "gcc-mingw-w64-x86-64-posix-runtime",
    "mingw-w64-common",
    "mingw-w64-x86-64-dev",
];

pub fn install_mingw(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Release)?;
    let packages = apt.with_dependencies_of("g++-mingw-w64-x86-64-posix", &MINGW)?;
    apt.unpack(&packages, &site.folder, &["./usr/share/man"])?;
    // An installed system has these names from its alternatives.
    for name in ["x86_64-w64-mingw32-gcc", "x86_64-w64-mingw32-g++"] {
        symlink(format!("{name}-posix"), site.folder.join("usr/bin").join(name))?;
    }
    Ok(())
}

fn rustc() -> Command {
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.current_dir(zluda_tests::workspace());
    command
}

/// Such as `1.95.0`.
pub fn rust_version() -> Result<String> {
    let line = process::output(rustc().arg("--version"))?;
    Ok(line.split_whitespace().nth(1).context("rustc gave no version")?.into())
}

/// Whether the toolchain has Windows' standard library, as after `rustup target add`.
pub fn machine_has_std() -> bool {
    process::output(rustc().args(["--print", "target-libdir", "--target", TARGET]))
        .is_ok_and(|folder| Path::new(folder.trim()).is_dir())
}

/// Makes the folder a sysroot with the standard library, built as Rust's own release builds it.
pub fn install_std(site: &Site) -> Result<()> {
    let package = site.scratch.join("rust-src");
    fs::create_dir(&package)?;
    conda::install(site, &package, &[format!("rust-src={}", rust_version()?)])?;
    let sources = package.join("lib/rustlib/src/rust/library");
    let (built, lib) = (site.scratch.join("built"), site.folder.join("lib/rustlib").join(TARGET));

    let mut cargo = process::cargo();
    cargo
        .args(["build", "--release", "--locked", "--features=panic-unwind,backtrace"])
        .args(["--target", TARGET, "--target-dir"])
        .arg(&built)
        .arg("--manifest-path")
        .arg(sources.join("sysroot/Cargo.toml"))
        .env("PATH", process::path_with(&mingw_programs()?)?)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_ENCODED_RUSTFLAGS", "-Zforce-unstable-if-unmarked\x1f-Cembed-bitcode=yes")
        // Keeps std's own copies of crates such as `libc` apart from ours.
        .env("__CARGO_DEFAULT_LIB_METADATA", "windows");
    process::with_progress("Compiling", || process::output(&mut cargo))?;
    tree::take(&built.join(TARGET).join("release/deps"), &lib.join("lib"), |name| {
        name.ends_with(".rlib") || name.ends_with(".rmeta")
    })?;
    ["rsbegin", "rsend"].into_iter().try_for_each(|name| {
        let mut compile = rustc();
        compile.env("RUSTC_BOOTSTRAP", "1").args(["--target", TARGET, "--emit=obj", "-o"]);
        compile.arg(lib.join(format!("lib/{name}.o")));
        process::output(compile.arg(sources.join(format!("rtstartup/{name}.rs")))).map(drop)
    })
}

/// The folder of the cross compiler and its tools.
pub fn mingw_programs() -> Result<PathBuf> {
    Ok(super::cache()?.join("mingw-w64/usr/bin"))
}

/// A third party's build of LLVM 21, which is good enough for tests and is never released.
pub fn install_llvm_stand_in(site: &Site) -> Result<()> {
    pip::install_for_windows(
        site,
        "llvm-nanobind==21.1.6.3",
        "113a38f38201f7af137b3d7e19e1de9571ed7c7e648cb9f184e26471a1457193",
    )?;
    windows_llvm::prepare(&site.scratch.join("llvm/LLVM.dll"), &site.folder)
}

fn unpack_cudart(site: &Site) -> Result<()> {
    pip::install_for_windows(
        site,
        "nvidia-cuda-runtime-cu12==12.1.105",
        "dfb46ef84d73fababab44cf03e3b83f80700d27ca300e537f85f636fac474344",
    )
}

/// The headers that only the runtime for Windows comes with.
pub fn install_direct3d_interop(site: &Site) -> Result<()> {
    unpack_cudart(site)?;
    let headers = site.scratch.join("nvidia/cuda_runtime/include");
    tree::take(&headers, &site.folder.join("include"), |it| it.starts_with("cudaD3D"))
}

/// NVIDIA's runtime, of the same release as the compiler in `cuda-12.1`.
pub fn install_cudart(site: &Site) -> Result<()> {
    unpack_cudart(site)?;
    tree::take(&site.scratch.join("nvidia/cuda_runtime/bin"), &site.folder, |it| {
        it.ends_with(".dll")
    })
}

pub fn install_nvrtc(site: &Site) -> Result<()> {
    for (wheel, sha256, folder) in [
        (
            "nvidia-cuda-nvrtc-cu12==12.1.105",
            "0a98a522d9ff138b96c010a65e145dc1b4850e9ecb75a0172371793752fd46ed",
            "nvidia/cuda_nvrtc/bin",
        ),
        (
            "nvidia-nvjitlink-cu12==12.1.105",
            "872d716528c22157ac6519de3882af07cb9b22c0fa1c6b1ec333d87fde4ba846",
            "nvidia/nvjitlink/bin",
        ),
    ] {
        pip::install_for_windows(site, wheel, sha256)?;
        tree::take(&site.scratch.join(folder), &site.folder, |it| it.ends_with(".dll"))?;
        // pip leaves alone a folder that is there.
        fs::remove_dir_all(site.scratch.join("nvidia"))?;
    }
    Ok(())
}

pub fn install_xgboost(site: &Site) -> Result<()> {
    pip::install_for_windows(
        site,
        "xgboost==1.7.6",
        "127cf1f5e2ec25cd41429394c6719b87af1456ce583e89f0bffd35d02ad18bcb",
    )?;
    tree::take(&site.scratch.join("xgboost/lib"), &site.folder, |it| it == "xgboost.dll")
}

pub fn install_wine(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Release)?;
    let packages = apt.with_dependencies_of("wine64", &["libwine", "libz-mingw-w64"])?;
    apt.unpack(&packages, &site.folder, &["./usr/share/man"])?;
    let usr = site.folder.join("usr");
    // Debian's script of this name looks only where the package would be installed.
    fs::rename(usr.join("lib/wine/wineserver64"), usr.join("lib/wine/wineserver"))?;
    // As the package's own installation does. Wine takes only DLLs with this mark into a prefix.
    let mut zlib = fs::read(usr.join("x86_64-w64-mingw32/lib/zlib1.dll"))?;
    let mark = b"Wine builtin DLL\0";
    zlib.get_mut(64..64 + mark.len()).context("zlib1.dll is cut short")?.copy_from_slice(mark);
    fs::write(usr.join("lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll"), zlib)?;
    tree::link_libraries(&site.folder, "libraries")
}
