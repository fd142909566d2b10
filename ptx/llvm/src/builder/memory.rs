//! Pointers, and accesses through them. inkwell has no synchronisation scopes and no floating-point
//! atomics, so those go through LLVM's C API.

use inkwell::llvm_sys::core as sys;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    AsValueRef, BasicValue, BasicValueEnum, InstructionOpcode as Opcode, InstructionValue,
};
use inkwell::{AddressSpace, AtomicOrdering, AtomicRMWBinOp};
use ptx_ir::op::Space;

use super::{Builder, Value, built};

/// The threads between which an atomic access or a fence orders memory.
#[derive(Clone, Copy)]
pub(crate) enum SyncScope {
    Wavefront,
    Workgroup,
    Agent,
    System,
}

/// What LLVM must respect about an access.
#[derive(Clone, Copy)]
pub(crate) enum Atomicity {
    Plain,
    Volatile,
    Atomic(AtomicOrdering, SyncScope),
}

impl<'a> Builder<'a> {
    /// AMDGPU's address space for a state space.
    pub fn address_space(&self, space: Space) -> AddressSpace {
        AddressSpace::from(match space {
            Space::Generic => 0u16,
            Space::Global => 1,
            Space::Shared => 3,
            Space::Const | Space::Param => 4,
            Space::Local => 5,
        })
    }

    /// The address of the block's slot, if its shared memory is spilled.
    pub fn spilled(&'a self) -> Option<Value<'a>> {
        self.spill_slot.get().map(|it| self.value(it))
    }

    pub fn pointer_bits(&self, space: AddressSpace) -> u32 {
        if [Space::Shared, Space::Local].map(|it| self.address_space(it)).contains(&space) {
            32
        } else {
            64
        }
    }

    pub fn pointer_type(&self, space: Space) -> BasicTypeEnum<'a> {
        self.context.ptr_type(self.address_space(space)).into()
    }

    pub fn fence(&self, ordering: AtomicOrdering, scope: SyncScope) {
        self.fence_in_step(ordering, scope);
        self.avoid_scalar_cache(ordering, scope);
    }

    /// A fence for threads that acquire only what was stored on the way to this same fence, as at
    /// a barrier that the whole block comes to. It leaves LLVM its scalar loads.
    pub fn fence_in_step(&self, ordering: AtomicOrdering, scope: SyncScope) {
        let (builder, scope) = (self.llvm.as_mut_ptr(), self.scope_id(scope));
        // SAFETY: the builder is alive and inside a function, and the name is a C string.
        unsafe { sys::LLVMBuildFenceSyncScope(builder, ordering.into(), scope, c"".as_ptr()) };
    }

    /// No acquire invalidates the scalar cache. LLVM 22 loads through it wherever no store of the
    /// kernel can come before the load, and overlooks that a fence or an atomic lets in the stores
    /// of other waves. Empty assembly that may write anything stands for those.
    pub fn avoid_scalar_cache(&self, ordering: AtomicOrdering, scope: SyncScope) {
        if matches!(ordering, AtomicOrdering::Monotonic | AtomicOrdering::Release)
            || matches!(scope, SyncScope::Wavefront)
        {
            return;
        }
        let (ty, clobbers) = (self.context.void_type().fn_type(&[], false), "~{memory}".into());
        let code =
            self.context.create_inline_asm(ty, String::new(), clobbers, true, false, None, false);
        built(self.llvm.build_indirect_call(ty, code, &[], ""));
    }

    fn scope_id(&self, scope: SyncScope) -> u32 {
        let name = match scope {
            SyncScope::Wavefront => "wavefront",
            SyncScope::Workgroup => "workgroup",
            SyncScope::Agent => "agent",
            SyncScope::System => "",
        };
        // SAFETY: the context is alive, and the name is passed with its length.
        unsafe { sys::LLVMGetSyncScopeID(self.context.raw(), name.as_ptr().cast(), name.len()) }
    }

