//! `zluda doctor`: can this machine run CUDA programs, and if not, the fix.
//!
//! The checks that load ROCm run in a child, which prints each result as it gets it. A broken
//! installation may crash or hang there, and the report still says how far it got.

mod conformance;
mod cuda;
mod linux;
mod report;
mod rocm;
mod workloads;
mod wsl;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use ptx_jit::{Cache, Compiler};

use crate::environment::{DRIVER, KEEP_TOGETHER, REDIRECT};
use crate::{simulator, support};
pub use conformance::{CASE_COMMAND, run_case};
use report::{Check, Finding, Report};

pub const PROBE_COMMAND: &str = "doctor-probe";
const PROBE_TIME_LIMIT: Duration = Duration::from_secs(120);

/// What the child checks, in order. It stops at the first failure.
const PROBED: [&str; 8] =
    ["hip", "rocblas", "miopen", "gpu", "tensile", "kernel", "gemm", "convolution"];

/// Where `--full` puts its report.
const REPORT_FILE: &str = "zluda-report.json";

#[cfg(unix)]
const LIBRARIES: &[&str] = &[
    DRIVER,
    "libcuda.so",
    "libnvidia-ml.so.1",
    "libcublas.so.11",
    "libcublas.so.12",
    "libcublas.so.13",
    "libcublasLt.so.11",
    "libcublasLt.so.12",
    "libcublasLt.so.13",
    "libcudnn.so.8",
    "libcudnn.so.9",
    REDIRECT,
];
#[cfg(windows)]
const LIBRARIES: &[&str] = &[
    DRIVER,
    "nvml.dll",
    "cublas64_11.dll",
    "cublas64_12.dll",
    "cublas64_13.dll",
    "cublasLt64_11.dll",
    "cublasLt64_12.dll",
    "cublasLt64_13.dll",
    "cudnn64_8.dll",
    "cudnn64_9.dll",
    REDIRECT,
];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda doctor
  zluda doctor --sim --json
  zluda doctor --full

The exit status is 0 if CUDA programs can run, and 1 if a check failed.")]
pub struct Arguments {
    #[command(flatten)]
    simulator: simulator::Choice,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also hold the GPU to answers recorded on NVIDIA's, and write zluda-report.json to attach to a report
    #[arg(long)]
    full: bool,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let folder = crate::own_folder()?;
    let mut report = Report::new();
    report.checks.extend([files(&folder), worker(&folder), cache()]);
    report.checks.extend(names(&folder));
    if cfg!(unix) {
        let [library_path, preload] =
            ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(|it| env::var_os(it).unwrap_or_default());
        report.checks.push(linux::shadows(&folder, LIBRARIES, &library_path, &preload));
        let (root, is_simulated) =
            ("/".as_ref(), arguments.simulator.gpu.is_some() || simulator::is_in_use());
        if !is_simulated && wsl::is_wsl(root) {
            report.checks.extend(wsl::check(root, &folder, &library_path));
        } else if !is_simulated {
            report.checks.push(linux::driver(root));
        }
    }

    let child = || -> Result<Command> {
        let mut command = Command::new(crate::own_path()?);
        arguments
            .simulator
            .gpu
            .iter()
            .try_for_each(|gpu| simulator::prepare(&mut command, &folder, gpu))?;
        Ok(command)
    };
    match child() {
        Ok(mut probe) => run_probe(probe.arg(PROBE_COMMAND), &mut report)?,
        Err(error) => report.checks.push(Check::failed_with("simulator", &error)),
    }
    for name in PROBED {
        if !report.has(name) {
            report.checks.push(Check::skipped(name));
        }
    }

    if arguments.full {
        if report.is_fit() {
            report.cases = conformance::run_all(child)?;
            report.checks.push(conformance::summary(&report.cases));
        } else {
            report.checks.push(Check::skipped("conformance"));
        }
    }

