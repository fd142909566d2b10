//! PTX text to a syntax tree.
//!
//! The grammar is that of the whole language, from ISA 3.0 on. It knows no opcode: an instruction
//! is a name, modifiers and operands, so text for a later GPU parses. Constant expressions are
//! evaluated here. No input panics, and nesting is bounded, so none overflows the stack.

#![forbid(unsafe_code)]

mod annotation;
pub mod ast;
mod constant;
mod declaration;
pub mod excerpt;
mod expression;
mod initializer;
mod item;
mod lexer;
pub mod limits;
mod origin;
mod spellings;
mod statement;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use ast::{Function, Header, Item, Operand, Statement};
use lexer::Tokens;
pub use lexer::count_tokens;
use spellings::Spellings;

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

/// Text that the grammar does not allow, or that is beyond one of the [`limits`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What was expected, and what stood there.
    pub message: String,
    /// The token at fault.
    pub span: Span,
    /// The function in which it lies.
    pub function: Option<String>,
    /// Whether the text may be valid all the same: it is beyond a limit, or of a newer PTX.
    pub may_be_valid: bool,
}

type Result<T> = std::result::Result<T, Box<SyntaxError>>;

/// Reads a module one item at a time, so that only one function's tree is in memory at once.
pub struct Parser<'a> {
    tokens: Tokens<'a>,
    /// Whether the module may use syntax that this grammar does not have.
    is_newer: bool,
    /// The functions that the last body declared.
    declared: VecDeque<Function<'a>>,
    /// Where an instruction's parts gather, so that each list is allocated once, at its size.
    modifiers: Vec<&'a str>,
    operands: Vec<Operand<'a>>,
    spellings: Spellings<'a>,
}

impl<'a> Parser<'a> {
    /// Starts at the top of a module, and reads its opening directives.
    pub fn open(source: &'a str) -> Result<(Header<'a>, Self)> {
        let start = if source.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let mut parser = Self::resume(source, start as u32)?;
        let header = parser.header()?;
        parser.is_newer = item::is_newer(&header);
        Ok((header, parser))
    }

    /// Starts at the `offset` where an earlier parse of the same source found an item.
    pub fn resume(source: &'a str, offset: u32) -> Result<Self> {
        let (declared, modifiers, operands, spellings) = Default::default();
        // Whatever that parse let pass must pass again.
        Ok(Self {
            tokens: Tokens::new(source, offset)?,
            is_newer: true,
            declared,
            modifiers,
            operands,
            spellings,
        })
    }

    /// The next item, or `None` at the end of the text.
    pub fn next_item(&mut self) -> Result<Option<Item<'a>>> {
        self.next_item_keeping(|_| true)
    }

    /// The same, but a function's body has only the statements that `keep` accepts. It sees each
    /// in turn, so that a body of any size can be read in little memory.
    pub fn next_item_keeping(
        &mut self,
        mut keep: impl FnMut(&Statement<'a>) -> bool,
    ) -> Result<Option<Item<'a>>> {
        self.item(&mut keep).map_err(|mut error| {
            error.may_be_valid |= self.is_newer;
            error
        })
    }
}

/// Says which statements of a body are wanted.
type Keep<'k, 'a> = &'k mut dyn FnMut(&Statement<'a>) -> bool;
