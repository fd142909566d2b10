//! One pass over a module's text, which finds its interface and where each of its names is defined.
//!
//! Only what makes the whole module wrong fails here. A name that we cannot support is recorded
//! with its reason, and fails just the kernels that use it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use ptx_parser::ast::{self, Item, Linkage, StateSpace, Statement};
use ptx_parser::{Parser, Span};

use crate::callable::Callables;
use crate::diagnostic::{self, Diagnostic, Fault, Result};
use crate::interface::{Interface, Kernel, Parameter, Pointer, Variable, VariableSpace};
use crate::layout::{Contents, Layout, NamedPointer};
use crate::limits::Gaps;
use crate::reference;
use crate::system::{ASSERTION_FORMAT, Service};
use crate::texture::Reference;

/// The most that a kernel's parameters may take, on any NVIDIA GPU.
const PARAMETER_LIMIT: u64 = 32764;
/// The most variables that declarations such as `name<4>` may give in memory.
const NUMBERED_LIMIT: u64 = 1 << 16;

/// What a module-scope name stands for.
#[derive(Debug)]
pub(crate) enum Symbol {
    /// An index into the interface's kernels, and one into the callables.
    Kernel(usize, usize),
    /// An index into the callables.
    Function(usize),
    Alias(String),
    /// An index into the interface's variables.
    Variable(usize, Layout),
    /// The same of the variable for a texture, sampler or surface.
    Reference(usize, Reference),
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
    pub callables: Callables,
    /// The `.extern` variables that nothing defines. As in NVIDIA's assembler, they start as zeros.
    assumed: HashMap<String, Span>,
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
        builder.index.interface.target = target(&header).map_err(|fault| fault.quoting(source))?.0;
        builder.index.interface.version = header.version;
        while let Some(item) = parser.next_item_keeping(|it| builder.keeps(it)).map_err(syntax)? {
            builder.item(&item).map_err(|fault| fault.quoting(source))?;
        }
        builder.finish().map_err(|fault| fault.quoting(source))
    }

    /// What `name` stands for, or else what it is an alias of.
    pub fn resolve(&self, name: &str) -> Option<&Symbol> {
        match self.symbols.get(name)? {
            Symbol::Alias(target) => self.symbols.get(target),
            symbol => Some(symbol),
        }
    }

    /// What a kernel that uses the variable `name` should be told.
    pub fn warning_about(&self, name: &str) -> Option<Fault> {
        let span = *self.assumed.get(name)?;
        let message =
            format!("`{name}` is `.extern` and nothing defines it, so it starts as zeros");
        Some(Fault::warning(message).at(span))
    }

    /// The number of the function or kernel `name`.
    pub fn callable(&self, name: &str) -> Option<usize> {
        match *self.resolve(name)? {
            Symbol::Function(number) | Symbol::Kernel(_, number) => Some(number),
            _ => None,
        }
    }

    /// The numbers of the functions that a pointer may point to.
    pub fn pointed_to(&self, source: &str) -> &[usize] {
        self.callables.pointed_to(source, |name| self.callable(name))
    }

    fn add_variable(&mut self, variable: Variable, layout: Layout) {
        let symbol = Symbol::Variable(self.interface.variables.len(), layout);
        self.symbols.insert(variable.name.clone(), symbol);
        self.interface.variables.push(variable);
    }
}

/// The number of the module's target, and the word for it.
pub(crate) fn target<'a>(header: &ast::Header<'a>) -> Result<(u32, &'a str)> {
    let number = |&word: &&'a str| {
        let number = word.strip_prefix("sm_").or_else(|| word.strip_prefix("compute_"))?;
        Some((number.trim_end_matches(['a', 'f']).parse().ok()?, word))
    };
    let target = match (header.target.iter().find_map(number), header.address_size) {
        (None, _) => Err(Fault::malformed("the target names no architecture")),
        (Some(target), None | Some(64)) => Ok(target),
        (_, Some(32)) => Err(Fault::unsupported("32-bit addresses are not supported")),
        (_, Some(_)) => Err(Fault::malformed("the address size must be 32 or 64")),
    };
    target.map_err(|fault| fault.at(header.span))
}

/// An initialiser's pointer, which may name a variable further down.
struct PendingPointer<'a> {
    owner: usize,
    pointer: NamedPointer<'a>,
    /// The target's name in the module, if it is declared in a function.
    hoisted: Option<String>,
    span: Span,
}

