//! `zluda replay`: runs captured calls again, and names the first that goes wrong.

mod report;
mod worker;

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use zluda_capture::{Captures, Outcome, Verdict};
use zluda_trace::{Target, printable};

use crate::{environment, simulator};
use report::Report;
use worker::{Answer, Worker};
pub use worker::{COMMAND as WORKER_COMMAND, serve};

/// The status when there is no answer, as the captures cannot be read or run.
pub const NO_ANSWER: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda trace --capture '*' -o trace -- ./program    on an NVIDIA GPU
  zluda replay trace --sim                           anywhere

The exit status is 0 if every call matches, 1 if one differs or fails, and 2 if the captures are
damaged or none could be compared.")]
pub struct Arguments {
    /// The folder of a trace that was taken with --capture
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    simulator: simulator::Choice,
    /// Whose libraries run the calls: zluda or nvidia [default: zluda]
    #[arg(long, value_name = "NAME", conflicts_with = "sim")]
    target: Option<Target>,
    /// How long one call may take before it counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let shown = |error: anyhow::Error| anyhow!("{}", printable(&format!("{error:#}")));
    let report = replay(&arguments).map_err(shown)?;
    let lines = if arguments.json { report.to_json()? } else { report.to_lines() };
    crate::print_lines(lines.iter().map(String::as_str))?;
    Ok(report.status().into())
}

fn replay(arguments: &Arguments) -> Result<Report> {
    let captures = Captures::read(&arguments.folder)?;
    let mut report = Report::new(&captures);
    let timeout = Duration::from_secs(arguments.timeout.into());
    let (mut idle, mut hung) = (None, HashSet::new());
    for (index, capture) in captures.calls.iter().enumerate() {
        let _progress = Progress::show(index + 1, captures.calls.len());
        if hung.contains(capture.name()) {
            let note = "it was not run, as an earlier call of it hung".into();
            report.add(capture, Outcome::new(Verdict::Failed, note));
            continue;
        }
        let mut worker = match idle.take() {
            Some(worker) => worker,
            None => Worker::start(worker_command(arguments)?)?,
        };
        report.gpu.get_or_insert_with(|| worker.gpu.clone());
        let (answer, log) = worker.replay(index, timeout);
        let (mut outcome, is_sound) = match answer {
            Answer::Done(outcome, is_sound) => (*outcome, is_sound),
            Answer::Died(status) => {
                (Outcome::new(Verdict::Failed, format!("it ended the process ({status})")), false)
            }
            Answer::Hung => {
                hung.insert(capture.name());
                let note = format!("it did not end within {} s; see --timeout", arguments.timeout);
                (Outcome::new(Verdict::Failed, note), false)
            }
        };
        if outcome.verdict == Verdict::Failed {
            outcome.notes.extend(log);
        } else {
            log.iter().for_each(|line| eprintln!("{}", printable(line)));
        }
        if outcome.verdict.is_wrong() {
            outcome.notes.extend(zluda_capture::explain(capture, outcome.verdict, !is_sound));
        }
        report.add(capture, outcome);
        idle = is_sound.then_some(worker);
    }
    Ok(report)
}

fn worker_command(arguments: &Arguments) -> Result<Command> {
    let (mut command, folder) = (Command::new(crate::own_path()?), crate::own_folder()?);
    command.arg(WORKER_COMMAND).arg("--").arg(&arguments.folder);
    match (&arguments.simulator.gpu, arguments.target) {
        (Some(gpu), _) => simulator::prepare(&mut command, &folder, gpu)?,
        (None, Some(Target::Nvidia)) => {
            ensure!(cfg!(unix), "only Linux replays on NVIDIA's libraries")
        }
        (None, _) => environment::prefer(&mut command, &folder, &[])?,
    }
    Ok(command)
}

/// A line on the terminal, for as long as this lives.
struct Progress;

impl Progress {
    fn show(number: usize, total: usize) -> Option<Self> {
        io::stderr().is_terminal().then(|| {
            eprint!("call {number} of {total}\r");
            Self
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        eprint!("{:40}\r", "");
    }
}
