//! The place of a diagnostic in the text, and the source line that shows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Span;
use crate::origin::Origins;

/// The most characters of a line that are shown before the marker, and from its start on.
const LEAD_LIMIT: usize = 80;
const TAIL_LIMIT: usize = 120;
const TAB: &str = "    ";
const CUT: &str = "...";

/// Where in its line a fault lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// In characters, counted from 1.
    pub column: u32,
    /// The line, or its part around the fault, fit to print.
    pub source_line: String,
    /// The characters of `source_line` that are at fault.
    pub marked: std::ops::Range<usize>,
    /// Where the line came from, by `#line` and `.loc`, such as `compiled from add.cu:12:5`.
    pub origins: Vec<String>,
}

impl Excerpt {
    /// The lines that follow a diagnostic's first.
    pub fn write(&self, f: &mut fmt::Formatter<'_>, file: &str, line: u32) -> fmt::Result {
        let margin = " ".repeat(line.to_string().len());
        let (lead, marker) = (" ".repeat(self.marked.start), "^".repeat(self.marked.len().max(1)));
        write!(f, "\n{margin}--> {}:{line}:{}", printable(file), self.column)?;
        write!(f, "\n{line} | {}\n{margin} | {lead}{marker}", self.source_line)?;
        self.origins.iter().try_for_each(|origin| write!(f, "\n{margin} = {origin}"))
    }
}

/// Finds lines and columns by counting from the last place asked for, so that places in order cost
/// one pass, however long the lines.
pub struct Lines<'s> {
    source: &'s str,
    offset: usize,
    line: u32,
    column: u32,
    origins: Option<Origins<'s>>,
}

impl<'s> Lines<'s> {
    /// Starts at the top.
    pub fn new(source: &'s str) -> Self {
        Self { source, offset: 0, line: 1, column: 1, origins: None }
    }

    /// The text.
    pub fn source(&self) -> &'s str {
        self.source
    }

    /// The line on which `span` begins, and the excerpt that marks it.
    pub fn place(&mut self, span: Span) -> (u32, Excerpt) {
        let source = self.source;
        let start = source.floor_char_boundary(span.start as usize);
        self.move_to(start);
        let (lead, tail) = around(source, start);
        let (marked, rest) = tail.split_at(tail.floor_char_boundary(span.range().len()));
        let is_cut = |next: Option<char>| if next.is_some_and(is_on_line) { CUT } else { "" };
        let before = is_cut(source[..start - lead.len()].chars().next_back());
        let after = is_cut(source[start + tail.len()..].chars().next());
        let (lead, marked) = (format!("{before}{}", printable(lead)), printable(marked));
        let first = lead.chars().count();
        let origins = self.origins.get_or_insert_with(|| Origins::new(source));
        let taken = origins.of_line(self.line).map(|origin| ("taken from", origin));
        let compiled = ["compiled from", "inlined at"].into_iter().zip(origins.of(start as u32));
        let origins = taken.into_iter().chain(compiled);
        let excerpt = Excerpt {
            column: self.column,
            source_line: format!("{lead}{marked}{}{after}", printable(rest)),
            marked: first..first + marked.chars().count(),
            origins: origins.map(|(how, origin)| printable(&format!("{how} {origin}"))).collect(),
        };
        (self.line, excerpt)
    }

    fn move_to(&mut self, offset: usize) {
        let between = &self.source[offset.min(self.offset)..offset.max(self.offset)];
        let ends = between.bytes().filter(|&byte| byte == b'\n').count() as u32;
        let width = |text: &str| text.chars().count() as u32;
        let forwards = offset >= self.offset;
        self.line = if forwards { self.line + ends } else { self.line - ends };
        self.column = match (ends, forwards) {
            (0, true) => self.column + width(between),
            (0, false) => self.column - width(between),
            _ => 1 + width(self.source[..offset].rsplit('\n').next().unwrap_or_default()),
        };
        self.offset = offset;
    }
}

fn is_on_line(c: char) -> bool {
    !matches!(c, '\n' | '\r' | '\0')
}

/// What is near `offset` on its line: before it, and from it on.
pub fn around(source: &str, offset: usize) -> (&str, &str) {
    let (before, after) = source.split_at_checked(offset).unwrap_or_default();
    let length = |chars: &mut dyn Iterator<Item = char>, limit| -> usize {
        chars.take_while(|&c| is_on_line(c)).take(limit).map(char::len_utf8).sum()
    };
    let lead = length(&mut before.chars().rev(), LEAD_LIMIT);
    (&before[before.len() - lead..], &after[..length(&mut after.chars(), TAIL_LIMIT)])
}

/// Text that cannot move a terminal's cursor.
fn printable(text: &str) -> String {
    text.replace('\t', TAB).replace(char::is_control, "\u{fffd}")
}

/// The last word that `message` has in backticks and that stands in the first line of `span`; else
/// all of `span`.
pub fn culprit(source: &str, span: Span, message: &str) -> Span {
    let (_, tail) = around(source, span.start as usize);
    let text = &tail[..tail.floor_char_boundary(span.range().len())];
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%');
    let find = |word: &str| {
        let is_whole = |&at: &usize| {
            let runs_on = text[..at].ends_with(|c| is_in_name(c) || c == '.');
            (word.starts_with('.') || !runs_on) && !text[at + word.len()..].starts_with(is_in_name)
        };
        let start = span.start + text.match_indices(word).map(|it| it.0).find(is_whole)? as u32;
        Some(Span { start, end: start + word.len() as u32 })
    };
    let words = message.split('`').skip(1).step_by(2).filter(|word| !word.is_empty());
    words.filter_map(find).last().unwrap_or(span)
}
