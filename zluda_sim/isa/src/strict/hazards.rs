//! The dependencies between vector ALU instructions that gfx11 and gfx12 leave to software.
//!
//! The distances are those that LLVM keeps. It does not look into inline assembly.

use super::Violation;
use super::facts::{Alu, Class, Facts, Use};
use crate::Generation;

/// A transcendental result is safe once more than this many vector instructions have followed it,
const TRANSCENDENTAL_SHADOW: u8 = 5;
/// or this many transcendental ones.
const TRANSCENDENTALS_IN_FLIGHT: usize = 2;

#[derive(Default)]
pub struct Hazards {
    /// The latest transcendental results, newest first, and how many instructions followed each.
    transcendentals: [Option<(Use, u8)>; TRANSCENDENTALS_IN_FLIGHT],
    /// The result of the last vector instruction, if that was a WMMA.
    wmma: Option<Use>,
    /// Whether the last vector instruction, other than `v_nop`, was a `v_cmpx`.
    compared: bool,
}

impl Hazards {
    pub fn check(&mut self, facts: &Facts) -> Result<(), Violation> {
        match facts.class {
            _ if facts.generation == Generation::Rdna2 => {}
            Class::Alu(alu) => return self.alu(alu, facts),
            // These wait for the vector ALU.
            Class::Memory { .. }
            | Class::Invalidate(_)
            | Class::Maintain { .. }
            | Class::AluWait => {
                self.transcendentals = Default::default();
            }
            // LLVM takes a jump through a register to outlast every hazard.
            Class::Call => *self = Hazards::default(),
            Class::Wait(_) | Class::ScalarLoad | Class::Message | Class::Other => {}
        }
        Ok(())
    }

    fn alu(&mut self, alu: Alu, facts: &Facts) -> Result<(), Violation> {
        let registers = &facts.registers;
        for slot in &mut self.transcendentals {
            let Some((result, age)) = slot else { continue };
            if let Some(register) = registers.sources().find_map(|it| it.overlap(result)) {
                return Err(Violation::TranscendentalUse { register });
            }
            *age += 1;
            let replaced = registers.results().any(|it| it.overlap(result).is_some());
            if *age > TRANSCENDENTAL_SHADOW || replaced {
                *slot = None;
            }
        }
        let result = || registers.results().next().copied();
        match (alu, self.wmma.take()) {
            (Alu::Transcendental, _) if facts.generation == Generation::Rdna3 => {
                self.transcendentals.rotate_right(1);
                self.transcendentals[0] = result().map(|result| (result, 0));
            }
            (Alu::Wmma, last) => {
                let mut factors = registers.sources().take(2);
                if let Some(register) = factors.find_map(|it| it.overlap(&last?)) {
                    return Err(Violation::WmmaChain { register });
                }
                self.wmma = result();
            }
            (Alu::Permute, _) if self.compared => return Err(Violation::PermuteAfterCompare),
            _ => {}
        }
        if alu != Alu::Nop {
            self.compared = alu == Alu::CompareToExec;
        }
        Ok(())
    }
}
