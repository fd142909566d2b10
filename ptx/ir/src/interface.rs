//! What a module shows to the driver: its kernels' signatures and its variables.
//!
//! Everything here is known without translating a function body.

use std::ops::Range;

use crate::system::ASSERTION_FORMAT;

/// How the compilers of CUDA C++ begin the names of string literals, as PTX has no mark for those.
const LITERAL_PREFIXES: [&str; 5] =
    ["$str", "_$_str", "__unnamed_", "__PRETTY_FUNCTION__", ASSERTION_FORMAT.0];

/// The kernels and variables of one PTX module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The `.version` directive, as major and minor.
    pub version: (u32, u32),
    /// The number in the `.target` directive: 86 for `sm_86`, 90 for `sm_90a`.
    pub target: u32,
    /// The kernels that the module defines, in source order.
    pub kernels: Vec<Kernel>,
    /// The `.global` and `.const` variables that the module defines, in source order.
    pub variables: Vec<Variable>,
}

impl Interface {
    /// Finds a kernel by its PTX name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// Finds a variable by its PTX name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }
}

/// The signature of an `.entry`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// The PTX name, which is also the kernel's name in the code object.
    pub name: String,
    /// Where each parameter lies in the argument buffer.
    pub parameters: Vec<Parameter>,
    /// The end of the last parameter, without padding after it.
    pub parameter_bytes: u32,
    /// `.maxntid`: a block has at most the product of these many threads.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: a block has exactly this shape.
    pub required_threads: Option<[u32; 3]>,
}

impl Kernel {
    /// Where the two extra `u32` arguments of a `split_grid` variant begin.
    pub fn split_grid_offset(&self) -> u32 {
        self.parameter_bytes.next_multiple_of(4)
    }
}

/// The place of one kernel parameter in the argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Bytes from the start of the buffer.
    pub offset: u32,
    /// Size in bytes.
    pub size: u32,
}

/// The state space of a module variable. Both are ordinary device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableSpace {
    /// `.global`
    Global,
    /// `.const`: kernels only read it.
    Const,
}

/// A variable that the driver allocates once for the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The PTX name, which is also the undefined symbol by which compiled kernels reach it.
    pub name: String,
    /// Its state space.
    pub space: VariableSpace,
    /// Size in bytes.
    pub size: u64,
    /// Alignment in bytes, a power of two.
    pub align: u64,
    /// Whether it has `.attribute(.managed)`.
    pub managed: bool,
    /// Its first bytes, no more than `size`. The rest is zero.
    pub initial: Vec<u8>,
    /// Addresses to be written over those bytes, once the variables have been placed.
    pub pointers: Vec<Pointer>,
}

impl Variable {
    /// Its first bytes, if it is a string that never changes.
    pub fn literal(&self) -> Option<&[u8]> {
        let is_string = self.initial.last() == Some(&0) || (self.initial.len() as u64) < self.size;
        let is_named = LITERAL_PREFIXES.iter().any(|prefix| self.name.starts_with(prefix));
        let is_plain = !self.managed && self.pointers.is_empty() && self.align == 1;
        let is_small = self.size <= self.initial.len() as u64 + 1;
        (is_string && is_named && is_plain && is_small).then_some(&self.initial)
    }
}

/// An address in a variable's initialiser, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Where the bytes lie within the variable. They need not be aligned.
    pub offset: u64,
    /// The variable pointed to, as an index into [`Interface::variables`].
    pub target: usize,
    /// Bytes to add to the target's address.
    pub addend: i64,
    /// Which of the address's eight bytes are stored, the lowest being 0.
    pub bytes: Range<usize>,
}

impl Pointer {
    /// What is stored for a target at `address`.
    pub fn value(&self, address: u64) -> Vec<u8> {
        address.wrapping_add_signed(self.addend).to_le_bytes()[self.bytes.clone()].to_vec()
    }

    /// Writes that into its variable's `initial` bytes.
    pub fn write(&self, initial: &mut [u8], address: u64) {
        initial[self.offset as usize..][..self.bytes.len()].copy_from_slice(&self.value(address));
    }
}
