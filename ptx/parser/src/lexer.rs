//! Tokens, and a cursor over them with one token of look-ahead.

use logos::{FilterResult, Lexer, Logos};

use crate::{Result, Span, SyntaxError, limits};

/// The longest token that a message repeats, in characters.
const SHOWN_LIMIT: usize = 40;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
// 0x1a ends a file for some old tools of Windows.
#[logos(skip r"[ \t\r\n\x0b\x0c\x1a]+")]
pub(crate) enum Token {
    #[regex(r"[a-zA-Z][a-zA-Z0-9_$]*|[_$%][a-zA-Z0-9_$]+")]
    Name,
    /// A directive, modifier, type or member, with its dot.
    #[regex(r"\.[a-zA-Z0-9_$]+(::[a-zA-Z0-9_]+)*")]
    Dotted,
    #[regex(r"[0-9][0-9a-zA-Z]*")]
    Number,
    #[regex(r"[0-9]+\.[0-9]*([eE][+-]?[0-9]+)?|[0-9]+[eE][+-][0-9]+|\.[0-9]+[eE][+-][0-9]+")]
    Decimal,
    #[token("\"", string)]
    String,
    #[token("_")]
    Sink,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token("@")]
    At,
    #[token("=")]
    Assign,
    #[token("?")]
    Question,
    #[token("!")]
    Bang,
    #[token("~")]
    Tilde,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("%")]
    Percent,
    #[token("<<")]
    ShiftLeft,
    #[token(">>")]
    ShiftRight,
    #[token("<")]
    Less,
    #[token("<=")]
    LessEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterEqual,
    #[token("==")]
    Equal,
    #[token("!=")]
    NotEqual,
    #[token("&")]
    Ampersand,
    #[token("^")]
    Caret,
    #[token("|")]
    Pipe,
    #[token("&&")]
    And,
    #[token("||")]
    Or,
    /// Text that is no token. Comments, line markers and legacy DWARF lines are skipped instead.
    #[token("//", rest_of_line)]
    #[regex(r"#[ \t]*(line|[0-9])", rest_of_line)]
    #[token("@@DWARF", rest_of_line)]
    #[token("/*", block_comment)]
    Invalid,
    /// The end of the text, which a C string's terminator also marks.
    #[token("\0")]
    End,
}

fn rest_of_line(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    let rest = lexer.remainder();
    lexer.bump(rest.find('\n').unwrap_or(rest.len()));
    FilterResult::Skip
}

fn block_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    let Some(length) = lexer.remainder().find("*/") else { return FilterResult::Error(()) };
    lexer.bump(length + 2);
    FilterResult::Skip
}

/// Takes a string up to its closing quote. Windows paths may end in a lone backslash, so a quote
/// counts as escaped only where another follows on the line.
fn string(lexer: &mut Lexer<Token>) -> bool {
    let (mut length, mut escaped) = (None, false);
    for (index, byte) in lexer.remainder().bytes().enumerate().take_while(|&(_, b)| b != b'\n') {
        if byte == b'"' {
            length = Some(index + 1);
            if !escaped {
                break;
            }
        }
        escaped = byte == b'\\' && !escaped;
    }
    length.inspect(|&length| lexer.bump(length)).is_some()
}

