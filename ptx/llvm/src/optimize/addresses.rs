//! Chooses how `base + index * size` is computed, where the index has 32 bits and the base 64.
//!
//! LLVM's own way takes four vector instructions. If the base is the same in all lanes and the
//! product fits 32 bits, the access itself adds them. Otherwise one multiply-add does it all.

use std::collections::HashMap;

use super::node::{Node, Op};
use crate::builder::{Builder, Value};

/// How far back a question about a value looks.
const DEPTH: u32 = 12;
/// LLVM merges no more sums than this with one product.
const MOST_SUMS: usize = 2;

pub(super) fn run<'a>(b: &'a Builder<'a>, body: &[Node<'a>]) {
    let (mut facts, mut sizes) = (Facts::default(), HashMap::new());
    for &product in body.iter().filter(|it| it.bits() == Some(64)) {
        let Some(Scaled { index, is_signed, size, start }) = Scaled::of(product, &mut facts) else {
            continue;
        };
        let sums = Vec::from_iter(product.users().filter(|it| it.is(Op::LLVMAdd)));
        if sums.is_empty() || facts.is_uniform(index, DEPTH) {
            continue;
        }
        let most = facts.most(index, DEPTH);
        let is_narrow = most < 1 << (index.bits().unwrap_or(32) - u32::from(is_signed))
            && most * u64::from(size) <= u32::MAX.into();
        let base = |sum: Node<'a>| sum.operand((sum.operand(0) == product).into());
        for &sum in &sums {
            let is_uniform = facts.is_uniform(base(sum), DEPTH);
            let offset = if is_narrow && is_uniform {
                sum.build_before(b);
                (index.value(b).fit(32) * i64::from(size)).fit(64)
            } else if (sums.len() <= MOST_SUMS || start.is_some()) && base(sum).constant().is_none()
            {
                let size = *sizes.entry(size).or_insert_with(|| hidden(b, size, body[0]));
                sum.build_before(b);
                index.value(b).resize(64, is_signed) * size.resize(64, is_signed)
            } else {
                continue;
            };
            let base = base(sum).value(b);
            sum.bypass(match start.map(|it| it.value(b) * i64::from(size)) {
                Some(start) if is_uniform => base + start + offset,
                Some(start) => base + (start + offset),
                None => base + offset,
            });
        }
    }
}

/// A size that LLVM cannot turn into a shift.
fn hidden<'a>(b: &'a Builder<'a>, size: u32, start: Node<'a>) -> Value<'a> {
    start.build_before(b);
    b.assembly(String::new(), "=s,0".into(), &[b.u32(size)])
}

/// `(start + index) * size`
struct Scaled<'a> {
    /// It has 64 bits, and is the same in all lanes.
    start: Option<Node<'a>>,
    index: Node<'a>,
    is_signed: bool,
    size: u32,
}

impl<'a> Scaled<'a> {
    fn of(product: Node<'a>, facts: &mut Facts<'a>) -> Option<Self> {
        let size = match product.op()? {
            Op::LLVMShl => 1u64.checked_shl(product.operand(1).constant()?.try_into().ok()?)?,
            Op::LLVMMul => product.operand(1).constant()?,
            _ => return None,
        };
        let (wide, size) = (product.operand(0), i32::try_from(size).ok()? as u32);
        let side = [0, 1]
            .into_iter()
            .find(|&it| wide.is(Op::LLVMAdd) && facts.is_uniform(wide.operand(it), DEPTH));
        let (start, wide) =
            side.map_or((None, wide), |it| (Some(wide.operand(it)), wide.operand(1 - it)));
        let index = (wide.is(Op::LLVMSExt) || wide.is(Op::LLVMZExt)).then(|| wide.operand(0))?;
        (index.bits()? <= 32).then_some(Scaled {
            start,
            index,
            is_signed: wide.is(Op::LLVMSExt),
            size,
        })
    }
}

#[derive(Default)]
struct Facts<'a> {
    uniform: HashMap<Node<'a>, bool>,
    most: HashMap<Node<'a>, u64>,
}

impl<'a> Facts<'a> {
    /// Whether all lanes seem to have the same value. A wrong answer costs only time.
    fn is_uniform(&mut self, node: Node<'a>, depth: u32) -> bool {
        if let Some(&known) = self.uniform.get(&node) {
            return known;
        }
        self.uniform.insert(node, true);
        let varies = node.callee().is_some_and(|name| {
            name.starts_with("llvm.amdgcn.")
                && !name.contains("workgroup")
                && !name.ends_with(".ptr")
        });
        let is_uniform =
            node.callee().is_some_and(|it| it.contains("readfirstlane") || it.contains("readlane"))
                || !varies
                    && !matches!(
                        node.op(),
                        Some(Op::LLVMAtomicRMW | Op::LLVMAtomicCmpXchg | Op::LLVMAlloca)
                    )
                    && node.operands().all(|it| depth > 0 && self.is_uniform(it, depth - 1));
        self.uniform.insert(node, is_uniform);
        is_uniform
    }

    /// A number that an integer, taken as unsigned, never exceeds.
    fn most(&mut self, node: Node<'a>, depth: u32) -> u64 {
        let all = node.bits().map_or(u64::MAX, |bits| u64::MAX >> 64u32.saturating_sub(bits));
        if let Some(known) = node.constant().or_else(|| self.most.get(&node).copied()) {
            return known;
        }
        self.most.insert(node, all);
        let mut of = |index| self.most(node.operand(index), depth - 1);
        let by = || node.operand(1).constant().filter(|&it| it < 64);
        let most =
            match node.op().filter(|_| depth > 0 && node.bits().is_some_and(|it| it <= 64)) {
                Some(Op::LLVMZExt | Op::LLVMTrunc | Op::LLVMUDiv) => of(0),
                Some(Op::LLVMAnd | Op::LLVMURem) => of(0).min(of(1)),
                Some(Op::LLVMAdd | Op::LLVMOr | Op::LLVMXor) => of(0).saturating_add(of(1)),
                Some(Op::LLVMMul) => of(0).saturating_mul(of(1)),
                Some(Op::LLVMShl) => by().map_or(all, |by| of(0).saturating_mul(1 << by)),
                Some(Op::LLVMLShr) => of(0) >> by().unwrap_or(0),
                Some(Op::LLVMPHI | Op::LLVMSelect) => {
                    node.choices().map(|it| self.most(it, depth - 1)).max().unwrap_or(all)
                }
                Some(Op::LLVMCall | Op::LLVMLoad) => match node.callee() {
                    Some("llvm.umin.i32") => of(0).min(of(1)),
                    Some("llvm.ctpop.i32") => 32,
                    _ => stated_limit(node).unwrap_or(all),
                },
                _ => all,
            }
            .min(all);
        self.most.insert(node, most);
        most
    }
}

/// The limit that [`Value::at_most`] gave it.
fn stated_limit(node: Node<'_>) -> Option<u64> {
    let instruction = node.instruction()?;
    let context = instruction.get_parent()?.get_context();
    let range = instruction.get_metadata(context.get_kind_id("range"))?.get_node_values()?;
    let [start, end] = range[..] else { return None };
    let [start, end] = [start, end].map(|it| it.into_int_value().get_zero_extended_constant());
    (start? < end?).then_some(end? - 1)
}
