//! Loads, stores and atomics.

use inkwell::{AtomicOrdering, AtomicRMWBinOp};
use ptx_ir::Type;
use ptx_ir::op::{
    AtomicOp, Float, FloatOp, Logic, Memory, MemoryOp, Order, Rounding, Scope, Space,
};

use super::{float, rounding, spaces};
use crate::builder::{Atomicity, Builder, SyncScope, Value, vector_of};
use crate::gpu::Generation;
use crate::optimize::{is_on_device, mark_on_device};

pub(super) fn ordering(order: Order) -> AtomicOrdering {
    match order {
        Order::Weak | Order::Volatile | Order::Relaxed => AtomicOrdering::Monotonic,
        Order::Acquire => AtomicOrdering::Acquire,
        Order::Release => AtomicOrdering::Release,
        Order::AcqRel => AtomicOrdering::AcquireRelease,
        Order::Sequential => AtomicOrdering::SequentiallyConsistent,
    }
}

pub(super) fn sync_scope(scope: Scope) -> SyncScope {
    match scope {
        Scope::Cta => SyncScope::Workgroup,
        Scope::Gpu => SyncScope::Agent,
        Scope::Sys => SyncScope::System,
    }
}

pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    access: Memory,
    pointer: Value<'a>,
    values: &[Value<'a>],
    flushes_f32: bool,
) -> Vec<Value<'a>> {
    let Memory { ty, lanes, order, scope, .. } = access;
    if let MemoryOp::Atomic(op) = access.op {
        let lane = |lane: u32| {
            atomic(
                access,
                op,
                pointer.offset((lane * ty.bytes()).into()),
                &values[lane as usize..],
                flushes_f32,
            )
        };
        return (0..lanes).map(lane).collect();
    }
    let (scope, bits) = (sync_scope(scope), ty.bits() * lanes);
    let whole = if lanes == 1 { b.ty(ty) } else { vector_of(b.ty(ty), lanes) };
    // LLVM's atomics end at 64 bits. A wider access is volatile, which keeps it whole and out of
    // the near caches, and gets its order from a fence.
    let (atomicity, moved, fenced) = match order {
        _ if matches!(access.space, Space::Local | Space::Const | Space::Param) => {
            (Atomicity::Plain, whole, false)
        }
        Order::Weak => (Atomicity::Plain, whole, false),
        Order::Volatile => (Atomicity::Volatile, whole, false),
        _ if bits > 64 => (Atomicity::Volatile, whole, order != Order::Relaxed),
        _ => (Atomicity::Atomic(ordering(order), scope), b.int_type(bits), false),
    };
    let fence = || {
        if fenced {
            b.fence(ordering(order), scope);
        }
    };
    let MemoryOp::Load { read_only } = access.op else {
        fence();
        let value = if lanes == 1 { values[0] } else { b.vector(values) };
        pointer.store(value.reinterpret(moved), atomicity);
        return Vec::new();
    };
    let loaded = pointer.load(moved, atomicity);
    if read_only && order == Order::Weak {
        loaded.with_metadata("invariant.load", &[]);
    }
    fence();
    let loaded = loaded.reinterpret(whole);
    (0..lanes).map(|lane| if lanes == 1 { loaded } else { loaded.element(lane) }).collect()
}

fn atomic<'a>(
    access: Memory,
    op: AtomicOp,
    pointer: Value<'a>,
    x: &[Value<'a>],
    flushes_f32: bool,
) -> Value<'a> {
    let Memory { ty, space, .. } = access;
    let (ordering, scope) = (ordering(access.order), sync_scope(access.scope));
    let op = match op {
        AtomicOp::Cas => return pointer.compare_and_swap(x[0], x[1], ordering, scope),
        AtomicOp::Add if ty == Type::F32 && space != Space::Shared => {
            return add_single(access, pointer, x[0], flushes_f32);
        }
        AtomicOp::Add if ty.element() == Type::Bf16 => {
            return add_in_a_loop(access, pointer, x[0], flushes_f32);
        }
        AtomicOp::Add if ty.is_float() => AtomicRMWBinOp::FAdd,
        AtomicOp::Add => AtomicRMWBinOp::Add,
        AtomicOp::Exch => AtomicRMWBinOp::Xchg,
        AtomicOp::Logic(Logic::And) => AtomicRMWBinOp::And,
        AtomicOp::Logic(Logic::Or) => AtomicRMWBinOp::Or,
        AtomicOp::Logic(Logic::Xor) => AtomicRMWBinOp::Xor,
        AtomicOp::Inc => AtomicRMWBinOp::UIncWrap,
        AtomicOp::Dec => AtomicRMWBinOp::UDecWrap,
        AtomicOp::Min if ty.is_signed() => AtomicRMWBinOp::Min,
        AtomicOp::Min => AtomicRMWBinOp::UMin,
        AtomicOp::Max if ty.is_signed() => AtomicRMWBinOp::Max,
        AtomicOp::Max => AtomicRMWBinOp::UMax,
    };
    pointer.modify(op, x[0], ordering, scope)
}

/// Uses the hardware's instruction where it gives the result of [`add_in_a_loop`].
fn add_single<'a>(
    access: Memory,
    pointer: Value<'a>,
    addend: Value<'a>,
    flushes_f32: bool,
) -> Value<'a> {
    /// From here up, it makes no difference to a sum whether subnormals are flushed.
    const LARGE: f64 = 1.0 / (1u128 << 100) as f64;
    let (b, in_a_loop) = (pointer.builder, || {
        add_in_a_loop(access, pointer, addend, flushes_f32).reinterpret(addend.ty())
    });
    if b.launch.device_words == 0 || b.gpu.generation < Generation::Rdna3 {
        return in_a_loop();
    }
    let native = || {
        let global = pointer.address().pointer(Space::Global);
        let old = global.modify(
            AtomicRMWBinOp::FAdd,
            addend,
            ordering(access.order),
            sync_scope(access.scope),
        );
        mark_on_device(old).with_metadata("amdgpu.ignore.denormal.mode", &[])
    };
    b.either(is_on_device(pointer) & !addend.abs().less(LARGE), native, in_a_loop)
}

/// Adds by compare-and-swap. The hardware's float atomics do nothing on the host's memory, and
/// PTX flushes `f32` subnormals in global memory but not in shared.
fn add_in_a_loop<'a>(
    access: Memory,
    pointer: Value<'a>,
    addend: Value<'a>,
    flushes_f32: bool,
) -> Value<'a> {
    let (b, ty, scope) = (pointer.builder, access.ty, sync_scope(access.scope));
    let first =
        pointer.load(b.int_type(ty.bits()), Atomicity::Atomic(AtomicOrdering::Monotonic, scope));
    let [old] = b.repeat([first], |[expected]| {
        let terms = [expected.reinterpret(addend.ty()), addend];
        let add = Float {
            op: FloatOp::Add,
            ty,
            rounding: Some(Rounding::Nearest),
            ftz: false,
            clamp: None,
        };
        let (plain, flushed) =
            (|| float::emit(b, add, &terms, false), || rounding::flushed_sum(&terms, flushes_f32));
        let new = match (ty, access.space) {
            (Type::F32, Space::Generic) => spaces::is_shared(pointer).select(plain(), flushed()),
            (Type::F32, _) => flushed(),
            _ => plain(),
        }
        .bits();
        let found = pointer.compare_and_swap(expected, new, ordering(access.order), scope);
        ([found], !found.equals(expected))
    });
    old
}
