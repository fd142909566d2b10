//! Syntax trees to IR: one kernel, then each function that it can reach.
//!
//! The result has valid ids, and operands that fit their signatures except for the wider and
//! narrower registers that PTX allows in `ld`, `st` and `cvt`.

mod addresses;
mod arithmetic;
mod body;
mod call;
mod control;
mod convert;
mod hints;
mod later;
mod matrix;
mod memory;
mod modifiers;
mod opcodes;
mod operands;
mod scalar_video;
mod scopes;
mod special;
mod system;
mod texture;
mod threads;
mod video;
mod warp;

use std::collections::HashMap;

use ptx_parser::Parser;
use ptx_parser::ast::{self, Item};

use crate::diagnostic::{Fault, Result};
use crate::index::{Index, Symbol};
use crate::interface::VariableSpace;
use crate::layout::Layout;
use crate::op::Space;
use crate::program::{Function, FunctionId, Program, Static, StaticId};

/// Decodes the kernel of this name.
pub(crate) fn program(source: &str, index: &Index, name: &str) -> Result<Program> {
    let Some(&Symbol::Kernel(number, callable)) = index.symbols.get(name) else {
        return Err(Fault::malformed("the module defines no such kernel"));
    };
    let mut globals = Globals::new(source, index, index.callables[callable].offset);
    let mut functions = Vec::new();
    while let Some(&offset) = globals.offsets.get(functions.len()) {
        functions.push(body::function(&mut globals, &reparse(source, offset)?)?);
    }
    let kernel = index.interface.kernels[number].clone();
    let assumed = globals.statics.iter().filter_map(|it| index.warning_about(&it.name));
    let warnings = assumed.collect();
    Ok(Program { kernel, functions, statics: globals.statics, flushes_f32: false, warnings })
}

fn reparse(source: &str, offset: u32) -> Result<ast::Function<'_>> {
    match Parser::resume(source, offset).and_then(|mut parser| parser.next_item()) {
        Ok(Some(Item::Function(function))) => Ok(function),
        _ => Err(Fault::internal("a function that parsed once does not parse again")),
    }
}

/// One function, decoded without those that it calls.
pub(crate) struct Alone {
    pub function: Function,
    /// Where the text of each function begins, by id. The first is its own.
    pub offsets: Vec<u32>,
    pub statics: Vec<Static>,
}

/// Decodes the function or kernel whose text begins at `offset`.
pub(crate) fn alone(source: &str, index: &Index, offset: u32) -> Result<Alone> {
    let mut globals = Globals::new(source, index, offset);
    let function = body::function(&mut globals, &reparse(source, offset)?)?;
    Ok(Alone { function, offsets: globals.offsets, statics: globals.statics })
}

/// The module-scope things that the kernel has used so far.
struct Globals<'m> {
    source: &'m str,
    index: &'m Index,
    /// Where each function's text begins, by id.
    offsets: Vec<u32>,
    function_ids: HashMap<u32, FunctionId>,
    statics: Vec<Static>,
    static_ids: HashMap<String, StaticId>,
    /// Whether the kernel must run in clusters, which may have several blocks.
    has_clusters: bool,
}

impl<'m> Globals<'m> {
    fn new(source: &'m str, index: &'m Index, first: u32) -> Self {
        let (function_ids, statics, static_ids, has_clusters) = Default::default();
        Self {
            source,
            index,
            offsets: vec![first],
            function_ids,
            statics,
            static_ids,
            has_clusters,
        }
    }

    /// The definition of `name`, or why it cannot be used.
    fn symbol(&self, name: &str) -> Result<&'m Symbol> {
        match self.index.resolve(name) {
            None => Err(Fault::malformed(format!("`{name}` is not declared"))),
            Some(Symbol::External) => Err(crate::system::undefined(name)),
            Some(Symbol::Unsupported(why)) => Err(Fault::unsupported(format!("`{name}` {why}"))),
            Some(symbol) => Ok(symbol),
        }
    }

    /// The function whose text begins at `offset`. It is queued for decoding when first asked for.
    fn function(&mut self, offset: u32) -> FunctionId {
        *self.function_ids.entry(offset).or_insert_with(|| {
            self.offsets.push(offset);
            FunctionId(self.offsets.len() - 1)
        })
    }

    fn variable(&mut self, name: &str) -> Result<StaticId> {
        match *self.symbol(name)? {
            Symbol::Variable(number, layout) => {
                let space = match self.index.interface.variables[number].space {
                    VariableSpace::Global => Space::Global,
                    VariableSpace::Const => Space::Const,
                };
                Ok(self.intern(Static { name: name.to_owned(), space, layout, dynamic: false }))
            }
            Symbol::Shared { layout, dynamic } => Ok(self.shared(name, layout, dynamic)),
            _ => Err(Fault::malformed(format!("`{name}` is not a variable"))),
        }
    }

    /// All dynamic shared arrays begin at the same address, so they become one variable.
    fn shared(&mut self, name: &str, layout: Layout, dynamic: bool) -> StaticId {
        let name = if dynamic { ".dynamic" } else { name }.to_owned();
        let id = self.intern(Static { name, space: Space::Shared, layout, dynamic });
        let known = &mut self.statics[id.0].layout;
        known.align = known.align.max(layout.align);
        id
    }

    fn intern(&mut self, variable: Static) -> StaticId {
        *self.static_ids.entry(variable.name.clone()).or_insert_with(|| {
            self.statics.push(variable);
            StaticId(self.statics.len() - 1)
        })
    }
}
