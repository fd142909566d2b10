//! The report as text and as JSON. Whatever a file has put in a name stays text in both.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use serde::Serialize;
use zluda_trace::printable;

use super::report::{self, Failure, Image, ImageStatus, Library, Report, Role, Verdict};
use crate::support::Status;

/// How many names a sentence lists, how many lines a list has, and how many kernels show a cause.
const NAME_LIMIT: usize = 8;
const LINE_LIMIT: usize = 20;
const EXAMPLE_LIMIT: usize = 2;
const WIDTH: usize = 100;

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, for a sentence.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(NAME_LIMIT).map(|it| it.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

pub fn json(report: &Report) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Json<'a> {
        version: u32,
        zluda: &'a str,
        ok: bool,
        verdict: Verdict,
        summary: &'a str,
        next_step: String,
        #[serde(flatten)]
        report: &'a Report,
    }
    let json = serde_json::to_string_pretty(&Json {
        version: report::JSON_VERSION,
        zluda: env!("CARGO_PKG_VERSION"),
        ok: report.verdict().exit_status() == 0,
        verdict: report.verdict(),
        summary: report.summary(),
        next_step: report.next_step(),
        report,
    })?;
    Ok(json.lines().map(|line| printable(line) + "\n").collect())
}

/// Empty if nothing at all could be read.
pub fn for_people(report: &Report) -> String {
    let mut page = Page::default();
    if report.kind.is_none() {
        return page.0;
    }
    page.line(0, format!("{}: {} examined", report.path, count(report.files.len(), "file")));
    libraries(&mut page, report);
    images(&mut page, report);
    failures(&mut page, report);
    page.list("Notes", &report.notes);
    page.list("Only a trace can show", &report.only_a_trace);
    if !report.problems.is_empty() {
        page.heading("Missing");
    }
    let mut fixes = BTreeSet::new();
    for problem in &report.problems {
        page.line(1, &problem.detail);
        problem.fix.iter().filter(|fix| fixes.insert(*fix)).for_each(|fix| page.line(2, fix));
    }
    page.heading(format!("Verdict: {}", report.summary()));
    page.line(0, format!("Next: {}", report.next_step()));
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        let _ = writeln!(self.0, "{}{}", "  ".repeat(depth), printable(text.as_ref()));
    }

    fn heading(&mut self, text: impl AsRef<str>) {
        self.0.push('\n');
        self.line(0, text);
    }

    fn list(&mut self, heading: &str, lines: &[String]) {
        if !lines.is_empty() {
            self.heading(heading);
            lines.iter().for_each(|line| self.line(1, line));
        }
    }

    /// All of `words`, in lines that fit a terminal.
    fn words(&mut self, depth: usize, label: &str, words: impl Iterator<Item = String>) {
        let mut line = label.to_owned();
        for word in words {
            if line.len() + word.len() >= WIDTH && line != label {
                self.line(depth, std::mem::replace(&mut line, " ".repeat(label.len())));
            }
            line = format!("{line} {word}");
        }
        if line != label {
            self.line(depth, line);
        }
    }

    fn rest(&mut self, depth: usize, total: usize, shown: usize, noun: &str) {
        if total > shown {
            let rest = count(total - shown, &format!("more {noun}"));
            self.line(depth, format!("and {rest}; --json lists all"));
        }
    }
}

fn libraries(page: &mut Page, report: &Report) {
    if report.libraries.is_empty() && report.static_runtime.is_empty() {
        return;
    }
    page.heading("CUDA libraries");
    let width = report.libraries.iter().map(|it| it.name.len()).max().unwrap_or(0).min(WIDTH);
    for library in &report.libraries {
        page.line(1, format!("{:width$}  {}", library.name, standing(library)));
        for (status, label) in [(Status::Missing, "missing:"), (Status::Unknown, "not exported:")] {
            let functions = library.functions.iter().filter(|it| it.status == Some(status));
            page.words(2, label, functions.map(|it| it.name.clone()));
        }
    }
    if !report.static_runtime.is_empty() {
        page.line(
            1,
            format!("The CUDA runtime is linked into {}.", some_of(&report.static_runtime)),
        );
    }
}

