//! The `zluda` command. `docs/command.md` is its manual.

mod cache;
mod capture;
mod check;
mod compile;
mod doctor;
mod environment;
mod install;
mod precompile;
mod replay;
mod report;
mod run;
mod simulator;
mod supervise;
mod support;
mod trace;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

/// Runs unmodified CUDA programs on AMD Radeon GPUs
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  zluda doctor                            see whether this machine is ready
  zluda check ./katago                    see whether a program has all that it needs
  zluda run -- ./katago benchmark         run a CUDA program on the Radeon
  zluda run --sim -- ./katago benchmark   run it on a simulated Radeon
  zluda precompile ./katago               compile its kernels ahead of the first run
  zluda trace -o t -- ./katago benchmark  record what it calls
  zluda report t                          see what it lacks

Environment:
  ZLUDA_LOG        what to log on stderr: off, warn (the default), info, debug
  ZLUDA_CACHE_DIR  where compiled kernels are kept; `zluda cache` shows the default
  NO_COLOR         if set, help and errors have no colours";

#[derive(Subcommand)]
enum Command {
    /// Run a CUDA program, with its own exit status and streams
    Run(run::Arguments),
    /// Say whether a program would run, and what it needs that is missing, without running it
    Check(check::Arguments),
    /// Run a CUDA program, and record its calls and its code
    Trace(trace::Arguments),
    /// Sum up a trace: what is missing, what failed, and which kernels do not compile
    Report(report::Arguments),
    /// Run the calls that a trace captured again, and name the first that differs
    Replay(replay::Arguments),
    /// Compile PTX or a fatbin to a code object that HIP can load
    Compile(compile::Arguments),
    /// Compile a program's kernels into the cache now, on all cores, so that its first run is quick
    Precompile(precompile::Arguments),
    /// Show or clear the cache of compiled kernels
    Cache(cache::Arguments),
    /// Check that this machine can run CUDA programs, and if not, say how to fix it
    Doctor(doctor::Arguments),
    /// Put our DLLs beside a Windows program, and keep any that they replace
    Install(install::Arguments),
    /// Make the folder of a Windows program what it was before `install`
    Uninstall(install::Arguments),
    /// Download the ROCm that --sim needs, once, into your cache folder; needs Debian 12 but not root
    #[command(after_help = "Example:\n  zluda setup && zluda doctor --sim")]
    Setup,
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(zluda completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// One case of `doctor --full`, which may crash
    #[command(name = doctor::CASE_COMMAND, hide = true)]
    Case { name: String },
    /// The checks of `doctor` that load ROCm, and so may crash
    #[command(name = doctor::PROBE_COMMAND, hide = true)]
    Probe,
    /// Writes the trace of the process that starts it
    #[command(name = zluda_trace::process::WRITER_COMMAND, hide = true)]
    TraceWriter,
    /// Runs the calls of `replay`, which may crash
    #[command(name = replay::WORKER_COMMAND, hide = true)]
    ReplayWorker { folder: PathBuf },
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    zluda_common::log::init();
    let (result, on_error) = match command {
        Command::Run(arguments) => (run::main(arguments), run::OUR_FAILURE),
        Command::Check(arguments) => (check::main(arguments), check::UNREADABLE),
        Command::Trace(arguments) => (trace::main(arguments), run::OUR_FAILURE),
        Command::Report(arguments) => (report::main(arguments), 2),
        Command::TraceWriter => (trace::write(), 1),
        Command::Replay(arguments) => (replay::main(arguments), replay::NO_ANSWER),
        Command::ReplayWorker { folder } => (replay::serve(&folder), 1),
        Command::Compile(arguments) => (compile::main(arguments), 1),
        Command::Precompile(arguments) => (precompile::main(arguments), 2),
        Command::Cache(arguments) => (cache::main(arguments), 1),
        Command::Doctor(arguments) => (doctor::main(arguments), 1),
        Command::Install(arguments) => (install::install(arguments), 1),
        Command::Uninstall(arguments) => (install::uninstall(arguments), 1),
        Command::Setup => (simulator::set_up(), 1),
        Command::Completions { shell } => (complete(shell), 1),
        Command::Case { name } => (doctor::run_case(&name), 1),
        Command::Probe => (doctor::probe(), 1),
    };
    result.unwrap_or_else(|error| {
        report(&error);
        on_error.into()
    })
}

fn complete(shell: clap_complete::Shell) -> Result<ExitCode> {
    let (all, mut script) = (Cli::command(), Vec::new());
    let shown = all.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
    let mut command =
        clap::Command::new("zluda").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    clap_complete::generate(shell, &mut command, "zluda", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) {
    eprintln!("zluda: error: {error:#}");
}

/// Writes a command's answer. A reader such as `head` may have had enough, which is no failure.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints lines that hold a stranger's strings, none of which can then act on the terminal.
fn print_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Result<()> {
    print(&lines.map(|line| zluda_trace::printable(line) + "\n").collect::<String>())
}

/// It draws on stderr, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg:<12} {wide_bar} {percent:>3}% {eta:>4}")?;
    Ok(ProgressBar::new(1).with_style(style))
}

/// This command's file, links resolved.
fn own_path() -> Result<PathBuf> {
    std::env::current_exe().context("cannot tell where the zluda command is")
}

/// The folder of this command, which holds the libraries and the worker too.
fn own_folder() -> Result<PathBuf> {
    let mut path = own_path()?;
    path.pop();
    Ok(path)
}
