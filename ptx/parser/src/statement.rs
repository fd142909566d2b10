//! Function bodies: scopes, labels, instructions and their operands.

use crate::ast::{Instruction, LabelRange, Operand, Statement};
use crate::lexer::Token;
use crate::{Keep, Parser, Result, Span, limits};

impl<'a> Parser<'a> {
    /// The statements after a function's `{`, and its `}`.
    pub(crate) fn body(&mut self, keep: Keep<'_, 'a>) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        let mut add = |statement| {
            if keep(&statement) {
                // Doubling would leave up to half of a huge body's memory unused.
                if statements.len() == statements.capacity() {
                    statements.reserve_exact(statements.len() / 4 + 64);
                }
                statements.push(statement);
            }
        };
        let mut open_scopes = 0u32;
        loop {
            let start = self.tokens.span();
            self.tokens.begin_statement();
            match self.tokens.peek() {
                Token::Name => {
                    let name = self.tokens.advance();
                    add(if self.tokens.eat(Token::Colon) {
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
                    add(self.instruction(Some(Box::new(guard)), opcode, start)?);
                }
                Token::OpenBrace => {
                    self.tokens.advance();
                    open_scopes += 1;
                    add(Statement::OpenScope);
                }
                Token::CloseBrace => {
                    self.tokens.advance();
                    let Some(outer) = open_scopes.checked_sub(1) else { return Ok(statements) };
                    open_scopes = outer;
                    add(Statement::CloseScope);
                }
                _ if self.tokens.eat(Token::Semicolon) || self.annotation()? => {}
                _ => {
                    let linkage = self.linkage();
                    if self.at_variable() {
                        let variables = self.variables(start, linkage)?.into_iter();
                        variables.map(Box::new).map(Statement::Variable).for_each(&mut add);
                    } else if self.tokens.dotted() == Some("func") {
                        if self.declared.len() == limits::PARTS as usize {
                            let limit = limits::PARTS.into();
                            return Err(self.tokens.beyond(
                                "a body declares more than",
                                limit,
                                "functions",
                            ));
                        }
                        let function = self.function(start, linkage, None)?;
                        self.declared.push_back(function);
                    } else {
                        return Err(self.tokens.expected("a statement or `}`"));
                    }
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
        guard: Option<Box<Operand<'a>>>,
        opcode: &'a str,
        start: Span,
    ) -> Result<Statement<'a>> {
        let first = self.tokens.span();
        self.modifiers.clear();
        while let Some(modifier) = self.tokens.take_dotted() {
            self.tokens.count_part()?;
            self.modifiers.push(modifier);
        }
        let modifiers = self.spellings.share(self.tokens.text_since(first), &self.modifiers);
        self.operands.clear();
        while !self.tokens.eat(Token::Semicolon) {
            if !self.operands.is_empty() && !self.tokens.eat(Token::Comma) {
                return Err(self.tokens.expected("`,` or `;`"));
            }
            self.tokens.count_part()?;
            let operand = if self.at_symbol() {
                let name = self.tokens.advance();
                // Most are a bare name.
                if matches!(self.tokens.peek(), Token::Comma | Token::Semicolon) {
                    self.operands.push(Operand::Name(name));
                    continue;
                }
                self.after_name(name)?
            } else if self.tokens.peek() == Token::OpenParen && opcode == "call" {
                self.tokens.advance();
                Operand::List(self.list(Token::CloseParen, "`,` or `)`", Self::operand)?)
            } else {
                self.operand()?
            };
            let operand = match self.tokens.eat(Token::Pipe) {
                true => Operand::Pair(Box::new([operand, self.operand()?])),
                false => operand,
            };
            self.operands.push(operand);
        }
        let mut operands = Vec::with_capacity(self.operands.len());
        operands.append(&mut self.operands);
        let (operands, span) = (operands.into(), self.tokens.since(start));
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
        self.after_name(name)
    }

    /// The operand that begins with `name`, which has been read.
    fn after_name(&mut self, name: &'a str) -> Result<Operand<'a>> {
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
