//! Declarations of variables, registers and parameters, with their initialisers.

use crate::ast::{Linkage, StateSpace, Variable};
use crate::lexer::{Token, beyond_limit, error_at};
use crate::{Parser, Result, Span, limits};

const TYPES: &[&str] = &[
    "pred",
    "b8",
    "b16",
    "b32",
    "b64",
    "b128",
    "u8",
    "u16",
    "u32",
    "u64",
    "s8",
    "s16",
    "s32",
    "s64",
    "f16",
    "f16x2",
    "bf16",
    "bf16x2",
    "f32",
    "f64",
    "texref",
    "samplerref",
    "surfref",
];

impl<'a> Parser<'a> {
    pub(crate) fn linkage(&mut self) -> Option<Linkage> {
        let linkage = match self.tokens.dotted()? {
            "extern" => Linkage::Extern,
            "visible" => Linkage::Visible,
            "weak" => Linkage::Weak,
            "common" => Linkage::Common,
            _ => return None,
        };
        self.tokens.advance();
        Some(linkage)
    }

    /// The state space that the current token names.
    pub(crate) fn peek_space(&self) -> Option<StateSpace> {
        Some(match self.tokens.dotted()? {
            "reg" => StateSpace::Reg,
            "sreg" => StateSpace::Sreg,
            "const" => StateSpace::Const,
            "global" => StateSpace::Global,
            "local" => StateSpace::Local,
            "param" | "param::entry" | "param::func" => StateSpace::Param,
            "shared" | "shared::cta" => StateSpace::Shared,
            "tex" => StateSpace::Tex,
            _ => return None,
        })
    }

    /// Whether a variable's declaration begins here, after any linking directive.
    pub(crate) fn at_variable(&self) -> bool {
        self.peek_space().is_some() || matches!(self.tokens.dotted(), Some("align" | "attribute"))
    }

    /// A declaration of one or more names, with its semicolon.
    pub(crate) fn variables(
        &mut self,
        start: Span,
        linkage: Option<Linkage>,
    ) -> Result<Vec<Variable<'a>>> {
        let qualifiers = self.qualifiers(start, linkage)?;
        let mut variables = Vec::with_capacity(1);
        loop {
            self.tokens.count_part()?;
            let mut variable = self.declarator(qualifiers.clone())?;
            if self.tokens.eat(Token::Assign) {
                variable.initializer = Some(self.initializer()?);
            }
            variables.push(variable);
            if !self.tokens.eat(Token::Comma) {
                self.tokens.expect(Token::Semicolon, "`;`")?;
                return Ok(variables);
            }
        }
    }

    /// A parameter list in parentheses, if one stands here.
    pub(crate) fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        if !self.tokens.eat(Token::OpenParen) {
            return Ok(Vec::new());
        }
        self.list(Token::CloseParen, "`,` or `)`", |parser| {
            let qualifiers = parser.qualifiers(parser.tokens.span(), None)?;
            parser.declarator(qualifiers)
        })
    }

    /// Elements with commas between them, up to and including `close`.
    pub(crate) fn list<T>(
        &mut self,
        close: Token,
        expected: &str,
        mut element: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.tokens.enter()?;
        // Most lists are addresses, with one element.
        let mut elements = Vec::with_capacity(usize::from(self.tokens.peek() != close));
        while !self.tokens.eat(close) {
            if !elements.is_empty() {
                self.tokens.expect(Token::Comma, expected)?;
            }
            self.tokens.count_part()?;
            elements.push(element(self)?);
        }
        self.tokens.leave();
        Ok(elements)
    }

    /// The list after `.attribute`. Returns whether it has `.managed`.
    pub(crate) fn attributes(&mut self) -> Result<bool> {
        self.tokens.expect(Token::OpenParen, "`(`")?;
        let names = self.list(Token::CloseParen, "`,` or `)`", |parser| {
            let name = parser.tokens.expect(Token::Dotted, "an attribute")?;
            if parser.tokens.eat(Token::OpenParen) {
                parser.list(Token::CloseParen, "`,` or `)`", Self::integer_literal)?;
            }
            Ok(name)
        })?;
        Ok(names.contains(&".managed"))
    }

    /// The `<N>` after a name, if one stands here.
    pub(crate) fn name_count(&mut self) -> Result<Option<u64>> {
        if !self.tokens.eat(Token::Less) {
            return Ok(None);
        }
        let (span, count) = (self.tokens.span(), self.integer_literal()?);
        if count > limits::REGISTERS {
            let message = format!("a range has more than {} names", limits::REGISTERS);
            return Err(beyond_limit(span, message));
        }
        self.tokens.expect(Token::Greater, "`>`")?;
        Ok(Some(count))
    }

    /// Everything before the first name, as a variable that has no name yet.
    fn qualifiers(&mut self, span: Span, linkage: Option<Linkage>) -> Result<Variable<'a>> {
        let (mut space, mut align, mut managed, mut lanes, mut ty) = (None, None, false, 1, None);
        let mut describes_pointee = false;
        while let Some(word) = self.tokens.dotted() {
            let word_span = self.tokens.span();
            let named_space = self.peek_space();
            if space.is_none() && !self.at_variable() {
                break;
            }
            self.tokens.advance();
            match word {
                "align" => {
                    let bytes = self.integer_literal()?;
                    if !bytes.is_power_of_two() {
                        return Err(error_at(word_span, "an alignment must be a power of two"));
                    }
                    if !describes_pointee {
                        align = Some(bytes);
                    }
                }
                "attribute" => managed |= self.attributes()?,
                "ptr" => describes_pointee = true,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "v8" => lanes = 8,
                _ if space.is_none() => {
                    space = named_space;
                    // A constant bank, from before the banks were joined.
                    if word == "const" && self.tokens.eat(Token::OpenBracket) {
                        self.integer_literal()?;
                        self.tokens.expect(Token::CloseBracket, "`]`")?;
                    }
                }
                _ if describes_pointee && named_space.is_some() => {}
                _ if ty.is_none() && TYPES.contains(&word) => ty = Some(word),
                _ => return Err(error_at(word_span, "expected a type or a name")),
            }
        }
        Ok(Variable {
            name: "",
            linkage,
            space: space.ok_or_else(|| self.tokens.expected("a state space"))?,
            align,
            managed,
            lanes,
            ty: ty.ok_or_else(|| self.tokens.expected("a type"))?,
            count: None,
            dimensions: Vec::new(),
            initializer: None,
            span,
        })
    }

    /// Completes `variable` with a name and its dimensions.
    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        // The parameters of a call prototype are named `_`.
        if !matches!(self.tokens.peek(), Token::Name | Token::Sink) {
            return Err(self.tokens.expected("a name"));
        }
        variable.name = self.tokens.advance();
        variable.count = self.name_count()?;
        while self.tokens.eat(Token::OpenBracket) {
            if variable.dimensions.len() == limits::DIMENSIONS {
                let limit = limits::DIMENSIONS as u64;
                return Err(self.tokens.beyond("an array has more than", limit, "dimensions"));
            }
            let is_open = self.tokens.peek() == Token::CloseBracket;
            variable.dimensions.push(if is_open { None } else { Some(self.integer_expression()?) });
            self.tokens.expect(Token::CloseBracket, "`]`")?;
        }
        variable.span = self.tokens.since(variable.span);
        Ok(variable)
    }
}
