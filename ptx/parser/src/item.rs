//! Module scope: the header, and functions.

use crate::ast::{Directive, Function, Header, Item, Linkage, Statement};
use crate::lexer::Token;
use crate::{Keep, Parser, Result, Span};

/// The newest version of PTX whose syntax is all here, for targets up to sm_86 and for later ones.
const NEWEST_VERSIONS: [(u32, u32); 2] = [(9, 5), (9, 0)];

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
    "minperctamemory",
    "metadata_domain",
    "language",
];

/// Whether a module may use syntax that this grammar does not have.
pub(crate) fn is_newer(header: &Header<'_>) -> bool {
    let number = |word: &&str| word.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok();
    let is_later = header.target.iter().filter_map(number).any(|number| number > 86);
    header.version > NEWEST_VERSIONS[usize::from(is_later)]
}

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
        let mut target = self.names()?;
        while self.tokens.eat_dotted("target") {
            target.append(&mut self.names()?);
        }
        let has_size = self.tokens.eat_dotted("address_size");
        let address_size = if has_size { Some(self.integer_literal()?) } else { None };
        Ok(Header { version, target, address_size, span: self.tokens.since(start) })
    }

    pub(crate) fn item(&mut self, keep: Keep<'_, 'a>) -> Result<Option<Item<'a>>> {
        if let Some(function) = self.declared.pop_front() {
            return Ok(Some(Item::Function(function)));
        }
        while self.tokens.eat(Token::Semicolon) || self.annotation()? {}
        self.tokens.begin_statement();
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
            Some("entry" | "func") => Item::Function(self.function(start, linkage, Some(keep))?),
            _ if self.at_variable() => Item::Variables(self.variables(start, linkage)?),
            _ => return Err(self.tokens.expected("a function or a variable")),
        }))
    }

    /// One or more names, with commas between them.
    pub(crate) fn names(&mut self) -> Result<Vec<&'a str>> {
        let mut names = Vec::new();
        while names.is_empty() || self.tokens.eat(Token::Comma) {
            self.tokens.count_part()?;
            names.push(self.tokens.expect(Token::Name, "a name")?);
        }
        Ok(names)
    }

    /// A function, which may have a body only if there is a `keep` for its statements.
    pub(crate) fn function(
        &mut self,
        start: Span,
        linkage: Option<Linkage>,
        keep: Option<Keep<'_, 'a>>,
    ) -> Result<Function<'a>> {
        let is_kernel = self.tokens.advance() == ".entry";
        if self.tokens.eat_dotted("attribute") {
            self.attributes()?;
        }
        let returns = if is_kernel { Vec::new() } else { self.parameters()? };
        let name = self.tokens.expect(Token::Name, "the function's name")?;
        let span = self.tokens.since(start);
        let rest = || -> Result<_> {
            let (parameters, directives) = (self.parameters()?, self.function_directives()?);
            Ok((parameters, directives, self.definition(linkage == Some(Linkage::Extern), keep)?))
        };
        let (parameters, directives, body) = rest().map_err(|mut error| {
            error.function = Some(name.to_owned());
            error
        })?;
        Ok(Function { name, linkage, is_kernel, returns, parameters, directives, body, span })
    }

    /// What follows a function's directives: its body, or the end of its declaration.
    fn definition(
        &mut self,
        may_end: bool,
        keep: Option<Keep<'_, 'a>>,
    ) -> Result<Option<Vec<Statement<'a>>>> {
        // A declaration may omit its semicolon, before another directive. At the end of the text
        // only an external one `may_end` so, as anything else has been cut short.
        if self.tokens.eat(Token::Semicolon)
            || self.at_item()
            || may_end && self.tokens.peek() == Token::End
        {
            return Ok(None);
        }
        let Some(keep) = keep else { return Err(self.tokens.expected("`;`")) };
        let before = self.tokens.clone();
        let error = match self
            .tokens
            .expect(Token::OpenBrace, "`{` or `;`")
            .and_then(|_| self.body(keep))
        {
            Ok(body) => return Ok(Some(body)),
            Err(error) if !self.is_newer || error.may_be_valid => return Err(error),
            Err(error) => error,
        };
        self.tokens = before;
        self.declared.clear();
        while !matches!(self.tokens.peek(), Token::OpenBrace | Token::Semicolon)
            && !self.tokens.is_stuck()
        {
            self.tokens.advance();
        }
        if self.tokens.eat(Token::Semicolon) {
            return Ok(None);
        }
        let unknown = Statement::Unknown(error.span);
        self.skip_block().map_err(|_| error)?;
        Ok(Some(Some(unknown).into_iter().filter(|it| keep(it)).collect()))
    }

    /// Whether a directive that may begin something at module scope stands here.
    fn at_item(&self) -> bool {
        const WORDS: &[&str] = &[
            "entry",
            "func",
            "extern",
            "visible",
            "weak",
            "common",
            "alias",
            "file",
            "section",
            "metadata_section",
            "nv_intermediate_source_section",
        ];
        self.at_variable() || self.tokens.dotted().is_some_and(|word| WORDS.contains(&word))
    }

    pub(crate) fn function_directives(&mut self) -> Result<Vec<Directive<'a>>> {
        let mut directives = Vec::new();
        loop {
            let start = self.tokens.span();
            match self.tokens.dotted() {
                Some("pragma") => {
                    self.tokens.advance();
                    self.pragma()?;
                }
                Some(name) if FUNCTION_DIRECTIVES.contains(&name) => {
                    self.tokens.advance();
                    self.tokens.count_part()?;
                    let values = self.directive_values()?;
                    directives.push(Directive { name, values, span: self.tokens.since(start) });
                }
                _ => return Ok(directives),
            }
        }
    }

    /// The integers after a directive, with commas between them. `.language` may have strings too.
    fn directive_values(&mut self) -> Result<Vec<u64>> {
        let mut values = Vec::new();
        let mut more = matches!(self.tokens.peek(), Token::Number | Token::Name | Token::String);
        while more {
            self.tokens.count_part()?;
            if !self.tokens.eat(Token::String) {
                values.push(self.integer_literal()?);
            }
            more = self.tokens.eat(Token::Comma);
        }
        Ok(values)
    }
}
