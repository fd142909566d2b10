//! Makes generic accesses global where no generic address can point anywhere else.
//!
//! Shared and local memory live no longer than the kernel, so a generic address of either can only
//! come from a `cvta` in this same program. Flat accesses are slower than global ones.

use crate::op::matrix::MatrixOp;
use crate::op::{AddressOp, Op, Space};
use crate::program::Program;

pub(super) fn run(program: &mut Program) {
    let exposes_on_chip_memory =
        |op: &Op| matches!(op, Op::Address(AddressOp::ToGeneric, Space::Shared | Space::Local, _));
    if program.functions.iter().flat_map(|f| &f.body).any(|i| exposes_on_chip_memory(&i.op)) {
        return;
    }
    for instruction in program.functions.iter_mut().flat_map(|function| &mut function.body) {
        let space = match &mut instruction.op {
            Op::Memory(access) => &mut access.space,
            Op::Matrix(MatrixOp::Load(access) | MatrixOp::Store(access)) => &mut access.space,
            _ => continue,
        };
        if *space == Space::Generic {
            *space = Space::Global;
        }
    }
}
