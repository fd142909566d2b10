//! Takes a call with any signature, and makes it again. All assembly of the crate is here.

use std::arch::{global_asm, naked_asm};
use std::mem::offset_of;

use zluda_trace::api::Place;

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
        }
    }

    /// One of the first six arguments of a function that takes only integers and pointers.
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

/// Where every entry jumps, with its stand-in's [`Descriptor`] in `r11` and its number in `r10`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn zluda_trace_enter() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, {size}",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + {vectors} + 8 * \\n], xmm\\n",
        ".endr",
        "lea rax, [rbp + 8]",
        "mov [rsp + {stack}], rax",
        "xorps xmm0, xmm0",
        "movups [rsp + {integer_result}], xmm0",
        "movups [rsp + {vector_result}], xmm0",
        "mov rdi, rsp",
        "mov rsi, r11",
        "mov rdx, r10",
        "call {dispatch}",
        "mov rax, [rsp + {integer_result}]",
        "mov rdx, [rsp + {integer_result} + 8]",
        "movq xmm0, qword ptr [rsp + {vector_result}]",
        "movq xmm1, qword ptr [rsp + {vector_result} + 8]",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        size = const size_of::<Frame>().next_multiple_of(16),
        vectors = const offset_of!(Frame, vectors),
        stack = const offset_of!(Frame, stack),
        integer_result = const offset_of!(Frame, integer_result),
        vector_result = const offset_of!(Frame, vector_result),
        dispatch = sym dispatch,
    )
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

/// Calls `function` with the arguments in `frame`, and stores its result there.
///
/// # Safety
/// `function` must be the one that the caller meant, and read at most `stack_words` of the stack.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn forward(frame: &mut Frame, function: usize, stack_words: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rdi",
        "lea rax, [8 * rdx]",
        "sub rsp, rax",
        "and rsp, -16",
        "mov r10, rdi",
        "mov r11, rsi",
        "mov rsi, [r10 + {stack}]",
        "jmp 3f",
        "2:",
        "mov rax, [rsi + 8 * rdx + 8]",
        "mov [rsp + 8 * rdx], rax",
        "3:",
        "sub rdx, 1",
        "jnc 2b",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [r10 + {vectors} + 8 * \\n]",
        ".endr",
        // For a variadic function: how many vector registers may hold arguments.
        "mov eax, 8",
        "call r11",
        "mov rcx, [rbp - 8]",
        "mov [rcx + {integer_result}], rax",
        "mov [rcx + {integer_result} + 8], rdx",
        "movq qword ptr [rcx + {vector_result}], xmm0",
        "movq qword ptr [rcx + {vector_result} + 8], xmm1",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        vectors = const offset_of!(Frame, vectors),
        stack = const offset_of!(Frame, stack),
        integer_result = const offset_of!(Frame, integer_result),
        vector_result = const offset_of!(Frame, vector_result),
    )
}

global_asm!(
    ".text",
    ".balign {entry_size}",
    ".globl zluda_trace_spare_entries",
    ".hidden zluda_trace_spare_entries",
    "zluda_trace_spare_entries:",
    ".set .Lspare_number, 0",
    ".rept {count}",
    "mov r10d, offset .Lspare_number",
    "xor r11d, r11d",
    "jmp {enter}",
    ".balign {entry_size}",
    ".set .Lspare_number, .Lspare_number + 1",
    ".endr",
    entry_size = const ENTRY_SIZE,
    count = const SPARE_ENTRIES,
    enter = sym zluda_trace_enter,
);

/// The address of the entry that leads to [`spare`](crate::site::spare)`(number)`.
pub fn spare_entry(number: usize) -> usize {
    unsafe extern "C" {
        fn zluda_trace_spare_entries();
    }
    zluda_trace_spare_entries as *const () as usize + number * ENTRY_SIZE
}
