//! AMD's libraries for the simulator, from Debian. AMD's HSA runtime is left out.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::apt::{Apt, Package, Suites};
use super::installer::{Component, Site};
use super::{apt, glibc, tree};
use zluda_build::tools::SIM_ROCM;

/// Older series lack a MIOpen that can compile its kernels.
pub const SERIES: &str = "7.2.";

pub const ROCM_7: Component = Component {
    name: SIM_ROCM,
    description: "AMD's HIP, rocBLAS and MIOpen 7.2 for the simulator, from Debian",
    revision: 1,
    download_mb: 410,
    disk_mb: 590,
    need: apt::NEED,
    recipe: |site| install(site, SERIES, &PACKAGES),
};

const PACKAGES: [&str; 12] = [
    "libamdhip64-7",
    "libhiprtc7",
    "libhiprtc-builtins7",
    "libamd-comgr3",
    "libroctx64-4",
    "librocblas5",
    "libmiopen1",
    "libhsa-runtime-dev",
    "libamdhip64-dev",
    "librocblas-dev",
    "libmiopen-dev",
    "rocm-device-libs-22",
];

/// The dependencies that Debian 12's own will not do for. Their names hold versions, which move.
const NEWER: [&str; 8] = [
    "libamd-comgr",
    "libroctx",
    "libnuma",
    "libllvm",
    "libboost-",
    "libz3-",
    "libxml2-",
    "libstdc++6",
];

/// rocBLAS's kernels for GPUs that the simulator does not plan to be: gigabytes of them.
const OTHER_GPUS: [&str; 5] = ["*gfx[89]*", "*gfx101*", "*gfx110[023]*", "*gfx115*", "*gfx1200*"];

/// What ROCm needs of Debian 12 itself, and a small installation may lack: a library, and its package.
const BASICS: [(&str, &str); 4] = [
    ("libbz2.so.1.0", "libbz2-1.0"),
    ("libedit.so.2", "libedit2"),
    ("libffi.so.8", "libffi8"),
    ("libsqlite3.so.0", "libsqlite3-0"),
];

/// Installs the versions of `names` that begin with `series`, and what they need.
pub fn install(site: &Site, series: &str, names: &[&str]) -> Result<()> {
    let apt = Apt::open(site, Suites::Unstable)?;
    let mut packages =
        names.iter().map(|name| apt.of_series(name, series)).collect::<Result<Vec<_>>>()?;
    while let Some(name) = next_dependency(&packages) {
        packages.push(apt.candidate(&name)?);
    }
    apt.unpack(&packages, &site.scratch, &OTHER_GPUS)?;

    let (usr, lib) = (site.scratch.join("usr"), site.folder.join("lib"));
    tree::take(&usr.join("lib/x86_64-linux-gnu"), &lib, |name| {
        !name.starts_with("libhsa-runtime64")
    })?;
    tree::take(&usr, &site.folder, |name| name == "include")?;
    tree::take(&usr.join("share"), &site.folder.join("share"), |name| name == "hip")?;
    let clang = usr.join("lib/llvm-22/lib/clang/22");
    if clang.is_dir() {
        tree::take(&clang, &site.folder, |name| name == "amdgcn")?;
    }
    adapt(&lib)?;

    let has = |file| {
        ["/usr/lib", "/lib"]
            .iter()
            .any(|it| Path::new(it).join("x86_64-linux-gnu").join(file).exists())
    };
    let lacking = Vec::from_iter(BASICS.into_iter().filter(|it| !has(it.0)));
    if !lacking.is_empty() {
        let apt = Apt::open(site, Suites::Release)?;
        for (_, package) in lacking {
            apt.unpack(&apt.with_dependencies_of(package, &[])?, &site.folder, &["./usr/share"])?;
        }
        tree::link_libraries(&site.folder, "lib")?;
    }
    Ok(())
}

/// Makes the programs and libraries in `folder` run on Debian 12's C library.
pub fn adapt(folder: &Path) -> Result<()> {
    for library in
        tree::entries(folder)?.into_iter().filter(|path| path.is_file() && !path.is_symlink())
    {
        let mut bytes = fs::read(&library)?;
        if !bytes.starts_with(b"\x7fELF") {
            continue;
        }
        glibc::lower_requirement(&mut bytes)
            .with_context(|| format!("cannot adapt {}", tree::name(&library)))?;
        fs::write(&library, bytes)?;
    }
    Ok(())
}

fn next_dependency(packages: &[Package]) -> Option<String> {
    let is_wanted = |name: &&String| NEWER.iter().any(|it| name.starts_with(it));
    let mut wanted = packages.iter().flat_map(|package| &package.depends).filter(is_wanted);
    wanted.find(|name| !packages.iter().any(|package| package.name == **name)).cloned()
}
