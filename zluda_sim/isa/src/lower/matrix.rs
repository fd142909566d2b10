//! Lowers WMMA. The routines take gfx11's layout, so gfx12's matrices are rearranged around them.

use super::builder::{Builder, Place};
use super::vector::bit;
use super::{BAD_OPERAND, Lowered};
use crate::Generation;
use crate::decode::{Operand, Vector};
use crate::ops::matrix::{Product, flags};
use crate::ops::{Type, matrix_layout, modifier};
use crate::step::Operands;
use crate::strict::Part;

/// The rows of C or D in a wave32 of gfx11.
const SUM_ROWS: u8 = 8;

impl Builder<'_> {
    pub fn wmma(
        &mut self,
        Product { routine, mut flags, words }: Product,
        instruction: &Vector,
    ) -> Lowered {
        let ([Operand::Vgpr(a), Operand::Vgpr(b), c], None) = (instruction.src, instruction.dpp)
        else {
            return Err(BAD_OPERAND);
        };
        let (is_gfx12, is_narrow) =
            (self.generation() == Generation::Rdna4, flags & flags::NARROW != 0);
        let factors = if is_gfx12 { words.div_ceil(2 * self.banks()) } else { words };
        let results = SUM_ROWS / self.banks() / if is_gfx12 && is_narrow { 2 } else { 1 };
        self.vgprs(a, factors)?;
        self.vgprs(b, factors)?;
        self.results(instruction.dst, results)?;
        let upper = bit(instruction.op_sel, 2) && !is_gfx12;
        let c = if let Operand::Vgpr(c) = c {
            self.vgprs(c, results).map(|_| c.into())?
        } else {
            flags |= flags::UNIFORM_C;
            let half = if flags & flags::BFLOAT != 0 { Type::BF16 } else { Type::F16 };
            let ty = if is_narrow { half } else { Type::F32 };
            let Place::Shared(row) = self.place(c, ty, Part::Whole)? else {
                return Err(BAD_OPERAND);
            };
            if upper && is_narrow { self.derive(modifier::ZERO_EXTEND, row, [16, 0]) } else { row }
        };
        flags |= u32::from(instruction.neg) | u32::from(instruction.neg_hi) << flags::NEG_HI;
        flags |= (flags::UPPER_HALVES * u32::from(upper))
            | (flags::CLAMP * u32::from(instruction.clamp));
        let (dst, src, banks) =
            (instruction.dst.into(), [a.into(), b.into(), c], self.banks().into());
        let on = |dst, src, constants| Operands { dst, src, constants, ..Operands::default() };
        if !is_gfx12 {
            self.emit(routine, on(dst, src, [banks, flags]));
            return Ok(());
        }

        let [a, b] = [src[0], src[1]].map(|factor| {
            let rows = self.temporary_rows(words);
            self.emit(matrix_layout::GATHER_FACTOR, on(rows, [factor; 3], [banks, words.into()]));
            rows
        });
        let (sums, constants) = (self.temporary_rows(SUM_ROWS), [banks, is_narrow.into()]);
        let is_uniform = flags & flags::UNIFORM_C != 0;
        if !is_uniform {
            self.emit(matrix_layout::GATHER_SUMS, on(sums, [c; 3], constants));
        }
        self.emit(routine, on(sums, [a, b, if is_uniform { c } else { sums }], [1, flags]));
        self.emit(matrix_layout::SCATTER_SUMS, on(dst, [sums; 3], constants));
        Ok(())
    }
}
