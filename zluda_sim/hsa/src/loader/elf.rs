//! Reads a code object, and lays it out in memory. Nothing in the file is trusted.

use crate::board::Board;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use std::ops::{Range, RangeInclusive};

const ELFOSABI_AMDGPU_HSA: u8 = 64;

/// `EI_ABIVERSION` for code object versions 3 to 6.
const ABI_VERSIONS: RangeInclusive<u8> = 1..=4;

const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_ABS32: u32 = 6;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// Why a code object is refused.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is damaged: {0}")]
    Unreadable(#[from] object::Error),
    #[error("it is invalid: {0}")]
    Invalid(&'static str),
    #[error("it is for another GPU (EF_AMDGPU_MACH {machine:#x}); build it for {wanted}")]
    OtherGpu { machine: u8, wanted: &'static str },
    #[error("it has a relocation of type {0}, which a loader does not apply")]
    Relocation(u32),
    #[error("it uses the symbol `{0}`, which nothing defines")]
    Undefined(String),
}

/// Data that a code object exports: a variable, or a kernel's descriptor.
#[derive(Debug)]
pub struct Export {
    pub name: String,
    /// Its place in the image.
    pub offsets: Range<usize>,
    pub read_only: bool,
}

pub struct CodeObject<'a> {
    bytes: &'a [u8],
    segments: Vec<&'a elf::ProgramHeader64<LE>>,
    sections: SectionTable<'a, FileHeader64<LE>>,
}

fn span(start: u64, bytes: u64) -> Result<Range<usize>, Refusal> {
    let end = start.checked_add(bytes).ok_or(Refusal::Invalid("an address overflows"))?;
    Ok(start as usize..end as usize)
}

impl<'a> CodeObject<'a> {
    /// Accepts only what `board` can run.
    pub fn parse(bytes: &'a [u8], board: &Board) -> Result<Self, Refusal> {
        let header = FileHeader64::<LE>::parse(bytes)?;
        let identity = header.e_ident();
        if header.e_machine(LE) != elf::EM_AMDGPU || identity.os_abi != ELFOSABI_AMDGPU_HSA {
            return Err(Refusal::Invalid("it is not for amdgcn-amd-amdhsa"));
        }
        if header.e_type(LE) != elf::ET_DYN {
            return Err(Refusal::Invalid("it is not linked as a shared object"));
        }
        if !ABI_VERSIONS.contains(&identity.abi_version) {
            return Err(Refusal::Invalid("its version is not one of 3 to 6"));
        }
        let machine = header.e_flags(LE) as u8;
        if !board.machines.contains(&machine) {
            return Err(Refusal::OtherGpu { machine, wanted: board.name });
        }
        let headers = header.program_headers(LE, bytes)?.iter();
        let segments = headers.filter(|segment| segment.p_type(LE) == elf::PT_LOAD).collect();
        Ok(CodeObject { bytes, segments, sections: header.sections(LE, bytes)? })
    }

    /// The bytes that the image takes.
    pub fn image_size(&self) -> Result<usize, Refusal> {
        let size = self.hull(|_| true)?.end;
        if size == 0 { Err(Refusal::Invalid("it has nothing to load")) } else { Ok(size) }
    }

    /// The part of the image that holds instructions.
    pub fn code(&self) -> Result<Range<usize>, Refusal> {
        self.hull(|flags| flags & elf::PF_X != 0)
    }

    fn hull(&self, wanted: fn(u32) -> bool) -> Result<Range<usize>, Refusal> {
        let mut hull: Option<Range<usize>> = None;
        for segment in self.segments.iter().filter(|segment| wanted(segment.p_flags(LE))) {
            let next = span(segment.p_vaddr(LE), segment.p_memsz(LE))?;
            let so_far = hull.unwrap_or(next.clone());
            hull = Some(so_far.start.min(next.start)..so_far.end.max(next.end));
        }
        Ok(hull.unwrap_or_default())
    }

    /// Fills a zeroed `image` of [`Self::image_size`] bytes, for running where it lies. `external`
    /// gives the addresses of the symbols that the code object does not define.
    pub fn lay_out(
        &self,
        image: &mut [u8],
        external: impl Fn(&str) -> Option<u64>,
    ) -> Result<(), Refusal> {
        for segment in &self.segments {
            let contents = segment.data(LE, self.bytes);
            let contents = contents.map_err(|()| Refusal::Invalid("a segment is cut short"))?;
            write(image, segment.p_vaddr(LE), contents)?;
        }
        let base = image.as_ptr() as u64;
        for section in self.sections.iter() {
            // Relocations that are not loaded themselves have been applied by the linker.
            let is_dynamic = section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0;
            let Some((relocations, table)) = section.rela(LE, self.bytes)?.filter(|_| is_dynamic)
            else {
                continue;
            };
            let symbol_address = |index: u32| -> Result<u64, Refusal> {
                let symbols = self.sections.symbol_table_by_index(LE, self.bytes, table)?;
                let symbol = symbols.symbol(SymbolIndex(index as usize))?;
                match symbol.st_shndx(LE) {
                    elf::SHN_UNDEF => {
                        let name = String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?);
                        external(&name).ok_or_else(|| Refusal::Undefined(name.into_owned()))
                    }
                    elf::SHN_ABS => Ok(symbol.st_value(LE)),
                    _ => Ok(base.wrapping_add(symbol.st_value(LE))),
                }
            };
            for relocation in relocations {
                let symbol = || symbol_address(relocation.r_sym(LE, false));
                let (target, bytes) = match relocation.r_type(LE, false) {
                    R_AMDGPU_NONE => continue,
                    R_AMDGPU_RELATIVE64 => (base, 0..8),
                    R_AMDGPU_ABS64 => (symbol()?, 0..8),
                    R_AMDGPU_ABS32 | R_AMDGPU_ABS32_LO => (symbol()?, 0..4),
                    R_AMDGPU_ABS32_HI => (symbol()?, 4..8),
                    other => return Err(Refusal::Relocation(other)),
                };
                let value = target.wrapping_add_signed(relocation.r_addend(LE)).to_le_bytes();
                write(image, relocation.r_offset(LE), &value[bytes])?;
            }
        }
        Ok(())
    }

    /// Everything that can be looked up by name. Each lies within the image.
    pub fn exports(&self) -> Result<Vec<Export>, Refusal> {
        let size = self.image_size()?;
        let symbols = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        let exported = symbols.iter().filter(|symbol| {
            let in_image = (1..elf::SHN_LORESERVE).contains(&symbol.st_shndx(LE));
            symbol.st_type() == elf::STT_OBJECT && in_image && !symbol.is_local()
        });
        exported
            .map(|symbol| {
                let offsets = span(symbol.st_value(LE), symbol.st_size(LE))?;
                if offsets.end > size {
                    return Err(Refusal::Invalid("a symbol lies outside the segments"));
                }
                let name = String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?).into_owned();
                let section = self.sections.section(SectionIndex(symbol.st_shndx(LE).into()))?;
                let read_only = section.sh_flags(LE) & u64::from(elf::SHF_WRITE) == 0;
                Ok(Export { name, offsets, read_only })
            })
            .collect()
    }
}

fn write(image: &mut [u8], at: u64, contents: &[u8]) -> Result<(), Refusal> {
    let place = image.get_mut(span(at, contents.len() as u64)?);
    place.ok_or(Refusal::Invalid("it writes outside its segments"))?.copy_from_slice(contents);
    Ok(())
}
