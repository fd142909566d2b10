//! The compiler's version, as the cache knows it.
//!
//! The worker holds the whole compiler, LLVM included, and the linker that built it hashed it into
//! its build ID. So that ID changes exactly when the compiler does, survives copying and
//! stripping, and can be read without starting the worker.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use object::Endianness;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::{Digest, digest};

/// Linkers put the notes right after the headers.
const HEAD_SIZE: u64 = 16 << 10;

/// The identity of the program at `path`: from its build ID, or else from all its bytes.
pub fn of(path: &Path) -> io::Result<Digest> {
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_SIZE).read_to_end(&mut head)?;
    match build_id(&head) {
        Some(id) => Ok(digest(id)),
        None => Ok(digest(&fs::read(path)?)),
    }
}

fn build_id(head: &[u8]) -> Option<&[u8]> {
    let header = FileHeader64::<Endianness>::parse(head).ok()?;
    let endian = header.endian().ok()?;
    (header.program_headers(endian, head).ok()?.iter())
        .filter_map(|segment| segment.notes(endian, head).ok()?)
        .flat_map(|notes| notes.map_while(Result::ok))
        .find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)
        .map(|note| note.desc())
}
