//! Gives each section an address and a place in the file.
//!
//! There are up to three segments: read-only (with the file's headers), executable and writable.
//! Each starts on a page of its own in memory, while the file has no gaps between them.

use object::elf;

use crate::Error;
use crate::input::Section;

/// Code reaches data by signed 32-bit offsets.
pub const SIZE_LIMIT: u64 = i32::MAX as u64;

const PAGE: u64 = 0x1000;
/// The file header, and program headers for three segments, the dynamic table and the notes.
const HEADERS_SIZE: u64 = 64 + 5 * 56;

#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

pub struct Layout {
    /// Indices of the sections, by rising address.
    pub order: Vec<usize>,
    pub segments: Vec<Segment>,
}

fn permissions(section: &Section) -> u32 {
    let granted = |flag, permission| if section.flags & flag == 0 { 0 } else { permission };
    elf::PF_R | granted(elf::SHF_EXECINSTR, elf::PF_X) | granted(elf::SHF_WRITE, elf::PF_W)
}

pub fn place(sections: &mut [Section]) -> Result<Layout, Error> {
    // Some readers refuse an empty list of relocations, which lld never writes.
    let is_needed = |section: &Section| section.kind != elf::SHT_RELA || section.size > 0;
    let mut order: Vec<_> =
        (0..sections.len()).filter(|&index| is_needed(&sections[index])).collect();
    order.sort_by_key(|&index| {
        let section = &sections[index];
        (permissions(section), section.kind != elf::SHT_NOTE, section.kind == elf::SHT_NOBITS)
    });
    if order.len() >= usize::from(elf::SHN_LORESERVE) / 2 {
        return Err(Error::Unexpected("it has too many sections".into()));
    }

    // An address and its offset differ by a multiple of this, so aligning one aligns the other.
    let align = sections.iter().map(|section| section.align).fold(PAGE, u64::max);
    let (file_size, memory_size) = (HEADERS_SIZE, HEADERS_SIZE);
    let mut open =
        Segment { flags: elf::PF_R, file_size, memory_size, align, ..Segment::default() };
    let mut segments = Vec::new();
    for (number, &index) in (1..).zip(&order) {
        let section = &mut sections[index];
        if section.size.max(align).max(open.address + open.memory_size) > SIZE_LIMIT {
            return Err(Error::TooLarge);
        }
        if permissions(section) != open.flags {
            segments.push(open);
            let offset = (open.offset + open.file_size).next_multiple_of(section.align);
            let address =
                (open.address + open.memory_size).next_multiple_of(align) + offset % align;
            open = Segment {
                flags: permissions(section),
                offset,
                address,
                align,
                ..Segment::default()
            };
        }
        section.number = number;
        section.address = (open.address + open.memory_size).next_multiple_of(section.align);
        section.offset = section.address - open.address + open.offset;
        open.memory_size = section.address + section.size - open.address;
        if section.kind != elf::SHT_NOBITS {
            open.file_size = open.memory_size;
        }
    }
    segments.push(open);
    Ok(Layout { order, segments })
}
