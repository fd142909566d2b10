//! A handle of rocBLAS, and its products.

use std::ffi::c_void;
use std::ptr;

use rocblas_sys::{
    Rocblas, rocblas_datatype, rocblas_gemm_algo, rocblas_handle, rocblas_operation, rocblas_status,
};
use zluda_common::backend::{Error, may_free};
use zluda_common::driver::{Buffer, Context, Work};
use zluda_common::rocm::{self, kernel_files};
use zluda_kernels::Element;
use zluda_kernels::product::{Activation, Operands, Scalar};

use crate::{Layout, Shape, routine};

pub(crate) fn check(status: rocblas_status) -> Result<(), Error> {
    match status {
        // The second says that the work was done without a workspace, which is how we ask for it.
        rocblas_status::rocblas_status_success | rocblas_status::rocblas_status_perf_degraded => {
            Ok(())
        }
        failure => Err(Error::Rocblas(failure)),
    }
}

#[derive(Clone, Copy)]
struct Matrix {
    address: *mut c_void,
    is_transposed: bool,
    leading: i32,
    member: i64,
}

impl Matrix {
    /// A contiguous vector is taken as a column: rocBLAS has no WMMA kernel for a single row.
    fn new(
        address: usize,
        layout: Layout,
        rows: u32,
        columns: u32,
        may_transpose: bool,
    ) -> Option<Matrix> {
        let stored = |is_transposed: bool| {
            let Layout { row, column, member } = layout.transposed_if(is_transposed);
            let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
            let least = i64::from(rows.max(1));
            let leading = if columns <= 1 { least } else { column };
            let address = ptr::without_provenance_mut(address);
            let leading =
                leading.try_into().ok().filter(|_| (row == 1 || rows <= 1) && leading >= least)?;
            Some(Matrix { address, is_transposed, leading, member })
        };
        let (as_it_is, transposed) = (stored(false), stored(true).filter(|_| may_transpose));
        if rows == 1 { transposed.or(as_it_is) } else { as_it_is.or(transposed) }
    }
}

/// A product as rocBLAS takes it.
pub(crate) struct Call<'a> {
    shape: &'a Shape,
    matrices: [Matrix; 4],
    scalars: [f64; 2],
}

impl<'a> Call<'a> {
    /// Or why rocBLAS does not take it.
    #[inline(always)]
    pub fn new(shape: &'a Shape, operands: &Operands) -> Result<Self, &'static str> {
        let Shape { m, n, k, .. } = *shape;
        let (Scalar::Host(alpha), Scalar::Host(beta)) = (operands.alpha, operands.beta) else {
            return Err("rocBLAS would wait for the GPU to read alpha and beta");
        };
        if shape.bias.is_some() || operands.activation != Activation::None {
            return Err("rocBLAS has no bias or activation");
        }
        if shape.input.is_integer() {
            return Err("rocBLAS lacks most products of integers");
        }
        let matrices = [
            Matrix::new(operands.a, shape.a, m, k, true),
            Matrix::new(operands.b, shape.b, k, n, true),
            Matrix::new(operands.source, shape.c, m, n, false),
            Matrix::new(operands.output, shape.d, m, n, false),
        ];
        let [Some(a), Some(b), Some(c), Some(d)] = matrices else {
            return Err("rocBLAS does not take these strides");
        };
        Ok(Call { shape, matrices: [a, b, c, d], scalars: [alpha, beta] })
    }
}

fn datatype(element: Element) -> rocblas_datatype {
    match element {
        Element::F16 => rocblas_datatype::rocblas_datatype_f16_r,
        Element::Bf16 => rocblas_datatype::rocblas_datatype_bf16_r,
        Element::F32 => rocblas_datatype::rocblas_datatype_f32_r,
        Element::F64 => rocblas_datatype::rocblas_datatype_f64_r,
        Element::I8 => rocblas_datatype::rocblas_datatype_i8_r,
        Element::U8 => rocblas_datatype::rocblas_datatype_u8_r,
        Element::I32 => rocblas_datatype::rocblas_datatype_i32_r,
    }
}

/// A rocBLAS handle on one context's GPU.
pub struct Session {
    pub(crate) rocblas: &'static Rocblas,
    pub(crate) handle: rocblas_handle,
    pub(crate) context: Context,
    /// The handle's stream.
    stream: usize,
    /// A workspace too small for anything. rocBLAS then picks kernels that need none, so it never
    /// allocates or waits, and products on different streams share no memory.
    pub(crate) no_workspace: Buffer,
    pub(crate) workspaces: Vec<routine::Workspace>,
}

// SAFETY: a rocBLAS handle may be used by any one thread at a time, which `&mut self` ensures.
unsafe impl Send for Session {}

impl Session {
    /// Opens rocBLAS, and checks that it can run on the GPU of `context`.
    pub(crate) fn open(context: &Context) -> Result<Self, Error> {
        let rocblas = rocm::rocblas()?;
        let folder = kernel_files::folder(rocblas.path());
        if !kernel_files::cover(&folder, context.gfx()) {
            return Err(Error::NoKernels { gfx: context.gfx().into(), folder });
        }
        let no_workspace = context.allocate(1)?;
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is valid for the write, and `allocate` has bound the context.
        check(unsafe { rocblas.rocblas_create_handle(&mut handle) })?;
        let (context, workspaces) = (context.clone(), Vec::new());
        let made = Session { rocblas, handle, context, stream: 0, no_workspace, workspaces };
        made.work_in(&made.no_workspace)?;
        Ok(made)
    }

