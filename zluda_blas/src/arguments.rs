//! The kinds of argument that cuBLAS's routines take: how each is checked, and what it is to rocBLAS.
//!
//! A number takes either width and an address any type, so one function serves a routine and its `_64` form.

use cuda_abi::cublas::*;
use rocblas_sys::{
    rocblas_datatype, rocblas_diagonal, rocblas_fill, rocblas_operation, rocblas_side,
};
use zluda_common::backend::check_pointer;
use zluda_common::border::FromRaw;

use crate::error::{Error, Result, require};

pub trait Argument: Copy {
    fn is_legal(self) -> bool {
        true
    }

    /// Whether it needs rocBLAS's `_64` form.
    fn is_wide(self) -> bool {
        false
    }

    fn check(self, name: &'static str) -> Result {
        require(self.is_legal(), name)
    }
}

/// A checked argument as rocBLAS takes it.
pub trait Pass<To> {
    fn pass(self) -> To;
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident: $is_legal:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub i64);

        impl Argument for $name {
            fn is_legal(self) -> bool {
                ($is_legal)(self.0)
            }

            fn is_wide(self) -> bool {
                i32::try_from(self.0).is_err()
            }
        }

        impl FromRaw<c_int> for $name {
            unsafe fn from_raw(raw: c_int) -> Self {
                Self(raw.into())
            }
        }

        impl FromRaw<i64> for $name {
            unsafe fn from_raw(raw: i64) -> Self {
                Self(raw)
            }
        }

        impl Pass<i32> for $name {
            fn pass(self) -> i32 {
                self.0 as i32
            }
        }

        impl Pass<i64> for $name {
            fn pass(self) -> i64 {
                self.0
            }
        }
    )*};
}

numbers! {
    /// Any number.
    Int: |_| true;
    /// A dimension or a count.
    Size: |size| size >= 0;
    /// The distance between a vector's elements.
    Step: |step| step != 0;
}

impl Size {
    /// Checks it, for a routine that has only a 32-bit form here.
    pub fn narrow(self, name: &'static str) -> Result<u32> {
        self.check(name)?;
        if self.is_wide() {
            Err(Error::Unsupported(format!("{name} beyond 32 bits")))
        } else {
            Ok(self.0 as u32)
        }
    }
}

/// The distance between a batch's members, which has 64 bits in either form.
#[derive(Clone, Copy)]
pub struct Stride(pub i64);

impl Argument for Stride {}

impl FromRaw<i64> for Stride {
    unsafe fn from_raw(raw: i64) -> Self {
        Self(raw)
    }
}

impl Pass<i64> for Stride {
    fn pass(self) -> i64 {
        self.0
    }
}

/// An array in device memory, or a scalar wherever the pointer mode says. As in the manual, an array's
/// name is `x` or `y`, or starts with a capital.
#[derive(Clone, Copy)]
pub struct Address(pub *mut c_void);

impl Argument for Address {
    fn check(self, name: &'static str) -> Result {
        let is_array = name.starts_with(char::is_uppercase) || matches!(name, "x" | "y");
        Ok(if is_array { check_pointer(name, self.0.addr()) } else { Ok(()) }?)
    }
}

impl<T> FromRaw<*const T> for Address {
    unsafe fn from_raw(raw: *const T) -> Self {
        Self(raw.cast_mut().cast())
    }
}

impl<T> FromRaw<*mut T> for Address {
    unsafe fn from_raw(raw: *mut T) -> Self {
        Self(raw.cast())
    }
}

impl<T> Pass<*const T> for Address {
    fn pass(self) -> *const T {
        self.0.cast()
    }
}

impl<T> Pass<*mut T> for Address {
    fn pass(self) -> *mut T {
        self.0.cast()
    }
}

/// Where a routine puts an index, and whether that has 64 bits.
#[derive(Clone, Copy)]
pub struct Index(Address, bool);

impl Argument for Index {
    fn is_wide(self) -> bool {
        self.1
    }
}

