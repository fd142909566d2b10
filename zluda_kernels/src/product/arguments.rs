//! The kernel's arguments, as `product.hip` and `product/places.h` explain them.

use super::{Activation, Operands, Scalar};
use crate::{Array, Divisor, Element};

/// No offset in bytes reaches this.
pub const OUTSIDE: u32 = 0x6000_0000;
pub const MOST_DIGITS: usize = 4;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub padding: u32,
    pub shift: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Digit {
    pub size: Divisor,
    pub strides: [u32; 4],
    pub step: u32,
    pub edges: [Edge; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Number {
    pub count: u32,
    pub length: u32,
    pub origins: [u32; 4],
    pub fit: u32,
    pub run: Divisor,
    pub last_vector: u32,
    pub overlap: u32,
    pub digits: [Digit; MOST_DIGITS],
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loading {
    #[default]
    AlongDepth,
    AlongRows,
    VectorsAlongDepth,
    VectorsAlongRows,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Batch {
    /// In a plan, what to add to the operand's.
    pub address: usize,
    pub strides: [i64; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    /// The two factors, the output, the source and the bias.
    pub arrays: [Batch; 5],
    pub values: [f64; 2],
    pub scalars: [Array; 2],
    pub is_listed: u32,
    pub origins: [usize; 4],
    pub bias_element: Element,
    pub activation: Activation,
    pub tiles_of_i: Divisor,
    pub side_of_a: u32,
    pub loading: [Loading; 2],
    pub guards: u32,
    pub rows: [Number; 2],
    pub depth: Number,
}

impl Arguments {
    pub fn with(mut self, operands: &Operands) -> Arguments {
        let Operands { a, b, output, source, bias, alpha, beta, activation } = *operands;
        for (array, address) in self.arrays.iter_mut().zip([a, b, output, source, bias.address]) {
            array.address = array.address.wrapping_add(address);
        }
        if bias.address == 0 {
            self.arrays[4] = Batch::default();
        }
        for (index, scalar) in [alpha, beta].into_iter().enumerate() {
            match scalar {
                Scalar::Host(value) => self.values[index] = value,
                Scalar::Device(array) => self.scalars[index] = array,
            }
        }
        Arguments { bias_element: bias.element, activation, ..self }
    }
}
