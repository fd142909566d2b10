//! The `Ex` functions on vectors that rocBLAS has only for fixed types.

use cuda_abi::cublas::{cublasHandle_t, cudaDataType};

use super::level1::*;
use crate::arguments::{Address, Index, Int};
use crate::error::{Error, Result};

const S: cudaDataType = cudaDataType::CUDA_R_32F;
const D: cudaDataType = cudaDataType::CUDA_R_64F;
const C: cudaDataType = cudaDataType::CUDA_C_32F;
const Z: cudaDataType = cudaDataType::CUDA_C_64F;

/// Defines a function that picks a routine by its type arguments, and passes the others on.
macro_rules! by_type {
    ($($name:ident $($wide:ident)? ($($argument:ident: $kind:ty),*) -> $passed:tt by $types:tt { $($case:pat => $routine:ident),* })*) => {$(
        pub unsafe fn $name(handle: cublasHandle_t, $($argument: $kind),*) -> Result {
            match $types {
                // SAFETY: the types are this routine's, and so the contract is the same.
                $($case => unsafe { by_type!(@call $routine handle $passed) },)*
                types => Err(Error::Unsupported(format!("the combination {types:?}"))),
            }
        }

        $(pub use $name as $wide;)?
    )*};
    (@call $routine:ident $handle:ident ($($passed:ident),*)) => { $routine($handle, $($passed),*) };
}

type Type = cudaDataType;

by_type! {
    cublasCopyEx cublasCopyEx_64 (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int)
        -> (n, x, incx, y, incy) by [xType, yType] {
        [S, S] => cublasScopy_v2, [D, D] => cublasDcopy_v2, [C, C] => cublasCcopy_v2, [Z, Z] => cublasZcopy_v2
    }
    cublasSwapEx cublasSwapEx_64 (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int)
        -> (n, x, incx, y, incy) by [xType, yType] {
        [S, S] => cublasSswap_v2, [D, D] => cublasDswap_v2, [C, C] => cublasCswap_v2, [Z, Z] => cublasZswap_v2
    }
    cublasIamaxEx cublasIamaxEx_64 (n: Int, x: Address, xType: Type, incx: Int, result: Index) -> (n, x, incx, result) by xType {
        S => cublasIsamax_v2, D => cublasIdamax_v2, C => cublasIcamax_v2, Z => cublasIzamax_v2
    }
    cublasIaminEx cublasIaminEx_64 (n: Int, x: Address, xType: Type, incx: Int, result: Index) -> (n, x, incx, result) by xType {
        S => cublasIsamin_v2, D => cublasIdamin_v2, C => cublasIcamin_v2, Z => cublasIzamin_v2
    }
    cublasAsumEx cublasAsumEx_64 (n: Int, x: Address, xType: Type, incx: Int, result: Address, resultType: Type, executionType: Type)
        -> (n, x, incx, result) by [xType, resultType, executionType] {
        [S, S, S] => cublasSasum_v2, [D, D, D] => cublasDasum_v2, [C, S, C] => cublasScasum_v2, [Z, D, Z] => cublasDzasum_v2
    }
    cublasRotmEx cublasRotmEx_64
        (n: Int, x: Address, xType: Type, incx: Int, y: Address, yType: Type, incy: Int, param: Address, paramType: Type, executionType: Type)
        -> (n, x, incx, y, incy, param) by [xType, yType, paramType, executionType] {
        [S, S, S, S] => cublasSrotm_v2, [D, D, D, D] => cublasDrotm_v2
    }
    cublasRotgEx (a: Address, b: Address, abType: Type, c: Address, s: Address, csType: Type, executionType: Type)
        -> (a, b, c, s) by [abType, csType, executionType] {
        [S, S, S] => cublasSrotg_v2, [D, D, D] => cublasDrotg_v2
    }
    cublasRotmgEx (
        d1: Address, d1Type: Type, d2: Address, d2Type: Type, x1: Address, x1Type: Type, y1: Address, y1Type: Type,
        param: Address, paramType: Type, executionType: Type
    ) -> (d1, d2, x1, y1, param) by [d1Type, d2Type, x1Type, y1Type, paramType, executionType] {
        [S, S, S, S, S, S] => cublasSrotmg_v2, [D, D, D, D, D, D] => cublasDrotmg_v2
    }
}
