//! The host pages behind all simulated memory, and the poison that fresh ones hold.

use crate::error::{Error, Result};
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;

/// The unit in which memory is allocated and made accessible, as on a Radeon.
pub const PAGE: usize = 4096;

/// Fresh memory repeats this. It is a NaN as f16, bf16, f32 and f64, far out of range as an index,
/// and no valid pointer.
const POISON: u16 = 0x7ff7;

/// Allocations at least this large borrow their poison from a file until they are written.
const LAZY_POISON_BYTES: usize = 1 << 20;

/// The size of that file. An allocation costs the process one mapping for each time it repeats.
const POISON_FILE_BYTES: usize = 4 << 20;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// `bytes` rounded up to whole pages.
pub fn whole_pages(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(PAGE).ok_or(Error::OutOfResources)
}

/// The host's physical memory.
pub fn host_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize * PAGE }
}

/// Whether the process has something mapped at every page of `pages`.
pub fn is_mapped(pages: &Range<u64>) -> bool {
    let length = (pages.end - pages.start) as usize;
    // SAFETY: an asynchronous `msync` only inspects the process's mappings.
    unsafe { libc::msync(pages.start as *mut _, length, libc::MS_ASYNC) == 0 }
}

/// Whole pages of the process's address space, owned until dropped.
#[derive(Debug)]
pub struct Pages {
    range: Range<u64>,
    /// `range` with the gaps around it, which no GPU may touch, so that an overrun faults and does
    /// not land in a neighbour.
    owned: Range<u64>,
}

