//! Turns the tables of `hip-sys` and `rocblas-sys` into calls of `forward!`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

/// A function with one of these types calls back, so it is written by hand or not exported.
const CALLBACKS: [&str; 4] =
    ["hipHostFn_t", "hipStreamCallback_t", "hipHostNodeParams", "hipGraphNodeParams"];

fn main() -> Result<(), Box<dyn Error>> {
    for api in ["hip", "rocblas"] {
        let table = format!("../../ext/{api}-sys/src/generated.rs");
        println!("cargo::rerun-if-changed={table}");
        let rows: String = (fs::read_to_string(table)?.lines())
            .filter_map(|line| line.trim_start().split_once(' '))
            .filter(|(slot, row)| slot.parse::<u32>().is_ok() && row.starts_with("fn "))
            .filter(|(_, row)| !CALLBACKS.iter().any(|it| row.contains(it)))
            .map(|(_, row)| format!("zluda_bridge::forward! {{ {row} }}\n"))
            .collect();
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{api}.rs")), rows)?;
    }
    Ok(())
}
