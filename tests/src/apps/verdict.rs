//! Holds `zluda check`'s verdict on a program to what happens when it runs.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{KnownFailure, Rung};
use crate::{Run, tool, zluda};

/// What to check: a path in an installed component, in which `*` is the folder of its Python.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Files(pub &'static str, pub &'static str);

impl Files {
    fn path(self) -> Result<PathBuf> {
        let Some(package) = self.1.strip_prefix("*/") else { return Ok(tool(self.0).join(self.1)) };
        let folders = std::fs::read_dir(tool(self.0).join("lib"))?.flatten();
        let mut found = folders.map(|it| it.path().join("site-packages").join(package));
        found.find(|it| it.exists()).with_context(|| format!("{} has no {package}", self.0))
    }

    fn check(self) -> Result<Value> {
        let mut check = zluda();
        check.args(["check", "--json"]).arg(self.path()?);
        // Debian's programs are unpacked, not installed, so they are run with this too.
        if self.1.starts_with("usr/") {
            check.env("LD_LIBRARY_PATH", tool(self.0).join("lib"));
        }
        Ok(serde_json::from_str(&check.run().stdout)?)
    }
}

/// The answers of `zluda check`, each made once.
#[derive(Default)]
pub struct Verdicts(BTreeMap<Files, Value>);

impl Verdicts {
    /// The verdict on a rung's program, if it agrees with how the rung goes.
    pub fn of(&mut self, rung: &Rung) -> Result<String> {
        let answer = match self.0.entry(rung.program.files) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(rung.program.files.check()?),
        };
        agreed(answer, rung.failure)
    }
}

/// A program that works must not be ruled out. One that fails for lack of something must have that named.
fn agreed(answer: &Value, failure: Option<KnownFailure>) -> Result<String> {
    let verdict = answer["verdict"].as_str().unwrap_or_default();
    match failure.and_then(|it| it.foreseen) {
        Some(lack) => {
            let problems = answer["problems"].to_string();
            ensure!(
                verdict != "yes" && problems.contains(lack),
                "`zluda check` does not foresee `{lack}`: {problems}"
            );
        }
        None if matches!(verdict, "yes" | "partly") => {}
        None => bail!("`zluda check` says `{verdict}`: {}", answer["problems"]),
    }
    Ok(verdict.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_verdict_must_allow_what_works_and_foresee_what_is_lacking() {
        let lacking = Some(KnownFailure { symptom: "", reason: "", foreseen: Some("cuFFT") });
        let agrees = |verdict, problem, failure| {
            agreed(&json!({"verdict": verdict, "problems": [problem]}), failure).is_ok()
        };
        assert!(
            agrees("yes", "", None)
                && agrees("partly", "no cuFFT", None)
                && agrees("partly", "no cuFFT", lacking)
        );
        assert!(
            !agrees("no", "", None)
                && !agrees("no_cuda", "", None)
                && !agrees("unreadable", "", None)
        );
        assert!(!agrees("yes", "no cuFFT", lacking) && !agrees("partly", "no PTX", lacking));
    }
}
