//! `malloc` and `free`: next fit over a bitmap.
//!
//! No thread ever waits for another, so the lanes of a warp can all call at once. A thread looks for
//! a run of clear bits and sets them a word at a time; if another was faster, it clears its own
//! again and looks further on. A block's first granule and count stand in the 8 bytes before it.

use inkwell::AtomicOrdering::{Acquire, Monotonic, Release};
use inkwell::AtomicRMWBinOp::{And, Or};
use ptx_ir::op::Space;
use ptx_ir::system::heap::{BITMAP, GRANULE, MEMORY, ROVER, TOTAL, USED};

use super::routine::{Variable, call, repeat, return_if};
use crate::builder::SyncScope::Agent;
use crate::builder::{Atomicity, Value};
use crate::emit::warp::lane_id;

/// How often a thread that has lost a race skips ahead, away from its rivals.
const SKIP_LIMIT: i64 = 16;

struct Heap<'a> {
    memory: Value<'a>,
    bitmap: Value<'a>,
    total: Value<'a>,
    /// Pointers to the counters.
    used: Value<'a>,
    rover: Value<'a>,
}

impl<'a> Heap<'a> {
    fn at(address: Value<'a>) -> Self {
        let field = |offset| address.pointer(Space::Global).offset(offset);
        Self {
            memory: field(MEMORY).read(64),
            bitmap: field(BITMAP).read(64),
            total: field(TOTAL).read(32),
            used: field(USED),
            rover: field(ROVER),
        }
    }

    /// Visits the words with the bits from `from` up to `to`, until `visit` gives false. That gets a
    /// pointer to the word, the mask of those bits in it, and the number of its lowest bit.
    fn each_word(
        &self,
        from: Value<'a>,
        to: Value<'a>,
        visit: impl FnOnce(Value<'a>, Value<'a>, Value<'a>) -> Value<'a>,
    ) {
        let b = from.builder;
        b.repeat([from], |[from]| {
            let base = from & -32;
            let end = (base + 32).min(to, false);
            let mask = (b.u32(u32::MAX) >> (b.u32(32) - (end - from))) << (from & 31);
            let word = (self.bitmap + (base >> 3).fit(64)).pointer(Space::Global);
            ([end], visit(word, mask, base) & end.below(to))
        });
    }

    fn clear(&self, from: Value<'a>, to: Value<'a>) {
        from.builder.when(from.below(to), || {
            self.each_word(from, to, |word, mask, _| {
                word.modify(And, !mask, Release, Agent);
                from.builder.bool(true)
            });
        });
    }

    /// If a granule from `from` up to `to` is in use, sets `next` to a later one that may be free.
    fn look(&self, from: Value<'a>, to: Value<'a>, next: Variable<'a>) {
        self.each_word(from, to, |word, mask, base| {
            let (b, bits) = (from.builder, word.watch(32));
            let is_free = (bits & mask).equals(0);
            let past = b.u32(32) - (bits & mask).leading_zeros();
            let run = (!(bits.fit(64) >> past.fit(64))).trailing_zeros().fit(32);
            next.set(is_free.select(from, base + past + run));
            is_free
        });
    }

    /// Takes the granules from `from` up to `to`, or none of them.
    fn claim(&self, from: Value<'a>, to: Value<'a>, claimed: Variable<'a>) {
        self.each_word(from, to, |word, mask, base| {
            let before = word.modify(Or, mask, Acquire, Agent);
            claimed.set((before & mask).equals(0));
            from.builder.when(!claimed.get(), || {
                word.modify(And, before | !mask, Release, Agent);
                self.clear(from, base);
            });
            claimed.get()
        });
    }
}

/// It gives null unless `align` is a power of two.
pub(super) fn malloc<'a>(heap: Value<'a>, size: Value<'a>, align: Value<'a>) -> Value<'a> {
    call("malloc", &["noinline"], 64, [heap, size, align], |[heap, size, align]| {
        let (b, heap, granule) = (heap.builder, Heap::at(heap), GRANULE as i64);
        let [first, next, skips] = [(); 3].map(|()| Variable::new(b.u32(0)));
        let (null, claimed) = (b.int(64, 0), Variable::new(b.bool(false)));
        let left = Variable::new(null);
        let (total, is_odd) = (heap.total.fit(64), !align.apply("ctpop", &[]).equals(1));
        let align = align.max(granule, false);
        let count = (size.min(1 << 62, false) + (granule - 1)) / granule + align / granule;
        let has_room = || !total.below(heap.used.watch(32).fit(64) + count);
        return_if(is_odd | !has_room(), || null);

        let (lap, count) = (total + count, count.fit(32));
        let start = heap.rover.fetch_add(count);
        first.set(start.min(heap.total, false));
        left.set(lap);
        repeat(b, || {
            let wraps = heap.total.below(first.get() + count);
            let passed = wraps.select(heap.total - first.get(), 0).fit(64);
            let from = wraps.select(b.u32(0), first.get());
            heap.look(from, from + count, next);
            left.set(left.get() - passed - (next.get() - from).fit(64));
            b.when(next.get().equals(from), || {
                heap.claim(from, from + count, claimed);
                let may_skip = skips.get().below(SKIP_LIMIT);
                let skip = may_skip.select(lane_id(b).fit(64) * count.fit(64), 1);
                let after = (from.fit(64) + skip).min(total, false).fit(32);
                next.set(claimed.get().select(from, after));
                left.set(may_skip.select(lap, left.get() - 1));
                skips.set(skips.get() + 1);
            });
            first.set(next.get());
            !claimed.get() & null.less(left.get()) & has_room()
        });
        return_if(!claimed.get(), || null);

        let first = first.get();
        heap.used.fetch_add(count);
        b.when(!first.equals(start), || heap.rover.publish(first + count, Monotonic, Agent));
        let block = (heap.memory + first.fit(64) * granule + align) & -align;
        let header = first.fit(64) | (count.fit(64) << 32);
        block.pointer(Space::Global).offset(-8).store(header, Atomicity::Plain);
        block
    })
}

/// A pointer that is not in the heap is ignored, as null is.
pub(super) fn free<'a>(heap: Value<'a>, block: Value<'a>) {
    call("free", &["noinline"], 32, [heap, block], |[heap, block]| {
        let (b, heap) = (heap.builder, Heap::at(heap));
        let is_inside = (block - heap.memory - 1).below(heap.total.fit(64) * GRANULE as i64);
        return_if(!is_inside, || b.u32(0));
        let header = block.pointer(Space::Global).offset(-8).read(64);
        let (first, count) = (header.fit(32), (header >> 32).fit(32));
        heap.clear(first, (first + count).min(heap.total, false));
        // Going back keeps blocks together, and so leaves room for large ones.
        heap.rover.compare_and_swap(first + count, first, Monotonic, Agent);
        let is_empty = heap.used.fetch_add(-count).equals(count);
        b.when(is_empty, || heap.rover.publish(b.u32(0), Monotonic, Agent));
        b.u32(0)
    });
}
