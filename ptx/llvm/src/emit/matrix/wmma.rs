//! The WMMA instructions of RDNA 3 and 4, and their layouts.
//!
//! Lanes `i` and `i + 16` hold line `i` of a factor: both all of it on RDNA 3, and half each on
//! RDNA 4. A lane holds eight elements of column `lane % 16` of a sum. Its register `v` is in row
//! `2 * v + lane / 16` on RDNA 3, and in row `v + 8 * (lane / 16)` on RDNA 4.
//!
//! We are free to number the rows and columns, and do it so that each element of a sum is in the
//! same half of the wave, and the same lane of a quad, as on NVIDIA's GPUs. Bits 2 and 3 of the
//! lane then only trade places with two bits of the register's number, which DPP can do.

use ptx_ir::Type;
use ptx_ir::op::matrix::{Factors, Mma, NATIVE_SUM, Side};

use super::lanes::{fetch, lane_bit, swap};
use super::sum_type;
use crate::builder::{Builder, Value, vector_of};
use crate::emit::warp::lane_id;
use crate::gpu::Generation;

#[derive(Clone, Copy)]
pub(super) struct Wmma<'a> {
    b: &'a Builder<'a>,
    /// Whether the halves of the wave share a line out between them, as on RDNA 4.
    halved: bool,
}

/// What a lane holds of each step of a factor: some words of a line of one of the two blocks.
pub(super) struct Share<'a> {
    pub in_second_block: Value<'a>,
    pub line: Value<'a>,
    pub first_word: Value<'a>,
    pub words: u32,
}

impl<'a> Wmma<'a> {
    pub fn of(b: &'a Builder<'a>) -> Option<Self> {
        b.gpu.has_wmma.then_some(Self { b, halved: b.gpu.generation == Generation::Rdna4 })
    }

    fn words(self) -> u32 {
        if self.halved { 2 } else { 4 }
    }

