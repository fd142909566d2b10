//! `wmma`. PTX leaves the layouts of its fragments open, but programs rely on those of sm_80:
//!
//! - They are those of `mma`, whichever way the matrix lies in memory.
//! - `m32n8k16` is two products of 16 rows, and `m8n32k16` is its transpose.
//! - A factor of `f16` has eight registers. The first are used, and the rest repeat them.

use super::{Element, LAYOUTS, SHARED, Shape, arithmetic, elements, no_such_form, require, steps};
use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::matrix::{Factors, Fragment, MatrixOp, Mma, Tile};
use crate::op::{DataOp, Op, Space};
use crate::program::Operand;
use crate::types::Type::{B32, Bf16, F16, F32, F64, S8, S32, Tf32, U8};

const SHAPES: &[(&str, Shape)] = &[
    ("m16n16k16", [16, 16, 16]),
    ("m32n8k16", [32, 8, 16]),
    ("m8n32k16", [8, 32, 16]),
    ("m16n16k8", [16, 16, 8]),
    ("m8n8k4", [8, 8, 4]),
    ("m8n8k32", [8, 8, 32]),
    ("m8n8k128", [8, 8, 128]),
];

const HALF_REGISTERS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Matrix {
    A,
    B,
    Sum,
}

/// The fragment of a matrix, and the length of a row or column, if PTX has such a fragment.
fn fragment(
    matrix: Matrix,
    [m, n, k]: Shape,
    element: Element,
    row_major: bool,
) -> Option<(Fragment, u32)> {
    use Element::{Bit, Nibble, Whole};
    let is_transposed = n == 32;
    // Whether its lines are rows, how many there are, and how long they are.
    let (are_rows, lines, length) = match matrix {
        Matrix::A => (true, m, k),
        Matrix::B => (false, n, k),
        Matrix::Sum if is_transposed => (false, n, m),
        Matrix::Sum => (true, m, n),
    };
    let (bits, lines_are_strided) = (element.bits(), are_rows == row_major);
    let exists = match (matrix, element) {
        (_, Whole(F64)) => k == 4,
        (_, Whole(F16)) => k == 16,
        (Matrix::Sum, Whole(F32)) => k > 4,
        (Matrix::Sum, Whole(S32)) => k > 8,
        (Matrix::Sum, _) | (_, Whole(F32 | S32)) => false,
        (_, Whole(Tf32)) => k == 8,
        (_, Whole(ty)) => k == 16 && matches!(ty, Bf16 | S8 | U8),
        (_, Nibble { .. } | Bit) => k * bits == 128 && lines_are_strided,
    };
    let (run, along) = match matrix {
        Matrix::Sum => (2, length / 8),
        _ => ((32 / bits).max(1), steps(k, bits)?),
    };
    let abreast = if lines == 8 || matrix == Matrix::B && !is_transposed { 1 } else { 2 };
    let fragment = Fragment { bits, run, across: lines / 8, along, abreast, lines_are_strided };
    exists.then_some((fragment, if lines_are_strided { length } else { lines }))
}

