//! An outside test suite of the Driver API: numba-cuda's own, beside its outcomes on NVIDIA's driver.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};

use super::{Trial, scripts};
use crate::{Run, python, workspace};

/// What `numba_suite.py` wrote on an H200.
const RECORDED: &str = "tests/recorded/apps/numba_suite.txt";

/// The tests that pass there and not here. `docs/compatibility.md` gives the reasons.
const KNOWN: [&str; 4] = [
    "test_cuda_driver::TestAcceleratedArchitecture::test_device_arch_specific",
    "test_linker::TestLinker::test_set_registers_38",
    "test_linker::TestLinker::test_set_registers_57",
    "test_linker::TestLinker::test_set_registers_eager",
];

fn passed(outcomes: &str) -> BTreeSet<&str> {
    outcomes.lines().filter_map(|line| line.strip_prefix("passed ")).collect()
}

pub fn run(trial: &Trial) -> Result<String> {
    // Some of its tests make wrong calls on purpose, so errors may be logged.
    let ran = scripts::command(trial, python("numba-suite"), "numba_suite.py outcomes").run();
    ensure!(ran.status.success(), "{ran:#?}");
    let ours = fs::read_to_string(trial.folder().join("outcomes"))?;
    let theirs = fs::read_to_string(workspace().join(RECORDED))?;
    let (ours, theirs) = (passed(&ours), passed(&theirs));
    let lost = Vec::from_iter(theirs.difference(&ours).copied());
    ensure!(lost == KNOWN, "{}\nthese pass only on NVIDIA's driver: {lost:#?}", ran.stdout);
    Ok(format!("{} of the {} that pass on an H200", theirs.len() - lost.len(), theirs.len()))
}
