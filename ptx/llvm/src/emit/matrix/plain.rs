//! Products without WMMA. Each lane sums its own elements, from the rows of A that its quad holds
//! and from the columns of B that it fetches.

use ptx_ir::Type;
use ptx_ir::op::matrix::{Factors, Mma};
use ptx_ir::op::{Float, FloatOp, IntegerOp};

use super::lanes::{fetch, position, within_quad};
use super::{halves, rounded, single, sum_type};
use crate::builder::{Builder, Value};
use crate::emit::{bits, float, integer};
use crate::gpu::Generation;

/// The bits of a register that are part of a `tf32`.
const TF32: i64 = 0xffff_e000;

/// Adds the product to the elements `sum`. `masks`, laid out as A is, keep the parts of B that a
/// sparse A has a factor for.
pub(super) fn multiply<'a>(
    b: &'a Builder<'a>,
    mma: Mma,
    left: &[Value<'a>],
    masks: Option<&[Value<'a>]>,
    right: &[Value<'a>],
    sum: &[Value<'a>],
) -> Vec<Value<'a>> {
    let [rows, steps] = [mma.rows, mma.steps].map(|count| count as usize);
    let trim = |word: Value<'a>| if mma.factors == Factors::Tf32 { word & TF32 } else { word };
    let sums_apart = matches!(
        mma.factors,
        Factors::Integers { saturate: true, .. } | Factors::Integers { bits: 4, .. }
    );
    let start = |&bits: &Value<'a>| match sum_type(mma) {
        _ if sums_apart => b.u32(0),
        Type::F16 => single(bits).bits(),
        _ => bits,
    };
    let mut totals: Vec<_> = sum.iter().map(start).collect();
    let first_column = position(b).1 << 3;
    for (step, quarter) in (0..steps).flat_map(|step| (0..4).map(move |quarter| (step, quarter))) {
        let of_rows = |words: &[Value<'a>]| -> Vec<_> {
            let blocks = words[step * rows..][..rows].iter();
            blocks.map(|&word| within_quad(trim(word), [quarter; 4])).collect()
        };
        let (left, masks) = (of_rows(left), masks.map(of_rows));
        for (block, totals) in totals.chunks_mut(2 * rows).enumerate() {
            let word = trim(right[block * steps + step]);
            let columns = [quarter, 4 + quarter].map(|lane| fetch(word, first_column, lane));
            for (index, total) in totals.iter_mut().enumerate() {
                let (row, right) = (index / 2, columns[index % 2]);
                let right = masks.as_ref().map_or(right, |masks| right & masks[row]);
                *total = accumulate(b, mma, [left[row], right], *total);
            }
        }
    }
    let finish = |(total, &addend): (Value<'a>, &Value<'a>)| match mma.factors {
        Factors::Integers { bits, signed, saturate } if sums_apart => {
            let products =
                if bits == 4 { total.shift_right(8, signed != [false; 2]) } else { total };
            if saturate { products.apply("sadd.sat", &[addend]) } else { products + addend }
        }
        _ => rounded(total, sum_type(mma)),
    };
    totals.into_iter().zip(sum).map(finish).collect()
}

/// Adds the products of the elements of two words. Those of 4-bit integers count 256 times.
fn accumulate<'a>(b: &'a Builder<'a>, mma: Mma, x: [Value<'a>; 2], sum: Value<'a>) -> Value<'a> {
    let fma = |sum: Value<'a>, [left, right]: [Value<'a>; 2]| {
        single(left).apply("fma", &[single(right), single(sum)]).bits()
    };
    match mma.factors {
        // The dot product flushes a subnormal sum. Sparse forms are too rare to gain from it.
        Factors::F16 if b.gpu.generation >= Generation::Rdna2 && mma.sparse.is_none() => {
            let [left, right] = x.map(|word| word.reinterpret(b.ty(Type::F16x2)));
            let arguments = [left, right, single(sum), b.bool(false)];
            b.intrinsic("amdgcn.fdot2", b.ty(Type::F32), &arguments).bits()
        }
        Factors::F16 => [0, 1].map(|n| x.map(|word| halves(word)[n])).into_iter().fold(sum, fma),
        Factors::Bf16 => fma(fma(sum, x.map(|word| word << 16)), x.map(|word| word & 0xffff_0000)),
        Factors::Tf32 => fma(sum, x),
        Factors::F64(rounding) => {
            let (op, ty, rounding) = (FloatOp::Fma, Type::F64, Some(rounding));
            let inputs = [x[0], x[1], sum].map(|bits| bits.reinterpret(b.ty(ty)));
            float::emit(b, Float { op, ty, rounding, ftz: false, clamp: None }, &inputs, false)
                .bits()
        }
        Factors::Integers { bits, signed, .. } => {
            let op = IntegerOp::Dot { count: 4, first_byte: 0, b_signed: signed[1] };
            let ty = if signed[0] { Type::S32 } else { Type::U32 };
            let dot = |sum, [left, right]: [_; 2]| integer::emit(b, op, ty, &[left, right, sum])[0];
            let as_bytes = |shift: i64| x.map(|word| word << shift & 0xf0f0_f0f0);
            if bits == 8 { dot(sum, x) } else { dot(dot(sum, as_bytes(4)), as_bytes(0)) }
        }
        Factors::Bits(op) => bits::logic(op, x[0], x[1]).apply("ctpop", &[]) + sum,
    }
}
