//! Lowers scalar instructions: arithmetic, control flow, hardware registers and loads.

use super::builder::Builder;
use super::{BAD_OPERAND, Condition, Exit, Lowered, NOT_SIMULATED};
use crate::decode::{Operand, Scalar, ScalarMemory};
use crate::host::Routine;
use crate::ops::Type;
use crate::ops::scalar::{self, Relative};
use crate::step::{Operands, Transfer};
use crate::strict;
use crate::wave::sgpr;
use crate::{FaultKind, Generation};

const EXEC: Operand = Operand::Sgpr(sgpr::EXEC);
const UNKNOWN_MESSAGE: FaultKind = FaultKind::IllegalInstruction("the message is not simulated");
/// `llvm.debugtrap`, from which a wave resumes if no debugger is attached.
const DEBUG_TRAP: u8 = 3;

impl Builder<'_> {
    pub fn scalar(&mut self, mnemonic: &str, instruction: &Scalar) -> Lowered<Option<Exit>> {
        let Scalar { dst, src, immediate, .. } = *instruction;
        if let Some(exit) = self.control(mnemonic, instruction)? {
            return Ok(Some(exit));
        }
        match mnemonic {
            "s_waitcnt" | "s_waitcnt_vmcnt" | "s_waitcnt_expcnt" | "s_waitcnt_lgkmcnt"
            | "s_waitcnt_depctr" | "s_wait_event" => {}
            "s_wait_loadcnt" | "s_wait_dscnt" | "s_wait_loadcnt_dscnt" | "s_wait_kmcnt" => {}
            "s_wait_samplecnt" | "s_wait_bvhcnt" | "s_wait_expcnt" => {}
            // The wave has waited at its signal.
            "s_barrier_wait" if immediate == u16::MAX => {}
            "s_barrier_signal" | "s_barrier_wait" => {
                return Err(FaultKind::IllegalInstruction(
                    "only the workgroup's own barrier is simulated",
                ));
            }
            "s_waitcnt_vscnt" | "s_wait_storecnt" | "s_wait_storecnt_dscnt" | "s_wait_idle" => {
                self.emit(scalar::DRAIN_STORES, Operands::default())
            }
            "s_nop"
            | "s_delay_alu"
            | "s_clause"
            | "s_setprio"
            | "s_set_inst_prefetch_distance"
            | "s_version"
            | "s_wakeup"
            | "s_icache_inv"
            | "s_incperflevel"
            | "s_decperflevel"
            | "s_ttracedata"
            | "s_ttracedata_imm" => {}
            // No debugger is ever attached.
            "s_cbranch_cdbgsys"
            | "s_cbranch_cdbguser"
            | "s_cbranch_cdbgsys_or_user"
            | "s_cbranch_cdbgsys_and_user" => {}
            "s_trap" if immediate as u8 == DEBUG_TRAP => {}
            "s_trap" => return Err(FaultKind::Trap { id: immediate as u8 }),
            // An interrupt, whose waiter polls anyway; and giving up the registers before the end.
            "s_sendmsg" if matches!(immediate & 0xff, 1 | 3) => {}
            "s_sendmsg" => return Err(UNKNOWN_MESSAGE),
            "s_sendmsg_rtn_b32" => self.message(immediate, dst, "s_mov_b32")?,
            "s_sendmsg_rtn_b64" => self.message(immediate, dst, "s_mov_b64")?,
            "s_getpc_b64" => self.save_pc(dst)?,
            "s_round_mode" => return self.set_mode(Operand::Literal(immediate.into()), 0xf),
            "s_denorm_mode" => return self.set_mode(Operand::Literal(immediate.into()), 0xf0),
            "s_setreg_b32" | "s_setreg_imm32_b32" => match hardware_field(immediate) {
                [scalar::MODE_REGISTER, mask] => return self.set_mode(src[0], mask),
                // Where flat addresses find scratch, which here needs no set-up.
                [20 | 21, _] if self.generation() == Generation::Rdna2 => {}
                _ => return Err(FaultKind::IllegalInstruction("only MODE can be set")),
            },
            "s_getreg_b32" => {
                let (dst, constants) =
                    (self.scalar_destination(dst, 1)?.into(), hardware_field(immediate));
                let src = [u16::from(self.generation() == Generation::Rdna4); 3];
                self.emit(
                    scalar::GET_REGISTER,
                    Operands { dst, src, constants, ..Operands::default() },
                );
                // The cycle counter advances between blocks.
                return Ok(Some(Exit::Next));
            }
            "s_movrels_b32" => self.scalar_relative(instruction, Relative::Source, Type::U32)?,
            "s_movrels_b64" => self.scalar_relative(instruction, Relative::Source, Type::U64)?,
            "s_movreld_b32" => {
                self.scalar_relative(instruction, Relative::Destination, Type::U32)?
            }
            "s_movreld_b64" => {
                self.scalar_relative(instruction, Relative::Destination, Type::U64)?
            }
            "s_movrelsd_2_b32" => {
                self.scalar_relative(instruction, Relative::Separately, Type::U32)?
            }
            _ if self.scalar_float(mnemonic, instruction)? => {}
            _ => self.arithmetic(mnemonic, dst, src)?,
        }
        Ok(None)
    }

    /// The instructions that always end a block.
    fn control(&mut self, mnemonic: &str, instruction: &Scalar) -> Lowered<Option<Exit>> {
        let Scalar { dst, src, immediate, .. } = *instruction;
        let target = self.next_pc.wrapping_add_signed(4 * i64::from(immediate as i16));
        let wave64 = self.banks() == 2;
        let mut branch = |register, zero| {
            let pair = wave64 && register != sgpr::SCC;
            let register = self.sgprs(register, 1 + u8::from(pair))?;
            Lowered::Ok(Exit::Branch { condition: Condition { register, pair, zero }, target })
        };
        Ok(Some(match mnemonic {
            "s_endpgm" => Exit::End,
            "s_barrier" => Exit::Barrier,
            "s_barrier_signal" if src[0] == Operand::Integer(-1) => Exit::Barrier,
            "s_sleep_var" => Exit::Sleep { cycles: 64 },
            "s_sleep" => Exit::Sleep { cycles: 64 * u32::from(immediate & 0x7f) },
            "s_branch" => Exit::Branch { condition: Condition::ALWAYS, target },
            "s_cbranch_scc0" => branch(sgpr::SCC, true)?,
            "s_cbranch_scc1" => branch(sgpr::SCC, false)?,
            "s_cbranch_vccz" => branch(sgpr::VCC, true)?,
            "s_cbranch_vccnz" => branch(sgpr::VCC, false)?,
            "s_cbranch_execz" => branch(sgpr::EXEC, true)?,
            "s_cbranch_execnz" => branch(sgpr::EXEC, false)?,
            "s_setpc_b64" => Exit::Indirect { target: self.scalar_register(src[0], Type::U64)? },
            "s_call_b64" => {
                self.save_pc(dst)?;
                Exit::Branch { condition: Condition::ALWAYS, target }
            }
            "s_swappc_b64" => {
                let target = self.temporary_pair();
                self.scalar_operation("s_mov_b64", Operand::Sgpr(target), src)?;
                self.save_pc(dst)?;
                Exit::Indirect { target }
            }
            _ => return Ok(None),
        }))
    }

    /// Writes the address of the next instruction.
    fn save_pc(&mut self, dst: Operand) -> Lowered {
        let dst = self.scalar_destination(dst, 2)?;
        self.set_pair(dst, self.next_pc);
        Ok(())
    }

    /// An instruction from the table, or one that applies such an instruction to EXEC.
    fn arithmetic(&mut self, mnemonic: &str, dst: Operand, src: [Operand; 2]) -> Lowered {
        let copy = if mnemonic.ends_with("64") { "s_mov_b64" } else { "s_mov_b32" };
        if let Some((name, width)) = mnemonic.split_once("_saveexec") {
            let old = self.temporary_pair();
            self.scalar_operation(copy, Operand::Sgpr(old), [EXEC; 2])?;
            self.scalar_operation(&format!("{name}{width}"), EXEC, [src[0], EXEC])?;
            self.scalar_operation(copy, dst, [Operand::Sgpr(old); 2])
        } else if let Some((name, width)) = mnemonic.split_once("_wrexec") {
            self.scalar_operation(&format!("{name}{width}"), EXEC, [src[0], EXEC])?;
            self.scalar_operation(copy, dst, [EXEC; 2])
        } else {
            self.scalar_operation(mnemonic, dst, src)
        }
    }

    fn scalar_operation(&mut self, mnemonic: &str, dst: Operand, src: [Operand; 2]) -> Lowered {
        let operation = scalar::operation(mnemonic).ok_or(NOT_SIMULATED)?;
        let dst = self.scalar_destination(dst, operation.result.words())?;
        let mut operands = Operands { dst: dst.into(), ..Operands::default() };
        for (position, (&ty, operand)) in operation.sources.iter().zip(src).enumerate() {
            let (register, constant) = self.scalar_source(operand, ty)?;
            (operands.src[position], operands.constants[position]) = (register.into(), constant);
        }
        self.emit(operation.routine, operands);
        Ok(())
    }

    /// A temporary with the low 16 bits of M0.
    pub fn low_half_of_m0(&mut self) -> Lowered<u8> {
        let (half, src) = (self.temporary_pair(), [Operand::Sgpr(sgpr::M0), Operand::Null]);
        self.scalar_operation("s_pack_ll_b32_b16", Operand::Sgpr(half), src).map(|()| half)
    }

    fn message(&mut self, message: u16, dst: Operand, copy: &str) -> Lowered {
        const GET_DOORBELL: u16 = 0x80;
        const GET_REAL_TIME: u16 = 0x83;
        let answer = self.temporary_pair();
        match message {
            GET_DOORBELL => self.set_pair(answer, 0),
            GET_REAL_TIME => {
                self.emit(
                    scalar::REAL_TIME,
                    Operands { dst: answer.into(), ..Operands::default() },
                );
            }
            _ => return Err(UNKNOWN_MESSAGE),
        }
        self.scalar_operation(copy, dst, [Operand::Sgpr(answer); 2])
    }

    /// Sets a field of MODE. The block goes on only if the new mode is known here.
    fn set_mode(&mut self, value: Operand, mask: u32) -> Lowered<Option<Exit>> {
        let (register, constant) = self.scalar_source(value, Type::U32)?;
        let (src, constants) = ([register.into(); 3], [constant, mask]);
        self.emit(scalar::SET_MODE, Operands { src, constants, ..Operands::default() });
        self.mode = self.mode.with(mask, constant << mask.trailing_zeros());
        Ok((register != sgpr::ZERO).then_some(Exit::Next))
    }

    fn scalar_relative(&mut self, instruction: &Scalar, kind: Relative, ty: Type) -> Lowered {
        let operands = Operands {
            dst: self.scalar_destination(instruction.dst, ty.words())?.into(),
            src: [self.scalar_register(instruction.src[0], ty)?.into(); 3],
            constants: [kind as u32, ty.words().into()],
            ..Operands::default()
        };
        self.emit(scalar::MOVE_RELATIVE, operands);
        Ok(())
    }

    pub fn scalar_memory(&mut self, mnemonic: &str, instruction: &ScalarMemory) -> Lowered {
        if mnemonic.contains("_prefetch_") {
            return Ok(());
        }
        if let "s_memtime" | "s_memrealtime" = mnemonic {
            let dst = self.scalar_destination(instruction.dst, 2)?.into();
            let clock = if mnemonic == "s_memtime" { scalar::CYCLES } else { scalar::REAL_TIME };
            self.emit(clock, Operands { dst, ..Operands::default() });
            return Ok(());
        }
        let (routine, base_words, bits): (Routine, _, _) = match mnemonic.rsplit_once("_b") {
            _ if mnemonic.starts_with("s_load_u") => (scalar::SMALL_LOAD, 2, &mnemonic[8..]),
            _ if mnemonic.starts_with("s_load_i") => (scalar::SMALL_SIGNED_LOAD, 2, &mnemonic[8..]),
            Some(("s_load", bits)) if self.strict().is_some() && !instruction.coherent => {
                (strict::SCALAR_LOAD, 2, bits)
            }
            Some(("s_load", bits)) => (scalar::LOAD, 2, bits),
            Some(("s_buffer_load", bits)) => (scalar::BUFFER_LOAD, 4, bits),
            _ if matches!(mnemonic, "s_gl1_inv" | "s_dcache_inv") => return Ok(()),
            _ => return Err(NOT_SIMULATED),
        };
        let bytes = (bits.parse::<u32>().or(Err(NOT_SIMULATED))? / 8) as u8;
        let dst = self.scalar_destination(instruction.dst, bytes.div_ceil(4))?;
        let Operand::Sgpr(base) = instruction.base else { return Err(BAD_OPERAND) };
        if dst != sgpr::DISCARD && dst + bytes / 4 > sgpr::VCC + 2 {
            return Err(BAD_OPERAND);
        }
        let transfer = Transfer {
            offset: instruction.offset,
            bytes,
            base: self.sgprs(base, base_words)?,
            scalar_offset: self.scalar_register(instruction.scalar_offset, Type::U32)?,
            ..Transfer::default()
        };
        self.polls += u32::from(instruction.coherent);
        self.emit(routine, Operands { dst: dst.into(), transfer, ..Operands::default() });
        Ok(())
    }
}

/// The hardware register that `s_getreg` or `s_setreg` names, and the mask of the field.
fn hardware_field(immediate: u16) -> [u32; 2] {
    let immediate = u32::from(immediate);
    let (offset, size) = (immediate >> 6 & 31, (immediate >> 11) + 1);
    [immediate & 63, u32::MAX >> (32 - size) << offset]
}
