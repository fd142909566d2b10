//! A thread's stack. LLVM's frames grow up from its start, and `alloca` takes memory from its end.
//!
//! LLVM's own dynamic `alloca` will not do. It has one stack pointer for all lanes, where each may
//! restore its own. And LLVM 22 takes 32 times the size from gfx11 on, and gives 32 times the
//! address before that.

use ptx_ir::op::{Control, Op, Space, SystemOp};
use ptx_ir::program::Program;

use super::routine::Variable;
use crate::builder::{Builder, Value, built};
use crate::gpu::{Generation, WAVE_SIZE};

/// The offset of `private_segment_size` in a dispatch packet.
const PACKET_STACK_BYTES: i64 = 24;

/// The bytes at the end of the stack that are taken. If the program [`Stack::is_taken_from`], each
/// function gets them as its last argument, so its own are free again when it returns.
#[derive(Clone, Copy)]
pub(in crate::emit) struct Stack<'a>(Option<Variable<'a>>);

impl<'a> Stack<'a> {
    pub const UNTAKEN: Self = Self(None);

    pub fn is_taken_from(program: &Program) -> bool {
        use SystemOp::{Alloca, StackRestore, StackSave};
        let mut all = program.functions.iter().flat_map(|function| &function.body);
        all.any(|it| {
            matches!(
                it.op,
                Op::Control(Control::System(Alloca(..) | StackSave(_) | StackRestore(_)))
            )
        })
    }

    /// HIP gives a kernel a stack beyond its frames only if it has a dynamic `alloca`. So it gets
    /// an empty one, which LLVM can neither size nor remove.
    pub fn of_kernel(b: &'a Builder<'a>) -> Self {
        let zero = b.assembly(String::new(), "=s,0".into(), &[b.u32(0)]);
        let empty = b.value(built(b.llvm.build_array_alloca(b.context.i8_type(), zero.int(), "")));
        Self::of_callee(b.assembly(
            String::new(),
            "=v,0,v".into(),
            &[b.u32(0), empty.address().fit(32)],
        ))
    }

    pub fn of_callee(taken: Value<'a>) -> Self {
        Self(Some(Variable::new(taken)))
    }

    pub fn argument(self) -> Option<Value<'a>> {
        self.0.map(Variable::get)
    }

    fn taken(self, b: &'a Builder<'a>) -> Value<'a> {
        self.argument().unwrap_or(b.u32(0))
    }

    /// Whether `bytes` more would pass the limit in the variable of `Service::Stack`, or what HIP
    /// has given, which ROCm 6 cuts to 16 KiB without a word.
    pub(super) fn overflows(self, limit: Value<'a>, bytes: Value<'a>, margin: u64) -> Value<'a> {
        let b = limit.builder;
        let limit = limit.pointer(Space::Global).read(32).with_metadata("invariant.load", &[]);
        let bytes = bytes.fit(64).min(i64::from(u32::MAX), false) + margin as i64;
        let room = limit.min(size(b), false).fit(64);
        !limit.equals(0) & room.below(frames(b) + self.taken(b).fit(64) + bytes)
    }

    pub(super) fn take(self, bytes: Value<'a>, align: u32) -> Value<'a> {
        let address = (self.save(bytes.builder) - bytes.fit(32)) & -i64::from(align);
        self.restore(address);
        address
    }

    pub(super) fn save(self, b: &'a Builder<'a>) -> Value<'a> {
        size(b) - self.taken(b)
    }

    pub(super) fn restore(self, address: Value<'a>) {
        let taken = self.0.expect("the program takes from the stack");
        taken.set(size(address.builder) - address.fit(32));
    }
}

fn size<'a>(b: &'a Builder<'a>) -> Value<'a> {
    let packet = b.intrinsic("amdgcn.dispatch.ptr", b.pointer_type(Space::Const), &[]);
    packet.offset(PACKET_STACK_BYTES).read(32).with_metadata("invariant.load", &[])
}

/// The bytes that LLVM's frames have in use, rounded up. LLVM 21 and 22 divide the stack pointer by
/// the size of a wave, though from gfx11 on it counts the bytes of one lane already.
fn frames<'a>(b: &'a Builder<'a>) -> Value<'a> {
    let saved = b.intrinsic("stacksave.p5", b.pointer_type(Space::Local), &[]).address().fit(64);
    if b.gpu.generation >= Generation::Rdna3 { (saved + 1) * i64::from(WAVE_SIZE) } else { saved }
}
