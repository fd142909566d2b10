//! Loads and stores of matrices. The first input is the address; a fragment's stride is the second.

use inkwell::values::BasicValue;
use ptx_ir::op::Space;
use ptx_ir::op::matrix::{Fragment, MatrixAccess, Tile};

use super::lanes::{fetch, position, transpose};
use super::wmma::Share;
use crate::builder::{Atomicity, Builder, Value, vector_of};

pub(super) fn load<'a>(
    b: &'a Builder<'a>,
    access: MatrixAccess,
    x: &[Value<'a>],
) -> Vec<Value<'a>> {
    let registers = 0..access.registers().len() as u32;
    registers.map(|register| load_register(b, access, x, register)).collect()
}

pub(super) fn load_register<'a>(
    b: &'a Builder<'a>,
    access: MatrixAccess,
    x: &[Value<'a>],
    register: u32,
) -> Value<'a> {
    let width = access.registers()[0].bits();
    let word = join(b, &pointers(b, access, x, register), width);
    if is_transposed(access) { transpose(word) } else { word }
}

pub(super) fn store<'a>(b: &'a Builder<'a>, access: MatrixAccess, x: &[Value<'a>]) {
    for (register, &word) in (0..).zip(&x[x.len() - access.registers().len()..]) {
        let word = if is_transposed(access) { transpose(word) } else { word };
        let pointers = pointers(b, access, x, register);
        let width = word.width() / pointers.len() as u32;
        for (part, pointer) in (0..).zip(pointers) {
            pointer.store((word >> i64::from(part * width)).fit(width), Atomicity::Plain);
        }
    }
}

/// This lane's share of the two blocks that a load would put in the registers `blocks`.
pub(super) fn load_lines<'a>(
    b: &'a Builder<'a>,
    access: MatrixAccess,
    x: &[Value<'a>],
    blocks: [u32; 2],
    share: Share<'a>,
) -> Vec<Value<'a>> {
    let Share { in_second_block, line, first_word, words } = share;
    let either = |[first, second]: [u32; 2]| in_second_block.select(b.u32(second), b.u32(first));
    let (pointer, alignment) = match access.tile {
        Tile::Listed { .. } => {
            let lowest = 8 * blocks[0].min(blocks[1]);
            let holder = either(blocks.map(|block| 8 * block - lowest)) | line;
            (listed(access, x, holder, lowest, first_word), 4 * words)
        }
        Tile::Strided(fragment) => {
            let origins = blocks.map(|block| fragment.origin(block));
            let line = line + either(origins.map(|origin| origin.0));
            let start =
                first_word * i64::from(fragment.run) + either(origins.map(|origin| origin.1));
            let pointer = |skipped| strided(access, fragment, x, [line, start], [0, skipped]);
            if !fragment.lines_are_strided {
                let elements: Vec<_> = (0..words * fragment.run).map(pointer).collect();
                return elements.chunks(fragment.run as usize).map(|at| join(b, at, 32)).collect();
            }
            // PTX aligns each line to the size of a lane's part of the fragment.
            (pointer(0), 4 * words.min(access.registers().len() as u32))
        }
    };
    let loaded = pointer.load(vector_of(b.int_type(32), words), Atomicity::Plain);
    let load = loaded.raw.as_instruction_value().expect("a load is never folded");
    load.set_alignment(alignment).expect("it is a power of two");
    (0..words).map(|word| loaded.element(word)).collect()
}

fn is_transposed(access: MatrixAccess) -> bool {
    matches!(access.tile, Tile::Listed { transposed: true, .. })
}

/// A register of `width` bits, loaded in equal parts.
fn join<'a>(b: &'a Builder<'a>, pointers: &[Value<'a>], width: u32) -> Value<'a> {
    let ty = b.int_type(width / pointers.len() as u32);
    let parts: Vec<_> = pointers.iter().map(|pointer| pointer.load(ty, Atomicity::Plain)).collect();
    if let [whole] = parts[..] { whole } else { b.vector(&parts).bits() }
}

/// Where this lane's register is: at one place, or each of its elements at its own.
fn pointers<'a>(
    b: &'a Builder<'a>,
    access: MatrixAccess,
    x: &[Value<'a>],
    register: u32,
) -> Vec<Value<'a>> {
    let (line, quarter) = position(b);
    let Tile::Strided(fragment) = access.tile else {
        return vec![listed(access, x, line, 8 * register, quarter)];
    };
    let (own, origin) = ([line, quarter * i64::from(fragment.run)], fragment.origin(register));
    let parts = if fragment.lines_are_strided { 1 } else { fragment.packed() };
    (0..parts).map(|part| strided(access, fragment, x, own, [origin.0, origin.1 + part])).collect()
}

/// A word of the line whose address lane `holder + distance` has. A generic address is in shared
/// memory too, and its low half is the place there.
fn listed<'a>(
    access: MatrixAccess,
    x: &[Value<'a>],
    holder: Value<'a>,
    distance: u32,
    word: Value<'a>,
) -> Value<'a> {
    (fetch(x[0].fit(32), holder, distance) + (word << 2))
        .pointer(Space::Shared)
        .offset(access.offset)
}

/// The element whose line and place in it are `own + common`. What all lanes have in common is
/// added last, so that it can be an instruction's offset.
fn strided<'a>(
    access: MatrixAccess,
    fragment: Fragment,
    x: &[Value<'a>],
    own: [Value<'a>; 2],
    common: [u32; 2],
) -> Value<'a> {
    let (b, width) = (x[0].builder, if access.space == Space::Shared { 32 } else { 64 });
    let bytes = |elements: Value<'a>| match i64::from(fragment.bits) {
        bits @ 8.. => elements.fit(width) * (bits / 8),
        bits => elements.fit(width) / (8 / bits),
    };
    let distance = |[line, place]: [Value<'a>; 2]| {
        let (major, minor) = if fragment.lines_are_strided { (line, place) } else { (place, line) };
        major.fit(width) * bytes(x[1]) + bytes(minor)
    };
    let first = (x[0].fit(width) + distance(own)).pointer(access.space).offset(access.offset);
    first.advanced(distance(common.map(|count| b.u32(count))))
}

impl<'a> Value<'a> {
    /// This pointer, a number of bytes further on.
    fn advanced(self, bytes: Self) -> Self {
        let Builder { llvm, context, .. } = self.builder;
        let pointer = self.raw.into_pointer_value();
        // SAFETY: one integer index over bytes is valid for any pointer.
        let moved = unsafe { llvm.build_gep(context.i8_type(), pointer, &[bytes.int()], "") };
        self.builder.value(crate::builder::built(moved))
    }
}
