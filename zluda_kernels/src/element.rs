//! The types that arrays are made of.

use std::ffi::c_void;

use half::{bf16, f16};

/// The type of a matrix's or a tensor's elements, or of an alpha or beta.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
#[expect(missing_docs, reason = "the variants are named for their types")]
pub enum Element {
    F16,
    Bf16,
    #[default]
    F32,
    F64,
    I8,
    U8,
    I32,
}

impl Element {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Element::I8 | Element::U8 => 1,
            Element::F16 | Element::Bf16 => 2,
            Element::F32 | Element::I32 => 4,
            Element::F64 => 8,
        }
    }

    /// The floating-point type in which elements of this type are worked on.
    pub fn real(self) -> Element {
        if self == Element::F64 { Element::F64 } else { Element::F32 }
    }

    /// Whether it is an integer type.
    pub fn is_integer(self) -> bool {
        matches!(self, Element::I8 | Element::U8 | Element::I32)
    }

    /// The value at `scalar`, unless that is null.
    ///
    /// # Safety
    /// `scalar` must be null, or point to a value of this type in host memory.
    pub unsafe fn read(self, scalar: *const c_void) -> Option<f64> {
        // SAFETY: by this function's contract.
        (!scalar.is_null()).then(|| unsafe {
            match self {
                Element::F16 => scalar.cast::<f16>().read_unaligned().into(),
                Element::Bf16 => scalar.cast::<bf16>().read_unaligned().into(),
                Element::F32 => scalar.cast::<f32>().read_unaligned().into(),
                Element::F64 => scalar.cast::<f64>().read_unaligned(),
                Element::I8 => scalar.cast::<i8>().read().into(),
                Element::U8 => scalar.cast::<u8>().read().into(),
                Element::I32 => scalar.cast::<i32>().read_unaligned().into(),
            }
        })
    }
}
