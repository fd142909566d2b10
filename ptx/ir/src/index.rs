//! One pass over a module's text, which finds its interface and where each of its names is defined.
//!
//! Only what makes the whole module wrong fails here. A name that we cannot support is recorded
//! with its reason, and fails just the kernels that use it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ptx_parser::Parser;
use ptx_parser::ast::{self, Item, Linkage, StateSpace, Statement};

use crate::diagnostic::{self, Diagnostic, Fault, Result};
use crate::interface::{Interface, Kernel, Parameter, Pointer, TRAP_FLAG, Variable, VariableSpace};
use crate::layout::{Contents, Layout, NamedPointer};
use crate::limits::Gaps;
use crate::types::Type;

/// The most that a kernel's parameters may take, on any NVIDIA GPU.
const PARAMETER_LIMIT: u64 = 32764;

/// What a module-scope name stands for.
#[derive(Debug)]
pub(crate) enum Symbol {
    /// An index into the interface's kernels, and the offset of its text.
    Kernel(usize, u32),
    /// The offset of a `.func`'s text.
    Function(u32),
    Alias(String),
    /// An index into the interface's variables.
    Variable(usize, Layout),
    Shared {
        layout: Layout,
        dynamic: bool,
    },
    /// Declared, and so far not defined.
    External,
    /// Why no kernel can use it: the end of a sentence that begins with its name.
    Unsupported(&'static str),
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub interface: Interface,
    pub symbols: HashMap<String, Symbol>,
}

/// The module-scope name of a `.global` or `.const` variable that is declared inside a function.
pub(crate) fn hoisted_name(variable: &ast::Variable<'_>) -> String {
    format!("{}.{}", variable.name, variable.span.end)
}

impl Index {
    pub fn build(source: &str) -> std::result::Result<Self, Diagnostic> {
        let syntax = |error: Box<_>| diagnostic::syntax(source, *error);
        let (header, mut parser) = Parser::open(source).map_err(syntax)?;
        let mut builder = Builder::default();
        builder.header(&header).map_err(|fault| fault.at(header.span).quoting(source))?;
        while let Some(item) = parser.next_item_keeping(is_indexed).map_err(syntax)? {
            builder.item(&item).map_err(|fault| fault.quoting(source))?;
        }
        builder.finish().map_err(|fault| fault.quoting(source))
    }
}

/// Whether the index needs a statement. Nothing else of a body is kept, however large it is.
fn is_indexed(statement: &Statement<'_>) -> bool {
    match statement {
        Statement::Instruction(instruction) => matches!(instruction.opcode, "trap" | "brkpt"),
        Statement::Variable(it) => matches!(it.space, StateSpace::Global | StateSpace::Const),
        _ => false,
    }
}

/// An initialiser's pointer, which may name a variable further down.
struct PendingPointer<'a> {
    owner: usize,
    pointer: NamedPointer<'a>,
    span: ptx_parser::Span,
}

#[derive(Default)]
struct Builder<'a> {
    index: Index,
    pointers: Vec<PendingPointer<'a>>,
    traps: bool,
    gaps: Gaps,
}

impl<'a> Builder<'a> {
    fn header(&mut self, header: &ast::Header<'_>) -> Result<()> {
        let number = |word: &&str| {
            let number = word.strip_prefix("sm_").or_else(|| word.strip_prefix("compute_"))?;
            number.trim_end_matches(['a', 'f']).parse().ok()
        };
        let target = header.target.iter().find_map(number);
        self.index.interface.target =
            target.ok_or_else(|| Fault::malformed("the target names no architecture"))?;
        self.index.interface.version = header.version;
        match header.address_size {
            None | Some(64) => Ok(()),
            Some(32) => Err(Fault::unsupported("32-bit addresses are not supported")),
            Some(_) => Err(Fault::malformed("the address size must be 32 or 64")),
        }
    }

    fn item(&mut self, item: &Item<'a>) -> Result<()> {
        match item {
            Item::Variables(variables) => variables.iter().try_for_each(|variable| {
                self.variable(variable.name, variable).map_err(|fault| fault.at(variable.span))
            }),
            Item::Function(function) => {
                self.function(function).map_err(|fault| fault.at(function.span))
            }
            &Item::Alias { name, target } => self.define(name, Symbol::Alias(target.to_owned())),
        }
    }

    fn define(&mut self, name: &str, symbol: Symbol) -> Result<()> {
        match self.index.symbols.entry(name.to_owned()) {
            Entry::Vacant(entry) => drop(entry.insert(symbol)),
            Entry::Occupied(mut entry) => match (entry.get(), &symbol) {
                (Symbol::External, _) => drop(entry.insert(symbol)),
                (_, Symbol::External | Symbol::Shared { dynamic: true, .. }) => {}
                _ => return Err(Fault::malformed(format!("`{name}` is defined twice"))),
            },
        }
        Ok(())
    }

