//! `suld`, `sust` and `sured`. Each finds its address, and is then an ordinary access to memory.

use ptx_parser::ast;

use super::{GEOMETRIES, ZERO, bracketed};
use crate::decode::body::Decoder;
use crate::decode::modifiers::Modifiers;
use crate::decode::operands::{Operands, Value, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::texture::{Query, TextureOp, Unit};
use crate::op::{AtomicOp, DataOp, Logic, Memory, MemoryOp, Op, Order, Scope, Space};
use crate::program::{Operand, Register};
use crate::system::Failure;
use crate::texture::Reference;
use crate::types::Type::{self, B8, B16, B32, B64, Pred, S32, S64, U32, U64};

/// What happens to an access outside the surface.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outside {
    Trap,
    Clamp,
    Zero,
}

const REDUCTIONS: &[(&str, AtomicOp)] = &[
    ("add", AtomicOp::Add),
    ("min", AtomicOp::Min),
    ("max", AtomicOp::Max),
    ("and", AtomicOp::Logic(Logic::And)),
    ("or", AtomicOp::Logic(Logic::Or)),
];

fn known(register: Register) -> Value {
    Value::Known(Operand::Register(register))
}

fn access(op: MemoryOp, ty: Type, lanes: u32) -> Op {
    let order = if matches!(op, MemoryOp::Atomic(_)) { Order::Relaxed } else { Order::Weak };
    Op::Memory(Memory { op, space: Space::Global, ty, lanes, offset: 0, order, scope: Scope::Gpu })
}

/// The access, the type of its values and their number.
fn kind(m: &mut Modifiers<'_>, is_formatted: bool) -> Result<(MemoryOp, Type, u32)> {
    if m.opcode == "sured" {
        let op = m.required(REDUCTIONS)?;
        let types: &[_] = match (op, is_formatted) {
            (AtomicOp::Min | AtomicOp::Max, true) => &[B32, B64],
            (AtomicOp::Logic(_), _) | (_, true) => &[B32],
            (AtomicOp::Add, _) => &[U32, S32, U64],
            _ => &[U32, S32, U64, S64],
        };
        return Ok((MemoryOp::Atomic(op), m.ty(&[types])?, 1));
    }
    m.ignore(|word| matches!(word, "ca" | "cg" | "cs" | "cv" | "wb" | "wt"));
    let op = if m.opcode == "suld" { MemoryOp::Load { read_only: false } } else { MemoryOp::Store };
    let (lanes, ty) =
        (m.lanes(), m.ty(&[&[B32], if is_formatted { &[] } else { &[B8, B16, B64] }])?);
    if lanes > 4 || lanes * ty.bytes() > 16 {
        return Err(Fault::malformed("the vector is too long for a surface"));
    }
    Ok((op, ty, lanes))
}

impl<'a> Decoder<'a, '_> {
    pub(super) fn surface(&mut self, m: &mut Modifiers<'_>, operands: Operands<'a>) -> Result<()> {
        let formats = [("b", false), ("p", true)];
        let is_formatted = m.required(&formats[..if m.opcode == "suld" { 1 } else { 2 }])?;
        let geometry = m.required(&GEOMETRIES[..if m.opcode == "sured" { 3 } else { 5 }])?;
        let outside = m.required(&[
            ("trap", Outside::Trap),
            ("clamp", Outside::Clamp),
            ("zero", Outside::Zero),
        ])?;
        let (op, ty, lanes) = kind(m, is_formatted)?;
        m.finish()?;
        let ((MemoryOp::Load { .. }, [values, place]) | (_, [place, values])) = (op, operands)
        else {
            return Err(wrong_count());
        };
        let [handle, coordinates]: &[ast::Operand<'a>] = bracketed(place)? else {
            return Err(wrong_count());
        };
        let handle = self.handle(handle, &[Reference::Surface])?;
        let (position, values) = (self.position(coordinates, geometry)?, self.vector(values)?);
        if values.len() != lanes as usize {
            return Err(wrong_count());
        }
        let unit = match (is_formatted, op) {
            (false, _) => Unit::Bytes(lanes * ty.bytes()),
            (true, MemoryOp::Store) => Unit::Texels,
            (true, _) => Unit::Values(ty.bytes()),
        };
        let clamps = outside == Outside::Clamp;
        let locate = Op::Texture(TextureOp::Locate { geometry: geometry.0, unit, clamps });

        self.unguarded(|this| {
            let found = [U64, Pred, Pred].map(|ty| this.function.new_register(ty));
            this.emit_values(locate, found.map(known).into(), [&[handle][..], &position].concat())?;
            let [address, is_inside, is_misaligned] = found;
            if matches!(unit, Unit::Bytes(2..)) {
                this.guarded(Operand::Register(is_misaligned), |this| {
                    this.fail(Failure::MisalignedSurfaceAccess)
                })?;
            }
            this.guarded(Operand::Not(is_inside), |this| match (outside, op) {
                (Outside::Trap, _) => this.fail(Failure::OutsideSurface),
                (_, MemoryOp::Load { .. }) => this.clear(&values),
                _ => Ok(()),
            })?;
            let address = known(address);
            this.guarded(Operand::Register(is_inside), |this| match op {
                MemoryOp::Load { .. } => {
                    this.emit_values(access(op, ty, lanes), values, vec![address])
                }
                MemoryOp::Store if is_formatted => {
                    let mut inputs = [vec![handle, address], values].concat();
                    inputs.resize(6, ZERO);
                    this.emit_values(Op::Texture(TextureOp::StoreFormatted), Vec::new(), inputs)
                }
                MemoryOp::Store => this.emit_values(
                    access(op, ty, lanes),
                    Vec::new(),
                    [vec![address], values].concat(),
                ),
                MemoryOp::Atomic(AtomicOp::Min | AtomicOp::Max) if is_formatted => {
                    this.unguarded(|this| this.extreme(op, ty, handle, vec![address, values[0]]))
                }
                MemoryOp::Atomic(_) => {
                    this.emit_values(access(op, ty, 1), vec![Value::Sink], vec![address, values[0]])
                }
            })
        })
    }

    fn clear(&mut self, results: &[Value]) -> Result<()> {
        for &result in results {
            if let Value::Known(Operand::Register(register)) = result {
                let zero = Op::Data(DataOp::Move(1), self.function.registers[register.0]);
                self.push(zero, vec![Some(register)], vec![Operand::Immediate(0)]);
            }
        }
        Ok(())
    }

    /// A minimum or maximum that is signed if the surface's format is.
    fn extreme(&mut self, op: MemoryOp, ty: Type, handle: Value, inputs: Vec<Value>) -> Result<()> {
        let is_signed = self.function.new_register(Pred);
        let query = Op::Texture(TextureOp::Query(Query::IsSigned));
        self.emit_values(query, vec![known(is_signed)], vec![handle, ZERO])?;
        let types = if ty == B32 { [S32, U32] } else { [S64, U64] };
        for (guard, ty) in
            [Operand::Register(is_signed), Operand::Not(is_signed)].into_iter().zip(types)
        {
            self.guarded(guard, |this| {
                this.emit_values(access(op, ty, 1), vec![Value::Sink], inputs.clone())
            })?;
        }
        Ok(())
    }
}
