//! Operations on matrices. Products of real ones are in `gemm`.

use crate::arguments::*;
use crate::routine::routines;

routines! {
    gemm _v2 [C Z] (transa: Op, transb: Op, m: Size, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(transa.0, m, k), ldb >= stored_rows(transb.0, k, n), ldc >= m.0;
    gemmBatched [C Z] (transa: Op, transb: Op, m: Size, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int, batchCount: Size)
        where lda >= stored_rows(transa.0, m, k), ldb >= stored_rows(transb.0, k, n), ldc >= m.0;
    gemmStridedBatched [C Z] (transa: Op, transb: Op, m: Size, n: Size, k: Size, alpha: Address, A: Address, lda: Int, strideA: Stride, B: Address, ldb: Int, strideB: Stride, beta: Address, C: Address, ldc: Int, strideC: Stride, batchCount: Size)
        where lda >= stored_rows(transa.0, m, k), ldb >= stored_rows(transb.0, k, n), ldc >= m.0;
    symm _v2 [S D C Z] (side: Side, uplo: Fill, m: Size, n: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= side.order(m, n), ldb >= m.0, ldc >= m.0;
    hemm _v2 [C Z] (side: Side, uplo: Fill, m: Size, n: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= side.order(m, n), ldb >= m.0, ldc >= m.0;
    syrk _v2 [S D C Z] (uplo: Fill, trans: SymmetricOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldc >= n.0;
    syr2k _v2 [S D C Z] (uplo: Fill, trans: SymmetricOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldb >= stored_rows(trans.0, n, k), ldc >= n.0;
    syrkx [S D C Z] (uplo: Fill, trans: SymmetricOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldb >= stored_rows(trans.0, n, k), ldc >= n.0;
    herk _v2 [C Z] (uplo: Fill, trans: HermitianOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldc >= n.0;
    her2k _v2 [C Z] (uplo: Fill, trans: HermitianOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldb >= stored_rows(trans.0, n, k), ldc >= n.0;
    herkx [C Z] (uplo: Fill, trans: HermitianOp, n: Size, k: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, beta: Address, C: Address, ldc: Int)
        where lda >= stored_rows(trans.0, n, k), ldb >= stored_rows(trans.0, n, k), ldc >= n.0;
    trmm _v2 [S D C Z] (side: Side, uplo: Fill, trans: Op, diag: Diag, m: Size, n: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, C: Address, ldc: Int)
        where lda >= side.order(m, n), ldb >= m.0, ldc >= m.0;
    trsm _v2 [S D C Z] (side: Side, uplo: Fill, trans: Op, diag: Diag, m: Size, n: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int)
        where lda >= side.order(m, n), ldb >= m.0;
    trsmBatched [S D C Z] (side: Side, uplo: Fill, trans: Op, diag: Diag, m: Size, n: Size, alpha: Address, A: Address, lda: Int, B: Address, ldb: Int, batchCount: Size)
        where lda >= side.order(m, n), ldb >= m.0;
    geam [S D C Z] (transa: Op, transb: Op, m: Size, n: Size, alpha: Address, A: Address, lda: Int, beta: Address, B: Address, ldb: Int, C: Address, ldc: Int)
        where lda >= stored_rows(transa.0, m, n), ldb >= stored_rows(transb.0, m, n), ldc >= m.0;
    dgmm [S D C Z] (side: Side, m: Size, n: Size, A: Address, lda: Int, x: Address, incx: Int, C: Address, ldc: Int)
        where lda >= m.0, ldc >= m.0;
}

// The method with three multiplications only saves time, and is less exact.
pub use {
    cublasCgemm_v2 as cublasCgemm3m, cublasCgemm_v2 as cublasCgemm3m_64,
    cublasCgemmBatched as cublasCgemm3mBatched, cublasCgemmBatched as cublasCgemm3mBatched_64,
    cublasCgemmStridedBatched as cublasCgemm3mStridedBatched,
    cublasCgemmStridedBatched as cublasCgemm3mStridedBatched_64, cublasZgemm_v2 as cublasZgemm3m,
    cublasZgemm_v2 as cublasZgemm3m_64,
};
