//! The operations that stand on the driver's buffers, and those on the stack.

mod heap;
mod print;
mod routine;

use inkwell::values::BasicValue;
use ptx_ir::op::{Space, SystemOp};

use crate::builder::{Builder, Value, built};

pub(super) fn emit<'a>(b: &'a Builder<'a>, op: SystemOp, x: &[Value<'a>]) -> Option<Value<'a>> {
    match op {
        SystemOp::Print => return Some(print::copied(x[0], x[1], x[2])),
        SystemOp::PrintLiteral(_) => print::literal(b, x[0], &x[1..]),
        SystemOp::Malloc => return Some(heap::malloc(x[0], x[1], x[2])),
        SystemOp::Free => heap::free(x[0], x[1]),
        SystemOp::IsStopping => return Some(is_stopping(x[0].pointer(Space::Global))),
        SystemOp::Overflows(_, margin) => {
            let limit = x[0].pointer(Space::Global).read(32).with_metadata("invariant.load", &[]);
            let end = stack_top(b) + x[1].fit(64).min(i64::from(u32::MAX), false) + margin as i64;
            return Some(!limit.equals(0) & limit.fit(64).below(end));
        }
        SystemOp::Alloca(ty, align) => {
            let size = x[0].fit(32).int();
            let memory = built(b.llvm.build_array_alloca(b.context.i8_type(), size, ""));
            let alloca = memory.as_instruction_value().expect("an alloca is never folded");
            alloca.set_alignment(align).expect("an alignment is a power of two");
            return Some(b.value(memory).address().fit(ty.bits()));
        }
        SystemOp::StackSave(ty) => return Some(stack_top(b).fit(ty.bits())),
        SystemOp::StackRestore(_) => b.effect("stackrestore.p5", &[x[0].pointer(Space::Local)]),
    }
    None
}

/// Whether a thread of the context has failed. `stop` points to the variable of `Service::Stop`.
pub(super) fn is_stopping(stop: Value<'_>) -> Value<'_> {
    !stop.watch(32).equals(0)
}

/// The bytes of stack that the thread has in use.
fn stack_top<'a>(b: &'a Builder<'a>) -> Value<'a> {
    b.intrinsic("stacksave.p5", b.pointer_type(Space::Local), &[]).address()
}
