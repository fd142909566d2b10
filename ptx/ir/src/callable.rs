//! A module's functions as their callers see them: their parameters and their addresses.
//!
//! Each kernel is a code object of its own, so a function has no one place in memory. Its address
//! is a number made from its name, which is the same in every kernel, context and run. A call through
//! a pointer compares that with the address of each function that could be meant.

use std::collections::HashSet;
use std::sync::OnceLock;

use ptx_parser::Parser;
use ptx_parser::ast::{self, Item, Operand, Statement};

use crate::diagnostic::Result;
use crate::layout::Layout;
use crate::types::Type;

/// A function's parameter or result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formal {
    /// Zero for an array of unstated length.
    pub size: u64,
    pub ty: Type,
}

#[derive(Debug)]
pub(crate) struct Callable {
    pub name: String,
    /// Where its text begins.
    pub offset: u32,
    pub is_kernel: bool,
    pub returns: Vec<Formal>,
    pub parameters: Vec<Formal>,
}

/// The functions and kernels that a module defines, in source order.
#[derive(Debug, Default)]
pub(crate) struct Callables {
    all: Vec<Callable>,
    addresses: OnceLock<Vec<u32>>,
    /// The names in initialisers.
    pub stored: HashSet<String>,
    /// What a pointer may point to. Few modules need it, and it takes another parse.
    pointed_to: OnceLock<Vec<usize>>,
}

impl std::ops::Index<usize> for Callables {
    type Output = Callable;

    fn index(&self, number: usize) -> &Callable {
        &self.all[number]
    }
}

impl Callables {
    /// Gives the function's number.
    pub fn add(&mut self, function: &ast::Function<'_>) -> Result<usize> {
        let formal = |variable: &ast::Variable<'_>| {
            let ty = Type::from_name(variable.ty).unwrap_or(Type::B64);
            Ok(Formal { size: Layout::of(variable)?.size, ty })
        };
        self.all.push(Callable {
            name: function.name.to_owned(),
            offset: function.span.start,
            is_kernel: function.is_kernel,
            returns: function.returns.iter().map(formal).collect::<Result<_>>()?,
            parameters: function.parameters.iter().map(formal).collect::<Result<_>>()?,
        });
        Ok(self.all.len() - 1)
    }

    pub fn text<'a>(&self, number: usize, source: &'a str) -> &'a str {
        let end = self.all.get(number + 1).map_or(source.len(), |next| next.offset as usize);
        source.get(self[number].offset as usize..end).unwrap_or_default()
    }

    /// It fits 32 bits, is not null, and is even, as C++ needs of a member function's.
    pub fn address(&self, number: usize) -> u64 {
        let assign = || {
            let mut taken = HashSet::from([0]);
            let of = |function: &Callable| {
                let mut address = fnv1a(&function.name) & !3;
                while !taken.insert(address) {
                    address = address.wrapping_add(4);
                }
                address
            };
            self.all.iter().map(of).collect()
        };
        self.addresses.get_or_init(assign)[number].into()
    }

    /// The numbers of the `.func`s whose address the module takes. `resolve` looks a name up.
    pub fn pointed_to(&self, source: &str, resolve: impl Fn(&str) -> Option<usize>) -> &[usize] {
        self.pointed_to.get_or_init(|| {
            let mut found = HashSet::new();
            let mut note = |name: &str| found.extend(resolve(name));
            self.stored.iter().for_each(|name| note(name));
            for function in &self.all {
                let item =
                    Parser::resume(source, function.offset).and_then(|mut it| it.next_item());
                let Ok(Some(Item::Function(function))) = item else { continue };
                for statement in function.body.iter().flatten() {
                    if let Statement::Instruction(instruction) = statement
                        && instruction.opcode != "call"
                    {
                        values(&instruction.operands, &mut note);
                    }
                }
            }
            let is_wanted = |number: &usize| found.contains(number) && !self[*number].is_kernel;
            (0..self.all.len()).filter(is_wanted).collect()
        })
    }
}

/// Shows `note` each name that is used as a value.
fn values(operands: &[Operand<'_>], note: &mut impl FnMut(&str)) {
    for operand in operands {
        match operand {
            Operand::Name(name) => note(name),
            Operand::Vector(elements) => values(elements, note),
            _ => {}
        }
    }
}

fn fnv1a(name: &str) -> u32 {
    name.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
