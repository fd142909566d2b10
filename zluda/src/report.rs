//! `zluda report`: what a traced program needs and does not get.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use zluda_trace::read::Trace;
use zluda_trace::report::Report;
use zluda_trace::{printable, timeline};

use crate::support::{Status, Support};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  zluda report katago-trace
  zluda report katago-trace --timeline timeline.json")]
pub struct Arguments {
    /// The folder that `zluda trace` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write every call to FILE, for Perfetto
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let trace = Trace::open(&arguments.folder)?;
    let support = Support::load(&crate::own_folder()?)?;
    let is_implemented = |library: &str, function: &str| {
        matches!(support.of(library, function), Status::Implemented)
    };
    let report = Report::new(&trace, &is_implemented);
    for problem in &report.problems {
        eprintln!("zluda: warning: {}", printable(problem));
    }
    if let Some(path) = &arguments.timeline {
        anyhow::ensure!(!trace.has_file(path), "the timeline would overwrite {}", path.display());
        File::create(path)
            .and_then(|file| timeline::write(&trace, BufWriter::new(file)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let text =
        if arguments.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    crate::print_lines(text.lines())?;
    Ok(ExitCode::SUCCESS)
}
