//! Seeded random programs of products, loads, copies, branches and loops. They test the passes that
//! pair products and keep matrices in the Radeon's layout. Floats start as -1, 0 or 1, so that all
//! sums are exact.

use std::fmt::Write;

use crate::memory::copy_tile;
use crate::numbers::{BF16, BYTES, F16, F32, NIBBLES, Random, S32};
use crate::products::{Kind, LAYOUTS, Product, transfer};
use crate::suite::{Test, WORDS};

const PROGRAMS: usize = 60;
const CASES: usize = 4;

/// How many sets of registers A, B and C have.
const SETS: [usize; 3] = [2, 4, 4];
const LETTERS: [&str; 3] = ["a", "b", "c"];

pub fn all() -> Vec<Test> {
    let forms = [
        ([16, 8, 16], F16, F32, ""),
        ([16, 8, 16], F16, F16, ""),
        ([16, 8, 32], BYTES[0], S32, ""),
        ([16, 8, 16], BYTES[0], S32, ""),
        ([16, 8, 16], BF16, F32, ""),
        ([16, 8, 8], F16, F32, ""),
        ([8, 8, 16], BYTES[1], S32, ".satfinite"),
        ([16, 8, 64], NIBBLES[0], S32, ""),
    ];
    let program = |seed: usize| {
        let (shape, factor, sum, option) = forms[seed % forms.len()];
        let types = [factor, factor, sum, sum];
        let product = Product { kind: Kind::Dense, shape, layouts: LAYOUTS[0], types, option };
        Writer { product, random: Random(seed as u64), code: String::new(), labels: 0 }.test(seed)
    };
    (0..PROGRAMS).map(program).collect()
}

struct Writer {
    product: Product,
    random: Random,
    code: String,
    labels: usize,
}

/// Adds a line of PTX.
macro_rules! put {
    ($writer:expr, $($text:tt)*) => {{
        let line = format!($($text)*);
        let _ = writeln!($writer.code, "{line}");
    }};
}

impl Writer {
    fn test(mut self, seed: usize) -> Test {
        let counts = [0, 1, 2].map(|matrix| SETS[matrix] * self.product.registers()[matrix]);
        put!(self, ".reg .b32 %a<8>, %b<8>, %c<16>, %line, %word, %x, %round<3>; .reg .pred %p;");
        put!(
            self,
            "mov.u32 %x, tile; mad.lo.u32 %line, %lane, 48, %x; mad.lo.u32 %word, %lane, 4, %x;"
        );
        self.code += &copy_tile(true);
        for (matrix, offset) in [0, 256, WORDS / 2].into_iter().enumerate() {
            self.code += &transfer(true, LETTERS[matrix], [32, counts[matrix], offset]);
        }
        if seed.is_multiple_of(3) {
            (0..counts[2]).for_each(|index| put!(self, "mov.b32 %c{index}, 0;"));
        }
        self.statements(0, 5);
        self.code += &transfer(false, "c", [32, counts[2], 0]);

        let (Self { product, mut random, code, .. }, name) = (self, format!("seed {seed}"));
        let mut half = |matrix: usize| {
            let number = product.types[matrix];
            number.pack((0..16 * WORDS / number.bits).map(|_| match number.is_float() {
                true => number.encode(random.within(1), 0),
                false => random.next(),
            }))
        };
        let exact = (0..CASES).map(|_| [half(0), half(2)].concat()).collect();
        Test { name, code, exact, inexact: None, output: (product.types[3], WORDS) }
    }

    /// The registers of some sets, one after another.
    fn sets(&self, matrix: usize, sets: &[usize]) -> Vec<String> {
        let count = self.product.registers()[matrix];
        let indices = sets.iter().flat_map(|set| set * count..(set + 1) * count);
        indices.map(|index| format!("%{}{index}", LETTERS[matrix])).collect()
    }

    fn any_set(&mut self, matrix: usize) -> Vec<String> {
        let set = self.random.below(SETS[matrix]);
        self.sets(matrix, &[set])
    }

