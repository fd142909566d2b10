//! The special registers.

use ptx_ir::Launch;
use ptx_ir::op::{Space, Special};

use super::warp::lane_id;
use crate::builder::{Atomicity, Builder, Value};
use crate::gpu::{MAX_BLOCK_THREADS, WAVE_SIZE};

/// Offsets among the hidden arguments of code object version 5.
const HIDDEN_BLOCK_COUNTS: i64 = 0;
const HIDDEN_GROUP_SIZES: i64 = 12;
/// The offset of `group_segment_size` in a dispatch packet.
const PACKET_SHARED_BYTES: i64 = 28;

/// The steady counter runs at 100 MHz. A wave's own cycle counter has only 20 bits, so `%clock`
/// is the steady one too, scaled to a nominal 2 GHz.
const NANOSECONDS_PER_TICK: i64 = 10;
const CYCLES_PER_TICK: i64 = 20;

/// The part of a split grid that one launch runs.
#[derive(Clone, Copy)]
pub(super) struct GridPiece<'a> {
    /// The `%ctaid.x` of its first block.
    pub first: Value<'a>,
    /// The `%nctaid.x` of the whole grid.
    pub total: Value<'a>,
}

/// The register's value, as an integer of whatever width holds it.
pub(super) fn read<'a>(
    b: &'a Builder<'a>,
    special: Special,
    piece: Option<GridPiece<'a>>,
) -> Value<'a> {
    let word = |name: &str| b.intrinsic(name, b.int_type(32), &[]);
    let block_id = |axis: u8| id(b, "workgroup", axis).at_most(most_blocks(b, axis) - 1);
    let field = |base: &str, offset: i64, bits: u32| {
        let pointer = b.intrinsic(base, b.pointer_type(Space::Const), &[]).offset(offset);
        let value = pointer.load(b.int_type(bits), Atomicity::Plain);
        value.with_metadata("invariant.load", &[])
    };
    let hidden = |offset, bits| field("amdgcn.implicitarg.ptr", offset, bits);
    let block_size = |axis: u8| match b.launch.block {
        Some(block) => b.u32(block[usize::from(axis)].into()),
        None => hidden(HIDDEN_GROUP_SIZES + 2 * i64::from(axis), 16)
            .at_most(MAX_BLOCK_THREADS as u32)
            .fit(32),
    };
    let shared_bytes = || field("amdgcn.dispatch.ptr", PACKET_SHARED_BYTES, 32);
    let time = |per_tick: i64, high: bool| {
        let ticks = b.intrinsic("readsteadycounter", b.int_type(64), &[]);
        (ticks * per_tick) >> if high { 32 } else { 0 }
    };
    match (special, piece) {
        (Special::Tid(axis), _) => thread_id(b, axis),
        (Special::Ntid(axis), _) => block_size(axis),
        (Special::Ctaid(0), Some(piece)) => block_id(0) + piece.first,
        (Special::Ctaid(axis), _) => block_id(axis),
        (Special::Nctaid(0), Some(piece)) => piece.total,
        (Special::Nctaid(axis), _) => {
            hidden(HIDDEN_BLOCK_COUNTS + 4 * i64::from(axis), 32).at_most(most_blocks(b, axis))
        }
        (Special::Laneid, _) => lane_id(b),
        (Special::Warpid, _) => {
            let row = thread_id(b, 2) * block_size(1) + thread_id(b, 1);
            (row * block_size(0) + thread_id(b, 0)) / i64::from(WAVE_SIZE)
        }
        (Special::Gridid, _) => b.intrinsic("amdgcn.dispatch.id", b.int_type(64), &[]) + 1,
        (Special::Lanemask { below, own, above }, _) => {
            let bit = b.u32(1) << lane_id(b);
            let parts = [(below, bit - 1), (own, bit), (above, !(bit | (bit - 1)))];
            parts.into_iter().filter(|part| part.0).fold(b.u32(0), |mask, part| mask | part.1)
        }
        (Special::Clock { high }, _) => time(CYCLES_PER_TICK, high),
        (Special::Globaltimer { high }, _) => time(NANOSECONDS_PER_TICK, high),
        (Special::DynamicSmemSize, _) => shared_bytes() - word("amdgcn.groupstaticsize"),
        (Special::TotalSmemSize, _) => shared_bytes(),
    }
}

fn id<'a>(b: &'a Builder<'a>, kind: &str, axis: u8) -> Value<'a> {
    b.intrinsic(&format!("amdgcn.{kind}.id.{}", char::from(b'x' + axis)), b.int_type(32), &[])
}

fn most_blocks(b: &Builder<'_>, axis: u8) -> u32 {
    match (axis, b.launch.block) {
        (0, Some([width, ..])) if b.launch.is_narrow => Launch::NARROW / u32::from(width),
        (0, _) => i32::MAX as u32,
        _ => u16::MAX.into(),
    }
}

/// Whether no wave has threads of two rows of its block.
pub(super) fn has_whole_rows(b: &Builder<'_>) -> bool {
    b.launch.block.is_some_and(|[x, y, z]| u32::from(x) % WAVE_SIZE == 0 || [y, z] == [1, 1])
}

pub(super) fn thread_id<'a>(b: &'a Builder<'a>, axis: u8) -> Value<'a> {
    let size = b.launch.block.map_or(MAX_BLOCK_THREADS as u32, |it| it[usize::from(axis)].into());
    if size == 1 {
        return b.u32(0);
    }
    let own = id(b, "workitem", axis).at_most(size - 1);
    if axis > 0 && has_whole_rows(b) {
        own.apply("amdgcn.readfirstlane", &[]).at_most(size - 1)
    } else {
        own
    }
}
