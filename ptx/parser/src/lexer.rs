//! Tokens, and a cursor over them with one token of look-ahead.

use logos::{FilterResult, Lexer, Logos};

use crate::{Result, Span, SyntaxError};

/// How deep brackets and operators may nest. It bounds the parser's recursion.
const NESTING_LIMIT: u32 = 48;

/// The longest token that a message repeats, in characters.
const SHOWN_LIMIT: usize = 40;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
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
    #[token("#line", rest_of_line)]
    #[regex("# +[0-9]", rest_of_line)]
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

/// The parser's view of the text.
pub(crate) struct Tokens<'a> {
    lexer: Lexer<'a, Token>,
    current: Token,
    previous_end: u32,
    depth: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str, offset: u32) -> Result<Self> {
        if u32::try_from(source.len()).is_err() {
            return Err(error_at(Span::default(), "the text is larger than 4 GiB"));
        }
        if !source.is_char_boundary(offset as usize) {
            return Err(error_at(Span::default(), "no item begins at this offset"));
        }
        let mut lexer = Token::lexer(source);
        lexer.bump(offset as usize);
        let mut tokens = Self { lexer, current: Token::Invalid, previous_end: offset, depth: 0 };
        tokens.advance();
        Ok(tokens)
    }

    pub fn peek(&self) -> Token {
        self.current
    }

    /// The token after the current one, and its text.
    pub fn peek_second(&self) -> (Token, &'a str) {
        let mut lexer = self.lexer.clone();
        (read(&mut lexer), lexer.source().get(lexer.span()).unwrap_or_default())
    }

    pub fn text(&self) -> &'a str {
        self.lexer.source().get(self.lexer.span()).unwrap_or_default()
    }

    /// The current token without its dot, if it is a dotted one.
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

    /// Takes the current token and returns its text. The end of the text is never passed.
    pub fn advance(&mut self) -> &'a str {
        let text = self.text();
        if self.current != Token::End {
            self.previous_end = self.span().end;
            self.current = read(&mut self.lexer);
        }
        text
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.current == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_dotted(&mut self, word: &str) -> bool {
        self.dotted() == Some(word) && self.eat(Token::Dotted)
    }

    /// Takes any dotted token, and returns it without its dot.
    pub fn take_dotted(&mut self) -> Option<&'a str> {
        let word = self.dotted()?;
        self.advance();
        Some(word)
    }

    pub fn expect(&mut self, token: Token, what: &str) -> Result<&'a str> {
        if self.current == token { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// The error for finding the current token where `what` should be.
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
        if self.depth > NESTING_LIMIT {
            return Err(error_at(self.span(), format!("nested more than {NESTING_LIMIT} deep")));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}

fn read(lexer: &mut Lexer<Token>) -> Token {
    lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid))
}

pub(crate) fn error_at(span: Span, message: impl Into<String>) -> Box<SyntaxError> {
    Box::new(SyntaxError { message: message.into(), span, function: None })
}
