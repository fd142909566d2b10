//! The trampoline for the System V calling convention of x86-64.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::{Frame, dispatch};

/// Where every entry jumps, with its stand-in's descriptor in `r11` and its number in `r10`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn zluda_trace_enter() {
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
