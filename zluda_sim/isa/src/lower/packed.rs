//! Lowers instructions on several values per register: packed arithmetic, mixed precision and dot
//! products. They come down to the operations on single values.

use super::builder::Builder;
use super::vector::{Input, Masks, Output, bit};
use super::{Lowered, NOT_SIMULATED};
use crate::decode::{Operand, Vector};
use crate::ops::matrix;
use crate::ops::{self, Denormals, Operation, Type};
use crate::strict::Part;

fn operation(mnemonic: &str) -> Lowered<Operation> {
    ops::vector(mnemonic).ok_or(NOT_SIMULATED)
}

impl Builder<'_> {
    /// Lowers the instruction if it is of this family, and says whether it is.
    pub fn packed(&mut self, mnemonic: &str, instruction: &Vector) -> Lowered<bool> {
        match mnemonic {
            "v_fma_mix_f32" => self.mixed(instruction, Type::F32, false),
            "v_fma_mixlo_f16" => self.mixed(instruction, Type::F16, false),
            "v_fma_mixhi_f16" => self.mixed(instruction, Type::F16, true),
            "v_dot2_f32_f16" => self.dot(instruction, Type::F16, Type::F32),
            "v_dot2_f32_bf16" => self.dot(instruction, Type::BF16, Type::F32),
            "v_dot2_f16_f16" => self.dot(instruction, Type::F16, Type::F16),
            "v_dot2_bf16_bf16" => self.dot(instruction, Type::BF16, Type::BF16),
            "v_dot2acc_f32_f16" => self.dot(&accumulating(instruction), Type::F16, Type::F32),
            "v_dot2acc_f32_bf16" => self.dot(&accumulating(instruction), Type::BF16, Type::F32),
            "v_pk_fmac_f16" => {
                self.both_halves(&operation("v_fma_f16")?, &accumulating(instruction))
            }
            // Their NEG field says which sources are signed.
            "v_dot4_i32_iu8" | "v_dot8_i32_iu4" => {
                let operation = operation(mnemonic)?.parameter(instruction.neg.into());
                self.lanewise(&operation, &Vector { neg: 0, ..*instruction })
            }
            _ => match (mnemonic.strip_prefix("v_pk_"), matrix::instruction(mnemonic)) {
                (Some(name), _) => self.both_halves(&operation(&format!("v_{name}"))?, instruction),
                (_, Some(product)) => self.wmma(product, instruction),
                _ => return Ok(false),
            },
        }
        .map(|()| true)
    }

    /// A packed source, as the lower and the upper operation take it.
    fn pair(&mut self, instruction: &Vector, position: usize, ty: Type) -> Lowered<[Input; 2]> {
        let operand = instruction.src[position];
        let half = |field: u8| Part::half(bit(field, position));
        let part = instruction.op_sel_hi.map(|upper| half(instruction.op_sel).with(half(upper)));
        let place = self.place(operand, ty, part.unwrap_or(Part::Whole))?;
        let (abs, neg) = (bit(instruction.abs, position), bit(instruction.neg, position));
        let low = Input { place, ty, high: false, abs, neg };
        Ok(match instruction.op_sel_hi {
            Some(op_sel_hi) => [
                Input { high: bit(instruction.op_sel, position), ..low },
                Input {
                    high: bit(op_sel_hi, position),
                    neg: bit(instruction.neg_hi, position),
                    ..low
                },
            ],
            // Without that field, an inline constant serves both.
            None => [
                low,
                Input { high: !matches!(operand, Operand::Integer(_) | Operand::Float(_)), ..low },
            ],
        })
    }

    fn both_halves(&mut self, operation: &Operation, instruction: &Vector) -> Lowered {
        let dst = self.results(instruction.dst, 1)?;
        let types = operation.sources.iter().take_while(|ty| ty.is_half()).enumerate();
        let pairs: Vec<_> = types
            .map(|(position, &ty)| self.pair(instruction, position, ty))
            .collect::<Lowered<_>>()?;
        self.each_pass(|this, pass| {
            let mut pairs = pairs.clone();
            let pass = this.apply_dpp(pass, instruction, &mut pairs[0][0].place)?;
            pairs[0][1].place = pairs[0][0].place;
            // Both halves are read before either is written.
            let halves = [0, 1].map(|half| -> Vec<u16> {
                pairs
                    .iter()
                    .map(|pair| this.prepare(pass, &pair[half], operation.denormals))
                    .collect()
            });
            for (rows, high) in halves.iter().zip([false, true]) {
                let output = instruction.output(pass.row(dst), high);
                this.compute(pass, operation, rows, Masks::NONE, output);
            }
            Ok(())
        })
    }

    /// `v_fma_mix*`: OPSEL_HI makes a source a half, and NEG_HI means `abs`.
    fn mixed(&mut self, instruction: &Vector, result: Type, high: bool) -> Lowered {
        let halves = instruction.op_sel_hi.unwrap_or(0);
        let sources =
            [0, 1, 2].map(|position| if bit(halves, position) { Type::F16 } else { Type::F32 });
        let op_sel = instruction.op_sel | u8::from(high) << 3;
        let instruction = Vector { abs: instruction.neg_hi, op_sel, ..*instruction };
        self.lanewise(&operation("v_fma_f32")?.typed(&sources, result), &instruction)
    }

    /// A dot product of two pairs, as two multiply-adds in single precision.
    fn dot(&mut self, instruction: &Vector, element: Type, result: Type) -> Lowered {
        let (dst, high) = instruction.destination(result);
        let dst = self.result(dst, result, high)?;
        let (a, b) = (self.pair(instruction, 0, element)?, self.pair(instruction, 1, element)?);
        let addend = self.input(instruction, 2, result)?;
        let fma = operation("v_fma_f32")?;
        let last = fma.clone().typed(&[], result);
        self.each_pass(|this, pass| {
            let mut place = a[0].place;
            let pass = this.apply_dpp(pass, instruction, &mut place)?;
            let [a_low, b_low, a_high, b_high, addend] =
                [Input { place, ..a[0] }, b[0], Input { place, ..a[1] }, b[1], addend]
                    .map(|input| this.prepare(pass, &input, Denormals::KeepSources));
            let partial = this.evaluate(pass, &fma, &[a_low, b_low, addend]);
            let output = Output { row: pass.row(dst), high, clamp: false, output_modifier: 0 };
            this.compute(pass, &last, &[a_high, b_high, partial], Masks::NONE, output);
            Ok(())
        })
    }
}

/// The instruction with its destination as its third source.
fn accumulating(instruction: &Vector) -> Vector {
    let [a, b, _] = instruction.src;
    Vector { src: [a, b, Operand::Vgpr(instruction.dst)], ..*instruction }
}
