//! A thin layer over inkwell's builder, with which an instruction's meaning reads as a formula.
//!
//! Validated IR cannot misuse it, so a misuse is our bug: it panics, and the crate's entry point
//! reports that as an internal error.

mod memory;
mod value;

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;

use inkwell::basic_block::BasicBlock;
use inkwell::builder::BuilderError;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{BasicMetadataValueEnum, BasicValue, BasicValueEnum, FunctionValue};
use ptx_ir::{Launch, Type};

use crate::gpu::Gpu;
pub(crate) use memory::{Atomicity, SyncScope};
pub(crate) use value::Value;

pub(crate) struct Builder<'a> {
    pub context: &'a Context,
    pub module: &'a Module<'a>,
    pub llvm: &'a inkwell::builder::Builder<'a>,
    pub gpu: &'a Gpu,
    pub launch: Launch,
    /// The kernels' parameters, each with its place in the argument buffer.
    pub parameters: RefCell<Vec<(BasicValueEnum<'a>, u32)>>,
    /// In the function being built, the address of the global memory that stands in for shared memory.
    pub spill_slot: Cell<Option<BasicValueEnum<'a>>>,
}

/// Unwraps what inkwell's builder returns.
#[track_caller]
pub(crate) fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("validated IR builds")
}

impl<'a> Builder<'a> {
    pub fn new(
        context: &'a Context,
        module: &'a Module<'a>,
        llvm: &'a inkwell::builder::Builder<'a>,
        gpu: &'a Gpu,
        launch: Launch,
    ) -> Self {
        Self {
            context,
            module,
            llvm,
            gpu,
            launch,
            parameters: RefCell::default(),
            spill_slot: Cell::new(None),
        }
    }

