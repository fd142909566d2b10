//! `mma.m8n8k4` of `f16`. Quads `n` and `n + 4` compute one product: the first holds the lines 0
//! to 3 of each matrix, and the second the rest. GPUs after Turing have no instruction for it either.

use ptx_ir::Type;
use ptx_ir::op::matrix::QuadPairs;

use super::lanes::fetch;
use super::{pack, single};
use crate::builder::{Builder, Value};
use crate::emit::warp::lane_id;

pub(super) fn multiply<'a>(b: &'a Builder<'a>, op: QuadPairs, x: &[Value<'a>]) -> Vec<Value<'a>> {
    let lane = lane_id(b);
    // One of the four halves that a lane of the quad with this line has in two registers.
    let half = |registers: &[Value<'a>], line: Value<'a>, holder: Value<'a>, index: Value<'a>| {
        let four = fetch(b.vector(registers).bits(), line << 2 & 16 | lane & 12 | holder & 3, 0);
        single((four >> (index << 4 & 48).fit(64)).fit(16))
    };
    let factor = |registers, lane_has_line: bool, line, k| match lane_has_line {
        true => half(registers, line, line, b.u32(k)),
        false => half(registers, line, b.u32(k), line),
    };
    let element = |index: u32| {
        let (row, column) = match op.result {
            Type::F16 => (lane & 3, b.u32(index)),
            _ => (lane & 1 | i64::from(index & 2), lane & 2 | i64::from(index & 5)),
        };
        let row = lane >> 2 & 4 | row;
        let addend = match op.addend {
            Type::F16 => half(&x[4 + index as usize / 4 * 2..][..2], row, row, column),
            _ => single(x[4 + index as usize]),
        };
        let add_product = |sum, k| {
            let right = factor(&x[2..4], !op.row_major[1], column, k);
            factor(&x[..2], op.row_major[0], row, k).apply("fma", &[right, sum])
        };
        // As on NVIDIA's GPUs, only an `f16` sum can be -0.
        match op.result {
            Type::F16 => (0..4).fold(addend, add_product).bits(),
            _ => ((0..4).fold(addend.constant(0.0), add_product) + addend).bits(),
        }
    };
    pack(&(0..8).map(element).collect::<Vec<_>>(), op.result)
}
