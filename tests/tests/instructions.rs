//! Runs each file in `tests/ptx` through the Driver API on the simulator, and compares the results
//! with those recorded on an NVIDIA GPU. `docs/compiler-tests.md` describes the files.
//!
//! Each test runs this program again, as a child that has the simulator on its library path. The
//! child's commands also work by hand, on whichever `libcuda.so.1` the loader finds:
//!
//! - `--check FILE` compares the results with the answers beside the file.
//! - `--record FILE` writes those answers.
//! - `--dump FILE` prints every result, to be compared between two machines.
//! - `--print FILE` prints the PTX that would be loaded.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Arguments, Trial};
use zluda_conformance::{Answers, Suite};
use zluda_tests::driver::Driver;
use zluda_tests::{Build, Cuda, Run, strictly_simulated, workspace};

/// The ways in which each CUDA source is compiled. The first is used by hand.
const BUILDS: &[(&str, Cuda, &[&str])] = &[
    ("cuda13", Cuda::V13, &["-arch=sm_86"]),
    ("cuda13-debug", Cuda::V13, &["-arch=sm_86", "-G"]),
    ("cuda12", Cuda::V12, &["-arch=sm_80", "-lineinfo"]),
    ("cuda11", Cuda::V11, &["-arch=sm_70"]),
];

/// The variant of a `.forms` file in which each case is a block of one thread.
const UNIFORM: &str = "uniform";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [command @ ("--check" | "--record" | "--dump" | "--print"), file, variant @ ..] => {
            child(command, Path::new(file), variant.first().copied())
        }
        _ => libtest_mimic::run(&Arguments::from_args(), trials()?).exit(),
    }
}

fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for entry in fs::read_dir(workspace().join("tests/ptx"))? {
        let file = entry?.path();
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if extension(&file) == "answers" || file.is_dir() {
            continue;
        }
        let text = fs::read_to_string(&file)?;
        let mut add = |variant: &str, test: Box<dyn FnOnce(PathBuf) -> Result<()> + Send>| {
            if !text.contains(&format!(" except {variant}:")) {
                let file = file.clone();
                trials.push(Trial::test(format!("{name}::{variant}"), move || Ok(test(file)?)));
            }
        };
        match extension(&file) {
            "ptx" => add("kernels", Box::new(|file| check(&[file]))),
            "forms" => {
                add("varying", Box::new(|file| check(&[file])));
                add(UNIFORM, Box::new(|file| check(&[file, UNIFORM.into()])));
            }
            "cu" => {
                for &(build, cuda, flags) in BUILDS {
                    add(
                        build,
                        Box::new(move |file| check(&[file.clone(), nvcc(&file, cuda, flags)?])),
                    );
                }
            }
            _ => bail!("{name} is no kind of test"),
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    Ok(trials)
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn nvcc(source: &Path, cuda: Cuda, flags: &[&str]) -> Result<PathBuf> {
    let build = Build::nvcc(cuda, source.canonicalize()?).arg("-ptx").args(flags);
    // CUDA 11 is installed without libcu++, and can use that of 12.
    build.path_arg("-Xcompiler=-idirafter,", Cuda::V12.include()).try_build()
}

fn check(arguments: &[PathBuf]) -> Result<()> {
    let ran = strictly_simulated(env::current_exe()?).arg("--check").args(arguments).run();
    ensure!(ran.status.success() && ran.stderr.is_empty(), "{}\n{}", ran.status, ran.stderr);
    Ok(())
}

/// `variant` is the file that nvcc made of a CUDA source, or [`UNIFORM`].
fn child(command: &str, file: &Path, variant: Option<&str>) -> Result<()> {
    let read = |file: &Path| fs::read_to_string(file).with_context(|| file.display().to_string());
    let text = read(file)?;
    let suite = Suite::parse(&file.to_string_lossy(), &text, variant == Some(UNIFORM))?;
    let ptx = match variant.filter(|it| *it != UNIFORM) {
        Some(ptx) => read(Path::new(ptx))?,
        None if extension(file) == "cu" => read(&nvcc(file, BUILDS[0].1, BUILDS[0].2)?)?,
        None => suite.ptx(),
    };
    if command == "--print" {
        print!("{ptx}");
        return Ok(());
    }
    let driver = Driver::load(&ptx)?;
    let outcomes = suite.run(&driver)?;
    let recording = file.with_extension("answers");
    match command {
        "--dump" => zluda_conformance::dump(&outcomes),
        "--record" => {
            let answers = Answers::of(&outcomes);
            fs::write(recording, answers.to_text(&driver.device_name()?))?;
            answers.judge(outcomes)?;
        }
        _ => Answers::parse(&read(&recording)?)?.judge(outcomes)?,
    }
    Ok(())
}
