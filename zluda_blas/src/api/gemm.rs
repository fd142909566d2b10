//! The GEMM functions of real numbers, and those that take their types as arguments. Each is a batch
//! of products, often of one.

use cuda_abi::cublas::{cublasComputeType_t as Compute, *};
use zluda_kernels::Element;

use super::level3::*;
use crate::arguments::{Address, Int, Op, Size, Stride};
use crate::error::{Error, Result, require};
use crate::product::Call;
use crate::types::Types;

const ONE: Size = Size(1);

/// The plain, the strided batched and the batched function for one element type.
macro_rules! typed_gemm {
    ($plain:ident, $strided:ident, $listed:ident, $element:expr) => { pastey::paste! {
        pub unsafe fn $plain(
            handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
            alpha: Address, a: Address, lda: Int, b: Address, ldb: Int, beta: Address, c: Address, ldc: Int,
        ) -> Result {
            // SAFETY: the two functions have one contract.
            unsafe { $strided(handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, ONE) }
        }

        pub unsafe fn $strided(
            handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
            alpha: Address, a: Address, lda: Int, stride_a: i64, b: Address, ldb: Int, stride_b: i64,
            beta: Address, c: Address, ldc: Int, stride_c: i64, batch: Size,
        ) -> Result {
            let (operations, is_listed) = ([transa, transb], false);
            let matrices = [(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)];
            // SAFETY: the C signature gives the scalars' type.
            unsafe { Call { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, is_listed, batch }.run(handle, Types::all($element)) }
        }

        pub unsafe fn $listed(
            handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
            alpha: Address, a: Address, lda: Int, b: Address, ldb: Int, beta: Address, c: Address, ldc: Int, batch: Size,
        ) -> Result {
            let (operations, is_listed) = ([transa, transb], true);
            let matrices = [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)];
            // SAFETY: the C signature gives the scalars' type.
            unsafe { Call { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, is_listed, batch }.run(handle, Types::all($element)) }
        }

        pub use {$plain as [<$plain _64>], $strided as [<$strided _64>], $listed as [<$listed _64>]};
    }};
}

typed_gemm!(cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched, Element::F16);
typed_gemm!(cublasSgemm_v2, cublasSgemmStridedBatched, cublasSgemmBatched, Element::F32);
typed_gemm!(cublasDgemm_v2, cublasDgemmStridedBatched, cublasDgemmBatched, Element::F64);

/// An algorithm is a hint about NVIDIA's kernels, so it only has to exist.
fn known(algorithm: cublasGemmAlgo_t) -> Result {
    require(algorithm.name().is_some(), "algo")
}

/// Runs a call whose types are `[A, B, C]`, and whose scalars are of the compute type.
///
/// # Safety
/// As for [`Call::run`].
unsafe fn run_as(
    handle: cublasHandle_t,
    call: Call,
    types: [cudaDataType; 3],
    compute: Compute,
    legal: Result,
) -> Result {
    let is_double = types == [cudaDataType::CUDA_C_64F; 3];
    let real = if is_double { cudaDataType::CUDA_R_64F } else { cudaDataType::CUDA_R_32F };
    let is_complex = is_double || types == [cudaDataType::CUDA_C_32F; 3];
    // A complex product takes the compute types that the real one of its precision does.
    let named =
        legal.and_then(|()| Types::named(if is_complex { [real; 3] } else { types }, compute));
    if !is_complex || named.is_err() {
        // SAFETY: the contract is the same.
        return unsafe { call.run(handle, named) };
    }
    let ([transa, transb], [m, n, k], [alpha, beta]) = (call.operations, call.sizes, call.scalars);
    let ([(a, lda, to_a), (b, ldb, to_b), (c, ldc, to_c)], batch) = (call.matrices, call.batch);
    let (to_a, to_b, to_c) = (Stride(to_a), Stride(to_b), Stride(to_c));
    let listed = if is_double { cublasZgemmBatched } else { cublasCgemmBatched };
    let strided = if is_double { cublasZgemmStridedBatched } else { cublasCgemmStridedBatched };
    // SAFETY: the contract is the same.
    unsafe {
        match call.is_listed {
            true => {
                listed(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch)
            }
            false => strided(
                handle, transa, transb, m, n, k, alpha, a, lda, to_a, b, ldb, to_b, beta, c, ldc,
                to_c, batch,
            ),
        }
    }
}

