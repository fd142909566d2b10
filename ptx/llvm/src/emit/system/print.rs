//! The device's half of `printf`: it writes a record, and the host formats that.

use inkwell::AtomicOrdering::{Acquire, Monotonic, Release};
use inkwell::module::Linkage;
use ptx_ir::op::Space;
use ptx_ir::system::fifo;
use ptx_ir::system::format::{ARGUMENT_LIMIT, LONG_IS_WIDE, Letter};

use super::routine::{Variable, call, repeat, return_if};
use crate::builder::{Atomicity, Builder, SyncScope, Value};

/// The address of room for a record of `size` bytes, or zero.
fn reserve<'a>(fifo: Value<'a>, size: Value<'a>) -> Value<'a> {
    call("reserve", &["cold"], 64, [fifo, size], |[fifo, size]| {
        let (b, fifo) = (fifo.builder, fifo.pointer(Space::Global));
        let (ring, capacity) = (fifo.offset(fifo::RING).read(64), fifo.offset(fifo::CAPACITY));
        let (header, capacity, none) =
            (ring.pointer(Space::Global), capacity.read(64), b.int(64, 0));
        return_if(ring.equals(0), || none);

        let end = fifo.offset(fifo::CLAIMED).fetch_add(size) + size;
        let tail = header.offset(fifo::TAIL);
        let tail = tail.load(b.int_type(64), Atomicity::Atomic(Acquire, SyncScope::System));
        let is_huge = b.int(64, fifo::RECORD_LIMIT).below(size);
        return_if((tail + capacity).below(end) | is_huge, || {
            fifo.offset(fifo::CLAIMED).fetch_add(-size);
            header.offset(fifo::LOST).publish(b.int(64, 1), Monotonic, SyncScope::System);
            none
        });
        ring + fifo::RECORDS + (fifo.offset(fifo::HEAD).fetch_add(size) & (capacity - 1))
    })
}

fn commit<'a>(record: Value<'a>, size: Value<'a>, kind: u64) {
    record.pointer(Space::Global).publish(size + kind as i64, Release, SyncScope::System);
}

/// Prints `words`: the address of a literal format, and its arguments.
pub(super) fn literal<'a>(b: &'a Builder<'a>, fifo: Value<'a>, words: &[Value<'a>]) {
    let size = b.int(64, fifo::HEADER + 8 * words.len() as u64);
    let record = reserve(fifo, size);
    b.when(!record.equals(0), || {
        for (offset, &word) in (fifo::HEADER as i64..).step_by(8).zip(words) {
            record.pointer(Space::Global).offset(offset).store(word, Atomicity::Plain);
        }
        commit(record, size, fifo::LITERAL);
    });
}

/// The address of constant bytes in the code object.
fn constant<'a>(b: &'a Builder<'a>, name: &str, bytes: &[u8]) -> Value<'a> {
    let bytes = b.context.const_string(bytes, true);
    let global = b.module.add_global(bytes.get_type(), Some(b.address_space(Space::Const)), name);
    global.set_linkage(Linkage::Private);
    global.set_constant(true);
    global.set_alignment(8);
    global.set_initializer(&bytes);
    b.value(global).address()
}

/// `vprintf` of any format. It reads the format as `format::pieces` does, twice: to measure the
/// record, and to write it.
pub(super) fn copied<'a>(fifo: Value<'a>, format: Value<'a>, arguments: Value<'a>) -> Value<'a> {
    let attributes = ["cold", "noinline"];
    call("vprintf", &attributes, 32, [fifo, format, arguments], |[fifo, format, arguments]| {
        let b = fifo.builder;
        let [record, size, text_size] = [(); 3].map(|()| Variable::new(b.int(64, 0)));
        let walk = Walk::new(b, format, arguments);
        return_if(format.equals(0), || b.u32(u32::MAX));
        repeat(b, || {
            let is_first = record.get().equals(0);
            walk.run(record.get(), size.get(), text_size.get());
            b.when(!is_first, || commit(record.get(), size.get(), fifo::COPIED));
            b.when(is_first, || {
                text_size.set(walk.read.get());
                let unpadded = walk.written.get() + walk.read.get();
                size.set((unpadded + (fifo::HEADER as i64 - 1)) & -(fifo::HEADER as i64));
                record.set(reserve(fifo, size.get()));
            });
            is_first & !record.get().equals(0)
        });
        walk.count.get()
    })
}

