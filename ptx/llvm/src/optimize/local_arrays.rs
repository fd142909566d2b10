//! Gives a small local array that is indexed at run time an element type.
//!
//! PTX has only bytes. The back end keeps an array in registers only if it is indexed by elements.

use std::collections::HashSet;

use inkwell::types::BasicType;
use ptx_ir::op::Space;

use super::node::{Node, Op};
use crate::builder::{Builder, built};

/// The back end takes no more elements, or bytes, than these.
const MOST_ELEMENTS: u32 = 32;
const MOST_BYTES: u32 = 128;
/// Where the old pointers then point. Any address will do but null.
const START: i64 = 4096;

/// Before LLVM's passes it is `only_for_chosen` addresses, for which those would split an array into
/// variables that must stay in memory.
pub(super) fn run<'a>(b: &'a Builder<'a>, body: &[Node<'a>], only_for_chosen: bool) {
    for &array in body.iter().filter(|it| it.is(Op::LLVMAlloca)) {
        let (Some(size), Some(accesses)) = (size_of(array), accesses(b, array)) else { continue };
        let element = accesses.iter().map(|it| it.grain).fold(8, u32::min);
        if !accesses.iter().any(|it| !only_for_chosen || it.is_chosen())
            || size % element != 0
            || size / element > MOST_ELEMENTS
        {
            continue;
        }
        let ty = b.int_type(8 * element);
        array.build_before(b);
        let typed = built(b.llvm.build_alloca(ty.array_type(size / element), ""));
        let [old, new] =
            [array, Node::of(typed)].map(|it| it.instruction().expect("an alloca is one"));
        new.set_alignment(old.get_alignment().expect("it is an alloca").max(element))
            .expect("it is an alloca");
        array.bypass(b.u32(START as u32).pointer(Space::Local));
        for Access { instruction, pointer, .. } in accesses {
            instruction.build_before(b);
            let index = (instruction.operand(pointer).value(b).address().fit(32) - START)
                >> i64::from(element.ilog2());
            // SAFETY: one integer index is valid for any pointer.
            let place = built(unsafe { b.llvm.build_gep(ty, typed, &[index.int()], "") });
            instruction.instruction().expect("an access is one").set_operand(pointer as u32, place);
        }
    }
}

fn size_of(array: Node<'_>) -> Option<u32> {
    let ty = inkwell::types::ArrayType::try_from(array.instruction()?.get_allocated_type().ok()?)
        .ok()?;
    let size = ty.len().checked_mul(
        inkwell::types::IntType::try_from(ty.get_element_type()).ok()?.get_bit_width() / 8,
    )?;
    (array.operand(0).constant() == Some(1) && size <= MOST_BYTES).then_some(size)
}

struct Access<'a> {
    instruction: Node<'a>,
    /// Which of its operands is the pointer.
    pointer: usize,
    /// A power of two that divides its size and its address.
    grain: u32,
}

impl Access<'_> {
    fn is_chosen(&self) -> bool {
        let base = |it: &Node<'_>| it.is(Op::LLVMGetElementPtr);
        let steps = std::iter::successors(Some(self.instruction.operand(self.pointer)), |it| {
            base(it).then(|| it.operand(0))
        });
        steps.take(8).any(|it| it.is(Op::LLVMPHI) || it.is(Op::LLVMSelect))
    }
}

/// All that reach the array, unless its address gets out or is mixed with another.
fn accesses<'a>(b: &'a Builder<'a>, array: Node<'a>) -> Option<Vec<Access<'a>>> {
    let (mut waiting, mut pointers, mut accesses) =
        (vec![array], HashSet::from([array]), Vec::new());
    while let Some(pointer) = waiting.pop() {
        for user in pointer.users() {
            let (place, datum) = match user.op()? {
                Op::LLVMLoad => (0, user),
                Op::LLVMStore => (1, user.operand(0)),
                Op::LLVMGetElementPtr | Op::LLVMPHI | Op::LLVMSelect | Op::LLVMICmp => {
                    waiting
                        .extend((pointers.insert(user) && !user.is(Op::LLVMICmp)).then_some(user));
                    continue;
                }
                _ => return None,
            };
            let (instruction, bits) =
                (user.instruction()?, datum.space().is_none().then(|| datum.value(b).width())?);
            (bits % 8 == 0 && !instruction.get_volatile().ok()?).then_some(())?;
            let grain = instruction.get_alignment().ok()?.min(1 << (bits / 8).trailing_zeros());
            accesses.push(Access { instruction: user, pointer: place, grain });
        }
    }
    let is_own = |it: Node<'a>| it.space().is_none() || it.is_undefined() || pointers.contains(&it);
    pointers.iter().all(|it| it.operands().all(is_own)).then_some(accesses)
}
