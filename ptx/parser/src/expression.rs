//! Constant expressions, which are evaluated as they are read.

use crate::ast::Constant;
use crate::lexer::{Token, error_at};
use crate::{Parser, Result, constant};

/// The one predefined constant, and its value in every version of PTX.
const WARP_SZ: (&str, i64) = ("WARP_SZ", 32);

impl Parser<'_> {
    /// Whether the current token is a name that stands for something other than a constant.
    #[inline(always)]
    pub(crate) fn at_symbol(&self) -> bool {
        self.tokens.peek() == Token::Name && self.tokens.text() != WARP_SZ.0
    }

    /// The same of the token after the current one.
    pub(crate) fn symbol_follows(&self) -> bool {
        matches!(self.tokens.peek_second(), (Token::Name, name) if name != WARP_SZ.0)
    }

    pub(crate) fn expression(&mut self) -> Result<Constant> {
        let first =
            if self.tokens.peek() == Token::Number { self.number()? } else { self.unary()? };
        self.rest_of_expression(first)
    }

    /// The expression whose `first` operand has been read.
    #[inline(always)]
    pub(crate) fn rest_of_expression(&mut self, first: Constant) -> Result<Constant> {
        match self.tokens.peek() {
            Token::Comma | Token::Semicolon | Token::CloseBracket => Ok(first),
            _ => self.conditional(first),
        }
    }

    #[inline(always)]
    pub(crate) fn number(&mut self) -> Result<Constant> {
        let value = constant::literal(self.tokens.text());
        let value = value.ok_or_else(|| self.tokens.expected("a number"))?;
        self.tokens.advance();
        Ok(value)
    }

    fn conditional(&mut self, first: Constant) -> Result<Constant> {
        let condition = self.binary(first, 0)?;
        if !self.tokens.eat(Token::Question) {
            return Ok(condition);
        }
        self.tokens.enter()?;
        let if_true = self.expression()?;
        self.tokens.expect(Token::Colon, "`:`")?;
        let if_false = self.expression()?;
        self.tokens.leave();
        Ok(if condition.to_f64() != 0.0 { if_true } else { if_false })
    }

    pub(crate) fn integer_expression(&mut self) -> Result<u64> {
        let span = self.tokens.span();
        self.expression()?.integer().ok_or_else(|| error_at(span, "expected an integer"))
    }

    /// One integer literal, where an operator after it belongs to something else.
    pub(crate) fn integer_literal(&mut self) -> Result<u64> {
        let value = match (self.tokens.peek(), self.tokens.text()) {
            (Token::Number, text) => constant::literal(text).and_then(Constant::integer),
            (Token::Name, name) if name == WARP_SZ.0 => Some(WARP_SZ.1 as u64),
            _ => None,
        };
        let value = value.ok_or_else(|| self.tokens.expected("an integer"))?;
        self.tokens.advance();
        Ok(value)
    }

    /// The `+4` or `-4` that may follow a name.
    pub(crate) fn offset(&mut self) -> Result<Option<i64>> {
        if !matches!(self.tokens.peek(), Token::Plus | Token::Minus) {
            return Ok(None);
        }
        Ok(Some(self.integer_expression()? as i64))
    }

    /// Applies to `left` the operators that follow and bind more tightly than `floor`.
    fn binary(&mut self, mut left: Constant, floor: u8) -> Result<Constant> {
        while let Some(level) = constant::precedence(self.tokens.peek()).filter(|&l| l > floor) {
            let (operator, span) = (self.tokens.peek(), self.tokens.span());
            self.tokens.advance();
            self.tokens.enter()?;
            let right = self.unary()?;
            let right = self.binary(right, level)?;
            self.tokens.leave();
            left = constant::binary(operator, left, right).map_err(|why| error_at(span, why))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        let (token, span) = (self.tokens.peek(), self.tokens.span());
        self.tokens.enter()?;
        let value = match token {
            Token::Plus | Token::Minus | Token::Bang | Token::Tilde => {
                self.tokens.advance();
                constant::unary(token, self.unary()?).map_err(|why| error_at(span, why))?
            }
            Token::OpenParen => self.cast_or_group()?,
            Token::Name if !self.at_symbol() => {
                self.tokens.advance();
                Constant::Signed(WARP_SZ.1)
            }
            // `.5` has the shape of a dotted word.
            Token::Number | Token::Decimal | Token::Dotted => self.number()?,
            _ => return Err(self.tokens.expected("a value")),
        };
        self.tokens.leave();
        Ok(value)
    }

    fn cast_or_group(&mut self) -> Result<Constant> {
        self.tokens.advance();
        let signed = self.tokens.eat_dotted("s64");
        if !signed && !self.tokens.eat_dotted("u64") {
            let value = self.expression()?;
            self.tokens.expect(Token::CloseParen, "`)`")?;
            return Ok(value);
        }
        self.tokens.expect(Token::CloseParen, "`)`")?;
        let span = self.tokens.span();
        let bits = self.unary()?.integer().ok_or_else(|| error_at(span, "expected an integer"))?;
        Ok(if signed { Constant::Signed(bits as i64) } else { Constant::Unsigned(bits) })
    }
}