/// Defines a function whose scalars are floats, or pairs of them if the matrices are to be complex.
macro_rules! with_float_scalars {
    ($($name:ident: $is_complex:literal),*) => {$(
        pub unsafe fn $name(
            handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
            alpha: Address, a: Address, type_a: cudaDataType, lda: Int, b: Address, type_b: cudaDataType, ldb: Int,
            beta: Address, c: Address, type_c: cudaDataType, ldc: Int,
        ) -> Result {
            let suits = (type_c == cudaDataType::CUDA_C_32F) == $is_complex;
            let legal = suits.then_some(()).ok_or_else(|| Error::Unsupported(format!("a result of {type_c:?}")));
            let matrices = [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)];
            let call = Call { operations: [transa, transb], sizes: [m, n, k], scalars: [alpha, beta], matrices, is_listed: false, batch: ONE };
            // SAFETY: the scalars are of the type that goes with C's.
            unsafe { run_as(handle, call, [type_a, type_b, type_c], Compute::CUBLAS_COMPUTE_32F, legal) }
        }
    )*};
}

with_float_scalars!(cublasSgemmEx: false, cublasCgemmEx: true);

#[rustfmt::skip]
pub unsafe fn cublasGemmEx(
    handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
    alpha: Address, a: Address, type_a: cudaDataType, lda: Int, b: Address, type_b: cudaDataType, ldb: Int,
    beta: Address, c: Address, type_c: cudaDataType, ldc: Int,
    compute: Compute, algorithm: cublasGemmAlgo_t,
) -> Result {
    // SAFETY: the two functions have one contract.
    unsafe {
        cublasGemmStridedBatchedEx(
            handle, transa, transb, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0,
            ONE, compute, algorithm,
        )
    }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmStridedBatchedEx(
    handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
    alpha: Address, a: Address, type_a: cudaDataType, lda: Int, stride_a: i64, b: Address, type_b: cudaDataType, ldb: Int, stride_b: i64,
    beta: Address, c: Address, type_c: cudaDataType, ldc: Int, stride_c: i64,
    batch: Size, compute: Compute, algorithm: cublasGemmAlgo_t,
) -> Result {
    let (operations, is_listed) = ([transa, transb], false);
    let matrices = [(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)];
    let call = Call { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, is_listed, batch };
    // SAFETY: by cuBLAS's contract, the compute type gives the scalars' type.
    unsafe { run_as(handle, call, [type_a, type_b, type_c], compute, known(algorithm)) }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmBatchedEx(
    handle: cublasHandle_t, transa: Op, transb: Op, m: Size, n: Size, k: Size,
    alpha: Address, a: Address, type_a: cudaDataType, lda: Int, b: Address, type_b: cudaDataType, ldb: Int,
    beta: Address, c: Address, type_c: cudaDataType, ldc: Int,
    batch: Size, compute: Compute, algorithm: cublasGemmAlgo_t,
) -> Result {
    let (operations, is_listed) = ([transa, transb], true);
    let matrices = [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)];
    let call = Call { operations, sizes: [m, n, k], scalars: [alpha, beta], matrices, is_listed, batch };
    // SAFETY: by cuBLAS's contract, the compute type gives the scalars' type.
    unsafe { run_as(handle, call, [type_a, type_b, type_c], compute, known(algorithm)) }
}

pub use {
    cublasCgemmEx as cublasCgemmEx_64, cublasCgemmEx as cublasCgemm3mEx,
    cublasCgemmEx as cublasCgemm3mEx_64, cublasGemmBatchedEx as cublasGemmBatchedEx_64,
    cublasGemmEx as cublasGemmEx_64, cublasGemmStridedBatchedEx as cublasGemmStridedBatchedEx_64,
    cublasSgemmEx as cublasSgemmEx_64,
};
