//! PTX text to a syntax tree.
//!
//! The grammar is that of the whole language, from ISA 3.0 on. It knows no opcode: an instruction
//! is a name, modifiers and operands, so text for a later GPU parses. Constant expressions are
//! evaluated here. No input panics, and nesting is bounded, so none overflows the stack.

#![forbid(unsafe_code)]

pub mod ast;
mod constant;
mod declaration;
mod expression;
mod item;
mod lexer;
mod statement;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ast::{Header, Item};
use lexer::Tokens;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// The span as an index into the source.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Text that the grammar does not allow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What was expected, and what stood there.
    pub message: String,
    /// The token at fault.
    pub span: Span,
    /// The function in which it lies.
    pub function: Option<String>,
}

type Result<T> = std::result::Result<T, Box<SyntaxError>>;

/// Reads a module one item at a time, so that only one function's tree is in memory at once.
pub struct Parser<'a> {
    tokens: Tokens<'a>,
}

impl<'a> Parser<'a> {
    /// Starts at the top of a module, and reads its opening directives.
    pub fn open(source: &'a str) -> Result<(Header<'a>, Self)> {
        let start = if source.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let mut parser = Self::resume(source, start as u32)?;
        Ok((parser.header()?, parser))
    }

    /// Starts at the `offset` where an earlier parse of the same source found an item.
    pub fn resume(source: &'a str, offset: u32) -> Result<Self> {
        Ok(Self { tokens: Tokens::new(source, offset)? })
    }

    /// The next item, or `None` at the end of the text.
    pub fn next_item(&mut self) -> Result<Option<Item<'a>>> {
        self.item()
    }
}
