//! `mma.sp`, as a dense product.
//!
//! A row of A is cut into chunks of four *units*, of which two are stored. A unit is 16 bits of
//! floats or 8 bits of integers. Four bits of metadata give the places of a chunk's stored units.

use ptx_ir::op::matrix::{Factors, Mma};

use super::lanes::{lane_bit, position, within_quad};
use crate::builder::{Value, built};

/// A with its zeros. For floats also the masks of what was stored, as a zero times infinity is NaN.
pub(super) fn expand<'a>(
    mma: Mma,
    stored: &[Value<'a>],
    metadata: Value<'a>,
    selector: u32,
) -> (Vec<Value<'a>>, Option<Vec<Value<'a>>>) {
    let b = metadata.builder;
    let (quarter, odd) = (position(b).1, lane_bit(b, 0).fit(32));
    let is_float = mma.factors.bits() >= 16;
    let (mut dense, mut masks) = (Vec::new(), Vec::new());
    for (step, block) in (0..mma.steps).flat_map(|step| [(step, 0), (step, 1)]) {
        // Each stored word becomes two, so each stored step becomes two.
        let (stored_step, half) = (step / 2, step % 2);
        let word = stored[(2 * stored_step + block) as usize];
        let word = within_quad(word, [0, 0, 1, 1].map(|lane| 2 * half + lane));
        let holder = selector * mma.steps / 2 + stored_step;
        let places = |holder, shift: Value<'a>| {
            let chunk = within_quad(metadata, [holder; 4]) >> shift;
            [chunk & 3, chunk >> 2 & 3]
        };
        if is_float {
            let places = places(holder, (quarter >> 1 << 2) + i64::from(16 * block + 8 * half));
            let place = |unit: Value<'a>, place: Value<'a>| {
                (place >> 1).equals(odd).select(unit << ((place & 1) << 4), 0)
            };
            dense.push(place(word & 0xffff, places[0]) | place(word >> 16, places[1]));
            masks.push(place(b.u32(0xffff), places[0]) | place(b.u32(0xffff), places[1]));
        } else {
            let places = places(2 * holder + block, (quarter << 2) + i64::from(16 * half));
            let pair = word >> (odd << 4);
            dense.push((pair & 0xff) << (places[0] << 3) | (pair >> 8 & 0xff) << (places[1] << 3));
        }
    }
    (dense, is_float.then_some(masks))
}

/// `usual`, or what `otherwise` gives if B has an infinity or a NaN anywhere.
pub(super) fn unless_infinite<'a>(
    mma: Mma,
    right: &[Value<'a>],
    usual: Vec<Value<'a>>,
    otherwise: impl FnOnce() -> Vec<Value<'a>>,
) -> Vec<Value<'a>> {
    let b = right[0].builder;
    // One more than the largest exponent carries into the sign.
    let one: i64 = if mma.factors == Factors::F16 { 0x0400_0400 } else { 0x0080_0080 };
    let carries = right.iter().fold(b.u32(0), |all, &word| all | ((word & 0x7fff_7fff) + one));
    let found = !(carries & 0x8000_8000).equals(0);
    let lanes = b.intrinsic("amdgcn.ballot.i32", b.int_type(32), &[found]);

    let here = || b.llvm.get_insert_block().expect("the builder is inside a function");
    let (before, mut taken) = (here(), None);
    b.when(!lanes.equals(0), || taken = Some((otherwise(), here())));
    let (rare, inside) = taken.expect("the body has been emitted");
    let merge = |(usual, rare): (Value<'a>, Value<'a>)| {
        let phi = built(b.llvm.build_phi(usual.ty(), ""));
        phi.add_incoming(&[(&usual.raw, before), (&rare.raw, inside)]);
        b.value(phi.as_basic_value())
    };
    usual.into_iter().zip(rare).map(merge).collect()
}
