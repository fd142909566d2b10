//! The video instructions on one value, in 64 bits.
//!
//! Since sm_70 NVIDIA's assembler makes these of other instructions, and the results are not always
//! those that PTX's manual gives. Programs get the assembler's, so we give them too.

use ptx_ir::op::{Part, ScalarVideo, ScalarVideoOp, Secondary, VideoOp};

use super::{integer, video};
use crate::builder::Value;

fn read(word: Value<'_>, Part { bits, index, signed }: Part) -> Value<'_> {
    (word >> i64::from(bits * index)).fit(bits).resize(64, signed)
}

/// The low `bits` of a value, as a signed number.
fn truncated(value: Value<'_>, bits: u32) -> Value<'_> {
    value.fit(bits).resize(64, true)
}

pub(super) fn emit<'a>(video: ScalarVideo, x: &[Value<'a>]) -> Value<'a> {
    let ScalarVideo { op, sources, result, saturate, secondary } = video;
    let (a, b) = (read(x[0], sources[0]), read(x[1], sources[1]));
    let value = match op {
        ScalarVideoOp::Lane(op) => {
            let value = video::lane(op, a, b);
            let value = if saturate { saturate_lane(value, result) } else { value };
            if matches!(op, VideoOp::Add | VideoOp::Sub) { truncated(value, 32) } else { value }
        }
        ScalarVideoOp::Shift { left, clamp } => {
            let amount = if clamp { b.min(32, false) } else { b & 31 };
            let value = if left { a << amount } else { a.shift_right(amount, true) };
            // The range is that of a word, even where only a part is written.
            let saturated = || integer::saturate(truncated(value, 34), 32, result.signed);
            if saturate { truncated(saturated(), 32) } else { value }
        }
        ScalarVideoOp::Mad { negated_product, negated_addend, plus_one, shift } => {
            let signed = sources.iter().any(|it| it.signed) || negated_product || negated_addend;
            // All three words count as signed, whatever their types.
            let (product, c) = (truncated(a, 32) * truncated(b, 32), truncated(x[2], 32));
            let product = if negated_product { -product } else { product };
            let sum = product + if negated_addend { -c } else { c + i64::from(plus_one) };
            let value = sum.shift_right(i64::from(shift), signed);
            if saturate { integer::saturate(value, 32, signed) } else { value }
        }
    };
    let c = x[2].resize(64, result.signed);
    let (shift, mask) = (i64::from(result.bits * result.index), (1 << result.bits) - 1);
    let joined = match secondary {
        Some(Secondary::Add) => value + c,
        Some(Secondary::Min) => value.min(c, result.signed),
        Some(Secondary::Max) => value.max(c, result.signed),
        // The upper half takes the upper half of the value.
        None if result.bits == 16 => value & mask << shift | c & !(mask << shift),
        None => (value & mask) << shift | c & !(mask << shift),
    };
    joined.fit(32)
}

/// In a part, a negative value becomes the largest. An unsigned word has no upper bound.
fn saturate_lane(value: Value<'_>, Part { bits, signed, .. }: Part) -> Value<'_> {
    match (bits, signed) {
        (32, true) => integer::saturate(value, 32, true),
        (32, false) => value.max(0, true),
        _ => value.min((1 << (bits - u32::from(signed))) - 1, false),
    }
}
