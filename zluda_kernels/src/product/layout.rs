//! Lays a contraction over the kernel: the order of its digits, how each factor is loaded, and the tile.

use std::ffi::CStr;

use super::arguments::{Arguments, Batch, Digit, Edge, Loading, Number, OUTSIDE};
use super::contraction::{Contraction, Index, Role, field_bits};
use crate::launch::Shape;
use crate::{Divisor, Element};

const A: usize = 0;
const B: usize = 1;
const OUTPUT: usize = 2;
const SOURCE: usize = 3;
const BIAS: usize = 4;
const LIST: usize = 5;

/// The guard of the field that counts the parts within the product.
const IN_PRODUCT: u32 = 2;
const VECTOR_BYTES: u32 = 16;
/// With fewer large tiles than this, much of a GPU would be idle.
const ENOUGH_TILES: u64 = 32;

/// The kernels for these types, by the size of their tile, smallest first.
pub fn kernels(input: Element, output: Element) -> Option<&'static [(u32, &'static CStr)]> {
    use Element::{Bf16, F16, F32, F64, I8, I32};

    Some(match (input, output) {
        (F16, F16) => &[(64, c"zluda_product_f16_64"), (128, c"zluda_product_f16_128")],
        (Bf16, Bf16) => &[(64, c"zluda_product_bf16_64"), (128, c"zluda_product_bf16_128")],
        (F32, F32) => &[(64, c"zluda_product_f32_64"), (128, c"zluda_product_f32_128")],
        (F64, F64) => &[(64, c"zluda_product_f64_64")],
        (F16, F32) => &[(128, c"zluda_product_f16_f32_128")],
        (Bf16, F32) => &[(128, c"zluda_product_bf16_f32_128")],
        (I8, I8) => &[(64, c"zluda_product_i8_64")],
        (I8, F32) => &[(64, c"zluda_product_i8_f32_64")],
        (I8, I32) => &[(64, c"zluda_product_i8_i32_64")],
        _ => return None,
    })
}

pub struct Launch {
    pub kernel: &'static CStr,
    pub shape: Shape,
    pub arguments: Arguments,
    /// Whether the kernel's i are the contraction's columns.
    pub is_swapped: bool,
    pub continues: bool,
    pub finishes: bool,
}

fn stride(index: &Index, array: usize) -> i64 {
    index.strides.all()[array]
}

/// The indices of a role, innermost first as they lie in `leader`, and joined where all arrays allow.
fn digits(contraction: &Contraction, role: Role, leader: usize) -> Vec<Index> {
    let mut digits = Vec::from_iter(contraction.of(role).copied());
    digits.sort_by_key(|it| stride(it, leader).abs());
    digits.dedup_by(|outer, inner| {
        let joins = inner.window.or(outer.window).is_none()
            && inner.strides.all().map(|it| it * i64::from(inner.size)) == outer.strides.all();
        inner.size *= if joins { outer.size } else { 1 };
        joins
    });
    digits
}

fn loading(factor: usize, rows: &[Index], depth: &[Index], width: u32) -> Loading {
    let is_padded = |it: &Index| factor == A && it.window.is_some();
    let mut run = 1;
    let joined = depth.iter().take_while(|it| {
        let continues = stride(it, factor) == i64::from(run) && !is_padded(it);
        run *= if continues { it.size } else { 1 };
        continues
    });
    if joined.count() == depth.len() || run % width == 0 {
        return Loading::VectorsAlongDepth;
    }
    let Some(row) = rows.first() else { return Loading::AlongDepth };
    let wastes_little =
        row.size >= width && row.size.next_multiple_of(width) - row.size <= row.size / 4;
    if stride(row, factor) == 1 && !is_padded(row) && wastes_little {
        Loading::VectorsAlongRows
    } else if stride(row, factor).abs() <= stride(&depth[0], factor).abs() {
        Loading::AlongRows
    } else {
        Loading::AlongDepth
    }
}

/// Where the edges of the spans have their fields in a `fit`.
#[derive(Default)]
struct Fields {
    edges: [[Edge; 2]; 3],
    guards: u32,
    /// Sets each guard once the two parts add up to the padding.
    start: u32,
}

impl Fields {
    fn new(contraction: &Contraction) -> Fields {
        let (mut fields, mut shift) = (Fields::default(), 2);
        for (span, side) in (0..6).map(|it| (it / 2, it % 2)) {
            let padding = contraction.padding(span)[side];
            if let Some(bit) = field_bits(padding).checked_sub(1) {
                let padding = padding as u32;
                fields.edges[span][side] = Edge { padding, shift };
                fields.guards |= 1 << bit << shift;
                fields.start |= ((1 << bit) - padding) << shift;
                shift += bit + 1;
            }
        }
        fields
    }
}

/// Builds the numbers of a launch, and keeps each array's lowest offset, from which the kernel counts.
struct Numbering {
    sizes: [i64; 6],
    lowest: [i64; 6],
    fields: Fields,
}

