//! The one error type of the compiler: what went wrong, where, and whose fault it is.

use std::fmt;

use ptx_parser::{Span, SyntaxError};

/// The longest piece of source that a message quotes, in characters.
const QUOTE_LIMIT: usize = 160;

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The text is not valid PTX.
    Malformed,
    /// The text may be valid, but we cannot translate it.
    Unsupported,
    /// A bug in this compiler.
    Internal,
}

/// Why a module or a kernel cannot be compiled. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whose fault it is.
    pub kind: DiagnosticKind,
    /// The kernel being compiled, or the function being parsed.
    pub kernel: Option<String>,
    /// The line in the PTX text, counted from 1.
    pub line: Option<u32>,
    /// The text at fault, on one line and without control characters. May be empty.
    pub text: String,
    /// What is wrong with it.
    pub message: String,
}

impl Diagnostic {
    /// A failure that has no place in the source.
    pub fn new(kind: DiagnosticKind, message: impl Into<String>) -> Self {
        Self { kind, kernel: None, line: None, text: String::new(), message: message.into() }
    }

    /// Names the kernel that failed.
    #[must_use]
    pub fn in_kernel(mut self, name: &str) -> Self {
        self.kernel = Some(name.to_owned());
        self
    }

    /// Gives the line on which `span` begins, and quotes its text.
    #[must_use]
    pub fn at(self, source: &str, span: Span) -> Self {
        self.among(&mut Lines::new(source), span)
    }

    fn among(mut self, lines: &mut Lines<'_>, span: Span) -> Self {
        self.line = Some(lines.number_at(span.start as usize));
        self.text = quote(lines.source.get(span.range()).unwrap_or_default());
        self
    }
}

/// Numbers lines by counting from the last place asked for, so that places in order cost one pass.
pub(crate) struct Lines<'s> {
    source: &'s str,
    offset: usize,
    number: u32,
}

impl<'s> Lines<'s> {
    pub fn new(source: &'s str) -> Self {
        Self { source, offset: 0, number: 1 }
    }

    fn number_at(&mut self, offset: usize) -> u32 {
        let between = self.source.get(offset.min(self.offset)..offset.max(self.offset));
        let ends = between.unwrap_or_default().bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.number = if offset < self.offset { self.number - ends } else { self.number + ends };
        self.offset = offset;
        self.number
    }
}

/// Makes source text fit to print: single spaces, no control characters, a bounded length.
fn quote(text: &str) -> String {
    let spaced = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut printable =
        spaced.map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    let mut quoted: String = printable.by_ref().take(QUOTE_LIMIT).collect();
    if printable.next().is_some() {
        quoted.push_str("...");
    }
    quoted
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            DiagnosticKind::Malformed => "malformed PTX",
            DiagnosticKind::Unsupported => "unsupported PTX",
            DiagnosticKind::Internal => "internal compiler error",
        })?;
        if let Some(kernel) = &self.kernel {
            write!(f, " in kernel {kernel}")?;
        }
        if let Some(line) = self.line {
            write!(f, " at line {line}")?;
        }
        write!(f, ": {}", self.message)?;
        if !self.text.is_empty() {
            write!(f, ": `{}`", self.text)?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// A diagnostic in the making, in code that does not have the source text at hand.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    kind: DiagnosticKind,
    message: String,
    span: Option<Span>,
}

impl Fault {
    pub fn malformed(message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Malformed, message: message.into(), span: None }
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Unsupported, ..Self::malformed(message) }
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Internal, ..Self::malformed(message) }
    }

    /// An opcode reached the decoder of another family.
    pub fn misrouted() -> Self {
        Self::internal("the opcode was given to the wrong decoder")
    }

    /// Places the fault, unless it already has a place.
    pub fn at(mut self, span: Span) -> Self {
        self.span.get_or_insert(span);
        self
    }

    pub fn quoting(self, source: &str) -> Diagnostic {
        self.among(&mut Lines::new(source))
    }

    pub fn among(self, lines: &mut Lines<'_>) -> Diagnostic {
        let diagnostic = Diagnostic::new(self.kind, self.message);
        match self.span {
            Some(span) => diagnostic.among(lines, span),
            None => diagnostic,
        }
    }
}

/// Reports a syntax error, quoting the part of its line that lies around it.
pub(crate) fn syntax(source: &str, error: SyntaxError) -> Diagnostic {
    let (before, after) = source.split_at_checked(error.span.start as usize).unwrap_or_default();
    let on_line = |c: &char| !matches!(c, '\n' | '\0');
    let lead = before.chars().rev().take_while(on_line).take(QUOTE_LIMIT / 2);
    let tail = after.chars().take_while(on_line).take(QUOTE_LIMIT);
    let start = before.len() - lead.map(char::len_utf8).sum::<usize>();
    let end = before.len() + tail.map(char::len_utf8).sum::<usize>();
    let span = Span { start: start as u32, end: end as u32 };
    let diagnostic = Diagnostic::new(DiagnosticKind::Malformed, error.message).at(source, span);
    Diagnostic { kernel: error.function, ..diagnostic }
}
