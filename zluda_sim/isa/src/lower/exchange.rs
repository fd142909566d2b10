//! Lowers DPP, and the vector instructions that reach across lanes or registers.

use super::builder::{Builder, Pass, Place};
use super::vector::{Input, Masks, bit};
use super::{BAD_OPERAND, Lowered, NOT_SIMULATED};
use crate::decode::{DppPattern, Operand, Vector};
use crate::host::Routine;
use crate::ops::scalar::Relative;
use crate::ops::{self, Operation, Type, exchange};
use crate::step::Operands;
use crate::strict::Part;
use crate::wave::sgpr;

/// How a shuffle treats lanes that are inactive or have no source.
#[derive(Debug, Clone, Copy)]
pub struct Edges {
    fetch_inactive: bool,
    zero_if_missing: bool,
    /// The lanes of the pass that may be written.
    lanes: u32,
}

impl Edges {
    /// Inactive lanes read as zero.
    pub const ZERO: Edges = Edges { fetch_inactive: false, zero_if_missing: true, lanes: u32::MAX };
    /// Inactive lanes are read too.
    pub const ANY: Edges = Edges { fetch_inactive: true, ..Edges::ZERO };
}

impl Builder<'_> {
    /// Lowers the instruction if it is of this family, and says whether it is.
    pub fn exchange(&mut self, mnemonic: &str, instruction: &Vector) -> Lowered<bool> {
        use exchange::{MOVE_RELATIVE, SWAP_RELATIVE};
        match mnemonic {
            "v_nop" | "v_pipeflush" | "v_clrexcp" => Ok(()),
            "v_readfirstlane_b32" => {
                self.read_lane(exchange::READ_FIRST_LANE, instruction, Operand::Null)
            }
            "v_readlane_b32" => {
                self.read_lane(exchange::READ_LANE, instruction, instruction.src[1])
            }
            "v_writelane_b32" => self.write_lane(instruction),
            "v_permlane16_b32" => self.permlane(instruction, exchange::permlane(false)),
            "v_permlanex16_b32" => self.permlane(instruction, exchange::permlane(true)),
            "v_permlane16_var_b32" => self.permlane(instruction, exchange::permlane_by_lane(false)),
            "v_permlanex16_var_b32" => self.permlane(instruction, exchange::permlane_by_lane(true)),
            "v_permlane64_b32" => self.swap_banks(instruction),
            "v_swap_b32" => self.swap(instruction, "v_mov_b32"),
            "v_swap_b16" => self.swap(instruction, "v_mov_b16"),
            "v_movrels_b32" => self.relative(MOVE_RELATIVE, Relative::Source, instruction),
            "v_movreld_b32" => self.relative(MOVE_RELATIVE, Relative::Destination, instruction),
            "v_movrelsd_b32" => self.relative(MOVE_RELATIVE, Relative::Both, instruction),
            "v_movrelsd_2_b32" => self.relative(MOVE_RELATIVE, Relative::Separately, instruction),
            "v_swaprel_b32" => self.relative(SWAP_RELATIVE, Relative::Separately, instruction),
            _ => return Ok(false),
        }
        .map(|()| true)
    }

    /// Shuffles `source` by a pattern of the rows in `selectors`. Gives the result, and the pass
    /// without the lanes that must not be written.
    pub fn shuffle(
        &mut self,
        pass: Pass,
        source: u16,
        pattern: &Operation,
        selectors: &[u16],
        edges: Edges,
    ) -> (u16, Pass) {
        let pattern = self.evaluate(pass, pattern, selectors);
        let (dst, exec) = (self.temporary_rows(1), self.temporary_pair());
        let every_lane = |wanted: bool| if wanted { u32::MAX } else { 0 };
        let operands = Operands {
            mask_out: exec,
            constants: [every_lane(edges.fetch_inactive), edges.lanes],
            ..pass.operands(dst, &[source, pattern])
        };
        let routine =
            if edges.zero_if_missing { exchange::SHUFFLE_OR_ZERO } else { exchange::SHUFFLE };
        self.emit(routine, operands);
        (dst, Pass { exec, ..pass })
    }

    /// Moves the first source between lanes, if the instruction has DPP.
    pub fn apply_dpp(
        &mut self,
        pass: Pass,
        instruction: &Vector,
        source: &mut Place,
    ) -> Lowered<Pass> {
        let Some(dpp) = instruction.dpp else { return Ok(pass) };
        let pattern = match dpp.pattern {
            DppPattern::Row(control) => exchange::dpp_row(control).ok_or(BAD_OPERAND)?,
            DppPattern::Octet(selectors) => exchange::dpp_octet(selectors),
        };
        let edges = Edges {
            fetch_inactive: dpp.fetch_inactive,
            zero_if_missing: dpp.zero_if_missing,
            lanes: (dpp.lanes >> (32 * pass.bank)) as u32,
        };
        let (row, pass) = self.shuffle(pass, pass.row(*source), &pattern, &[], edges);
        *source = Place::Shared(row);
        Ok(pass)
    }

    fn vector_source(&mut self, instruction: &Vector) -> Lowered<Place> {
        match (instruction.src[0], instruction.dpp) {
            (Operand::Vgpr(register), None) => self.vgprs(register, 1),
            _ => Err(BAD_OPERAND),
        }
    }

    fn read_lane(&mut self, routine: Routine, instruction: &Vector, lane: Operand) -> Lowered {
        let source = Pass::of_bank(0).row(self.vector_source(instruction)?);
        let dst = self.scalar_destination(instruction.scalar_dst, 1)?;
        self.one_lane(routine, dst.into(), source, lane)
    }

    fn write_lane(&mut self, instruction: &Vector) -> Lowered {
        let dst = Pass::of_bank(0).row(self.results(instruction.dst, 1)?);
        let source = self.scalar_register(instruction.src[0], Type::U32)?;
        self.one_lane(exchange::WRITE_LANE, dst, source.into(), instruction.src[1])
    }

    pub fn one_lane(&mut self, routine: Routine, dst: u16, source: u16, lane: Operand) -> Lowered {
        let (register, constant) = self.scalar_source(lane, Type::U32)?;
        let (src, constants) =
            ([source, register.into(), sgpr::ZERO.into()], [self.wave_size(), constant]);
        self.emit(routine, Operands { dst, src, constants, ..Operands::default() });
        Ok(())
    }

    fn permlane(&mut self, instruction: &Vector, pattern: Operation) -> Lowered {
        let (dst, source) = (self.results(instruction.dst, 1)?, self.vector_source(instruction)?);
        let low = self.place(instruction.src[1], Type::U32, Part::Whole)?;
        let high = self.place(instruction.src[2], Type::U32, Part::Whole)?;
        let (fetch_inactive, zero_if_missing) =
            (bit(instruction.op_sel, 0), bit(instruction.op_sel, 1));
        let edges = Edges { fetch_inactive, zero_if_missing, lanes: u32::MAX };
        self.each_pass(|this, pass| {
            let selectors = [pass.row(low), pass.row(high)];
            let (row, pass) = this.shuffle(pass, pass.row(source), &pattern, &selectors, edges);
            this.copy(pass, pass.row(dst), row);
            Ok(())
        })
    }

    /// `v_permlane64_b32`, which does nothing in a wave32.
    fn swap_banks(&mut self, instruction: &Vector) -> Lowered {
        let (dst, source) = (self.results(instruction.dst, 1)?, self.vector_source(instruction)?);
        if self.banks() == 2 {
            let [lower, upper] = [0, 1].map(Pass::of_bank);
            let saved = self.save(lower.row(source));
            self.copy(lower, lower.row(dst), upper.row(source));
            self.copy(upper, upper.row(dst), saved);
        }
        Ok(())
    }

    fn swap(&mut self, instruction: &Vector, copy: &str) -> Lowered {
        let copy = ops::vector(copy).ok_or(NOT_SIMULATED)?;
        let (Operand::Vgpr(_), None) = (instruction.src[0], instruction.dpp) else {
            return Err(BAD_OPERAND);
        };
        let first = self.input(instruction, 0, copy.result)?;
        let (dst, high) = instruction.destination(copy.result);
        let second = Input { place: self.result(dst, copy.result, high)?, high, ..first };
        self.each_pass(|this, pass| {
            let saved = Input { place: Place::Shared(this.save(pass.row(second.place))), ..second };
            for (from, to) in [(first, second), (saved, first)] {
                let output = instruction.output(pass.row(to.place), to.high);
                this.operate(pass, &copy, &[from], Masks::NONE, output);
            }
            Ok(())
        })
    }

    fn relative(&mut self, routine: Routine, kind: Relative, instruction: &Vector) -> Lowered {
        let dst = self.results(instruction.dst, 1)?;
        let source = match (kind, instruction.dpp) {
            (Relative::Destination, None) => {
                self.place(instruction.src[0], Type::U32, Part::Whole)?
            }
            _ => self.vector_source(instruction)?,
        };
        let constants = [kind as u32, self.vgpr_count()];
        self.each_pass(|this, pass| {
            this.emit(
                routine,
                Operands { constants, ..pass.operands(pass.row(dst), &[pass.row(source)]) },
            );
            Ok(())
        })
    }
}
