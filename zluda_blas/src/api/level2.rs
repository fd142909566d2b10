//! Operations on a matrix and vectors.

use crate::arguments::*;
use crate::routine::routines;

routines! {
    gemv _v2 [S D C Z] (trans: Op, m: Size, n: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= m.0 => unless m.0 <= 0 || n.0 <= 0;
    gbmv _v2 [S D C Z] (trans: Op, m: Size, n: Size, kl: Size, ku: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= kl.0.saturating_add(ku.0).saturating_add(1);
    gemvBatched [S D C Z HSH HSS TST TSS] (trans: Op, m: Size, n: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step, batchCount: Size)
        where lda >= m.0 => unless m.0 <= 0 || n.0 <= 0;
    gemvStridedBatched [S D C Z HSH HSS TST TSS] (trans: Op, m: Size, n: Size, alpha: Address, A: Address, lda: Int, strideA: Stride, x: Address, incx: Step, stridex: Stride, beta: Address, y: Address, incy: Step, stridey: Stride, batchCount: Size)
        where lda >= m.0 => unless m.0 <= 0 || n.0 <= 0;
    trmv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, A: Address, lda: Int, x: Address, incx: Step) where lda >= n.0;
    tbmv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, k: Size, A: Address, lda: Int, x: Address, incx: Step)
        where lda >= k.0.saturating_add(1);
    tpmv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, AP: Address, x: Address, incx: Step);
    trsv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, A: Address, lda: Int, x: Address, incx: Step) where lda >= n.0;
    tbsv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, k: Size, A: Address, lda: Int, x: Address, incx: Step)
        where lda >= k.0.saturating_add(1);
    tpsv _v2 [S D C Z] (uplo: Fill, trans: Op, diag: Diag, n: Size, AP: Address, x: Address, incx: Step);
    symv _v2 [S D C Z] (uplo: Fill, n: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= n.0 => unless n.0 == 0;
    hemv _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= n.0 => unless n.0 == 0;
    sbmv _v2 [S D] (uplo: Fill, n: Size, k: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= k.0.saturating_add(1);
    hbmv _v2 [C Z] (uplo: Fill, n: Size, k: Size, alpha: Address, A: Address, lda: Int, x: Address, incx: Step, beta: Address, y: Address, incy: Step)
        where lda >= k.0.saturating_add(1);
    spmv _v2 [S D] (uplo: Fill, n: Size, alpha: Address, AP: Address, x: Address, incx: Step, beta: Address, y: Address, incy: Step);
    hpmv _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, AP: Address, x: Address, incx: Step, beta: Address, y: Address, incy: Step);
    ger _v2 [S D] (m: Size, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, A: Address, lda: Int)
        where lda >= m.0;
    geru _v2 [C Z] (m: Size, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, A: Address, lda: Int)
        where lda >= m.0;
    gerc _v2 [C Z] (m: Size, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, A: Address, lda: Int)
        where lda >= m.0;
    syr _v2 [S D C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, A: Address, lda: Int) where lda >= n.0;
    her _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, A: Address, lda: Int) where lda >= n.0;
    spr _v2 [S D] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, AP: Address);
    hpr _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, AP: Address);
    syr2 _v2 [S D C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, A: Address, lda: Int)
        where lda >= n.0;
    her2 _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, A: Address, lda: Int)
        where lda >= n.0;
    spr2 _v2 [S D] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, AP: Address);
    hpr2 _v2 [C Z] (uplo: Fill, n: Size, alpha: Address, x: Address, incx: Step, y: Address, incy: Step, AP: Address);
}
