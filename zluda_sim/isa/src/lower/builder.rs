//! What every kind of lowering needs: operands checked and turned into indices, and temporaries.
//!
//! Temporaries last until the end of their instruction, or of the pass that took them.

use super::{BAD_OPERAND, Lowered, Start, Target};
use crate::decode::Operand;
use crate::host::Routine;
use crate::mode::Mode;
use crate::ops::{self, Operation, Type, modifier};
use crate::step::{Operands, Step};
use crate::strict::{Part, Registers, Use};
use crate::wave::{LANES, row, sgpr};
use crate::{FaultKind, Generation};

pub struct Builder<'a> {
    target: &'a Target,
    pub steps: Vec<Step>,
    /// The mode in which the next instruction runs.
    pub mode: Mode,
    /// The address after the instruction being lowered.
    pub next_pc: u64,
    pub polls: u32,
    /// The registers that the instruction has named so far.
    pub named: Registers,
    free_row: u16,
    free_sgpr: u8,
}

/// One run of a vector instruction, over 32 lanes.
#[derive(Debug, Clone, Copy)]
pub struct Pass {
    /// 0, or 1 for a wave64's upper lanes.
    pub bank: u8,
    /// The SGPR that says which of them run.
    pub exec: u8,
}

/// Where a vector operand is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Vgpr(u8),
    /// A row that serves every pass.
    Shared(u16),
}

impl Pass {
    pub fn of_bank(bank: u8) -> Self {
        Pass { bank, exec: sgpr::EXEC + bank }
    }

    pub fn row(self, place: Place) -> u16 {
        match place {
            Place::Vgpr(register) => u16::from(register) + row::UPPER * u16::from(self.bank),
            Place::Shared(row) => row,
        }
    }

    /// Operands for this pass, with every source that is not given reading zero.
    pub fn operands(self, dst: u16, sources: &[u16]) -> Operands {
        let mut src = [row::ZERO; 3];
        src[..sources.len()].copy_from_slice(sources);
        let first_lane = self.bank * LANES as u8;
        let (exec, mask_out) = (self.exec, sgpr::DISCARD);
        Operands { dst, src, exec, mask_out, first_lane, ..Operands::default() }
    }
}

impl<'a> Builder<'a> {
    pub fn new(target: &'a Target, Start { pc, mode }: Start) -> Self {
        Builder {
            target,
            steps: Vec::new(),
            mode,
            next_pc: pc,
            polls: 0,
            named: Registers::default(),
            free_row: 0,
            free_sgpr: 0,
        }
    }

    pub fn begin_instruction(&mut self, words: u32) {
        self.next_pc += 4 * u64::from(words);
        (self.free_row, self.free_sgpr) = (row::TEMPORARIES.start, sgpr::TEMPORARIES);
        self.named.vector.clear();
    }

    /// The seed, in strict mode.
    pub fn strict(&self) -> Option<u64> {
        self.target.strict
    }

    pub fn generation(&self) -> Generation {
        self.target.gpu.generation
    }

    pub fn banks(&self) -> u8 {
        self.target.descriptor.banks()
    }

    pub fn wave_size(&self) -> u32 {
        self.target.descriptor.wave_size
    }

    pub fn vgpr_count(&self) -> u32 {
        self.target.descriptor.vgprs
    }

    pub fn emit(&mut self, routine: Routine, operands: Operands) {
        self.steps.push(Step { entry: routine.entry(self.target.tier), operands });
    }

    /// Lowers once for each bank.
    pub fn each_pass(&mut self, mut lower: impl FnMut(&mut Self, Pass) -> Lowered) -> Lowered {
        let free_row = self.free_row;
        (0..self.banks()).try_for_each(|bank| {
            self.free_row = free_row;
            lower(self, Pass::of_bank(bank))
        })
    }

    pub fn temporary_rows(&mut self, count: u8) -> u16 {
        self.free_row += u16::from(count);
        debug_assert!(self.free_row <= row::TEMPORARIES.end);
        self.free_row - u16::from(count)
    }

    pub fn temporary_pair(&mut self) -> u8 {
        self.free_sgpr += 2;
        self.free_sgpr - 2
    }

    /// Runs a routine that prepares a source, into a new temporary.
    pub fn derive(&mut self, routine: Routine, source: u16, constants: [u32; 2]) -> u16 {
        let dst = self.temporary_rows(1);
        self.emit(routine, Operands { dst, src: [source; 3], constants, ..Operands::default() });
        dst
    }

    /// Runs an operation's plain routine on rows.
    pub fn apply(&mut self, pass: Pass, operation: &Operation, dst: u16, sources: &[u16]) {
        let constants = [self.mode.0, operation.parameter];
        self.emit(operation.routine, Operands { constants, ..pass.operands(dst, sources) });
    }

    /// Likewise, into new temporaries.
    pub fn evaluate(&mut self, pass: Pass, operation: &Operation, sources: &[u16]) -> u16 {
        let dst = self.temporary_rows(operation.result.words());
        self.apply(pass, operation, dst, sources);
        dst
    }

    /// Copies the active lanes of a row.
    pub fn copy(&mut self, pass: Pass, dst: u16, source: u16) {
        self.emit(modifier::COPY, pass.operands(dst, &[source]));
    }

    /// Copies all lanes of a row to a new temporary.
    pub fn save(&mut self, source: u16) -> u16 {
        self.derive(modifier::SIGN, source, [0, 0])
    }

    /// A source of `count` VGPRs from `first`.
    pub fn vgprs(&mut self, first: u8, count: u8) -> Lowered<Place> {
        self.vector_operand(Use { first, count, part: Part::Whole, written: false })
    }

