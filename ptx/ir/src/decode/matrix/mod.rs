//! The matrix instructions: `mma`, `ldmatrix` and their relatives here, and `wmma` beside them.

mod wmma;

use ptx_parser::ast;

use super::body::Decoder;
use super::modifiers::{Modifiers, ROUNDINGS};
use super::operands::{Operands, Value, not_an_address, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::matrix::{Factors, MatrixAccess, MatrixOp, Mma, QuadPairs, Tile};
use crate::op::{Logic, Op, Rounding, Space};
use crate::program::Operand;
use crate::types::Type;

/// The sizes `m`, `n` and `k`.
type Shape = [u32; 3];

const SHAPES: &[(&str, Shape)] = &[
    ("m8n8k4", [8, 8, 4]),
    ("m8n8k16", [8, 8, 16]),
    ("m8n8k32", [8, 8, 32]),
    ("m8n8k128", [8, 8, 128]),
    ("m16n8k4", [16, 8, 4]),
    ("m16n8k8", [16, 8, 8]),
    ("m16n8k16", [16, 8, 16]),
    ("m16n8k32", [16, 8, 32]),
    ("m16n8k64", [16, 8, 64]),
    ("m16n8k128", [16, 8, 128]),
    ("m16n8k256", [16, 8, 256]),
];

/// The type of an element. `Type` has none that is narrower than a byte.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    Whole(Type),
    Nibble { signed: bool },
    Bit,
}

const ELEMENTS: &[(&str, Element)] = &[
    ("f16", Element::Whole(Type::F16)),
    ("bf16", Element::Whole(Type::Bf16)),
    ("tf32", Element::Whole(Type::Tf32)),
    ("f32", Element::Whole(Type::F32)),
    ("f64", Element::Whole(Type::F64)),
    ("s32", Element::Whole(Type::S32)),
    ("s8", Element::Whole(Type::S8)),
    ("u8", Element::Whole(Type::U8)),
    ("s4", Element::Nibble { signed: true }),
    ("u4", Element::Nibble { signed: false }),
    ("b1", Element::Bit),
];

/// Whether each is row-major.
const LAYOUTS: &[(&str, bool)] = &[("row", true), ("col", false)];

const SHARED: &[(&str, Space)] = &[("shared", Space::Shared), ("shared::cta", Space::Shared)];

impl Element {
    fn bits(self) -> u32 {
        match self {
            Self::Whole(ty) => ty.bits(),
            Self::Nibble { .. } => 4,
            Self::Bit => 1,
        }
    }
}

fn require(m: &mut Modifiers<'_>, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| !m.flag(name)) {
        Some(name) => Err(Fault::malformed(format!("`{}` needs `.{name}`", m.opcode))),
        None => Ok(()),
    }
}

/// Takes the types, in order.
fn elements(m: &mut Modifiers<'_>) -> Vec<Element> {
    std::iter::from_fn(|| m.option(ELEMENTS)).collect()
}

/// Blames a modifier that is left, if there is one: it may be a type that we do not know.
fn no_such_form(m: &Modifiers<'_>) -> Fault {
    let message = || format!("`{}` has no form with this shape, layout and types", m.opcode);
    m.finish().err().unwrap_or_else(|| Fault::malformed(message()))
}

/// How many blocks a line of `k` elements has, if they are whole.
fn steps(k: u32, bits: u32) -> Option<u32> {
    let per_step = (128 / bits).max(4);
    k.is_multiple_of(per_step).then_some(k / per_step)
}

/// The factors and the types of C and D, from the types of D, A, B and C and what goes with them.
fn arithmetic(m: &mut Modifiers<'_>, types: &[Element]) -> Option<(Factors, Type, Type)> {
    use Element::{Bit, Nibble, Whole};
    use Type::{Bf16, F16, F32, F64, S8, S32, Tf32, U8};
    let &[Whole(result), left, right, Whole(addend)] = types else { return None };
    let mut integers =
        |bits, signed| Factors::Integers { bits, signed, saturate: m.flag("satfinite") };
    let factors = match (result, left, right, addend) {
        (F16 | F32, Whole(F16), Whole(F16), F16 | F32) => Factors::F16,
        (F32, Whole(Bf16), Whole(Bf16), F32) => Factors::Bf16,
        (F32, Whole(Tf32), Whole(Tf32), F32) => Factors::Tf32,
        (S32, Whole(a @ (S8 | U8)), Whole(b @ (S8 | U8)), S32) => integers(8, [a == S8, b == S8]),
        (S32, Nibble { signed: a }, Nibble { signed: b }, S32) => integers(4, [a, b]),
        (F64, Whole(F64), Whole(F64), F64) => {
            Factors::F64(m.option(ROUNDINGS).unwrap_or(Rounding::Nearest))
        }
        (S32, Bit, Bit, S32) if m.flag("popc") => {
            Factors::Bits(m.option(&[("xor", Logic::Xor), ("and", Logic::And)])?)
        }
        _ => return None,
    };
    Some((factors, addend, result))
}