/// The parser's view of the text. What is done for every token is inlined by force, which folds
/// the tests of its kind into the caller's.
#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    lexer: Lexer<'a, Token>,
    current: Token,
    previous_end: u32,
    depth: u32,
    /// How many parts the current statement has.
    parts: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str, offset: u32) -> Result<Self> {
        if source.len() > limits::TEXT {
            let message = format!("the text has more than {} bytes", limits::TEXT);
            return Err(beyond_limit(Span::default(), message));
        }
        if !source.is_char_boundary(offset as usize) {
            return Err(error_at(Span::default(), "no item begins at this offset"));
        }
        let mut lexer = Token::lexer(source);
        lexer.bump(offset as usize);
        let mut tokens =
            Self { lexer, current: Token::Invalid, previous_end: offset, depth: 0, parts: 0 };
        tokens.advance();
        Ok(tokens)
    }

    pub fn peek(&self) -> Token {
        self.current
    }

    /// Whether the text ends here, or a comment or string begins that does not end. Each further
    /// one would be sought to the end again.
    pub fn is_stuck(&self) -> bool {
        self.current == Token::End
            || self.current == Token::Invalid && matches!(self.text(), "/*" | "\"")
    }

    /// The token after the current one, and its text.
    pub fn peek_second(&self) -> (Token, &'a str) {
        let mut lexer = self.lexer.clone();
        (read(&mut lexer), lexer.source().get(lexer.span()).unwrap_or_default())
    }

    #[inline(always)]
    pub fn text(&self) -> &'a str {
        match self.current {
            Token::End | Token::Invalid => {
                self.lexer.source().get(self.lexer.span()).unwrap_or_default()
            }
            _ => self.lexer.slice(),
        }
    }

    /// The current token without its dot, if it is a dotted one.
    #[inline(always)]
    pub fn dotted(&self) -> Option<&'a str> {
        (self.current == Token::Dotted).then(|| &self.text()[1..])
    }

    pub fn span(&self) -> Span {
        let range = self.lexer.span();
        Span { start: range.start as u32, end: range.end as u32 }
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: Span) -> Span {
        Span { start: start.start, end: self.previous_end.max(start.start) }
    }

    /// The text from `start` to the end of the last token taken.
    pub fn text_since(&self, start: Span) -> &'a str {
        self.lexer.source().get(self.since(start).range()).unwrap_or_default()
    }

    /// Passes over whatever follows the current token, up to and including `end`.
    pub fn skip_text_through(&mut self, end: &str) -> Result<()> {
        let length = self.lexer.remainder().find(end);
        let never_ends = || error_at(self.span(), format!("no `{end}` follows"));
        let length = length.ok_or_else(never_ends)?;
        self.lexer.bump(length + end.len());
        self.advance();
        Ok(())
    }

    /// Takes the current token and returns its text. The end of the text is never passed.
    #[inline(always)]
    pub fn advance(&mut self) -> &'a str {
        let text = self.text();
        self.skip();
        text
    }

    #[inline(always)]
    fn skip(&mut self) {
        if self.current != Token::End {
            self.previous_end = self.span().end;
            self.current = read(&mut self.lexer);
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.current == token;
        if found {
            self.skip();
        }
        found
    }

    pub fn eat_dotted(&mut self, word: &str) -> bool {
        self.dotted() == Some(word) && self.eat(Token::Dotted)
    }

    /// Takes any dotted token, and returns it without its dot.
    #[inline(always)]
    pub fn take_dotted(&mut self) -> Option<&'a str> {
        let word = self.dotted()?;
        self.skip();
        Some(word)
    }

    pub fn expect(&mut self, token: Token, what: &str) -> Result<&'a str> {
        if self.current == token { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// The error for finding the current token where `what` should be.
    #[cold]
    pub fn expected(&self, what: &str) -> Box<SyntaxError> {
        let shown: String = self.text().chars().take(SHOWN_LIMIT).collect();
        let (found, span) = match (self.current, shown.as_str()) {
            (Token::End, _) => {
                let end = self.previous_end;
                ("the end of the text".to_owned(), Span { start: end, end })
            }
            (Token::Invalid, "/*") => ("a comment that never ends".to_owned(), self.span()),
            (Token::Invalid, "\"") => ("a string that never ends".to_owned(), self.span()),
            _ => (format!("`{}`", shown.escape_debug()), self.span()),
        };
        error_at(span, format!("expected {what}, found {found}"))
    }

    /// Goes one level deeper. An error ends the parse, so only success needs [`Self::leave`].
    pub fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(self.beyond("nested more than", limits::NESTING.into(), "deep"));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    pub fn begin_statement(&mut self) {
        self.parts = 0;
    }

    /// Counts one more element that the statement's tree will hold.
    #[inline(always)]
    pub fn count_part(&mut self) -> Result<()> {
        self.parts += 1;
        if self.parts > limits::PARTS {
            return Err(self.beyond("a statement has more than", limits::PARTS.into(), "parts"));
        }
        Ok(())
    }

    /// The error for passing a limit at the current token.
    #[cold]
    pub fn beyond(&self, before: &str, limit: u64, after: &str) -> Box<SyntaxError> {
        beyond_limit(self.span(), format!("{before} {limit} {after}"))
    }
}

/// A bare run of the lexer, by which the benchmark measures the parser.
pub fn count_tokens(source: &str) -> usize {
    Token::lexer(source).count()
}

#[inline(always)]
fn read(lexer: &mut Lexer<Token>) -> Token {
    lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid))
}

#[cold]
pub(crate) fn error_at(span: Span, message: impl Into<String>) -> Box<SyntaxError> {
    Box::new(SyntaxError { message: message.into(), span, function: None, may_be_valid: false })
}

pub(crate) fn beyond_limit(span: Span, message: String) -> Box<SyntaxError> {
    Box::new(SyntaxError { message, span, function: None, may_be_valid: true })
}
