//! The tables that a loader reads, and the ELF file around them.
//!
//! ROCm's loader finds symbols and relocations by section header, comgr finds the metadata by
//! either kind of header, and HIP measures the file by where the section headers end. So all of
//! these are written, with the section headers last.

use object::pod::{bytes_of, bytes_of_slice};
use object::{I64, LittleEndian as LE, U16, U32, U64, elf};

use crate::input::{Program, Section, Symbol, WRITABLE};
use crate::layout::{Layout, Segment};
use crate::relocate::{RELATIVE64, Rebase};

const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<LE>>() as u64;
const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<LE>>() as u64;
const DYNAMIC_ENTRY_SIZE: u64 = size_of::<elf::Dyn64<LE>>() as u64;
const DYNAMIC_ENTRIES: usize = 9;

/// Indices of the sections that this module makes.
pub struct Tables {
    symbols: usize,
    hash: usize,
    strings: usize,
    relocations: usize,
    dynamic: usize,
}

impl Tables {
    /// Adds the tables at their final sizes, so that everything can be placed.
    pub fn reserve(program: &mut Program) -> Self {
        let (symbols, strings) = symbol_table(program, exported(program));
        let hash = hash_table(program);
        let rebases = program.relocations.iter().filter(|it| it.needs_the_loader()).count() as u64;
        let mut add = |name, kind, flags, size| {
            let mut section = Section::new(name, kind, flags, 8);
            section.grow(size, 8);
            program.add(section)
        };
        let dynamic_size = DYNAMIC_ENTRIES as u64 * DYNAMIC_ENTRY_SIZE;
        Self {
            symbols: add(".dynsym", elf::SHT_DYNSYM, elf::SHF_ALLOC, symbols.len() as u64),
            hash: add(".hash", elf::SHT_HASH, elf::SHF_ALLOC, hash.len() as u64),
            strings: add(".dynstr", elf::SHT_STRTAB, elf::SHF_ALLOC, strings.len() as u64),
            relocations: add(".rela.dyn", elf::SHT_RELA, elf::SHF_ALLOC, rebases * RELOCATION_SIZE),
            dynamic: add(".dynamic", elf::SHT_DYNAMIC, WRITABLE, dynamic_size),
        }
    }

    /// Writes the tables, now that addresses are known.
    pub fn fill(&self, program: &mut Program, rebases: &[Rebase]) {
        let (symbols, strings) = symbol_table(program, exported(program));
        let relocation = |rebase: &Rebase| elf::Rela64 {
            r_offset: U64::new(LE, rebase.at),
            r_info: U64::new(LE, RELATIVE64.into()),
            r_addend: I64::new(LE, rebase.value.cast_signed()),
        };
        let relocations: Vec<_> = rebases.iter().map(relocation).collect();
        let sections = &program.sections;
        let if_any = |tag| if rebases.is_empty() { elf::DT_NULL } else { tag };
        let dynamic: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_SYMTAB, sections[self.symbols].address),
            (elf::DT_SYMENT, SYMBOL_SIZE),
            (elf::DT_STRTAB, sections[self.strings].address),
            (elf::DT_STRSZ, sections[self.strings].size),
            (elf::DT_HASH, sections[self.hash].address),
            (if_any(elf::DT_RELA), sections[self.relocations].address),
            (if_any(elf::DT_RELASZ), sections[self.relocations].size),
            (if_any(elf::DT_RELAENT), RELOCATION_SIZE),
            (elf::DT_NULL, 0),
        ]
        .map(|(tag, value)| elf::Dyn64 {
            d_tag: U64::new(LE, tag.into()),
            d_val: U64::new(LE, value),
        });

        program.sections[self.hash].data = hash_table(program);
        program.sections[self.symbols].data = symbols;
        program.sections[self.strings].data = strings;
        program.sections[self.relocations].data = bytes_of_slice(&relocations).into();
        program.sections[self.dynamic].data = bytes_of_slice(&dynamic).into();
    }
}

fn exported(program: &Program) -> impl Iterator<Item = &Symbol> {
    program.symbols.iter().filter(|symbol| symbol.exported)
}

fn add_string(table: &mut Vec<u8>, string: &[u8]) -> U32<LE> {
    let offset = table.len() as u32;
    table.extend(string.iter().chain(&[0]));
    U32::new(LE, offset)
}

/// A symbol table and its strings.
fn symbol_table<'a>(
    program: &Program,
    symbols: impl Iterator<Item = &'a Symbol>,
) -> (Vec<u8>, Vec<u8>) {
    let (mut table, mut strings) = (vec![0; SYMBOL_SIZE as usize], vec![0]);
    for symbol in symbols {
        let (binding, visibility) = match symbol.exported {
            true => (elf::STB_GLOBAL, elf::STV_PROTECTED),
            false => (elf::STB_LOCAL, elf::STV_DEFAULT),
        };
        table.extend(bytes_of(&elf::Sym64 {
            st_name: add_string(&mut strings, &symbol.name),
            st_info: binding << 4 | symbol.kind,
            st_other: visibility,
            st_shndx: U16::new(LE, program.sections[symbol.place.section].number),
            st_value: U64::new(LE, program.address(symbol.place)),
            st_size: U64::new(LE, symbol.size),
        }));
    }
    (table, strings)
}

/// The System V hash table of the exported symbols, with as many buckets as symbols.
fn hash_table(program: &Program) -> Vec<u8> {
    let count = exported(program).count() + 1;
    let (mut buckets, mut chains) = (vec![0; count], vec![0; count]);
    for (index, symbol) in (1..).zip(exported(program)) {
        let bucket = &mut buckets[elf::hash(&symbol.name) as usize % count];
        chains[index] = std::mem::replace(bucket, index as u32);
    }
    [vec![count as u32; 2], buckets, chains]
        .into_iter()
        .flatten()
        .flat_map(u32::to_le_bytes)
        .collect()
}