    pub fn share(self, side: Side) -> Share<'a> {
        let (b, lane) = (self.b, lane_id(self.b));
        let (block_bit, line) = match side {
            Side::A if self.halved => (2, lane >> 1 & 4 | lane & 3),
            Side::A => (3, lane << 2 & 4 | lane >> 1 & 3),
            Side::B => (3, lane << 1 & 6 | lane >> 2 & 1),
        };
        let first_word = if self.halved { lane >> 3 & 2 } else { b.u32(0) };
        Share { in_second_block: lane_bit(b, block_bit), line, first_word, words: self.words() }
    }

    /// One step of a factor. A single block stands for the second too.
    pub fn factor(self, side: Side, blocks: &[Value<'a>]) -> Vec<Value<'a>> {
        let Share { in_second_block, line, first_word, words } = self.share(side);
        let first = line << 2 | first_word;
        let &[one, other] = blocks else {
            return (0..words).map(|word| fetch(blocks[0], first, word)).collect();
        };
        // A fetch reads one register, so that register must hold the same words of both blocks.
        let (even_and_odd, first) = (swap([one, other], 0), first | in_second_block.fit(32));
        (0..words).map(|word| fetch(even_and_odd[word as usize % 2], first, word & 2)).collect()
    }

    /// A native sum of these elements. A 16-bit element is the low half of a register.
    pub fn sum(self, mma: Mma, elements: &[Value<'a>]) -> Vec<Value<'a>> {
        let is_constant = |x: &Value<'a>| x.int().is_const() && x.raw == elements[0].raw;
        if elements.iter().all(is_constant) {
            return vec![elements[0].fit(32); NATIVE_SUM];
        }
        let pairs: Vec<_> =
            elements.chunks(2).map(|pair| swap([pair[0].fit(32), pair[1].fit(32)], 2)).collect();
        let mut sum = Vec::new();
        for row in 0..mma.rows as usize {
            let left = pairs[row];
            let [even, odd] = match pairs.get(row + mma.rows as usize) {
                Some(right) => [0, 1].map(|n| swap([left[n], right[n]], 3)),
                None => left.map(|word| [word; 2]),
            };
            sum.extend([even[0], odd[0], even[1], odd[1]]);
        }
        sum.resize(NATIVE_SUM, self.b.u32(0));
        sum
    }

    /// The elements of a native sum, in NVIDIA's layout.
    pub fn elements(self, mma: Mma, sum: &[Value<'a>]) -> Vec<Value<'a>> {
        let upper = lane_bit(self.b, 3);
        let by_column = |x: &[Value<'a>]| {
            [0, 1].map(|n| match mma.columns {
                1 => [upper.select(x[n + 2], x[n]); 2],
                _ => swap([x[n], x[n + 2]], 3),
            })
        };
        let rows: Vec<_> = sum.chunks(4).take(mma.rows as usize).map(by_column).collect();
        let block = |n| rows.iter().flat_map(move |[even, odd]| swap([even[n], odd[n]], 2));
        let width = sum_type(mma).bits();
        (0..mma.columns as usize).flat_map(block).map(|word| word.fit(width)).collect()
    }

    /// `left` and `right` are the steps of the factors.
    pub fn multiply(
        self,
        mma: Mma,
        left: &[impl AsRef<[Value<'a>]>],
        right: &[impl AsRef<[Value<'a>]>],
        sum: &[Value<'a>],
    ) -> Vec<Value<'a>> {
        let b = self.b;
        let (left, right) = (self.operands(mma, left), self.operands(mma, right));
        let pairs = left.into_iter().zip(right);
        if let Factors::Integers { bits, signed, saturate } = mma.factors {
            let depth = if bits == 4 && self.halved { 32 } else { 16 };
            let name = format!("i32.16x16x{depth}.iu{bits}");
            // Only the whole sum saturates, and the products alone cannot overflow.
            let start = b.vector(&if saturate { vec![b.u32(0); NATIVE_SUM] } else { sum.to_vec() });
            let total = pairs.fold(start, |total, (left, right)| {
                let [left_signed, right_signed, clamp] =
                    [signed[0], signed[1], false].map(|flag| b.bool(flag));
                self.call(
                    &name,
                    total,
                    left,
                    &[left_signed, left, right_signed, right, total, clamp],
                )
            });
            let total = if saturate { total.apply("sadd.sat", &[b.vector(sum)]) } else { total };
            return registers(total);
        }
        let (name, factor) = match mma.factors {
            Factors::Bf16 => ("bf16", Type::Bf16),
            _ => ("f16", Type::F16),
        };
        let ty = sum_type(mma);
        let name = format!("{ty}.16x16x16.{name}");
        let is_packed = ty == Type::F16 && self.halved;
        let start: Vec<_> = sum.iter().map(|&x| if is_packed { x.fit(16) } else { x }).collect();
        let total = pairs.fold(self.recast(b.vector(&start), ty), |total, (left, right)| {
            let mut arguments = vec![self.recast(left, factor), self.recast(right, factor), total];
            arguments.extend((ty == Type::F16).then(|| b.bool(false)));
            self.call(&name, total, arguments[0], &arguments)
        });
        registers(self.recast(total, if is_packed { Type::B16 } else { Type::B32 }))
    }

    /// A factor's words, as a vector for each instruction. Zeros fill the last.
    fn operands(self, mma: Mma, steps: &[impl AsRef<[Value<'a>]>]) -> Vec<Value<'a>> {
        let size = (self.words() * mma.factors.bits() / 8).max(2) as usize;
        let used = steps.iter().flat_map(|step| &step.as_ref()[..self.words() as usize]);
        let mut words: Vec<_> = used.copied().collect();
        words.resize(words.len().next_multiple_of(size), self.b.u32(0));
        words.chunks(size).map(|words| self.b.vector(words)).collect()
    }

    /// The same bits as a vector of other elements.
    fn recast(self, vector: Value<'a>, element: Type) -> Value<'a> {
        vector.reinterpret(vector_of(self.b.ty(element), vector.width() / element.bits()))
    }

    fn call(self, name: &str, sum: Value<'a>, factor: Value<'a>, x: &[Value<'a>]) -> Value<'a> {
        let [sum_type, factor_type] = [sum, factor].map(|vector| {
            let ty = vector.ty().into_vector_type();
            let kind = if ty.get_element_type().is_float_type() { 'f' } else { 'i' };
            format!("v{}{kind}{}", ty.get_size(), vector.width() / ty.get_size())
        });
        self.b.intrinsic(&format!("amdgcn.wmma.{name}.{sum_type}.{factor_type}"), sum.ty(), x)
    }
}

fn registers(sum: Value<'_>) -> Vec<Value<'_>> {
    (0..NATIVE_SUM as u32).map(|index| sum.element(index).fit(32)).collect()
}
