//! What the parser refuses, valid or not. Below these, its time and memory grow linearly.

/// The bytes of one module.
pub const TEXT: usize = 1 << 30;
/// How deep brackets and operators may nest. It bounds the parser's recursion.
pub const NESTING: u32 = 48;
/// The dimensions of an array. It bounds the recursion over an initialiser.
pub const DIMENSIONS: usize = 32;
/// The N of `name<N>`.
pub const REGISTERS: u64 = 1 << 27;
/// The modifiers, operands, parameters or names of one statement. An initialiser has no such limit.
pub const PARTS: u32 = 1 << 18;
