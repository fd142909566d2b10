//! Joins two products of eight columns that have the same A, since WMMA computes sixteen.
//!
//! The first product waits for the second, and so does the arithmetic that depends on it.

use std::collections::VecDeque;

use crate::op::Op;
use crate::op::matrix::{MatrixOp, Mma};
use crate::program::{Function, Instruction, Operand};

/// How far to look for a partner. It bounds the time, and how long operands must stay in registers.
const WINDOW: usize = 512;

pub(super) fn join(function: &mut Function) {
    let mut waiting = Waiting { marks: vec![[0; 2]; function.registers.len()], round: 0 };
    let mut ahead = VecDeque::from(std::mem::take(&mut function.body));
    while let Some(first) = ahead.pop_front() {
        let Some((mma, waits)) = waiting.until_partner(&first, &ahead) else {
            function.body.push(first);
            continue;
        };
        let between = ahead.drain(..waits.len()).zip(waits);
        let (late, early): (Vec<_>, Vec<_>) = between.partition(|&(_, waits)| waits);
        let pair = ahead.pop_front().map(|second| (joined(mma, first, second), false));
        // Any of these may be half of another pair.
        for (instruction, _) in early.into_iter().chain(pair).chain(late).rev() {
            ahead.push_front(instruction);
        }
    }
}

/// The product, if the instruction could be half of a pair.
fn narrow(instruction: &Instruction) -> Option<Mma> {
    let Op::Matrix(MatrixOp::Mma(mma)) = instruction.op else { return None };
    let is_simple = instruction.guard.is_none() && mma.sparse.is_none();
    (is_simple && mma.may_be_native() && mma.columns == 1).then_some(mma)
}

/// The halves go in the order of B's registers. Then the same two are paired in the same way in
/// each row, even where the rows take turns to run forwards and backwards.
fn joined(mma: Mma, first: Instruction, second: Instruction) -> Instruction {
    let mut halves = [first, second];
    halves.sort_by_key(|half| register(&mma.operands(&half.inputs)[1][0]));
    let [left, right] = halves.each_ref().map(|half| mma.operands(&half.inputs));
    Instruction {
        guard: None,
        op: Op::Matrix(MatrixOp::Mma(Mma { columns: 2, ..mma })),
        results: [&halves[0].results[..], &halves[1].results].concat(),
        inputs: [left[0], left[1], right[1], left[2], right[2]].concat(),
        span: halves[0].span,
    }
}

fn register(operand: &Operand) -> Option<usize> {
    match operand {
        Operand::Register(register) | Operand::Not(register) => Some(register.0),
        _ => None,
    }
}

fn reads(instruction: &Instruction) -> impl Iterator<Item = usize> {
    instruction.inputs.iter().chain(&instruction.guard).filter_map(register)
}

fn writes(instruction: &Instruction) -> impl Iterator<Item = usize> {
    instruction.results.iter().flatten().map(|register| register.0)
}

fn only_computes(op: &Op) -> bool {
    matches!(
        op,
        Op::Integer(..)
            | Op::Bits(..)
            | Op::Float(_)
            | Op::Compare(_)
            | Op::Convert(_)
            | Op::Data(..)
            | Op::Matrix(MatrixOp::Mma(_) | MatrixOp::Transpose)
    )
}

/// The registers of the instructions that are being put off.
struct Waiting {
    /// For each register, the last round in which one of them read it, and wrote it.
    marks: Vec<[usize; 2]>,
    round: usize,
}

impl Waiting {
    /// For each instruction before the partner of `first`, whether it must come after the pair.
    fn until_partner(
        &mut self,
        first: &Instruction,
        ahead: &VecDeque<Instruction>,
    ) -> Option<(Mma, Vec<bool>)> {
        let mma = narrow(first)?;
        self.round += 1;
        self.add(first);
        let (left, mut waits) = (mma.operands(&first.inputs)[0], Vec::new());
        for next in ahead.iter().take(WINDOW) {
            let depends = self.holds_up(next);
            if !depends && narrow(next) == Some(mma) && next.inputs.starts_with(left) {
                return Some((mma, waits));
            }
            if matches!(next.op, Op::Control(_)) || depends && !only_computes(&next.op) {
                break;
            }
            if depends {
                self.add(next);
            }
            waits.push(depends);
        }
        None
    }

    fn add(&mut self, instruction: &Instruction) {
        reads(instruction).for_each(|register| self.marks[register][0] = self.round);
        writes(instruction).for_each(|register| self.marks[register][1] = self.round);
    }

    fn holds_up(&self, instruction: &Instruction) -> bool {
        reads(instruction).any(|register| self.marks[register][1] == self.round)
            || writes(instruction).any(|register| self.marks[register].contains(&self.round))
    }
}