    fn function(&mut self, function: &ast::Function<'a>) -> Result<()> {
        let Some(body) = &function.body else {
            return self.define(function.name, Symbol::External);
        };
        for statement in body {
            match statement {
                Statement::Instruction(instruction) => {
                    self.traps |= matches!(instruction.opcode, "trap" | "brkpt");
                }
                Statement::Variable(variable)
                    if matches!(variable.space, StateSpace::Global | StateSpace::Const) =>
                {
                    self.variable(&hoisted_name(variable), variable)?;
                }
                _ => {}
            }
        }
        if !function.is_kernel {
            return self.define(function.name, Symbol::Function(function.span.start));
        }
        let number = self.index.interface.kernels.len();
        self.index.interface.kernels.push(kernel(function)?);
        self.define(function.name, Symbol::Kernel(number, function.span.start))
    }

    fn variable(&mut self, name: &str, variable: &ast::Variable<'a>) -> Result<()> {
        let is_extern = variable.linkage == Some(Linkage::Extern);
        let layout = Layout::of(variable)?;
        let symbol = match variable.space {
            _ if Type::from_name(variable.ty).is_none() || variable.space == StateSpace::Tex => {
                Symbol::Unsupported("is a texture, sampler or surface, which we do not support")
            }
            StateSpace::Shared => Symbol::Shared { layout, dynamic: is_extern },
            _ if is_extern => Symbol::External,
            StateSpace::Global => self.allocate(name, variable, VariableSpace::Global, layout)?,
            StateSpace::Const => self.allocate(name, variable, VariableSpace::Const, layout)?,
            _ => Symbol::Unsupported("is in a state space that we do not support at module scope"),
        };
        self.define(name, symbol)
    }

    fn allocate(
        &mut self,
        name: &str,
        variable: &ast::Variable<'a>,
        space: VariableSpace,
        layout: Layout,
    ) -> Result<Symbol> {
        let contents = Contents::of(variable, layout, &mut self.gaps)?;
        let (owner, span) = (self.index.interface.variables.len(), variable.span);
        let pending = |pointer| PendingPointer { owner, pointer, span };
        self.pointers.extend(contents.pointers.into_iter().map(pending));
        self.index.interface.variables.push(Variable {
            managed: variable.managed,
            initial: contents.bytes,
            ..zeroed(name, space, layout)
        });
        Ok(Symbol::Variable(owner, layout))
    }

    /// Resolves the pointers. A variable is unusable if it can reach one that stays unresolved.
    fn finish(self) -> Result<Index> {
        let Index { mut interface, mut symbols } = self.index;
        let mut pointed_from = vec![Vec::new(); interface.variables.len()];
        let mut unusable = Vec::new();
        for PendingPointer { owner, pointer, span } in self.pointers {
            match symbols.get(pointer.name) {
                Some(&Symbol::Variable(target, _)) if pointer.is_whole() => {
                    let NamedPointer { offset, addend, .. } = pointer;
                    interface.variables[owner].pointers.push(Pointer { offset, target, addend });
                    pointed_from[target].push(owner);
                }
                Some(_) => unusable.push(owner),
                None => {
                    return Err(
                        Fault::malformed(format!("`{}` is not declared", pointer.name)).at(span)
                    );
                }
            }
        }
        while let Some(owner) = unusable.pop() {
            let reason = "is initialised with the address of a function or of another module's \
                          variable, which we do not support";
            symbols.insert(interface.variables[owner].name.clone(), Symbol::Unsupported(reason));
            unusable.append(&mut pointed_from[owner]);
        }
        if self.traps {
            let layout = Layout::scalar(Type::U32);
            symbols.insert(TRAP_FLAG.into(), Symbol::Variable(interface.variables.len(), layout));
            interface.variables.push(zeroed(TRAP_FLAG, VariableSpace::Global, layout));
        }
        Ok(Index { interface, symbols })
    }
}

fn zeroed(name: &str, space: VariableSpace, Layout { size, align, .. }: Layout) -> Variable {
    let (initial, pointers) = Default::default();
    Variable { name: name.to_owned(), space, size, align, managed: false, initial, pointers }
}

fn kernel(function: &ast::Function<'_>) -> Result<Kernel> {
    let mut kernel = Kernel { name: function.name.to_owned(), ..Kernel::default() };
    for parameter in &function.parameters {
        let Layout { size, align, .. } = Layout::of(parameter)?;
        let offset = u64::from(kernel.parameter_bytes).next_multiple_of(align);
        if parameter.space != StateSpace::Param {
            return Err(
                Fault::malformed("a kernel's parameter must be `.param`").at(parameter.span)
            );
        }
        if offset + size > PARAMETER_LIMIT {
            let message = format!("the parameters take more than {PARAMETER_LIMIT} bytes");
            return Err(Fault::malformed(message).at(parameter.span));
        }
        kernel.parameters.push(Parameter { offset: offset as u32, size: size as u32 });
        kernel.parameter_bytes = (offset + size) as u32;
    }
    for directive in &function.directives {
        match directive.name {
            "maxntid" => kernel.max_threads = Some(block_shape(directive)?),
            "reqntid" => kernel.required_threads = Some(block_shape(directive)?),
            _ => {}
        }
    }
    Ok(kernel)
}

fn block_shape(directive: &ast::Directive<'_>) -> Result<[u32; 3]> {
    let values = &directive.values;
    if !(1..=3).contains(&values.len()) || values.iter().any(|size| !(1..=0xffff).contains(size)) {
        return Err(Fault::malformed("expected one to three block dimensions").at(directive.span));
    }
    Ok(std::array::from_fn(|axis| values.get(axis).map_or(1, |&size| size as u32)))
}
