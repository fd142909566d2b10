//! How a value differs between the lanes of a warp, bit by bit.
//!
//! That is fine enough to see that `%tid.x < 32` and `%tid.x / 32` are the same throughout a warp,
//! and `%laneid / 8` throughout a tile. It presumes that a row of the block is a whole number of
//! warps, except along [`ROWS`].

use super::flow::Flow;
use crate::op::{
    BitOp, Compare, Convert, DataOp, FloatOp, IntegerOp, Logic, Memory, MemoryOp, Op, Product,
    Relation, Shuffle, Space, Special, ThreadsOp, WarpOp,
};
use crate::program::{Instruction, Operand, Register};
use crate::types::Type;

/// A set of ways in which two lanes differ: in each of the five bits of their number, and in row.
pub(super) type Axes = u8;
pub(super) const LANES: Axes = 0x1f;
pub(super) const ROWS: Axes = 0x20;
const AXES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Spread {
    /// For each axis, the bits that may change along it.
    along: [u64; AXES],
    /// The bits that may be set at all.
    possible: u64,
}

/// The bits up to the highest one that is set.
fn up_to_highest(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// The bits from the lowest one that is set.
fn from_lowest(bits: u64) -> u64 {
    bits | bits.wrapping_neg()
}

impl Spread {
    pub const fn constant(possible: u64) -> Self {
        Self { along: [0; AXES], possible }
    }

    /// Any value, which changes along these axes only.
    pub fn any(axes: Axes) -> Self {
        Self::build(u64::MAX, |axis| if axes >> axis & 1 == 1 { u64::MAX } else { 0 })
    }

    fn build(possible: u64, along: impl Fn(usize) -> u64) -> Self {
        Self { along: std::array::from_fn(|axis| along(axis) & possible), possible }
    }

    fn map(self, f: impl Fn(u64) -> u64) -> Self {
        Self::build(f(self.possible), |axis| f(self.along[axis]))
    }

    pub fn axes(self) -> Axes {
        (0..AXES).map(|axis| Axes::from(self.along[axis] != 0) << axis).sum()
    }

    pub fn union(self, other: Self) -> Self {
        Self::build(self.possible | other.possible, |axis| self.along[axis] | other.along[axis])
    }

    /// The union, but in one step for a counter, which would else gain a bit in each.
    pub fn outgrown_by(self, new: Self) -> Self {
        let both = self.union(new);
        let grows = self.possible != 0 && both.possible > up_to_highest(self.possible);
        Self { possible: if grows { from_lowest(both.possible) } else { both.possible }, ..both }
    }

    /// The same value, or another of its kind, as something that changes along `axes` decides.
    pub fn chosen_along(self, axes: Axes) -> Self {
        Self::build(self.possible, |axis| self.union(Self::any(axes)).along[axis])
    }

    pub fn and(self, other: Self) -> Self {
        Self::build(self.possible & other.possible, |axis| self.union(other).along[axis])
    }

    /// The value in the bits of `ty`, extended to 64.
    fn extended(self, ty: Type) -> Self {
        let unused = 64u32.saturating_sub(ty.bits());
        self.map(|bits| match ty.is_signed() {
            true => ((bits << unused) as i64 >> unused) as u64,
            false => bits << unused >> unused,
        })
    }

    fn plus(self, other: Self) -> Self {
        let (both, carrying) = (self.union(other), self.possible & other.possible);
        let reach = up_to_highest(both.possible) << 1 | 1;
        Self::build(both.possible | from_lowest(carrying) & reach, |axis| {
            let bits = both.along[axis];
            if carrying & up_to_highest(bits) == 0 { bits } else { from_lowest(bits) }
        })
    }

    fn times(self, other: Self) -> Self {
        let scaled =
            |bits: u64, by: Self| bits.checked_shl(by.possible.trailing_zeros()).unwrap_or(0);
        let is_shift = |by: Self| by.possible.is_power_of_two() && by.axes() == 0;
        match (is_shift(other), is_shift(self)) {
            (true, _) => self.map(|bits| scaled(bits, other)),
            (_, true) => other.map(|bits| scaled(bits, self)),
            _ => Self::build(from_lowest(scaled(self.possible, other)), |axis| {
                from_lowest(scaled(self.along[axis], other) | scaled(other.along[axis], self))
            }),
        }
    }

    /// Along which axes it matters that this is below `bound`, whose low bits may be zeros.
    fn below(self, bound: Self) -> Axes {
        let matters = |axis: usize| bound.possible & up_to_highest(self.along[axis]) != 0;
        let crosses_sign = |axis: usize| self.along[axis] >> 63 == 1;
        let axes = (0..AXES).map(|axis| Axes::from(matters(axis) || crosses_sign(axis)) << axis);
        axes.sum::<Axes>() | bound.axes()
    }
}

/// The spread of each register of a function, as far as it is known.
pub(super) struct Spreads<'a> {
    flow: &'a Flow<'a>,
    pub registers: Vec<Spread>,
    /// Whether a warp may hold parts of several rows.
    has_rows: bool,
    /// Whether a generic address may be that of a thread's own memory.
    exposes_locals: bool,
}

