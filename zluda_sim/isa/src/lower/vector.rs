//! Lowers vector instructions whose lanes are independent.
//!
//! Each source is brought to the 32 or 64 bits that the routine takes: its half chosen and widened,
//! its sign modified, a denormal flushed. The result is scaled, clamped, flushed and narrowed. A
//! plain instruction needs none of that, and is one step.

use super::builder::{Builder, Pass, Place, part};
use super::{BAD_OPERAND, Lowered, NOT_SIMULATED};
use crate::decode::{Field, Operand, Rest, Vector};
use crate::mode::{Mode, Precision, Round};
use crate::ops::{self, Denormals, Operation, Type, approximate, modifier};
use crate::step::Operands;
use crate::strict::{Part, Use};
use crate::wave::{row, sgpr};

/// A source, and what is to be done to it.
#[derive(Debug, Clone, Copy)]
pub struct Input {
    pub place: Place,
    pub ty: Type,
    /// Whether a 16-bit source is the upper half.
    pub high: bool,
    pub abs: bool,
    pub neg: bool,
}

/// Where a result goes, and what is done to it first.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub row: u16,
    pub high: bool,
    pub clamp: bool,
    pub output_modifier: u8,
}

/// The SGPRs that give and take a bit for each lane of the wave.
#[derive(Debug, Clone, Copy)]
pub struct Masks {
    pub input: u8,
    pub output: u8,
}

impl Masks {
    pub const NONE: Masks = Masks { input: sgpr::ZERO, output: sgpr::DISCARD };
}

pub fn bit(field: u8, position: usize) -> bool {
    field >> position & 1 != 0
}

impl Field {
    fn part(self) -> Part {
        if self.width == 32 { Part::Whole } else { Part::half(self.start >= 16) }
    }
}

impl Vector {
    /// The register and half that a 16-bit operand's number means. The destination is position 3.
    pub(super) fn half(&self, register: u8, position: usize) -> (u8, bool) {
        match self.halves_in_numbers {
            true => (register & 0x7f, register >= 0x80),
            false => (register, bit(self.op_sel, position)),
        }
    }

    /// The destination's register, and whether a result of type `ty` goes to its upper half.
    pub(super) fn destination(&self, ty: Type) -> (u8, bool) {
        if ty.is_half() { self.half(self.dst, 3) } else { (self.dst, false) }
    }

    pub(super) fn output(&self, row: u16, high: bool) -> Output {
        Output { row, high, clamp: self.clamp, output_modifier: self.output_modifier }
    }
}