/// The operation of an `mma`. A sparse one has the selector 0.
fn product(m: &mut Modifiers<'_>) -> Result<MatrixOp> {
    let is_sparse = m.flag("sp") || m.flag("sp::ordered_metadata");
    let shape @ [rows, _, k] = m.required(SHAPES)?;
    let (row_major, types) = ([m.required(LAYOUTS)?, m.required(LAYOUTS)?], elements(m));
    let (factors, addend, result) = arithmetic(m, &types).ok_or_else(|| no_such_form(m))?;
    if shape == [8, 8, 4] && factors == Factors::F16 && !is_sparse && addend.bits() <= result.bits()
    {
        return Ok(MatrixOp::QuadPairs(QuadPairs { row_major, addend, result }));
    }
    let allowed: &[u32] = match (factors, rows, is_sparse) {
        (Factors::F64(_) | Factors::Bits(_), _, true) | (_, 8, true) => &[],
        (_, _, true) => &[2, 4],
        (Factors::F16 | Factors::Bf16 | Factors::Tf32, 8, _) => &[],
        (_, 8, _) => &[1],
        (Factors::F64(_), ..) => &[1, 2, 4],
        _ => &[1, 2],
    };
    let steps = steps(k, factors.bits())
        .filter(|steps| allowed.contains(steps) && addend == result && row_major == [true, false])
        .ok_or_else(|| no_such_form(m))?;
    let sparse = is_sparse.then_some(0);
    Ok(MatrixOp::Mma(Mma {
        factors,
        rows: rows / 8,
        columns: 1,
        steps,
        addend,
        result,
        truncates: false,
        sparse,
    }))
}

/// Which of a quad's lanes hold the metadata.
fn selector(mma: Mma, syntax: &ast::Operand<'_>) -> Result<u32> {
    let holders = if mma.factors.bits() < 16 { mma.steps } else { mma.steps / 2 };
    let last = 4 / holders - 1;
    let given =
        if let ast::Operand::Constant(constant) = syntax { constant.integer() } else { None };
    let selector =
        given.filter(|&selector| selector <= last.into()).map(|selector| selector as u32);
    selector.ok_or_else(|| {
        Fault::malformed(format!("the sparsity selector must be a constant from 0 to {last}"))
    })
}

impl<'a> Decoder<'a, '_> {
    pub fn matrix(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        if m.opcode == "wmma" {
            return self.wmma(m, operands);
        }
        require(m, &["sync", "aligned"])?;
        match m.opcode {
            "mma" => self.mma(m, operands),
            "ldmatrix" | "stmatrix" => self.listed(m, operands),
            "movmatrix" => {
                require(m, &["m8n8", "trans", "b16"])?;
                m.finish()?;
                self.emit(Op::Matrix(MatrixOp::Transpose), operands)
            }
            _ => Err(Fault::misrouted()),
        }
    }

    fn mma(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let mut op = product(m)?;
        m.finish()?;
        let ([results, matrices @ ..], rest): (&[_; 4], _) =
            operands.split_first_chunk().ok_or_else(wrong_count)?;
        let counts = match op {
            MatrixOp::Mma(mma) => mma.operand_types().map(|types| types.len()),
            _ => [2, 2, op.signature().inputs.len() - 4],
        };
        let mut inputs = Vec::new();
        for (matrix, count) in matrices.iter().zip(counts) {
            inputs.extend(self.registers_of(matrix, count)?);
        }
        match (&mut op, rest) {
            (MatrixOp::Mma(mma @ Mma { sparse: Some(_), .. }), [metadata, lanes]) => {
                mma.sparse = Some(selector(*mma, lanes)?);
                inputs.push(self.scalar(metadata)?);
            }
            (_, []) => {}
            _ => return Err(wrong_count()),
        }
        let results = self.registers_of(results, op.signature().results.len())?;
        self.emit_values(Op::Matrix(op), results, inputs)
    }

    /// `ldmatrix` and `stmatrix`, whose generic addresses must be in shared memory too.
    fn listed(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let blocks = m.required(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let tile = Tile::Listed { blocks, transposed: m.flag("trans") };
        m.option(SHARED);
        let needed = require(m, &["m8n8", "b16"]);
        m.finish().and(needed)?;
        let is_load = m.opcode == "ldmatrix";
        let ((true, [values, address]) | (false, [address, values])) = (is_load, operands) else {
            return Err(wrong_count());
        };
        let (access, base) = self.matrix_access(tile, Space::Shared, address)?;
        if access.space != Space::Shared {
            return Err(Fault::malformed(format!("`{}` needs shared memory", m.opcode)));
        }
        let values = self.registers_of(values, blocks as usize)?;
        self.move_matrix(access, is_load, vec![base], values)
    }

    /// The elements of a vector that must have `count`.
    fn registers_of(&mut self, syntax: &'a ast::Operand<'a>, count: usize) -> Result<Vec<Value>> {
        let values = self.vector(syntax)?;
        if values.len() == count {
            return Ok(values);
        }
        Err(Fault::malformed(format!("a fragment has {} registers, not {count}", values.len())))
    }

    /// An access, and the base of its address.
    fn matrix_access(
        &mut self,
        tile: Tile,
        named: Space,
        syntax: &'a ast::Operand<'a>,
    ) -> Result<(MatrixAccess, Value)> {
        let (base, offset) = match syntax {
            ast::Operand::Memory(parts) if parts.len() == 1 => self.displaced(&parts[0])?,
            _ => return Err(not_an_address()),
        };
        let (space, address) = match base {
            Operand::Address(place, _) => (self.space_of(place), Type::U64),
            Operand::Register(id) if self.function.registers[id.0].bits() == 32 => {
                (named, Type::U32)
            }
            _ => (named, Type::U64),
        };
        if !matches!(space, Space::Generic | Space::Global | Space::Shared) {
            return Err(Fault::malformed("a matrix must be in global or shared memory"));
        }
        Ok((MatrixAccess { tile, space, address, offset }, Value::Known(base)))
    }

    fn move_matrix(
        &mut self,
        access: MatrixAccess,
        is_load: bool,
        place: Vec<Value>,
        values: Vec<Value>,
    ) -> Result<()> {
        if is_load {
            return self.emit_values(Op::Matrix(MatrixOp::Load(access)), values, place);
        }
        self.emit_values(Op::Matrix(MatrixOp::Store(access)), Vec::new(), [place, values].concat())
    }
}
