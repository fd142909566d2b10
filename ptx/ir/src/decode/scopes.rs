//! Names inside a function. A variable is visible from its declaration to the end of its scope,
//! and a label throughout its scope.
//!
//! A variable gets its register or memory when it is first used, so `%r<1000000>` costs nothing.

use std::collections::HashMap;

use ptx_parser::ast::{self, LabelRange, Linkage, StateSpace};

use super::body::Decoder;
use crate::diagnostic::{Fault, Result};
use crate::index::{Symbol, hoisted_name};
use crate::layout::Layout;
use crate::op::Space;
use crate::program::{Label, Operand, Place, Register, Slot, SlotId, Static};
use crate::reference;
use crate::types::Type;

/// What a name stands for.
#[derive(Clone, Copy)]
pub(super) enum Binding<'a> {
    /// The first of this many registers in a row; more than one for a vector.
    Registers(Register, u32),
    /// A variable in memory, and the size of its elements.
    Memory(Place, u64),
    /// A texture, sampler or surface of the module, by its handle.
    Reference(Operand),
    /// A function or a kernel, by its address.
    Function(u64),
    Label(Label),
    BranchTargets(&'a [LabelRange<'a>]),
    CallTargets,
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    bound: HashMap<&'a str, Binding<'a>>,
    declared: HashMap<&'a str, &'a ast::Variable<'a>>,
    /// Declarations such as `%r<10>`, by prefix.
    ranges: HashMap<&'a str, &'a ast::Variable<'a>>,
}

impl<'a> Scope<'a> {
    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) -> Result<()> {
        if self.declared.contains_key(name) || self.bound.insert(name, binding).is_some() {
            return Err(declared_twice(name));
        }
        Ok(())
    }

    pub fn declare(&mut self, variable: &'a ast::Variable<'a>) -> Result<()> {
        let name = variable.name;
        let taken = match variable.count {
            Some(_) => self.ranges.insert(name, variable).is_some(),
            None => self.declared.insert(name, variable).is_some() || self.bound.contains_key(name),
        };
        if taken { Err(declared_twice(name)) } else { Ok(()) }
    }

    fn declaration(&self, name: &str) -> Option<&'a ast::Variable<'a>> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).take(10).count();
        let in_range = |digits| {
            let (prefix, number) = name.split_at(name.len() - digits);
            let range = self.ranges.get(prefix)?;
            let is_canonical = number == "0" || !number.starts_with('0');
            (is_canonical && number.parse::<u64>().ok()? < range.count?).then_some(*range)
        };
        self.declared.get(name).copied().or_else(|| (1..=digits).find_map(in_range))
    }
}

fn declared_twice(name: &str) -> Fault {
    Fault::malformed(format!("`{name}` is declared twice"))
}

impl<'a> Decoder<'a, '_> {
    /// What `name` means in the function's scopes, the innermost first.
    pub fn lookup(&mut self, name: &'a str) -> Result<Option<Binding<'a>>> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(&binding) = self.scopes[depth].bound.get(name) {
                return Ok(Some(binding));
            }
            if let Some(variable) = self.scopes[depth].declaration(name) {
                let binding =
                    self.instantiate(variable).map_err(|fault| fault.at(variable.span))?;
                self.scopes[depth].bound.insert(name, binding);
                return Ok(Some(binding));
            }
        }
        Ok(None)
    }

    /// What `name` means in the function or, failing that, in the module.
    pub fn resolve(&mut self, name: &'a str) -> Result<Binding<'a>> {
        if let Some(binding) = self.lookup(name)? {
            return Ok(binding);
        }
        if let Some(number) = self.globals.index.callable(name) {
            return Ok(Binding::Function(self.globals.index.callables.address(number)));
        }
        if let Some(&Symbol::Reference(_, ty)) = self.globals.index.resolve(name) {
            let (name, layout) = (ty.variable(name), reference::LAYOUT);
            let id =
                self.globals.intern(Static { name, space: Space::Global, layout, dynamic: false });
            return Ok(Binding::Reference(Operand::Address(Place::Static(id), ty.tag() as i64)));
        }
        let id = self.globals.variable(name)?;
        Ok(Binding::Memory(Place::Static(id), self.globals.statics[id.0].layout.stride))
    }

    pub fn label(&self, name: &str) -> Result<Label> {
        match self.scopes.iter().rev().find_map(|scope| scope.bound.get(name)) {
            Some(&Binding::Label(label)) => Ok(label),
            _ => Err(Fault::malformed(format!("`{name}` is not a label"))),
        }
    }

    pub fn new_slot(&mut self, space: Space, layout: Layout) -> SlotId {
        self.function.slots.push(Slot { space, layout });
        SlotId(self.function.slots.len() - 1)
    }

    pub fn space_of(&self, place: Place) -> Space {
        match place {
            Place::Static(id) => self.globals.statics[id.0].space,
            Place::Slot(id) => self.function.slots[id.0].space,
        }
    }

    fn instantiate(&mut self, variable: &ast::Variable<'_>) -> Result<Binding<'a>> {
        let layout = Layout::of(variable)?;
        let Some(ty) = Type::from_name(variable.ty) else {
            return Err(Fault::malformed(format!(
                "a function cannot declare a `.{}`",
                variable.ty
            )));
        };
        let place = match variable.space {
            StateSpace::Global | StateSpace::Const => {
                Place::Static(self.globals.variable(&hoisted_name(variable))?)
            }
            _ if variable.initializer.is_some() => {
                return Err(Fault::malformed("only `.global` and `.const` can be initialised"));
            }
            StateSpace::Reg if variable.dimensions.is_empty() => {
                let first = Register(self.function.registers.len());
                self.function.registers.extend((0..variable.lanes).map(|_| ty));
                return Ok(Binding::Registers(first, variable.lanes));
            }
            StateSpace::Local | StateSpace::Param => {
                Place::Slot(self.new_slot(Space::Local, layout))
            }
            StateSpace::Shared => {
                let name = format!("{}.{}", variable.name, self.globals.statics.len());
                let dynamic = variable.linkage == Some(Linkage::Extern);
                Place::Static(self.globals.shared(&name, layout, dynamic))
            }
            StateSpace::Reg | StateSpace::Sreg | StateSpace::Tex => {
                return Err(Fault::malformed("a function cannot declare such a variable"));
            }
        };
        Ok(Binding::Memory(place, layout.stride))
    }
}