fn standing(library: &Library) -> String {
    let mut parts = vec![
        match library.role {
            Role::Replaced => "replaced by ours",
            Role::OnDriver => "NVIDIA's, on our driver",
            Role::NeedsNoGpu => "NVIDIA's, needs no GPU",
            Role::Unavailable => "not available",
        }
        .to_owned(),
    ];
    if library.linked && matches!(library.role, Role::OnDriver | Role::NeedsNoGpu) {
        let is_needed = !library.needed_by.is_empty();
        parts.extend(library.path.clone().or(is_needed.then(|| "not found here".into())));
    }
    let is_lacking = |it: &&report::Function| it.status.is_some_and(|it| it != Status::Implemented);
    let imported = count(library.functions.len(), "function");
    parts.push(match library.functions.iter().filter(is_lacking).count() {
        _ if !library.linked => "may be opened by name".to_owned(),
        _ if library.needed_by.is_empty() && library.functions.is_empty() => {
            "checked itself".to_owned()
        }
        0 if library.role == Role::Replaced && !library.functions.is_empty() => {
            format!("{imported} imported, all implemented")
        }
        0 => format!("{imported} imported"),
        lacking => format!("{imported} imported, {lacking} missing"),
    });
    format!("{}: {}", library.title, parts.join("; "))
}

fn images(page: &mut Page, report: &Report) {
    let mut files: Vec<_> = report.images.chunk_by(|a, b| a.file == b.file).collect();
    let is_fine = |it: &Image| it.status <= ImageStatus::Spare && it.failures.is_empty();
    files.sort_by_key(|images| images.iter().all(is_fine));
    if !files.is_empty() {
        page.heading("GPU code");
    }
    for images in files.iter().take(LINE_LIMIT) {
        page.line(1, &images[0].file);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for image in *images {
            groups.entry((image.status, image.target, &image.detail)).or_default().push(image);
        }
        for (&(status, target, detail), group) in groups.iter().take(LINE_LIMIT) {
            let (target, detail) =
                (target.unwrap_or_default(), detail.as_deref().unwrap_or_default());
            let kernels = group.iter().map(|it| it.kernels).sum();
            let what = match (status, group.iter().map(|it| it.failures.len()).sum()) {
                (ImageStatus::Ptx, 0) => format!("PTX for sm_{target}, all of which we translate"),
                (ImageStatus::Ptx, failed) => {
                    format!("PTX for sm_{target}; we cannot translate {}", count(failed, "kernel"))
                }
                (ImageStatus::Spare, _) => format!("{detail}, for which there is PTX too"),
                (ImageStatus::NoPtx, _) => format!("no PTX, only {detail}"),
                (ImageStatus::Refused, _) => detail.to_owned(),
                (ImageStatus::Damaged, _) => "cannot be read".to_owned(),
            };
            let with = if kernels > 0 {
                format!(" with {}", count(kernels, "kernel"))
            } else {
                String::new()
            };
            page.line(2, format!("{}{with}: {what}", count(group.len(), "image")));
        }
        page.rest(2, groups.len(), LINE_LIMIT, "kind");
    }
    page.rest(1, files.len(), LINE_LIMIT, "file");
}

fn failures(page: &mut Page, report: &Report) {
    let mut causes = BTreeMap::<_, Vec<&Failure>>::new();
    for failure in report.images.iter().flat_map(|image| &image.failures) {
        causes.entry(&failure.message).or_default().push(failure);
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, failures)| std::cmp::Reverse(failures.len()));
    if !causes.is_empty() {
        page.heading("Kernels that we cannot translate, by the first fault in each");
    }
    let total: usize = causes.iter().map(|(_, failures)| failures.len()).sum();
    let examples = if total <= LINE_LIMIT { total } else { EXAMPLE_LIMIT };
    for (message, failures) in causes.iter().take(LINE_LIMIT) {
        page.line(1, format!("{}: {message}", count(failures.len(), "kernel")));
        for Failure { kernel, line, text, .. } in failures.iter().take(examples) {
            let place = line.map(|line| format!(", line {line}: `{}`", shortened(text)));
            page.line(2, format!("{}{}", shortened(kernel), place.unwrap_or_default()));
        }
        page.rest(2, failures.len(), examples, "kernel");
    }
    page.rest(1, causes.len(), LINE_LIMIT, "cause");
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(WIDTH * 3 / 4) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
