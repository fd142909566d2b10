//! `zluda run`: a program on our libraries, with its own status, signals and streams.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};

use crate::{environment, simulator, supervise};

// The statuses that `env` and `timeout` use.
pub const OUR_FAILURE: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda run -- ./katago gtp -model net.bin.gz
  zluda run --sim --stats kernels.jsonl -- ./katago runtinynntests .")]
pub struct Arguments {
    #[command(flatten)]
    simulator: simulator::Choice,
    #[command(flatten)]
    strictness: simulator::Strictness,
    /// Append a line of JSON to FILE for each kernel that the simulator runs
    #[arg(long, value_name = "FILE", requires = "sim")]
    stats: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let mut command = command(&arguments.program)?;
    let folder = crate::own_folder()?;
    match &arguments.simulator.gpu {
        Some(gpu) => simulator::prepare(&mut command, &folder, gpu)?,
        None => environment::prefer(&mut command, &folder, &[])?,
    }
    arguments.strictness.pass_to(&mut command);
    if let Some(stats) = &arguments.stats {
        let opened = File::options().append(true).create(true).open(stats);
        opened.with_context(|| format!("cannot write the statistics to {}", stats.display()))?;
        command.env("ZLUDA_SIM_STATS", path::absolute(stats)?);
    }
    let error = supervise::hand_over(&mut command);
    Ok(cannot_start(&command, &error))
}

/// The command for a program and its arguments.
pub fn command(words: &[OsString]) -> Result<Command> {
    let (program, rest) = words.split_first().context("no program was named")?;
    let mut command = supervise::command(program);
    command.args(rest);
    Ok(command)
}

/// Says why the program did not start, and gives the status for that.
pub fn cannot_start(command: &Command, error: &io::Error) -> ExitCode {
    let program = command.get_program();
    crate::report(&anyhow!("cannot run {}: {}", program.display(), explain(program, error)));
    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE }.into()
}

fn explain(program: &OsStr, error: &io::Error) -> String {
    let (name, path) = (program.to_string_lossy(), Path::new(program));
    let searched = !name.contains(path::is_separator);
    match error.kind() {
        ErrorKind::NotFound if searched && path.is_file() => {
            format!("it is not on the PATH; for the file in this folder, write ./{name}")
        }
        ErrorKind::NotFound if searched && name.starts_with("gfx") => {
            format!("it is not on the PATH; to choose the simulated GPU, write --sim={name}")
        }
        ErrorKind::NotFound if searched => "it is not on the PATH".into(),
        ErrorKind::NotFound if path.is_file() => "the interpreter that it names is missing".into(),
        ErrorKind::NotFound => "there is no such file".into(),
        ErrorKind::PermissionDenied if path.is_dir() => "it is a folder".into(),
        _ => error.to_string(),
    }
}
