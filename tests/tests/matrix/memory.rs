//! Every load and store of a matrix, on random bits, and products of matrices in memory.

use crate::numbers::{F16, F32, Number, Random, S32};
use crate::products::{Case, Product, transfer, vector, without_aligned, wmma_forms};
use crate::suite::{Test, WORDS};

/// The modifier of a state space, and whether the matrix is in shared memory.
const PLACES: [(&str, bool); 5] =
    [("", false), (".global", false), ("", true), (".shared", true), (".shared::cta", true)];

/// How much of a case's memory the matrices lie in.
const SPAN: usize = WORDS / 2;

/// Copies between `tile` and a case's memory. Words of the tile that a test leaves come from the input.
pub fn copy_tile(is_load: bool) -> String {
    let piece = |offset| match is_load {
        true => format!(
            "ld.global.v4.b32 %v, [%far+{offset}]; st.shared.v4.b32 [%near+{offset}], %v;\n"
        ),
        false => format!(
            "ld.shared.v4.b32 %v, [%near+{offset}]; st.global.v4.b32 [%far+{offset}], %v;\n"
        ),
    };
    format!(
        "{{ .reg .v4 .b32 %v; .reg .b32 %near; .reg .b64 %far; mov.u32 %near, tile; bar.warp.sync -1;
mad.lo.u32 %near, %lane, 16, %near; mad.wide.u32 %far, %lane, 16, {};\n{}bar.warp.sync -1; }}\n",
        if is_load { "%in" } else { "%out" },
        (0..4 * SPAN).step_by(512).map(piece).collect::<String>()
    )
}

/// Sets `%base` to where the matrices lie.
fn base((space, is_shared): (&str, bool), is_load: bool) -> String {
    let global = if is_load { "%in" } else { "%out" };
    match (space, is_shared) {
        ("", false) => format!(".reg .b64 %base; cvta.global.u64 %base, {global};\n"),
        (_, false) => format!(".reg .b64 %base; mov.u64 %base, {global};\n"),
        ("", true) => ".reg .b64 %base; cvta.shared.u64 %base, tile;\n".into(),
        (".shared", _) => ".reg .b32 %base; mov.u32 %base, tile;\n".into(),
        _ => ".reg .b64 %base; mov.u64 %base, tile;\n".into(),
    }
}

/// `opcode` on `count` registers, which the test then stores or has loaded.
fn moving(opcode: &str, place: (&str, bool), setup: &str, rest: &str, size: [usize; 2]) -> Test {
    let is_load = opcode.contains("ld") || opcode.contains("load");
    let ([width, count], is_shared) = (size, place.1);
    let mut code = format!(".reg .b{width} %r<{count}>;\n{}{setup}", base(place, is_load));
    code.extend(is_shared.then(|| copy_tile(true)));
    let registers = vector("r", count);
    if is_load {
        code += &format!("{opcode} {registers}, [%base+64]{rest};\n");
        code += &transfer(false, "r", [width, count, 0]);
    } else {
        code += &transfer(true, "r", [width, count, SPAN]);
        code += &format!("{opcode} [%base+64], {registers}{rest};\n");
        code.extend(is_shared.then(|| copy_tile(false)));
    }
    let name = format!("{opcode} {}{rest}", if is_shared { "shared" } else { "global" });
    let exact = vec![Random::named(&name).words(SPAN + width * count)];
    let output = (S32, if is_load { width * count } else { SPAN });
    Test { name, code, exact, inexact: None, output }
}

pub fn listed(instruction: &str) -> Vec<Test> {
    let mut tests = Vec::new();
    for (count, transposed) in [1, 2, 4].into_iter().flat_map(|n| [(n, ""), (n, ".trans")]) {
        for place @ (space, _) in PLACES.into_iter().filter(|place| place.1) {
            // The lines are scattered, and lanes that name none have no valid address.
            let add = if space == ".shared" { "mad.lo" } else { "mad.wide" };
            let setup = format!(
                ".reg .b32 %line; .reg .pred %idle; mul.lo.u32 %line, %lane, 37; and.b32 %line, %line, 63;
setp.ge.u32 %idle, %lane, {}; @%idle mov.u32 %line, 0x70000; {add}.u32 %base, %line, 16, %base;\n",
                8 * count
            );
            let opcode = format!("{instruction}.sync.aligned.m8n8.x{count}{transposed}{space}.b16");
            tests.push(moving(&opcode, place, &setup, "", [32, count]));
        }
    }
    tests
}

/// A, B, C or D of a product, in memory.
#[derive(Clone, Copy)]
struct Fragment {
    product: Product,
    matrix: usize,
    layout: &'static str,
}

impl Fragment {
    fn number(self) -> Number {
        self.product.types[self.matrix]
    }

    fn opcode(self, space: &str) -> String {
        let action = ["load.a", "load.b", "load.c", "store.d"][self.matrix];
        let (layout, shape) = (self.layout, self.product.shape_name());
        format!("wmma.{action}.sync.aligned.{layout}.{shape}{space}.{}", self.number().name)
    }

