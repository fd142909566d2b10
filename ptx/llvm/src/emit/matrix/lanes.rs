//! Moving words between lanes. DPP reaches within 16 lanes as part of a move; anything further
//! goes through the crossbar of the LDS.

use crate::builder::{Builder, Value};
use crate::emit::warp::lane_id;

/// DPP's `row_xmask`, to which the mask is added.
const ROW_XMASK: u32 = 0x160;
const ALL: u32 = 0b1111;

/// This lane's line of a block, and its quarter of that line.
pub(super) fn position<'a>(b: &'a Builder<'a>) -> (Value<'a>, Value<'a>) {
    let lane = lane_id(b);
    (lane >> 2, lane & 3)
}

pub(super) fn lane_bit<'a>(b: &'a Builder<'a>, bit: i64) -> Value<'a> {
    !(lane_id(b) & 1 << bit).equals(0)
}

/// Applies an exchange of words to a value of one word or two.
fn each_word<'a>(value: Value<'a>, exchange: impl Fn(Value<'a>) -> Value<'a>) -> Value<'a> {
    if value.width() == 32 {
        return exchange(value);
    }
    value.builder.vector(&[value, value >> 32].map(|half| exchange(half.fit(32)))).bits()
}

/// `value` as lane `first + distance` has it. The distance costs no instruction.
pub(super) fn fetch<'a>(value: Value<'a>, first: Value<'a>, distance: u32) -> Value<'a> {
    let address = (first << 2) + i64::from(4 * distance);
    each_word(value, |word| {
        word.builder.intrinsic("amdgcn.ds.bpermute", word.ty(), &[address, word])
    })
}

/// Lanes outside `quads`, a mask over each four quads, keep `old`.
fn dpp<'a>(old: Value<'a>, word: Value<'a>, control: u32, quads: u32) -> Value<'a> {
    let b = word.builder;
    let rest = [word, b.u32(control), b.u32(ALL), b.u32(quads), b.bool(quads == ALL)];
    old.apply("amdgcn.update.dpp", &rest)
}

/// Lane `t` of each quad gets the value of that quad's lane `sources[t]`.
pub(super) fn within_quad<'a>(value: Value<'a>, sources: [u32; 4]) -> Value<'a> {
    let control = sources.iter().rfold(0, |control, source| control << 2 | source);
    each_word(value, |word| dpp(word.constant(0), word, control, ALL))
}

/// Transposes two registers with bit 0, 2 or 3 of the lane's number: afterwards, the register that
/// a word is in tells what that bit was, and that bit tells which register the word was in.
pub(super) fn swap([first, second]: [Value<'_>; 2], bit: i64) -> [Value<'_>; 2] {
    let upper_quads = match bit {
        0 => {
            let (odd, neighbour) = (lane_bit(first.builder, 0), |x| within_quad(x, [1, 0, 3, 2]));
            return [odd.select(neighbour(second), first), odd.select(second, neighbour(first))];
        }
        2 => 0b1010,
        _ => 0b1100,
    };
    let control = ROW_XMASK + (1 << bit);
    [dpp(first, second, control, upper_quads), dpp(second, first, control, ALL - upper_quads)]
}

/// Transposes a block of 16-bit elements.
pub(super) fn transpose(word: Value<'_>) -> Value<'_> {
    let b = word.builder;
    let (line, quarter) = position(b);
    let [low, high] = [0, 4].map(|distance| fetch(word, quarter << 3 | line >> 1, distance));
    let bytes = lane_bit(b, 2).select(b.u32(0x0706_0302), 0x0504_0100);
    b.intrinsic("amdgcn.perm", word.ty(), &[high, low, bytes])
}
