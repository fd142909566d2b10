//! Triangular systems on rocBLAS, which needs memory to work in for all but the smallest.

use std::ptr;

use rocblas_sys::{rocblas_diagonal, rocblas_fill, rocblas_side, rocblas_status};
use zluda_common::driver::{Buffer, Work};

use crate::{Addressing, Error, Matrix, Multiplier, check, operation};

/// `B = alpha * op(A)⁻¹ * B`, or with `A` on the right, for each of a batch. `B` has `m` rows and
/// `n` columns. A batch of [`Addressing::Strided`] is one system.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields have their names in BLAS")]
pub struct System {
    /// Whether the elements are `f64`, and not `f32`.
    pub double: bool,
    pub left: bool,
    pub upper: bool,
    pub transpose: bool,
    pub unit_diagonal: bool,
    pub m: i32,
    pub n: i32,
    pub batch: i32,
    pub alpha: f64,
    pub a: Matrix,
    pub b: Matrix,
    pub addressing: Addressing,
}

/// Memory that one stream's work uses. It is kept with the handle, as a graph may hold its address.
pub(crate) struct Workspace {
    stream: usize,
    buffer: Buffer,
}

impl Multiplier {
    /// Queues `system`.
    pub fn solve(&mut self, work: &Work, system: &System) -> Result<(), Error> {
        let (rocblas, handle, mut size) = (self.rocblas, self.handle, 0);
        // SAFETY: the handle and the stream are live, and `size` is valid for the write.
        unsafe {
            check(rocblas.rocblas_set_stream(handle, work.hip_stream().cast()))?;
            check(rocblas.rocblas_start_device_memory_size_query(handle))?;
            // It only notes a size now. Whatever is wrong, it says again below.
            self.trsm(system);
            check(rocblas.rocblas_stop_device_memory_size_query(handle, &mut size))?;
        }
        if size == 0 {
            return check(self.trsm(system));
        }
        let stream = work.hip_stream().addr();
        let fits = |it: &Workspace| it.stream == stream && it.buffer.size() >= size;
        let index = self.workspaces.iter().position(fits).unwrap_or(self.workspaces.len());
        if index == self.workspaces.len() {
            let buffer = self.context.allocate(size.next_power_of_two())?;
            self.workspaces.push(Workspace { stream, buffer });
        }
        self.work_in(&self.workspaces[index].buffer)?;
        check(self.trsm(system)).and(self.work_in(&self.no_workspace))
    }

    fn trsm(&self, system: &System) -> rocblas_status {
        let System { m, n, batch, alpha, a, b, .. } = *system;
        let side = match system.left {
            true => rocblas_side::rocblas_side_left,
            false => rocblas_side::rocblas_side_right,
        };
        let fill = match system.upper {
            true => rocblas_fill::rocblas_fill_upper,
            false => rocblas_fill::rocblas_fill_lower,
        };
        let operation = operation(system.transpose);
        let diagonal = match system.unit_diagonal {
            true => rocblas_diagonal::rocblas_diagonal_unit,
            false => rocblas_diagonal::rocblas_diagonal_non_unit,
        };
        macro_rules! call {
            ($function:ident, $alpha:expr $(, $batch:expr)?) => {
                // SAFETY: the handle is live. Only the GPU follows the matrices' addresses.
                unsafe {
                    self.rocblas.$function(
                        self.handle, side, fill, operation, diagonal, m, n, &$alpha,
                        ptr::without_provenance(a.address), a.leading,
                        ptr::without_provenance_mut(b.address), b.leading $(, $batch)?
                    )
                }
            };
        }
        match (system.addressing, system.double) {
            (Addressing::Strided, false) => call!(rocblas_strsm, alpha as f32),
            (Addressing::Strided, true) => call!(rocblas_dtrsm, alpha),
            (Addressing::Listed, false) => call!(rocblas_strsm_batched, alpha as f32, batch),
            (Addressing::Listed, true) => call!(rocblas_dtrsm_batched, alpha, batch),
        }
    }
}
