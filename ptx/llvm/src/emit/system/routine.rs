//! Functions of our own that kernels call, and the variables and loops that they are written with.

use inkwell::AtomicOrdering::{self, Monotonic};
use inkwell::AtomicRMWBinOp;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::types::{BasicType, BasicTypeEnum};

use crate::builder::{Atomicity, Builder, SyncScope, Value, built, raw_arguments};

/// A routine's variable. LLVM makes it a register.
#[derive(Clone, Copy)]
pub(super) struct Variable<'a>(Value<'a>, BasicTypeEnum<'a>);

impl<'a> Variable<'a> {
    /// It must be made before the routine's first branch.
    pub fn new(initial: Value<'a>) -> Self {
        let b = initial.builder;
        let variable = Self(b.value(built(b.llvm.build_alloca(initial.ty(), ""))), initial.ty());
        variable.set(initial);
        variable
    }

    pub fn get(self) -> Value<'a> {
        self.0.load(self.1, Atomicity::Plain)
    }

    pub fn set(self, value: Value<'a>) {
        self.0.store(value, Atomicity::Plain);
    }
}

/// Calls the routine `name`, which `body` defines if the module does not have it yet.
pub(in crate::emit) fn call<'a, const N: usize>(
    name: &str,
    attributes: &[&str],
    result_bits: u32,
    arguments: [Value<'a>; N],
    body: impl FnOnce([Value<'a>; N]) -> Value<'a>,
) -> Value<'a> {
    let (b, name) = (arguments[0].builder, format!("system.{name}"));
    let function = b.module.get_function(&name).unwrap_or_else(|| {
        let ty = b.int_type(result_bits).fn_type(&arguments.map(|it| it.ty().into()), false);
        let function = b.module.add_function(&name, ty, Some(Linkage::Internal));
        for name in attributes.iter().chain(&["nounwind"]) {
            function.add_attribute(AttributeLoc::Function, b.attribute(name, 0));
        }
        let caller = b.llvm.get_insert_block().expect("the builder is inside a function");
        b.llvm.position_at_end(b.context.append_basic_block(function, ""));
        let parameters = function.get_params();
        let result = body(std::array::from_fn(|index| b.value(parameters[index])));
        built(b.llvm.build_return(Some(&result.raw)));
        b.llvm.position_at_end(caller);
        function
    });
    let call = built(b.llvm.build_call(function, &raw_arguments(&arguments), ""));
    b.value(call.try_as_basic_value().unwrap_basic())
}

/// `if condition { return result(); }`
pub(in crate::emit) fn return_if<'a>(condition: Value<'a>, result: impl FnOnce() -> Value<'a>) {
    let b = condition.builder;
    b.when(condition, || {
        built(b.llvm.build_return(Some(&result().raw)));
        b.llvm.position_at_end(b.block());
    });
}

/// Runs `body` once, and again for as long as it gives true.
pub(super) fn repeat<'a>(b: &'a Builder<'a>, body: impl FnOnce() -> Value<'a>) {
    b.repeat([], |[]| ([], body()));
}

/// Accesses through a pointer.
impl<'a> Value<'a> {
    /// An integer that no other thread writes meanwhile.
    pub(super) fn read(self, bits: u32) -> Self {
        self.load(self.builder.int_type(bits), Atomicity::Plain)
    }

    /// An integer that the GPU's other threads may write.
    pub(super) fn watch(self, bits: u32) -> Self {
        self.load(self.builder.int_type(bits), Atomicity::Atomic(Monotonic, SyncScope::Agent))
    }

    pub(super) fn publish(self, value: Self, ordering: AtomicOrdering, scope: SyncScope) {
        self.store(value, Atomicity::Atomic(ordering, scope));
    }

    pub(super) fn fetch_add(self, value: Self) -> Self {
        self.modify(AtomicRMWBinOp::Add, value, Monotonic, SyncScope::Agent)
    }
}
