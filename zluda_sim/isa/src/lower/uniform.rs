//! Lowers gfx12's floating-point instructions on scalar registers. Each is its vector twin, on one lane.

use super::builder::{Builder, Pass};
use super::vector::Masks;
use super::{BAD_OPERAND, Lowered, NOT_SIMULATED};
use crate::decode::{Operand, Scalar, Vector};
use crate::ops::{Type, exchange};
use crate::wave::{row, sgpr};

impl Builder<'_> {
    /// Lowers the instruction if it is of this family, and says whether it is.
    pub fn scalar_float(&mut self, mnemonic: &str, instruction: &Scalar) -> Lowered<bool> {
        if !mnemonic.contains("_f32") && !mnemonic.contains("_f16") {
            return Ok(false);
        }
        let Scalar { dst, src: [a, b], addend, .. } = *instruction;
        let op_sel = u8::from(mnemonic.contains("_hi_"));
        let twin = mnemonic.replacen("s_", "v_", 1).replace("_hi_", "_");
        let vector = Vector { scalar_dst: dst, src: [a, b, addend], op_sel, ..Vector::default() };
        self.on_one_lane(&twin, &vector).map(|()| true)
    }

    /// A comparison sets SCC. A result of 16 bits clears the upper half of its register.
    pub fn on_one_lane(&mut self, mnemonic: &str, instruction: &Vector) -> Lowered {
        let operation = self.vector_operation(mnemonic).ok_or(NOT_SIMULATED)?;
        let mut inputs = Vec::new();
        for (position, &ty) in
            operation.sources.iter().enumerate().filter(|it| *it.1 != Type::Implicit)
        {
            if let Operand::Vgpr(_) = instruction.src[position] {
                return Err(BAD_OPERAND);
            }
            inputs.push(self.input(instruction, position, ty)?);
        }
        let (pass, result) = (Pass { bank: 0, exec: self.constant_pair(1) }, self.save(row::ZERO));
        let masks = Masks { output: sgpr::SCC, ..Masks::NONE };
        self.operate(pass, &operation, &inputs, masks, instruction.output(result, false));
        if operation.result == Type::Flag {
            return Ok(());
        }
        let dst = self.scalar_destination(instruction.scalar_dst, 1)?;
        self.one_lane(exchange::READ_LANE, dst.into(), result, Operand::Null)
    }
}
