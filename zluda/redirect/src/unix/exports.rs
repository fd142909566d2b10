//! Changes what a library exports, in its symbol table in memory.
//!
//! Every way to a function reads that table: imports of each kind, `dlsym` and `dlvsym`. The
//! loader's own `la_symbind` misses code built with `-fno-plt`, as conda-forge's and Rust's is.

use std::ffi::{CStr, c_int};
use std::ptr;

use object::NativeEndian;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use super::mapping::Mapping;

/// Offers `substitute` the name and address of each exported function, and exports the address
/// that it gives instead. A library that cannot be read or changed stays as it is.
///
/// # Safety
/// The file at `path` is mapped at `base`, and nothing is bound to it yet. A substitute must have
/// the type of its function.
pub unsafe fn replace(
    path: &CStr,
    base: usize,
    mut substitute: impl FnMut(&[u8], usize) -> Option<usize>,
) -> Option<()> {
    let (file, order) = (Mapping::of_file(path)?, NativeEndian);
    let bytes = file.bytes();
    let header = FileHeader64::<NativeEndian>::parse(bytes).ok()?;
    let sections = header.sections(order, bytes).ok()?;
    let symbols = sections.symbols(order, bytes, elf::SHT_DYNSYM).ok()?;
    let table = sections.section(symbols.section()).ok()?.sh_addr(order);
    let segment = header.program_headers(order, bytes).ok()?.iter().find(|it| {
        let offset = table.wrapping_sub(it.p_vaddr(order));
        it.p_type(order) == elf::PT_LOAD && offset < it.p_memsz(order)
    })?;
    let rights = [(elf::PF_W, libc::PROT_WRITE), (elf::PF_X, libc::PROT_EXEC)];
    let granted = rights.into_iter().filter(|(flag, _)| segment.p_flags(order) & flag != 0);
    let access = granted.fold(libc::PROT_READ, |all, (_, right)| all | right);

    for (index, symbol) in symbols.iter().enumerate() {
        if symbol.st_type() == elf::STT_FUNC
            && !symbol.is_undefined(order)
            && let Ok(name) = symbol.name(order, symbols.strings())
            && let Some(ours) = substitute(name, base.wrapping_add(symbol.st_value(order) as usize))
        {
            let entry = base + table as usize + index * size_of_val(symbol);
            let value = entry + std::mem::offset_of!(Sym64<NativeEndian>, st_value);
            // SAFETY: that is the symbol's value in the mapped table, to which the loader adds `base`.
            unsafe { overwrite(value, ours.wrapping_sub(base), access) };
        }
    }
    Some(())
}

/// # Safety
/// `address` is that of an aligned word that nothing else uses now, in a page with this `access`.
unsafe fn overwrite(address: usize, value: usize, access: c_int) {
    const PAGE: usize = 4096;
    let page = ptr::with_exposed_provenance_mut(address / PAGE * PAGE);
    // SAFETY: by this function's contract. The page never loses a right, so it cannot be left
    // without one that the system will not give back.
    unsafe {
        if libc::mprotect(page, PAGE, access | libc::PROT_WRITE) == 0 {
            ptr::with_exposed_provenance_mut::<usize>(address).write(value);
            libc::mprotect(page, PAGE, access);
        }
    }
}
