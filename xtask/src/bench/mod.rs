//! `cargo xtask bench`. Times depend on the machine, so each is also given as a ratio to another
//! program's in the same run. Instruction counts do not, and say nothing of a real GPU's time.

mod calls;
mod check;
mod convolutions;
mod first_run;
mod kernels;
mod simulator;
mod tracer;

use std::process::Command;

use anyhow::{Result, ensure};

use crate::setup::{self, Purpose};
use crate::{dist, machine, process};

type Part = (&'static str, fn() -> Result<()>);

/// The part that needs a Radeon, and comes first on a machine that has one.
const TIMES: Part = ("times", kernels::times);

const PARTS: [Part; 9] = [
    ("kernels", kernels::counts),
    ("first-run", first_run::run),
    ("warm", calls::warm),
    ("calls", calls::run),
    ("simulator", simulator::run),
    ("parser", || process::run(&mut parser_command())),
    ("check", check::run),
    ("tracer", tracer::run),
    ("convolutions", convolutions::run),
];

/// Runs the part of this name, or all.
pub fn run(only: Option<&str>) -> Result<()> {
    if only.map_or_else(machine::has_radeon, |name| name == TIMES.0) {
        setup::install_for(Purpose::Times)?;
        dist::build()?;
        TIMES.1()?;
        if only.is_some() {
            return Ok(());
        }
    }
    let parts = Vec::from_iter(PARTS.iter().filter(|it| only.is_none_or(|name| name == it.0)));
    ensure!(
        !parts.is_empty(),
        "there is no such part; there are {}, {}",
        PARTS.map(|it| it.0).join(", "),
        TIMES.0
    );
    setup::install_for(Purpose::Bench)?;
    dist::build()?;
    parts.into_iter().try_for_each(|it| it.1())
}

fn parser_command() -> Command {
    let mut cargo = process::cargo();
    cargo.args("run -q --release -p ptx-stress --bin bench_parser".split(' '));
    cargo
}

/// Reads lines of a name and numbers.
fn figures(text: &str) -> Result<Vec<(String, Vec<f64>)>> {
    let read = |line: &str| {
        let mut words = line.split(' ');
        let name = words.next().unwrap_or_default().to_owned();
        Ok((name, words.map(str::parse).collect::<Result<_, _>>()?))
    };
    text.lines().map(read).collect()
}

fn geometric_mean(ratios: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        ratios.into_iter().fold((0.0, 0.0), |(sum, count), it| (sum + it.ln(), count + 1.0));
    (sum / count).exp()
}
