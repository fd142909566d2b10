//! `cargo xtask corpus`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use zluda_tests::tool;

use crate::setup::{self, Purpose};
use crate::{dist, process};

pub fn run(sample: usize, more: Vec<PathBuf>) -> Result<()> {
    setup::install_for(Purpose::Corpus)?;
    let worker = dist::build()?;
    let entries = fs::read_dir(tool("ptx-corpus"))?.map(|entry| Ok(entry?.path()));
    let mut programs = entries.collect::<Result<Vec<_>>>()?;
    programs.retain(|it| it.is_dir());
    programs.sort();
    let mut cargo = process::cargo();
    cargo.args(["run", "--release", "--locked", "--package", "ptx-corpus", "--", "--worker"]);
    cargo.arg(worker).args(["--sample", &sample.to_string()]).arg(tool("ffmpeg")).args(programs);
    for path in more {
        cargo.arg(std::path::absolute(path)?);
    }
    process::run(&mut cargo)
}