impl<'a> Spreads<'a> {
    pub fn new(flow: &'a Flow<'a>, has_rows: bool, exposes_locals: bool) -> Self {
        let registers = vec![Spread::constant(0); flow.function.registers.len()];
        Self { flow, registers, has_rows, exposes_locals }
    }

    pub fn of(&self, operand: Operand) -> Spread {
        let rows = if self.has_rows { ROWS } else { 0 };
        let number = |possible| Spread::build(possible, |axis| 1 << axis & u64::from(LANES));
        match operand {
            Operand::Register(register) => self.registers[register.0],
            Operand::Not(register) => Spread::any(self.registers[register.0].axes()),
            Operand::Immediate(bits) => Spread::constant(bits),
            Operand::Special(Special::Tid(0)) => number(0x3ff).chosen_along(rows),
            Operand::Special(Special::Tid(_)) => Spread::constant(0x3ff).chosen_along(rows),
            Operand::Special(Special::Ntid(0)) => Spread::constant(0x7e0),
            Operand::Special(Special::Laneid) => number(31),
            Operand::Special(Special::Lanemask { .. }) => Spread::any(LANES),
            _ => Spread::any(0),
        }
    }

    pub fn axes(&self, registers: impl Iterator<Item = Register>) -> Axes {
        registers.fold(0, |axes, register| axes | self.registers[register.0].axes())
    }

