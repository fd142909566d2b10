//! Which functions of our libraries the tests have seen succeed, for the pages that list them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::executed::note_function;
use crate::run::{Ran, Run};

/// Has the libraries log each call, and each that fails.
const CALLS: &str = "zluda_common::border=trace,zluda_cuda::error=debug,zluda_blas::error=info,zluda_dnn::error=info";

/// Runs a program whose output the caller checks, and notes the functions that succeeded in it.
pub fn run_noting_functions(command: &mut Command) -> Ran {
    let mut ran = command.env("ZLUDA_LOG", CALLS).run();
    let (mut successes, mut others) = (BTreeMap::<_, i64>::new(), String::new());
    for line in ran.stderr.lines() {
        let (level, message) =
            line.strip_prefix("zluda: ").and_then(|it| it.split_once(": ")).unwrap_or_default();
        let function = message.split([' ', ':']).next().unwrap_or_default();
        *successes.entry(function).or_default() += if level == "trace" { 1 } else { -1 };
        if !matches!(level, "trace" | "debug" | "info") {
            others.extend([line, "\n"]);
        }
    }
    // A test of a library does not check what the runtime asks of the driver.
    let is_of_library =
        |function: &str| function.starts_with("cublas") || function.starts_with("cudnn");
    if successes.keys().any(|it| is_of_library(it)) {
        successes.retain(|function, _| is_of_library(function));
    }
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy();
    for (function, _) in successes.into_iter().filter(|(_, count)| *count > 0) {
        note_function(function, &program).expect("the note can be written");
    }
    ran.stderr = others;
    ran
}
