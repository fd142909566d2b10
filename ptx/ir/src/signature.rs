//! The types that each operation reads and writes. The decoder, the validator and the back end
//! all go by this one table.

use crate::op::*;
use crate::types::Type::{self, B32, Pred, S32, U32, U64};

/// The types of an operation's operands, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What it writes.
    pub results: Vec<Type>,
    /// What it reads.
    pub inputs: Vec<Type>,
}

fn signature(results: &[Type], inputs: &[Type]) -> Signature {
    Signature { results: results.to_vec(), inputs: inputs.to_vec() }
}

fn repeat(ty: Type, count: u32) -> Vec<Type> {
    vec![ty; count as usize]
}

impl Op {
    /// The types of its operands.
    pub fn signature(&self) -> Signature {
        match *self {
            Self::Integer(op, ty) => integer(op, ty),
            Self::Bits(op, ty) => bits(op, ty),
            Self::Video(_) => signature(&[B32], &[B32, B32, B32]),
            Self::Float(Float { op, ty, .. }) => float(op, ty),
            Self::Compare(Compare { ty, combine, result, .. }) => Signature {
                results: repeat(result, if result == Pred { 2 } else { 1 }),
                inputs: [ty, ty].into_iter().chain(combine.map(|_| Pred)).collect(),
            },
            Self::Convert(Convert { to, from, .. }) => {
                signature(&[to], &repeat(from, if to.is_packed() { 2 } else { 1 }))
            }
            Self::Data(op, ty) => data(op, ty),
            Self::Memory(access) => memory(access),
            Self::Address(AddressOp::IsIn, _, ty) => signature(&[Pred], &[ty]),
            Self::Address(AddressOp::ToGeneric | AddressOp::FromGeneric, _, ty) => {
                signature(&[ty], &[ty])
            }
            Self::Sync(SyncOp::BarrierReduce(Tally::Popc)) => signature(&[U32], &[Pred]),
            Self::Sync(SyncOp::BarrierReduce(_)) => signature(&[Pred], &[Pred]),
            Self::Sync(SyncOp::WarpBarrier | SyncOp::Nanosleep) => signature(&[], &[U32]),
            Self::Matrix(op) => op.signature(),
            Self::Threads(op) => op.signature(),
            Self::Texture(op) => op.signature(),
            Self::Warp(op, ty) => warp(op, ty),
            Self::Control(Control::BranchIndexed(_)) => signature(&[], &[U32]),
            Self::Control(Control::System(op)) => system(op),
            Self::Sync(SyncOp::Barrier | SyncOp::Fence(..)) | Self::Control(_) => {
                signature(&[], &[])
            }
        }
    }

    /// Whether PTX lets its registers be wider than the types that it moves.
    pub(crate) fn allows_wider_registers(&self) -> bool {
        matches!(
            self,
            Self::Convert(_)
                | Self::Memory(Memory { op: MemoryOp::Load { .. } | MemoryOp::Store, .. })
        )
    }
}

fn integer(op: IntegerOp, ty: Type) -> Signature {
    use IntegerOp::*;
    let of_product = |product| match (product, ty) {
        (Product::Wide, Type::U16) => U32,
        (Product::Wide, Type::S16) => S32,
        (Product::Wide, Type::U32) => U64,
        (Product::Wide, _) => Type::S64,
        _ => ty,
    };
    match op {
        Abs | Neg => signature(&[ty], &[ty]),
        Add { .. } | Sub { .. } | Div | Rem | Min { .. } | Max { .. } => {
            signature(&[ty], &[ty, ty])
        }
        Mul(product) => signature(&[of_product(product)], &[ty, ty]),
        Mad { product, .. } => signature(&[of_product(product)], &[ty, ty, of_product(product)]),
        Sad | Dot { .. } | Video(_) => signature(&[ty], &[ty, ty, ty]),
        PackSaturated { bits, .. } => signature(&[B32], &repeat(ty, if bits < 16 { 3 } else { 2 })),
        Carry { op, carry_in, .. } => {
            let mut inputs = repeat(ty, if matches!(op, CarryOp::Mad(_)) { 3 } else { 2 });
            inputs.extend(carry_in.then_some(Pred));
            signature(&[ty, Pred], &inputs)
        }
    }
}