impl<T> FromRaw<*mut T> for Index {
    unsafe fn from_raw(raw: *mut T) -> Self {
        Self(Address(raw.cast()), size_of::<T>() == 8)
    }
}

impl<T> Pass<*mut T> for Index {
    fn pass(self) -> *mut T {
        self.0.pass()
    }
}

/// Wraps one of cuBLAS's enums, with rocBLAS's name for each legal value.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident($ours:ty) -> $theirs:ident { $($from:ident => $to:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub $ours);

        impl $name {
            fn translated(self) -> Option<$theirs> {
                [$((<$ours>::$from, $theirs::$to)),*].into_iter().find(|it| it.0 == self.0).map(|it| it.1)
            }
        }

        impl Argument for $name {
            fn is_legal(self) -> bool {
                self.translated().is_some()
            }
        }

        impl FromRaw<$ours> for $name {
            unsafe fn from_raw(raw: $ours) -> Self {
                Self(raw)
            }
        }

        impl Pass<$theirs> for $name {
            fn pass(self) -> $theirs {
                self.translated().unwrap_or($theirs(0))
            }
        }
    )*};
}

choices! {
    Op(cublasOperation_t) -> rocblas_operation {
        CUBLAS_OP_N => rocblas_operation_none,
        CUBLAS_OP_T => rocblas_operation_transpose,
        CUBLAS_OP_C => rocblas_operation_conjugate_transpose
    }
    /// In a symmetric update, cuBLAS takes either kind of transpose for the plain one.
    SymmetricOp(cublasOperation_t) -> rocblas_operation {
        CUBLAS_OP_N => rocblas_operation_none,
        CUBLAS_OP_T => rocblas_operation_transpose,
        CUBLAS_OP_C => rocblas_operation_transpose
    }
    /// In a Hermitian one, for the conjugate.
    HermitianOp(cublasOperation_t) -> rocblas_operation {
        CUBLAS_OP_N => rocblas_operation_none,
        CUBLAS_OP_T => rocblas_operation_conjugate_transpose,
        CUBLAS_OP_C => rocblas_operation_conjugate_transpose
    }
    Fill(cublasFillMode_t) -> rocblas_fill {
        CUBLAS_FILL_MODE_LOWER => rocblas_fill_lower,
        CUBLAS_FILL_MODE_UPPER => rocblas_fill_upper
    }
    Diag(cublasDiagType_t) -> rocblas_diagonal {
        CUBLAS_DIAG_NON_UNIT => rocblas_diagonal_non_unit,
        CUBLAS_DIAG_UNIT => rocblas_diagonal_unit
    }
    Side(cublasSideMode_t) -> rocblas_side {
        CUBLAS_SIDE_LEFT => rocblas_side_left,
        CUBLAS_SIDE_RIGHT => rocblas_side_right
    }
    /// The type of a vector's elements, of a scalar, or of a computation.
    Type(cudaDataType) -> rocblas_datatype {
        CUDA_R_16F => rocblas_datatype_f16_r,
        CUDA_R_16BF => rocblas_datatype_bf16_r,
        CUDA_R_32F => rocblas_datatype_f32_r,
        CUDA_R_64F => rocblas_datatype_f64_r,
        CUDA_C_32F => rocblas_datatype_f32_c,
        CUDA_C_64F => rocblas_datatype_f64_c
    }
}

/// The rows of a matrix as it is stored, if it has `rows` and `columns` after `operation`.
pub fn stored_rows(operation: cublasOperation_t, rows: Size, columns: Size) -> i64 {
    if operation == cublasOperation_t::CUBLAS_OP_N { rows.0 } else { columns.0 }
}

impl Op {
    pub const NONE: Op = Op(cublasOperation_t::CUBLAS_OP_N);
}

impl Side {
    /// The order of the square matrix that stands on this side of one with `rows` and `columns`.
    pub fn order(self, rows: Size, columns: Size) -> i64 {
        if self.0 == cublasSideMode_t::CUBLAS_SIDE_LEFT { rows.0 } else { columns.0 }
    }
}
