//! Turns the widening and narrowing that `ld`, `st` and `cvt` do in passing into conversions of
//! their own. Afterwards every register is as wide as its operand's type.

use crate::op::{Convert, Op};
use crate::program::{Instruction, Operand, Program, Register};
use crate::types::Type;

pub(super) fn run(program: &mut Program) {
    for function in &mut program.functions {
        for mut instruction in std::mem::take(&mut function.body) {
            let signature = instruction.op.signature();
            let (guard, span) = (instruction.guard, instruction.span);
            let resize = |to: (Register, Type), from: (Register, Type)| Instruction {
                guard,
                op: Op::Convert(Convert::plain(to.1, from.1)),
                results: vec![Some(to.0)],
                inputs: vec![Operand::Register(from.0)],
                span,
            };
            for (input, ty) in instruction.inputs.iter_mut().zip(signature.inputs) {
                if let Operand::Register(register) = input
                    && let declared = function.registers[register.0]
                    && declared.bits() != ty.bits()
                {
                    let fitted = function.new_register(ty);
                    function.body.push(resize((fitted, bits(ty)), (*register, bits(declared))));
                    *register = fitted;
                }
            }
            let mut extensions = Vec::new();
            for (result, ty) in instruction.results.iter_mut().zip(signature.results) {
                if let Some(register) = result
                    && let declared = function.registers[register.0]
                    && declared.bits() != ty.bits()
                {
                    let fitted = function.new_register(ty);
                    let from = if ty.is_signed() { ty } else { bits(ty) };
                    extensions.push(resize((*register, bits(declared)), (fitted, from)));
                    *register = fitted;
                }
            }
            function.body.push(instruction);
            function.body.extend(extensions);
        }
    }
}

fn bits(ty: Type) -> Type {
    Type::untyped(ty.bits()).unwrap_or(ty)
}
