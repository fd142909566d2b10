//! Decides whether the kernel can run with `f32` subnormals flushed by the hardware.
//!
//! PTX asks for `.ftz` per instruction, and a Radeon sets it per kernel. Flushing by hand costs
//! three instructions a value, so a kernel built with `--use_fast_math` wants the mode. It gets it
//! if some arithmetic gains from it, and nothing needs a subnormal kept.

use crate::op::{
    AtomicOp, Compare, Convert, DataOp, Float, FloatOp, Memory, MemoryOp, Op, Rounding, Space,
};
use crate::program::Program;
use crate::types::Type::{Bf16, F16, F32, F64};

pub(super) fn run(program: &mut Program) {
    let ops = || program.functions.iter().flat_map(|function| &function.body).map(|i| &i.op);
    program.flushes_f32 = ops().any(gains) && !ops().any(needs_subnormals);
}

fn gains(op: &Op) -> bool {
    use FloatOp::{Add, Fma, Mul, Sub};
    matches!(op, Op::Float(Float { op: Add | Sub | Mul | Fma, ty: F32, ftz: true, .. }))
}

/// `bf16` is computed in `f32` and has its range, so it always does.
fn needs_subnormals(op: &Op) -> bool {
    match *op {
        Op::Float(Float { op: FloatOp::Copysign | FloatOp::Testp(_), .. }) => false,
        Op::Float(Float { ty, ftz, .. }) | Op::Compare(Compare { ty, ftz, .. }) => {
            ty == F32 && !ftz || ty.element() == Bf16
        }
        Op::Data(DataOp::Slct { selector, ftz }, _) => selector == F32 && !ftz,
        Op::Convert(Convert { to, from, rounding, ftz, clamp, .. }) => {
            let to_zero_anyway = (to.element() == F16 || !to.is_float())
                && matches!(rounding, Rounding::Nearest | Rounding::Zero);
            let is_bit_copy = from == Bf16 && to == F32 && clamp.is_none();
            match from {
                F32 => !ftz && !to_zero_anyway && (to.element() != Bf16 || clamp.is_some()),
                F64 => to == F32 && !ftz || to == Bf16,
                Bf16 => !is_bit_copy,
                _ => false,
            }
        }
        Op::Memory(Memory { op: MemoryOp::Atomic(AtomicOp::Add), ty, space, .. }) => {
            ty == F32 && space != Space::Global || ty.element() == Bf16
        }
        Op::Matrix(op) => op.needs_subnormals(),
        Op::Integer(..)
        | Op::Bits(..)
        | Op::Video(_)
        | Op::Data(..)
        | Op::Memory(_)
        | Op::Address(..)
        | Op::Sync(_)
        | Op::Warp(..)
        | Op::Threads(_)
        | Op::Texture(_)
        | Op::Control(_) => false,
    }
}
