//! Reads the object, and the module's variables, into sections, symbols and relocations.
//!
//! Only sections that are loaded are kept. Each stays a section of its own: nothing is merged.

use std::collections::HashMap;

use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex, elf};
use ptx_ir::Variable;

use crate::layout::SIZE_LIMIT;
use crate::{Error, Variables};

pub const WRITABLE: u32 = elf::SHF_ALLOC | elf::SHF_WRITE;

#[derive(Default)]
pub struct Section {
    pub name: Vec<u8>,
    pub kind: u32,
    pub flags: u32,
    pub align: u64,
    /// Empty for `SHT_NOBITS`.
    pub data: Vec<u8>,
    pub size: u64,
    /// Set by the layout, as are the next two.
    pub address: u64,
    pub offset: u64,
    /// Its index among the output's section headers.
    pub number: u16,
}

impl Section {
    pub fn new(name: &str, kind: u32, flags: u32, align: u64) -> Self {
        Self { name: name.into(), kind, flags, align, ..Self::default() }
    }

    /// Adds `size` zero bytes at a multiple of `align`, and gives their offset.
    pub fn grow(&mut self, size: u64, align: u64) -> u64 {
        let start = self.size.next_multiple_of(align);
        (self.size, self.align) = (start + size, self.align.max(align));
        if self.kind != elf::SHT_NOBITS {
            self.data.resize(self.size as usize, 0);
        }
        start
    }
}

/// A byte of one of [`Program::sections`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub section: usize,
    pub offset: u64,
}

/// What a symbol stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Inside(Place),
    Constant(u64),
    /// A variable that the driver allocates.
    Outside(usize),
}

/// A symbol for the output's tables.
pub struct Symbol {
    pub name: Vec<u8>,
    pub place: Place,
    pub size: u64,
    pub kind: u8,
    pub exported: bool,
}

pub struct Relocation {
    pub kind: u32,
    pub place: Place,
    pub target: Target,
    pub addend: i64,
}

pub struct Program {
    /// The object's header, which names the GPU and the code object version.
    pub header: elf::FileHeader64<LE>,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    pub relocations: Vec<Relocation>,
}

impl Program {
    pub fn add(&mut self, section: Section) -> usize {
        self.sections.push(section);
        self.sections.len() - 1
    }

    pub fn address(&self, place: Place) -> u64 {
        self.sections[place.section].address.wrapping_add(place.offset)
    }

    /// Gives each variable room and a symbol.
    fn define(&mut self, variables: &[Variable]) -> Result<Vec<Target>, Error> {
        let room = |it: &Variable| it.size.saturating_add(it.align);
        if variables.iter().map(room).fold(0, u64::saturating_add) > SIZE_LIMIT {
            return Err(Error::TooLarge);
        }
        let data = self.add(Section::new(".data", elf::SHT_PROGBITS, WRITABLE, 1));
        let zeros = self.add(Section::new(".bss", elf::SHT_NOBITS, WRITABLE, 1));
        let mut places = Vec::new();
        for Variable { name, size, align, initial, pointers, .. } in variables {
            let section = if initial.is_empty() && pointers.is_empty() { zeros } else { data };
            let offset = self.sections[section].grow((*size).max(1), *align);
            if section == data {
                self.sections[data].data[offset as usize..][..initial.len()]
                    .copy_from_slice(initial);
            }
            let (name, place) = (name.as_bytes().into(), Place { section, offset });
            self.symbols.push(Symbol {
                name,
                place,
                size: *size,
                kind: elf::STT_OBJECT,
                exported: true,
            });
            places.push(place);
        }
        for (variable, start) in variables.iter().zip(&places) {
            if variable.pointers.iter().any(|pointer| pointer.bytes != (0..8)) {
                return Err(Error::PartialPointer(variable.name.clone()));
            }
            self.relocations.extend(variable.pointers.iter().map(|pointer| Relocation {
                kind: crate::relocate::ABS64,
                place: Place { offset: start.offset + pointer.offset, ..*start },
                target: Target::Inside(places[pointer.target]),
                addend: pointer.addend,
            }));
        }
        Ok(places.into_iter().map(Target::Inside).collect())
    }
}

pub fn read(object: &[u8], variables: &[Variable], place: Variables) -> Result<Program, Error> {
    let header = *elf::FileHeader64::<LE>::parse(object)?;
    if header.e_type(LE) != elf::ET_REL || header.e_machine(LE) != elf::EM_AMDGPU {
        return Err(Error::Unexpected("it is not a relocatable AMDGPU object".into()));
    }
    let mut program = Program { header, sections: vec![], symbols: vec![], relocations: vec![] };

    let table = header.sections(LE, object)?;
    let mut kept = HashMap::<SectionIndex, usize>::new();
    for (index, section) in table.enumerate() {
        let flags = section.sh_flags(LE) as u32 & (WRITABLE | elf::SHF_EXECINSTR);
        if flags & elf::SHF_ALLOC != 0 {
            let copy = Section {
                name: table.section_name(LE, section)?.into(),
                data: section.data(LE, object)?.into(),
                size: section.sh_size(LE),
                ..Section::new("", section.sh_type(LE), flags, section.sh_addralign(LE).max(1))
            };
            kept.insert(index, program.add(copy));
        }
    }

    let targets = match place {
        Variables::Inside => program.define(variables)?,
        Variables::Outside => (0..variables.len()).map(Target::Outside).collect(),
    };
    let by_name: HashMap<_, _> =
        variables.iter().map(|it| it.name.as_bytes()).zip(targets).collect();

    // For each symbol of the object: its target, or else its name.
    let mut resolved = Vec::new();
    let symbols = table.symbols(LE, object, elf::SHT_SYMTAB)?;
    for (index, symbol) in symbols.enumerate() {
        let (name, offset) = (symbols.symbol_name(LE, symbol)?, symbol.st_value(LE));
        let section = symbols.symbol_section(LE, symbol, index)?.and_then(|it| kept.get(&it));
        resolved.push(if let Some(&section) = section {
            let (place, kind) = (Place { section, offset }, symbol.st_type());
            if kind != elf::STT_SECTION {
                let visible =
                    matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED);
                let (size, exported) = (symbol.st_size(LE), visible && !symbol.is_local());
                program.symbols.push(Symbol { name: name.into(), place, size, kind, exported });
            }
            Ok(Target::Inside(place))
        } else if symbol.st_shndx(LE) == elf::SHN_ABS {
            Ok(Target::Constant(offset))
        } else {
            by_name.get(name).copied().ok_or(name)
        });
    }

    for list in table.iter() {
        let Some((entries, _)) = list.rela(LE, object)? else { continue };
        let Some(&section) = kept.get(&list.info_link(LE)) else { continue };
        for entry in entries {
            let symbol = resolved.get(entry.r_sym(LE, false) as usize);
            let target = symbol
                .ok_or_else(|| Error::Unexpected("a relocation has no symbol".into()))?
                .map_err(|name| Error::Undefined(String::from_utf8_lossy(name).into_owned()))?;
            program.relocations.push(Relocation {
                kind: entry.r_type(LE, false),
                place: Place { section, offset: entry.r_offset(LE) },
                target,
                addend: entry.r_addend(LE),
            });
        }
    }
    Ok(program)
}
