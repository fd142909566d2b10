//! Where a piece of PTX came from, by its `.loc` and `.file` directives and its `#line` markers.
//!
//! The tree leaves those out, because only a diagnostic wants them. They are looked for afterwards,
//! in text that need not parse.

use std::collections::HashMap;
use std::fmt;

use crate::Parser;
use crate::annotation::Position;
use crate::lexer::Token;

/// The most text that one `.file` directive is taken to have.
const FILE_DIRECTIVE_LIMIT: usize = 1024;

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The file's name, as the PTX writes it.
    pub file: String,
    /// Counted from 1.
    pub line: u64,
    /// Counted from 1; 0 if it is not known.
    pub column: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column > 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

/// The source files of one module.
pub struct Origins<'a> {
    source: &'a str,
    files: HashMap<u64, String>,
    /// For each `#line`, the line that follows it and what it says of that one.
    markers: Vec<(u32, Origin)>,
}

impl<'a> Origins<'a> {
    /// Finds the `.file` directives, which may stand anywhere, without reading the rest.
    pub fn new(source: &'a str) -> Self {
        let after = |at: usize, word: &str| {
            let rest = &source[at + word.len()..];
            Parser::resume(&rest[..rest.floor_char_boundary(FILE_DIRECTIVE_LIMIT)], 0).ok()
        };
        let file = |(at, word)| {
            let (number, folder, name) = after(at, word)?.file().ok()?;
            Some(match folder.filter(|it| !it.is_empty() && !name.starts_with('/')) {
                Some(folder) => (number, format!("{folder}/{name}")),
                None => (number, name.to_owned()),
            })
        };
        let (mut counted, mut next_line) = (0, 2);
        let marker = |(at, word): (usize, &str)| {
            next_line += source[counted..=at].matches('\n').count() as u32;
            counted = at + 1;
            let (line, _, name) = after(at, word)?.file().ok()?;
            Some((next_line, Origin { file: name.to_owned(), line, column: 0 }))
        };
        let markers = source.match_indices("\n#line").filter_map(marker).collect();
        Self { source, files: source.match_indices(".file").filter_map(file).collect(), markers }
    }

    /// What the last `#line N "name"` makes of a line of the text.
    pub fn of_line(&self, line: u32) -> Option<Origin> {
        let (first, origin) =
            self.markers[..self.markers.partition_point(|it| it.0 <= line)].last()?;
        Some(Origin { line: origin.line.saturating_add((line - first).into()), ..origin.clone() })
    }

    /// The origin of the statement at `offset`, then the place at which that was inlined. It takes
    /// time in proportion to the statement's function.
    pub fn of(&self, offset: u32) -> Vec<Origin> {
        let location = if self.files.is_empty() { None } else { self.location(offset as usize) };
        let origin = |[file, line, column]: Position| {
            let file = self.files.get(&file).filter(|_| line > 0)?.clone();
            Some(Origin { file, line, column })
        };
        location
            .into_iter()
            .flat_map(|(own, at)| [Some(own), at])
            .flatten()
            .map_while(origin)
            .collect()
    }

    /// The last `.loc` between the start of the enclosing function and `offset`.
    fn location(&self, offset: usize) -> Option<(Position, Option<Position>)> {
        let before = self.source.get(..offset)?;
        let begins_function = |&at: &usize| {
            let rest = &self.source[at..];
            let rest = rest.strip_prefix(".entry").or_else(|| rest.strip_prefix(".func"));
            rest.is_some_and(|rest| rest.starts_with([' ', '\t', '\r', '\n', '(']))
        };
        let start = before.rmatch_indices('.').map(|(at, _)| at).find(begins_function)?;
        let mut parser = Parser::resume(before, start as u32).ok()?;
        let (mut depth, mut last) = (0_u32, None);
        while !parser.tokens.is_stuck() {
            if parser.tokens.eat_dotted("loc") {
                last = Some(parser.location().ok()?);
                continue;
            }
            match parser.tokens.peek() {
                Token::OpenBrace => depth += 1,
                Token::CloseBrace => depth = depth.checked_sub(1).filter(|&depth| depth > 0)?,
                _ => {}
            }
            parser.tokens.advance();
        }
        last
    }
}
