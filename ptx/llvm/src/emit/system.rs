//! The operations that stand on the driver's buffers, and those on the stack.

mod heap;
mod print;
pub(super) mod routine;
mod stack;

use ptx_ir::op::{Control, Op, Space, SystemOp, ThreadsOp};
use ptx_ir::program::Program;
use ptx_ir::system::Service;
pub(super) use stack::Stack;

use crate::builder::{Builder, Value};

pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    op: SystemOp,
    x: &[Value<'a>],
    stack: Stack<'a>,
) -> Option<Value<'a>> {
    match op {
        SystemOp::Print => return Some(print::copied(x[0], x[1], x[2])),
        SystemOp::PrintLiteral(_) => print::literal(b, x[0], &x[1..]),
        SystemOp::Malloc => return Some(heap::malloc(x[0], x[1], x[2])),
        SystemOp::Free => heap::free(x[0], x[1]),
        SystemOp::IsStopping => return Some(is_stopping(x[0].pointer(Space::Global))),
        SystemOp::Overflows(_, margin) => return Some(stack.overflows(x[0], x[1], margin)),
        SystemOp::Alloca(ty, align) => return Some(stack.take(x[0], align).fit(ty.bits())),
        SystemOp::StackSave(ty) => return Some(stack.save(b).fit(ty.bits())),
        SystemOp::StackRestore(_) => stack.restore(x[0]),
    }
    None
}

/// For a wave that waits for others: ends it if it still `waits` and a thread of the context has
/// failed. It adds nothing to a kernel that cannot fail.
pub(super) fn give_up_after_failure(waits: Value<'_>) {
    let b = waits.builder;
    if let Some(stop) = b.module.get_global(Service::Stop.name()) {
        b.when(waits, || {
            let stops = is_stopping(b.value(stop)).fit(32).apply("amdgcn.readfirstlane", &[]);
            b.when(!stops.equals(0), || b.effect("amdgcn.endpgm", &[]));
        });
    }
}

/// Whether the program can fail, and has a wait that then ends only once that has been stored.
pub(super) fn may_await_failure(program: &Program) -> bool {
    let mut all = program.functions.iter().flat_map(|function| &function.body);
    program.statics.iter().any(|it| it.name == Service::Stop.name())
        && all.any(|it| {
            matches!(
                it.op,
                Op::Control(Control::System(SystemOp::IsStopping))
                    | Op::Threads(ThreadsOp::CountedBarrier(_))
            )
        })
}

/// Hides from LLVM whether a callee has `exited`. A path that is known to leave the kernel may run
/// after the other lanes' waits, where one that seems to go on must run before them.
pub(super) fn as_if_going_on(exited: Value<'_>) -> Value<'_> {
    !exited.builder.assembly(String::new(), "=v,0".into(), &[exited.fit(32)]).equals(0)
}

/// Whether a thread of the context has failed. `stop` points to the variable of `Service::Stop`.
fn is_stopping(stop: Value<'_>) -> Value<'_> {
    !stop.watch(32).equals(0)
}