    /// Marks a load or a store. As in PTX, it is aligned to its size.
    fn qualify(&self, access: InstructionValue<'a>, bits: u32, atomicity: Atomicity) {
        access.set_alignment(bits.div_ceil(8)).expect("a size is a power of two");
        match atomicity {
            Atomicity::Plain => {}
            Atomicity::Volatile => access.set_volatile(true).expect("it is an access"),
            Atomicity::Atomic(ordering, scope) => {
                access.set_atomic_ordering(ordering).expect("the ordering suits the access");
                // SAFETY: the instruction is a live load or store, which was just made atomic.
                unsafe {
                    sys::LLVMSetAtomicSyncScopeID(access.as_value_ref(), self.scope_id(scope))
                };
            }
        }
    }
}

impl<'a> Value<'a> {
    /// The pointer into `space` that has this address.
    pub fn pointer(self, space: Space) -> Self {
        match self.builder.spilled() {
            Some(slot) if space == Space::Shared => {
                (slot >> 32 << 32 | self.fit(32).fit(64)).pointer(Space::Global)
            }
            _ => self.cast(Opcode::IntToPtr, self.builder.pointer_type(space)),
        }
    }

    /// This pointer's address, in 64 bits.
    pub fn address(self) -> Self {
        self.cast(Opcode::PtrToInt, self.builder.int_type(64))
    }

    pub fn offset(self, bytes: i64) -> Self {
        self.offset_by(self.builder.int(64, bytes as u64))
    }

    pub fn offset_by(self, bytes: Self) -> Self {
        let (Builder { llvm, context, .. }, index) = (self.builder, [bytes.int()]);
        // SAFETY: one integer index over bytes is valid for any pointer.
        let moved = unsafe { llvm.build_gep(context.i8_type(), self.as_pointer(), &index, "") };
        self.builder.value(built(moved))
    }

    pub fn load(self, ty: BasicTypeEnum<'a>, atomicity: Atomicity) -> Self {
        let raw = built(self.builder.llvm.build_load(ty, self.as_pointer(), ""));
        let (value, load) = (self.builder.value(raw), raw.as_instruction_value());
        self.builder.qualify(load.expect("a load is never folded"), value.width(), atomicity);
        value
    }

    pub fn store(self, value: Self, atomicity: Atomicity) {
        let store = built(self.builder.llvm.build_store(self.as_pointer(), value.raw));
        self.builder.qualify(store, value.width(), atomicity);
    }

    /// Combines `value` into memory, and returns what was there.
    pub fn modify(
        self,
        op: AtomicRMWBinOp,
        value: Self,
        ordering: AtomicOrdering,
        scope: SyncScope,
    ) -> Self {
        // SAFETY: the builder is inside a function and both values are live. The result is a
        // value of the operand's type. LLVM's verifier checks that the types suit the operation.
        let old = self.builder.value(unsafe {
            BasicValueEnum::new(sys::LLVMBuildAtomicRMWSyncScope(
                self.builder.llvm.as_mut_ptr(),
                op.into(),
                self.as_pointer().as_value_ref(),
                value.raw.as_value_ref(),
                ordering.into(),
                self.builder.scope_id(scope),
            ))
        });
        self.builder.avoid_scalar_cache(ordering, scope);
        old
    }

    /// Stores the integer `new` if memory holds `expected`, and returns what was there.
    pub fn compare_and_swap(
        self,
        expected: Self,
        new: Self,
        ordering: AtomicOrdering,
        scope: SyncScope,
    ) -> Self {
        let on_failure = match ordering {
            AtomicOrdering::Acquire | AtomicOrdering::AcquireRelease => AtomicOrdering::Acquire,
            _ => AtomicOrdering::Monotonic,
        };
        // SAFETY: as in `modify`; the result is a structure of the old value and a flag.
        let outcome = unsafe {
            BasicValueEnum::new(sys::LLVMBuildAtomicCmpXchgSyncScope(
                self.builder.llvm.as_mut_ptr(),
                self.as_pointer().as_value_ref(),
                expected.raw.as_value_ref(),
                new.raw.as_value_ref(),
                ordering.into(),
                on_failure.into(),
                self.builder.scope_id(scope),
            ))
        };
        self.builder.avoid_scalar_cache(ordering, scope);
        self.builder.value(outcome).field(0)
    }

    fn as_pointer(self) -> inkwell::values::PointerValue<'a> {
        self.raw.into_pointer_value()
    }
}