    /// A destination of `count` VGPRs from `first`.
    pub fn results(&mut self, first: u8, count: u8) -> Lowered<Place> {
        self.vector_operand(Use { first, count, part: Part::Whole, written: true })
    }

    /// A destination of type `ty`, which is the upper half of its register if `high`.
    pub fn result(&mut self, first: u8, ty: Type, high: bool) -> Lowered<Place> {
        self.vector_operand(Use { first, count: ty.words(), part: part(ty, high), written: true })
    }

    /// An operand in VGPRs, if the kernel has them.
    pub fn vector_operand(&mut self, operand: Use) -> Lowered<Place> {
        let (end, count) = (u32::from(operand.first) + u32::from(operand.count), self.vgpr_count());
        if end > count {
            return Err(FaultKind::Register { register: end - 1, count });
        }
        self.named.vector.push(operand);
        Ok(Place::Vgpr(operand.first))
    }

    /// A vector instruction's source. A scalar is broadcast now, before any pass can overwrite it.
    pub fn place(&mut self, operand: Operand, ty: Type, part: Part) -> Lowered<Place> {
        if let Operand::Vgpr(first) = operand {
            return self.vector_operand(Use { first, count: ty.words(), part, written: false });
        }
        let value = self.scalar_value(operand, ty)?;
        if value == (sgpr::ZERO, 0) && ty.words() == 1 {
            return Ok(Place::Shared(row::ZERO));
        }
        let first = self.free_row;
        for word in 0..ty.words() {
            let constant = (value.1 >> (32 * word)) as u32;
            self.derive(modifier::BROADCAST, (value.0 + word).into(), [constant, 0]);
        }
        Ok(Place::Shared(first))
    }

    /// A scalar routine's source: a register, and a constant that is ORed into it.
    pub fn scalar_source(&mut self, operand: Operand, ty: Type) -> Lowered<(u8, u32)> {
        match self.scalar_value(operand, ty)? {
            (_, constant) if constant >> 32 != 0 => Ok((self.constant_pair(constant), 0)),
            (register, constant) => Ok((register, constant as u32)),
        }
    }

    /// A register that holds a scalar operand.
    pub fn scalar_register(&mut self, operand: Operand, ty: Type) -> Lowered<u8> {
        Ok(match self.scalar_value(operand, ty)? {
            (register, 0) => register,
            (_, constant) => self.constant_pair(constant),
        })
    }

    /// The first of the SGPRs that hold a source of `words` words.
    pub fn sgprs(&mut self, first: u8, words: u8) -> Lowered<u8> {
        self.named.scalar_sources |= Registers::scalars(first, words);
        aligned(first, words)
    }

    /// The first of the SGPRs that take a result of `words` words.
    pub fn scalar_destination(&mut self, operand: Operand, words: u8) -> Lowered<u8> {
        match operand {
            Operand::Null => Ok(sgpr::DISCARD),
            Operand::Sgpr(first) if first != sgpr::SCC => {
                self.named.scalar_results |= Registers::scalars(first, words);
                aligned(first, words)
            }
            _ => Err(BAD_OPERAND),
        }
    }

    /// A scalar operand, as a register or as a constant beside the zero register.
    fn scalar_value(&mut self, operand: Operand, ty: Type) -> Lowered<(u8, u64)> {
        match operand {
            Operand::Sgpr(first) => Ok((self.sgprs(first, ty.words())?, 0)),
            _ => Ok((sgpr::ZERO, constant(operand, ty)?)),
        }
    }

    pub fn set_pair(&mut self, dst: u8, value: u64) {
        let constants = [value as u32, (value >> 32) as u32];
        self.emit(
            ops::scalar::SET_PAIR,
            Operands { dst: dst.into(), constants, ..Operands::default() },
        );
    }

    pub fn constant_pair(&mut self, value: u64) -> u8 {
        let pair = self.temporary_pair();
        self.set_pair(pair, value);
        pair
    }

    /// The type of a value with a bit for each lane of the wave.
    pub fn mask_type(&self) -> Type {
        if self.banks() == 2 { Type::U64 } else { Type::U32 }
    }
}

/// The part of its register that an operand has.
pub fn part(ty: Type, high: bool) -> Part {
    if ty.is_half() { Part::half(high) } else { Part::Whole }
}

/// The hardware would ignore the low bits of a misaligned register, which the manual calls illegal.
fn aligned(first: u8, words: u8) -> Lowered<u8> {
    let misaligned = FaultKind::IllegalInstruction("a scalar register is misaligned");
    first.is_multiple_of(words.clamp(1, 4).next_power_of_two()).then_some(first).ok_or(misaligned)
}

/// The bits of an operand that is no register.
fn constant(operand: Operand, ty: Type) -> Lowered<u64> {
    let constant = match (operand, ty) {
        (Operand::Sgpr(_) | Operand::Vgpr(_) | Operand::Reserved, _) => return Err(BAD_OPERAND),
        (Operand::Null, _) => 0,
        (Operand::Address(address), _) => address,
        (Operand::Integer(value), _) => i64::from(value) as u64,
        (Operand::Literal(bits), Type::F64) => u64::from(bits) << 32,
        (Operand::Literal(bits), Type::I64) => i64::from(bits as i32) as u64,
        (Operand::Literal(bits), _) => bits.into(),
        (Operand::Float(value), Type::U64 | Type::I64 | Type::F64) => value.to_bits(),
        (Operand::Float(value), Type::F16 | Type::F16Bits) => {
            half::f16::from_f64_const(value).to_bits().into()
        }
        (Operand::Float(value), Type::BF16) => ((value as f32).to_bits() >> 16).into(),
        (Operand::Float(value), _) => (value as f32).to_bits().into(),
    };
    Ok(if ty.words() == 2 { constant } else { constant & 0xffff_ffff })
}
