//! Function bodies: scopes, labels, instructions and their operands.

use crate::ast::{Instruction, LabelRange, Operand, Statement};
use crate::lexer::Token;
use crate::{Parser, Result, Span};

impl<'a> Parser<'a> {
    /// The statements after a function's `{`, and its `}`.
    pub(crate) fn body(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        let mut open_scopes = 0u32;
        loop {
            let start = self.tokens.span();
            match self.tokens.peek() {
                Token::Name => {
                    let name = self.tokens.advance();
                    statements.push(if self.tokens.eat(Token::Colon) {
                        self.labelled(name, start)?
                    } else {
                        self.instruction(None, name, start)?
                    });
                }
                Token::At => {
                    self.tokens.advance();
                    let negated = self.tokens.eat(Token::Bang);
                    let name = self.tokens.expect(Token::Name, "a predicate")?;
                    let guard = if negated { Operand::Not(name) } else { Operand::Name(name) };
                    let opcode = self.tokens.expect(Token::Name, "an instruction")?;
                    statements.push(self.instruction(Some(guard), opcode, start)?);
                }
                Token::OpenBrace => {
                    self.tokens.advance();
                    open_scopes += 1;
                    statements.push(Statement::OpenScope);
                }
                Token::CloseBrace => {
                    self.tokens.advance();
                    let Some(outer) = open_scopes.checked_sub(1) else { return Ok(statements) };
                    open_scopes = outer;
                    statements.push(Statement::CloseScope);
                }
                _ if self.tokens.eat(Token::Semicolon) || self.annotation()? => {}
                _ => {
                    let linkage = self.linkage();
                    if self.peek_space().is_none() {
                        return Err(self.tokens.expected("a statement or `}`"));
                    }
                    let variables = self.variables(start, linkage)?;
                    statements.extend(variables.into_iter().map(Box::new).map(Statement::Variable));
                }
            }
        }
    }

    /// What follows `name:`.
    fn labelled(&mut self, name: &'a str, span: Span) -> Result<Statement<'a>> {
        if self.tokens.eat_dotted("branchtargets") {
            let labels = self.list(Token::Semicolon, "`,` or `;`", |parser| {
                let name = parser.tokens.expect(Token::Name, "a label")?;
                Ok(LabelRange { name, count: parser.name_count()? })
            })?;
            return Ok(Statement::BranchTargets(name, labels));
        }
        if self.tokens.eat_dotted("calltargets") {
            self.names()?;
        } else if self.tokens.eat_dotted("callprototype") {
            self.parameters()?;
            self.tokens.expect(Token::Sink, "`_`")?;
            self.parameters()?;
            self.function_directives()?;
        } else {
            return Ok(Statement::Label(name, span));
        }
        self.tokens.expect(Token::Semicolon, "`;`")?;
        Ok(Statement::CallTargets(name))
    }

    fn instruction(
        &mut self,
        guard: Option<Operand<'a>>,
        opcode: &'a str,
        start: Span,
    ) -> Result<Statement<'a>> {
        let modifiers = std::iter::from_fn(|| self.tokens.take_dotted()).collect();
        let operands = self.list(Token::Semicolon, "`,` or `;`", |parser| {
            if opcode == "call" && parser.tokens.eat(Token::OpenParen) {
                return parser
                    .list(Token::CloseParen, "`,` or `)`", Self::operand)
                    .map(Operand::List);
            }
            let first = parser.operand()?;
            if parser.tokens.eat(Token::Pipe) {
                return Ok(Operand::Pair(Box::new([first, parser.operand()?])));
            }
            Ok(first)
        })?;
        let span = self.tokens.since(start);
        Ok(Statement::Instruction(Instruction { guard, opcode, modifiers, operands, span }))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        Ok(match self.tokens.peek() {
            Token::Name if self.at_symbol() => self.named_operand()?,
            Token::Sink => {
                self.tokens.advance();
                Operand::Sink
            }
            Token::OpenBrace => {
                self.tokens.advance();
                Operand::Vector(self.list(Token::CloseBrace, "`,` or `}`", Self::operand)?)
            }
            Token::OpenBracket => {
                self.tokens.advance();
                let parts = self.list(Token::CloseBracket, "`,` or `]`", Self::operand)?;
                self.tokens.eat_dotted("unified");
                Operand::Memory(parts)
            }
            sign @ (Token::Bang | Token::Minus) if self.symbol_follows() => {
                self.tokens.advance();
                match sign {
                    Token::Bang => Operand::Not(self.tokens.advance()),
                    _ => {
                        self.tokens.enter()?;
                        let operand = self.named_operand()?;
                        self.tokens.leave();
                        Operand::Negated(Box::new(operand))
                    }
                }
            }
            _ => Operand::Constant(self.expression()?),
        })
    }

    fn named_operand(&mut self) -> Result<Operand<'a>> {
        let name = self.tokens.advance();
        if let Some(member) = self.tokens.take_dotted() {
            return Ok(Operand::Member(name, member));
        }
        if self.tokens.eat(Token::OpenBracket) {
            self.tokens.enter()?;
            let index = self.operand()?;
            self.tokens.leave();
            self.tokens.expect(Token::CloseBracket, "`]`")?;
            return Ok(Operand::Element(name, Box::new(index)));
        }
        Ok(self.offset()?.map_or(Operand::Name(name), |offset| Operand::Offset(name, offset)))
    }
}
