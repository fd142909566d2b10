//! Fuses the products and sums that PTX allows to be fused, and forbids LLVM to fuse others.
//!
//! It runs before anything that depends on the launch, so every form of a kernel rounds alike.

use inkwell::values::FastMathFlags;

use super::node::{Node, Op};
use crate::builder::Builder;

pub(super) fn run<'a>(b: &'a Builder<'a>, body: &[Node<'a>]) {
    let fusable = Vec::from_iter(body.iter().copied().filter(|&it| may_fuse(it)));
    for &sum in fusable.iter().filter(|it| !it.is(Op::LLVMFMul)) {
        let products = [0, 1].into_iter().filter_map(|side| {
            let (product, is_negated) = origin(sum.operand(side));
            let suits =
                product.is(Op::LLVMFMul) && may_fuse(product) && product.block() == sum.block();
            (suits && product.value(b).ty() == sum.value(b).ty())
                .then_some((side, product, is_negated))
        });
        let Some((side, product, is_negated)) =
            products.min_by_key(|it| it.1.users().take(8).count())
        else {
            continue;
        };
        sum.build_before(b);
        let is_subtracted = |side| side == 1 && sum.is(Op::LLVMFSub);
        let signed = |it: Node<'a>, negate: bool| if negate { -it.value(b) } else { it.value(b) };
        let left = signed(product.operand(0), is_negated != is_subtracted(side));
        let addend = signed(sum.operand(1 - side), is_subtracted(1 - side));
        sum.bypass(left.apply("fma", &[product.operand(1).value(b), addend]));
    }
    for instruction in fusable.into_iter().filter_map(Node::instruction) {
        instruction.set_fast_math_flags(FastMathFlags::empty()).expect("it is a float");
    }
}

fn may_fuse(node: Node<'_>) -> bool {
    matches!(node.op(), Some(Op::LLVMFMul | Op::LLVMFAdd | Op::LLVMFSub))
        && (node.instruction().and_then(|it| it.get_fast_math_flags().ok()))
            .is_some_and(|it| it.contains(FastMathFlags::AllowContract))
}

/// What a value is a copy of, and whether with the other sign.
fn origin(mut node: Node<'_>) -> (Node<'_>, bool) {
    let mut is_negated = false;
    // Code that nothing reaches may copy a value from itself.
    for _ in 0..16 {
        match node.op() {
            Some(Op::LLVMBitCast) => {}
            Some(Op::LLVMFNeg) => is_negated = !is_negated,
            _ => break,
        }
        node = node.operand(0);
    }
    (node, is_negated)
}
