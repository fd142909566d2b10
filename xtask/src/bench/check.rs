//! How the time of `zluda check` grows with the PTX.

use std::fmt::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use zluda_tests::zluda;

const KERNELS: usize = 20_000;

pub fn run() -> Result<()> {
    let ((bytes, small), (_, large)) = (time(KERNELS)?, time(4 * KERNELS)?);
    println!("\nzluda check: {KERNELS} kernels in {:.1} MB of PTX take {small:.0} ms", bytes / 1e6);
    println!("  four times as much takes {:.2} times as long", large / small);
    Ok(())
}

/// The bytes of a module with this many kernels, and the milliseconds of the fastest of three checks.
fn time(kernels: usize) -> Result<(f64, f64)> {
    let (file, text) = (tempfile::NamedTempFile::new()?, module(kernels)?);
    std::fs::write(&file, &text)?;
    let fastest = (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        let output = zluda().arg("check").arg(file.path()).output()?;
        let expected = format!("{} of {kernels} kernels cannot be translated", kernels / 2);
        ensure!(String::from_utf8_lossy(&output.stdout).contains(&expected), "{output:?}");
        Ok(best.min(start.elapsed().as_secs_f64() * 1000.0))
    });
    Ok((text.len() as f64, fastest?))
}

/// The shape that makes a simple check quadratic: each kernel reaches every function before it,
/// and every other one has a fault whose line must be counted.
fn module(kernels: usize) -> Result<String> {
    let mut text = String::from(".version 7.0\n.target sm_75\n.address_size 64\n.func f0() {}\n");
    let body = "    mad.lo.u32 r, r, r, 1;\n".repeat(8);
    for number in 1..=kernels {
        let fault = if number % 2 == 0 { "    frobnicate;\n" } else { "" };
        writeln!(
            text,
            ".func f{number}() {{\n    .reg .b32 r;\n{body}    call f{};\n}}",
            number - 1
        )?;
        writeln!(text, ".entry k{number}() {{\n    call f{number};\n{fault}}}")?;
    }
    Ok(text)
}
