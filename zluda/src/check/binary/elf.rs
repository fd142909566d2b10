//! ELF files, read by their segments as the loader does. The section table, which comes last, is
//! lost when a file is cut short, and some packers remove it.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Rela64, Sym64, Vernaux, Verneed};
use object::read::elf::{FileHeader, GnuHashTable, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, Pod, ReadRef, U16, U32};

use super::{Binary, Binding, Format, Import, Layout, NAME_LIMIT, cut_short, lossy, string_at};
use crate::check::catalog::{Family, Name};

type Header = FileHeader64<LE>;

/// The longest list of folders that is read.
const PATH_LIMIT: usize = 1 << 16;
/// The bit of `st_other` that makes a cubin's function a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;
const VERSION_LIMIT: usize = elf::VERSYM_VERSION as usize;

/// The type and the machine, which lie at the same place in every kind of ELF file.
fn identity(bytes: &[u8]) -> Option<(u16, u16)> {
    let is_big = *bytes.strip_prefix(&elf::ELFMAG)?.get(1)? == elf::ELFDATA2MSB;
    let read = if is_big { u16::from_be_bytes } else { u16::from_le_bytes };
    let field = |offset| Some(read(*bytes.get(offset..)?.first_chunk()?));
    Some((field(16)?, field(18)?))
}

pub fn is_cubin(bytes: &[u8]) -> bool {
    identity(bytes).is_some_and(|(_, machine)| machine == elf::EM_CUDA)
}

/// Whether it is a program, a library or a cubin; not an object file, or code for an AMD GPU.
pub fn is_loadable(bytes: &[u8]) -> bool {
    matches!(identity(bytes), Some((elf::ET_EXEC | elf::ET_DYN, machine)) if machine != elf::EM_AMDGPU)
        || is_cubin(bytes)
}

/// The size of the file, by its tables.
fn tables_end(header: &Header) -> u64 {
    let end = |start: u64, count: u16, size: u16| {
        start.saturating_add(u64::from(count) * u64::from(size))
    };
    let sections = end(header.e_shoff(LE), header.e_shnum(LE), header.e_shentsize(LE));
    sections.max(end(header.e_phoff(LE), header.e_phnum(LE), header.e_phentsize(LE)))
}

/// The size of the cubin with which `bytes` begin, and its kernels if they can be read.
pub fn cubin(bytes: &[u8]) -> Option<(usize, Option<Vec<String>>)> {
    let header = Header::parse(bytes).ok().filter(|_| is_cubin(bytes))?;
    let bytes = bytes.get(..usize::try_from(tables_end(header)).ok()?)?;
    let kernels = symbol_table(header, bytes).map(|(symbols, names)| {
        let is_kernel =
            |it: &&Sym64<LE>| it.st_type() == elf::STT_FUNC && it.st_other & STO_CUDA_ENTRY != 0;
        let name = |it| symbol_name(it, names).map(lossy).unwrap_or_default();
        symbols.iter().filter(is_kernel).map(name).collect()
    });
    Some((bytes.len().max(size_of::<Header>()), kernels))
}

/// The full symbol table, and its names.
fn symbol_table<'a>(header: &Header, bytes: &'a [u8]) -> Option<(&'a [Sym64<LE>], &'a [u8])> {
    let sections = header.section_headers(LE, bytes).ok()?;
    let table = sections.iter().find(|section| section.sh_type(LE) == elf::SHT_SYMTAB)?;
    let names = sections.get(table.sh_link(LE) as usize)?.data(LE, bytes).ok()?;
    Some((table.data_as_array(LE, bytes).ok()?, names))
}

fn symbol_name<'a>(symbol: &Sym64<LE>, names: &'a [u8]) -> Option<&'a [u8]> {
    string_at(names, symbol.st_name(LE).into(), NAME_LIMIT)
}

