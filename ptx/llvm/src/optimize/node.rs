//! A view of any LLVM value by its operation and operands. inkwell has none that takes in constant
//! expressions, so this goes through LLVM's C API.
//!
//! A node must not be used once its value is erased, which only [`Node::replace`] and LLVM's passes do.

use std::marker::PhantomData;
use std::{iter, slice};

use inkwell::basic_block::BasicBlock;
pub(super) use inkwell::llvm_sys::LLVMOpcode as Op;
use inkwell::llvm_sys::prelude::{LLVMUseRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMValueKind as Kind, core as sys};
use inkwell::types::AnyTypeEnum;
use inkwell::values::{AsValueRef, BasicValueEnum, FunctionValue, InstructionValue};

use crate::builder::{Builder, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node<'a>(LLVMValueRef, PhantomData<&'a ()>);

impl<'a> Node<'a> {
    pub fn of(value: impl AsValueRef + 'a) -> Self {
        Node(value.as_value_ref(), PhantomData)
    }

    pub fn all_of(function: FunctionValue<'a>) -> Vec<Self> {
        let blocks = function.get_basic_block_iter();
        blocks.flat_map(|block| block.get_instructions()).map(Node::of).collect()
    }

    fn kind(self) -> Kind {
        // SAFETY: the value is alive.
        unsafe { sys::LLVMGetValueKind(self.0) }
    }

    /// That of an instruction or a constant expression.
    pub fn op(self) -> Option<Op> {
        // SAFETY: each function is given the kind that it is for.
        unsafe {
            match self.kind() {
                Kind::LLVMInstructionValueKind => Some(sys::LLVMGetInstructionOpcode(self.0)),
                Kind::LLVMConstantExprValueKind => Some(sys::LLVMGetConstOpcode(self.0)),
                _ => None,
            }
        }
    }

    pub fn is(self, op: Op) -> bool {
        self.op() == Some(op)
    }

    pub fn is_undefined(self) -> bool {
        matches!(self.kind(), Kind::LLVMUndefValueValueKind | Kind::LLVMPoisonValueKind)
    }

    pub fn is_argument(self) -> bool {
        self.kind() == Kind::LLVMArgumentValueKind
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        // SAFETY: whatever has an operation has operands, and the indices are below their number.
        unsafe {
            let count = if self.op().is_some() { sys::LLVMGetNumOperands(self.0) } else { 0 };
            (0..count as u32)
                .map(move |index| Node(sys::LLVMGetOperand(self.0, index), PhantomData))
        }
    }

    pub fn operand(self, index: usize) -> Self {
        self.operands().nth(index).expect("the operation has this operand")
    }

    /// The values among which a phi or a `select` chooses.
    pub fn choices(self) -> impl Iterator<Item = Self> {
        self.operands().skip(self.is(Op::LLVMSelect).into())
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        let some = |it: LLVMUseRef| (!it.is_null()).then_some(it);
        // SAFETY: the value is alive, and the list of its uses ends in a null.
        unsafe {
            iter::successors(some(sys::LLVMGetFirstUse(self.0)), move |&it| {
                some(sys::LLVMGetNextUse(it))
            })
            .map(|it| Node(sys::LLVMGetUser(it), PhantomData))
        }
    }

    /// The name of the function that a call calls.
    pub fn callee(self) -> Option<&'a str> {
        let (callee, mut length) =
            (self.is(Op::LLVMCall).then(|| self.operands().next_back())??, 0);
        // SAFETY: LLVM gives a name of that length, which lives as long as the function.
        let name = unsafe {
            slice::from_raw_parts(sys::LLVMGetValueName2(callee.0, &mut length).cast(), length)
        };
        str::from_utf8(name).ok()
    }

    fn ty(self) -> AnyTypeEnum<'a> {
        // SAFETY: the value is alive, and no operand of ours is metadata.
        unsafe { AnyTypeEnum::new(sys::LLVMTypeOf(self.0)) }
    }

    /// The width of an integer.
    pub fn bits(self) -> Option<u32> {
        self.ty().is_int_type().then(|| self.ty().into_int_type().get_bit_width())
    }

    /// The address space of a pointer.
    pub fn space(self) -> Option<inkwell::AddressSpace> {
        self.ty().is_pointer_type().then(|| self.ty().into_pointer_type().get_address_space())
    }

    /// The value of an integer constant of up to 64 bits.
    pub fn constant(self) -> Option<u64> {
        let is_one = self.kind() == Kind::LLVMConstantIntValueKind && self.bits()? <= 64;
        // SAFETY: it is such a constant.
        is_one.then(|| unsafe { sys::LLVMConstIntGetZExtValue(self.0) })
    }

    pub fn instruction(self) -> Option<InstructionValue<'a>> {
        // SAFETY: it is an instruction.
        (self.kind() == Kind::LLVMInstructionValueKind)
            .then(|| unsafe { InstructionValue::new(self.0) })
    }

    pub fn block(self) -> Option<BasicBlock<'a>> {
        self.instruction()?.get_parent()
    }

    /// It must be a number, a vector or a pointer.
    pub fn value(self, b: &'a Builder<'a>) -> Value<'a> {
        // SAFETY: the value is alive, and inkwell checks its type.
        b.value(unsafe { BasicValueEnum::new(self.0) })
    }

    /// Has `b` build just before this instruction. A constant leaves it where it is.
    pub fn build_before(self, b: &Builder<'a>) {
        if let Some(instruction) = self.instruction() {
            b.llvm.position_before(&instruction);
        }
    }

    /// Gives this instruction's users `value`, and leaves the instruction to LLVM's passes.
    pub fn bypass(self, value: Value<'a>) {
        assert!(self.instruction().is_some() && value.ty() == self.value(value.builder).ty());
        // SAFETY: both are alive, and of one type.
        unsafe { sys::LLVMReplaceAllUsesWith(self.0, value.raw.as_value_ref()) };
    }

    /// The same, but erases the instruction.
    pub fn replace(self, value: Value<'a>) {
        self.bypass(value);
        self.instruction().expect("it is one").erase_from_basic_block();
    }
}