impl Builder<'_> {
    pub fn vector(&mut self, mnemonic: &str, instruction: &Vector) -> Lowered {
        if self.exchange(mnemonic, instruction)? || self.packed(mnemonic, instruction)? {
            return Ok(());
        }
        if let Some(name) = mnemonic.strip_prefix("v_s_") {
            return self.on_one_lane(&format!("v_{name}"), instruction);
        }
        let mut operation = self.vector_operation(mnemonic).ok_or(NOT_SIMULATED)?;
        // Their shift is 16 bits wide, which is worth a step only if it is in the upper half.
        if matches!(mnemonic, "v_alignbit_b32" | "v_alignbyte_b32") && bit(instruction.op_sel, 2) {
            operation.sources[2] = Type::U16;
        }
        self.lanewise(&operation, instruction)
    }

    pub fn vector_operation(&self, mnemonic: &str) -> Option<Operation> {
        let moved = self.strict().and_then(|seed| approximate::operation(mnemonic, seed));
        moved.or_else(|| ops::vector(mnemonic))
    }

    /// Two instructions at once. The first's result is held back if the second reads that register.
    pub fn dual(&mut self, mnemonics: [&str; 2], [first, second]: &[Vector; 2]) -> Lowered {
        if self.banks() != 1 || first.dpp.is_some() || second.dpp.is_some() {
            return Err(crate::FaultKind::IllegalInstruction("dual issue needs wave32 and no DPP"));
        }
        let [first_name, second_name] = mnemonics.map(|name| name.replacen("v_dual_", "v_", 1));
        if !second.src.contains(&Operand::Vgpr(first.dst)) {
            self.vector(&first_name, first)?;
            return self.vector(&second_name, second);
        }
        let pass = Pass::of_bank(0);
        let register = pass.row(self.results(first.dst, 1)?);
        let old = self.save(register);
        self.vector(&first_name, first)?;
        let new = self.save(register);
        self.copy(pass, register, old);
        self.vector(&second_name, second)?;
        self.copy(pass, register, new);
        Ok(())
    }

    pub fn lanewise(&mut self, operation: &Operation, instruction: &Vector) -> Lowered {
        let (first, high) = instruction.destination(operation.result);
        let first = if operation.result == Type::Flag { 0 } else { first };
        let dst = match instruction.result_field {
            Some((field, rest)) => {
                let part = if rest == Rest::Kept { field.part() } else { Part::Whole };
                self.vector_operand(Use { first, count: 1, part, written: true })?
            }
            None => self.result(first, operation.result, high)?,
        };
        let (mut inputs, mut masks) = (Vec::new(), Masks::NONE);
        for (position, &ty) in operation.sources.iter().enumerate() {
            match ty {
                Type::Implicit => {}
                Type::Flag => {
                    let mask = *instruction.src.get(position).unwrap_or(&Operand::Sgpr(sgpr::VCC));
                    masks.input = self.scalar_register(mask, self.mask_type())?;
                }
                _ if operation.accumulates && position == 2 => {
                    let (count, part) = (ty.words(), part(ty, high));
                    self.vector_operand(Use { first, count, part, written: false })?;
                    inputs.push(Input { place: dst, ty, high, abs: false, neg: false });
                }
                _ => inputs.push(self.input(instruction, position, ty)?),
            }
        }
        if operation.writes_flag {
            masks.output = self.scalar_destination(instruction.scalar_dst, self.banks())?;
        }
        let has_fields = instruction.source_fields[0].is_some();
        let is_wide = inputs.iter().any(|input| input.ty.words() != 1);
        if instruction.dpp.is_some() && is_wide
            || has_fields && (is_wide || operation.result.words() > 1)
        {
            return Err(BAD_OPERAND);
        }
        self.each_pass(|this, pass| {
            let mut inputs = inputs.clone();
            let pass = this.apply_dpp(pass, instruction, &mut inputs[0].place)?;
            for (input, field) in inputs.iter_mut().zip(instruction.source_fields) {
                field
                    .into_iter()
                    .for_each(|field| input.place = this.extract(pass, input.place, field));
            }
            let row = pass.row(dst);
            let Some((field, rest)) = instruction.result_field else {
                this.operate(pass, operation, &inputs, masks, instruction.output(row, high));
                return Ok(());
            };
            let result = this.save(row::ZERO);
            this.operate(pass, operation, &inputs, masks, instruction.output(result, false));
            this.deposit(pass, row, result, field, rest);
            Ok(())
        })
    }

    /// A field of a source, moved to its low end and extended.
    fn extract(
        &mut self,
        pass: Pass,
        source: Place,
        Field { start, width, signed }: Field,
    ) -> Place {
        let routine = if signed { modifier::SIGN_EXTEND } else { modifier::ZERO_EXTEND };
        Place::Shared(self.derive(
            routine,
            pass.row(source),
            [32 - start - width, 32 - width].map(u32::from),
        ))
    }

    /// Writes the low bits of `result` to a field of `dst`.
    fn deposit(&mut self, pass: Pass, dst: u16, result: u16, field: Field, rest: Rest) {
        let extended = self.extract(pass, Place::Shared(result), Field { start: 0, ..field });
        let moved = self.derive(modifier::ZERO_EXTEND, pass.row(extended), [field.start.into(), 0]);
        let written = if rest == Rest::Kept {
            u32::MAX >> (32 - field.width) << field.start
        } else {
            u32::MAX
        };
        self.apply(pass, &modifier::merge().parameter(written), dst, &[moved, dst]);
    }

    pub fn input(&mut self, instruction: &Vector, position: usize, ty: Type) -> Lowered<Input> {
        let (operand, high) = match instruction.src[position] {
            Operand::Vgpr(register) if ty.is_half() => {
                let (register, high) = instruction.half(register, position);
                (Operand::Vgpr(register), high)
            }
            other => (other, bit(instruction.op_sel, position)),
        };
        let (abs, neg) = (bit(instruction.abs, position), bit(instruction.neg, position));
        let field =
            instruction.source_fields.get(position).copied().flatten().filter(|it| it.width < 32);
        Ok(Input {
            place: self.place(operand, ty, field.map_or(part(ty, high), Field::part))?,
            ty,
            high,
            abs,
            neg,
        })
    }

    /// One pass of an operation, from its sources to its destination.
    pub fn operate(
        &mut self,
        pass: Pass,
        operation: &Operation,
        inputs: &[Input],
        masks: Masks,
        output: Output,
    ) {
        let rows: Vec<u16> =
            inputs.iter().map(|input| self.prepare(pass, input, operation.denormals)).collect();
        self.compute(pass, operation, &rows, masks, output);
    }

    /// The rows that hold a source as its routine takes it.
    pub fn prepare(&mut self, pass: Pass, input: &Input, denormals: Denormals) -> u16 {
        let mut row = pass.row(input.place);
        let (left, at) = if input.high { (0, 16) } else { (16, 0) };
        let sign = if input.ty.is_half() { 0x8000 << at } else { 1 << 31 };
        if input.abs || input.neg {
            let signs = [sign * u32::from(input.abs), sign * u32::from(input.neg)];
            row = if input.ty.words() == 2 {
                let low = self.save(row);
                self.derive(modifier::SIGN, row + 1, signs);
                low
            } else {
                self.derive(modifier::SIGN, row, signs)
            };
        }
        row = match input.ty {
            Type::U16 | Type::F16Bits => self.derive(modifier::ZERO_EXTEND, row, [left, 16]),
            Type::I16 => self.derive(modifier::SIGN_EXTEND, row, [left, 16]),
            Type::F16 => self.derive(modifier::WIDEN, row, [at, 0]),
            Type::BF16 if input.high => self.derive(modifier::SIGN, row, [0xffff, 0]),
            Type::BF16 => self.derive(modifier::ZERO_EXTEND, row, [16, 0]),
            _ => row,
        };
        let flushes = match (denormals, input.ty.precision()) {
            (_, None) | (Denormals::KeepSources, _) => false,
            (Denormals::FlushSingle, Some(Precision::Single)) => true,
            (_, Some(precision)) => self.mode.flushes_inputs(precision),
        };
        if flushes { self.evaluate(pass, &flush(input.ty), &[row]) } else { row }
    }

    /// Runs an operation on prepared rows, and finishes its result.
    pub fn compute(
        &mut self,
        pass: Pass,
        operation: &Operation,
        rows: &[u16],
        masks: Masks,
        output: Output,
    ) {
        let ty = operation.result;
        let round =
            ty.precision().map_or(Round::NearestEven, |precision| self.mode.round(precision));
        let saturating = operation.saturating.filter(|_| output.clamp);
        let directed = operation.directed.filter(|_| round != Round::NearestEven);
        // A half-precision instruction's single-precision routine must round in the same direction.
        let Mode(mode) = if ty == Type::F16 { self.mode.with(3, round as u32) } else { self.mode };
        let row = if ty.is_half() { self.temporary_rows(1) } else { output.row };
        let operands = Operands {
            mask_in: masks.input + pass.bank,
            mask_out: masks.output + pass.bank,
            constants: [mode, operation.parameter],
            ..pass.operands(row, rows)
        };
        self.emit(saturating.or(directed).unwrap_or(operation.routine), operands);

        if let Some(precision) = ty.precision() {
            self.finish_float(pass, operation, precision, row, output);
        } else if saturating.is_some() && ty.is_half() {
            self.apply(pass, &modifier::saturate_half(ty == Type::I16), row, &[row]);
        }
        if ty.is_half() {
            self.narrow(pass, ty, row, output);
        }
    }

    fn finish_float(
        &mut self,
        pass: Pass,
        operation: &Operation,
        precision: Precision,
        row: u16,
        output: Output,
    ) {
        let (ty, flushes) = (operation.result, self.mode.flushes_outputs(precision));
        if output.output_modifier != 0 && flushes && !self.mode.ieee() {
            let factor: f32 = [2.0, 4.0, 0.5][usize::from(output.output_modifier - 1)];
            self.apply(
                pass,
                &modifier::scale(ty == Type::F64).parameter(factor.to_bits()),
                row,
                &[row],
            );
        }
        if output.clamp {
            self.apply(pass, &modifier::clamp(ty == Type::F64), row, &[row]);
        }
        let always = operation.denormals == Denormals::FlushSingle && ty == Type::F32;
        // A half is flushed after it is rounded.
        if always || flushes && ty != Type::F16 {
            self.apply(pass, &flush(ty), row, &[row]);
        }
    }

    /// Writes a 16-bit result to its half of the destination. The other half stays.
    fn narrow(&mut self, pass: Pass, ty: Type, row: u16, output: Output) {
        let plain = self.mode.round(Precision::HalfOrDouble) == Round::NearestEven
            && !self.mode.flushes_outputs(Precision::HalfOrDouble)
            && !self.mode.saturates_half();
        let (routine, row) = match ty {
            Type::F16 if plain => (modifier::NARROW, row),
            Type::F16 => {
                (modifier::INSERT, self.evaluate(pass, &modifier::narrow_by_mode(), &[row]))
            }
            Type::BF16 => {
                (modifier::INSERT, self.evaluate(pass, &modifier::narrow_to_bfloat(), &[row]))
            }
            _ => (modifier::INSERT, row),
        };
        let constants = [0, if output.high { 16 } else { 0 }];
        self.emit(routine, Operands { constants, ..pass.operands(output.row, &[row]) });
    }
}

/// Flushes the denormals of a type, as its routines hold it.
fn flush(ty: Type) -> Operation {
    match ty {
        Type::F64 => modifier::flush_double(),
        Type::F16 => modifier::flush_single().parameter(modifier::SMALLEST_HALF.to_bits()),
        _ => modifier::flush_single().parameter(f32::MIN_POSITIVE.to_bits()),
    }
}
