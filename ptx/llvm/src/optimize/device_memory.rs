//! Finds the atomics that act on the GPU's own memory, where the hardware can do them all.
//!
//! On the host's memory most need a compare-and-swap loop. The driver says which of a launch's
//! arguments point to device memory, and an address is taken to stay in its argument's allocation.

use std::collections::HashSet;

use ptx_ir::Type;

use super::node::{Node, Op};
use crate::builder::{Builder, Value};

const QUESTION: &str = "zluda.is.on.device";
/// How many values one question may look at.
const EFFORT: usize = 400;

/// Whether `pointer` is known to point to device memory. [`run`] makes it a constant.
pub(crate) fn is_on_device(pointer: Value<'_>) -> Value<'_> {
    let b = pointer.builder;
    b.placeholder(QUESTION, b.ty(Type::Pred), &[pointer.address()])
}

pub(crate) fn mark_on_device(atomic: Value<'_>) -> Value<'_> {
    let kinds = ["amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory"];
    kinds.into_iter().fold(atomic, |it, kind| it.with_metadata(kind, &[]))
}

pub(super) fn run<'a>(b: &'a Builder<'a>, body: &[Node<'a>]) {
    let holds = |address| Search { b, seen: HashSet::new() }.is_address(address);
    for &node in body {
        if node.is(Op::LLVMAtomicRMW) && holds(node.operand(0)) {
            mark_on_device(node.value(b));
        } else if node.callee() == Some(QUESTION) {
            node.replace(b.bool(holds(node.operand(0))));
        }
    }
}

struct Search<'a> {
    b: &'a Builder<'a>,
    /// Each value, with whether it was asked to be an address. Any "no" ends the search.
    seen: HashSet<(Node<'a>, bool)>,
}

impl<'a> Search<'a> {
    fn is_address(&mut self, node: Node<'a>) -> bool {
        if !self.seen.insert((node, true)) || node.is_undefined() {
            return true;
        }
        match node.op().filter(|_| self.seen.len() < EFFORT) {
            Some(Op::LLVMIntToPtr | Op::LLVMPtrToInt) => self.is_address(node.operand(0)),
            Some(Op::LLVMAdd | Op::LLVMSub | Op::LLVMGetElementPtr) => {
                let is_offset = |side| is_offset(node.operand(side), &mut HashSet::new());
                match is_offset(1) {
                    true => self.is_address(node.operand(0)),
                    false => {
                        node.is(Op::LLVMAdd) && is_offset(0) && self.is_address(node.operand(1))
                    }
                }
            }
            Some(Op::LLVMPHI | Op::LLVMSelect) => node.choices().all(|it| self.is_address(it)),
            Some(Op::LLVMLoad) if node.bits() == Some(64) => {
                self.place_among_arguments(node.operand(0)).is_some_and(|at| {
                    at % 8 == 0 && at / 8 < 64 && self.b.launch.device_words >> (at / 8) & 1 != 0
                })
            }
            _ => false,
        }
    }

    fn place_among_arguments(&self, node: Node<'a>) -> Option<u64> {
        match node.op() {
            None if node.is_argument() => self.b.parameter_offset(node.value(self.b)),
            Some(Op::LLVMIntToPtr | Op::LLVMPtrToInt) => {
                self.place_among_arguments(node.operand(0))
            }
            Some(Op::LLVMAdd | Op::LLVMGetElementPtr) => node
                .operand(1)
                .constant()?
                .checked_add(self.place_among_arguments(node.operand(0))?),
            _ => None,
        }
    }
}

/// Whether a value is an index that has been widened or scaled, and so is no address.
fn is_offset<'a>(node: Node<'a>, seen: &mut HashSet<Node<'a>>) -> bool {
    if !seen.insert(node) {
        return true;
    }
    match node.op().filter(|_| seen.len() < EFFORT) {
        Some(Op::LLVMZExt | Op::LLVMSExt | Op::LLVMMul | Op::LLVMShl) => true,
        Some(Op::LLVMAdd | Op::LLVMSub | Op::LLVMAnd | Op::LLVMPHI | Op::LLVMSelect) => {
            node.choices().all(|it| is_offset(it, seen))
        }
        _ => node.constant().is_some_and(|it| i32::try_from(it as i64).is_ok()),
    }
}
