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

const VECTOR_BYTES: u32 = 16;
const SUMS_PER_THREAD: u32 = 64;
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
        (I8, I8) => &[(128, c"zluda_product_i8_128")],
        (I8, F32) => &[(128, c"zluda_product_i8_f32_128")],
        (I8, I32) => &[(128, c"zluda_product_i8_i32_128")],
        _ => return None,
    })
}

pub struct Launch {
    pub kernel: &'static CStr,
    pub shape: Shape,
    pub arguments: Arguments,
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

/// How many elements of `factor` are neighbours along `digits`, if that is worth loading as vectors.
fn run(digits: &[Index], factor: usize, width: u32) -> Option<u32> {
    let mut run = 1;
    for digit in digits {
        if stride(digit, factor) != i64::from(run) || (factor == A && digit.window.is_some()) {
            break;
        }
        run *= digit.size;
    }
    // The last vector of a run repeats some elements, which is wasted work.
    (run >= width && run.next_multiple_of(width) - run <= run / 3).then_some(run)
}

/// One order of the sum's digits, and how the factors are loaded in it.
struct Depth {
    digits: Vec<Index>,
    loading: [Loading; 2],
    /// The run that is cut into vectors, along k and along each factor's rows.
    runs: (Option<u32>, [Option<u32>; 2]),
}

impl Depth {
    fn new(digits: Vec<Index>, rows: &[Vec<Index>; 2], width: u32) -> Depth {
        let along_depth = [A, B].map(|factor| run(&digits, factor, width));
        let along_rows = [A, B].map(|factor| {
            run(&rows[factor], factor, width).filter(|_| along_depth[factor].is_none())
        });
        let gap = |digits: &[Index], factor| {
            digits.first().map_or(i64::MAX, |it| stride(it, factor).abs())
        };
        let loading = [A, B].map(|factor| match (along_depth[factor], along_rows[factor]) {
            (Some(_), _) => Loading::VectorsAlongDepth,
            (_, Some(_)) => Loading::VectorsAlongRows,
            _ if gap(&rows[factor], factor) <= gap(&digits, factor) => Loading::AlongRows,
            _ => Loading::AlongDepth,
        });
        // The longer of two runs is made of the shorter.
        Depth { digits, loading, runs: (along_depth.into_iter().flatten().min(), along_rows) }
    }

    fn vectors(&self) -> usize {
        self.loading
            .iter()
            .filter(|it| matches!(it, Loading::VectorsAlongDepth | Loading::VectorsAlongRows))
            .count()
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
        let (mut fields, mut shift) = (Fields::default(), 1);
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
    /// Of a vector, in elements.
    width: u32,
}

impl Numbering {
    fn number(&mut self, indices: &[Index], arrays: &[usize], run: Option<u32>) -> Number {
        let count = indices.iter().map(|it| it.size).product();
        let mut number = Number { count, length: indices.len() as u32, ..Number::default() };
        if let Some(run) = run {
            let whole = run.next_multiple_of(self.width);
            (number.count, number.run) = (count / run * whole, Divisor::new(whole));
            (number.last_vector, number.overlap) = (whole - self.width, whole - run);
        }
        for (position, index) in indices.iter().enumerate() {
            let (span, step) = index.window.unwrap_or_default();
            let mut digit = Digit {
                size: Divisor::new(index.size.max(1)),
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
        let [by_a, by_b] =
            [A, B].map(|leader| Depth::new(digits(contraction, Role::Sum, leader), &rows, width));
        let depth = std::cmp::max_by_key(by_a, by_b, Depth::vectors);

        // A thread's results lie along i, so that is the side along which the output lies.
        let gap =
            |factor: usize| rows[factor].first().map_or(i64::MAX, |it| stride(it, OUTPUT).abs());
        let sides = if gap(B) < gap(A) { [B, A] } else { [A, B] };
        let biased = if rows[A].iter().any(|it| it.strides.bias != 0) { A } else { B };

        let (sizes, lowest) = (contraction.element_sizes(), contraction.origins.all());
        let mut numbering = Numbering { sizes, lowest, fields: Fields::new(contraction), width };
        let k = Number {
            fit: numbering.fields.start,
            ..numbering.number(&depth.digits, &[A, B], depth.runs.0)
        };
        let rows = sides.map(|factor| {
            let mut number = numbering.number(
                &rows[factor],
                &[factor, OUTPUT, SOURCE, BIAS],
                depth.runs.1[factor],
            );
            if factor != biased {
                number.origins[3] = OUTSIDE;
            }
            number
        });

        let members = Vec::from_iter(contraction.of(Role::Batch));
        let [y, z] = [0, 1].map(|it| members.get(it).map_or(1, |it| it.size));
        let start = |array: usize| numbering.lowest[array].wrapping_mul(sizes[array]) as usize;
        let batch = |array| {
            let array = if contraction.is_listed && array != BIAS { LIST } else { array };
            let strides =
                [0, 1].map(|it| members.get(it).map_or(0, |it| stride(it, array) * sizes[array]));
            Batch { address: start(array), strides }
        };

        let (tile, kernel) = choose_kernel(
            contraction,
            &depth,
            rows.map(|it| it.count),
            u64::from(y) * u64::from(z),
        );
        let tiles = rows.map(|it| it.count.div_ceil(tile));
        let arguments = Arguments {
            arrays: std::array::from_fn(batch),
            is_listed: contraction.is_listed.into(),
            origins: std::array::from_fn(start),
            tiles_of_i: Divisor::new(tiles[0]),
            side_of_a: sides[0] as u32,
            loading: depth.loading,
            guards: numbering.fields.guards,
            rows,
            depth: k,
            ..Arguments::default()
        };
        let shape =
            Shape { grid: [tiles[0] * tiles[1], y, z], block: tile * tile / SUMS_PER_THREAD };
        Launch { kernel, shape, arguments, continues, finishes }
    }
}

/// A larger tile loads each factor half as often, but leaves fewer blocks to share out. Loads cost
/// most when they are of floats, or of single elements.
fn choose_kernel(
    contraction: &Contraction,
    depth: &Depth,
    rows: [u32; 2],
    members: u64,
) -> (u32, &'static CStr) {
    let kernels = kernels(contraction.input, contraction.output).expect("types with a kernel");
    let (small, large) = (kernels[0], kernels[kernels.len() - 1]);
    let tiles = rows.iter().map(|it| u64::from(it.div_ceil(large.0))).product::<u64>() * members;
    let pays = match contraction.input {
        Element::F32 => rows.iter().any(|&it| it > small.0),
        _ => rows.iter().all(|&it| it > small.0) && (tiles >= ENOUGH_TILES || depth.vectors() < 2),
    };
    if pays { large } else { small }
}
