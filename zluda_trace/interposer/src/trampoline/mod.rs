//! Takes a call with any signature, and makes it again. All assembly of the crate is here.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::arch::naked_asm;

pub use system::forward;
use zluda_trace::api::{Place, Returned};

use crate::stand_in::Descriptor;

/// How far apart the entries of a stand-in, or of the spare ones, are.
pub const ENTRY_SIZE: usize = 16;
/// Entries for functions that no stand-in exports. NVIDIA's private tables take about 400.
pub const SPARE_ENTRIES: usize = 4096;

/// A call's arguments, and then its result.
#[repr(C)]
pub struct Frame {
    integers: [u64; 6],
    /// No function of these APIs takes more than the low half of a vector register.
    vectors: [u64; 8],
    /// The return address, which the arguments on the stack follow.
    stack: *const u64,
    /// `rax` and `rdx`.
    pub integer_result: [u64; 2],
    /// `xmm0` and `xmm1`.
    pub vector_result: [u64; 2],
}

impl Frame {
    #[inline]
    pub fn word(&self, place: Place) -> u64 {
        match place {
            Place::Integer(index) => self.integers[index],
            Place::Vector(index) => self.vectors[index],
            // SAFETY: the signature says that the caller has put an argument there.
            Place::Stack(index) => unsafe { self.stack.add(1 + index).read() },
            Place::Copied { position, word } => {
                // SAFETY: the signature says that the caller passes a copy, which compilers always make.
                unsafe { (self.word(Place::at(position)) as *const u64).add(word).read_unaligned() }
            }
        }
    }

    /// The result's words.
    #[inline]
    pub fn result(&self, returned: Returned) -> [u64; 2] {
        match returned {
            Returned::Integer => self.integer_result,
            Returned::Vector => self.vector_result,
            // SAFETY: the first argument is the caller's place for the result.
            Returned::Memory => unsafe { (self.integers[0] as *const [u64; 2]).read_unaligned() },
        }
    }

    /// One of the first four arguments of a function that takes only integers and pointers.
    pub fn argument(&self, index: usize) -> usize {
        self.integers[index] as usize
    }

    pub fn return_address(&self) -> usize {
        // SAFETY: the trampoline stored where the return address is.
        unsafe { self.stack.read() as usize }
    }

    /// Whether a function that returns a status succeeded.
    pub fn succeeded(&self) -> bool {
        self.integer_result[0] as u32 == 0
    }
}

/// An exception or a thread's cancellation may pass through, as it would without us.
extern "C-unwind" fn dispatch(
    frame: &mut Frame,
    stand_in: Option<&'static Descriptor>,
    number: usize,
) {
    let site = match stand_in {
        Some(descriptor) => descriptor.site(number),
        None => crate::site::spare(number),
    };
    match site {
        Some(site) => crate::call::run(site, frame),
        None => frame.integer_result[0] = zluda_trace::api::DRIVER.not_supported,
    }
}

#[unsafe(naked)]
unsafe extern "C" fn spare_entries() {
    naked_asm!(
        ".set .Lspare_number, 0",
        ".rept {count}",
        ".balign {entry_size}",
        "mov r10d, offset .Lspare_number",
        "xor r11d, r11d",
        "jmp {enter}",
        ".set .Lspare_number, .Lspare_number + 1",
        ".endr",
        entry_size = const ENTRY_SIZE,
        count = const SPARE_ENTRIES,
        enter = sym system::zluda_trace_enter,
    )
}

/// The address of the entry that leads to [`spare`](crate::site::spare)`(number)`.
pub fn spare_entry(number: usize) -> usize {
    (spare_entries as *const () as usize).next_multiple_of(ENTRY_SIZE) + number * ENTRY_SIZE
}
