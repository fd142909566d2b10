//! Syntax trees to IR: one kernel, then each function that it can reach.
//!
//! The result has valid ids, and operands that fit their signatures except for the wider and
//! narrower registers that PTX allows in `ld`, `st` and `cvt`.

mod arithmetic;
mod body;
mod control;
mod convert;
mod matrix;
mod memory;
mod modifiers;
mod opcodes;
mod operands;
mod scopes;
mod special;
mod video;
mod warp;

use std::collections::HashMap;

use ptx_parser::Parser;
use ptx_parser::ast::{self, Item};

use crate::diagnostic::{Fault, Result};
use crate::index::{Index, Symbol};
use crate::interface::VariableSpace;
use crate::layout::Layout;
use crate::op::{Control, Op, Space};
use crate::program::{Function, FunctionId, Program, Static, StaticId};

/// Decodes the kernel of this name.
pub(crate) fn program(source: &str, index: &Index, name: &str) -> Result<Program> {
    let Some(&Symbol::Kernel(number, offset)) = index.symbols.get(name) else {
        return Err(Fault::malformed("the module defines no such kernel"));
    };
    let mut globals = Globals::new(index, offset);
    let mut functions = Vec::new();
    while let Some(&offset) = globals.offsets.get(functions.len()) {
        functions.push(body::function(&mut globals, &reparse(source, offset)?)?);
    }
    for caller in &functions {
        check_calls(caller, |id| Some(&functions[id.0]))?;
    }
    let kernel = index.interface.kernels[number].clone();
    Ok(Program { kernel, functions, statics: globals.statics, flushes_f32: false })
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
    let mut globals = Globals::new(index, offset);
    let function = body::function(&mut globals, &reparse(source, offset)?)?;
    Ok(Alone { function, offsets: globals.offsets, statics: globals.statics })
}

/// Checks that each call lends enough memory for each of its callee's parameters.
pub(crate) fn check_calls<'f>(
    caller: &Function,
    function: impl Fn(FunctionId) -> Option<&'f Function>,
) -> Result<()> {
    for instruction in &caller.body {
        let Op::Control(Control::Call(callee, lent)) = &instruction.op else { continue };
        let Some(callee) = function(*callee) else { continue };
        let mut pairs = lent.iter().map(|id| caller.slots[id.0]).zip(&callee.slots);
        if lent.len() != callee.parameter_count
            || pairs.any(|(actual, formal)| actual.layout.size < formal.layout.size)
        {
            let message = format!("the call does not fit the parameters of `{}`", callee.name);
            return Err(Fault::malformed(message).at(instruction.span));
        }
    }
    Ok(())
}

/// The module-scope things that the kernel has used so far.
struct Globals<'m> {
    index: &'m Index,
    /// Where each function's text begins, by id.
    offsets: Vec<u32>,
    function_ids: HashMap<u32, FunctionId>,
    statics: Vec<Static>,
    static_ids: HashMap<String, StaticId>,
}

impl<'m> Globals<'m> {
    fn new(index: &'m Index, first: u32) -> Self {
        let (function_ids, statics, static_ids) = Default::default();
        Self { index, offsets: vec![first], function_ids, statics, static_ids }
    }

    /// The definition of `name`, or why it cannot be used.
    fn symbol(&self, name: &str) -> Result<&'m Symbol> {
        match self.index.symbols.get(name) {
            None => Err(Fault::malformed(format!("`{name}` is not declared"))),
            Some(Symbol::External) => Err(Fault::unsupported(match name {
                "vprintf" => "device `printf` is not supported".to_owned(),
                "__assertfail" => "device `assert` is not supported".to_owned(),
                "malloc" | "free" => format!("device `{name}` is not supported"),
                _ => format!("`{name}` is defined in another module, and linking is not supported"),
            })),
            Some(Symbol::Unsupported(why)) => Err(Fault::unsupported(format!("`{name}` {why}"))),
            Some(symbol) => Ok(symbol),
        }
    }

    /// The function of this name, which is queued for decoding when it is first asked for.
    fn function(&mut self, name: &str) -> Result<FunctionId> {
        let symbol = match self.symbol(name)? {
            Symbol::Alias(target) => self.symbol(target)?,
            symbol => symbol,
        };
        let &Symbol::Function(offset) = symbol else {
            return Err(Fault::malformed(format!("`{name}` is not a `.func`")));
        };
        Ok(*self.function_ids.entry(offset).or_insert_with(|| {
            self.offsets.push(offset);
            FunctionId(self.offsets.len() - 1)
        }))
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
            _ => Err(Fault::unsupported("taking the address of a function is not supported")),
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
