//! Memory straight from the kernel, as our C library's heap knows nothing of the program's threads.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

pub struct Mapping {
    start: *mut c_void,
    size: usize,
}

impl Mapping {
    pub fn of_file(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string, and the descriptor is ours. If it is -1 each call fails.
        unsafe {
            let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            let size = usize::try_from(libc::lseek(file, 0, libc::SEEK_END)).ok();
            let mapping = size.and_then(|size| Self::new(size, libc::PROT_READ, 0, file));
            libc::close(file);
            mapping
        }
    }

    fn new(size: usize, access: c_int, flags: c_int, file: c_int) -> Option<Self> {
        // SAFETY: the kernel chooses the place, so nothing is replaced.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), size, access, libc::MAP_PRIVATE | flags, file, 0)
        };
        (start != libc::MAP_FAILED).then(|| Self { start, size })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping is readable, and outlives the slice.
        unsafe { slice::from_raw_parts(self.start.cast(), self.size) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it outlives us.
        unsafe { libc::munmap(self.start, self.size) };
    }
}

/// A list of C strings.
pub struct Pointers(Mapping);

impl Pointers {
    pub fn joined(parts: [&[*const c_char]; 2]) -> Option<Self> {
        let (size, access) =
            (parts.map(size_of_val).iter().sum(), libc::PROT_READ | libc::PROT_WRITE);
        let mapping = Mapping::new(size, access, libc::MAP_ANONYMOUS, -1)?;
        for (index, &pointer) in parts.into_iter().flatten().enumerate() {
            // SAFETY: the mapping is aligned and writable, and has room for them all.
            unsafe { mapping.start.cast::<*const c_char>().add(index).write(pointer) };
        }
        Some(Self(mapping))
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.0.start.cast()
    }
}
