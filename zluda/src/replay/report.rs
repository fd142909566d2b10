//! What `zluda replay` prints. Its strings come from the capture, so the caller escapes each line.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use zluda_capture::{Capture, Captures, Difference, Outcome, Sample, Skipped, Verdict};

use super::NO_ANSWER;

/// Each verdict, with its words after one call's name, and after a count.
const WORDS: [(Verdict, &str, &str); 7] = [
    (Verdict::Same, "is the same", "the same"),
    (Verdict::Close, "is within rounding", "within rounding"),
    (Verdict::Differs, "DIFFERS", "different"),
    (Verdict::Failed, "FAILED", "failed"),
    (Verdict::Unchecked, "has nothing to compare with", "with nothing to compare"),
    (Verdict::Unreplayable, "cannot be replayed", "not replayable"),
    (Verdict::Damaged, "has a damaged capture", "damaged"),
];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    /// The one that replays.
    pub gpu: Option<String>,
    /// The index in `calls` of the first that differs or fails.
    first_wrong: Option<usize>,
    processes: Vec<Process>,
    calls: Vec<Call>,
    skipped: Vec<Skipped>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Process {
    id: String,
    program: String,
    gpu: String,
}

#[derive(Serialize)]
struct Call {
    process: String,
    number: u64,
    name: String,
    #[serde(flatten)]
    outcome: Outcome,
}

impl Report {
    pub fn new(captures: &Captures) -> Self {
        let processes = captures.processes.iter().map(|it| Process {
            id: it.name.clone(),
            program: it.program.clone(),
            gpu: it.gpu.clone(),
        });
        Self {
            version: 1,
            gpu: None,
            first_wrong: None,
            processes: processes.collect(),
            calls: Vec::new(),
            skipped: captures.skipped.clone(),
            problems: captures.problems.clone(),
        }
    }

    pub fn add(&mut self, capture: &Capture, outcome: Outcome) {
        if outcome.verdict.is_wrong() {
            self.first_wrong.get_or_insert(self.calls.len());
        }
        let (process, name) = (capture.process.name.clone(), capture.name().into());
        self.calls.push(Call { process, number: capture.number(), name, outcome });
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.calls.iter().filter(|call| call.outcome.verdict == verdict).count()
    }

    fn compared(&self) -> usize {
        self.count(Verdict::Same) + self.count(Verdict::Close)
    }

    pub fn status(&self) -> u8 {
        let is_whole = self.problems.is_empty() && self.count(Verdict::Damaged) == 0;
        match self.first_wrong {
            Some(_) => 1,
            None if is_whole && self.compared() > 0 => 0,
            None => NO_ANSWER,
        }
    }

    pub fn to_json(&self) -> Result<Vec<String>> {
        Ok(serde_json::to_string_pretty(self)?.lines().map(String::from).collect())
    }

    pub fn to_lines(&self) -> Vec<String> {
        let source = |it: &Process| {
            format!("Captured from {} (process {}) on {}", it.program, it.id, it.gpu)
        };
        let mut head: Vec<_> = self.processes.iter().map(source).collect();
        head.extend(self.gpu.iter().map(|gpu| format!("Replayed on {gpu}")));
        let skipped = |it: &Skipped| format!("  {}, {}: {}", it.name, calls(it.count), it.why);
        let sections = [
            head,
            self.findings(&[Verdict::Close]),
            self.findings(&[Verdict::Unchecked, Verdict::Unreplayable, Verdict::Damaged]),
            titled("Not captured:", self.skipped.iter().map(skipped)),
            titled("Could not be read:", self.problems.iter().map(|it| format!("  {it}"))),
            self.findings(&[Verdict::Differs, Verdict::Failed]),
            self.conclusion(),
        ];
        let sections: Vec<_> = sections.into_iter().filter(|it| !it.is_empty()).collect();
        sections.join(&String::new())
    }

