//! The floating-point types that products are made of.

use std::ffi::c_void;

use half::{bf16, f16};
use rocblas_sys::rocblas_datatype;

/// The type of a matrix's or a tensor's elements, or of an alpha or beta.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are named for their types")]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Element::F16 | Element::Bf16 => 2,
            Element::F32 => 4,
            Element::F64 => 8,
        }
    }

    /// The type in which products of this type are summed.
    pub fn sum(self) -> Element {
        match self {
            Element::F16 | Element::Bf16 | Element::F32 => Element::F32,
            Element::F64 => Element::F64,
        }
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
            }
        })
    }

    pub(crate) fn rocblas(self) -> rocblas_datatype {
        match self {
            Element::F16 => rocblas_datatype::rocblas_datatype_f16_r,
            Element::Bf16 => rocblas_datatype::rocblas_datatype_bf16_r,
            Element::F32 => rocblas_datatype::rocblas_datatype_f32_r,
            Element::F64 => rocblas_datatype::rocblas_datatype_f64_r,
        }
    }
}
