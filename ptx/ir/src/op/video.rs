//! The video instructions.

use super::Relation;

/// A SIMD video instruction, on two halves or four bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Video {
    pub op: VideoOp,
    /// Whether each lane's left and right operands are signed.
    pub signed: [bool; 2],
    /// `.sat`, to a signed range or an unsigned one.
    pub saturate: Option<bool>,
    /// Whether the lanes are added to `c`; otherwise they replace its parts.
    pub accumulate: bool,
    /// For the left and the right operand of each lane, which part of `a` and `b` together it is.
    pub sources: [Vec<u8>; 2],
    /// The lanes that count.
    pub written: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoOp {
    Add,
    Sub,
    Avrg,
    Absdiff,
    Min,
    Max,
    Set(Relation),
}

/// A video instruction on one value of each of `a` and `b`. It always has the input `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarVideo {
    pub op: ScalarVideoOp,
    /// What it reads of `a` and `b`.
    pub sources: [Part; 2],
    /// What it writes. A part is merged into `c`.
    pub result: Part,
    pub saturate: bool,
    pub secondary: Option<Secondary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarVideoOp {
    Lane(VideoOp),
    Shift {
        left: bool,
        clamp: bool,
    },
    Mad {
        negated_product: bool,
        negated_addend: bool,
        /// `.po`
        plus_one: bool,
        /// `.shr7` and `.shr15`.
        shift: u32,
    },
}

/// A byte, a half or the whole of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub bits: u32,
    /// Its place, from 0 for the lowest.
    pub index: u32,
    pub signed: bool,
}

/// How the result is joined with `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secondary {
    Add,
    Min,
    Max,
}
