//! What the check found, and the verdict. These types are the JSON: fields and values may be added,
//! and any other change needs a new `version`.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;

use ptx_jit::Diagnostic;
use serde::Serialize;

use crate::support::Status;

pub const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Program,
    Library,
    GpuCode,
    Folder,
    Archive,
}

impl Kind {
    pub fn is_many(self) -> bool {
        matches!(self, Self::Folder | Self::Archive)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Yes,
    NoCuda,
    /// It works until it reaches something that is missing, which it may never do.
    Partly,
    No,
    Unreadable,
}

impl Verdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Yes | Self::NoCuda => 0,
            Self::Partly | Self::No => 1,
            Self::Unreadable => super::UNREADABLE,
        }
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub path: String,
    pub kind: Option<Kind>,
    #[serde(rename = "windows")]
    pub is_for_windows: bool,
    pub deep: bool,
    pub needs_launcher: bool,
    pub problems: Vec<Problem>,
    pub unreadable: Vec<Unreadable>,
    pub notes: Vec<String>,
    pub only_a_trace: Vec<String>,
    pub libraries: Vec<Library>,
    pub static_runtime: Vec<String>,
    pub images: Vec<Image>,
    pub files: Vec<String>,
    #[serde(skip)]
    pub compiles_at_run_time: bool,
    /// Whether all that a Windows program needs of ours lies beside it.
    #[serde(skip)]
    pub has_our_dlls: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Processor,
    NotFound,
    Library,
    StaticLibrary,
    Renamed,
    Function,
    NoPtx,
    Ptx,
}

#[derive(Serialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// Whether it keeps the program from starting, or from running any kernel.
    pub fatal: bool,
    pub detail: String,
    /// What the user can do. Without one, only a trace tells whether the problem matters.
    pub fix: Option<String>,
}

impl Problem {
    pub const REPORT_IT: &str = "Report it to ZLUDA, with the output of `zluda check --json`.";

    pub fn new(kind: ProblemKind, detail: String, fix: impl Into<String>) -> Self {
        Self { kind, fatal: false, detail, fix: Some(fix.into()) }
    }

    pub fn until_reached(kind: ProblemKind, detail: String) -> Self {
        Self { kind, fatal: false, detail, fix: None }
    }

    pub fn not_found(libraries: &str) -> Self {
        let detail = format!("It would not start, as the loader does not find {libraries}.");
        let fix =
            "Install what is not found, or add its folder to LD_LIBRARY_PATH, and check again.";
        Self::new(ProblemKind::NotFound, detail, fix).fatal_if(true)
    }

    pub fn fatal_if(self, fatal: bool) -> Self {
        Self { fatal, ..self }
    }
}

#[derive(Serialize)]
pub struct Unreadable {
    pub file: String,
    pub cause: String,
}

impl Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read {}: {}", self.file, self.cause)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Replaced,
    /// NVIDIA's file is used, on our driver.
    OnDriver,
    NeedsNoGpu,
    Unavailable,
}

#[derive(Serialize)]
pub struct Library {
    pub name: String,
    #[serde(skip)]
    pub title: &'static str,
    pub role: Role,
    /// If not, the files only hold its name.
    pub linked: bool,
    pub needed_by: BTreeSet<String>,
    /// NVIDIA's file, where we have none.
    pub path: Option<String>,
    /// NVIDIA's file, where it would be loaded in place of ours.
    pub shadowed_by: Option<String>,
    pub functions: Vec<Function>,
}

