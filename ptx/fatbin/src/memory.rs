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

impl Image {
    /// Reads a wrapper, a fatbin, or PTX text that ends in a NUL.
    ///
    /// # Safety
    /// `image` must point to one of those or to an ELF file, all of it readable and not written
    /// to during the call.
    pub unsafe fn from_pointer(image: *const c_void) -> Result<Self, Error> {
        let start = image.cast::<u8>();
        if start.is_null() {
            return Err(damaged("its address is null"));
        }
        // SAFETY: no magic number holds a NUL, so the comparison stops within even the shortest
        // text. Each branch reads what the magic number says is there.
        unsafe {
            let begins = |magic: [u8; 4]| (0..4).all(|at| start.add(at).read() == magic[at]);
            if begins(WRAPPER_MAGIC) {
                Self::from_containers(unwrap(&start.cast::<Wrapper>().read_unaligned())?)
            } else if begins(container::MAGIC) {
                Self::from_containers(vec![entries(start)?])
            } else if begins(ELF_MAGIC) {
                Self::from_bytes(&ELF_MAGIC)
            } else {
                Self::from_bytes(CStr::from_ptr(start.cast()).to_bytes())
            }
        }
    }
}

/// The entries of each container that `wrapper` leads to.
///
/// # Safety
/// Its pointers must be null, unmapped, or as [`Wrapper`] describes, for all of `'a`.
unsafe fn unwrap<'a>(wrapper: &Wrapper) -> Result<Vec<&'a [u8]>, Error> {
    if !matches!(wrapper.version, 1 | 2) {
        return Err(damaged(format!("its wrapper has the unknown version {}", wrapper.version)));
    }
    // SAFETY: the caller vouches for the pointers, and the list is not read past its null.
    unsafe {
        let mut containers = vec![entries(wrapper.container)?];
        if wrapper.version == 2 && !wrapper.units.is_null() {
            let list = (0..).map(|index| wrapper.units.add(index).read_unaligned());
            for unit in list.take_while(|unit| !unit.is_null()) {
                containers.push(entries(unit)?);
            }
        }
        Ok(containers)
    }
}

/// The entries of the container at `start`.
///
/// # Safety
/// Whatever part of the container is mapped must be readable for all of `'a`.
unsafe fn entries<'a>(start: *const u8) -> Result<&'a [u8], Error> {
    if !is_mapped(start, container::HEADER_SIZE) {
        return Err(damaged("its wrapper points to no fatbin"));
    }
    // SAFETY: the header is mapped.
    let (size, first) = container::extent(unsafe { &*start.cast() })?;
    if !is_mapped(start, size) {
        return Err(damaged(format!("a fatbin of {size} bytes runs out of the program's memory")));
    }
    // SAFETY: the container is mapped, and `extent` keeps its size within `isize`.
    Ok(&unsafe { slice::from_raw_parts(start, size) }[first..])
}

/// False if part of the range is surely not in the address space. A damaged size would otherwise
/// crash the program.
fn is_mapped(start: *const u8, size: usize) -> bool {
    if start.is_null() || start.addr().checked_add(size).is_none() {
        return false;
    }
    // SAFETY: an asynchronous `msync` only looks the pages up; it neither reads nor writes them.
    let status = unsafe {
        let in_page = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::msync(start.wrapping_sub(in_page).cast_mut().cast(), size + in_page, libc::MS_ASYNC)
    };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}