impl Numbering {
    /// With a `width` above 1, the first digit is rounded up to whole vectors.
    fn number(&mut self, indices: &[Index], arrays: &[usize], width: u32) -> Number {
        let mut number = Number { count: 1, length: indices.len() as u32, ..Number::default() };
        for (position, index) in indices.iter().enumerate() {
            let size = index.size.next_multiple_of(if position == 0 { width } else { 1 });
            if size != index.size {
                (number.last_vector, number.overlap) = (size - width, size - index.size);
            }
            number.count *= size;
            let (span, step) = index.window.unwrap_or_default();
            let mut digit = Digit {
                size: Divisor::new(size.max(1)),
                strides: [0; 4],
                step,
                edges: self.fields.edges[span],
            };
            for (slot, &array) in arrays.iter().enumerate() {
                let below = stride(index, array).min(0) * (i64::from(index.size) - 1);
                self.lowest[array] += below;
                number.origins[slot] += (-below * self.sizes[array]) as u32;
                digit.strides[slot] = (stride(index, array) * self.sizes[array]) as u32;
            }
            number.digits[position] = digit;
        }
        number
    }
}

impl Launch {
    pub fn new(contraction: &Contraction, continues: bool, finishes: bool) -> Launch {
        let width = VECTOR_BYTES / contraction.input.size() as u32;
        let rows = [Role::Row, Role::Column].map(|role| digits(contraction, role, OUTPUT));
        let orders = [A, B].map(|leader| {
            let depth = digits(contraction, Role::Sum, leader);
            ([A, B].map(|factor| loading(factor, &rows[factor], &depth, width)), depth)
        });
        let vectors = |loading: &[Loading; 2]| loading.iter().filter(|&&it| it as u32 >= 2).count();
        let (loading, depth) =
            orders.into_iter().max_by_key(|it| vectors(&it.0)).expect("there are two");

        // A thread's results lie along i, so that is the side along which the output lies.
        let gap =
            |factor: usize| rows[factor].first().map_or(i64::MAX, |it| stride(it, OUTPUT).abs());
        let is_swapped = gap(B) < gap(A);
        let factors = if is_swapped { [B, A] } else { [A, B] };
        let biased = if rows[A].iter().any(|it| it.strides.bias != 0) { A } else { B };

        let sizes = contraction.element_sizes();
        let mut numbering = Numbering {
            sizes,
            lowest: contraction.origins.all(),
            fields: Fields::new(contraction),
        };
        let depth = Number { fit: numbering.fields.start, ..numbering.number(&depth, &factors, 1) };
        let rows = factors.map(|factor| {
            let width = if loading[factor] == Loading::VectorsAlongRows { width } else { 1 };
            let mut number =
                numbering.number(&rows[factor], &[factor, OUTPUT, SOURCE, BIAS], width);
            if factor != biased {
                number.origins[3] = OUTSIDE;
            }
            number
        });

        let members = Vec::from_iter(contraction.of(Role::Batch));
        let [y, z] = [0, 1].map(|it| members.get(it).map_or(1, |it| it.size));
        let start = |array: usize| numbering.lowest[array].wrapping_mul(sizes[array]) as usize;
        let arrays = [factors[0], factors[1], OUTPUT, SOURCE, BIAS];
        let batch = |array| {
            let array = if contraction.is_listed && array != BIAS { LIST } else { array };
            let strides =
                [0, 1].map(|it| members.get(it).map_or(0, |it| stride(it, array) * sizes[array]));
            Batch { address: start(array), strides }
        };

        let (tile, kernel) =
            choose_kernel(contraction, rows.map(|it| it.count), u64::from(y) * u64::from(z));
        let tiles = rows.map(|it| it.count.div_ceil(tile));
        let arguments = Arguments {
            arrays: arrays.map(batch),
            is_listed: contraction.is_listed.into(),
            origins: std::array::from_fn(|it| start(arrays[it])),
            tiles_of_i: Divisor::new(tiles[0]),
            loading: factors.map(|it| loading[it]),
            guards: factors
                .map(|it| IN_PRODUCT | if it == A { numbering.fields.guards } else { 0 }),
            rows,
            depth,
            ..Arguments::default()
        };
        let shape = Shape { grid: [tiles[0] * tiles[1], y, z], block: 2 * tile };
        Launch { kernel, shape, arguments, is_swapped, continues, finishes }
    }
}

/// A larger tile reads each factor fewer times, but leaves fewer blocks to share out.
fn choose_kernel(contraction: &Contraction, rows: [u32; 2], members: u64) -> (u32, &'static CStr) {
    let kernels = kernels(contraction.input, contraction.output).expect("types with a kernel");
    let (small, large) = (kernels[0], kernels[kernels.len() - 1]);
    let tiles = rows.iter().map(|it| u64::from(it.div_ceil(large.0))).product::<u64>() * members;
    let pays = match contraction.input {
        Element::F32 => rows.iter().any(|&it| it > small.0),
        _ => rows.iter().all(|&it| it > small.0) && tiles >= ENOUGH_TILES,
    };
    if pays { large } else { small }
}
