//! Windows programs and libraries.

use anyhow::{Context, Result, bail, ensure};
use object::pe::{self, ImageDosHeader, ImageNtHeaders32, ImageNtHeaders64};
use object::read::pe::{self as read, ImageNtHeaders, ImageThunkData, ImportThunkList, PeFile};
use object::{FileKind, LittleEndian as LE, Object};

use super::{Binary, Binding, Format, Import, Layout, cut_short, lossy};
use crate::check::catalog::Name;

/// More imports than any linker writes. Tables that overlap could list billions.
const IMPORT_LIMIT: usize = 1 << 20;

pub fn is_pe(head: &[u8]) -> bool {
    let rest =
        ImageDosHeader::parse(head).ok().and_then(|it| head.get(it.nt_headers_offset() as usize..));
    rest.is_some_and(|rest| rest.starts_with(b"PE\0\0"))
}

pub fn read(bytes: &[u8]) -> Result<(Binary, Layout)> {
    match FileKind::parse(bytes) {
        Ok(FileKind::Pe64) => read_as::<ImageNtHeaders64>(bytes),
        Ok(FileKind::Pe32) => read_as::<ImageNtHeaders32>(bytes),
        _ => bail!("it begins like a Windows program, but its PE header is damaged or cut short"),
    }
}

fn read_as<Pe: ImageNtHeaders>(bytes: &[u8]) -> Result<(Binary, Layout)> {
    let file = PeFile::<Pe>::parse(bytes).context("its PE header is damaged or cut short")?;
    let header = file.nt_headers().file_header();
    // A .NET assembly says that it is for 32-bit x86, runs on any, and opens libraries by name.
    let is_dot_net = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).is_some();
    let mut binary = Binary {
        format: Format::Pe,
        is_program: header.characteristics.get(LE) & pe::IMAGE_FILE_DLL == 0,
        opens_libraries: is_dot_net,
        foreign: match header.machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_AMD64 => None,
            pe::IMAGE_FILE_MACHINE_I386 => (!is_dot_net).then(|| "32-bit x86".into()),
            pe::IMAGE_FILE_MACHINE_ARM64 => Some("64-bit Arm".into()),
            machine => Some(format!("another processor (PE machine {machine:#x})")),
        },
        ..Binary::default()
    };
    let (sections, mut layout) = (file.section_table(), Layout::default());
    binary.damage = cut_short(bytes.len(), sections.max_section_file_offset());
    if let Err(error) = read_imports(&file, &mut binary) {
        binary.damage.get_or_insert_with(|| format!("its table of imports is damaged: {error}"));
    }
    for section in sections.iter() {
        let (offset, size) = section.pe_file_range();
        layout.add_section(section.raw_name(), offset.into(), size.into());
    }
    let offset_of = |(_, address): (u64, u64)| {
        let address = address.checked_sub(file.relative_address_base())?.try_into().ok()?;
        Some(sections.pe_file_range_at(address)?.0 as usize)
    };
    layout.linked = layout.linked_pointers(bytes).into_iter().filter_map(offset_of).collect();
    Ok((binary, layout))
}

fn read_imports<Pe: ImageNtHeaders>(file: &PeFile<'_, Pe>, binary: &mut Binary) -> Result<()> {
    let mut reader = Imports { binary, budget: IMPORT_LIMIT };
    // The tables and the names that they point to may lie in different sections.
    let (data, sections) = (file.data(), file.section_table());
    let string = |address| {
        let rest = sections.pe_data_at(data, address).context("a name lies outside the file")?;
        super::string_at(rest, 0, super::NAME_LIMIT).map(lossy).context("a name has no end")
    };
    if let Some(table) = file.import_table()? {
        let mut descriptors = table.descriptors()?;
        while let Some(it) = descriptors.next()? {
            let thunks = match it.original_first_thunk.get(LE) {
                0 => table.thunks(it.first_thunk.get(LE))?,
                address => table.thunks(address)?,
            };
            reader.library::<Pe>(string(it.name.get(LE))?, thunks, Binding::AtLoad, string)?;
        }
    }
    if let Some(table) = file.data_directories().delay_load_import_table(data, &sections)? {
        let mut descriptors = table.descriptors()?;
        while let Some(it) = descriptors.next()? {
            let address = it.import_name_table_rva.get(LE);
            let (section, start) =
                sections.pe_data_containing(data, address).context("it lies outside the file")?;
            let thunks = read::DelayLoadImportTable::new(section, start, 0).thunks(address)?;
            let name = string(it.dll_name_rva.get(LE))?;
            reader.library::<Pe>(name, thunks, Binding::AtFirstCall, string)?;
        }
    }
    Ok(())
}

struct Imports<'b> {
    binary: &'b mut Binary,
    budget: usize,
}

impl Imports<'_> {
    fn library<Pe: ImageNtHeaders>(
        &mut self,
        library: String,
        mut thunks: ImportThunkList<'_>,
        binding: Binding,
        string: impl Fn(u32) -> Result<String>,
    ) -> Result<()> {
        const HINT_SIZE: u32 = 2;
        let Self { binary, budget } = self;
        let is_cuda = Name::parse(&library).is_some();
        let list =
            if binding == Binding::AtLoad { &mut binary.needed } else { &mut binary.delayed };
        list.push(library.clone());
        while let Some(thunk) = thunks.next::<Pe>()? {
            ensure!(*budget > 0, "it has no end");
            *budget -= 1;
            let name = match thunk.is_ordinal() {
                true => format!("#{}", thunk.ordinal()),
                false => string(thunk.address() + HINT_SIZE)?,
            };
            binary.opens_libraries |= name.starts_with("LoadLibrary");
            if is_cuda {
                binary.imports.push(Import { name, library: Some(library.clone()), binding });
            }
        }
        Ok(())
    }
}
