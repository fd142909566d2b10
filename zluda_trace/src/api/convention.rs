//! Where the C calling convention of x86-64 Linux puts arguments.

use std::ops::Range;

use super::Type;

const INTEGER_REGISTERS: usize = 6;
const VECTOR_REGISTERS: usize = 8;

/// Where eight bytes of an argument are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The n-th integer argument register.
    Integer(usize),
    /// The low half of the n-th vector register.
    Vector(usize),
    /// The n-th word after the return address.
    Stack(usize),
}

#[derive(Default)]
pub struct Layout {
    pub words: Vec<Place>,
    pub stack_words: usize,
    integers: usize,
    vectors: usize,
}

impl Layout {
    /// Places the next argument. No struct that these APIs pass by value mixes floats and integers.
    pub fn add(&mut self, ty: &Type) -> Range<usize> {
        let count = ty.size().div_ceil(8);
        let (next, place): (_, fn(usize) -> Place) = match ty.is_floating() {
            true if count <= 2 && self.vectors + count <= VECTOR_REGISTERS => {
                (&mut self.vectors, Place::Vector)
            }
            false if count <= 2 && self.integers + count <= INTEGER_REGISTERS => {
                (&mut self.integers, Place::Integer)
            }
            _ => (&mut self.stack_words, Place::Stack),
        };
        self.words.extend((*next..*next + count).map(place));
        *next += count;
        self.words.len() - count..self.words.len()
    }
}
