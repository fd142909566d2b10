//! Relocations, as LLVM's "User Guide for AMDGPU Backend" defines them.

use std::collections::HashMap;

use object::elf;

use crate::input::{Place, Program, Relocation, Section, Target, WRITABLE};
use crate::{Error, Slot};

const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
pub const ABS64: u32 = 3;
const REL32: u32 = 4;
const REL64: u32 = 5;
const ABS32: u32 = 6;
const GOTPCREL: u32 = 7;
const GOTPCREL32_LO: u32 = 8;
const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;
pub const RELATIVE64: u32 = 13;

/// An address within the code object, which the loader writes once it knows where that lies.
pub struct Rebase {
    pub at: u64,
    pub value: u64,
}

impl Relocation {
    pub fn needs_the_loader(&self) -> bool {
        self.kind == ABS64 && matches!(self.target, Target::Inside(_))
    }
}

/// Makes the GOT. A reference through it becomes a plain relative one to its entry, and the entry
/// a plain absolute one to the target.
pub fn add_got(program: &mut Program) {
    let section = program.add(Section::new(".got", elf::SHT_PROGBITS, WRITABLE, 8));
    let (mut entries, mut contents) = (HashMap::new(), Vec::new());
    for relocation in &mut program.relocations {
        relocation.kind = match relocation.kind {
            GOTPCREL => REL32,
            GOTPCREL32_LO => REL32_LO,
            GOTPCREL32_HI => REL32_HI,
            _ => continue,
        };
        let target = relocation.target;
        relocation.target = Target::Inside(*entries.entry(target).or_insert_with(|| {
            let place = Place { section, offset: program.sections[section].grow(8, 8) };
            contents.push(Relocation { kind: ABS64, place, target, addend: 0 });
            place
        }));
    }
    program.relocations.append(&mut contents);
}

/// Writes every value that is known now, and gives what the loader and the driver must write.
pub fn apply(program: &mut Program) -> Result<(Vec<Rebase>, Vec<Slot>), Error> {
    let (mut rebases, mut slots) = (Vec::new(), Vec::new());
    for Relocation { kind, place, target, addend } in std::mem::take(&mut program.relocations) {
        let at = program.address(place);
        let value = match (kind, target) {
            (REL32 | REL32_LO | REL32_HI | REL64, Target::Inside(target)) => {
                program.address(target).wrapping_add_signed(addend).wrapping_sub(at)
            }
            (ABS32 | ABS32_LO | ABS32_HI | ABS64, Target::Constant(value)) => {
                value.wrapping_add_signed(addend)
            }
            (ABS64, Target::Inside(target)) => {
                rebases.push(Rebase {
                    at,
                    value: program.address(target).wrapping_add_signed(addend),
                });
                0
            }
            (ABS64, Target::Outside(variable)) => {
                let offset = program.sections[place.section].offset.wrapping_add(place.offset);
                slots.push(Slot { offset: offset as usize, variable, addend });
                0
            }
            _ => {
                return Err(Error::Unexpected(format!(
                    "relocation {kind} does not suit its symbol"
                )));
            }
        };
        let bytes = value.to_le_bytes();
        let bytes = match kind {
            ABS64 | REL64 => &bytes[..],
            ABS32_HI | REL32_HI => &bytes[4..],
            _ => &bytes[..4],
        };
        (program.sections[place.section].data.get_mut(place.offset as usize..))
            .and_then(|rest| rest.get_mut(..bytes.len()))
            .ok_or_else(|| Error::Unexpected("a relocation lies outside its section".into()))?
            .copy_from_slice(bytes);
    }
    Ok((rebases, slots))
}
