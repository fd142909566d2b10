//! `cargo xtask test`.

use std::process::Command;

use anyhow::Result;
use zluda_tests::GPU_VARIABLE;
use zluda_tests::executed::{FOLDER_VARIABLE, Notes};
use zluda_tests::windows::Wine;

use crate::setup::{self, Purpose};
use crate::{dist, dist_windows, function_pages, process, reruns, support_page};

pub fn run(all: bool) -> Result<()> {
    setup::install_for(Purpose::Test)?;
    if all {
        setup::install_for(Purpose::SlowTests)?;
    }
    dist::build()?;
    dist_windows::build(None)?;
    dist_windows::build_bridge()?;
    process::run(generate_bindings()?.arg("--check"))?;
    if all {
        process::run(generate_bindings()?.arg("--rocm-6"))?;
    }
    let outcome = run_tests(all);
    // A test that hung may have left a program running.
    Wine::stop_shared();
    outcome
}

fn run_tests(all: bool) -> Result<()> {
    let slow: &[&str] = if all { &["--include-ignored"] } else { &[] };
    let notes = tempfile::tempdir()?;
    process::run(
        cargo_test()
            .env(FOLDER_VARIABLE, notes.path())
            .args(["--workspace", "--no-fail-fast", "--", "--skip", "katago_passes"])
            .args(slow),
    )?;
    let notes = Notes::gather(notes.path())?;
    let pages = support_page::check(&notes, all).and(function_pages::check(&notes));
    reruns::run(all)?;
    match katago()? {
        Some(katago) => {
            for gpu in ["gfx1030", "gfx1101", "gfx1201"] {
                let only =
                    ["--workspace", "--test", "programs", "--", "--ignored", "katago_passes"];
                process::run(
                    cargo_test().env("KATAGO", &katago).env(GPU_VARIABLE, gpu).args(only),
                )?;
            }
        }
        None => println!("KataGo itself was not tested; KATAGO=path adds it."),
    }
    if !all {
        println!("The tests marked `slow` were left out; --all adds them.");
    }
    pages
}

pub fn clippy() -> Result<()> {
    setup::install_for(Purpose::Test)?;
    let strict = ["--", "-D", "warnings"];
    process::run(process::cargo().args(["clippy", "--locked", "--all-targets"]).args(strict))?;
    process::run(dist_windows::cross("clippy")?.args(dist_windows::BRIDGE).args(strict))?;
    process::run(dist_windows::cargo("clippy", &setup::windows_llvm_stand_in()?)?.args(strict))
}

pub fn cargo_test() -> Command {
    let mut cargo = process::cargo();
    cargo.args(["test", "--locked"]);
    cargo
}

/// The user's CUDA build of KataGo, if they named one.
pub fn katago() -> Result<Option<std::path::PathBuf>> {
    Ok(std::env::var_os("KATAGO")
        .filter(|it| !it.is_empty())
        .map(std::path::absolute)
        .transpose()?)
}

pub fn generate_bindings() -> Result<Command> {
    let mut cargo = process::cargo();
    cargo.args(["run", "--locked", "--package", "zluda_generate", "--"]).arg(setup::cache()?);
    Ok(cargo)
}
