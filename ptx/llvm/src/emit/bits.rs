//! Logic, shifts and bit fields.

use ptx_ir::Type;
use ptx_ir::op::{BitOp, Logic};

use crate::builder::{Builder, Value};

pub(super) fn emit<'a>(b: &'a Builder<'a>, op: BitOp, ty: Type, x: &[Value<'a>]) -> Value<'a> {
    let (signed, width) = (ty.is_signed(), i64::from(ty.bits()));
    let limit = |amount: Value<'a>, clamp| if clamp { amount.min(32, false) } else { amount & 31 };
    match op {
        BitOp::Logic(op) => logic(op, x[0], x[1]),
        BitOp::Not => !x[0],
        BitOp::Cnot => x[0].equals(0).fit(ty.bits()),
        BitOp::Lop3(table) => truth_table(table, x, x[0].constant(0)),
        BitOp::Shl => shift_left(x[0], x[1]),
        BitOp::Shr => shift_right(x[0], x[1], signed),
        BitOp::Shf { left, clamp } => {
            let shifted = x[1].apply(if left { "fshl" } else { "fshr" }, &[x[0], x[2]]);
            let whole_word = if left { x[0] } else { x[1] };
            if clamp { x[2].below(32).select(shifted, whole_word) } else { shifted }
        }
        BitOp::Popc => x[0].apply("ctpop", &[]).fit(32),
        BitOp::Clz => x[0].leading_zeros().fit(32),
        BitOp::Bfind { shift_amount } => {
            let value = if signed { x[0] ^ x[0].shift_right(width - 1, true) } else { x[0] };
            let zeros = value.leading_zeros().fit(32);
            let found = if shift_amount { zeros } else { zeros.constant(width - 1) - zeros };
            (!value.equals(0)).select(found, -1)
        }
        BitOp::Fns => find_nth_set(x[0], x[1], x[2]),
        BitOp::Brev => x[0].apply("bitreverse", &[]),
        BitOp::Bfe => {
            let (position, length) = (field_number(x[1], width), field_number(x[2], width));
            extend(shift_right(x[0], position, signed), length, signed)
        }
        BitOp::Bfi => {
            let position = field_number(x[2], width);
            let mask = shift_left(low_ones(x[0], field_number(x[3], width)), position);
            shift_left(x[0], position) & mask | x[1] & !mask
        }
        BitOp::Bmsk { clamp } => shift_left(low_ones(x[0], limit(x[1], clamp)), limit(x[0], clamp)),
        BitOp::Szext { clamp } => extend(x[0], limit(x[1], clamp), signed),
        BitOp::Prmt(None) => permute(b, x[0], x[1], x[2]),
        BitOp::Prmt(Some(selectors)) => {
            let table = selectors.iter().rev().fold(0, |table, &row| table << 16 | u64::from(row));
            let selector = b.int(64, table) >> ((x[2] & 3) << 4).fit(64);
            permute(b, x[0], x[1], selector.fit(32) & 0x7777)
        }
    }
}

pub(super) fn logic<'a>(op: Logic, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    match op {
        Logic::And => left & right,
        Logic::Or => left | right,
        Logic::Xor => left ^ right,
    }
}

/// A field's position or length. NVIDIA's GPUs keep to its low byte only in values of 32 bits.
fn field_number(number: Value<'_>, width: i64) -> Value<'_> {
    if width == 32 { number & 0xff } else { number }
}

/// Shifts by any 32-bit amount: bits that leave the value are gone.
fn shift_left<'a>(value: Value<'a>, amount: Value<'a>) -> Value<'a> {
    amount.below(i64::from(value.width())).select(value << amount.fit(value.width()), 0)
}

fn shift_right<'a>(value: Value<'a>, amount: Value<'a>, signed: bool) -> Value<'a> {
    let width = value.width();
    if signed {
        return value.shift_right(amount.min(i64::from(width) - 1, false).fit(width), true);
    }
    amount.below(i64::from(width)).select(value >> amount.fit(width), 0)
}

/// A value like `like` whose lowest `count` bits are set.
fn low_ones<'a>(like: Value<'a>, count: Value<'a>) -> Value<'a> {
    !shift_left(like.constant(-1), count)
}

/// Keeps the lowest `length` bits, and extends them to the whole value. No bits give zero.
fn extend<'a>(value: Value<'a>, length: Value<'a>, signed: bool) -> Value<'a> {
    if !signed {
        return value & low_ones(value, length);
    }
    let width = i64::from(value.width());
    let unused = length.constant(width) - length.min(width, false);
    shift_right(shift_left(value, unused), unused, true)
}

/// The function of `inputs` whose truth table is `table`, the first input being the highest bit
/// of the row's number. LLVM removes the constant terms.
fn truth_table<'a>(table: u8, inputs: &[Value<'a>], zero: Value<'a>) -> Value<'a> {
    let Some((&first, rest)) = inputs.split_first() else {
        return if table & 1 == 1 { !zero } else { zero };
    };
    let rows = 1 << rest.len();
    let (if_clear, if_set) = (table & ((1 << rows) - 1), table >> rows);
    truth_table(if_clear, rest, zero) ^ first & truth_table(if_clear ^ if_set, rest, zero)
}

/// `fns`: counts upwards from bit `base`, or downwards for a negative `offset`.
fn find_nth_set<'a>(mask: Value<'a>, base: Value<'a>, offset: Value<'a>) -> Value<'a> {
    let downwards = offset.less(0);
    let mirror = downwards.select(base.constant(31), 0);
    let mask = downwards.select(mask.apply("bitreverse", &[]), mask);
    let start = base ^ mirror;
    let candidates = mask & shift_left(offset.equals(0).select(mask.constant(1), -1), start);
    let rank = offset.abs().max(1, false);
    // The highest position below which there are fewer than `rank` candidates.
    let position = [16, 8, 4, 2, 1].into_iter().fold(base.constant(0), |position, step| {
        let count = (candidates & low_ones(mask, position + step)).apply("ctpop", &[]);
        count.below(rank).select(position + step, position)
    });
    (!candidates.apply("ctpop", &[]).below(rank)).select(position ^ mirror, -1)
}

/// `prmt`: each of the selector's four nibbles picks a byte, or with its top bit that byte's sign.
fn permute<'a>(
    b: &'a Builder<'a>,
    low: Value<'a>,
    high: Value<'a>,
    selector: Value<'a>,
) -> Value<'a> {
    let nibble = |index: i64| (selector & (0xf << (4 * index))) << (4 * index);
    let spread = nibble(0) | nibble(1) | nibble(2) | nibble(3);
    let picked = b.intrinsic("amdgcn.perm", low.ty(), &[high, low, spread & 0x0707_0707]);
    let fill = |bytes: Value<'a>, bit: i64| (bytes >> bit & 0x0101_0101) * 0xff;
    let wants_sign = fill(spread, 3);
    picked & !wants_sign | fill(picked, 7) & wants_sign
}
