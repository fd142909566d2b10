//! `setp` and `set`.

use inkwell::{FloatPredicate, IntPredicate};
use ptx_ir::Type;
use ptx_ir::op::{Compare, Relation};

use super::{bits, rounding};
use crate::builder::{Builder, Value};

pub(super) fn emit<'a>(
    b: &'a Builder<'a>,
    compare: Compare,
    x: &[Value<'a>],
    flushes_f32: bool,
) -> Vec<Value<'a>> {
    let Compare { ty, ftz, combine, result, .. } = compare;
    let test =
        |left, right| holds(compare, [left, right], ftz && !(flushes_f32 && ty == Type::F32));
    let outcomes = if ty.is_packed() {
        [0, 1].map(|half| test(x[0].element(half), x[1].element(half)))
    } else {
        let outcome = test(x[0], x[1]);
        [outcome, !outcome]
    };
    let outcomes =
        outcomes.map(|outcome| combine.map_or(outcome, |op| bits::logic(op, outcome, x[2])));
    if result == Type::Pred {
        return outcomes.to_vec();
    }
    let truth = match result.element() {
        Type::F32 => 1f32.to_bits().into(),
        Type::F16 => 0x3c00,
        Type::Bf16 => 0x3f80,
        _ => u64::MAX,
    };
    let encode = |outcome: Value<'a>, bits| outcome.select(b.int(bits, truth), 0);
    if ty.is_packed() {
        return vec![b.vector(&outcomes.map(|outcome| encode(outcome, 16)))];
    }
    vec![encode(outcomes[0], result.bits())]
}

fn holds<'a>(compare: Compare, operands: [Value<'a>; 2], flush: bool) -> Value<'a> {
    use {FloatPredicate as F, IntPredicate as I};
    let (ordered, unordered, signed, unsigned) = match compare.relation {
        Relation::Eq => (F::OEQ, F::UEQ, I::EQ, I::EQ),
        Relation::Ne => (F::ONE, F::UNE, I::NE, I::NE),
        Relation::Lt => (F::OLT, F::ULT, I::SLT, I::ULT),
        Relation::Le => (F::OLE, F::ULE, I::SLE, I::ULE),
        Relation::Gt => (F::OGT, F::UGT, I::SGT, I::UGT),
        Relation::Ge => (F::OGE, F::UGE, I::SGE, I::UGE),
        // Only floats are compared in these two ways.
        Relation::Always => (F::ORD, F::PredicateTrue, I::EQ, I::EQ),
        Relation::Never => (F::PredicateFalse, F::UNO, I::EQ, I::EQ),
    };
    let ty = compare.ty.element();
    if !ty.is_float() {
        return operands[0].compare(if ty.is_signed() { signed } else { unsigned }, operands[1]);
    }
    let [left, right] = operands.map(|x| match ty {
        Type::Bf16 => rounding::widen(x, ty, Type::F32),
        _ => rounding::flush_if(x, flush),
    });
    left.compare_floats(if compare.if_unordered { unordered } else { ordered }, right)
}