pub fn read(bytes: &[u8]) -> Result<(Binary, Layout)> {
    let (kind, machine) = identity(bytes).context("it is cut short, within its ELF header")?;
    ensure!(machine != elf::EM_AMDGPU, "it is code for an AMD GPU, not a CUDA program");
    match kind {
        elf::ET_EXEC | elf::ET_DYN => {}
        elf::ET_REL => bail!("it is an object file; check a program that is linked with it"),
        _ => bail!("it is an ELF file, but neither a program nor a library"),
    }
    let mut binary = Binary { format: Format::Elf, ..Binary::default() };
    if machine != elf::EM_X86_64 || bytes[4] == elf::ELFCLASS32 {
        binary.foreign = Some(match machine {
            elf::EM_AARCH64 => "64-bit Arm".into(),
            elf::EM_386 | elf::EM_X86_64 => "32-bit x86".into(),
            elf::EM_PPC64 => "POWER".into(),
            _ => format!("another processor (ELF machine {machine})"),
        });
        return Ok((binary, Layout::default()));
    }
    let header = Header::parse(bytes).context("its ELF header is damaged or cut short")?;
    let segments = (header.endian().and_then(|_| header.program_headers(LE, bytes)))
        .context("its table of segments is damaged or cut short")?;
    let segment_end = |it: &ProgramHeader64<LE>| it.p_offset(LE).saturating_add(it.p_filesz(LE));
    let end = segments.iter().filter(|it| it.p_filesz(LE) > 0).map(segment_end);
    binary.damage = cut_short(bytes.len(), end.fold(tables_end(header), u64::max));

    let file = Segments::new(bytes, segments);
    binary.soname = file.string(elf::DT_SONAME, NAME_LIMIT);
    // The C library can be run too, but has a name of its own.
    let is_runnable = segments.iter().any(|it| it.p_type(LE) == elf::PT_INTERP);
    binary.is_program = kind == elf::ET_EXEC
        || file.has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE)
        || is_runnable && binary.soname.is_none();
    let has_dynamic =
        segments.iter().any(|it| it.p_type(LE) == elf::PT_DYNAMIC && it.p_filesz(LE) > 0);
    if has_dynamic && file.read_dynamic(&mut binary).is_none() {
        binary.damage.get_or_insert_with(|| "its table of imports is damaged".into());
    }
    if let Some((symbols, names)) = symbol_table(header, bytes) {
        // The linker may have hidden a static library's symbols; only these matter then.
        let is_telling =
            |name: &&[u8]| super::STATIC_LIBRARIES.iter().any(|it| it.function.as_bytes() == *name);
        let defined = symbols.iter().filter(|it| !it.is_undefined(LE));
        let names = defined.filter_map(|it| symbol_name(it, names));
        binary.defines.extend(names.filter(is_telling).map(lossy));
    }
    Ok((binary, file.layout(header)))
}

/// A file as the loader maps it.
struct Segments<'a> {
    bytes: &'a [u8],
    loaded: Vec<&'a ProgramHeader64<LE>>,
    dynamic: Vec<(u64, u64)>,
}

