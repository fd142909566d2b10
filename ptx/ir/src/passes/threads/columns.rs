//! Tables in global memory with a row for each block and a column for each thread.
//!
//! In a decoupled look-back each thread polls its column in an earlier block's row, then writes it
//! in its own. No lane can end the wait of another lane of its warp, as their columns differ.

use super::divergence::Divergence;
use super::flow::Flow;
use crate::op::{
    AddressOp, BitOp, Convert, DataOp, IntegerOp, Memory, Op, Product, Space, Special,
};
use crate::program::{Instruction, Operand};

/// How many instructions of an address are looked at.
const DEPTH: u32 = 64;

/// An address, modulo the bytes that a warp's cells take in a row.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Column {
    constant: u64,
    thread: u64,
    /// Multiples of values that are the same throughout the warp, by where each is kept.
    terms: Vec<(Operand, u64)>,
    /// Whether a term that is left out, being a whole number of rows, is not constant.
    has_row: bool,
}

impl Column {
    /// The column, if `instruction` accesses such a table.
    pub fn of(divergence: &Divergence<'_>, instruction: &Instruction) -> Option<Self> {
        let Op::Memory(Memory { space: Space::Global, ty, lanes, offset, .. }) = instruction.op
        else {
            return None;
        };
        let cell = u64::from(ty.bytes() * lanes);
        let mut column = Self { constant: offset as u64, ..Self::default() };
        let (mask, mut waiting) = (32 * cell - 1, vec![(instruction.inputs[0], 1)]);
        for _ in 0..DEPTH {
            let Some((operand, factor)) = waiting.pop() else {
                column.constant &= mask;
                return (column.thread & mask == cell && column.has_row).then_some(column);
            };
            let factor = factor & mask;
            match operand {
                Operand::Immediate(bits) => {
                    column.constant = column.constant.wrapping_add(bits.wrapping_mul(factor))
                }
                _ if factor == 0 => column.has_row = true,
                Operand::Special(Special::Tid(0)) => column.thread += factor,
                Operand::Register(_) => match parts(divergence.flow, operand, factor) {
                    Some(parts) => waiting.extend(parts),
                    None if divergence.spreads.of(operand).axes() != 0 => return None,
                    None => column.terms.push((home(divergence.flow, operand)?, factor)),
                },
                _ => return None,
            }
        }
        None
    }
}

/// What holds an unchanging value: its register, or the parameter that it is loaded from.
fn home(flow: &Flow<'_>, operand: Operand) -> Option<Operand> {
    let (_, Instruction { op, inputs, .. }) = flow.definition(operand)?;
    Some(match (op, &inputs[..]) {
        (
            &Op::Memory(Memory { space: Space::Param, lanes: 1, offset, .. }),
            &[Operand::Address(place, start)],
        ) => Operand::Address(place, start.wrapping_add(offset)),
        _ => operand,
    })
}

/// The multiples of other operands that `operand` times `factor` is the sum of.
fn parts(flow: &Flow<'_>, operand: Operand, factor: u64) -> Option<Vec<(Operand, u64)>> {
    let (_, Instruction { op, inputs: x, .. }) = flow.definition(operand)?;
    let product = || Some((x[0], factor.wrapping_mul(flow.constant(x[1])?)));
    Some(match *op {
        Op::Data(DataOp::Move(1), _) | Op::Address(AddressOp::FromGeneric, Space::Global, _) => {
            vec![(x[0], factor)]
        }
        Op::Convert(Convert { to, from, clamp: None, .. })
            if !to.is_float() && !from.is_float() && to.bits().min(from.bits()) >= 16 =>
        {
            vec![(x[0], factor)]
        }
        Op::Integer(IntegerOp::Add { saturate: false }, _) => vec![(x[0], factor), (x[1], factor)],
        Op::Integer(IntegerOp::Mul(Product::Low | Product::Wide), _) => vec![product()?],
        Op::Integer(IntegerOp::Mad { product: Product::Low | Product::Wide, .. }, _) => {
            vec![product()?, (x[2], factor)]
        }
        Op::Bits(BitOp::Shl, _) => vec![(x[0], factor << flow.constant(x[1])?.min(32))],
        _ => return None,
    })
}
