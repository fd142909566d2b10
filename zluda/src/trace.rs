//! `zluda trace`: runs a program under the tracer, and waits until the trace is whole.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use zluda_trace::{FOLDER_VARIABLE, Target, read, writer};

use crate::{capture, environment, run, simulator, supervise};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda trace -o katago-trace -- ./katago benchmark
  zluda report katago-trace")]
pub struct Arguments {
    /// The folder for the trace
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    simulator: simulator::Choice,
    #[command(flatten)]
    strictness: simulator::Strictness,
    /// Whose libraries do the work: zluda or nvidia [default: nvidia where there is such a GPU and no Radeon]
    #[arg(long, value_name = "NAME", conflicts_with = "sim")]
    target: Option<Target>,
    #[command(flatten)]
    capture: capture::Options,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let mut command = run::command(&arguments.program)?;
    let (folder, output) = (crate::own_folder()?, path::absolute(&arguments.output)?);
    let earlier = prepare(&output).inspect_err(|error| {
        let output = output.display();
        eprintln!("zluda: warning: cannot write the trace in {output}: {error}; the program runs without it");
    });
    let target = match arguments.simulator.gpu {
        Some(_) => Target::Zluda,
        None => arguments.target.unwrap_or_else(Target::chosen),
    };
    ensure!(
        cfg!(unix) || target == Target::Zluda,
        "on Windows, the tracer works only over ZLUDA's libraries"
    );
    match (&arguments.simulator.gpu, target) {
        (Some(gpu), _) => simulator::prepare(&mut command, &folder, gpu)?,
        (None, Target::Zluda) => environment::prefer(&mut command, &folder, &[])?,
        (None, Target::Nvidia) => {}
    }
    arguments.strictness.pass_to(&mut command);
    if earlier.is_ok() {
        environment::trace(&mut command, &folder, target)?;
        command.env(FOLDER_VARIABLE, &output).env(Target::VARIABLE, target.name());
        arguments.capture.pass_to(&mut command);
    }

    let status = match supervise::run(&mut command) {
        Ok(status) => status,
        Err(error) => return Ok(run::cannot_start(&command, &error)),
    };
    if let Ok(earlier) = earlier
        && read::settled_files(&output).is_ok_and(|files| files.len() == earlier)
    {
        eprintln!("zluda: warning: nothing was traced, as the program called no CUDA library");
    } else if earlier.is_ok() {
        arguments.capture.warn_if_none(&output);
    }
    Ok(supervise::end_like(status))
}

/// Makes the folder, and gives the number of processes that it has a trace of already.
fn prepare(folder: &Path) -> io::Result<usize> {
    fs::create_dir_all(folder)?;
    let trial = folder.join(format!("trial-{}", std::process::id()));
    let written =
        fs::File::create_new(&trial).and_then(|mut it| io::Write::write_all(&mut it, b"\n"));
    let _ = fs::remove_file(&trial);
    written?;
    let earlier = read::settled_files(folder)?.len();
    if earlier > 0 {
        eprintln!(
            "zluda: warning: {} holds a trace already; this run is added to it",
            folder.display()
        );
    }
    Ok(earlier)
}

/// The hidden command that each traced process starts.
pub fn write() -> Result<ExitCode> {
    let folder = env::var_os(FOLDER_VARIABLE).context("only the tracer starts this command")?;
    // SAFETY: nothing has started a thread or opened a file yet.
    unsafe { writer::serve(folder.as_ref()) };
    Ok(ExitCode::SUCCESS)
}
