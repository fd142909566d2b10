//! Directives that do not change what the code computes: pragmas and debug information.

use crate::lexer::Token;
use crate::{Parser, Result};

/// A file's number, a line and a column.
pub(crate) type Position = [u64; 3];

impl<'a> Parser<'a> {
    /// Reads one directive that does not change what the code computes, if one stands here.
    pub(crate) fn annotation(&mut self) -> Result<bool> {
        let read: fn(&mut Self) -> Result<()> = match self.tokens.dotted() {
            Some("pragma") => Self::pragma,
            Some("file") => |parser| parser.file().map(drop),
            Some("loc" | "loc_intermediate") => |parser| parser.location().map(drop),
            Some("section") => Self::section,
            Some("metadata_section" | "nv_intermediate_source_section") => Self::skip_block,
            Some("target") => |parser| parser.names().map(drop),
            _ => return Ok(false),
        };
        self.tokens.advance();
        self.tokens.begin_statement();
        read(self).map(|()| true)
    }

    pub(crate) fn pragma(&mut self) -> Result<()> {
        self.list(Token::Semicolon, "`,` or `;`", |parser| {
            parser.tokens.expect(Token::String, "a string")
        })?;
        Ok(())
    }

    /// `1 "name", timestamp, size`. Clang may give a directory before the name. Returns the
    /// number, the directory and the name, without their quotes.
    pub(crate) fn file(&mut self) -> Result<(u64, Option<&'a str>, &'a str)> {
        let unquoted = |text: &'a str| &text[1..text.len() - 1];
        let number = self.integer_literal()?;
        let (mut folder, mut name) = (None, self.tokens.expect(Token::String, "a file name")?);
        if self.tokens.peek() == Token::String {
            (folder, name) = (Some(name), self.tokens.advance());
        }
        while self.tokens.eat(Token::Comma) {
            self.integer_literal()?;
        }
        Ok((number, folder.map(unquoted), unquoted(name)))
    }

    /// `1 20 3, function_name label+4, inlined_at 1 10 5`. Returns its own place and that at which
    /// it was inlined.
    pub(crate) fn location(&mut self) -> Result<(Position, Option<Position>)> {
        let (own, mut inlined_at) = (self.source_position()?, None);
        while self.tokens.eat(Token::Comma) {
            match self.tokens.text() {
                "function_name" => {
                    self.tokens.advance();
                    self.debug_value()?;
                }
                "inlined_at" => {
                    self.tokens.advance();
                    inlined_at = Some(self.source_position()?);
                }
                _ => return Err(self.tokens.expected("`function_name` or `inlined_at`")),
            }
        }
        Ok((own, inlined_at))
    }

    fn source_position(&mut self) -> Result<Position> {
        Ok([self.integer_literal()?, self.integer_literal()?, self.integer_literal()?])
    }

    /// Braces and all that they hold, which may be text in another language.
    pub(crate) fn skip_block(&mut self) -> Result<()> {
        self.tokens.expect(Token::OpenBrace, "`{`")?;
        let mut depth = 1_u32;
        while depth > 0 {
            match self.tokens.peek() {
                Token::OpenBrace => depth += 1,
                Token::CloseBrace => depth -= 1,
                Token::Dotted if self.tokens.text() == ".source_begin" => {
                    self.tokens.skip_text_through(".source_end")?;
                    continue;
                }
                _ if self.tokens.is_stuck() => return Err(self.tokens.expected("`}`")),
                _ => {}
            }
            self.tokens.advance();
        }
        Ok(())
    }

    /// `.debug_info { label: .b8 1, 2 .b32 .debug_abbrev .b64 end-begin }`
    fn section(&mut self) -> Result<()> {
        if !self.tokens.eat(Token::Name) {
            self.tokens.expect(Token::Dotted, "the section's name")?;
        }
        self.tokens.expect(Token::OpenBrace, "`{`")?;
        while !self.tokens.eat(Token::CloseBrace) {
            if self.tokens.eat(Token::Name) {
                self.tokens.expect(Token::Colon, "`:`")?;
                continue;
            }
            if !matches!(self.tokens.dotted(), Some("b8" | "b16" | "b32" | "b64")) {
                return Err(self.tokens.expected("debug data or `}`"));
            }
            self.tokens.advance();
            self.debug_value()?;
            while self.tokens.eat(Token::Comma) {
                self.debug_value()?;
            }
        }
        Ok(())
    }

    /// A sum of numbers, labels and section names.
    fn debug_value(&mut self) -> Result<()> {
        self.tokens.eat(Token::Minus);
        loop {
            if !matches!(self.tokens.peek(), Token::Number | Token::Name | Token::Dotted) {
                return Err(self.tokens.expected("a number or a label"));
            }
            self.tokens.advance();
            if !self.tokens.eat(Token::Plus) && !self.tokens.eat(Token::Minus) {
                return Ok(());
            }
        }
    }
}
