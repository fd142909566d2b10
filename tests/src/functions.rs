//! Which functions of the Driver API the tests have seen succeed, for `docs/driver-support.md`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::executed::note_function;
use crate::run::{Ran, Run};

/// Has the driver log each call, and each that fails.
const CALLS: &str = "zluda_common::border=trace,zluda_cuda::error=debug";

/// Runs a program whose output the caller checks, and notes the functions that succeeded in it.
pub fn run_noting_functions(command: &mut Command) -> Ran {
    let mut ran = command.env("ZLUDA_LOG", CALLS).run();
    let (mut successes, mut others) = (BTreeMap::<_, i64>::new(), String::new());
    for line in ran.stderr.lines() {
        match (line.strip_prefix("zluda: trace: "), line.strip_prefix("zluda: debug: ")) {
            (Some(function), _) => *successes.entry(function).or_default() += 1,
            (_, Some(failure)) => {
                *successes.entry(failure.split(" gives ").next().unwrap_or(failure)).or_default() -=
                    1
            }
            _ => others.extend([line, "\n"]),
        }
    }
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy();
    for (function, _) in successes.into_iter().filter(|(_, count)| *count > 0) {
        note_function(function, &program).expect("the note can be written");
    }
    ran.stderr = others;
    ran
}
