//! Turns sums on a variable's address back into pointers.
//!
//! PTX computes addresses as integers, which hides from LLVM what they point to. With pointers it
//! can keep a local array in registers, merge neighbouring accesses, and tell a generic one's space.

use std::collections::{HashMap, HashSet};

use inkwell::AddressSpace;
use inkwell::values::PhiValue;

use super::node::{Node, Op};
use crate::builder::{Builder, Value, built};

pub(super) fn run<'a>(b: &'a Builder<'a>, body: &[Node<'a>]) {
    let mut pass = Pass { b, derived: derived_from_addresses(body), pointers: HashMap::new() };
    let mut hopeless = HashSet::new();
    for &cast in body.iter().filter(|it| it.is(Op::LLVMIntToPtr)) {
        let (address, Some(space)) = (cast.operand(0), cast.space()) else { continue };
        if pass.is_derived(address) && pass.points_into(address, space, &mut hopeless) {
            cast.bypass(pass.pointer(address, cast.value(b)));
        }
    }
}

/// The integers whose computation takes in a pointer's address.
fn derived_from_addresses<'a>(body: &[Node<'a>]) -> HashSet<Node<'a>> {
    let starts = |it: &Node<'a>| it.is(Op::LLVMPtrToInt) || it.operands().any(is_constant_address);
    let (mut waiting, mut derived) =
        (Vec::from_iter(body.iter().copied().filter(starts)), HashSet::new());
    while let Some(node) = waiting.pop() {
        let ends = matches!(node.op(), Some(Op::LLVMIntToPtr | Op::LLVMICmp | Op::LLVMStore));
        if !ends && derived.insert(node) {
            waiting.extend(node.users());
        }
    }
    derived
}

fn is_constant_address(node: Node<'_>) -> bool {
    node.instruction().is_none() && node.op().is_some() && node.bits().is_some()
}

struct Pass<'a> {
    b: &'a Builder<'a>,
    derived: HashSet<Node<'a>>,
    pointers: HashMap<Node<'a>, Value<'a>>,
}

/// How an address comes about.
enum Step<'a> {
    Of(Node<'a>),
    Resized(Node<'a>),
    Moved { address: Node<'a>, by: Node<'a> },
    Chosen,
    Undefined,
}

impl<'a> Pass<'a> {
    fn is_derived(&self, node: Node<'a>) -> bool {
        self.derived.contains(&node) || is_constant_address(node)
    }

    /// `None` for anything but one address and offsets that owe nothing to another.
    fn step(&self, node: Node<'a>, bits: u32) -> Option<Step<'a>> {
        if node.is_undefined() {
            return Some(Step::Undefined);
        }
        let moved = |side: usize| {
            let (address, by) = (node.operand(side), node.operand(1 - side));
            (self.is_derived(address) && !self.is_derived(by))
                .then_some(Step::Moved { address, by })
        };
        match node.op().filter(|_| node.bits() >= Some(bits))? {
            Op::LLVMPtrToInt => Some(Step::Of(node.operand(0))),
            Op::LLVMTrunc | Op::LLVMZExt => Some(Step::Resized(node.operand(0))),
            Op::LLVMAdd => moved(0).or_else(|| moved(1)),
            Op::LLVMSub => moved(0),
            Op::LLVMPHI | Op::LLVMSelect => Some(Step::Chosen),
            _ => None,
        }
    }

    /// Whether every way to `address` begins at a pointer of `space`.
    fn points_into(
        &self,
        address: Node<'a>,
        space: AddressSpace,
        hopeless: &mut HashSet<Node<'a>>,
    ) -> bool {
        let (mut waiting, mut seen) = (vec![address], HashSet::new());
        while let Some(node) = waiting.pop() {
            let known = self.pointers.get(&node).map(|it| Step::Of(Node::of(it.raw)));
            let step = known.or_else(|| self.step(node, self.b.pointer_bits(space)));
            match step.filter(|_| !hopeless.contains(&node)) {
                _ if !seen.insert(node) => {}
                Some(Step::Of(pointer)) if pointer.space() == Some(space) => {}
                Some(Step::Undefined) => {}
                Some(Step::Resized(address) | Step::Moved { address, .. }) => waiting.push(address),
                Some(Step::Chosen) => waiting.extend(node.choices()),
                Some(Step::Of(_)) | None => {
                    hopeless.extend(seen);
                    return false;
                }
            }
        }
        true
    }

    /// The pointer with the address `node`, of the type of `like`.
    fn pointer(&mut self, node: Node<'a>, like: Value<'a>) -> Value<'a> {
        if let Some(&pointer) = self.pointers.get(&node) {
            return pointer;
        }
        let b = self.b;
        let pointer = match self.step(node, 0).expect("it points into the space") {
            Step::Undefined => return b.value(like.ty().into_pointer_type().get_undef()),
            Step::Of(pointer) => pointer.value(b),
            Step::Resized(address) => self.pointer(address, like),
            Step::Moved { address, by } => {
                let start = self.pointer(address, like);
                node.build_before(b);
                start.offset_by(if node.is(Op::LLVMSub) { -by.value(b) } else { by.value(b) })
            }
            Step::Chosen if node.is(Op::LLVMSelect) => {
                let [yes, no] = [1, 2].map(|index| self.pointer(node.operand(index), like));
                node.build_before(b);
                node.operand(0).value(b).select(yes, no)
            }
            Step::Chosen => {
                node.build_before(b);
                let phi = built(b.llvm.build_phi(like.ty(), ""));
                self.pointers.insert(node, b.value(phi.as_basic_value()));
                let old = node.instruction().and_then(|it| PhiValue::try_from(it).ok());
                for (address, block) in old.expect("it is a phi").get_incomings() {
                    phi.add_incoming(&[(&self.pointer(Node::of(address), like).raw, block)]);
                }
                b.value(phi.as_basic_value())
            }
        };
        // Through a phi, the way back may have come to this node again.
        *self.pointers.entry(node).or_insert(pointer)
    }
}
