//! Device addresses at which the host has no memory.
//!
//! A device address is the host address of the same byte, unless it lies in [`WINDOW`] and that is
//! in use. The window is below 2^47, as a real GPU's addresses are: programs pack them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Linux places nothing here by default.
pub const WINDOW: Range<u64> = 1 << 45..1 << 46;
/// The distance from the window to the top of the address space, where `mmap` starts.
const SHIFT: u64 = 1 << 46;

static IN_USE: AtomicBool = AtomicBool::new(false);

/// Puts the window to use, for the whole process.
///
/// # Safety
/// The process must have no memory in [`WINDOW`], now or later.
pub unsafe fn open() {
    IN_USE.store(true, Relaxed);
}

/// The device addresses in the window for a range of host memory, or the range itself if it has none.
pub fn hide(host: Range<u64>) -> Range<u64> {
    let shifted = host.start.wrapping_sub(SHIFT)..host.end.wrapping_sub(SHIFT);
    let fits = WINDOW.contains(&shifted.start) && WINDOW.contains(&shifted.end);
    if fits && IN_USE.load(Relaxed) { shifted } else { host }
}

/// The host's pointer to a device address.
#[inline(always)]
pub fn host_pointer(address: u64) -> *mut u8 {
    let is_hidden = WINDOW.contains(&address) && IN_USE.load(Relaxed);
    std::ptr::with_exposed_provenance_mut(if is_hidden { address + SHIFT } else { address } as usize)
}
