//! Makes matrix products cheap on a GPU whose layout is not NVIDIA's. Nothing depends on it.

mod flow;
mod layouts;
mod pairs;
#[cfg(test)]
mod tests;

use crate::op::Op;
use crate::op::matrix::MatrixOp;
use crate::program::Program;

pub(super) fn run(program: &mut Program) {
    for function in &mut program.functions {
        if function.body.iter().any(|i| matches!(i.op, Op::Matrix(MatrixOp::Mma(_)))) {
            pairs::join(function);
            layouts::convert_once(function);
        }
    }
}