#[derive(Default)]
struct Builder<'a> {
    index: Index,
    pointers: Vec<PendingPointer<'a>>,
    /// The module-scope names of the variables so far in the function at hand.
    hoisted: HashMap<&'a str, String>,
    /// The `.extern` variables, as they would be defined.
    external: Vec<(Variable, Layout, Span)>,
    numbered: u64,
    services: BTreeSet<Service>,
    gaps: Gaps,
}

impl<'a> Builder<'a> {
    /// Notes a statement, and says whether to keep it. Nothing else of a body is, however large.
    fn keeps(&mut self, statement: &Statement<'_>) -> bool {
        match statement {
            Statement::Instruction(it)
                if matches!(it.opcode, "trap" | "brkpt" | "call" | "alloca") =>
            {
                self.services.extend([Service::Failure, Service::Stop, Service::Stack]);
                false
            }
            Statement::Instruction(it) if matches!(it.opcode, "suld" | "sust" | "sured") => {
                self.services.extend([Service::Failure, Service::Stop]);
                false
            }
            Statement::Instruction(it) => {
                self.services.extend(match *it.operands {
                    [_, ast::Operand::Name("%smid" | "%nsmid")] => Some(Service::Multiprocessors),
                    [_, ast::Operand::Name("%envreg1" | "%envreg2")] => Some(Service::Grid),
                    _ => None,
                });
                false
            }
            Statement::Variable(it) => matches!(it.space, StateSpace::Global | StateSpace::Const),
            _ => false,
        }
    }

    fn item(&mut self, item: &Item<'a>) -> Result<()> {
        match item {
            Item::Variables(variables) => variables.iter().try_for_each(|variable| {
                self.variables(variable).map_err(|fault| fault.at(variable.span))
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
                (Symbol::External, _)
                | (Symbol::Shared { dynamic: true, .. }, Symbol::Shared { dynamic: false, .. }) => {
                    entry.insert(symbol);
                }
                (_, Symbol::External | Symbol::Shared { dynamic: true, .. }) => {}
                _ => return Err(Fault::malformed(format!("`{name}` is defined twice"))),
            },
        }
        Ok(())
    }

    fn function(&mut self, function: &ast::Function<'a>) -> Result<()> {
        let Some(body) = &function.body else {
            self.services.extend(Service::of_function(function.name));
            return self.define(function.name, Symbol::External);
        };
        for statement in body {
            if let Statement::Variable(variable) = statement {
                self.hoisted.insert(variable.name, hoisted_name(variable));
                self.variable(&hoisted_name(variable), variable)?;
            }
        }
        self.hoisted = HashMap::new();
        let callable = self.index.callables.add(function)?;
        if !function.is_kernel {
            return self.define(function.name, Symbol::Function(callable));
        }
        let number = self.index.interface.kernels.len();
        self.index.interface.kernels.push(kernel(function)?);
        self.define(function.name, Symbol::Kernel(number, callable))
    }

    /// Defines a module-scope variable, or each that `name<count>` stands for.
    fn variables(&mut self, variable: &ast::Variable<'a>) -> Result<()> {
        let Some(count) = variable.count else { return self.variable(variable.name, variable) };
        self.numbered = self.numbered.saturating_add(count);
        if self.numbered > NUMBERED_LIMIT {
            let message = format!("a module may number at most {NUMBERED_LIMIT} variables");
            return Err(Fault::unsupported(message));
        }
        if variable.initializer.is_some() {
            return Err(Fault::malformed("numbered variables cannot be initialised"));
        }
        (0..count)
            .try_for_each(|index| self.variable(&format!("{}{index}", variable.name), variable))
    }

    fn variable(&mut self, name: &str, variable: &ast::Variable<'a>) -> Result<()> {
        if let Some(ty) = Reference::of_type(variable.ty) {
            return self.reference(name, ty, variable);
        }
        let is_extern = variable.linkage == Some(Linkage::Extern);
        let layout = Layout::of(variable)?;
        let symbol = match variable.space {
            StateSpace::Shared => Symbol::Shared { layout, dynamic: is_extern },
            StateSpace::Global | StateSpace::Const if is_extern => {
                let is_const = variable.space == StateSpace::Const;
                let space = if is_const { VariableSpace::Const } else { VariableSpace::Global };
                let defined = Variable { managed: variable.managed, ..zeroed(name, space, layout) };
                self.external.extend((layout.size > 0).then_some((defined, layout, variable.span)));
                Symbol::External
            }
            StateSpace::Local | StateSpace::Reg if self.index.interface.version >= (3, 0) => {
                return Err(Fault::malformed("only a function can declare `.local` and `.reg`"));
            }
            StateSpace::Global => self.allocate(name, variable, VariableSpace::Global, layout)?,
            StateSpace::Const => self.allocate(name, variable, VariableSpace::Const, layout)?,
            _ => Symbol::Unsupported("is in a state space that we do not support at module scope"),
        };
        self.define(name, symbol)
    }

    /// One that is `.extern` is defined too, since it has nothing but its type.
    fn reference(&mut self, name: &str, ty: Reference, syntax: &ast::Variable<'a>) -> Result<()> {
        if !syntax.dimensions.is_empty() {
            let why = "is an array of references, to which no call of CUDA binds anything";
            return self.define(name, Symbol::Unsupported(why));
        }
        let (variable, variables) =
            (reference::variable(name, ty, syntax)?, &mut self.index.interface.variables);
        match self.index.symbols.get(name) {
            Some(&Symbol::Reference(number, declared)) if declared == ty => {
                if syntax.initializer.is_some() {
                    variables[number] = variable;
                }
                Ok(())
            }
            _ => {
                let symbol = Symbol::Reference(variables.len(), ty);
                variables.push(variable);
                self.define(name, symbol)
            }
        }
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
        let pending = |pointer: NamedPointer<'a>| {
            let hoisted = self.hoisted.get(pointer.name).cloned();
            PendingPointer { owner, pointer, hoisted, span }
        };
        self.pointers.extend(contents.pointers.into_iter().map(pending));
        self.index.interface.variables.push(Variable {
            managed: variable.managed,
            initial: contents.bytes,
            ..zeroed(name, space, layout)
        });
        Ok(Symbol::Variable(owner, layout))
    }

