//! What the tracer adds to a call.

use anyhow::Result;
use zluda_tests::{Build, Cuda, launched, zluda};

use crate::process;

/// A burst fits in the tracer's buffer. A longer run goes only as fast as its files are written.
const RUNS: [(&str, u32); 2] = [("a burst of", 50_000), ("a run of", 500_000)];

pub fn run() -> Result<()> {
    let program = Build::host("bench/calls.cpp").driver(Cuda::V13).try_build()?;
    println!("\nThe tracer: nanoseconds for each call of cuDriverGetVersion, median of 5");
    for (kind, calls) in RUNS {
        let (folder, mut traced) = (tempfile::tempdir()?, zluda());
        traced.args(["trace", "--sim", "-o"]).arg(folder.path()).arg(&program);
        let [plain, traced] = [launched(&program), traced].map(|mut command| {
            anyhow::Ok(process::output(command.arg(calls.to_string()))?.trim().parse::<f64>()?)
        });
        let (plain, traced, title) = (plain?, traced?, format!("{kind} {calls} calls"));
        println!(
            "  {title:<26}{plain:>5.0} untraced {traced:>5.0} traced: {:.0} more",
            traced - plain
        );
    }
    Ok(())
}
