//! Initial values. A list may have many millions of elements, each smaller as text than as a tree,
//! so the tree keeps the text and reads it again when asked.

use crate::ast::{Constant, Initializer};
use crate::lexer::{Token, error_at};
use crate::{Parser, Result, Span};

/// The elements between a pair of braces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct List<'a> {
    /// From the first element to the closing brace. It has parsed once.
    text: &'a str,
    length: usize,
}

impl<'a> List<'a> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The elements, in order.
    pub fn iter(&self) -> Elements<'a> {
        Elements { parser: Parser::resume(self.text, 0).ok(), left: self.length }
    }
}

impl<'a> IntoIterator for &List<'a> {
    type Item = Initializer<'a>;
    type IntoIter = Elements<'a>;

    fn into_iter(self) -> Elements<'a> {
        self.iter()
    }
}

/// An iterator over a [`List`].
pub struct Elements<'a> {
    parser: Option<Parser<'a>>,
    left: usize,
}

impl<'a> Iterator for Elements<'a> {
    type Item = Initializer<'a>;

    fn next(&mut self) -> Option<Initializer<'a>> {
        self.left = self.left.checked_sub(1)?;
        let parser = self.parser.as_mut()?;
        parser.tokens.eat(Token::Comma);
        parser.initializer().ok()
    }
}

impl<'a> Parser<'a> {
    pub(crate) fn initializer(&mut self) -> Result<Initializer<'a>> {
        match self.tokens.peek() {
            Token::OpenBrace => self.initial_list().map(Initializer::List),
            Token::Name if self.tokens.peek_second().0 == Token::Assign => {
                let field = self.tokens.advance();
                self.tokens.advance();
                Ok(Initializer::Field(field, Box::new(self.initial_value()?)))
            }
            Token::Number => {
                let (span, first) = (self.tokens.span(), self.number()?);
                if self.tokens.eat(Token::OpenParen) {
                    return self.masked_value(first, span);
                }
                self.rest_of_expression(first).map(Initializer::Constant)
            }
            _ => self.initial_value(),
        }
    }

    fn initial_list(&mut self) -> Result<List<'a>> {
        self.tokens.advance();
        self.tokens.enter()?;
        let (start, mut length) = (self.tokens.span(), 0);
        while !self.tokens.eat(Token::CloseBrace) {
            if length > 0 && !self.tokens.eat(Token::Comma) {
                return Err(self.tokens.expected("`,` or `}`"));
            }
            self.initializer()?;
            length += 1;
        }
        self.tokens.leave();
        Ok(List { text: self.tokens.text_since(start), length })
    }

    /// What follows the `(` in `0xFF00(value)`: one byte of a number or an address.
    fn masked_value(&mut self, mask: Constant, span: Span) -> Result<Initializer<'a>> {
        let index = (0..8u8).find(|index| mask.integer() == Some(0xff << (8 * index)));
        let index = index.ok_or_else(|| error_at(span, "a mask must select one byte"))?;
        let value = if self.at_symbol() {
            self.initial_address(Some(index))?
        } else {
            let byte = self.integer_expression()? >> (8 * index) & 0xff;
            Initializer::Constant(Constant::Unsigned(byte))
        };
        self.tokens.expect(Token::CloseParen, "`)`")?;
        Ok(value)
    }

    fn initial_value(&mut self) -> Result<Initializer<'a>> {
        if self.at_symbol() {
            return self.initial_address(None);
        }
        Ok(Initializer::Constant(self.expression()?))
    }

    fn initial_address(&mut self, byte: Option<u8>) -> Result<Initializer<'a>> {
        let mut name = self.tokens.advance();
        if name == "generic" && self.tokens.eat(Token::OpenParen) {
            name = self.tokens.expect(Token::Name, "a variable")?;
            self.tokens.expect(Token::CloseParen, "`)`")?;
        }
        Ok(Initializer::Address { name, offset: self.offset()?.unwrap_or(0), byte })
    }
}
