//! What the checks need to know of an instruction. Lowering works it out once.

use crate::Generation;
use crate::decode::{Addressing, Form, Instruction, Operand, Scalar};
use crate::wave::sgpr;
use std::ops::Range;

/// The halves of a vector register that an operand has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Low,
    High,
    Whole,
}

impl Part {
    pub fn half(high: bool) -> Self {
        if high { Part::High } else { Part::Low }
    }

    pub fn with(self, other: Part) -> Self {
        if self == other { self } else { Part::Whole }
    }

    pub(super) fn halves(self) -> Range<usize> {
        usize::from(self == Part::High)..2 - usize::from(self == Part::Low)
    }
}

/// An operand in vector registers.
#[derive(Debug, Clone, Copy)]
pub struct Use {
    pub first: u8,
    pub count: u8,
    pub part: Part,
    pub written: bool,
}

impl Use {
    pub fn registers(&self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first) + usize::from(self.count)
    }

    /// The first register that both have a part of.
    pub(super) fn overlap(&self, other: &Use) -> Option<u8> {
        let first = self.first.max(other.first);
        let shared = [self, other].iter().all(|it| it.registers().contains(&first.into()));
        let apart = self.part != other.part && ![self.part, other.part].contains(&Part::Whole);
        (shared && !apart).then_some(first)
    }
}

/// The registers that an instruction names. Its sources are in their order.
#[derive(Debug, Default)]
pub struct Registers {
    pub vector: Vec<Use>,
    /// A bit for each SGPR.
    pub scalar_sources: u128,
    pub scalar_results: u128,
}

impl Registers {
    /// The bits for `count` SGPRs from `first`. Those that only lowered code can name have none.
    pub fn scalars(first: u8, count: u8) -> u128 {
        ((1u128 << count) - 1).checked_shl(first.into()).unwrap_or(0)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Use> {
        self.vector.iter().filter(|it| !it.written)
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &Use> {
        self.vector.iter().filter(|it| it.written)
    }
}

/// How many operations of each kind may still be under way after a wait.
#[derive(Debug, Clone, Copy)]
pub(super) struct Wait {
    pub loads: Option<u8>,
    pub stores: Option<u8>,
    pub lds: Option<u8>,
    /// Scalar loads and messages, which before gfx12 share LDS's counter.
    pub scalar: Option<u8>,
    /// The SGPR that is added to the count.
    pub register: u8,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Cache {
    L0,
    L1,
    Scalar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Alu {
    Plain,
    Nop,
    Transcendental,
    Wmma,
    CompareToExec,
    Permute,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Class {
    Alu(Alu),
    Wait(Wait),
    /// Waits until every vector ALU instruction has written its result.
    AluWait,
    Invalidate(Cache),
    /// gfx12's operation on this many levels of cache. An invalidation counts as a load, and a write-back as a store.
    Maintain {
        levels: u8,
        invalidates: bool,
        writes_back: bool,
    },
    /// A call or a return.
    Call,
    ScalarLoad,
    /// A message with an answer.
    Message,
    /// Says which counters it steps. A flat instruction steps both.
    Memory {
        lds: bool,
        vector: bool,
    },
    Other,
}

#[derive(Debug)]
pub struct Facts {
    pub(super) generation: Generation,
    pub(super) offset: i64,
    pub(super) class: Class,
    pub(super) registers: Registers,
}

impl Facts {
    /// `offset` is the instruction's distance from the kernel's first.
    pub fn new(
        generation: Generation,
        instruction: &Instruction,
        offset: i64,
        registers: Registers,
    ) -> Self {
        let class = match (instruction.name.meaning, &instruction.form) {
            ("buffer_gl0_inv", _) => Class::Invalidate(Cache::L0),
            ("buffer_gl1_inv" | "s_gl1_inv", _) => Class::Invalidate(Cache::L1),
            ("s_dcache_inv", _) => Class::Invalidate(Cache::Scalar),
            (mnemonic, &Form::Cache { levels }) => Class::Maintain {
                levels,
                invalidates: mnemonic.ends_with("inv"),
                writes_back: mnemonic.contains("wb"),
            },
            (mnemonic, Form::Scalar(scalar)) => scalar_class(generation, mnemonic, scalar),
            (_, Form::ScalarMemory(_)) => Class::ScalarLoad,
            (mnemonic, Form::Vector(_) | Form::Dual(..)) => Class::Alu(alu(mnemonic)),
            (_, Form::Lds(_)) => Class::Memory { lds: true, vector: false },
            (_, Form::Memory(memory)) => Class::Memory {
                lds: matches!(memory.addressing, Addressing::Flat { .. }),
                vector: true,
            },
        };
        Facts { generation, offset, class, registers }
    }
}

fn scalar_class(
    generation: Generation,
    mnemonic: &str,
    &Scalar { dst, immediate, .. }: &Scalar,
) -> Class {
    let field = |low: u32| Some((immediate >> low & 63) as u8);
    let register = if let Operand::Sgpr(register) = dst { register } else { sgpr::ZERO };
    let wait =
        |loads, stores, lds, scalar| Class::Wait(Wait { loads, stores, lds, scalar, register });
    match mnemonic {
        "s_waitcnt" if generation == Generation::Rdna2 => {
            wait(Some((immediate >> 14 << 4 | immediate & 15) as u8), None, field(8), field(8))
        }
        "s_waitcnt" if generation == Generation::Rdna3 => wait(field(10), None, field(4), field(4)),
        "s_waitcnt_vmcnt" | "s_wait_loadcnt" => wait(field(0), None, None, None),
        "s_waitcnt_vscnt" | "s_wait_storecnt" => wait(None, field(0), None, None),
        "s_waitcnt_lgkmcnt" => wait(None, None, field(0), field(0)),
        "s_wait_dscnt" => wait(None, None, field(0), None),
        "s_wait_kmcnt" => wait(None, None, None, field(0)),
        "s_wait_loadcnt_dscnt" => wait(field(8), None, field(0), None),
        "s_wait_storecnt_dscnt" => wait(None, field(8), field(0), None),
        // gfx12 keeps `s_waitcnt` only as a wait for everything.
        "s_wait_idle" | "s_waitcnt" => wait(Some(0), Some(0), Some(0), Some(0)),
        "s_waitcnt_depctr" if immediate >> 12 == 0 => Class::AluWait,
        "s_setpc_b64" | "s_swappc_b64" | "s_call_b64" => Class::Call,
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => Class::Message,
        _ => Class::Other,
    }
}

fn alu(mnemonic: &str) -> Alu {
    match mnemonic.split('_').nth(1).unwrap_or_default() {
        "nop" => Alu::Nop,
        "exp" | "log" | "rcp" | "rsq" | "sqrt" | "sin" | "cos" => Alu::Transcendental,
        "wmma" => Alu::Wmma,
        "cmpx" => Alu::CompareToExec,
        "permlane16" | "permlanex16" | "permlane64" => Alu::Permute,
        _ => Alu::Plain,
    }
}
