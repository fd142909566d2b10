//! What a traced program needs and does not get. `docs/tracing.md` describes the JSON.
//!
//! What is missing is judged by this release's functions and compiler, not by the statuses in the
//! trace. So a trace from NVIDIA's libraries, or from an older release, gives today's answer.

mod callers;
mod kernels;
mod tally;
mod text;

pub(crate) use callers::demangled;
use serde::Serialize;

use crate::read::Trace;

/// Whether we implement a function, by its library's name and its own.
pub type IsImplemented<'a> = &'a dyn Fn(&str, &str) -> bool;

/// The sum of a trace. It displays as text, and serialises as JSON.
#[derive(Default, Serialize)]
pub struct Report {
    version: u32,
    zluda: &'static str,
    /// Whether the program called nothing that we lack, and all its kernels compile.
    supported: bool,
    processes: Vec<Process>,
    missing: Vec<Missing>,
    failed: Vec<Failed>,
    kernels: Vec<Kernel>,
    looked_up: LookedUp,
    messages: Vec<String>,
    /// What could not be read.
    pub problems: Vec<String>,
}

#[derive(Default, Serialize)]
struct Process {
    pid: u32,
    command: Vec<String>,
    file: String,
    /// Whose libraries it ran on.
    target: String,
    calls: u64,
    launches: u64,
    ending: Ending,
    in_progress: Vec<InProgress>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Exited,
    /// By a signal, `_exit` or `exec`.
    Abrupt,
    /// It still runs, or the file is cut short.
    #[default]
    Unknown,
}

#[derive(Serialize)]
struct InProgress {
    thread: u32,
    library: String,
    function: String,
    kernel: Option<String>,
    caller: String,
}

#[derive(Serialize)]
struct Missing {
    library: String,
    function: String,
    calls: u64,
    first_caller: String,
}

#[derive(Serialize)]
struct Failed {
    library: String,
    function: String,
    result: String,
    calls: u64,
    first_caller: String,
    messages: Vec<String>,
}

/// A kernel that does not compile, or a whole module that does not load.
#[derive(Serialize)]
struct Kernel {
    kernel: Option<String>,
    module: String,
    launches: u64,
    line: Option<u32>,
    instruction: Option<String>,
    message: String,
}

#[derive(Default, Serialize)]
struct LookedUp {
    /// How many names the program asked `cuGetProcAddress` for.
    names: usize,
    /// Those that we lack, and that it never called.
    not_called: Vec<String>,
    /// Those that the driver did not know.
    not_found: Vec<String>,
    /// The private tables that it used on NVIDIA's driver, and that ours refuses.
    private_tables: Vec<String>,
}

impl Report {
    /// Reads all of `trace`.
    pub fn new(trace: &Trace, is_implemented: IsImplemented) -> Self {
        let mut tally = tally::Tally::new(is_implemented);
        let mut problems = trace.problems.clone();
        let processes =
            trace.processes.iter().map(|(file, process)| tally.add(file, process, &mut problems));
        let processes = processes.collect();
        let kernels = tally.kernels.faults(trace, &mut problems);
        let mut report = Self {
            version: 1,
            zluda: env!("CARGO_PKG_VERSION"),
            processes,
            kernels,
            problems,
            ..tally.finish()
        };
        report.supported = report.missing.is_empty()
            && report.kernels.is_empty()
            && !report
                .failed
                .iter()
                .any(|it| it.result.contains("SUPPORTED") && !it.messages.is_empty());
        report
    }
}