impl<'a> Decoder<'a, '_> {
    pub(super) fn wmma(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        require(m, &["sync"])?;
        if !m.flag("aligned") && self.globals.index.interface.version >= (6, 3) {
            require(m, &["aligned"])?;
        }
        let shape = m.required(SHAPES)?;
        match m.required(&[("load", Some(true)), ("store", Some(false)), ("mma", None)])? {
            Some(is_load) => self.move_fragment(m, shape, is_load, operands),
            None => self.multiply_fragments(m, shape, operands),
        }
    }

    fn move_fragment(
        &mut self,
        m: &mut Modifiers<'_>,
        shape: Shape,
        is_load: bool,
        operands: Operands<'a>,
    ) -> Result<()> {
        let loaded = [("a", Matrix::A), ("b", Matrix::B), ("c", Matrix::Sum)];
        let matrix = m.required(if is_load { &loaded[..] } else { &[("d", Matrix::Sum)] })?;
        let row_major = m.required(LAYOUTS)?;
        let space = m.option(SHARED).or_else(|| m.option(&[("global", Space::Global)]));
        let [element] = elements(m)[..] else { return Err(no_such_form(m)) };
        let (fragment, length) =
            fragment(matrix, shape, element, row_major).ok_or_else(|| no_such_form(m))?;
        m.finish()?;

        let ((true, [values, address, rest @ ..]) | (false, [address, values, rest @ ..])) =
            (is_load, operands)
        else {
            return Err(wrong_count());
        };
        let stride = match rest {
            [] => Value::Known(Operand::Immediate(length.into())),
            [stride] => self.scalar(stride)?,
            _ => return Err(wrong_count()),
        };
        let space = space.unwrap_or(Space::Generic);
        let (access, base) = self.matrix_access(Tile::Strided(fragment), space, address)?;
        let count = access.registers().len();
        if matrix == Matrix::Sum || element != Element::Whole(F16) {
            let values = self.registers_of(values, count)?;
            return self.move_matrix(access, is_load, vec![base, stride], values);
        }
        let (results, distinct) = (self.registers_of(values, HALF_REGISTERS)?, self.spare(count));
        self.move_matrix(access, true, vec![base, stride], distinct.clone())?;
        self.copy_fragment(results, distinct.repeat(HALF_REGISTERS / count))
    }

    fn multiply_fragments(
        &mut self,
        m: &mut Modifiers<'_>,
        shape: Shape,
        operands: Operands<'a>,
    ) -> Result<()> {
        let (mma, sizes) = product(m, shape)?;
        m.finish()?;
        let [results, left, right, addend] = operands else { return Err(wrong_count()) };
        let mut factors = Vec::new();
        for (syntax, size) in [left, right].into_iter().zip(sizes) {
            let count = if mma.factors == Factors::F16 { HALF_REGISTERS } else { size };
            factors.push(self.registers_of(syntax, count)?[..size].to_vec());
        }
        if shape[1] == 32 {
            factors.reverse();
        }
        let [left_types, _, addend_types] = mma.operand_types();
        let (parts, result_types) = (factors[0].len() / left_types.len(), mma.sum(mma.result));
        let addend = self.registers_of(addend, parts * addend_types.len())?;
        let results = self.registers_of(results, parts * result_types.len())?;
        // One part's results may be another's inputs.
        let staged = if parts == 1 { results.clone() } else { self.spare(results.len()) };
        let inputs = factors[0].chunks(left_types.len()).zip(addend.chunks(addend_types.len()));
        for ((left, addend), results) in inputs.zip(staged.chunks(result_types.len())) {
            let (op, inputs) = (MatrixOp::Mma(mma), [left, &factors[1], addend].concat());
            self.emit_values(Op::Matrix(op), results.to_vec(), inputs)?;
        }
        if parts == 1 { Ok(()) } else { self.copy_fragment(results, staged) }
    }

    fn spare(&mut self, count: usize) -> Vec<Value> {
        (0..count)
            .map(|_| Value::Known(Operand::Register(self.function.new_register(B32))))
            .collect()
    }

    fn copy_fragment(&mut self, to: Vec<Value>, from: Vec<Value>) -> Result<()> {
        self.emit_values(Op::Data(DataOp::Move(to.len() as u32), B32), to, from)
    }
}

/// The product of up to 16 rows that `wmma.mma` is made of, and how many registers A and B fill.
fn product(m: &mut Modifiers<'_>, shape @ [rows, columns, _]: Shape) -> Result<(Mma, [usize; 2])> {
    let (row_major, mut types) = ([m.required(LAYOUTS)?, m.required(LAYOUTS)?], elements(m));
    let mut truncates = false;
    if let [result, addend] = types[..] {
        types = vec![result, Element::Whole(F16), Element::Whole(F16), addend];
        // PTX has `.satfinite` for floats before 6.5. This is all that NVIDIA makes of it.
        truncates = m.flag("satfinite") && result.bits() < addend.bits();
    }
    let (factors, addend, result) = arithmetic(m, &types).ok_or_else(|| no_such_form(m))?;
    let sides = [(Matrix::A, row_major[0]), (Matrix::B, row_major[1])];
    let [Some((left, _)), Some((right, _))] =
        sides.map(|(matrix, row_major)| fragment(matrix, shape, types[1], row_major))
    else {
        if [rows, columns] == [16, 16] && matches!(factors.bits(), 4 | 64) {
            let message =
                "`wmma.mma` of this shape and type is not supported: PTX does not define it";
            return Err(Fault::unsupported(format!(
                "{message}, and `wmma.load` has no fragments for it"
            )));
        }
        return Err(no_such_form(m));
    };
    if types[1] != types[2] {
        return Err(no_such_form(m));
    }
    let [rows, columns] = if rows == columns { [rows / 8; 2] } else { [2, 1] };
    let mma =
        Mma { factors, rows, columns, steps: left.along, addend, result, truncates, sparse: None };
    Ok((mma, [left, right].map(|factor| (factor.across * factor.along) as usize)))
}
