//! Module scope: the header, functions, and the directives that carry debug information.

use crate::ast::{Directive, Function, Header, Item, Linkage};
use crate::lexer::Token;
use crate::{Parser, Result, Span};

/// The directives that may stand between a function's parameters and its body.
const FUNCTION_DIRECTIVES: &[&str] = &[
    "maxnreg",
    "maxntid",
    "reqntid",
    "minnctapersm",
    "maxnctapersm",
    "noreturn",
    "abi_preserve",
    "abi_preserve_control",
    "reqnctapercluster",
    "explicitcluster",
    "maxclusterrank",
    "blocksareclusters",
    "local_maxnreg",
];

impl<'a> Parser<'a> {
    pub(crate) fn header(&mut self) -> Result<Header<'a>> {
        if !self.tokens.eat_dotted("version") {
            return Err(self.tokens.expected("`.version`"));
        }
        let version = self.tokens.text().split_once('.');
        let version = version.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let version = version.ok_or_else(|| self.tokens.expected("a version such as 8.1"))?;
        self.tokens.advance();
        let start = self.tokens.span();
        if !self.tokens.eat_dotted("target") {
            return Err(self.tokens.expected("`.target`"));
        }
        let target = self.names()?;
        let has_size = self.tokens.eat_dotted("address_size");
        let address_size = if has_size { Some(self.integer_literal()?) } else { None };
        Ok(Header { version, target, address_size, span: self.tokens.since(start) })
    }

    pub(crate) fn item(&mut self) -> Result<Option<Item<'a>>> {
        while self.tokens.eat(Token::Semicolon) || self.annotation()? {}
        if self.tokens.peek() == Token::End {
            return Ok(None);
        }
        if self.tokens.eat_dotted("alias") {
            let name = self.tokens.expect(Token::Name, "a name")?;
            self.tokens.expect(Token::Comma, "`,`")?;
            let target = self.tokens.expect(Token::Name, "a function")?;
            self.tokens.expect(Token::Semicolon, "`;`")?;
            return Ok(Some(Item::Alias { name, target }));
        }
        let start = self.tokens.span();
        let linkage = self.linkage();
        Ok(Some(match self.tokens.dotted() {
            Some("entry" | "func") => Item::Function(self.function(start, linkage)?),
            _ if self.peek_space().is_some() => Item::Variables(self.variables(start, linkage)?),
            _ => return Err(self.tokens.expected("a function or a variable")),
        }))
    }

    /// One or more names, with commas between them.
    pub(crate) fn names(&mut self) -> Result<Vec<&'a str>> {
        let mut names = vec![self.tokens.expect(Token::Name, "a name")?];
        while self.tokens.eat(Token::Comma) {
            names.push(self.tokens.expect(Token::Name, "a name")?);
        }
        Ok(names)
    }

    fn function(&mut self, start: Span, linkage: Option<Linkage>) -> Result<Function<'a>> {
        let is_kernel = self.tokens.advance() == ".entry";
        if self.tokens.eat_dotted("attribute") {
            self.attributes()?;
        }
        let returns = if is_kernel { Vec::new() } else { self.parameters()? };
        let name = self.tokens.expect(Token::Name, "the function's name")?;
        let span = self.tokens.since(start);
        let mut rest = || -> Result<_> {
            let (parameters, directives) = (self.parameters()?, self.function_directives()?);
            let body = if self.tokens.eat(Token::OpenBrace) {
                Some(self.body()?)
            } else {
                // A declaration may omit its semicolon, but then another directive must follow.
                if self.tokens.peek() != Token::Dotted {
                    self.tokens.expect(Token::Semicolon, "`{` or `;`")?;
                }
                None
            };
            Ok((parameters, directives, body))
        };
        let (parameters, directives, body) = rest().map_err(|mut error| {
            error.function = Some(name.to_owned());
            error
        })?;
        Ok(Function { name, linkage, is_kernel, returns, parameters, directives, body, span })
    }

    pub(crate) fn function_directives(&mut self) -> Result<Vec<Directive<'a>>> {
        let mut directives = Vec::new();
        loop {
            let start = self.tokens.span();
            match self.tokens.dotted() {
                Some("pragma") => drop(self.annotation()?),
                Some(name) if FUNCTION_DIRECTIVES.contains(&name) => {
                    self.tokens.advance();
                    let has_values = self.tokens.peek() == Token::Number;
                    let values = if has_values { self.integers()? } else { Vec::new() };
                    directives.push(Directive { name, values, span: self.tokens.since(start) });
                }
                _ => return Ok(directives),
            }
        }
    }

    /// One or more integers, with commas between them.
    fn integers(&mut self) -> Result<Vec<u64>> {
        let mut values = vec![self.integer_literal()?];
        while self.tokens.eat(Token::Comma) {
            values.push(self.integer_literal()?);
        }
        Ok(values)
    }

    /// Reads one directive that does not change what the code computes, if one stands here.
    pub(crate) fn annotation(&mut self) -> Result<bool> {
        let read: fn(&mut Self) -> Result<()> = match self.tokens.dotted() {
            Some("pragma") => Self::pragma,
            Some("file") => Self::file,
            Some("loc") => Self::location,
            Some("section") => Self::section,
            Some("target") => |parser| parser.names().map(drop),
            _ => return Ok(false),
        };
        self.tokens.advance();
        read(self).map(|()| true)
    }

    fn pragma(&mut self) -> Result<()> {
        self.list(Token::Semicolon, "`,` or `;`", |parser| {
            parser.tokens.expect(Token::String, "a string")
        })?;
        Ok(())
    }

    /// `1 "name", timestamp, size`. Clang may give a directory before the name.
    fn file(&mut self) -> Result<()> {
        self.integer_literal()?;
        self.tokens.expect(Token::String, "a file name")?;
        self.tokens.eat(Token::String);
        if self.tokens.eat(Token::Comma) {
            self.integers()?;
        }
        Ok(())
    }

    /// `1 20 3, function_name label+4, inlined_at 1 10 5`
    fn location(&mut self) -> Result<()> {
        self.source_position()?;
        while self.tokens.eat(Token::Comma) {
            match self.tokens.text() {
                "function_name" => {
                    self.tokens.advance();
                    self.debug_value()?;
                }
                "inlined_at" => {
                    self.tokens.advance();
                    self.source_position()?;
                }
                _ => return Err(self.tokens.expected("`function_name` or `inlined_at`")),
            }
        }
        Ok(())
    }

    fn source_position(&mut self) -> Result<()> {
        (0..3).try_for_each(|_| self.integer_literal().map(drop))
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
