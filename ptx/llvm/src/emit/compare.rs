//! `setp` and `set`.

use inkwell::FloatPredicate;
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
    let ty = compare.ty.element();
    if !ty.is_float() {
        return integers(compare.relation, operands[0], operands[1], ty.is_signed());
    }
    let (ordered, unordered) = match compare.relation {
        Relation::Eq => (FloatPredicate::OEQ, FloatPredicate::UEQ),
        Relation::Ne => (FloatPredicate::ONE, FloatPredicate::UNE),
        Relation::Lt => (FloatPredicate::OLT, FloatPredicate::ULT),
        Relation::Le => (FloatPredicate::OLE, FloatPredicate::ULE),
        Relation::Gt => (FloatPredicate::OGT, FloatPredicate::UGT),
        Relation::Ge => (FloatPredicate::OGE, FloatPredicate::UGE),
        Relation::Always => (FloatPredicate::ORD, FloatPredicate::PredicateTrue),
        Relation::Never => (FloatPredicate::PredicateFalse, FloatPredicate::UNO),
    };
    let [left, right] = operands.map(|x| match ty {
        Type::Bf16 => rounding::widen(x, ty, Type::F32),
        _ => rounding::flush_if(x, flush),
    });
    left.compare_floats(if compare.if_unordered { unordered } else { ordered }, right)
}

pub(super) fn integers<'a>(
    relation: Relation,
    left: Value<'a>,
    right: Value<'a>,
    signed: bool,
) -> Value<'a> {
    let less = |left: Value<'a>, right| if signed { left.less(right) } else { left.below(right) };
    match relation {
        Relation::Eq => left.equals(right),
        Relation::Ne => !left.equals(right),
        Relation::Lt => less(left, right),
        Relation::Le => !less(right, left),
        Relation::Gt => less(right, left),
        Relation::Ge => !less(left, right),
        Relation::Always => left.builder.bool(true),
        Relation::Never => left.builder.bool(false),
    }
}
