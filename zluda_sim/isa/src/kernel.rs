//! A kernel: its descriptor and its code, decoded as waves first reach it.

use std::ops::Range;

/// A kernel of a loaded code object. Making one is free; keep it, as it holds the decoded code.
#[derive(Debug)]
pub struct Kernel {
    _descriptor: u64,
    _code: Range<u64>,
}

impl Kernel {
    /// The kernel whose 64-byte descriptor is at `descriptor`, and whose instructions, with those
    /// of the functions it calls, lie in `code`. Both must be mapped in the device's
    /// [`Memory`](crate::Memory) whenever it runs, and must not change after its first run.
    pub fn new(descriptor: u64, code: Range<u64>) -> Self {
        Kernel { _descriptor: descriptor, _code: code }
    }
}
