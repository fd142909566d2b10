//! `shfl`. A fixed pattern has instructions of its own, which need no address and mostly no wait.
//!
//! Whether the pattern is fixed shows only once registers have become values, so the instruction is
//! first emitted as a placeholder. In every form, a lane that is not active gives zero.

use ptx_ir::op::Shuffle;

use super::warp::{LAST_LANE, ballot, counted_lane};
use crate::builder::Value;

const PLACEHOLDERS: [(Shuffle, &str); 4] = [
    (Shuffle::Up, "zluda.shuffle.up"),
    (Shuffle::Down, "zluda.shuffle.down"),
    (Shuffle::Bfly, "zluda.shuffle.bfly"),
    (Shuffle::Idx, "zluda.shuffle.idx"),
];

/// The lanes in a row, within which DPP works.
const ROW: u32 = 16;
const DPP_FROM_ABOVE: u32 = 0x100;
const DPP_FROM_BELOW: u32 = 0x110;
const DPP_XOR: u32 = 0x160;
const SWIZZLE_FROM_ABOVE: u32 = 0xc000;
const SWIZZLE_FROM_BELOW: u32 = 0xc400;

/// The value fetched, and whether its lane was in range. `control` holds the clamp and, from bit 8,
/// the mask that divides the warp into segments.
pub(super) fn emit<'a>(mode: Shuffle, x: &[Value<'a>]) -> Vec<Value<'a>> {
    let (b, (_, name)) =
        (x[0].builder, PLACEHOLDERS.iter().find(|it| it.0 == mode).expect("it is listed"));
    let (_, outside) = source(mode, counted_lane(b), x[1], x[2]);
    vec![b.placeholder(name, x[0].ty(), &x[..3]), !outside]
}

pub(crate) fn mode_of(callee: &str) -> Option<Shuffle> {
    PLACEHOLDERS.iter().find(|it| it.1 == callee).map(|it| it.0)
}

/// The lane to fetch from, and whether it is out of range.
fn source<'a>(
    mode: Shuffle,
    lane: Value<'a>,
    argument: Value<'a>,
    control: Value<'a>,
) -> (Value<'a>, Value<'a>) {
    let (argument, segment) = (argument & LAST_LANE, control >> 8 & LAST_LANE);
    let bound = lane & segment | control & LAST_LANE & !segment;
    let source = match mode {
        Shuffle::Up => lane - argument,
        Shuffle::Down => lane + argument,
        Shuffle::Bfly => lane ^ argument,
        Shuffle::Idx => lane & segment | argument & !segment,
    };
    (source, if mode == Shuffle::Up { source.less(bound) } else { bound.less(source) })
}

/// What a placeholder stands for.
pub(crate) fn fetch<'a>(
    mode: Shuffle,
    value: Value<'a>,
    argument: Value<'a>,
    control: Value<'a>,
) -> Value<'a> {
    let (b, lane) = (value.builder, counted_lane(value.builder));
    let (source, outside) = source(mode, lane, argument, control);
    let known = |it: Value<'a>| it.int().get_zero_extended_constant().map(|it| it as u32);
    let (Some(argument), Some(control)) = (known(argument), known(control)) else {
        return b.intrinsic(
            "amdgcn.ds.bpermute",
            value.ty(),
            &[outside.select(lane, source) << 2, value],
        );
    };
    let (by, segment) = (argument & 31, control >> 8 & 31);
    let dpp = |pattern: u32| {
        let (all, zero_if_inactive) = (b.u32(0xf), b.bool(true));
        b.u32(0).apply("amdgcn.update.dpp", &[value, b.u32(pattern), all, all, zero_if_inactive])
    };
    let swizzle =
        |pattern: u32| b.intrinsic("amdgcn.ds.swizzle", value.ty(), &[value, b.u32(pattern)]);
    let fetched = match mode {
        Shuffle::Idx if segment == 0 => {
            let is_active = (ballot(b.bool(true)) >> i64::from(by)).fit(1);
            is_active.select(value.apply("amdgcn.readlane", &[b.u32(by)]), 0)
        }
        Shuffle::Idx => swizzle(segment | (by & !segment) << 5),
        _ if by == 0 => value,
        Shuffle::Bfly if by < ROW => dpp(DPP_XOR + by),
        Shuffle::Bfly => swizzle(31 | by << 10),
        Shuffle::Up if by < ROW && segment & ROW != 0 => dpp(DPP_FROM_BELOW + by),
        Shuffle::Down if by < ROW && segment & ROW != 0 => dpp(DPP_FROM_ABOVE + by),
        Shuffle::Up => swizzle(SWIZZLE_FROM_BELOW | by << 5),
        Shuffle::Down => swizzle(SWIZZLE_FROM_ABOVE | by << 5),
    };
    outside.select(value, fetched)
}
