//! Matrices that the 32 lanes of a warp hold between them.
//!
//! NVIDIA's layouts are made of *blocks* of eight *lines*. Lane `4 * g + t` holds the `t`th quarter
//! of line `g`: a word of a factor, or two elements of a sum. A line is a row of A, C or D, or a
//! column of B. The blocks of a factor follow one another along the sum in *steps*.
//!
//! A GPU's own layout is called *native*, and only the back end knows what it is.

use super::{Logic, Rounding, Space};
use crate::signature::Signature;
use crate::types::Type::{self, B32, F16, F16x2, F64, U32};

/// The registers set aside for one step of a native factor, and for a native sum. A layout that
/// needs fewer uses the first.
pub const NATIVE_STEP: usize = 4;
pub const NATIVE_SUM: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixOp {
    /// Reads A, B, C and any metadata.
    Mma(Mma),
    QuadPairs(QuadPairs),
    /// `movmatrix`
    Transpose,
    /// Reads the address, and a fragment's stride.
    Load(MatrixAccess),
    /// Reads the same, then the values.
    Store(MatrixAccess),
    /// One step of a factor, from this many blocks, to the native layout.
    FactorToNative(Side, u32),
    /// The same for the two blocks that a load would put in these of its results.
    LoadNative(MatrixAccess, Side, [u32; 2]),
    SumToNative(Mma),
    /// A dense product, with all of its operands native.
    NativeMma(Mma),
    SumFromNative(Mma),
}

/// Which factor of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    A,
    B,
}

/// `D = A * B + C`, of at most 16 by 16 elements.
///
/// A's registers go by step and then by block; B's by block and then by step; those of C and D by
/// block of columns and then by block of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mma {
    pub factors: Factors,
    /// How many blocks of rows and of columns the sum has.
    pub rows: u32,
    pub columns: u32,
    /// How many steps B has. A sparse A has half as many.
    pub steps: u32,
    /// The types of the elements of C and D.
    pub addend: Type,
    pub result: Type,
    /// Whether an `f32` sum becomes an `f16` result by rounding to zero.
    pub truncates: bool,
    /// The selector of `mma.sp`.
    pub sparse: Option<u32>,
}

/// The elements of A and B, and how their products are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    F16,
    Bf16,
    Tf32,
    F64(Rounding),
    Integers { bits: u32, signed: [bool; 2], saturate: bool },
    Bits(Logic),
}

/// `mma.m8n8k4` of `f16`: four products, each among two quads, in layouts of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuadPairs {
    /// Whether A and B are `.row`.
    pub row_major: [bool; 2],
    pub addend: Type,
    pub result: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixAccess {
    pub tile: Tile,
    pub space: Space,
    /// The type of the address, and the bytes to add to it.
    pub address: Type,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tile {
    /// `ldmatrix` and `stmatrix`: lane `8 * n + g` has the address of line `g` of block `n`.
    Listed { blocks: u32, transposed: bool },
    /// `wmma.load` and `wmma.store`.
    Strided(Fragment),
}

/// A matrix in memory, as a grid of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// The width of an element, and how many of a block's each lane has.
    pub bits: u32,
    pub run: u32,
    /// How many blocks lie side by side, and how many follow one another along the lines.
    pub across: u32,
    pub along: u32,
    /// The registers go along the lines of this many blocks at a time.
    pub abreast: u32,
    /// Whether the stride parts the lines. Otherwise it parts the elements of a line.
    pub lines_are_strided: bool,
}

impl Factors {
    /// The width of an element.
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 => 32,
            Self::F64(_) => 64,
            Self::Integers { bits, .. } => bits,
            Self::Bits(_) => 1,
        }
    }
}

/// The registers for `elements` elements of a sum.
fn sum_registers(element: Type, elements: u32) -> Vec<Type> {
    match element {
        F16 => vec![F16x2; elements as usize / 2],
        _ => vec![element; elements as usize],
    }
}

impl Mma {
    /// Whether a Radeon may have an instruction for it, once it is dense.
    pub fn may_be_native(self) -> bool {
        matches!(self.factors, Factors::F16 | Factors::Bf16 | Factors::Integers { .. })
    }