    fn any_register(&mut self, matrix: usize) -> String {
        let set = self.any_set(matrix);
        set[self.random.below(set.len())].clone()
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Sets `%p` alike in all lanes, or else differently.
    fn condition(&mut self, source: &str) {
        let mask = 1 + self.random.below(if source == "%lane" { 31 } else { 3 });
        put!(self, "and.b32 %x, {source}, {mask}; setp.ne.u32 %p, %x, 0;");
    }

    fn multiply(&mut self, guard: &str, [a, b, c, d]: [usize; 4]) {
        let [a, b, c, d] =
            [(0, a), (1, b), (2, c), (2, d)].map(|(n, set)| self.sets(n, &[set]).join(", "));
        put!(self, "{guard}{} {{{d}}}, {{{a}}}, {{{b}}}, {{{c}}};", self.product.opcode());
    }

    fn statements(&mut self, depth: usize, most: usize) {
        for _ in 0..2 + self.random.below(most) {
            match self.random.below(if depth < 2 { 20 } else { 14 }) {
                0..4 => self.tile(),
                4..6 => {
                    let sets = [0, 1, 2, 2].map(|matrix| self.random.below(SETS[matrix]));
                    let guard = self.random.pick(&["", "", "@%p "]);
                    self.condition("%case");
                    self.multiply(guard, sets);
                }
                6..9 => self.load(),
                9..14 => self.disturb(),
                14 => {
                    let end = self.label();
                    self.condition("%case");
                    put!(self, "@%p bra {end};");
                    self.statements(depth + 1, 2);
                    put!(self, "{end}:");
                }
                _ => self.repeat(depth),
            }
        }
    }

    /// Two rows by two columns, with something between the products now and then.
    fn tile(&mut self) {
        let first = 2 * self.random.below(2);
        for sum in self.random.pick(&[[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2], [0, 2, 3, 1]]) {
            self.multiply("", [sum / 2, first + sum % 2, sum, sum]);
            match self.random.below(24) {
                0 => self.load(),
                1 => self.disturb(),
                _ => {}
            }
        }
    }

    fn load(&mut self) {
        let (matrix, first) = (self.random.below(2), 2 * self.random.below(2));
        let registers = match matrix == 1 && self.random.below(3) > 0 {
            true => self.sets(1, &[first, first + 1]),
            false => self.any_set(matrix),
        };
        let (transposed, offset) =
            (self.random.pick(&["", "", ".trans"]), 16 * self.random.below(32));
        let opcode =
            format!("ldmatrix.sync.aligned.m8n8.x{}{transposed}.shared.b16", registers.len());
        put!(self, "{opcode} {{{}}}, [%line+{offset}];", registers.join(", "));
    }

    /// Something that needs no other lane, or a store to the tile.
    fn disturb(&mut self) {
        let matrix = self.random.pick(&[0, 1, 2, 2]);
        let [to, from] = [(); 2].map(|()| self.any_register(matrix));
        let [to_set, from_set] = [(); 2].map(|()| self.any_set(matrix));
        let copy_set =
            to_set.iter().zip(&from_set).map(|(to, from)| format!("mov.b32 {to}, {from}; "));
        let (copy_set, slot) = (copy_set.collect::<String>(), 128 * self.random.below(16));
        match self.random.below(7) {
            0 => put!(self, "{copy_set}"),
            1 => to_set.iter().for_each(|to| put!(self, "mov.b32 {to}, 0;")),
            2 => {
                self.condition("%lane");
                put!(self, "@%p mov.b32 {to}, {from};");
            }
            3 => {
                let end = self.label();
                self.condition("%lane");
                put!(self, "@%p bra {end}; {copy_set}\n{end}:");
            }
            4 => put!(self, "setp.lt.u32 %p, %lane, 9; selp.b32 {to}, {from}, {to}, %p;"),
            5 => put!(self, "st.global.b32 [%own_out+{}], {from};", 2 * WORDS + slot),
            _ => {
                let factor = self.any_register(0);
                put!(
                    self,
                    "bar.warp.sync -1; st.shared.b32 [%word+{slot}], {factor}; bar.warp.sync -1;"
                );
            }
        }
    }

    /// A loop of two or three rounds, in one of the shapes that compilers give it.
    fn repeat(&mut self, depth: usize) {
        let ([head, middle, end], shape) = ([(); 3].map(|()| self.label()), self.random.below(8));
        put!(self, "shr.u32 %round{depth}, %case, 1; add.u32 %round{depth}, %round{depth}, 2;");
        let count =
            format!("sub.u32 %round{depth}, %round{depth}, 1; setp.gt.s32 %p, %round{depth}, 0;");
        if shape == 0 {
            put!(self, "bra {middle};");
        }
        put!(self, "{head}:");
        self.statements(depth + 1, 1);
        match shape {
            0 => put!(self, "{middle}:"),
            1 => {
                self.condition(&format!("%round{depth}"));
                put!(self, "@!%p bra {end};");
            }
            2 => put!(self, "{count} @%p bra {head};"),
            _ => {}
        }
        self.tile();
        match shape {
            3 | 4 => put!(self, "{count} @!%p bra {end}; bra.uni {head};\n{end}:"),
            _ => put!(self, "{count} @%p bra {head};\n{end}:"),
        }
    }
}
