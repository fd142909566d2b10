//! Every `mma` and `wmma.mma` that ptxas accepts and PTX defines, on registers that are loaded as
//! they lie: A, B, C and the metadata, each with one lane's registers after another's.

use std::fmt::Write;

use crate::numbers::{B1, BF16, BYTES, F16, F32, F64, NIBBLES, Number, Random, S32, TF32};
use crate::suite::Test;

pub const LAYOUTS: [[&str; 2]; 4] =
    [["row", "col"], ["row", "row"], ["col", "col"], ["col", "row"]];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Dense,
    Sparse { ordered: bool, selector: usize },
    Wmma,
}

#[derive(Clone, Copy)]
pub struct Product {
    pub kind: Kind,
    pub shape: [usize; 3],
    pub layouts: [&'static str; 2],
    /// Those of A, B, C and D.
    pub types: [Number; 4],
    /// The rounding, `.satfinite`, or what is done to bits.
    pub option: &'static str,
}

/// The types and options that go with factors of a type.
fn arithmetic(kind: Kind, factor: Number) -> Vec<([Number; 4], &'static str)> {
    let with = |types, options: &[&'static str]| options.iter().map(|&o| (types, o)).collect();
    match factor {
        F16 => [[F16, F16], [F32, F32], [F16, F32], [F32, F16]]
            .map(|[c, d]| ([F16, F16, c, d], ""))
            .into(),
        BF16 | TF32 => with([factor, factor, F32, F32], &[""]),
        F64 => with([F64; 4], &["", ".rn", ".rz", ".rm", ".rp"]),
        B1 => with([B1, B1, S32, S32], &[".xor.popc", ".and.popc"]),
        _ => {
            let [s, u] = if factor.bits == 8 { BYTES } else { NIBBLES };
            let pairs = [[s, s], [u, u], [s, u], [u, s]];
            let pairs = &pairs[..if kind == Kind::Wmma { 2 } else { 4 }];
            pairs.iter().flat_map(|&[a, b]| with([a, b, S32, S32], &["", ".satfinite"])).collect()
        }
    }
}

fn forms(kind: Kind, shape: [usize; 3], factor: Number) -> Vec<Product> {
    let mut forms = Vec::new();
    for (types, option) in arithmetic(kind, factor) {
        let product = Product { kind, shape, layouts: LAYOUTS[0], types, option };
        let (layouts, mixes) = match kind {
            Kind::Wmma => (if factor.bits >= 8 { 4 } else { 1 }, true),
            _ if product.has_quad_pairs() => (4, types[3] == F32),
            _ => (1, false),
        };
        if types[2] == types[3] || mixes {
            forms.extend(LAYOUTS[..layouts].iter().map(|&layouts| Product { layouts, ..product }));
        }
    }
    forms
}

const BLOCKED: [Number; 6] = [F16, BF16, TF32, BYTES[0], NIBBLES[0], B1];

pub fn dense() -> Vec<Test> {
    let mut shapes = vec![([8, 8, 4], F16), ([8, 8, 4], F64)];
    for factor in BLOCKED {
        let k = 128 / factor.bits;
        shapes.extend([([16, 8, k], factor), ([16, 8, 2 * k], factor)]);
        shapes.extend((!factor.is_float()).then_some(([8, 8, k], factor)));
    }
    tests(shapes.into_iter().flat_map(|(shape, factor)| forms(Kind::Dense, shape, factor)))
}

pub fn large_doubles() -> Vec<Test> {
    tests([4, 8, 16].into_iter().flat_map(|k| forms(Kind::Dense, [16, 8, k], F64)))
}

pub fn sparse() -> Vec<Test> {
    let mut all = Vec::new();
    for (factor, size) in BLOCKED[..5].iter().flat_map(|&factor| [(factor, 1), (factor, 2)]) {
        for selector in 0..if factor.is_float() { 4 } else { 2 } / size {
            for ordered in [false, true] {
                let shape = [16, 8, size * 256 / factor.bits];
                all.extend(forms(Kind::Sparse { ordered, selector }, shape, factor));
            }
        }
    }
    tests(all)
}

pub fn wmma_forms() -> impl Iterator<Item = Product> {
    let mut shapes =
        vec![([16, 16, 8], TF32), ([8, 8, 4], F64), ([8, 8, 32], NIBBLES[0]), ([8, 8, 128], B1)];
    for shape in [[16, 16, 16], [32, 8, 16], [8, 32, 16]] {
        shapes.extend([F16, BF16, BYTES[0]].map(|factor| (shape, factor)));
    }
    shapes.into_iter().flat_map(|(shape, factor)| forms(Kind::Wmma, shape, factor))
}

pub fn fragments() -> Vec<Test> {
    tests(wmma_forms())
}

/// As PTX 6.1 has them, without `.aligned`.
pub fn saturating_floats() -> Vec<Test> {
    let halves = wmma_forms().filter(|product| product.types[0] == F16);
    let tests = tests(halves.map(|product| Product { option: ".satfinite", ..product }));
    tests.into_iter().map(without_aligned).collect()
}

pub fn without_aligned(test: Test) -> Test {
    let [name, code] = [&test.name, &test.code].map(|text| text.replace(".aligned", ""));
    Test { name, code, ..test }
}

fn tests(products: impl IntoIterator<Item = Product>) -> Vec<Test> {
    products.into_iter().map(Product::test).collect()
}

/// `{%a0, %a1}`
pub fn vector(name: &str, count: usize) -> String {
    let registers: Vec<_> = (0..count).map(|index| format!("%{name}{index}")).collect();
    format!("{{{}}}", registers.join(", "))
}

/// Loads or stores registers, `offset` words into the case's memory.
pub fn transfer(is_load: bool, name: &str, [width, count, offset]: [usize; 3]) -> String {
    let base = if is_load { "%in" } else { "%out" };
    let mut text =
        format!("{{ .reg .b64 %at; mad.wide.u32 %at, %lane, {}, {base};", width / 8 * count);
    for index in 0..count {
        let (register, at) = (format!("%{name}{index}"), 4 * offset + width / 8 * index);
        let _ = match is_load {
            true => write!(text, " ld.global.b{width} {register}, [%at+{at}];"),
            false => write!(text, " st.global.b{width} [%at+{at}], {register};"),
        };
    }
    text + " }\n"
}

impl Product {
    pub fn has_quad_pairs(self) -> bool {
        self.shape == [8, 8, 4] && self.types[0] == F16
    }

    /// How many registers A, B, C and D have.
    pub fn registers(self) -> [usize; 4] {
        let [m, n, k] = self.shape;
        let stored = if matches!(self.kind, Kind::Sparse { .. }) { k / 2 } else { k };
        let lanes = if self.has_quad_pairs() { 8 } else { 32 };
        [0, 1, 2, 3].map(|matrix| match self.types[matrix] {
            F16 if matrix < 2 && self.kind == Kind::Wmma => 8,
            number => [m * stored, n * k, m * n, m * n][matrix] / lanes / number.register().1,
        })
    }

    /// How many words of memory they fill.
    pub fn words(self) -> [usize; 4] {
        [0, 1, 2, 3].map(|matrix| self.registers()[matrix] * self.types[matrix].register().0)
    }

    pub fn shape_name(self) -> String {
        let [m, n, k] = self.shape;
        format!("m{m}n{n}k{k}")
    }

    pub fn opcode(self) -> String {
        let (shape, layouts, option) = (self.shape_name(), self.layouts.join("."), self.option);
        let [a, b, c, d] = self.types.map(|number| number.name);
        let (bits, option) = if a == "b1" { (option, "") } else { ("", option) };
        let sparsity = match self.kind {
            Kind::Wmma => {
                let types =
                    if a == "f16" { format!("{d}.{c}") } else { format!("{d}.{a}.{b}.{c}") };
                return format!("wmma.mma{bits}.sync.aligned.{layouts}.{shape}.{types}{option}");
            }
            Kind::Dense => "",
            Kind::Sparse { ordered: false, .. } => ".sp",
            Kind::Sparse { ordered: true, .. } => ".sp::ordered_metadata",
        };
        format!("mma{sparsity}.sync.aligned.{shape}.{layouts}{option}.{d}.{a}.{b}.{c}{bits}")
    }

    /// Declares `%a0` to `%d7`.
    pub fn declarations(self) -> String {
        let width = self.types[0].register().0;
        format!(".reg .b{width} %a<8>, %b<8>, %c<8>, %d<8>;\n")
    }

    pub fn operands(self) -> [String; 4] {
        [0, 1, 2, 3].map(|matrix| vector(["a", "b", "c", "d"][matrix], self.registers()[matrix]))
    }

    fn test(self) -> Test {
        let (mut code, mut offset, mut name) = (self.declarations(), 0, self.opcode());
        let (width, registers) = (self.types[0].register().0, self.registers());
        for (matrix, letter) in ["a", "b", "c"].into_iter().enumerate() {
            code += &transfer(true, letter, [width, registers[matrix], offset]);
            offset += self.words()[matrix];
        }
        let [a, b, c, d] = self.operands();
        let mut instruction = format!("{name} {d}, {a}, {b}, {c}");
        if let Kind::Sparse { selector, .. } = self.kind {
            code += &format!(".reg .b32 %e; ld.global.b32 %e, [%own_in+{}];\n", 4 * offset);
            instruction += &format!(", %e, {selector}");
            name += &format!(" {selector}");
        }
        code += &format!("{instruction};\n{}", transfer(false, "d", [width, registers[3], 0]));

        let random = &mut Random::named(&name);
        let is_rounded = self.types[0].is_float() && self.types[0] != F64;
        let mut inputs = |cases: &[Case]| cases.iter().map(|&c| self.input(c, random)).collect();
        let exact = inputs(if self.types[0].is_float() { FLOAT_CASES } else { INTEGER_CASES });
        let inexact = is_rounded.then(|| (self, inputs(&[Case::Any; 2])));
        Test { name, code, exact, inexact, output: (self.types[3], self.words()[3]) }
    }

    fn input(self, case: Case, random: &mut Random) -> Vec<u32> {
        let mut words = Vec::new();
        for (matrix, number) in self.types[..3].iter().enumerate() {
            let count = 32 * self.words()[matrix] / number.bits;
            words.extend(number.pack((0..count).map(|_| self.element(case, matrix, random))));
        }
        if let Kind::Sparse { ordered, .. } = self.kind {
            let places: &[u64] = match self.types[0] {
                TF32 => &[0x4, 0xe],
                _ if ordered => &[0x4, 0x8, 0x9, 0xc, 0xd, 0xe],
                _ => &[0x4, 0x8, 0x9, 0xc, 0xd, 0xe, 0x1, 0x2, 0x6, 0x3, 0x7, 0xb],
            };
            words.extend(NIBBLES[0].pack((0..256).map(|_| random.pick(places))));
        }
        words
    }

    /// An element of A, B or C. No sum of floats has more digits than its type, in any order,
    /// except in `Case::Any`.
    pub fn element(self, case: Case, matrix: usize, random: &mut Random) -> u64 {
        let (number, is_addend) = (self.types[matrix], matrix == 2);
        let is_narrow = self.types[2..].contains(&F16);
        let small = random.within(7);
        let value = match case {
            Case::Bits => return random.next(),
            Case::Extremes if !is_addend => {
                let top = 1 << (number.bits - 1);
                return random.pick(&[top, top, top - 1, u64::MAX]);
            }
            Case::Extremes | Case::NearLimits if is_addend => {
                let distance = random.next() >> (44 + random.below(20));
                return distance ^ random.pick(&[0x7fff_ffff, 0x8000_0000]);
            }
            Case::Extremes | Case::NearLimits => return random.next(),
            Case::Any | Case::Digits(_) if number == F64 => f64::from_bits(
                random.next() & !(0x7ff << 52) | (1020 + random.below(6) as u64) << 52,
            ),
            Case::Any => {
                let digits = random.within((2 << number.fraction) - 1);
                digits / (1u64 << (number.fraction + random.below(3))) as f64
            }
            Case::Digits(wide) if wide == matrix && !is_narrow => {
                random.within((2 << number.fraction.min(22)) - 1)
            }
            // For an `f16` sum of `f32` terms, this is one rounding.
            Case::Digits(2) if number == F32 => random.within(1 << 22) / 1024.0,
            Case::Subnormal(side) if side == matrix || is_addend => small * self.types[0].tiny(),
            Case::Special if random.below(48) == 0 => {
                random.pick(&[f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NAN])
            }
            Case::NegativeZeros => [-0.0, small.abs(), -0.0][matrix],
            Case::Overflow => small.abs() * [64.0, 4.0, 256.0][matrix],
            _ => small,
        };
        number.encode(value, random.next())
    }
}

#[derive(Clone, Copy)]
pub enum Case {
    Small,
    /// This matrix uses all of its digits, if the sum has room for them.
    Digits(usize),
    /// This factor and C are subnormal.
    Subnormal(usize),
    /// With some infinities and NaNs.
    Special,
    NegativeZeros,
    /// Some sums are beyond the range of `f16`.
    Overflow,
    Any,
    Bits,
    /// C is close to the limits of `s32`; the second has extreme factors too.
    NearLimits,
    Extremes,
}

const FLOAT_CASES: &[Case] = &[
    Case::Small,
    Case::Digits(0),
    Case::Digits(1),
    Case::Digits(2),
    Case::Subnormal(0),
    Case::Subnormal(1),
    Case::Special,
    Case::NegativeZeros,
    Case::Overflow,
];

const INTEGER_CASES: &[Case] = &[Case::Bits, Case::Bits, Case::NearLimits, Case::Extremes];
