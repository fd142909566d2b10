//! Sums of two matrices on rocBLAS, which is also how programs transpose one.

use std::ptr;

use zluda_common::driver::Work;

use crate::{Error, Matrix, Multiplier, check, operation};

/// `factor * op(matrix)`. With a factor of 0 the matrix is not read.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the formula names the fields")]
pub struct Term {
    pub factor: f64,
    pub transpose: bool,
    pub matrix: Matrix,
}

/// `C = a + b`, of `m` rows and `n` columns.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the formula names the fields")]
pub struct Sum {
    /// Whether the elements are `f64`, and not `f32`.
    pub double: bool,
    pub m: i32,
    pub n: i32,
    pub a: Term,
    pub b: Term,
    pub c: Matrix,
}

impl Multiplier {
    /// Queues `sum`.
    pub fn add(&mut self, work: &Work, sum: &Sum) -> Result<(), Error> {
        let Sum { double, m, n, a, b, c } = *sum;
        macro_rules! call {
            ($function:ident, $type:ty) => {
                self.rocblas.$function(
                    self.handle,
                    operation(a.transpose),
                    operation(b.transpose),
                    m,
                    n,
                    &(a.factor as $type),
                    ptr::without_provenance(a.matrix.address),
                    a.matrix.leading,
                    &(b.factor as $type),
                    ptr::without_provenance(b.matrix.address),
                    b.matrix.leading,
                    ptr::without_provenance_mut(c.address),
                    c.leading,
                )
            };
        }
        // SAFETY: the handle and the stream are live. Only the GPU follows the matrices' addresses.
        unsafe {
            check(self.rocblas.rocblas_set_stream(self.handle, work.hip_stream().cast()))?;
            check(if double { call!(rocblas_dgeam, f64) } else { call!(rocblas_sgeam, f32) })
        }
    }
}