impl Pages {
    /// Zeroed memory, which costs nothing until it is written.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        Self::with_gaps(bytes, PAGE, READ_WRITE)
    }

    /// Poisoned memory. A large amount costs next to nothing until it is written.
    pub fn poisoned(bytes: usize) -> Result<Self> {
        let pages = Self::zeroed(bytes)?;
        match (pages.len() >= LAZY_POISON_BYTES).then(poison_file).flatten() {
            Some(file) => pages.repeat(file)?,
            None => pages.fill_with_poison(),
        }
        Ok(pages)
    }

    /// Poisoned memory that [`Self::alias`] can show at other addresses too.
    pub fn shareable(bytes: usize) -> Result<Self> {
        let pages = Self::zeroed(bytes)?;
        pages.replace(pages.range(), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1)?;
        pages.fill_with_poison();
        Ok(pages)
    }

    /// The start of `file`, shared with whoever else has it.
    pub fn of_file(file: &File, bytes: usize) -> Result<Self> {
        let pages = Self::zeroed(bytes)?;
        pages.replace(pages.range(), READ_WRITE, MAP_SHARED, file.as_raw_fd()).map(|()| pages)
    }

    /// Makes these pages the start of a new file, with `trailer` after them. A store meanwhile may be lost.
    pub fn move_into_file(&self, trailer: &[u8]) -> Result<File> {
        let mut file = file_in_memory(c"shared").ok_or(Error::OutOfResources)?;
        // SAFETY: the pages are our own, and readable.
        let bytes =
            unsafe { std::slice::from_raw_parts(self.range.start as *const u8, self.len()) };
        file.write_all(bytes)
            .and_then(|()| file.write_all(trailer))
            .or(Err(Error::OutOfResources))?;
        self.replace(self.range(), READ_WRITE, MAP_SHARED, file.as_raw_fd()).map(|()| file)
    }

    /// Addresses with nothing behind them, at `hint` if that is free and suitably aligned.
    pub fn reserved(hint: u64, bytes: usize, alignment: usize) -> Result<Self> {
        if hint != 0 && hint.is_multiple_of(alignment as u64) {
            let exact = Self::anonymous(hint, whole_pages(bytes)?, libc::PROT_NONE)?;
            if exact.range.start == hint {
                return Ok(exact);
            }
        }
        Self::with_gaps(bytes, alignment, libc::PROT_NONE)
    }

    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    pub fn len(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Makes `at`, a part of these pages, the same memory as the start of `source`.
    pub fn alias(&self, at: Range<u64>, source: &Pages) -> Result<()> {
        let length = (at.end - at.start) as usize;
        assert!(self.range.start <= at.start && at.end <= self.range.end && length <= source.len());
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: an old size of 0 leaves `source` in place, and the pages replaced are our own.
        let placed =
            unsafe { libc::mremap(source.range.start as *mut _, 0, length, flags, at.start) };
        if placed == libc::MAP_FAILED { Err(Error::OutOfResources) } else { Ok(()) }
    }

    /// Undoes [`Self::alias`].
    pub fn clear(&self, at: Range<u64>) -> Result<()> {
        self.replace(at, libc::PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1)
    }

    /// The gaps have the protection of the pages between them. The kernel can then merge
    /// neighbours, without which some 30,000 allocations would use up the process's mappings.
    fn with_gaps(bytes: usize, alignment: usize, protection: i32) -> Result<Self> {
        let bytes = whole_pages(bytes)?;
        let gap = bytes.clamp(64 << 10, 2 << 20);
        let total = bytes.checked_add(2 * gap).and_then(|n| n.checked_add(alignment - PAGE));
        let mut pages = Self::anonymous(0, total.ok_or(Error::OutOfResources)?, protection)?;
        let start = (pages.owned.start + gap as u64).next_multiple_of(alignment as u64);
        pages.range = start..start + bytes as u64;
        Ok(pages)
    }

    fn anonymous(hint: u64, bytes: usize, protection: i32) -> Result<Self> {
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED` no existing mapping is affected.
        let start = unsafe { libc::mmap(hint as *mut _, bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::OutOfResources);
        }
        let range = start as u64..start as u64 + bytes as u64;
        Ok(Pages { owned: range.clone(), range })
    }

    fn replace(&self, at: Range<u64>, protection: i32, flags: i32, file: i32) -> Result<()> {
        assert!(self.range.start <= at.start && at.end <= self.range.end);
        let (length, flags) = ((at.end - at.start) as usize, flags | MAP_FIXED | MAP_NORESERVE);
        // SAFETY: the pages replaced are our own, and no reference points into them.
        let placed = unsafe { libc::mmap(at.start as *mut _, length, protection, flags, file, 0) };
        if placed == libc::MAP_FAILED { Err(Error::OutOfResources) } else { Ok(()) }
    }

    /// Covers the pages with copy-on-write views of `file`.
    fn repeat(&self, file: &File) -> Result<()> {
        self.range().step_by(POISON_FILE_BYTES).try_for_each(|start| {
            let end = self.range.end.min(start + POISON_FILE_BYTES as u64);
            self.replace(start..end, READ_WRITE, MAP_PRIVATE, file.as_raw_fd())
        })
    }

    fn fill_with_poison(&self) {
        // SAFETY: the callers have just mapped these pages writable, and nobody else knows them.
        unsafe { std::slice::from_raw_parts_mut(self.range.start as *mut u16, self.len() / 2) }
            .fill(POISON);
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let length = (self.owned.end - self.owned.start) as usize;
        // SAFETY: the pages are our own, and whoever exposed them to a GPU has taken that back.
        unsafe { libc::munmap(self.owned.start as *mut _, length) };
    }
}

fn file_in_memory(name: &std::ffi::CStr) -> Option<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, so nothing else owns it.
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })
}

/// A file in memory that holds nothing but poison, where the system can make one.
fn poison_file() -> Option<&'static File> {
    fn create() -> Option<File> {
        let mut file = file_in_memory(c"poison")?;
        let piece = POISON.to_ne_bytes().repeat(32 << 10);
        (0..POISON_FILE_BYTES / piece.len()).try_for_each(|_| file.write_all(&piece)).ok()?;
        Some(file)
    }
    static FILE: OnceLock<Option<File>> = OnceLock::new();
    FILE.get_or_init(create).as_ref()
}
