//! From instructions to blocks of steps.
//!
//! A block is lowered for one floating-point mode and one wave size, so its steps test neither.
//! An instruction that is illegal becomes the block's exit, and faults only if a wave reaches it.
//! Waits and hints become no steps at all, because every step completes before the next begins.
//! For strict mode a block also lists the [`Facts`] of its instructions.

mod builder;
mod exchange;
mod matrix;
mod memory;
mod packed;
mod scalar;
mod uniform;
mod vector;

use crate::decode::{self, Form, Instruction, MAX_WORDS};
use crate::descriptor::Descriptor;
use crate::host::Tier;
use crate::memory::View;
use crate::mode::Mode;
use crate::step::Step;
use crate::strict::Facts;
use crate::wave::{Wave, sgpr};
use crate::{FaultKind, Gpu};
use builder::Builder;
use std::ops::Range;

/// Straight code is cut after this many instructions, so that a wave's turn can end.
const MAX_INSTRUCTIONS: usize = 1024;

pub const NOT_SIMULATED: FaultKind = FaultKind::IllegalInstruction("the opcode is not simulated");
pub const UNKNOWN_OPCODE: FaultKind = FaultKind::IllegalInstruction("the opcode is unknown");
const BAD_OPERAND: FaultKind = FaultKind::IllegalInstruction("an operand is not allowed");

type Lowered<T = ()> = Result<T, FaultKind>;

/// What all of a kernel's blocks are lowered for.
pub struct Target {
    pub gpu: &'static Gpu,
    pub tier: Tier,
    /// The seed, in strict mode.
    pub strict: Option<u64>,
    pub descriptor: Descriptor,
    pub code: Range<u64>,
}

/// Where a block starts, and in which mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Start {
    pub pc: u64,
    pub mode: Mode,
}

/// Instructions that always run together.
pub struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// The address after its last instruction.
    pub end: u64,
    /// Its instructions, with a wave64's vector instructions counted twice.
    pub cost: u64,
    /// Those of its instructions that access any memory.
    pub accesses: u32,
    /// Its accesses that a loop could use to watch memory.
    pub polls: u32,
    origins: Vec<Origin>,
    /// In strict mode, one for each instruction but an illegal one.
    facts: Vec<Facts>,
}

/// The instruction that a run of steps came from.
struct Origin {
    first_step: usize,
    pc: u64,
    name: Result<&'static str, u32>,
}

/// What a wave does after a block's steps.
pub enum Exit {
    Next,
    Branch {
        condition: Condition,
        target: u64,
    },
    /// Jumps to the address in a pair of SGPRs.
    Indirect {
        target: u8,
    },
    Barrier,
    Sleep {
        cycles: u32,
    },
    End,
    Fault(FaultKind),
}

/// A test of whether a scalar register, or a pair, is zero.
#[derive(Clone, Copy)]
pub struct Condition {
    register: u8,
    pair: bool,
    zero: bool,
}

impl Condition {
    const ALWAYS: Condition = Condition { register: sgpr::ZERO, pair: false, zero: true };

    #[inline(always)]
    pub fn holds(&self, wave: &Wave) -> bool {
        let upper = if self.pair { wave.sgpr(self.register + 1) } else { 0 };
        (wave.sgpr(self.register) | upper == 0) == self.zero
    }
}

impl Block {
    /// In strict mode, the facts and the steps of an instruction, if the block has that many.
    pub fn instruction(&self, index: usize) -> Option<(&Facts, Range<usize>)> {
        let end = self.origins.get(index + 1).map_or(self.steps.len(), |next| next.first_step);
        Some((self.facts.get(index)?, self.origins[index].first_step..end))
    }

    /// The index of the instruction that `step` came from. The exit follows the last step.
    pub fn instruction_of(&self, step: usize) -> usize {
        self.origins.partition_point(|at| at.first_step <= step) - 1
    }

