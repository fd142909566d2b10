//! Spells out the waits of each release in a function that has a loop.
//!
//! LLVM 22 drops a fence's `s_waitcnt` if nothing is outstanding when it first comes to it, which is
//! before it has followed any branch back. So a barrier at the top of a loop would not wait for the
//! stores at the bottom. It cannot drop assembly.

use inkwell::AtomicOrdering::{self, AcquireRelease, Release, SequentiallyConsistent};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::core as sys;
use inkwell::values::{AsValueRef, FunctionValue, InstructionOpcode as Opcode, InstructionValue};

use crate::builder::built;
use crate::gpu::Generation;

/// `memory(inaccessiblemem: readwrite)`: no two waits are merged, and none keeps a later load from
/// the scalar cache.
const OWN_MEMORY: u64 = 0b1100;

pub(super) fn keep_waits(function: FunctionValue<'_>, generation: Generation) {
    let context = function.get_type().get_context();
    let text = match generation {
        Generation::Rdna4 => "s_wait_loadcnt_dscnt 0\n\ts_wait_storecnt 0",
        _ => "s_waitcnt vmcnt(0) lgkmcnt(0)\n\ts_waitcnt_vscnt null, 0",
    };
    let (builder, ty) = (context.create_builder(), context.void_type().fn_type(&[], false));
    let wait = context.create_inline_asm(ty, text.into(), String::new(), true, false, None, false);
    let harmless =
        context.create_enum_attribute(Attribute::get_named_enum_kind_id("memory"), OWN_MEMORY);
    let name = "wavefront";
    // SAFETY: the context is alive, and the name is passed with its length.
    let wave = unsafe { sys::LLVMGetSyncScopeID(context.raw(), name.as_ptr().cast(), name.len()) };
    for instruction in function.get_basic_block_iter().flat_map(|block| block.get_instructions()) {
        if scope_of_release(instruction).is_some_and(|scope| scope != wave) {
            builder.position_before(&instruction);
            let call = built(builder.build_indirect_call(ty, wait, &[], ""));
            call.add_attribute(AttributeLoc::Function, harmless);
        }
    }
}

fn scope_of_release(instruction: InstructionValue<'_>) -> Option<u32> {
    let raw = instruction.as_value_ref();
    // SAFETY: the instruction is alive, and each function is given the kind that it is for. One
    // that releases is atomic, and so has a scope.
    unsafe {
        let ordering = match instruction.get_opcode() {
            Opcode::Fence | Opcode::Store | Opcode::AtomicRMW => sys::LLVMGetOrdering(raw),
            Opcode::AtomicCmpXchg => sys::LLVMGetCmpXchgSuccessOrdering(raw),
            _ => return None,
        };
        matches!(AtomicOrdering::from(ordering), Release | AcquireRelease | SequentiallyConsistent)
            .then(|| sys::LLVMGetAtomicSyncScopeID(raw))
    }
}
