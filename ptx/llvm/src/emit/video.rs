//! The SIMD video instructions, a lane at a time in 32 bits.

use ptx_ir::op::{Video, VideoOp};

use super::{compare, integer};
use crate::builder::Value;

pub(super) fn emit<'a>(video: &Video, x: &[Value<'a>]) -> Value<'a> {
    let lanes = video.sources[0].len();
    let bits = 32 / lanes as i64;
    let mask = (1 << bits) - 1;
    let source = |side: usize, lane: u8| {
        let part = usize::from(video.sources[side][usize::from(lane)]);
        let shifted = x[part / lanes] >> ((part % lanes) as i64 * bits);
        shifted.fit(bits as u32).resize(32, video.signed[side])
    };
    video.written.iter().fold(x[2], |result, &lane| {
        let value = self::lane(video.op, source(0, lane), source(1, lane));
        let value = video.saturate.map_or(value, |signed| integer::saturate(value, bits, signed));
        let shift = i64::from(lane) * bits;
        if video.accumulate {
            result + value
        } else {
            result & !(mask << shift) | (value & mask) << shift
        }
    })
}

/// The exact result, from operands that are wide enough to hold it.
pub(super) fn lane<'a>(op: VideoOp, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    let width = left.width();
    match op {
        VideoOp::Add => left + right,
        VideoOp::Sub => left - right,
        // Halves round away from zero.
        VideoOp::Avrg => (left + right + (!(left + right).less(0)).fit(width)).shift_right(1, true),
        VideoOp::Absdiff => (left - right).abs(),
        VideoOp::Min => left.min(right, true),
        VideoOp::Max => left.max(right, true),
        VideoOp::Set(relation) => compare::integers(relation, left, right, true).fit(width),
    }
}
