//! The one error type of the compiler: what went wrong, where, and whose fault it is.

#[cfg(test)]
mod tests;

use std::fmt;

pub use ptx_parser::excerpt::Excerpt;
pub(crate) use ptx_parser::excerpt::Lines;
use ptx_parser::{Span, SyntaxError, excerpt};

/// The longest piece of source that a message quotes, in characters.
const QUOTE_LIMIT: usize = 160;
/// The longest message, in bytes. One that repeats a name is as long as that.
const MESSAGE_LIMIT: usize = 2000;

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The text is not valid PTX.
    Malformed,
    /// The text may be valid, but we cannot translate it.
    Unsupported,
    /// A bug in this compiler.
    Internal,
    /// No failure: the kernel compiles, but may not do what it does on an NVIDIA GPU.
    Warning,
}

/// Why a module or a kernel cannot be compiled. It displays as one line. With `{:#}`, more lines
/// give its file and column, and show the source line.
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
    /// What the PTX text is called.
    pub file: Option<Box<str>>,
    /// Where in its line the fault lies.
    pub excerpt: Option<Box<Excerpt>>,
}

impl Diagnostic {
    /// A failure that has no place in the source.
    pub fn new(kind: DiagnosticKind, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MESSAGE_LIMIT {
            message = format!("{}...", &message[..message.floor_char_boundary(MESSAGE_LIMIT)]);
        }
        let (kernel, line, text, file, excerpt) = Default::default();
        Self { kind, kernel, line, text, message, file, excerpt }
    }

    /// Names the PTX text, unless it has a name.
    #[must_use]
    pub fn in_file(mut self, name: &str) -> Self {
        self.file.get_or_insert_with(|| name.into());
        self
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

    fn among(self, lines: &mut Lines<'_>, span: Span) -> Self {
        let text = quote(lines.source().get(span.range()).unwrap_or_default());
        let culprit = excerpt::culprit(lines.source(), span, &self.message);
        self.marking(lines, culprit, text)
    }

    fn marking(self, lines: &mut Lines<'_>, span: Span, text: String) -> Self {
        let (line, excerpt) = lines.place(span);
        Self { line: Some(line), text, excerpt: Some(Box::new(excerpt)), ..self }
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
            DiagnosticKind::Warning => "doubtful PTX",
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
        match (&self.excerpt, self.line) {
            (Some(excerpt), Some(line)) if f.alternate() => {
                excerpt.write(f, self.file.as_deref().unwrap_or("<PTX>"), line)
            }
            _ => Ok(()),
        }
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

    pub fn warning(message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Warning, ..Self::malformed(message) }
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
    let kind =
        if error.may_be_valid { DiagnosticKind::Unsupported } else { DiagnosticKind::Malformed };
    let (lead, tail) = excerpt::around(source, error.span.start as usize);
    let diagnostic = Diagnostic { kernel: error.function, ..Diagnostic::new(kind, error.message) };
    diagnostic.marking(&mut Lines::new(source), error.span, quote(&format!("{lead}{tail}")))
}
