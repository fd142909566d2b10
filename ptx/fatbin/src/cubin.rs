//! The PTX that NVIDIA's assembler keeps in a cubin that has line or debug information.
//!
//! Each translation unit has a section. Its lines end in NULs, and those that held only a comment
//! or debug information are empty.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

use crate::unit::Unit;
use crate::{Error, damaged};

/// The linker adds a number to it.
const SECTION: &[u8] = b".nv_debug_ptx_txt";

/// At least one unit.
pub fn units(bytes: &[u8]) -> Result<Vec<Unit>, Error> {
    let texts = texts(bytes).unwrap_or_default();
    if texts.is_empty() {
        return Err(Error::NoPtx("machine code in an ELF file without line information".into()));
    }
    if texts.iter().map(|text| text.len()).sum::<usize>() > bytes.len() {
        return Err(damaged("the sections of its ELF file overlap"));
    }
    let line_ends = |&byte: &u8| if byte == 0 { b'\n' } else { byte };
    texts.iter().map(|text| Unit::from_text(&Vec::from_iter(text.iter().map(line_ends)))).collect()
}

fn texts(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
    let sections = FileHeader64::<LittleEndian>::parse(bytes)?.sections(LittleEndian, bytes)?;
    let has_ptx = |section: &&_| {
        sections.section_name(LittleEndian, section).is_ok_and(|name| name.starts_with(SECTION))
    };
    sections.iter().filter(has_ptx).map(|section| section.data(LittleEndian, bytes)).collect()
}
