//! Holds the decoder to LLVM's disassembler, for tests.

use crate::decode::{Form, Instruction, decode};
use crate::descriptor::Descriptor;
use crate::host::Tier;
use crate::lower::{self, Target};
use crate::strict::Registers;
use crate::wave::sgpr;
use crate::{FaultKind, Gpu};
use std::collections::BTreeSet;

/// An instruction as `llvm-objdump -d` lists it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// Its mnemonic and operands.
    pub text: String,
    /// Its bits.
    pub words: Vec<u32>,
}

/// The registers of `instruction` in a kernel that has them all, if it can run.
pub(crate) fn lowered(
    gpu: &'static Gpu,
    wave_size: u32,
    instruction: &Instruction,
) -> Result<Registers, FaultKind> {
    let mut words = [0; 16];
    (words[12], words[14]) = (63, u32::from(wave_size == 32) << 10);
    let descriptor = Descriptor::parse(gpu.generation, 0, &words);
    lower::check(
        &Target { gpu, tier: Tier::best(), strict: None, descriptor, code: 0..0 },
        instruction,
    )
}

impl Listed {
    /// The instruction on a line of the listing.
    pub fn parse(line: &str) -> Option<Listed> {
        let (text, comment) = line.strip_prefix('\t')?.rsplit_once("// ")?;
        let words = comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
        Some(Listed { text: text.trim().into(), words: words.collect() })
    }

    /// Fails unless it decodes to the listed mnemonic, length, registers and offset, and can run in a wave32.
    pub fn check(&self, gpu: &'static Gpu) -> Result<(), String> {
        let instruction = self.decoded(gpu).ok_or_else(|| format!("{self:x?} does not decode"))?;
        let named = lowered(gpu, 32, &instruction).map_err(|why| format!("{self:x?}: {why}"))?;
        let agrees = self.is_named_like(&instruction) && self.has_operands(&instruction, &named);
        if agrees { Ok(()) } else { Err(format!("{self:x?} is not {instruction:?}")) }
    }

    pub(crate) fn decoded(&self, gpu: &Gpu) -> Option<Instruction> {
        decode(gpu.generation, std::array::from_fn(|index| *self.words.get(index).unwrap_or(&0)))
    }

    /// Whether the instruction has the listed mnemonics and length.
    pub(crate) fn is_named_like(&self, instruction: &Instruction) -> bool {
        let mut ours = vec![instruction.name.mnemonic];
        if let Form::Dual(_, second) = instruction.form {
            ours.push(second.mnemonic);
        }
        let theirs = self.text.split(" :: ").filter_map(|it| it.split(' ').next()).map(|name| {
            ["_dpp", "_sdwa", "_e32", "_e64"]
                .iter()
                .fold(name, |name, end| name.trim_end_matches(end))
        });
        theirs.eq(ours) && self.words.len() == instruction.words as usize
    }

    fn has_operands(&self, instruction: &Instruction, named: &Registers) -> bool {
        let vector = named.vector.iter().flat_map(|it| it.registers()).map(|it| it as u32);
        let scalars = named.scalar_sources | named.scalar_results;
        let scalar = (0..sgpr::VCC.into()).filter(|it| scalars >> it & 1 != 0);
        let offset = match instruction.form {
            Form::Memory(memory) => Some(memory.offset),
            Form::Lds(lds) if !self.text.contains("offset0") && !self.text.contains("offset1") => {
                Some(lds.offset.into())
            }
            _ => None,
        };
        let listed = self
            .text
            .split(' ')
            .find_map(|it| it.strip_prefix("offset:"))
            .map_or(Ok(0), str::parse);
        // A few instructions name a register that has no effect here, such as a wait's or a prefetch's.
        let is_idle = named.vector.is_empty() && scalars == 0 && self.text.starts_with("s_");
        let registers_agree =
            self.registers('v') == vector.collect() && self.registers('s') == scalar.collect();
        (is_idle || registers_agree)
            && offset.zip(listed.ok()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The numbers in each operand such as `v3`, `v3.h` and `v[4:7]`.
    fn registers(&self, file: char) -> BTreeSet<u32> {
        let operands = self
            .text
            .split([' ', ',', '|', '(', ')', '-', '.'])
            .filter_map(|it| it.strip_prefix(file));
        let range = |text: &str| {
            let (first, last) =
                text.trim_matches(['[', ']']).split_once(':').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        operands.filter_map(range).flatten().collect()
    }
}
