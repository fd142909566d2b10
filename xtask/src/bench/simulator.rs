//! The simulator's speed beside OpenBLAS's, on one core and on two.

use anyhow::Result;
use serde::Deserialize;
use zluda_tests::{Build, launched, tool};

use crate::process;

/// What `bench/sgemm.cpp` prints, in GFLOP/s.
#[derive(Deserialize)]
struct Speeds {
    size: u32,
    openblas_core: String,
    openblas_sgemm: f64,
    simulator_sgemm: f64,
    simulator_gemm_f16: f64,
}

pub fn run() -> Result<()> {
    let program = Build::host("bench/sgemm.cpp").rocm().arg("-lrocblas").try_build()?;
    let openblas = tool("openblas").join("lib");
    let [one, two] = ["1", "2"].map(|cores| {
        let mut command = launched(&program);
        command.env("LD_LIBRARY_PATH", &openblas).arg(openblas.join("libopenblas.so.0")).arg(cores);
        anyhow::Ok(serde_json::from_str::<Speeds>(&process::output(&mut command)?)?)
    });
    let (one, two) = (one?, two?);
    println!(
        "\nThe simulator: matrices of {0} x {0}, beside OpenBLAS's {1} kernels",
        one.size, one.openblas_core
    );
    println!("  {:<28}{:>18}{:>13}{:>12}", "", "GFLOP/s, one core", "of OpenBLAS", "two cores");
    for (name, alone, both) in [
        ("OpenBLAS sgemm", one.openblas_sgemm, two.openblas_sgemm),
        ("rocBLAS sgemm, simulated", one.simulator_sgemm, two.simulator_sgemm),
        ("rocBLAS f16 GEMM, simulated", one.simulator_gemm_f16, two.simulator_gemm_f16),
    ] {
        let part = format!("1/{:.1}", one.openblas_sgemm / alone);
        println!("  {name:<28}{alone:>18.1}{part:>13}{:>11.2}x", both / alone);
    }
    Ok(())
}