    fn title(&self, call: &Call) -> String {
        let process = (self.processes.len() > 1).then(|| format!(" of process {}", call.process));
        format!("call {}{}, {}", call.number, process.unwrap_or_default(), call.name)
    }

    /// The first call of each name with each of these verdicts.
    fn findings(&self, verdicts: &[Verdict]) -> Vec<String> {
        let chosen = self.calls.iter().filter(|call| verdicts.contains(&call.outcome.verdict));
        let (mut counts, mut lines) = (HashMap::new(), Vec::new());
        for call in chosen.clone() {
            *counts.entry((&call.name, call.outcome.verdict)).or_insert(0) += 1;
        }
        for call in chosen {
            let Outcome { verdict, difference, notes } = &call.outcome;
            let Some(count) = counts.remove(&(&call.name, *verdict)) else { continue };
            let words = WORDS.iter().find(|it| it.0 == *verdict).map_or("", |it| it.1);
            let more = (count > 1).then(|| format!(" (and {} of it later)", calls(count - 1)));
            lines.push(format!("{}, {words}{}", self.title(call), more.unwrap_or_default()));
            let details = difference.iter().flat_map(|it| describe(it, *verdict));
            lines.extend(details.chain(notes.iter().cloned()).map(|line| format!("  {line}")));
        }
        lines
    }

    fn conclusion(&self) -> Vec<String> {
        let counts = WORDS.iter().map(|&(verdict, _, words)| (self.count(verdict), words));
        let mut counts: Vec<_> =
            counts.filter(|it| it.0 > 0).map(|(count, words)| format!("{count} {words}")).collect();
        let skipped = self.skipped.iter().fold(0, |sum, it| it.count.saturating_add(sum));
        counts.extend((skipped > 0).then(|| format!("{skipped} not captured")));
        let total = calls(skipped.saturating_add(self.calls.len() as u64));
        let verdict = match self.first_wrong.map(|index| &self.calls[index]) {
            Some(call) if call.outcome.verdict == Verdict::Failed => {
                format!("The first that fails is {}.", self.title(call))
            }
            Some(call) => format!("The first that differs is {}.", self.title(call)),
            None if self.compared() == 0 => "No call could be compared.".into(),
            None if self.compared() == self.calls.len() && skipped == 0 && self.status() == 0 => {
                "Every call matches.".into()
            }
            None => "Every call that could be compared matches.".into(),
        };
        let counted = (!counts.is_empty()).then(|| format!("{total}: {}.", counts.join(", ")));
        counted.into_iter().chain([verdict]).collect()
    }
}

fn calls(count: u64) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

fn titled(title: &str, lines: impl Iterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = [title.into()].into_iter().chain(lines).collect();
    if lines.len() > 1 { lines } else { Vec::new() }
}

fn describe(difference: &Difference, verdict: Verdict) -> Vec<String> {
    let Difference { place, element, count, first, worst } = difference;
    let sample = |Sample { index, captured, replayed, error, ulps, allowed }: &Sample| {
        let mut text = format!("element {index} is {replayed}, and was {captured}");
        text.extend(error.map(|error| format!(": off by {}", rounded(error))));
        text.extend(ulps.map(|ulps| format!(" ({ulps} ulp)")));
        if verdict == Verdict::Differs && *allowed > 0.0 {
            text += &format!(", where rounding explains {}", rounded(*allowed));
        }
        text
    };
    if verdict == Verdict::Close {
        return vec![format!("{place}, read as {element}; at worst, {}", sample(worst))];
    }
    let mut lines = vec![
        format!("{place}, read as {element}: {count} wrong"),
        format!("first: {}", sample(first)),
    ];
    lines.extend((worst.index != first.index).then(|| format!("worst: {}", sample(worst))));
    lines
}

/// Three significant digits, or a whole number as it is.
fn rounded(value: f64) -> String {
    if value.fract() == 0.0 && value < 1e9 {
        return value.to_string();
    }
    format!("{:?}", format!("{value:.2e}").parse().unwrap_or(value))
}
