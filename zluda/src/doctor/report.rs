//! What the doctor found, for people and as JSON. Fields may be added to the JSON; any other change
//! needs a new `version`.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

const JSON_VERSION: u32 = 1;
pub const DEBUG: &str = "ZLUDA_LOG=debug";

/// The command line that runs the doctor with a variable's `setting`.
pub fn doctor_with(setting: &str) -> String {
    match cfg!(windows) {
        true => format!("`zluda doctor` after `set {setting}`"),
        false => format!("`{setting} zluda doctor`"),
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Programs run, but not all of them, or not as well as they could.
    Warning,
    Failed,
    /// An earlier failure leaves nothing to check.
    Skipped,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    name: String,
    status: Status,
    detail: String,
    fix: Option<String>,
}

impl Check {
    pub fn ok(name: &str, detail: impl Display) -> Self {
        Self { name: name.into(), status: Status::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn skipped(name: &str) -> Self {
        Self { status: Status::Skipped, ..Self::ok(name, "") }
    }

    pub fn failed(name: &str, detail: impl Display, fix: &str) -> Self {
        Self { status: Status::Failed, fix: Some(fix.into()), ..Self::ok(name, detail) }
    }

    /// From one of the project's errors, which read "cause; fix". The cause may have its own
    /// semicolons, in brackets.
    pub fn failed_with(name: &str, error: &dyn Display) -> Self {
        let message = error.to_string();
        let mut depth = 0;
        let split = message.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ';' && depth == 0
        });
        match split {
            Some(at) => Self::failed(name, &message[..at], message[at + 1..].trim_start()),
            None => Self::failed(name, &message, &format!("run {} for more", doctor_with(DEBUG))),
        }
    }

    pub fn into_warning(self) -> Self {
        Self { status: Status::Warning, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_failure(&self) -> bool {
        self.status == Status::Failed
    }
}

#[derive(Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub gfx: String,
    pub memory_bytes: usize,
    pub wave_size: i32,
}

/// One line of the probe's output.
#[derive(Serialize, Deserialize)]
pub enum Finding {
    Check(Check),
    Gpu(Gpu),
    End,
}

pub struct Report {
    pub checks: Vec<Check>,
    pub gpus: Vec<Gpu>,
    /// The conformance cases, if they were run.
    pub cases: Vec<Check>,
}

impl Report {
    pub fn new() -> Self {
        Self { checks: Vec::new(), gpus: Vec::new(), cases: Vec::new() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check.name == name)
    }

    pub fn is_fit(&self) -> bool {
        !self.checks.iter().any(Check::is_failure)
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Json<'a> {
            version: u32,
            zluda: &'a str,
            ok: bool,
            checks: &'a [Check],
            gpus: &'a [Gpu],
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            cases: &'a [Check],
        }
        serde_json::to_string_pretty(&Json {
            version: JSON_VERSION,
            zluda: env!("CARGO_PKG_VERSION"),
            ok: self.is_fit(),
            checks: &self.checks,
            gpus: &self.gpus,
            cases: &self.cases,
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { name, status, detail, fix } in &self.checks {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Failed => "FAILED",
                Status::Skipped => "skipped",
            };
            writeln!(f, "{}", format!("{status:<8} {name:<12} {detail}").trim_end())?;
            if let Some(fix) = fix {
                writeln!(f, "{:22}fix: {fix}", "")?;
            }
        }
        let verdict = if self.is_fit() { "can" } else { "cannot" };
        write!(f, "\nzluda {} {verdict} run CUDA programs here.", env!("CARGO_PKG_VERSION"))
    }
}
