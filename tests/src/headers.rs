//! What NVIDIA's headers declare, by a compiler that has no part in our bindings.

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::run::Run;

/// The functions that `gcc`, with its flags for C, finds declared in `headers`.
pub fn declared(gcc: &mut Command, headers: &[&str]) -> Vec<String> {
    let listing = NamedTempFile::new().expect("a temporary file");
    gcc.args(headers.iter().flat_map(|header| ["-include", header]));
    gcc.args(["-fsyntax-only", "-w", "-xc", "/dev/null", "-aux-info"]);
    gcc.arg(listing.path()).run().success();
    let name = |line: &str| {
        let (head, _) = line.split_once("*/ extern ")?.1.split_once(" (")?;
        head.rsplit([' ', '*']).next().map(str::to_owned)
    };
    fs::read_to_string(listing.path()).expect("gcc's listing").lines().filter_map(name).collect()
}
