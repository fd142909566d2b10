//! What a DLL on disk is and needs, without loading it. Only its headers and a few names are read:
//! LLVM's and rocBLAS's files run to hundreds of megabytes.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use object::pe::{self, ImageDosHeader, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, SectionTable};
use object::{LittleEndian as LE, ReadCache, ReadRef};

/// The longest name of a file, with its NUL.
const NAME_LIMIT: u64 = 256;

/// A 64-bit DLL.
#[derive(Debug)]
pub struct Dll {
    /// The DLLs without which Windows will not load it.
    pub imports: Vec<String>,
    /// Its headers. They hold the time or a hash of its link, and the size of each section.
    pub headers: Vec<u8>,
}

impl Dll {
    /// Reads the file at `path`. One that is no 64-bit DLL, or is cut short, is invalid data.
    pub fn read(path: &Path) -> io::Result<Self> {
        parse(&ReadCache::new(File::open(path)?)).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, "it is not a whole 64-bit DLL")
        })
    }

    /// Whether it imports the DLL `name`.
    pub fn needs(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import.eq_ignore_ascii_case(name))
    }
}

/// Whether `name` stands for a set of Windows's own functions, and so need not be a file.
pub fn is_api_set(name: &str) -> bool {
    name.get(..4).is_some_and(|it| ["api-", "ext-"].contains(&&*it.to_ascii_lowercase()))
}

fn parse<'a>(file: impl ReadRef<'a>) -> Option<Dll> {
    let mut offset = ImageDosHeader::parse(file).ok()?.nt_headers_offset().into();
    let (headers, directories) = ImageNtHeaders64::parse(file, &mut offset).ok()?;
    let sections = headers.sections(file, offset).ok()?;
    if sections.max_section_file_offset() > file.len().ok()? {
        return None;
    }
    let imports = match directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT) {
        Some(table) => imports(file, &sections, table.virtual_address.get(LE))?,
        None => Vec::new(),
    };
    let end = offset + size_of_val(sections.iter().as_slice()) as u64;
    Some(Dll { imports, headers: file.read_bytes_at(0, end).ok()?.to_vec() })
}

fn imports<'a>(file: impl ReadRef<'a>, sections: &SectionTable, table: u32) -> Option<Vec<String>> {
    let range = |address| {
        let (start, size) = sections.pe_file_range_at(address)?;
        Some((u64::from(start), u64::from(size)))
    };
    let (mut offset, mut names) = (range(table)?.0, Vec::new());
    loop {
        let row: &pe::ImageImportDescriptor = file.read(&mut offset).ok()?;
        if row.is_null() {
            return Some(names);
        }
        let (start, size) = range(row.name.get(LE))?;
        let name = file.read_bytes_at_until(start..start + size.min(NAME_LIMIT), 0).ok()?;
        names.push(String::from_utf8_lossy(name).into_owned());
    }
}
