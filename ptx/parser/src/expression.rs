//! Constant expressions, which are evaluated as they are read.

use crate::ast::Constant;
use crate::lexer::{Token, error_at};
use crate::{Parser, Result, constant};

/// The one predefined constant, and its value in every version of PTX.
const WARP_SZ: (&str, i64) = ("WARP_SZ", 32);

impl Parser<'_> {
    /// Whether the current token is a name that stands for something other than a constant.
    pub(crate) fn at_symbol(&self) -> bool {
        self.tokens.peek() == Token::Name && self.tokens.text() != WARP_SZ.0
    }

    /// The same of the token after the current one.
    pub(crate) fn symbol_follows(&self) -> bool {
        matches!(self.tokens.peek_second(), (Token::Name, name) if name != WARP_SZ.0)
    }

    pub(crate) fn expression(&mut self) -> Result<Constant> {
        let condition = self.binary(0)?;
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
        let is_number = self.tokens.peek() == Token::Number;
        let value = constant::literal(self.tokens.text()).filter(|_| is_number);
        let value = value.and_then(Constant::integer);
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

    /// An expression whose operators all bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Result<Constant> {
        let mut left = self.unary()?;
        while let Some(level) = constant::precedence(self.tokens.peek()).filter(|&l| l > floor) {
            let (operator, span) = (self.tokens.peek(), self.tokens.span());
            self.tokens.advance();
            self.tokens.enter()?;
            let right = self.binary(level)?;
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
            Token::Number | Token::Decimal | Token::Dotted => {
                let value = constant::literal(self.tokens.text());
                let value = value.ok_or_else(|| self.tokens.expected("a number"))?;
                self.tokens.advance();
                value
            }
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