    /// A stride that leaves a gap, as an immediate or in `%stride`; or none.
    fn stride(self, turn: usize) -> (String, String) {
        let [m, n, k] = self.product.shape;
        let lengths = [[k, m], [n, k], [n, m], [n, m]][self.matrix];
        let bits = lengths[usize::from(self.layout == "col")] * self.number().bits;
        let stride = (bits / 128 + 1) * 128 / self.number().bits;
        match turn % 3 {
            0 => Default::default(),
            1 => (String::new(), format!(", {stride}")),
            _ => (
                format!("shr.u32 %stride, %case, 8; add.u32 %stride, %stride, {stride};\n"),
                ", %stride".into(),
            ),
        }
    }
}

fn fragments() -> Vec<Fragment> {
    let mut all: Vec<Fragment> = Vec::new();
    let mut products: Vec<_> = wmma_forms().collect();
    // No product has these sums, but ptxas accepts them.
    let small = products.iter().filter(|product| product.types[0].bits < 8);
    let floats: Vec<_> =
        small.map(|&p| Product { types: [p.types[0], p.types[1], F32, F32], ..p }).collect();
    products.extend(floats);
    for product in products {
        let [a, b] = product.layouts;
        for (matrix, layout) in [(0, a), (1, b), (2, "row"), (2, "col"), (3, "row"), (3, "col")] {
            let fragment = Fragment { product, matrix, layout };
            let key = |f: &Fragment| (f.matrix, f.layout, f.product.shape, f.number());
            if !all.iter().any(|known| key(known) == key(&fragment)) {
                all.push(fragment);
            }
        }
    }
    all
}

/// Each fragment meets each state space, and each kind of stride.
fn fragment_tests(fragments: &[Fragment], places: &[(&str, bool)]) -> Vec<Test> {
    let mut tests = Vec::new();
    for (index, fragment) in fragments.iter().enumerate() {
        let size = [fragment.number().register().0, fragment.product.registers()[fragment.matrix]];
        for (turn, &place) in (index..).zip(places) {
            let (setup, rest) = fragment.stride(turn);
            let setup = format!(".reg .b32 %stride; {setup}");
            tests.push(moving(&fragment.opcode(place.0), place, &setup, &rest, size));
        }
    }
    tests
}

pub fn all() -> Vec<Test> {
    let name = "movmatrix.sync.aligned.m8n8.trans.b16";
    let code = format!(
        ".reg .b32 %r; ld.global.b32 %r, [%own_in]; {name} %r, %r; st.global.b32 [%own_out], %r;\n"
    );
    let exact = vec![Random(0).words(32)];
    let mut tests = vec![Test { name: name.into(), code, exact, inexact: None, output: (S32, 32) }];
    tests.extend(listed("ldmatrix"));
    tests.extend(fragment_tests(&fragments(), &PLACES));
    tests
}

/// As PTX 6.1 has them, without `.aligned`.
pub fn unaligned() -> Vec<Test> {
    let is_old = |f: &Fragment| f.product.types[0] == F16;
    let old: Vec<_> = fragments().into_iter().filter(is_old).collect();
    fragment_tests(&old, &[PLACES[0], PLACES[1], PLACES[3]])
        .into_iter()
        .map(without_aligned)
        .collect()
}

/// Products of factors that come straight from memory, which then are loaded in another way.
pub fn products() -> Vec<Test> {
    let plain = wmma_forms().filter(|p| p.types[2] == p.types[3] && p.option.len() < 3);
    let test = |(turn, product): (usize, Product)| {
        let place @ (space, is_shared) = PLACES[turn % PLACES.len()];
        let mut code = product.declarations() + ".reg .b32 %stride;\n" + &base(place, true);
        code.extend(is_shared.then(|| copy_tile(true)));
        let [a, b, c, d] = product.operands();
        for (matrix, registers) in [&a, &b].into_iter().enumerate() {
            let fragment = Fragment { product, matrix, layout: product.layouts[matrix] };
            let (setup, rest) = fragment.stride(turn + matrix);
            let (opcode, offset) = (fragment.opcode(space), 256 * matrix);
            code += &format!("{setup}{opcode} {registers}, [%base+{offset}]{rest};\n");
        }
        let size = [product.types[0].register().0, product.registers()[3]];
        code += &transfer(true, "c", [size[0], size[1], SPAN]);
        code += &format!("{} {d}, {a}, {b}, {c};\n", product.opcode());
        code += &transfer(false, "d", [size[0], size[1], 0]);

        let (name, mut input) = (product.opcode(), Vec::new());
        let random = &mut Random::named(&name);
        let case = if product.types[0].is_float() { Case::Small } else { Case::Bits };
        for (matrix, words) in [(0, SPAN), (2, product.words()[2])] {
            let (number, count) = (product.types[matrix], 32 * words / product.types[matrix].bits);
            input.extend(number.pack((0..count).map(|_| product.element(case, matrix, random))));
        }
        let output = (product.types[3], product.words()[3]);
        Test { name, code, exact: vec![input], inexact: None, output }
    };
    plain.enumerate().map(test).collect()
}