    /// The address and name of an instruction.
    pub fn describe(&self, index: usize) -> (u64, String) {
        let origin = &self.origins[index];
        (origin.pc, origin.name.map_or_else(|word| format!("{word:#010x}"), str::to_owned))
    }
}

pub fn block(target: &Target, start: Start, memory: &mut View) -> Block {
    let mut builder = Builder::new(target, start);
    let (mut origins, mut facts, mut cost, mut accesses) = (Vec::new(), Vec::new(), 0, 0);
    let exit = loop {
        let (pc, first_step) = (builder.next_pc, builder.steps.len());
        let mut words = [0; MAX_WORDS];
        let available = (target.code.end.saturating_sub(pc) as usize / 4).min(MAX_WORDS);
        let instruction = fetch(target, pc, &mut words, available, memory);
        let name = instruction.as_ref().map(|it| it.name.mnemonic).or(Err(words[0]));
        origins.push(Origin { first_step, pc, name });
        let lowered = instruction.and_then(|instruction| {
            let scalar = matches!(instruction.form, Form::Scalar(_) | Form::ScalarMemory(_));
            cost += if scalar { 1 } else { u64::from(builder.banks()) };
            accesses += u32::from(matches!(
                instruction.form,
                Form::ScalarMemory(_) | Form::Lds(_) | Form::Memory(_)
            ));
            let exit = builder.instruction(&instruction)?;
            if target.strict.is_some() {
                let offset = pc.wrapping_sub(target.descriptor.entry) as i64;
                facts.push(Facts::new(
                    target.gpu.generation,
                    &instruction,
                    offset,
                    std::mem::take(&mut builder.named),
                ));
            }
            Ok(exit)
        });
        match lowered {
            Ok(None) if origins.len() < MAX_INSTRUCTIONS => {}
            Ok(exit) => break exit.unwrap_or(Exit::Next),
            Err(kind) => {
                builder.steps.truncate(first_step);
                break Exit::Fault(kind);
            }
        }
    };
    Block {
        steps: builder.steps,
        exit,
        end: builder.next_pc,
        cost,
        accesses,
        polls: builder.polls,
        origins,
        facts,
    }
}

fn fetch(
    target: &Target,
    pc: u64,
    words: &mut [u32; MAX_WORDS],
    available: usize,
    memory: &mut View,
) -> Lowered<Instruction> {
    let runs_off = FaultKind::Jump { target: target.code.end };
    if available == 0 {
        return Err(runs_off);
    }
    memory.read_words(pc, &mut words[..available])?;
    let instruction = decode::decode(target.gpu.generation, *words).ok_or(UNKNOWN_OPCODE)?;
    if instruction.words as usize > available { Err(runs_off) } else { Ok(instruction) }
}

impl Builder<'_> {
    /// Adds an instruction's steps, and gives the exit if it ends the block.
    fn instruction(&mut self, instruction: &Instruction) -> Lowered<Option<Exit>> {
        let mnemonic = instruction.name.meaning;
        self.begin_instruction(instruction.words);
        match &instruction.form {
            Form::Scalar(scalar) => return self.scalar(mnemonic, scalar),
            Form::ScalarMemory(memory) => self.scalar_memory(mnemonic, memory),
            Form::Vector(vector) => self.vector(mnemonic, vector),
            Form::Dual(pair, second) => self.dual([mnemonic, second.meaning], pair),
            Form::Lds(lds) => self.lds(mnemonic, lds),
            Form::Memory(memory) => self.vector_memory(mnemonic, memory),
            // Only strict mode has caches.
            Form::Cache { .. } => Ok(()),
        }
        .map(|()| None)
    }
}

/// The registers that `instruction` names, if it can run.
#[cfg(any(test, feature = "audit"))]
pub fn check(target: &Target, instruction: &Instruction) -> Lowered<crate::strict::Registers> {
    let mut builder = Builder::new(target, Start { pc: 0, mode: target.descriptor.mode });
    builder.instruction(instruction).map(|_| builder.named)
}
