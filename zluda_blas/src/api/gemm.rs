//! The GEMM functions. Each is a batch of products, often of one.

#![expect(clippy::too_many_arguments, reason = "these are cuBLAS's signatures")]

use cuda_abi::cublas::*;
use zluda_gemm::{Addressing, Element, Matrix};

use crate::error::{Result, require};
use crate::product::{Call, Types};

pub(super) fn matrix<T>(address: *const T, leading: c_int, batch_stride: i64) -> Matrix {
    Matrix { address: address.addr(), leading, batch_stride }
}

/// The plain, the strided batched and the batched function for one element type.
macro_rules! typed_gemm {
    ($plain:ident, $batched:ident, $listed:ident, $type:ty, $element:expr) => {
        pub unsafe fn $plain(
            handle: cublasHandle_t,
            transa: cublasOperation_t,
            transb: cublasOperation_t,
            m: c_int,
            n: c_int,
            k: c_int,
            alpha: *const $type,
            a: *const $type,
            lda: c_int,
            b: *const $type,
            ldb: c_int,
            beta: *const $type,
            c: *mut $type,
            ldc: c_int,
        ) -> Result {
            // SAFETY: the two functions have one contract.
            unsafe {
                $batched(
                    handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                    1,
                )
            }
        }

        pub unsafe fn $batched(
            handle: cublasHandle_t,
            transa: cublasOperation_t,
            transb: cublasOperation_t,
            m: c_int,
            n: c_int,
            k: c_int,
            alpha: *const $type,
            a: *const $type,
            lda: c_int,
            stride_a: i64,
            b: *const $type,
            ldb: c_int,
            stride_b: i64,
            beta: *const $type,
            c: *mut $type,
            ldc: c_int,
            stride_c: i64,
            batch: c_int,
        ) -> Result {
            let call = Call {
                types: Types::all($element),
                operations: [transa, transb],
                sizes: [m, n, k],
                scalars: [alpha.cast(), beta.cast()],
                matrices: [
                    matrix(a, lda, stride_a),
                    matrix(b, ldb, stride_b),
                    matrix(c, ldc, stride_c),
                ],
                addressing: Addressing::Strided,
                batch,
            };
            // SAFETY: the signature gives the scalars' type.
            unsafe { call.run(handle) }
        }

#[rustfmt::skip]
        pub unsafe fn $listed(
            handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
            m: c_int, n: c_int, k: c_int,
            alpha: *const $type,
            a: *const *const $type, lda: c_int,
            b: *const *const $type, ldb: c_int,
            beta: *const $type,
            c: *const *mut $type, ldc: c_int,
            batch: c_int,
        ) -> Result {
            let call = Call {
                types: Types::all($element),
                operations: [transa, transb],
                sizes: [m, n, k],
                scalars: [alpha.cast(), beta.cast()],
                matrices: [matrix(a, lda, 0), matrix(b, ldb, 0), matrix(c, ldc, 0)],
                addressing: Addressing::Listed,
                batch,
            };
            // SAFETY: the signature gives the scalars' type.
            unsafe { call.run(handle) }
        }
    };
}

typed_gemm!(cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched, __half, Element::F16);
typed_gemm!(cublasSgemm_v2, cublasSgemmStridedBatched, cublasSgemmBatched, f32, Element::F32);
typed_gemm!(cublasDgemm_v2, cublasDgemmStridedBatched, cublasDgemmBatched, f64, Element::F64);

#[rustfmt::skip]
pub unsafe fn cublasSgemmEx(
    handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
    m: c_int, n: c_int, k: c_int,
    alpha: *const f32,
    a: *const c_void, type_a: cudaDataType, lda: c_int,
    b: *const c_void, type_b: cudaDataType, ldb: c_int,
    beta: *const f32,
    c: *mut c_void, type_c: cudaDataType, ldc: c_int,
) -> Result {
    // SAFETY: the scalars are of the compute type.
    unsafe {
        cublasGemmEx(
            handle, transa, transb, m, n, k,
            alpha.cast(), a, type_a, lda, b, type_b, ldb, beta.cast(), c, type_c, ldc,
            cublasComputeType_t::CUBLAS_COMPUTE_32F, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        )
    }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmEx(
    handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
    m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: *const c_void, type_a: cudaDataType, lda: c_int,
    b: *const c_void, type_b: cudaDataType, ldb: c_int,
    beta: *const c_void,
    c: *mut c_void, type_c: cudaDataType, ldc: c_int,
    compute: cublasComputeType_t, algorithm: cublasGemmAlgo_t,
) -> Result {
    // SAFETY: the two functions have one contract.
    unsafe {
        cublasGemmStridedBatchedEx(
            handle, transa, transb, m, n, k,
            alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0,
            1, compute, algorithm,
        )
    }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmStridedBatchedEx(
    handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
    m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: *const c_void, type_a: cudaDataType, lda: c_int, stride_a: i64,
    b: *const c_void, type_b: cudaDataType, ldb: c_int, stride_b: i64,
    beta: *const c_void,
    c: *mut c_void, type_c: cudaDataType, ldc: c_int, stride_c: i64,
    batch: c_int, compute: cublasComputeType_t, algorithm: cublasGemmAlgo_t,
) -> Result {
    let call = Call {
        types: named_types([type_a, type_b, type_c], compute, algorithm),
        operations: [transa, transb],
        sizes: [m, n, k],
        scalars: [alpha, beta],
        matrices: [matrix(a, lda, stride_a), matrix(b, ldb, stride_b), matrix(c, ldc, stride_c)],
        addressing: Addressing::Strided,
        batch,
    };
    // SAFETY: by cuBLAS's contract, the compute type gives the scalars' type.
    unsafe { call.run(handle) }
}

#[rustfmt::skip]
pub unsafe fn cublasGemmBatchedEx(
    handle: cublasHandle_t, transa: cublasOperation_t, transb: cublasOperation_t,
    m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: *const *const c_void, type_a: cudaDataType, lda: c_int,
    b: *const *const c_void, type_b: cudaDataType, ldb: c_int,
    beta: *const c_void,
    c: *const *mut c_void, type_c: cudaDataType, ldc: c_int,
    batch: c_int, compute: cublasComputeType_t, algorithm: cublasGemmAlgo_t,
) -> Result {
    let call = Call {
        types: named_types([type_a, type_b, type_c], compute, algorithm),
        operations: [transa, transb],
        sizes: [m, n, k],
        scalars: [alpha, beta],
        matrices: [matrix(a, lda, 0), matrix(b, ldb, 0), matrix(c, ldc, 0)],
        addressing: Addressing::Listed,
        batch,
    };
    // SAFETY: by cuBLAS's contract, the compute type gives the scalars' type.
    unsafe { call.run(handle) }
}

fn named_types(
    matrices: [cudaDataType; 3],
    compute: cublasComputeType_t,
    algorithm: cublasGemmAlgo_t,
) -> Result<Types> {
    // The algorithm is a hint about NVIDIA's kernels, so it only has to exist.
    require(algorithm.name().is_some(), "algo").and(Types::named(matrices, compute))
}
