//! The trampoline for the calling convention of x86-64 Windows.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::{Frame, dispatch};

/// The room that a caller leaves for the four register arguments.
const HOME: usize = 32;

/// Where every entry jumps, with its stand-in's descriptor in `r11` and its number in `r10`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn zluda_trace_enter() {
    naked_asm!(
        ".seh_proc {this}",
        "sub rsp, {size}",
        ".seh_stackalloc {size}",
        ".seh_endprologue",
        "lea rax, [rsp + {home}]",
        "mov [rax], rcx",
        "mov [rax + 8], rdx",
        "mov [rax + 16], r8",
        "mov [rax + 24], r9",
        ".irp n, 0, 1, 2, 3",
        "movq qword ptr [rax + {vectors} + 8 * \\n], xmm\\n",
        ".endr",
        "lea rcx, [rsp + {size}]",
        "mov [rax + {stack}], rcx",
        "xorps xmm0, xmm0",
        "movups [rax + {integer_result}], xmm0",
        "movups [rax + {vector_result}], xmm0",
        "mov rcx, rax",
        "mov rdx, r11",
        "mov r8, r10",
        "call {dispatch}",
        "mov rax, [rsp + {home} + {integer_result}]",
        "movq xmm0, qword ptr [rsp + {home} + {vector_result}]",
        "add rsp, {size}",
        "ret",
        ".seh_endproc",
        this = sym zluda_trace_enter,
        home = const HOME,
        size = const HOME + size_of::<Frame>().next_multiple_of(16) + 8,
        vectors = const offset_of!(Frame, vectors),
        stack = const offset_of!(Frame, stack),
        integer_result = const offset_of!(Frame, integer_result),
        vector_result = const offset_of!(Frame, vector_result),
        dispatch = sym dispatch,
    )
}

/// Calls `function` with the arguments in `frame`, and stores its result there.
///
/// # Safety
/// `function` must be the one that the caller meant, and read at most `stack_words` of the stack.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn forward(frame: &mut Frame, function: usize, stack_words: usize) {
    naked_asm!(
        ".seh_proc {this}",
        "push rbp",
        ".seh_pushreg rbp",
        "mov rbp, rsp",
        ".seh_setframe rbp, 0",
        ".seh_endprologue",
        "push rcx",
        "lea rax, [8 * r8 + {home}]",
        "sub rsp, rax",
        "and rsp, -16",
        "mov r10, rcx",
        "mov r11, rdx",
        "mov rdx, [r10 + {stack}]",
        "jmp 3f",
        "2:",
        "mov rax, [rdx + 8 * r8 + 8]",
        "mov [rsp + 8 * r8], rax",
        "3:",
        "sub r8, 1",
        "jnc 2b",
        "mov rcx, [r10]",
        "mov rdx, [r10 + 8]",
        "mov r8, [r10 + 16]",
        "mov r9, [r10 + 24]",
        ".irp n, 0, 1, 2, 3",
        "movq xmm\\n, qword ptr [r10 + {vectors} + 8 * \\n]",
        ".endr",
        "call r11",
        "mov rcx, [rbp - 8]",
        "mov [rcx + {integer_result}], rax",
        "movq qword ptr [rcx + {vector_result}], xmm0",
        "lea rsp, [rbp]",
        "pop rbp",
        "ret",
        ".seh_endproc",
        this = sym forward,
        home = const HOME,
        vectors = const offset_of!(Frame, vectors),
        stack = const offset_of!(Frame, stack),
        integer_result = const offset_of!(Frame, integer_result),
        vector_result = const offset_of!(Frame, vector_result),
    )
}
