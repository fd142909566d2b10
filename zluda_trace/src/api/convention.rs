//! Where the C calling conventions of x86-64 put arguments and results.

use std::ops::Range;

use super::Type;

/// Where eight bytes of an argument are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The n-th integer argument register.
    Integer(usize),
    /// The low half of the n-th vector register.
    Vector(usize),
    /// The n-th word after the return address.
    Stack(usize),
    /// On Windows: the n-th word of the copy that the argument at `position` points to.
    Copied {
        /// Counted from 0.
        position: usize,
        /// The n.
        word: usize,
    },
}

/// Where a result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returned {
    /// In the integer result registers.
    Integer,
    /// In the first two vector registers.
    Vector,
    /// Where the first integer result register points.
    Memory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    SystemV,
    Windows,
}

impl Convention {
    pub const NATIVE: Self = if cfg!(windows) { Self::Windows } else { Self::SystemV };
}

pub struct Layout {
    pub words: Vec<Place>,
    pub stack_words: usize,
    pub returned: Returned,
    convention: Convention,
    integers: usize,
    vectors: usize,
}

impl Layout {
    /// No function of these APIs returns more than two words.
    pub fn new(convention: Convention, result: &Type) -> Self {
        let returned = match (convention, result) {
            (Convention::Windows, Type::Struct(..=8, _)) => Returned::Integer,
            (Convention::Windows, Type::Struct(..)) => Returned::Memory,
            _ if result.is_floating() => Returned::Vector,
            _ => Returned::Integer,
        };
        let integers = usize::from(returned == Returned::Memory);
        Self { words: Vec::new(), stack_words: 0, returned, convention, integers, vectors: 0 }
    }

    /// Places the next argument.
    pub fn add(&mut self, ty: &Type) -> Range<usize> {
        let (start, count) = (self.words.len(), ty.size().div_ceil(8));
        match self.convention {
            Convention::SystemV => self.add_by_class(ty, count),
            Convention::Windows => self.add_by_position(ty, count),
        }
        start..self.words.len()
    }

    /// No struct that these APIs pass by value mixes floats and integers.
    fn add_by_class(&mut self, ty: &Type, count: usize) {
        let (next, place): (_, fn(usize) -> Place) = match ty.is_floating() {
            true if count <= 2 && self.vectors + count <= 8 => (&mut self.vectors, Place::Vector),
            false if count <= 2 && self.integers + count <= 6 => {
                (&mut self.integers, Place::Integer)
            }
            _ => (&mut self.stack_words, Place::Stack),
        };
        self.words.extend((*next..*next + count).map(place));
        *next += count;
    }

    /// Each argument has one word of the stack, which the first four leave unused.
    fn add_by_position(&mut self, ty: &Type, count: usize) {
        let position = self.integers;
        self.integers += 1;
        self.stack_words = self.integers;
        match ty {
            _ if count > 1 => {
                self.words.extend((0..count).map(|word| Place::Copied { position, word }))
            }
            Type::Float(4 | 8) if position < 4 => self.words.push(Place::Vector(position)),
            _ => self.words.push(Place::at(position)),
        }
    }
}

impl Place {
    /// Where Windows puts a pointer or an integer that is the argument at `position`.
    pub fn at(position: usize) -> Self {
        if position < 4 { Self::Integer(position) } else { Self::Stack(position) }
    }
}
