//! PTX's fundamental types, and the bits of a constant in each.

use std::fmt;

use ptx_parser::ast::Constant;

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// The type of a register, or that in which an instruction sees a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Type {
            $(#[doc = concat!("`.", $name, "`")] $variant,)*
        }

        impl Type {
            pub(crate) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The width of a value.
            pub fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128,
    U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64, U16x2 "u16x2" 32,
    S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64, S16x2 "s16x2" 32,
    F16 "f16" 16, F16x2 "f16x2" 32, Bf16 "bf16" 16, Bf16x2 "bf16x2" 32,
    Tf32 "tf32" 32, F32 "f32" 32, F64 "f64" 64,
}

impl Type {
    /// The size of a value in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The type of each half of a packed pair; any other type is its own.
    pub fn element(self) -> Self {
        match self {
            Self::U16x2 => Self::U16,
            Self::S16x2 => Self::S16,
            Self::F16x2 => Self::F16,
            Self::Bf16x2 => Self::Bf16,
            other => other,
        }
    }

    /// Whether a value is a pair of 16-bit ones.
    pub fn is_packed(self) -> bool {
        self.element() != self
    }

    /// Whether it is a signed integer, or a pair of them.
    pub fn is_signed(self) -> bool {
        matches!(self.element(), Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether it is a floating-point number, or a pair of them.
    pub fn is_float(self) -> bool {
        matches!(self.element(), Self::F16 | Self::Bf16 | Self::Tf32 | Self::F32 | Self::F64)
    }

    /// The untyped type of a width.
    pub fn untyped(bits: u32) -> Option<Self> {
        [Self::B8, Self::B16, Self::B32, Self::B64, Self::B128]
            .into_iter()
            .find(|ty| ty.bits() == bits)
    }

    /// The bits that `constant` has in this type, or `None` if it cannot be of this type.
    pub(crate) fn encode(self, constant: Constant) -> Option<u64> {
        match (self, constant) {
            (Self::F32 | Self::B32, Constant::Single(bits)) => Some(bits.into()),
            (Self::F32, _) | (Self::B32, Constant::Double(_)) => {
                Some((constant.to_f64() as f32).to_bits().into())
            }
            (Self::F64, _) | (Self::B64, Constant::Double(_)) => Some(constant.to_f64().to_bits()),
            (Self::Pred, _) => Some((constant.integer()? != 0).into()),
            _ => Some(constant.integer()? & (u64::MAX >> 64u32.saturating_sub(self.bits()))),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
