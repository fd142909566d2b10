//! What tests need of AMD's besides the simulator's own ROCm.

use anyhow::Result;
use zluda_setup::rocm::{SERIES, adapt, install};

use super::apt::{Apt, Suites};
use super::installer::Site;
use super::{conda, tree};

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

pub fn install_6_with_rocblas(site: &Site) -> Result<()> {
    install(
        site,
        "6.4.",
        &["libamdhip64-6", "librocblas4", "libamdhip64-dev", "librocblas-dev", "libmiopen-dev"],
    )
}

pub fn install_test_programs(site: &Site) -> Result<()> {
    let apt = Apt::open(site, Suites::Unstable)?;
    let names = [
        "librocblas5-tests",
        "librocblas5-tests-data",
        "libmiopen1-tests",
        "librocm-smi64-7",
        "librocrand1",
    ];
    let packages =
        names.iter().map(|name| apt.of_series(name, SERIES)).collect::<Result<Vec<_>>>()?;
    apt.unpack(&packages, &site.folder, &["./usr/share/doc"])?;
    for folder in
        ["lib/x86_64-linux-gnu", "libexec/rocm/librocblas5-tests", "libexec/rocm/libmiopen1-tests"]
    {
        adapt(&site.folder.join("usr").join(folder))?;
    }
    let apt = Apt::open(site, Suites::Release)?;
    apt.unpack(
        &apt.candidates(&["libblas3", "libgfortran5", "libquadmath0"])?,
        &site.folder,
        &["./usr/share/doc"],
    )?;
    tree::link_libraries(&site.folder, "lib")
}
