//! AMD's libraries for the simulator. Neither release comes with AMD's HSA runtime.

use std::fs;

use anyhow::{Context, Result};

use super::apt::{Apt, Package, Suites};
use super::installer::Site;
use super::{conda, glibc, tree};

/// Older series lack a MIOpen that can compile its kernels.
const SERIES: &str = "7.2.";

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
const NEWER: [&str; 5] = ["libllvm", "libboost-", "libz3-", "libxml2-", "libstdc++6"];

/// rocBLAS's kernels for GPUs that the simulator does not plan to be: gigabytes of them.
const OTHER_GPUS: [&str; 5] = ["*gfx[89]*", "*gfx101*", "*gfx110[023]*", "*gfx115*", "*gfx1200*"];

pub fn install_7(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Unstable)?;
    let mut packages =
        PACKAGES.iter().map(|name| apt.of_series(name, SERIES)).collect::<Result<Vec<_>>>()?;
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
    tree::take(&usr.join("lib/llvm-22/lib/clang/22"), &site.folder, |name| name == "amdgcn")?;
    for library in
        tree::entries(&lib)?.into_iter().filter(|path| path.is_file() && !path.is_symlink())
    {
        let mut bytes = fs::read(&library)?;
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

pub fn install_6(site: &Site) -> Result<()> {
    let amd = ["hip-runtime-amd=6.3.3", "rocm-comgr=6.3.3"];
    let libraries = [
        "libllvm19",
        "libnuma",
        "libstdcxx",
        "libgcc",
        "libxml2-16",
        "libiconv",
        "icu",
        "liblzma",
        "libzlib",
        "zstd",
        "libffi",
    ];
    conda::install(site, &site.folder, &[&amd[..], &libraries].concat())
}
