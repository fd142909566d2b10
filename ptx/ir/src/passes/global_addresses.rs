//! Makes generic accesses global where no generic address can point anywhere else.
//!
//! Shared and local memory live no longer than the kernel, so a generic address of either can only
//! come from a `cvta` in this same program. Flat accesses are slower than global ones.

use crate::op::{AddressOp, Op, Space};
use crate::program::Program;

pub(super) fn run(program: &mut Program) {
    let exposes_on_chip_memory =
        |op: &Op| matches!(op, Op::Address(AddressOp::ToGeneric, Space::Shared | Space::Local, _));
    if program.functions.iter().flat_map(|f| &f.body).any(|i| exposes_on_chip_memory(&i.op)) {
        return;
    }
    for instruction in program.functions.iter_mut().flat_map(|function| &mut function.body) {
        if let Op::Memory(access) = &mut instruction.op
            && access.space == Space::Generic
        {
            access.space = Space::Global;
        }
    }
}
