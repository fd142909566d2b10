//! Runs every form of the matrix instructions on the simulator, and compares
//! the results with those recorded on an NVIDIA GPU. `docs/matrix.md` describes the suites.
//!
//! Each test runs this program again as a child, whose commands also work by hand:
//!
//! - `--check SUITE` compares the results with the suite's answers.
//! - `--record FOLDER [SUITE]` writes answers there.
//! - `--dump SUITE` prints every result, to be compared between two machines.
//! - `--print [SUITE]` prints the PTX.

mod memory;
mod numbers;
mod products;
mod programs;
mod reference;
mod suite;

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};
use tempfile::NamedTempFile;
use zluda_tests::driver::Driver;
use zluda_tests::{Run, strictly_simulated, workspace, zluda};

use suite::Suite;

/// The one generation that the simulator cannot run.
const RDNA_1: &str = "gfx1010";

const SM_86: &str = ".version 8.5\n.target sm_86";

const SUITES: &[Suite] = &[
    Suite { name: "dense", header: SM_86, tests: products::dense },
    Suite { name: "sparse", header: SM_86, tests: products::sparse },
    Suite { name: "fragments", header: SM_86, tests: products::fragments },
    Suite { name: "loaded", header: SM_86, tests: memory::products },
    Suite { name: "programs", header: SM_86, tests: programs::all },
    Suite { name: "memory", header: SM_86, tests: memory::all },
    Suite { name: "isa_6", header: ".version 6.1\n.target sm_70", tests: isa_6 },
    Suite { name: "sm_90", header: ".version 7.8\n.target sm_90", tests: sm_90 },
];

fn isa_6() -> Vec<suite::Test> {
    products::saturating_floats().into_iter().chain(memory::unaligned()).collect()
}

fn sm_90() -> Vec<suite::Test> {
    products::large_doubles().into_iter().chain(memory::listed("stmatrix")).collect()
}

fn named(name: &str) -> Result<&'static Suite> {
    SUITES.iter().find(|suite| suite.name == name).with_context(|| format!("no suite `{name}`"))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let chosen = |names: &[&str]| match names {
        [] => Ok(SUITES.iter().collect()),
        _ => names.iter().map(|name| named(name)).collect::<Result<Vec<_>>>(),
    };
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--print", names @ ..] => {
            chosen(names)?.iter().for_each(|suite| print!("{}", suite.ptx()))
        }
        ["--record", folder, names @ ..] => {
            for suite in chosen(names)? {
                suite.record(&Driver::load(&suite.ptx())?, Path::new(folder))?;
            }
        }
        [command @ ("--check" | "--dump"), name] => {
            let suite = named(name)?;
            let device = Driver::load(&suite.ptx())?;
            match *command {
                "--dump" => suite.dump(&device)?,
                _ => suite.check(&device, &workspace().join("tests/ptx/matrix"))?,
            }
        }
        _ => libtest_mimic::run(&Arguments::from_args(), trials()).exit(),
    }
    Ok(())
}

fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for suite in SUITES {
        trials.push(Trial::test(format!("{}::driver", suite.name), || Ok(check(suite)?)));
        let name = format!("{}::compiles_for_{RDNA_1}", suite.name);
        trials.push(
            Trial::test(name, || Ok(compiled(suite, RDNA_1).map(drop)?))
                .with_ignored_flag(suite.name != "loaded"),
        );
    }
    trials
}

fn check(suite: &Suite) -> Result<()> {
    let ran = strictly_simulated(env::current_exe()?).args(["--check", suite.name]).run();
    ensure!(ran.status.success() && ran.stderr.is_empty(), "{}\n{}", ran.status, ran.stderr);
    Ok(())
}

fn compiled(suite: &Suite, gpu: &str) -> Result<NamedTempFile> {
    let (ptx, code) = (NamedTempFile::new()?, NamedTempFile::new()?);
    fs::write(&ptx, suite.ptx())?;
    zluda()
        .arg("compile")
        .arg(ptx.path())
        .args(["--arch", gpu, "-o"])
        .arg(code.path())
        .run()
        .clean();
    Ok(code)
}
