//! An instruction's modifiers, taken one at a time in any order. Whatever no decoder takes is
//! refused, so no modifier is ever ignored by accident.

use ptx_parser::ast;

use super::later;
use crate::diagnostic::{Fault, Result};
use crate::interface::Interface;
use crate::op::{Logic, Rounding};
use crate::types::Type;

pub(super) const LOGIC: &[(&str, Logic)] =
    &[("and", Logic::And), ("or", Logic::Or), ("xor", Logic::Xor)];

pub(super) const ROUNDINGS: &[(&str, Rounding)] = &[
    ("rn", Rounding::Nearest),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

pub(super) struct Modifiers<'a> {
    pub opcode: &'a str,
    rest: Vec<&'a str>,
    /// The module's `.version` and `.target`.
    version: (u32, u32),
    target: u32,
}

impl<'a> Modifiers<'a> {
    pub fn new(syntax: &ast::Instruction<'a>, module: &Interface) -> Self {
        let (opcode, rest) = (syntax.opcode, syntax.modifiers.to_vec());
        Self { opcode, rest, version: module.version, target: module.target }
    }

    /// Takes the first modifier to which `meaning` gives one.
    fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut numbered = self.rest.iter().enumerate();
        let (index, value) = numbered.find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.rest.remove(index);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| (word == name).then_some(())).is_some()
    }

    pub fn option<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(|word| table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn required<T: Copy>(&mut self, table: &[(&str, T)]) -> Result<T> {
        self.option(table).ok_or_else(|| {
            let names: Vec<_> = table.iter().map(|(name, _)| format!("`.{name}`")).collect();
            Fault::malformed(format!("`{}` needs one of {}", self.opcode, names.join(", ")))
        })
    }

    /// Drops the modifiers that only ask for speed.
    pub fn ignore(&mut self, is_hint: impl Fn(&str) -> bool) {
        self.rest.retain(|word| !is_hint(word));
    }

    /// Takes the first type that is left, which must be in one of the `allowed` groups.
    pub fn ty(&mut self, allowed: &[&[Type]]) -> Result<Type> {
        match self.take(Type::from_name) {
            Some(ty) if allowed.iter().any(|group| group.contains(&ty)) => Ok(ty),
            Some(ty) => Err(self.refuse(&ty.to_string())),
            None => Err(match self.rest.iter().rfind(|word| word.contains(char::is_numeric)) {
                Some(unknown_type) => self.refuse(unknown_type),
                None => Fault::malformed(format!("`{}` needs a type", self.opcode)),
            }),
        }
    }

    pub fn has_float_type(&self) -> bool {
        self.rest.iter().filter_map(|word| Type::from_name(word)).any(Type::is_float)
    }

    /// The number of values in `.v2`, `.v4` or `.v8`; else 1.
    pub fn lanes(&mut self) -> u32 {
        self.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// Fails if a modifier is left.
    pub fn finish(&self) -> Result<()> {
        self.rest.first().map_or(Ok(()), |word| Err(self.refuse(word)))
    }

    /// Why the instruction cannot have `modifier`: it is wrong, or for a later GPU.
    pub fn refuse(&self, modifier: &str) -> Fault {
        let Self { opcode, version, target, .. } = *self;
        let mut words = [modifier].into_iter().chain(self.rest.iter().copied());
        match words.find_map(|word| later::form(opcode, word, version, target)) {
            Some(form) => Fault::unsupported(format!("{form} is not supported")),
            None => Fault::malformed(format!("this `{opcode}` cannot have `.{modifier}`")),
        }
    }
}
