//! Loads, stores, atomics and address conversions.

use ptx_parser::ast;

use super::arithmetic::{FLOATS, HALVES, INTEGERS, UNTYPED};
use super::body::Decoder;
use super::modifiers::{LOGIC, Modifiers};
use super::operands::{Operands, Value, not_an_address, wrong_count};
use super::scopes::Binding;
use crate::diagnostic::{Fault, Result};
use crate::op::{AtomicOp, Memory, MemoryOp, Op, Order, Scope, Space};
use crate::program::Operand;
use crate::types::Type::{self, *};

pub(super) const SPACES: &[(&str, Space)] = &[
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
    pub fn space(&self, space: Space) -> Space {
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
        let address = match address {
            ast::Operand::Memory(parts) if parts.len() == 1 => &parts[0],
            ast::Operand::Element(..) => address,
            _ => return Err(not_an_address()),
        };
        let (base, offset) = self.displaced(address)?;
        let space = match (base, address) {
            (Operand::Address(place, _), _) => self.space_of(place),
            (_, ast::Operand::Element(name, _)) => match self.resolve(name)? {
                Binding::Memory(place, _) => self.space_of(place),
                _ => named_space,
            },
            // The only parameters that a kernel can write are those of its calls.
            _ if named_space == Space::Param && op == MemoryOp::Store => Space::Local,
            _ => named_space,
        };
        if matches!(space, Space::Const | Space::Param) && !matches!(op, MemoryOp::Load { .. }) {
            return Err(Fault::malformed("constants and a kernel's parameters are read-only"));
        }
        let mut inputs = vec![Value::Known(base)];
        for value in values {
            inputs.extend(self.vector(value)?);
        }
        if lanes * ty.bytes() == 32 && inputs.iter().any(|it| matches!(it, Value::Sink)) {
            return Err(Fault::unsupported("a store that leaves elements out is not supported"));
        }
        let access = Memory { op, space, ty, lanes, offset, order, scope };
        self.emit_values(Op::Memory(access), results, inputs)
    }
}