/// One pass over a format and its arguments.
struct Walk<'a> {
    format: Value<'a>,
    arguments: Value<'a>,
    /// The bytes of the format that have been read.
    read: Variable<'a>,
    /// The bytes of the arguments that have been read.
    taken: Variable<'a>,
    /// Where in the record the next argument goes.
    written: Variable<'a>,
    count: Variable<'a>,
    in_conversion: Variable<'a>,
    /// An integer is wide from 2 on.
    longs: Variable<'a>,
}

impl<'a> Walk<'a> {
    fn new(b: &'a Builder<'a>, format: Value<'a>, arguments: Value<'a>) -> Self {
        let [read, taken, written] = [(); 3].map(|()| Variable::new(b.int(64, 0)));
        let [count, longs] = [(); 2].map(|()| Variable::new(b.u32(0)));
        let in_conversion = Variable::new(b.bool(false));
        Self { format, arguments, read, taken, written, count, in_conversion, longs }
    }

    /// Another thread may lengthen a string between the passes, so nothing goes past `size`.
    fn run(&self, record: Value<'a>, size: Value<'a>, text_size: Value<'a>) {
        let b = record.builder;
        let letters: Vec<_> = (0..=u8::MAX).map(|byte| Letter::of(byte) as u8).collect();
        let letters = constant(b, "system.letters", &letters);
        let copy = |from: Value<'a>, to: Value<'a>| {
            let byte = from.pointer(Space::Generic).read(8);
            let place = (record + to).pointer(Space::Global);
            b.when(to.below(size), || place.store(byte, Atomicity::Plain));
            byte
        };
        self.read.set(b.int(64, 0));
        self.taken.set(b.int(64, 0));
        self.written.set(text_size + fifo::HEADER as i64);
        self.count.set(b.u32(0));
        repeat(b, || {
            let (read, inside) = (self.read.get(), self.in_conversion.get());
            let byte = copy(self.format + read, read + fifo::HEADER as i64);
            let letter = (letters + byte.fit(64)).pointer(Space::Const).read(8);
            let is = |wanted: Letter| inside & letter.equals(wanted as i64);
            let is_wide = is(Letter::Integer) & !self.longs.get().below(2)
                | is(Letter::Float)
                | is(Letter::Pointer)
                | is(Letter::String);
            let takes = is_wide | is(Letter::Integer) | is(Letter::Character) | is(Letter::Star);
            let may_take =
                self.count.get().below(ARGUMENT_LIMIT as i64) & !self.arguments.equals(0);
            b.when(takes & may_take, || self.argument(is_wide, is(Letter::String), copy));

            let longs =
                self.longs.get() + is(Letter::Long).fit(32) + (is(Letter::Wide).fit(32) << 1);
            self.longs.set(inside.select(longs, i64::from(LONG_IS_WIDE)));
            let goes_on =
                is(Letter::Filler) | is(Letter::Star) | is(Letter::Long) | is(Letter::Wide);
            self.in_conversion.set(inside.select(goes_on, byte.equals(i64::from(b'%'))));
            self.read.set(read + 1);
            !byte.equals(0)
        });
    }

    fn argument(
        &self,
        is_wide: Value<'a>,
        is_string: Value<'a>,
        copy: impl Fn(Value<'a>, Value<'a>) -> Value<'a>,
    ) {
        let b = is_wide.builder;
        let size = is_wide.select(b.int(64, 8), 4);
        let offset = (self.taken.get() + size - 1) & -size;
        self.taken.set(offset + size);
        self.count.set(self.count.get() + 1);

        let (place, null) = (self.arguments + offset, constant(b, "system.null", b"(null)\0"));
        // For a number, any eight bytes that can be read will do.
        let string = is_string.select(place, null).pointer(Space::Generic).read(64);
        let source = is_string.select(string.equals(0).select(null, string), place);
        let start = self.written.get();
        let [length] = b.repeat([b.int(64, 0)], |[index]| {
            let (byte, next) = (copy(source + index, start + index), index + 1);
            let is_within_limit = next.below(fifo::RECORD_LIMIT as i64);
            ([next], is_string.select(!byte.equals(0) & is_within_limit, next.below(size)))
        });
        self.written.set(start + length);
    }
}