    /// The registers of A, B and C, and the metadata.
    pub fn operands<T>(self, inputs: &[T]) -> [&[T]; 4] {
        let [a, b, c] = self.operand_types().map(|types| types.len());
        let (a, rest) = inputs.split_at(a);
        let (b, rest) = rest.split_at(b);
        [a, b, &rest[..c], &rest[c..]]
    }

    pub(crate) fn operand_types(self) -> [Vec<Type>; 3] {
        let word = if self.factors.bits() == 64 { F64 } else { B32 };
        let a_steps = if self.sparse.is_some() { self.steps / 2 } else { self.steps };
        let words = |count: u32| vec![word; count as usize];
        [words(self.rows * a_steps), words(self.columns * self.steps), self.sum(self.addend)]
    }

    /// The registers of a sum with elements of this type.
    pub fn sum(self, element: Type) -> Vec<Type> {
        sum_registers(element, 2 * self.rows * self.columns)
    }
}

impl Fragment {
    /// How many elements a register holds.
    pub fn packed(self) -> u32 {
        (32 / self.bits).max(1)
    }

    /// The first line of the block that a register is part of, and where along that line the
    /// register of the line's first lane begins.
    pub fn origin(self, register: u32) -> (u32, u32) {
        let per_block = self.run / self.packed();
        let block = register / per_block;
        let (rank, file) = (block / self.abreast, block % self.abreast);
        let (across, along) = (rank / self.along * self.abreast + file, rank % self.along);
        (8 * across, 4 * self.run * along + register % per_block * self.packed())
    }
}

impl MatrixAccess {
    /// The types of the registers that it moves.
    pub fn registers(self) -> Vec<Type> {
        match self.tile {
            Tile::Listed { blocks, .. } => vec![B32; blocks as usize],
            Tile::Strided(fragment @ Fragment { bits, run, across, along, .. }) => {
                let count = across * along * run / fragment.packed();
                vec![if bits == 64 { F64 } else { B32 }; count as usize]
            }
        }
    }

    /// Whether [`MatrixOp::LoadNative`] can stand for it: each register must be a block of words.
    pub fn can_load_native(self) -> bool {
        match self.tile {
            Tile::Listed { transposed, .. } => !transposed,
            Tile::Strided(Fragment { bits, run, .. }) => bits * run == 32,
        }
    }

    fn place(self) -> Vec<Type> {
        match self.tile {
            Tile::Listed { .. } => vec![self.address],
            Tile::Strided(_) => vec![self.address, U32],
        }
    }
}

impl MatrixOp {
    pub(crate) fn signature(self) -> Signature {
        let words = |count: usize| vec![B32; count];
        let (results, inputs) = match self {
            Self::Mma(mma) => {
                let mut inputs = mma.operand_types().concat();
                inputs.extend(mma.sparse.map(|_| B32));
                (mma.sum(mma.result), inputs)
            }
            Self::QuadPairs(QuadPairs { addend, result, .. }) => {
                (sum_registers(result, 8), [words(4), sum_registers(addend, 8)].concat())
            }
            Self::Transpose => (words(1), words(1)),
            Self::Load(access) => (access.registers(), access.place()),
            Self::Store(access) => (Vec::new(), [access.place(), access.registers()].concat()),
            Self::FactorToNative(_, blocks) => (words(NATIVE_STEP), words(blocks as usize)),
            Self::LoadNative(access, ..) => (words(NATIVE_STEP), access.place()),
            Self::SumToNative(mma) => (words(NATIVE_SUM), mma.sum(mma.addend)),
            Self::NativeMma(Mma { steps, .. }) => {
                (words(NATIVE_SUM), words(2 * steps as usize * NATIVE_STEP + NATIVE_SUM))
            }
            Self::SumFromNative(mma) => (mma.sum(mma.result), words(NATIVE_SUM)),
        };
        Signature { results, inputs }
    }

    /// Whether it multiplies numbers that have the range of `f32`.
    pub(crate) fn needs_subnormals(self) -> bool {
        let (Self::Mma(mma) | Self::NativeMma(mma)) = self else { return false };
        matches!(mma.factors, Factors::Bf16 | Factors::Tf32)
    }
}
