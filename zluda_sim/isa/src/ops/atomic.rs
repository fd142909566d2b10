//! What atomic instructions do to a value, in LDS and in global memory alike.

use super::float::Float;
use crate::mode::Mode;
use half::{bf16, f16};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Atomic {
    #[default]
    Swap,
    CompareSwap,
    CompareSwapFloat,
    Add,
    AddFloat,
    AddHalves,
    AddBfloats,
    Subtract,
    SubtractReversed,
    SubtractSaturating,
    SubtractIfEnough,
    Increment,
    Decrement,
    MinSigned,
    MinUnsigned,
    MinFloat,
    MaxSigned,
    MaxUnsigned,
    MaxFloat,
    And,
    Or,
    Xor,
    MaskOr,
    Wrap,
}

impl Atomic {
    /// The operation in a mnemonic such as `ds_min_rtn_i32`, from its `min` and `i32`.
    pub fn named(name: &str, format: &str) -> Option<Self> {
        Some(match (name, format.get(..1)?) {
            ("swap" | "storexchg", _) => Atomic::Swap,
            ("cmpswap" | "cmpstore", "f") => Atomic::CompareSwapFloat,
            ("cmpswap" | "cmpstore", _) => Atomic::CompareSwap,
            ("add", "f") => Atomic::AddFloat,
            ("add", _) => Atomic::Add,
            ("pkadd", "f") => Atomic::AddHalves,
            ("pkadd", _) => Atomic::AddBfloats,
            ("condsub", _) => Atomic::SubtractIfEnough,
            ("sub", _) => Atomic::Subtract,
            ("rsub", _) => Atomic::SubtractReversed,
            ("csub", _) => Atomic::SubtractSaturating,
            ("inc", _) => Atomic::Increment,
            ("dec", _) => Atomic::Decrement,
            ("min", "i") => Atomic::MinSigned,
            ("min", "u") => Atomic::MinUnsigned,
            ("min", "f") => Atomic::MinFloat,
            ("max", "i") => Atomic::MaxSigned,
            ("max", "u") => Atomic::MaxUnsigned,
            ("max", "f") => Atomic::MaxFloat,
            ("and", _) => Atomic::And,
            ("or", _) => Atomic::Or,
            ("xor", _) => Atomic::Xor,
            ("mskor", _) => Atomic::MaskOr,
            ("wrap", _) => Atomic::Wrap,
            _ => return None,
        })
    }

    pub fn is_float(self) -> bool {
        use Atomic::{AddBfloats, AddFloat, AddHalves, CompareSwapFloat, MaxFloat, MinFloat};
        matches!(self, AddFloat | AddHalves | AddBfloats | CompareSwapFloat | MinFloat | MaxFloat)
    }

    pub fn takes_second_datum(self) -> bool {
        matches!(
            self,
            Atomic::CompareSwap | Atomic::CompareSwapFloat | Atomic::MaskOr | Atomic::Wrap
        )
    }
}

fn in_pairs(a: u32, b: u32, operation: fn(u16, u16) -> u16) -> u32 {
    let half = |at: u32| u32::from(operation((a >> at) as u16, (b >> at) as u16)) << at;
    half(0) | half(16)
}

macro_rules! update {
    ($name:ident, $cell:ty, $word:ty, $signed:ty, $float:ty) => {
        impl Atomic {
            /// Applies the operation to `cell`, and returns the old value.
            pub fn $name(self, cell: &$cell, data: $word, second: $word) -> $word {
                let float = <$float>::from_bits;
                cell.update(SeqCst, SeqCst, |old| match self {
                    Atomic::Swap => data,
                    Atomic::CompareSwap if old == second => data,
                    Atomic::CompareSwapFloat if float(old) == float(second) => data,
                    Atomic::CompareSwap | Atomic::CompareSwapFloat => old,
                    Atomic::Add => old.wrapping_add(data),
                    Atomic::AddFloat => (float(old) + float(data)).to_bits(),
                    Atomic::AddHalves => in_pairs(old as u32, data as u32, |a, b| {
                        (f16::from_bits(a) + f16::from_bits(b)).to_bits()
                    }) as $word,
                    Atomic::AddBfloats => in_pairs(old as u32, data as u32, |a, b| {
                        (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()
                    }) as $word,
                    Atomic::SubtractIfEnough => old.checked_sub(data).unwrap_or(old),
                    Atomic::Subtract => old.wrapping_sub(data),
                    Atomic::SubtractReversed => data.wrapping_sub(old),
                    Atomic::SubtractSaturating => old.saturating_sub(data),
                    Atomic::Increment if old >= data => 0,
                    Atomic::Increment => old + 1,
                    Atomic::Decrement if old == 0 || old > data => data,
                    Atomic::Decrement => old - 1,
                    Atomic::MinSigned => (old as $signed).min(data as $signed) as $word,
                    Atomic::MinUnsigned => old.min(data),
                    Atomic::MinFloat => float(old).lesser(float(data), Mode(0)).to_bits(),
                    Atomic::MaxSigned => (old as $signed).max(data as $signed) as $word,
                    Atomic::MaxUnsigned => old.max(data),
                    Atomic::MaxFloat => float(old).greater(float(data), Mode(0)).to_bits(),
                    Atomic::And => old & data,
                    Atomic::Or => old | data,
                    Atomic::Xor => old ^ data,
                    Atomic::MaskOr => old & !data | second,
                    Atomic::Wrap => old.checked_sub(data).unwrap_or(old.wrapping_add(second)),
                })
            }
        }
    };
}

update!(update_word, AtomicU32, u32, i32, f32);
update!(update_double_word, AtomicU64, u64, i64, f64);
