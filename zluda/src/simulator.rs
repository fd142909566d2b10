//! `--sim`: the simulated Radeon, and the ROCm that runs on it.

use std::env;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use zluda_common::tools;

use crate::environment::{self, KEEP_TOGETHER};

/// The GPUs that the simulator has. The first is the default.
const GPUS: &[&str] = &["gfx1101", "gfx1030", "gfx1201", "gfx1036"];

const ONLY_LINUX: &str = "the simulator runs only on Linux, which includes WSL";
const RUNTIME: &str = "libhsa-runtime64.so.1";

/// Where AMD's libraries keep what they compile and measure, and our name for each. MIOpen would
/// otherwise choose a real GPU's solvers by times taken on the simulator.
const CACHES: [(&str, &str); 3] = [
    ("AMD_COMGR_CACHE_DIR", "comgr"),
    ("MIOPEN_CUSTOM_CACHE_DIR", "miopen"),
    ("MIOPEN_USER_DB_PATH", "miopen-db"),
];
/// Our part of a cache whose place the user has chosen.
const SUBFOLDER: &str = "zluda-sim";

#[derive(clap::Args)]
pub struct Choice {
    /// Use a simulated Radeon, which runs on the CPU: gfx1030, gfx1101 (the default), gfx1201 or
    /// the integrated gfx1036. Commas separate several
    #[arg(
        long = "sim",
        id = "sim",
        value_name = "GFX",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = GPUS[0],
        value_parser = parse_gpu
    )]
    pub gpu: Option<String>,
}

#[derive(clap::Args)]
pub struct Strictness {
    /// Make missing waits and fences fail on the simulator, and run in a random order [default SEED: 1]
    #[arg(
        long = "strict",
        value_name = "SEED",
        num_args = 0..=1,
        require_equals = true,
        requires = "sim",
        default_missing_value = "1",
        value_parser = parse_seed
    )]
    seed: Option<NonZeroU64>,
}

impl Strictness {
    pub fn pass_to(&self, command: &mut Command) {
        command.envs(self.seed.map(|seed| ("ZLUDA_SIM_STRICT", seed.to_string())));
    }
}

fn parse_seed(text: &str) -> Result<NonZeroU64, &'static str> {
    text.parse().or(Err("a seed is a whole number from 1 to 2^64 - 1"))
}

fn parse_gpu(name: &str) -> Result<String, String> {
    if cfg!(windows) {
        return Err(ONLY_LINUX.into());
    }
    let find = |name: &str| GPUS.iter().copied().find(|gpu| gpu.eq_ignore_ascii_case(name.trim()));
    Option::<Vec<_>>::from_iter(name.split(',').map(find))
        .map(|gpus| gpus.join(","))
        .ok_or_else(|| format!("the simulator has only {}", GPUS.join(", ")))
}

/// Whether this process was itself started on the simulator.
pub fn is_in_use() -> bool {
    env::var_os("ZLUDA_SIM_GPU").is_some_and(|it| !it.is_empty())
}

/// `zluda setup`.
#[cfg(unix)]
pub fn set_up() -> Result<ExitCode> {
    let cache = zluda_setup::cache()?;
    zluda_setup::installer::install(&cache, &[zluda_setup::rocm::ROCM_7])?;
    crate::print(&format!(
        "The simulator's ROCm is in {}.\n",
        cache.join(tools::SIM_ROCM).display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(windows)]
pub fn set_up() -> Result<ExitCode> {
    anyhow::bail!(ONLY_LINUX)
}

/// Makes `command` run on our libraries in `folder`, above a simulated `gpu`.
pub fn prepare(command: &mut Command, folder: &Path, gpu: &str) -> Result<()> {
    let simulator = folder.join("sim");
    let runtime = simulator.join(RUNTIME);
    ensure!(runtime.is_file(), "{} is missing; {KEEP_TOGETHER}", runtime.display());
    let rocm = find_rocm(&simulator)?;
    environment::prefer(command, folder, &[simulator, rocm.join("lib")])?;
    command
        .env("ZLUDA_SIM_GPU", gpu)
        .env("ROCM_PATH", rocm)
        // Debian's MIOpen offers the Winograd solvers but lacks their sources.
        .env("MIOPEN_DEBUG_CONV_WINOGRAD", "0")
        // This would name the kernels of another rocBLAS.
        .env_remove("ROCBLAS_TENSILE_LIBPATH");
    for (variable, name) in CACHES {
        let place = match env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from) {
            Some(ours) if ours.ends_with(SUBFOLDER) => Some(ours),
            Some(theirs) => Some(theirs.join(SUBFOLDER)),
            None => tools::user_cache().map(|caches| caches.join("zluda/sim").join(name)),
        };
        command.envs(place.map(|place| (variable, place)));
    }
    Ok(())
}

fn find_rocm(simulator: &Path) -> Result<PathBuf> {
    let installed = tools::root().map(|root| root.join(tools::SIM_ROCM));
    let places: Vec<_> = [simulator.join("rocm")].into_iter().chain(installed).collect();
    places.iter().find(|place| place.join("lib").is_dir()).cloned().with_context(|| {
        let places: Vec<_> = places.iter().map(|place| place.to_string_lossy()).collect();
        format!(
            "the simulator's ROCm is not in {}; run `{} setup` once",
            places.join(" or "),
            simulator.with_file_name("zluda").display()
        )
    })
}