fn bits(op: BitOp, ty: Type) -> Signature {
    use BitOp::*;
    match op {
        Not | Cnot | Brev => signature(&[ty], &[ty]),
        Popc | Clz | Bfind { .. } => signature(&[U32], &[ty]),
        Logic(_) | Bmsk { .. } | Szext { .. } => signature(&[ty], &[ty, ty]),
        Shl | Shr => signature(&[ty], &[ty, U32]),
        Lop3(_) | Shf { .. } | Fns | Prmt(_) => signature(&[ty], &[ty, ty, ty]),
        Bfe => signature(&[ty], &[ty, U32, U32]),
        Bfi => signature(&[ty], &[ty, ty, U32, U32]),
    }
}

fn float(op: FloatOp, ty: Type) -> Signature {
    use FloatOp::*;
    match op {
        Testp(_) => signature(&[Pred], &[ty]),
        Fma => signature(&[ty], &[ty, ty, ty]),
        Add | Sub | Mul | Div | Copysign | Extreme { .. } => signature(&[ty], &[ty, ty]),
        Approximate(Approximation::Div | Approximation::DivFull) => signature(&[ty], &[ty, ty]),
        Rcp | Sqrt | Abs | Neg | Approximate(_) => signature(&[ty], &[ty]),
    }
}

fn data(op: DataOp, ty: Type) -> Signature {
    let parts = |count: u32| repeat(Type::untyped(ty.bits() / count.max(1)).unwrap_or(ty), count);
    match op {
        DataOp::Move(count) => signature(&repeat(ty, count), &repeat(ty, count)),
        DataOp::Pack(count) => signature(&[ty], &parts(count)),
        DataOp::Unpack(count) => signature(&parts(count), &[ty]),
        DataOp::Selp => signature(&[ty], &[ty, ty, Pred]),
        DataOp::Slct { selector, .. } => signature(&[ty], &[ty, ty, selector]),
    }
}

fn memory(Memory { op, ty, lanes, .. }: Memory) -> Signature {
    let (results, values) = match op {
        MemoryOp::Load { .. } => (lanes, 0),
        MemoryOp::Store => (0, lanes),
        MemoryOp::Atomic(AtomicOp::Cas) => (lanes, 2 * lanes),
        MemoryOp::Atomic(_) => (lanes, lanes),
    };
    Signature { results: repeat(ty, results), inputs: [vec![U64], repeat(ty, values)].concat() }
}

fn system(op: SystemOp) -> Signature {
    match op {
        SystemOp::Print => signature(&[S32], &[U64; 3]),
        SystemOp::PrintLiteral(count) => signature(&[], &repeat(U64, 2 + count)),
        SystemOp::Malloc => signature(&[U64], &[U64; 3]),
        SystemOp::Free => signature(&[], &[U64; 2]),
        SystemOp::IsStopping => signature(&[Pred], &[U64]),
        SystemOp::Overflows(ty, _) => signature(&[Pred], &[U64, ty]),
        SystemOp::Alloca(ty, _) => signature(&[ty], &[ty]),
        SystemOp::StackSave(ty) => signature(&[ty], &[]),
        SystemOp::StackRestore(ty) => signature(&[], &[ty]),
    }
}

fn warp(op: WarpOp, ty: Type) -> Signature {
    match op {
        WarpOp::Shfl(_) => signature(&[ty, Pred], &[ty, B32, B32, B32]),
        WarpOp::Vote(_) => signature(&[ty], &[Pred, B32]),
        WarpOp::Activemask => signature(&[ty], &[]),
        WarpOp::MatchAny => signature(&[B32], &[ty, B32]),
        WarpOp::MatchAll => signature(&[B32, Pred], &[ty, B32]),
        WarpOp::Redux(_) => signature(&[ty], &[ty, B32]),
        WarpOp::Elect => signature(&[ty, Pred], &[B32]),
    }
}