    /// Gives rocBLAS one of our own buffers as its workspace.
    pub(crate) fn work_in(&self, buffer: &Buffer) -> Result<(), Error> {
        let (address, size) = (buffer.address(), buffer.size());
        // SAFETY: our buffers outlive the handle.
        check(unsafe { self.rocblas.rocblas_set_workspace(self.handle, address, size) })
    }

    pub(crate) fn follow(&mut self, work: &Work) -> Result<(), Error> {
        if self.stream != work.hip_stream().addr() {
            // SAFETY: the handle and the stream are live.
            check(unsafe {
                self.rocblas.rocblas_set_stream(self.handle, work.hip_stream().cast())
            })?;
            self.stream = work.hip_stream().addr();
        }
        Ok(())
    }

    pub(crate) fn multiply(&mut self, work: &Work, call: &Call) -> Result<(), Error> {
        let Call { shape, matrices: [a, b, c, d], scalars: wide } = *call;
        let narrow = wide.map(|it| it as f32);
        let [alpha, beta]: [*const c_void; 2] = match shape.input {
            Element::F64 => wide.each_ref().map(|it| ptr::from_ref(it).cast()),
            _ => narrow.each_ref().map(|it| ptr::from_ref(it).cast()),
        };
        let [op_a, op_b] = [a, b].map(|factor| match factor.is_transposed {
            // The same for real numbers, but it keeps rocBLAS 5 from handing a product with one row
            // or column to its gemv, which has no WMMA and rounds bfloat16 twice.
            true if shape.input.size() == 2 => {
                rocblas_operation::rocblas_operation_conjugate_transpose
            }
            true => rocblas_operation::rocblas_operation_transpose,
            false => rocblas_operation::rocblas_operation_none,
        });
        let [m, n, k, batch] = [shape.m, shape.n, shape.k, shape.batch].map(|it| it as i32);
        let [input, output, sum] = [shape.input, shape.output, shape.input.real()].map(datatype);
        let algorithm = rocblas_gemm_algo::rocblas_gemm_algo_standard;
        self.follow(work)?;
        // SAFETY: the handle and the stream are live, and the scalars are of the compute type.
        // Only the GPU follows the matrices' addresses.
        #[rustfmt::skip]
        unsafe {
            check(match shape.is_listed {
                false => self.rocblas.rocblas_gemm_strided_batched_ex(
                    self.handle, op_a, op_b, m, n, k,
                    alpha, a.address, input, a.leading, a.member, b.address, input, b.leading, b.member,
                    beta, c.address, output, c.leading, c.member, d.address, output, d.leading, d.member,
                    batch, sum, algorithm, 0, 0,
                ),
                true => self.rocblas.rocblas_gemm_batched_ex(
                    self.handle, op_a, op_b, m, n, k,
                    alpha, a.address, input, a.leading, b.address, input, b.leading,
                    beta, c.address, output, c.leading, d.address, output, d.leading,
                    batch, sum, algorithm, 0, 0,
                ),
            })?;
        };
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the handle is live, and is destroyed once.
            unsafe { self.rocblas.rocblas_destroy_handle(self.handle) };
        }
    }
}
