//! The unit of execution: a routine, and the registers that it works on.

use crate::host::Entry;
use crate::memory::{Segment, View};
use crate::ops::atomic::Atomic;
use crate::strict::Watch;
use crate::wave::Wave;
use crate::{FaultKind, Statistics};

/// How a step ended. The fault is boxed so that success comes back in a register.
pub type Outcome = Result<(), Box<FaultKind>>;

/// What a wave reaches beyond its own state.
pub struct Context<'a, 'memory> {
    pub memory: &'a mut View<'memory>,
    pub lds: &'a mut Segment,
    pub statistics: &'a mut Statistics,
    /// Only in strict mode.
    pub watch: Option<Watch<'a>>,
}

impl<'a> Context<'a, '_> {
    /// For the code that only a strict device runs.
    #[inline(always)]
    pub fn watch(&mut self) -> &mut Watch<'a> {
        self.watch.as_mut().expect("a kernel lowered for strict mode runs in it")
    }
}

/// A routine with its operands.
pub struct Step {
    pub entry: Entry,
    pub operands: Operands,
}

impl Step {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, context: &mut Context) -> Outcome {
        self.entry.call(wave, &self.operands, context)
    }
}

/// What a routine works on. A value wider than a word continues in the following registers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Operands {
    /// A row for a vector routine, an SGPR for a scalar one.
    pub dst: u16,
    /// Likewise. For a memory routine: the address, the data, and an atomic's second datum.
    pub src: [u16; 3],
    /// The SGPR whose bits say which lanes run.
    pub exec: u8,
    /// The SGPR that gives each lane a bit, such as a carry.
    pub mask_in: u8,
    /// The SGPR that takes a bit from each lane.
    pub mask_out: u8,
    /// The number within the wave of the row's first lane: 0 or 32.
    pub first_lane: u8,
    /// Constants, whose meaning is the routine's.
    pub constants: [u32; 2],
    pub transfer: Transfer,
}

/// The operands that only memory routines have.
#[derive(Debug, Clone, Copy, Default)]
pub struct Transfer {
    /// Added to every address.
    pub offset: i32,
    /// The row with the addresses' upper halves, or with a buffer's indices.
    pub upper: u16,
    /// The size of one lane's access.
    pub bytes: u8,
    /// The first SGPR of the base address or buffer resource.
    pub base: u8,
    /// The SGPR with a further offset.
    pub scalar_offset: u8,
    pub atomic: Atomic,
}
