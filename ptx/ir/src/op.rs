//! The operations of the IR, by family. A variant without a comment is the PTX instruction or
//! modifier of that name, and takes its operands in PTX's order.

#![allow(missing_docs, reason = "PTX's manual defines what has no comment here")]

pub mod matrix;
pub mod texture;
mod threads;
mod video;

pub use threads::*;
pub use video::*;

use crate::program::{FunctionId, Label, SlotId};
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Integer(IntegerOp, Type),
    Bits(BitOp, Type),
    Video(Video),
    Float(Float),
    Compare(Compare),
    Convert(Convert),
    Data(DataOp, Type),
    Memory(Memory),
    Address(AddressOp, Space, Type),
    Sync(SyncOp),
    Warp(WarpOp, Type),
    Matrix(matrix::MatrixOp),
    Threads(ThreadsOp),
    Texture(texture::TextureOp),
    Control(Control),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Add {
        saturate: bool,
    },
    Sub {
        saturate: bool,
    },
    /// `mul` and `mul24`.
    Mul(Product),
    /// `mad` and `mad24`.
    Mad {
        product: Product,
        saturate: bool,
    },
    /// A link of a carry chain. The carry is the last result and, with `carry_in`, the last input.
    Carry {
        op: CarryOp,
        carry_in: bool,
        saturate: bool,
    },
    Sad,
    Div,
    Rem,
    Abs,
    Neg,
    Min {
        relu: bool,
    },
    Max {
        relu: bool,
    },
    /// `dp4a` and `dp2a`: the sum of `count` products of the parts of `a` with the bytes of `b`
    /// from `first_byte` on. The operation's type is that of `a`.
    Dot {
        count: u32,
        first_byte: u32,
        b_signed: bool,
    },
    /// `cvt.pack`, into fields of `bits` bits.
    PackSaturated {
        bits: u32,
        signed: bool,
    },
    Video(ScalarVideo),
}

/// Which bits of a product are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Low,
    High,
    Wide,
    Low24,
    High24,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CarryOp {
    Add,
    Sub,
    Mad(Product),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    Logic(Logic),
    Not,
    Cnot,
    /// With its truth table.
    Lop3(u8),
    Shl,
    Shr,
    Shf {
        left: bool,
        clamp: bool,
    },
    Popc,
    Clz,
    Bfind {
        shift_amount: bool,
    },
    Fns,
    Brev,
    Bfe,
    Bfi,
    Bmsk {
        clamp: bool,
    },
    Szext {
        clamp: bool,
    },
    /// A mode is the four ordinary selectors among which the low two bits of `c` choose.
    Prmt(Option<[u16; 4]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub op: FloatOp,
    pub ty: Type,
    /// `None` rounds to nearest, and lets a multiplication fuse with an addition.
    pub rounding: Option<Rounding>,
    pub ftz: bool,
    pub clamp: Option<Clamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    Rcp,
    Sqrt,
    Abs,
    Neg,
    Copysign,
    /// `min` and `max`.
    Extreme {
        max: bool,
        keep_nan: bool,
        xorsign_abs: bool,
    },
    Testp(FloatClass),
    Approximate(Approximation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approximation {
    Div,
    DivFull,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatClass {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    /// `.sat`
    Saturate,
    Relu,
}

/// `setp`, whose `result` is a predicate, and `set`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compare {
    pub relation: Relation,
    /// What the comparison gives when an operand is NaN.
    pub if_unordered: bool,
    pub ty: Type,
    pub ftz: bool,
    /// How the outcome is joined with a third, predicate input.
    pub combine: Option<Logic>,
    pub result: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `.num`
    Always,
    /// `.nan`
    Never,
}

/// `cvt`. A packed `to` takes two inputs, the upper half first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convert {
    pub to: Type,
    pub from: Type,
    pub rounding: Rounding,
    /// Whether `rounding` is to a whole number, as in `.rni`.
    pub integral: bool,
    /// `.rna`
    pub ties_away: bool,
    pub ftz: bool,
    pub clamp: Option<Clamp>,
    pub satfinite: bool,
}

impl Convert {
    /// One without modifiers.
    pub(crate) fn plain(to: Type, from: Type) -> Self {
        Self {
            to,
            from,
            rounding: Rounding::Nearest,
            integral: false,
            ties_away: false,
            ftz: false,
            clamp: None,
            satfinite: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataOp {
    /// `mov` of this many values.
    Move(u32),
    /// `mov` from this many parts, the lowest first.
    Pack(u32),
    /// `mov` to this many parts.
    Unpack(u32),
    Selp,
    Slct {
        selector: Type,
        ftz: bool,
    },
}

/// An access to `lanes` consecutive values, at `offset` bytes from the first input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub op: MemoryOp,
    pub space: Space,
    pub ty: Type,
    pub lanes: u32,
    pub offset: i64,
    pub order: Order,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOp {
    /// `read_only` promises that nothing writes the memory while the kernel runs.
    Load {
        read_only: bool,
    },
    Store,
    /// `atom`, and `red` with its results discarded.
    Atomic(AtomicOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Logic(Logic),
    Cas,
    Exch,
    Add,
    Inc,
    Dec,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    /// Also the parameters of a call.
    Local,
    /// A kernel's parameters.
    Param,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Weak,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    /// `.sc`
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cta,
    Gpu,
    Sys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressOp {
    /// `cvta`
    ToGeneric,
    /// `cvta.to`
    FromGeneric,
    /// `isspacep`
    IsIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncOp {
    /// `bar.sync` of the whole block.
    Barrier,
    /// `bar.red` of the whole block.
    BarrierReduce(Tally),
    /// `bar.warp.sync`
    WarpBarrier,
    /// `fence` and `membar`.
    Fence(Order, Scope),
    Nanosleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    Popc,
    And,
    Or,
}

/// All but `Activemask` take the member mask as their last input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    Shfl(Shuffle),
    Vote(Vote),
    Activemask,
    MatchAny,
    MatchAll,
    Redux(Reduction),
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Bfly,
    Idx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uni,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    Logic(Logic),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Control {
    /// Marks a place to branch to.
    Label(Label),
    Branch(Label),
    /// `brx.idx`
    BranchIndexed(Vec<Label>),
    /// With the slots that stand for the callee's parameters.
    Call(FunctionId, Vec<SlotId>),
    Return,
    Exit,
    /// It goes on with the next instruction.
    System(SystemOp),
}

/// What stands on a variable of [`crate::system::Service`], whose address is the first input; and
/// the instructions of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemOp {
    /// `vprintf`
    Print,
    /// The same with a literal format, and then this many arguments.
    PrintLiteral(u32),
    /// With a size and an alignment.
    Malloc,
    Free,
    /// Whether a thread has failed.
    IsStopping,
    /// Whether the stack lacks room for the input's bytes and these more.
    Overflows(Type, u64),
    /// With its alignment.
    Alloca(Type, u32),
    StackSave(Type),
    StackRestore(Type),
}

/// A special register. Axes count from 0 for `.x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Tid(u8),
    Ntid(u8),
    Ctaid(u8),
    Nctaid(u8),
    Laneid,
    Warpid,
    Gridid,
    /// The lanes whose number stands in this relation to the thread's own.
    Lanemask {
        below: bool,
        own: bool,
        above: bool,
    },
    /// `%clock64`, or its upper half.
    Clock {
        high: bool,
    },
    Globaltimer {
        high: bool,
    },
    DynamicSmemSize,
    TotalSmemSize,
}