    /// How a PTX type is held. `bf16` and `tf32` are integers, as we do their arithmetic ourselves.
    pub fn ty(&self, ty: Type) -> BasicTypeEnum<'a> {
        match ty {
            Type::F16 => self.context.f16_type().into(),
            Type::F32 => self.context.f32_type().into(),
            Type::F64 => self.context.f64_type().into(),
            _ if ty.is_packed() => vector_of(self.ty(ty.element()), 2),
            _ => self.int_type(ty.bits()),
        }
    }

    pub fn int_type(&self, bits: u32) -> BasicTypeEnum<'a> {
        let ty = NonZeroU32::new(bits).and_then(|b| self.context.custom_width_int_type(b).ok());
        ty.expect("an integer has a width").into()
    }

    pub fn value(&'a self, raw: impl BasicValue<'a>) -> Value<'a> {
        Value { builder: self, raw: raw.as_basic_value_enum() }
    }

    pub fn int(&'a self, bits: u32, value: u64) -> Value<'a> {
        let value = value & (u64::MAX >> 64u32.saturating_sub(bits));
        self.value(self.int_type(bits).into_int_type().const_int(value, false))
    }

    pub fn u32(&'a self, value: u32) -> Value<'a> {
        self.int(32, value.into())
    }

    pub fn bool(&'a self, value: bool) -> Value<'a> {
        self.int(1, value.into())
    }

    pub fn vector(&'a self, elements: &[Value<'a>]) -> Value<'a> {
        let empty = vector_of(elements[0].ty(), elements.len() as u32).into_vector_type();
        self.value((0..).zip(elements).fold(empty.get_poison(), |vector, (index, element)| {
            built(self.llvm.build_insert_element(vector, element.raw, self.u32(index).int(), ""))
        }))
    }

    /// Applies `f` to each half of packed values, and to other values as they are.
    pub fn each_half(
        &'a self,
        ty: Type,
        inputs: &[Value<'a>],
        f: impl Fn(&[Value<'a>]) -> Value<'a>,
    ) -> Value<'a> {
        if !ty.is_packed() {
            return f(inputs);
        }
        let half = |index| f(&inputs.iter().map(|pair| pair.element(index)).collect::<Vec<_>>());
        self.vector(&[half(0), half(1)])
    }

    /// Calls the intrinsic `llvm.{name}`; the name includes the suffixes of its types.
    pub fn intrinsic(
        &'a self,
        name: &str,
        result: BasicTypeEnum<'a>,
        arguments: &[Value<'a>],
    ) -> Value<'a> {
        let function = self.declare(name, function_type(result, arguments));
        let call = built(self.llvm.build_call(function, &raw_arguments(arguments), ""));
        self.value(call.try_as_basic_value().unwrap_basic())
    }

    /// Calls a function that touches no memory, and that one of our passes replaces.
    pub fn placeholder(
        &'a self,
        name: &str,
        result: BasicTypeEnum<'a>,
        arguments: &[Value<'a>],
    ) -> Value<'a> {
        let function = self.module.get_function(name).unwrap_or_else(|| {
            let function = self.module.add_function(name, function_type(result, arguments), None);
            for name in ["convergent", "nounwind", "willreturn", "memory"] {
                function.add_attribute(
                    inkwell::attributes::AttributeLoc::Function,
                    self.attribute(name, 0),
                );
            }
            function
        });
        let call = built(self.llvm.build_call(function, &raw_arguments(arguments), ""));
        self.value(call.try_as_basic_value().unwrap_basic())
    }

    pub fn parameter_offset(&self, argument: Value<'a>) -> Option<u64> {
        self.parameters.borrow().iter().find(|it| it.0 == argument.raw).map(|it| it.1.into())
    }

    /// Calls an intrinsic that returns nothing.
    pub fn effect(&self, name: &str, arguments: &[Value<'a>]) {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().into()).collect();
        let function = self.declare(name, self.context.void_type().fn_type(&types, false));
        built(self.llvm.build_call(function, &raw_arguments(arguments), ""));
    }

    /// Inline assembly without side effects, whose result is like its first argument.
    pub fn assembly(
        &'a self,
        text: String,
        constraints: String,
        arguments: &[Value<'a>],
    ) -> Value<'a> {
        let ty = function_type(arguments[0].ty(), arguments);

        let code = self.context.create_inline_asm(ty, text, constraints, false, false, None, false);
        let call = built(self.llvm.build_indirect_call(ty, code, &raw_arguments(arguments), ""));
        for name in ["nounwind", "willreturn", "memory"] {
            // The zero of `memory` means that none is touched.
            call.add_attribute(
                inkwell::attributes::AttributeLoc::Function,
                self.attribute(name, 0),
            );
        }
        self.value(call.try_as_basic_value().unwrap_basic())
    }

    pub fn attribute(&self, name: &str, value: u64) -> inkwell::attributes::Attribute {
        let kind = inkwell::attributes::Attribute::get_named_enum_kind_id(name);
        self.context.create_enum_attribute(kind, value)
    }

    fn declare(&self, name: &str, ty: FunctionType<'a>) -> FunctionValue<'a> {
        let name = format!("llvm.{name}");
        self.module.get_function(&name).unwrap_or_else(|| self.module.add_function(&name, ty, None))
    }

    fn current_block(&self) -> BasicBlock<'a> {
        self.llvm.get_insert_block().expect("the builder is inside a function")
    }

    /// A new block, placed after the current one.
    pub fn block(&self) -> BasicBlock<'a> {
        self.context.insert_basic_block_after(self.current_block(), "")
    }

    /// Ends the current block with a jump to `block`, and goes on there.
    pub fn continue_in(&self, block: BasicBlock<'a>) {
        built(self.llvm.build_unconditional_branch(block));
        self.llvm.position_at_end(block);
    }

    /// Emits `body` so that it runs only where `condition` holds.
    pub fn when(&self, condition: Value<'a>, body: impl FnOnce()) {
        let (after, inside) = (self.block(), self.block());
        built(self.llvm.build_conditional_branch(condition.int(), inside, after));
        self.llvm.position_at_end(inside);
        body();
        self.continue_in(after);
    }

    /// The value of `yes` where `condition` holds, and else of `no`. Only that one is run.
    pub fn either(
        &'a self,
        condition: Value<'a>,
        yes: impl FnOnce() -> Value<'a>,
        no: impl FnOnce() -> Value<'a>,
    ) -> Value<'a> {
        let (after, second, first) = (self.block(), self.block(), self.block());
        built(self.llvm.build_conditional_branch(condition.int(), first, second));
        self.llvm.position_at_end(first);
        let (yes, first) = (yes(), self.current_block());
        built(self.llvm.build_unconditional_branch(after));
        self.llvm.position_at_end(second);
        let (no, second) = (no(), self.current_block());
        self.continue_in(after);
        let phi = built(self.llvm.build_phi(yes.ty(), ""));
        phi.add_incoming(&[(&yes.raw, first), (&no.raw, second)]);
        self.value(phi.as_basic_value())
    }

    /// A loop that runs at least once. `step` gives the next state, and whether to go on.
    pub fn repeat<const N: usize>(
        &'a self,
        initial: [Value<'a>; N],
        step: impl FnOnce([Value<'a>; N]) -> ([Value<'a>; N], Value<'a>),
    ) -> [Value<'a>; N] {
        let (before, after, head) = (self.current_block(), self.block(), self.block());
        self.continue_in(head);
        let phis = initial.map(|value| built(self.llvm.build_phi(value.ty(), "")));
        let (next, again) = step(phis.map(|phi| self.value(phi.as_basic_value())));
        for ((phi, first), next) in phis.iter().zip(initial).zip(next) {
            phi.add_incoming(&[(&first.raw, before), (&next.raw, self.current_block())]);
        }
        built(self.llvm.build_conditional_branch(again.int(), head, after));
        self.llvm.position_at_end(after);
        next
    }
}

pub(crate) fn vector_of(element: BasicTypeEnum<'_>, count: u32) -> BasicTypeEnum<'_> {
    match element {
        BasicTypeEnum::FloatType(element) => element.vec_type(count).into(),
        _ => element.into_int_type().vec_type(count).into(),
    }
}

pub(crate) fn raw_arguments<'a>(arguments: &[Value<'a>]) -> Vec<BasicMetadataValueEnum<'a>> {
    arguments.iter().map(|argument| argument.raw.into()).collect()
}

fn function_type<'a>(result: BasicTypeEnum<'a>, arguments: &[Value<'a>]) -> FunctionType<'a> {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty().into()).collect();
    result.fn_type(&types, false)
}