    /// The spread of an instruction's result, without regard to its guard.
    pub fn result(&self, instruction: &Instruction, index: usize) -> Spread {
        let Instruction { op, inputs, .. } = instruction;
        let x = |index: usize| self.of(inputs[index]);
        let constant = |index: usize| self.flow.constant(inputs[index]);
        let amount = |index| constant(index).filter(|&it| it < 64);
        let mixed = || Spread::any(inputs.iter().fold(0, |axes, &it| axes | self.of(it).axes()));
        if let Some(folded) = self.butterfly(instruction) {
            return folded;
        }
        match *op {
            Op::Integer(_, ty) if ty.is_packed() => mixed(),
            Op::Integer(IntegerOp::Add { saturate: false }, _) => x(0).plus(x(1)),
            Op::Integer(IntegerOp::Sub { saturate: false }, _) => x(0).plus(x(1).map(from_lowest)),
            Op::Integer(IntegerOp::Mul(Product::Low | Product::Wide), ty) => {
                x(0).extended(ty).times(x(1).extended(ty))
            }
            Op::Integer(IntegerOp::Mad { product: Product::Low | Product::Wide, .. }, ty) => {
                x(0).extended(ty).times(x(1).extended(ty)).plus(x(2))
            }
            Op::Bits(BitOp::Logic(Logic::And), _) => x(0).and(x(1)),
            Op::Bits(BitOp::Logic(_), _) => x(0).union(x(1)),
            Op::Bits(BitOp::Shl, _) => amount(1).map_or_else(mixed, |by| x(0).map(|it| it << by)),
            Op::Bits(BitOp::Shr, ty) => amount(1).map_or_else(mixed, |by| {
                let shift =
                    |it: u64| if ty.is_signed() { (it as i64 >> by) as u64 } else { it >> by };
                x(0).extended(ty).map(shift)
            }),
            Op::Bits(BitOp::Bfe, Type::U32 | Type::U64) => match (amount(1), amount(2)) {
                (Some(start), Some(length)) => x(0).map(|it| it >> start & !(u64::MAX << length)),
                _ => mixed(),
            },
            Op::Convert(Convert { to, from, clamp: None, .. })
                if !to.is_float() && !from.is_float() =>
            {
                x(0).extended(from).extended(to)
            }
            Op::Compare(Compare { relation, ty, combine, .. }) if !ty.is_float() => {
                // `a <= b` is both `!(b < a)` and `a < b + 1`.
                let less = |a: usize, b: usize| {
                    let (left, right) = (x(a).extended(ty), x(b).extended(ty));
                    let next =
                        constant(a).map(|it| Spread::constant(it.wrapping_add(1)).extended(ty));
                    left.below(right) & next.map_or(Axes::MAX, |next| right.below(next))
                };
                let axes = match relation {
                    Relation::Lt | Relation::Ge => less(0, 1),
                    Relation::Gt | Relation::Le => less(1, 0),
                    _ => x(0).axes() | x(1).axes(),
                };
                Spread::any(axes | combine.map_or(0, |_| x(2).axes()))
            }
            Op::Data(DataOp::Move(_), _) => x(index),
            Op::Data(DataOp::Selp, _) => x(0).union(x(1)).chosen_along(x(2).axes()),
            Op::Memory(Memory { op: MemoryOp::Load { .. }, space, .. })
                if space != Space::Local && !(space == Space::Generic && self.exposes_locals) =>
            {
                mixed()
            }
            Op::Warp(WarpOp::Shfl(Shuffle::Idx), _) if index == 0 => {
                let segments = constant(2).map_or(LANES, |control| (control >> 8) as Axes & LANES);
                let rows = if segments == 0 { 0 } else { ROWS };
                let axes = x(0).axes() & (segments | rows) | x(1).axes();
                Spread::constant(x(0).possible).chosen_along(axes)
            }
            Op::Warp(WarpOp::Shfl(_), _) if index == 0 && x(0).axes() == 0 => x(0),
            Op::Warp(WarpOp::Vote(_) | WarpOp::Redux(_) | WarpOp::MatchAll, _) => {
                Spread::any(x(1).axes())
            }
            Op::Warp(WarpOp::Activemask, _) => Spread::any(0),
            _ if op.is_barrier() => Spread::any(0),
            // Of the state that an arrival gives, a test reads only the phase.
            Op::Threads(ThreadsOp::Mbarrier { .. }) => mixed(),
            Op::Integer(..)
            | Op::Bits(..)
            | Op::Video(_)
            | Op::Float(_)
            | Op::Compare(_)
            | Op::Convert(_)
            | Op::Data(..)
            | Op::Address(..) => mixed(),
            _ => Spread::any(LANES | ROWS),
        }
    }

    /// A step of a reduction, `v + shfl.bfly(v, 4)`, makes a value the same along one more axis.
    fn butterfly(&self, Instruction { op, inputs, .. }: &Instruction) -> Option<Spread> {
        let commutes = match op {
            Op::Float(float) => matches!(float.op, FloatOp::Add | FloatOp::Extreme { .. }),
            Op::Integer(op, _) => {
                matches!(op, IntegerOp::Add { .. } | IntegerOp::Min { .. } | IntegerOp::Max { .. })
            }
            _ => matches!(op, Op::Bits(BitOp::Logic(_), _)),
        };
        let (true, &[a, b]) = (commutes, &inputs[..]) else { return None };
        let flow = self.flow;
        [(a, b), (b, a)].into_iter().find_map(|(own, other)| {
            let (_, shuffle) = flow.definition(flow.original(other))?;
            let is_step = matches!(shuffle.op, Op::Warp(WarpOp::Shfl(Shuffle::Bfly), _))
                && flow.original(shuffle.inputs[0]) == flow.original(own);
            let axis = flow.constant(*shuffle.inputs.get(1).filter(|_| is_step)?)?;
            let left = self.of(own).axes() & !(axis as Axes & LANES);
            axis.is_power_of_two().then(|| Spread::any(if left == ROWS { 0 } else { left }))
        })
    }
}
