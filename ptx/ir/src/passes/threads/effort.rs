//! A bound on the work of the analysis, in proportion to a function's size.
//!
//! Some steps can look at the rest of the function for each branch or loop. Each counts what it looks
//! at, and stops early once the allowance is spent. Its result is then of no use.

use std::cell::Cell;

const PER_INSTRUCTION: usize = 256;
const AT_LEAST: usize = 1 << 20;

pub(super) struct Effort(Cell<usize>);

impl Effort {
    pub fn new(instructions: usize) -> Self {
        Self(Cell::new(AT_LEAST + PER_INSTRUCTION * instructions))
    }

    pub fn spend(&self, steps: usize) {
        self.0.set(self.0.get().saturating_sub(steps));
    }

    pub fn is_left(&self) -> bool {
        self.0.get() > 0
    }
}
