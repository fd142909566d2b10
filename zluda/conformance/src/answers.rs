//! `.answers` files: what an NVIDIA GPU gave, as a line for each form or launch.
//!
//! A line has a 64-bit digest of all the results, which decides; then a character for each small
//! group of cases, which finds the first wrong ones; then the form.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};

use crate::Outcome;

const FORMAT: &str = "# Answers, format 1.";
const GROUPS: usize = 128;
const MARKS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The digest and the marks, by the name of the form or launch.
pub struct Answers(BTreeMap<String, (String, String)>);

fn digest(cases: &[(Vec<u64>, Vec<u64>)]) -> u64 {
    let mix = |state: u64, &word: &u64| crate::inputs::Random(state ^ word).next();
    cases.iter().flat_map(|(_, results)| results).fold(0, mix)
}

fn summary(outcome: &Outcome) -> (String, String) {
    let groups = outcome.cases.chunks(outcome.cases.len() / GROUPS);
    let marks = groups.map(|group| char::from(MARKS[digest(group) as usize % MARKS.len()]));
    (format!("{:016x}", digest(&outcome.cases)), marks.collect())
}

fn describe(number: usize, (inputs, results): &(Vec<u64>, Vec<u64>)) -> String {
    format!("{number}: {inputs:x?} -> {results:x?}")
}

/// Prints every result.
pub fn dump(outcomes: &[Outcome]) {
    for Outcome { name, cases, .. } in outcomes {
        let lines: Vec<_> = cases.iter().enumerate().map(|(n, case)| describe(n, case)).collect();
        println!("# {name}\n{}", lines.join("\n"));
    }
}

impl Answers {
    /// Those of the outcomes that are exact.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let exact = outcomes.iter().filter(|outcome| outcome.verdict.is_none());
        Self(exact.map(|outcome| (outcome.name.clone(), summary(outcome))).collect())
    }

    /// Reads a file.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.starts_with(FORMAT), "the answers are in another format");
        let entries = text.lines().skip(1).map(|line| {
            let (digest, rest) = line.split_once(' ')?;
            let (marks, name) = rest.split_once(' ')?;
            Some((name.to_owned(), (digest.to_owned(), marks.to_owned())))
        });
        entries.collect::<Option<_>>().map(Self).context("the answers are damaged")
    }

    /// The file, as recorded on `device`.
    pub fn to_text(&self, device: &str) -> String {
        let lines =
            self.0.iter().map(|(name, (digest, marks))| format!("{digest} {marks} {name}\n"));
        format!("{FORMAT} Recorded on {device}.\n{}", lines.collect::<String>())
    }

    /// Fails with a report of each outcome that is wrong.
    pub fn judge(&self, outcomes: Vec<Outcome>) -> Result<()> {
        let (total, mut reports) = (outcomes.len(), Vec::new());
        for mut outcome in outcomes {
            if let Err(error) = outcome.verdict.take().unwrap_or_else(|| self.compare(&outcome)) {
                reports.push(format!("{}\n  {error}", outcome.name));
            }
        }
        ensure!(
            reports.is_empty(),
            "{} of {total} are wrong:\n{}",
            reports.len(),
            reports.join("\n")
        );
        Ok(())
    }

    fn compare(&self, outcome: &Outcome) -> Result<()> {
        let recorded = self.0.get(&outcome.name).context("no answers are recorded")?;
        let found = summary(outcome);
        if found == *recorded {
            return Ok(());
        }
        let group = found.1.bytes().zip(recorded.1.bytes()).position(|(a, b)| a != b);
        let (group, size) = (group.context("a result differs")?, outcome.cases.len() / GROUPS);
        let cases = outcome.cases.iter().enumerate().skip(group * size).take(size);
        let lines: Vec<_> = cases.map(|(number, case)| describe(number, case)).collect();
        Err(anyhow!("at least one of these is wrong:\n    {}", lines.join("\n    ")))
    }
}