    let text = if arguments.json { report.to_json()? } else { report.to_string() };
    writeln!(io::stdout(), "{text}")?;
    if arguments.full {
        fs::write(REPORT_FILE, report.to_json()? + "\n")
            .with_context(|| format!("cannot write {REPORT_FILE} here"))?;
        eprintln!("The whole report is in {REPORT_FILE}.");
    }
    Ok(if report.is_fit() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn files(folder: &Path) -> Check {
    let missing: Vec<_> =
        LIBRARIES.iter().copied().filter(|name| !folder.join(name).is_file()).collect();
    if missing.is_empty() {
        return Check::ok("files", folder.display());
    }
    Check::failed(
        "files",
        format!("{} lacks {}", folder.display(), missing.join(", ")),
        KEEP_TOGETHER,
    )
}

/// Fails if a DLL of ours has another library's name, in our folder or the current one.
fn names(folder: &Path) -> Option<Check> {
    let is_another = |here: &PathBuf| here.canonicalize().ok() != folder.canonicalize().ok();
    let folders = [folder.to_owned()].into_iter().chain(env::current_dir().ok().filter(is_another));
    let misnamed = folders.flat_map(|folder| support::misnamed_in(&folder));
    let (details, fixes): (Vec<_>, Vec<_>) =
        misnamed.map(|it| (it.to_string(), format!("{}: {}", it.name(), it.fix()))).unzip();
    (!details.is_empty()).then(|| Check::failed("names", details.join("; "), &fixes.join("; ")))
}

fn worker(folder: &Path) -> Check {
    match Compiler::new(folder, None).probe() {
        Ok((path, version)) => Check::ok("worker", format!("{}, build {version}", path.display())),
        Err(error) => Check::failed_with("worker", &error),
    }
}

fn cache() -> Check {
    let unusable = |why: String| {
        let detail = format!("{why}, so every run compiles its kernels again");
        Check::failed("cache", detail, "set ZLUDA_CACHE_DIR to a folder that you can write")
            .into_warning()
    };
    let Some(cache) = Cache::from_environment() else {
        return unusable("there is no home folder".into());
    };
    let folder = cache.folder().display();
    match cache.probe() {
        Ok((count, bytes)) => {
            Check::ok("cache", format!("{folder}, kernels: {count} ({} KiB)", bytes.div_ceil(1024)))
        }
        Err(error) => unusable(format!("{folder} cannot be written: {error}")),
    }
}

/// The gfx names of the GPUs that can run our kernels.
pub fn radeons() -> Vec<String> {
    rocm::gpus().1.into_iter().filter(|it| it.wave_size == 32).map(|it| it.gfx).collect()
}

/// Adds what the child finds to `report`, and a failure if it does not get to the end.
fn run_probe(probe: &mut Command, report: &mut Report) -> Result<()> {
    let mut child = probe.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (mut stdout, (finished, ended)) = (child.stdout.take(), mpsc::channel());
    let reader = thread::spawn(move || {
        let mut output = Vec::new();
        let _ = stdout.as_mut().map(|stdout| stdout.read_to_end(&mut output));
        let _ = finished.send(());
        output
    });
    let hung = ended.recv_timeout(PROBE_TIME_LIMIT).is_err();
    if hung {
        child.kill()?;
    }
    // With SIGCHLD ignored there is no status, and the findings must speak for themselves.
    let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());

    let mut stopped_itself = false;
    for line in String::from_utf8_lossy(&reader.join().unwrap_or_default()).lines() {
        // ROCm's libraries may print here too.
        match serde_json::from_str(line) {
            Ok(Finding::Check(check)) => report.checks.push(check),
            Ok(Finding::Gpu(gpu)) => report.gpus.push(gpu),
            Ok(Finding::End) => stopped_itself = true,
            Err(_) => {}
        }
    }
    if let Some(name) = PROBED.into_iter().find(|name| !stopped_itself && !report.has(name)) {
        let detail =
            if hung { "the check hangs".into() } else { format!("the check crashed ({status})") };
        let (rocm, variable) =
            if cfg!(windows) { ("the HIP SDK", "HIP_PATH") } else { ("ROCm", "ROCM_PATH") };
        let fix = format!(
            "reinstall {rocm}, or set {variable} to a sound one; {} shows HIP's own log",
            report::doctor_with("AMD_LOG_LEVEL=3")
        );
        report.checks.push(Check::failed(name, detail, &fix));
    }
    Ok(())
}

/// The child's side.
pub fn probe() -> Result<ExitCode> {
    let tell = |finding: Finding| -> Result<()> {
        Ok(writeln!(io::stdout(), "\n{}", serde_json::to_string(&finding)?)?)
    };
    let passes = |check: Check| {
        let passed = !check.is_failure();
        tell(Finding::Check(check)).map(|()| passed)
    };
    if passes(rocm::hip())? && passes(rocm::rocblas())? && passes(rocm::miopen())? {
        let (check, gpus) = rocm::gpus();
        let tensile = rocm::tensile(&gpus);
        gpus.into_iter().map(Finding::Gpu).try_for_each(tell)?;
        if passes(check)? && passes(tensile)? {
            for workload in workloads::ALL {
                if !passes(workloads::check(workload))? {
                    break;
                }
            }
        }
    }
    tell(Finding::End)?;
    Ok(ExitCode::SUCCESS)
}
