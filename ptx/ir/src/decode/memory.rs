//! Loads, stores, atomics and address conversions.

use ptx_parser::ast;

use super::arithmetic::{FLOATS, HALVES, INTEGERS, UNTYPED};
use super::body::Decoder;
use super::modifiers::{LOGIC, Modifiers};
use super::operands::{Operands, Value, not_an_address, wrong_count};
use crate::diagnostic::{Fault, Result};
use crate::op::{AddressOp, AtomicOp, Memory, MemoryOp, Op, Order, Scope, Space};
use crate::program::Operand;
use crate::types::Type::{self, *};

const SPACES: &[(&str, Space)] = &[
    ("global", Space::Global),
    ("const", Space::Const),
    ("shared", Space::Shared),
    ("shared::cta", Space::Shared),
    ("local", Space::Local),
    ("param", Space::Param),
    ("param::entry", Space::Param),
    ("param::func", Space::Local),
];

pub(super) const SCOPES: &[(&str, Scope)] =
    &[("cta", Scope::Cta), ("cluster", Scope::Gpu), ("gpu", Scope::Gpu), ("sys", Scope::Sys)];

const WEAK: (&str, Order) = ("weak", Order::Weak);
const VOLATILE: (&str, Order) = ("volatile", Order::Volatile);
const RELAXED: (&str, Order) = ("relaxed", Order::Relaxed);
pub(super) const ACQUIRE: (&str, Order) = ("acquire", Order::Acquire);
pub(super) const RELEASE: (&str, Order) = ("release", Order::Release);
pub(super) const ACQ_REL: (&str, Order) = ("acq_rel", Order::AcqRel);

const ATOMICS: &[(&str, AtomicOp)] = &[
    ("add", AtomicOp::Add),
    ("cas", AtomicOp::Cas),
    ("exch", AtomicOp::Exch),
    ("inc", AtomicOp::Inc),
    ("dec", AtomicOp::Dec),
    ("min", AtomicOp::Min),
    ("max", AtomicOp::Max),
];

/// What `ld` and `st` can move.
const MOVABLE: &[&[Type]] = &[&[B8, U8, S8, B128], UNTYPED, INTEGERS, FLOATS];

fn load(m: &mut Modifiers<'_>) -> Result<(MemoryOp, Type, Order)> {
    let read_only = m.flag("nc") || m.opcode == "ldu";
    // Programs count on these two to see what other blocks have written.
    let bypass = m.option(&[("cg", Order::Relaxed), ("cv", Order::Volatile)]);
    let order = m.option(&[WEAK, VOLATILE, RELAXED, ACQUIRE]).or(bypass.filter(|_| !read_only));
    Ok((MemoryOp::Load { read_only }, m.ty(MOVABLE)?, order.unwrap_or(Order::Weak)))
}

fn store(m: &mut Modifiers<'_>) -> Result<(MemoryOp, Type, Order)> {
    m.ignore(|word| matches!(word, "wb" | "cg" | "wt"));
    let order = m.option(&[WEAK, VOLATILE, RELAXED, RELEASE]).unwrap_or(Order::Weak);
    Ok((MemoryOp::Store, m.ty(MOVABLE)?, order))
}

fn atomic(m: &mut Modifiers<'_>) -> Result<(MemoryOp, Type, Order)> {
    let op = m.option(LOGIC).map_or_else(|| m.required(ATOMICS), |op| Ok(AtomicOp::Logic(op)))?;
    let ty = m.ty(match op {
        AtomicOp::Add => &[&[U32, S32, U64, S64], FLOATS, HALVES],
        AtomicOp::Min | AtomicOp::Max => &[&[U32, S32, U64, S64]],
        AtomicOp::Inc | AtomicOp::Dec => &[&[U32]],
        AtomicOp::Cas => &[UNTYPED],
        AtomicOp::Exch | AtomicOp::Logic(_) => &[&[B32, B64]],
    })?;
    if HALVES.contains(&ty) {
        m.required(&[("noftz", ())])?;
    }
    let order = m.option(&[RELAXED, ACQUIRE, RELEASE, ACQ_REL]).unwrap_or(Order::Relaxed);
    Ok((MemoryOp::Atomic(op), ty, order))
}

impl<'a> Decoder<'a, '_> {
    /// The state space that a modifier names. Outside a kernel, parameters are local memory.
    fn space(&self, space: Space) -> Space {
        if space == Space::Param && !self.is_kernel { Space::Local } else { space }
    }

    pub fn memory(&mut self, m: &mut Modifiers<'_>, mut operands: Operands<'a>) -> Result<()> {
        if m.flag("L2::cache_hint") {
            operands = operands.split_last().ok_or_else(wrong_count)?.1;
        }
        let is_mmio = m.flag("mmio");
        m.ignore(|word| {
            matches!(word, "ca" | "cs" | "lu")
                || word.starts_with("L1::")
                || word.starts_with("L2::")
        });
        if let Some(feature) = m.option(&[("async", "async"), ("bulk", "bulk")]) {
            return Err(m.refuse(feature));
        }
        let (op, ty, order) = match m.opcode {
            "ld" | "ldu" => load(m)?,
            "st" => store(m)?,
            _ => atomic(m)?,
        };
        let order = if is_mmio && order == Order::Relaxed { Order::Volatile } else { order };
        let named_space = self.space(m.option(SPACES).unwrap_or(Space::Generic));
        let (lanes, scope) = (m.lanes(), m.option(SCOPES).unwrap_or(Scope::Gpu));
        m.finish()?;

        let (results, address, values) = match (m.opcode, operands) {
            ("st", [address, values @ ..]) => (Vec::new(), address, values),
            ("red", [address, values @ ..]) => (vec![Value::Sink; lanes as usize], address, values),
            (_, [results, address, values @ ..]) => (self.vector(results)?, address, values),
            _ => return Err(wrong_count()),
        };
        let (base, offset) = match address {
            ast::Operand::Memory(parts) if parts.len() == 1 => self.displaced(&parts[0])?,
            ast::Operand::Element(..) => self.displaced(address)?,
            _ => return Err(not_an_address()),
        };
        let space = match base {
            Operand::Address(place, _) => self.space_of(place),
            _ => named_space,
        };
        if matches!(space, Space::Const | Space::Param) && !matches!(op, MemoryOp::Load { .. }) {
            return Err(Fault::malformed("constants and a kernel's parameters are read-only"));
        }
        let mut inputs = vec![Value::Known(base)];
        for value in values {
            inputs.extend(self.vector(value)?);
        }
        let access = Memory { op, space, ty, lanes, offset, order, scope };
        self.emit_values(Op::Memory(access), results, inputs)
    }

    pub fn address_op(&self, m: &mut Modifiers<'_>) -> Result<Op> {
        if m.flag("shared::cluster") {
            return Err(m.refuse("shared::cluster"));
        }
        let space = self.space(m.required(SPACES)?);
        Ok(match (m.opcode, space) {
            // Both are global memory here, so an address does not tell them apart.
            ("isspacep", Space::Const) => return Err(m.refuse("const")),
            ("isspacep", Space::Param) => return Err(m.refuse("param")),
            ("isspacep", _) => Op::Address(AddressOp::IsIn, space, U64),
            _ if m.flag("to") => Op::Address(AddressOp::FromGeneric, space, m.ty(&[&[U64]])?),
            _ => Op::Address(AddressOp::ToGeneric, space, m.ty(&[&[U64]])?),
        })
    }
}
