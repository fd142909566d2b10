//! The compiler's version, as the cache knows it.
//!
//! On Windows the compiler is the worker and LLVM's DLL beside it. The worker is small enough to
//! hash whole. For LLVM its headers stand in, as they change with every link.

use std::path::Path;
use std::{fs, io};

use zluda_pe::Dll;

use crate::{Digest, digest};

/// The identity of the DLL at `path`, together with the DLLs beside it that it imports.
pub fn of(path: &Path) -> io::Result<Digest> {
    let mut bytes = fs::read(path)?;
    for name in Dll::read(path)?.imports {
        if let Ok(import) = Dll::read(&path.with_file_name(name)) {
            bytes.extend(import.headers);
        }
    }
    Ok(digest(&bytes))
}