    fn finish(self) -> Result<Index> {
        let mut index = self.index;
        for (variable, layout, span) in self.external {
            if let Some(Symbol::External) = index.symbols.get(&variable.name) {
                index.assumed.insert(variable.name.clone(), span);
                index.add_variable(variable, layout);
            }
        }
        resolve_pointers(&mut index, self.pointers)?;
        for &service in &self.services {
            let layout = Service::layout();
            index.add_variable(zeroed(service.name(), VariableSpace::Global, layout), layout);
        }
        if self.services.contains(&Service::Stderr) {
            let (name, text) = ASSERTION_FORMAT;
            let layout = Layout { size: text.len() as u64 + 1, align: 1, stride: 1 };
            let format =
                Variable { initial: text.into(), ..zeroed(name, VariableSpace::Global, layout) };
            index.add_variable(format, layout);
        }
        Ok(index)
    }
}

/// A variable is unusable if it can reach a pointer that stays unresolved.
fn resolve_pointers(index: &mut Index, pending: Vec<PendingPointer<'_>>) -> Result<()> {
    let mut pointed_from = vec![Vec::new(); index.interface.variables.len()];
    let mut unusable = Vec::new();
    for PendingPointer { owner, pointer, hoisted, span } in pending {
        let NamedPointer { offset, name, addend, bytes } = pointer;
        let pointer = Pointer { offset, target: 0, addend, bytes };
        let wrong = |why| Err(Fault::malformed(format!("`{name}` {why}")).at(span));
        match index.resolve(hoisted.as_deref().unwrap_or(name)) {
            Some(&Symbol::Variable(target, _)) => {
                index.interface.variables[owner].pointers.push(Pointer { target, ..pointer });
                pointed_from[target].push(owner);
            }
            Some(&Symbol::Reference(target, ty)) => {
                let handle = Pointer { target, addend: ty.tag() as i64, ..pointer };
                index.interface.variables[owner].pointers.push(handle);
            }
            Some(&(Symbol::Function(number) | Symbol::Kernel(_, number))) => {
                let initial = &mut index.interface.variables[owner].initial;
                pointer.write(initial, index.callables.address(number));
                index.callables.stored.insert(name.to_owned());
            }
            Some(Symbol::Shared { .. }) => {
                return wrong("is shared, so no initialiser has its address");
            }
            Some(_) => unusable.push(owner),
            None => return wrong("is not declared"),
        }
    }
    while let Some(owner) = unusable.pop() {
        let reason =
            "is initialised with the address of something that no PTX of the module defines";
        let name = index.interface.variables[owner].name.clone();
        index.symbols.insert(name, Symbol::Unsupported(reason));
        unusable.append(&mut pointed_from[owner]);
    }
    Ok(())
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
