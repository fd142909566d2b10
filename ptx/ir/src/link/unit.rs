//! One input of a link: what it defines and declares, and where.

use std::collections::HashSet;

use ptx_parser::Parser;
use ptx_parser::ast::{Item, Linkage, StateSpace};

use super::words::{end_of_item, words};
use crate::diagnostic::{self, Diagnostic};
use crate::index;
use crate::layout::Layout;

/// How a name is shared. Of two definitions, the greater is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// Declared here, and defined elsewhere.
    Extern,
    /// The same, but it is dynamic shared memory if no unit defines it.
    Dynamic,
    Private,
    Weak,
    /// With its size.
    Common(u64),
    Visible,
}

#[derive(Debug)]
pub(super) struct Declaration {
    pub name: String,
    pub strength: Strength,
    pub kind: Kind,
    /// Where its text begins, and where its name is.
    pub start: usize,
    pub name_offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Kernel,
    Function,
    /// An alias, or a variable with a declaration to itself.
    Single,
    /// One of several variables in a declaration.
    Listed,
}

impl Declaration {
    pub fn is_public(&self) -> bool {
        self.strength > Strength::Private
    }

    pub fn extent(&self, text: &str) -> std::ops::Range<usize> {
        self.start
            ..end_of_item(text, self.start, matches!(self.kind, Kind::Kernel | Kind::Function))
    }
}

/// The PTX of one translation unit, whose syntax is right.
#[derive(Debug)]
pub struct Unit {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) version: (u32, u32),
    /// The number of its target, and the word.
    pub(super) target: (u32, String),
    pub(super) header_end: usize,
    /// Its definitions, and the declarations of what it does not define.
    pub(super) declarations: Vec<Declaration>,
}

impl Unit {
    /// Checks `text` as a module's. Messages call it `name`.
    pub fn parse(name: String, mut text: String) -> Result<Self, Diagnostic> {
        text.truncate(text.find('\0').unwrap_or(text.len()));
        let syntax = |error: Box<_>| diagnostic::syntax(&text, *error);
        let (header, mut parser) = Parser::open(&text).map_err(syntax)?;
        let (number, word) = index::target(&header).map_err(|fault| fault.quoting(&text))?;
        let (version, target, header_end) =
            (header.version, (number, word.into()), header.span.end as usize);
        let mut declarations = Vec::new();
        while let Some(item) = parser.next_item().map_err(syntax)? {
            declare(&text, &item, &mut declarations);
        }
        let defined = declarations.iter().filter(|it| it.strength > Strength::Dynamic);
        let defined: HashSet<_> = defined.map(|it| it.name.clone()).collect();
        declarations.retain(|it| it.strength > Strength::Dynamic || !defined.contains(&it.name));
        Ok(Self { name, text, version, target, header_end, declarations })
    }
}

fn declare(text: &str, item: &Item<'_>, declarations: &mut Vec<Declaration>) {
    let offset_of = |name: &str| name.as_ptr().addr() - text.as_ptr().addr();
    let declaration = |name: &str, strength, kind, start| Declaration {
        name: name.to_owned(),
        strength,
        kind,
        start,
        name_offset: offset_of(name),
    };
    let strength = |linkage, size| match linkage {
        None => Strength::Private,
        Some(Linkage::Extern) => Strength::Extern,
        Some(Linkage::Weak) => Strength::Weak,
        Some(Linkage::Common) => Strength::Common(size),
        Some(Linkage::Visible) => Strength::Visible,
    };
    match item {
        Item::Function(function) => {
            let kind = if function.is_kernel { Kind::Kernel } else { Kind::Function };
            let strength =
                function.body.as_ref().map_or(Strength::Extern, |_| strength(function.linkage, 0));
            declarations.push(declaration(
                function.name,
                strength,
                kind,
                function.span.start as usize,
            ));
        }
        Item::Variables(variables) => declarations.extend(variables.iter().map(|variable| {
            let size = Layout::of(variable).map_or(0, |layout| layout.size);
            let strength = match strength(variable.linkage, size) {
                Strength::Extern if variable.space == StateSpace::Shared => Strength::Dynamic,
                strength => strength,
            };
            let kind = if variables.len() == 1 { Kind::Single } else { Kind::Listed };
            declaration(variable.name, strength, kind, variable.span.start as usize)
        })),
        // It is shared as the declaration before it says.
        Item::Alias { name, .. } => {
            let declared = declarations.iter().rfind(|it| it.name == *name);
            let strength = match declared.and_then(|it| words(text, it.start..text.len()).next()) {
                Some((_, ".visible")) => Strength::Visible,
                Some((_, ".weak")) => Strength::Weak,
                _ => Strength::Private,
            };
            let start = text[..offset_of(name)].rfind(".alias").unwrap_or_default();
            declarations.push(declaration(name, strength, Kind::Single, start));
        }
    }
}
