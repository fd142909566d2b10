//! A kernel: its descriptor and its code, lowered block by block as waves first reach it.
//!
//! Blocks are only ever added, so every core reads them without a lock.

use crate::descriptor::Descriptor;
use crate::host::Tier;
use crate::lower::{self, Block, Start, Target};
use crate::memory::View;
use crate::{FaultKind, Gpu};
use parking_lot::RwLock;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

/// A kernel of a loaded code object. Making one is free; keep it, as it holds the decoded code.
pub struct Kernel {
    descriptor: u64,
    code: Range<u64>,
    program: OnceLock<Program>,
}

impl Kernel {
    /// The kernel whose 64-byte descriptor is at `descriptor`, and whose instructions, with those
    /// of the functions it calls, lie in `code`. Both must be mapped in the device's
    /// [`Memory`](crate::Memory) whenever it runs, and must not change after its first run.
    pub fn new(descriptor: u64, code: Range<u64>) -> Self {
        Kernel { descriptor, code, program: OnceLock::new() }
    }

    pub(crate) fn program(
        &self,
        gpu: &'static Gpu,
        tier: Tier,
        strict: Option<u64>,
        memory: &mut View,
    ) -> Result<&Program, FaultKind> {
        let mut words = [0; 16];
        memory.read_words(self.descriptor, &mut words)?;
        Ok(self.program.get_or_init(|| Program {
            target: Target {
                gpu,
                tier,
                strict,
                descriptor: Descriptor::parse(gpu.generation, self.descriptor, &words),
                code: self.code.clone(),
            },
            blocks: boxcar::Vec::new(),
            index: RwLock::default(),
        }))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:#x})", self.descriptor)
    }
}

/// The lowered code of a kernel.
pub(crate) struct Program {
    pub target: Target,
    blocks: boxcar::Vec<Linked>,
    index: RwLock<HashMap<Start, usize>>,
}

/// A block, and where its two exits led when they were first taken.
pub(crate) struct Linked {
    pub block: Block,
    pub exits: [Link; 2],
}

/// Remembers one answer of [`Program::follow`].
pub(crate) type Link = OnceLock<(Start, usize)>;

impl Program {
    /// The number of the block at `start`, which is usually the one that `link` led to before.
    #[inline]
    pub fn follow(&self, link: &Link, start: Start, memory: &mut View) -> Result<usize, FaultKind> {
        match link.get() {
            Some(&(known, number)) if known == start => Ok(number),
            _ => self.find(start, memory).inspect(|&number| _ = link.set((start, number))),
        }
    }

    #[inline]
    pub fn block(&self, number: usize) -> &Linked {
        &self.blocks[number]
    }

    /// The number of the block at `start`, which is lowered if it is new.
    pub fn find(&self, start: Start, memory: &mut View) -> Result<usize, FaultKind> {
        if let Some(&number) = self.index.read().get(&start) {
            return Ok(number);
        }
        if !self.target.code.contains(&start.pc) || !start.pc.is_multiple_of(4) {
            return Err(FaultKind::Jump { target: start.pc });
        }
        Ok(*self.index.write().entry(start).or_insert_with(|| {
            let block = lower::block(&self.target, start, memory);
            self.blocks.push(Linked { block, exits: Default::default() })
        }))
    }
}