#[derive(Serialize)]
pub struct Function {
    pub name: String,
    /// `None` if it is NVIDIA's code that runs.
    pub status: Option<Status>,
    /// For one of the runtime's, the driver function that is missing.
    pub needs: Option<String>,
    pub imported_by: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageStatus {
    Ptx,
    /// Machine code, for whose kernels there is PTX elsewhere.
    Spare,
    NoPtx,
    /// It has PTX, but none of it can be loaded.
    Refused,
    Damaged,
}

#[derive(Serialize)]
pub struct Image {
    pub file: String,
    pub offset: usize,
    pub status: ImageStatus,
    pub detail: Option<String>,
    /// The architecture of the PTX that would be used, such as 86.
    pub target: Option<u32>,
    pub kernels: usize,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Failure {
    pub kernel: String,
    pub line: Option<u32>,
    pub text: String,
    pub message: String,
}

impl From<Diagnostic> for Failure {
    fn from(Diagnostic { kernel, line, text, message, .. }: Diagnostic) -> Self {
        Self { kernel: kernel.unwrap_or_default(), line, text, message }
    }
}

impl Report {
    pub fn new(path: &Path, deep: bool) -> Self {
        Self { path: path.to_string_lossy().into_owned(), deep, ..Self::default() }
    }

    /// Adds a problem, after the others of its weight.
    pub fn add(&mut self, problem: Problem) {
        let place = self.problems.partition_point(|other| other.fatal >= problem.fatal);
        self.problems.insert(place, problem);
    }

    pub fn cannot_read(&mut self, file: &str, cause: impl Display) {
        self.unreadable.push(Unreadable { file: file.to_owned(), cause: cause.to_string() });
    }

    pub fn verdict(&self) -> Verdict {
        // Among many files, one that is damaged does not undo what the others lack.
        let stands = self.kind.is_some_and(Kind::is_many) && !self.problems.is_empty();
        let has_cuda = !(self.libraries.is_empty() && self.images.is_empty());
        match self.problems.first() {
            _ if !self.unreadable.is_empty() && !stands => Verdict::Unreadable,
            Some(problem) if problem.fatal => Verdict::No,
            Some(_) => Verdict::Partly,
            None if has_cuda || !self.static_runtime.is_empty() => Verdict::Yes,
            None => Verdict::NoCuda,
        }
    }

    pub fn summary(&self) -> &'static str {
        match self.verdict() {
            Verdict::Yes => "Yes. Nothing that its files show is missing.",
            Verdict::NoCuda => "Nothing is missing, as its files show no use of CUDA.",
            Verdict::Partly => {
                "Something is missing. It can work only as long as it does not reach that."
            }
            Verdict::No => "No. It cannot run as it is.",
            Verdict::Unreadable => "Unknown, as not all of it could be read.",
        }
    }

    pub fn next_step(&self) -> String {
        let program = match self.kind {
            Some(Kind::Program) if cfg!(windows) => match self.path.contains([' ', '&', '(']) {
                true => format!("\"{}\"", self.path),
                false => self.path.clone(),
            },
            Some(Kind::Program) => {
                let here = if self.path.contains('/') { "" } else { "./" };
                shlex::try_quote(&format!("{here}{}", self.path)).unwrap_or_default().into_owned()
            }
            _ => "PROGRAM".to_owned(),
        };
        let trace = format!("`zluda trace -o DIR -- {program}`, then `zluda report DIR`");
        let fix = self.problems.first().and_then(|problem| problem.fix.as_deref());
        match self.verdict() {
            Verdict::Unreadable => {
                "Mend or replace what could not be read, and check again.".into()
            }
            Verdict::NoCuda => format!("If it loads CUDA code from elsewhere as it runs: {trace}."),
            Verdict::No => fix.unwrap_or(Problem::REPORT_IT).into(),
            Verdict::Partly => match fix {
                Some(fix) => format!("{fix} Or see whether it matters: {trace}."),
                None => format!("See whether it does: {trace}."),
            },
            Verdict::Yes if self.is_for_windows => {
                format!("{}. If it fails: {trace}.", super::windows::how_to_start(self, &program))
            }
            Verdict::Yes => {
                let only =
                    if self.needs_launcher { "; LD_LIBRARY_PATH alone is not enough" } else { "" };
                format!("`zluda run -- {program}`{only}. If it fails: {trace}.")
            }
        }
    }
}