impl<'a> Segments<'a> {
    fn new(bytes: &'a [u8], segments: &'a [ProgramHeader64<LE>]) -> Self {
        let table = segments.iter().find(|it| it.p_type(LE) == elf::PT_DYNAMIC);
        let table = table.and_then(|it| it.dynamic(LE, bytes).ok()?).unwrap_or_default();
        let entry = |it: &Dyn64<LE>| (it.d_tag.get(LE), it.d_val.get(LE));
        Self {
            bytes,
            loaded: segments.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD).collect(),
            dynamic: table.iter().map(entry).take_while(|&(tag, _)| tag != 0).collect(),
        }
    }

    fn values(&self, tag: u32) -> impl Iterator<Item = u64> {
        self.dynamic.iter().filter(move |it| it.0 == u64::from(tag)).map(|it| it.1)
    }

    fn value(&self, tag: u32) -> Option<u64> {
        self.values(tag).next()
    }

    fn has_flag(&self, tag: u32, flag: u32) -> bool {
        self.value(tag).is_some_and(|flags| flags & u64::from(flag) != 0)
    }

    fn offset_of(&self, address: u64) -> Option<usize> {
        self.loaded.iter().find_map(|it| {
            let within = address.checked_sub(it.p_vaddr(LE)).filter(|&at| at < it.p_filesz(LE))?;
            usize::try_from(within.checked_add(it.p_offset(LE))?).ok()
        })
    }

    /// The file, from where the table `tag` begins.
    fn table(&self, tag: u32) -> Option<&'a [u8]> {
        self.bytes.get(self.offset_of(self.value(tag)?)?..)
    }

    fn array<T: Pod>(&self, tag: u32, count: usize) -> Option<&'a [T]> {
        self.table(tag)?.read_slice_at(0, count).ok()
    }

    fn string(&self, tag: u32, limit: usize) -> Option<String> {
        let bytes = string_at(self.table(elf::DT_STRTAB)?, self.value(tag)?, limit)?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    fn relocations(&self) -> impl Iterator<Item = &'a Rela64<LE>> {
        let tables = [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)];
        let table =
            |(start, size)| self.array(start, self.value(size)? as usize / size_of::<Rela64<LE>>());
        tables.into_iter().filter_map(table).flatten()
    }

    /// Nothing states how many there are, but each that matters is hashed or relocated.
    fn symbols(&self) -> Option<&'a [Sym64<LE>]> {
        let classic = self.array::<U32<LE>>(elf::DT_HASH, 2).map(|header| header[1].get(LE));
        let gnu = self.table(elf::DT_GNU_HASH).and_then(|table| {
            GnuHashTable::<Header>::parse(LE, table).ok()?.symbol_table_length(LE)
        });
        let relocated = self.relocations().map(|it| it.r_sym(LE, false).saturating_add(1));
        self.array(elf::DT_SYMTAB, relocated.chain(classic).chain(gnu).max().unwrap_or(0) as usize)
    }

    /// The library that each version number is needed from.
    fn versions(&self, names: &'a [u8]) -> Option<HashMap<u16, &'a [u8]>> {
        let (mut libraries, mut offset) = (HashMap::new(), 0);
        let Some(table) = self.table(elf::DT_VERNEED) else { return Some(libraries) };
        let mut budget = VERSION_LIMIT;
        loop {
            let library: &Verneed<LE> = table.read_at(offset).ok()?;
            let name = string_at(names, library.vn_file.get(LE).into(), NAME_LIMIT)?;
            let mut place = offset + u64::from(library.vn_aux.get(LE));
            budget = budget.checked_sub(usize::from(library.vn_cnt.get(LE)).max(1))?;
            for _ in 0..library.vn_cnt.get(LE) {
                let version: &Vernaux<LE> = table.read_at(place).ok()?;
                libraries.insert(version.vna_other.get(LE) & elf::VERSYM_VERSION, name);
                place += u64::from(version.vna_next.get(LE));
            }
            match library.vn_next.get(LE) {
                0 => return Some(libraries),
                step => offset += u64::from(step),
            }
        }
    }

    /// Reads as much as is sound, and gives `None` if that is not all.
    fn read_dynamic(&self, binary: &mut Binary) -> Option<()> {
        let names = self.table(elf::DT_STRTAB)?;
        binary.runpath = self.string(elf::DT_RUNPATH, PATH_LIMIT);
        binary.rpath = self.string(elf::DT_RPATH, PATH_LIMIT).filter(|_| binary.runpath.is_none());
        for offset in self.values(elf::DT_NEEDED) {
            binary.needed.push(lossy(string_at(names, offset, NAME_LIMIT)?));
        }
        let binds_now = self.has_flag(elf::DT_FLAGS, elf::DF_BIND_NOW)
            || self.has_flag(elf::DT_FLAGS_1, elf::DF_1_NOW)
            || self.value(elf::DT_BIND_NOW).is_some();
        let (symbols, libraries) = (self.symbols()?, self.versions(names)?);
        let versions = self.array::<U16<LE>>(elf::DT_VERSYM, symbols.len()).unwrap_or_default();
        for (index, symbol) in symbols.iter().enumerate() {
            let Some(name) = symbol_name(symbol, names).map(lossy) else { continue };
            let looks_like_cuda = Family::of_function(&name).is_some();
            if !symbol.is_undefined(LE) {
                binary.defines.extend(looks_like_cuda.then_some(name));
                continue;
            }
            binary.opens_libraries |= matches!(&*name, "dlopen" | "dlmopen");
            let version = versions.get(index).map(|it| it.get(LE) & elf::VERSYM_VERSION);
            let library = version.and_then(|number| libraries.get(&number)).map(|it| lossy(it));
            if library.as_deref().map_or(looks_like_cuda, |it| Name::parse(it).is_some()) {
                let binding = match symbol.st_bind() {
                    elf::STB_WEAK => Binding::Weak,
                    _ if binds_now => Binding::AtLoad,
                    _ => Binding::AtFirstCall,
                };
                binary.imports.push(Import { name, library, binding });
            }
        }
        Some(())
    }

    fn layout(&self, header: &Header) -> Layout {
        let mut layout = Layout::default();
        let sections = header.section_headers(LE, self.bytes).unwrap_or_default();
        let names = sections.get(usize::from(header.e_shstrndx(LE)));
        let names = names.and_then(|it| it.data(LE, self.bytes).ok()).unwrap_or_default();
        for section in sections {
            let name = string_at(names, section.sh_name(LE).into(), NAME_LIMIT);
            if let Some((name, (offset, size))) = name.zip(section.file_range(LE)) {
                layout.add_section(name, offset, size);
            }
        }
        let mut pointers: HashMap<_, _> = layout.linked_pointers(self.bytes).into_iter().collect();
        if !pointers.is_empty() {
            let symbols = self.symbols().unwrap_or_default();
            for relocation in self.relocations() {
                let place = self.offset_of(relocation.r_offset.get(LE));
                if let Some(pointer) = place.and_then(|place| pointers.get_mut(&(place as u64))) {
                    let symbol = symbols.get(relocation.r_sym(LE, false) as usize);
                    let base = symbol.map_or(0, |it| it.st_value(LE));
                    *pointer = base.wrapping_add_signed(relocation.r_addend.get(LE));
                }
            }
        }
        layout.linked = pointers.into_values().filter_map(|it| self.offset_of(it)).collect();
        layout
    }
}