fn section_header(
    section: &Section,
    names: &mut Vec<u8>,
    link: u16,
    info: u32,
) -> elf::SectionHeader64<LE> {
    let entry_size = match section.kind {
        elf::SHT_SYMTAB | elf::SHT_DYNSYM => SYMBOL_SIZE,
        elf::SHT_RELA => RELOCATION_SIZE,
        elf::SHT_DYNAMIC => DYNAMIC_ENTRY_SIZE,
        elf::SHT_HASH => 4,
        _ => 0,
    };
    elf::SectionHeader64 {
        sh_name: if section.name.is_empty() {
            U32::new(LE, 0)
        } else {
            add_string(names, &section.name)
        },
        sh_type: U32::new(LE, section.kind),
        sh_flags: U64::new(LE, section.flags.into()),
        sh_addr: U64::new(LE, section.address),
        sh_offset: U64::new(LE, section.offset),
        sh_size: U64::new(LE, section.size),
        sh_link: U32::new(LE, link.into()),
        sh_info: U32::new(LE, info),
        sh_addralign: U64::new(LE, section.align),
        sh_entsize: U64::new(LE, entry_size),
    }
}

fn program_headers(program: &Program, layout: &Layout) -> Vec<elf::ProgramHeader64<LE>> {
    let spanning = |kind, flags| {
        let mut sections = program.sections.iter().filter(|section| section.kind == kind);
        let first = sections.next()?;
        let last = sections.next_back().unwrap_or(first);
        let size = last.address + last.size - first.address;
        let Section { offset, address, align, .. } = *first;
        Some(Segment { flags, offset, address, file_size: size, memory_size: size, align })
    };
    (layout.segments.iter().map(|&segment| (elf::PT_LOAD, segment)))
        .chain(spanning(elf::SHT_DYNAMIC, elf::PF_R | elf::PF_W).map(|it| (elf::PT_DYNAMIC, it)))
        .chain(spanning(elf::SHT_NOTE, elf::PF_R).map(|it| (elf::PT_NOTE, it)))
        .map(|(kind, segment)| elf::ProgramHeader64 {
            p_type: U32::new(LE, kind),
            p_flags: U32::new(LE, segment.flags),
            p_offset: U64::new(LE, segment.offset),
            p_vaddr: U64::new(LE, segment.address),
            p_paddr: U64::new(LE, segment.address),
            p_filesz: U64::new(LE, segment.file_size),
            p_memsz: U64::new(LE, segment.memory_size),
            p_align: U64::new(LE, segment.align),
        })
        .collect()
}

/// Appends a section that is not loaded.
fn append(file: &mut Vec<u8>, name: &str, kind: u32, data: &[u8]) -> Section {
    file.resize(file.len().next_multiple_of(8), 0);
    let offset = file.len() as u64;
    file.extend(data);
    Section { offset, size: data.len() as u64, ..Section::new(name, kind, 0, 8) }
}

pub fn write(program: &Program, layout: &Layout, tables: &Tables) -> Vec<u8> {
    let (mut file, mut names) = (Vec::new(), vec![0]);
    let mut headers = vec![section_header(&Section::default(), &mut names, 0, 0)];
    for section in layout.order.iter().map(|&index| &program.sections[index]) {
        if section.kind != elf::SHT_NOBITS {
            file.resize(section.offset as usize, 0);
            file.extend(&section.data);
        }
        let (link, info) = match section.kind {
            elf::SHT_DYNSYM => (program.sections[tables.strings].number, 1),
            elf::SHT_DYNAMIC => (program.sections[tables.strings].number, 0),
            elf::SHT_HASH | elf::SHT_RELA => (program.sections[tables.symbols].number, 0),
            _ => (0, 0),
        };
        headers.push(section_header(section, &mut names, link, info));
    }

    let locals = program.symbols.iter().filter(|symbol| !symbol.exported);
    let first_global = 1 + locals.clone().count() as u32;
    let (symbols, strings) = symbol_table(program, locals.chain(exported(program)));
    let symbols = append(&mut file, ".symtab", elf::SHT_SYMTAB, &symbols);
    headers.push(section_header(&symbols, &mut names, headers.len() as u16 + 1, first_global));
    let strings = append(&mut file, ".strtab", elf::SHT_STRTAB, &strings);
    headers.push(section_header(&strings, &mut names, 0, 0));
    let sh_name = add_string(&mut names, b".shstrtab");
    let section_names = append(&mut file, "", elf::SHT_STRTAB, &names);
    headers
        .push(elf::SectionHeader64 { sh_name, ..section_header(&section_names, &mut names, 0, 0) });
    let headers_offset = append(&mut file, "", elf::SHT_NULL, bytes_of_slice(&headers)).offset;

    let segments = program_headers(program, layout);
    let header = elf::FileHeader64 {
        e_type: U16::new(LE, elf::ET_DYN),
        e_phoff: U64::new(LE, size_of_val(&program.header) as u64),
        e_phentsize: U16::new(LE, size_of::<elf::ProgramHeader64<LE>>() as u16),
        e_phnum: U16::new(LE, segments.len() as u16),
        e_shoff: U64::new(LE, headers_offset),
        e_shnum: U16::new(LE, headers.len() as u16),
        e_shstrndx: U16::new(LE, headers.len() as u16 - 1),
        ..program.header
    };
    let head = [bytes_of(&header), bytes_of_slice(&segments)].concat();
    file[..head.len()].copy_from_slice(&head);
    file
}
