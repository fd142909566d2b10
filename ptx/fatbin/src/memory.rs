//! Images as the Driver API receives them: a pointer, and no size.

use std::ffi::{CStr, c_void};
use std::slice;

use crate::{ELF_MAGIC, Error, Image, WRAPPER_MAGIC, container, damaged};

/// What nvcc puts in `.nvFatBinSegment`.
#[repr(C)]
struct Wrapper {
    magic: [u8; 4],
    version: u32,
    container: *const u8,
    /// In version 2 (`-rdc`): the container of each translation unit, then a null.
    units: *const *const u8,
}

/// What an image in memory consists of.
enum Stored<'a> {
    /// Each container whole, and where its entries start.
    Containers(Vec<(&'a [u8], usize)>),
    Elf(&'a [u8]),
    Text(&'a [u8]),
}

impl Image {
    /// Reads a wrapper, a fatbin, a cubin, or PTX text that ends in a NUL.
    ///
    /// # Safety
    /// `image` must point to one of those, all of it readable and not written
    /// to during the call.
    pub unsafe fn from_pointer(image: *const c_void) -> Result<Self, Error> {
        // SAFETY: the contract is the same.
        match unsafe { recognise(image.cast()) }? {
            Stored::Containers(all) => {
                Self::from_containers(all.iter().map(|(whole, first)| &whole[*first..]).collect())
            }
            Stored::Elf(bytes) | Stored::Text(bytes) => Self::from_bytes(bytes),
        }
    }
}

/// The pieces that, end to end, make a file with the same content as an image in memory.
///
/// # Safety
/// As for [`Image::from_pointer`], for all of `'a`.
pub unsafe fn stored_bytes<'a>(image: *const c_void) -> Result<Vec<&'a [u8]>, Error> {
    // SAFETY: the contract is the same.
    Ok(match unsafe { recognise(image.cast()) }? {
        Stored::Containers(all) => all.into_iter().map(|(whole, _)| whole).collect(),
        Stored::Elf(bytes) | Stored::Text(bytes) => vec![bytes],
    })
}

/// # Safety
/// As for [`stored_bytes`].
unsafe fn recognise<'a>(start: *const u8) -> Result<Stored<'a>, Error> {
    if start.is_null() {
        return Err(damaged("its address is null"));
    }
    // SAFETY: no magic number holds a NUL, so the comparison stops within even the shortest
    // text. Each branch reads what the magic number says is there.
    unsafe {
        let begins = |magic: [u8; 4]| (0..4).all(|at| start.add(at).read() == magic[at]);
        Ok(if begins(WRAPPER_MAGIC) {
            Stored::Containers(unwrap(&start.cast::<Wrapper>().read_unaligned())?)
        } else if begins(container::MAGIC) {
            Stored::Containers(vec![whole_container(start)?])
        } else if begins(ELF_MAGIC) {
            Stored::Elf(elf_file(start)?)
        } else {
            Stored::Text(CStr::from_ptr(start.cast()).to_bytes())
        })
    }
}

/// Each container that `wrapper` leads to.
///
/// # Safety
/// Its pointers must be null, unmapped, or as [`Wrapper`] describes, for all of `'a`.
unsafe fn unwrap<'a>(wrapper: &Wrapper) -> Result<Vec<(&'a [u8], usize)>, Error> {
    if !matches!(wrapper.version, 1 | 2) {
        return Err(damaged(format!("its wrapper has the unknown version {}", wrapper.version)));
    }
    // SAFETY: the caller vouches for the pointers, and the list is not read past its null.
    unsafe {
        let mut containers = vec![whole_container(wrapper.container)?];
        if wrapper.version == 2 && !wrapper.units.is_null() {
            let list = (0..).map(|index| wrapper.units.add(index).read_unaligned());
            for unit in list.take_while(|unit| !unit.is_null()) {
                containers.push(whole_container(unit)?);
            }
        }
        Ok(containers)
    }
}

/// The container at `start`, and where its entries begin.
///
/// # Safety
/// Whatever part of the container is mapped must be readable for all of `'a`.
unsafe fn whole_container<'a>(start: *const u8) -> Result<(&'a [u8], usize), Error> {
    if !is_mapped(start, container::HEADER_SIZE) {
        return Err(damaged("its wrapper points to no fatbin"));
    }
    // SAFETY: the header is mapped.
    let (size, first) = container::extent(unsafe { &*start.cast() })?;
    // SAFETY: the contract is the same.
    Ok((unsafe { mapped(start, size, "a fatbin") }?, first))
}

/// A cubin, which ends with its table of sections or that of segments.
///
/// # Safety
/// As for [`whole_container`].
unsafe fn elf_file<'a>(start: *const u8) -> Result<&'a [u8], Error> {
    // SAFETY: the contract is the same.
    let header = unsafe { mapped(start, 64, "an ELF file") }?;
    let field = |at: usize, size: usize| {
        header[at..at + size].iter().rfold(0, |value, &byte| value << 8 | usize::from(byte))
    };
    let table_end = |offset, entry_size| {
        field(offset, 8).saturating_add(field(entry_size, 2) * field(entry_size + 2, 2))
    };
    // SAFETY: the contract is the same.
    unsafe { mapped(start, table_end(32, 54).max(table_end(40, 58)).max(64), "an ELF file") }
}

/// # Safety
/// Whatever part of the range is mapped must be readable for all of `'a`.
unsafe fn mapped<'a>(start: *const u8, size: usize, what: &str) -> Result<&'a [u8], Error> {
    if !is_mapped(start, size) {
        return Err(damaged(format!("{what} of {size} bytes runs out of the program's memory")));
    }
    // SAFETY: the range is mapped, so its size is within `isize`.
    Ok(unsafe { slice::from_raw_parts(start, size) })
}

/// False if part of the range is surely not in the address space. A damaged size would otherwise
/// crash the program.
fn is_mapped(start: *const u8, size: usize) -> bool {
    !start.is_null() && start.addr().checked_add(size).is_some() && has_pages(start, size)
}

#[cfg(windows)]
fn has_pages(start: *const u8, size: usize) -> bool {
    use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEMORY_BASIC_INFORMATION, VirtualQuery};

    let mut at = start.addr();
    while at < start.addr() + size {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the address is only looked up, and `region` is as large as stated.
        let found =
            unsafe { VirtualQuery(start.with_addr(at).cast(), &mut region, size_of_val(&region)) };
        if found == 0 || region.State != MEM_COMMIT {
            return false;
        }
        at = region.BaseAddress.addr() + region.RegionSize;
    }
    true
}

#[cfg(unix)]
fn has_pages(start: *const u8, size: usize) -> bool {
    // SAFETY: an asynchronous `msync` only looks the pages up; it neither reads nor writes them.
    let status = unsafe {
        let in_page = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::msync(start.wrapping_sub(in_page).cast_mut().cast(), size + in_page, libc::MS_ASYNC)
    };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}
