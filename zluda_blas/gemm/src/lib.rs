//! Matrix products on rocBLAS: the one GEMM path of our cuBLAS and cuDNN.
//!
//! Products of 16-bit elements are summed and scaled in `f32`, and rounded once. A beta of 0 never
//! reads the output. rocBLAS is not called for a GPU that it has no kernels for, as it would abort.

mod element;
mod kernel_files;
mod routine;

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr;

use cuda_abi::driver::CUresult;
use hip_sys::hipError_t;
use rocblas_sys::{Rocblas, rocblas_gemm_algo, rocblas_handle, rocblas_operation, rocblas_status};
use zluda_common::driver::{self, Buffer, Context, Work};
use zluda_common::rocm;

pub use element::Element;
pub use routine::Routine;

/// Why the layers below a library could not do its work.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Our driver is missing, or refused.
    #[error(transparent)]
    Driver(#[from] driver::Error),
    /// One of ROCm's libraries is missing.
    #[error(transparent)]
    NotFound(#[from] rocm::NotFound),
    /// rocBLAS was built without this GPU.
    #[error(
        "rocBLAS has no kernels for {gfx} in {}; install a rocBLAS built for this GPU, \
         or set ROCBLAS_TENSILE_LIBPATH to its kernels",
        folder.display()
    )]
    NoKernels {
        /// The GPU's name.
        gfx: String,
        /// Where rocBLAS would look.
        folder: PathBuf,
    },
    /// A call to rocBLAS failed.
    #[error("rocBLAS answered {0:?}")]
    Rocblas(rocblas_status),
    /// A call to HIP failed.
    #[error("HIP answered {0:?}")]
    Hip(hipError_t),
}

/// What an [`Error`] means to the program, for each library to put in its own status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// There is no driver, ROCm or GPU to work with.
    Unavailable,
    /// The GPU is one that we have no kernels for.
    UnsupportedGpu,
    /// Memory ran out.
    OutOfMemory,
    /// The work could not be queued.
    Execution,
}

impl Error {
    /// What the error means to the program.
    pub fn cause(&self) -> Cause {
        match self {
            Error::Driver(driver::Error::OutOfMemory)
            | Error::Rocblas(rocblas_status::rocblas_status_memory_error)
            | Error::Hip(hipError_t::hipErrorOutOfMemory) => Cause::OutOfMemory,
            Error::Driver(driver::Error::Unavailable(_))
            | Error::Driver(driver::Error::Status(
                CUresult::CUDA_ERROR_NO_DEVICE
                | CUresult::CUDA_ERROR_NOT_INITIALIZED
                | CUresult::CUDA_ERROR_DEINITIALIZED,
            ))
            | Error::NotFound(_) => Cause::Unavailable,
            Error::NoKernels { .. } => Cause::UnsupportedGpu,
            Error::Driver(driver::Error::Status(_)) | Error::Rocblas(_) | Error::Hip(_) => {
                Cause::Execution
            }
        }
    }

    /// Whether the driver has already told the user all there is to know.
    pub fn is_reported(&self) -> bool {
        matches!(self, Error::Driver(driver::Error::Status(_)))
    }
}

/// Turns HIP's status into a result.
pub fn check_hip(status: hipError_t) -> Result<(), Error> {
    if status == hipError_t::hipSuccess { Ok(()) } else { Err(Error::Hip(status)) }
}

fn check(status: rocblas_status) -> Result<(), Error> {
    match status {
        // The second says that the work was done without a workspace, which is how we ask for it.
        rocblas_status::rocblas_status_success | rocblas_status::rocblas_status_perf_degraded => {
            Ok(())
        }
        failure => Err(Error::Rocblas(failure)),
    }
}

/// Binds `context` if it still exists, and says whether ROCm may be called to free what was made
/// in it. That is so until the process exits.
pub fn may_free(context: &Context) -> bool {
    !matches!(context.bind(), Err(driver::Error::Status(CUresult::CUDA_ERROR_DEINITIALIZED)))
}

/// A batch of column-major matrices in device memory. Strides count elements.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The device address of the first.
    pub address: usize,
    /// The stride between columns.
    pub leading: i32,
    /// The stride between matrices.
    pub batch_stride: i64,
}

/// What the address of a [`Matrix`] leads to.
#[derive(Clone, Copy, Debug)]
pub enum Addressing {
    /// The first matrix of the batch.
    Strided,
    /// A list in device memory with the address of each. The batch stride is not used.
    Listed,
}

/// `C = alpha * op(A) * op(B) + beta * C`, for each of a batch. `C` has `m` rows and `n` columns.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields have their names in BLAS")]
pub struct Product {
    /// The type of `A` and `B`.
    pub input: Element,
    /// The type of `C`.
    pub output: Element,
    pub m: i32,
    pub n: i32,
    pub k: i32,
    pub batch: i32,
    pub alpha: f64,
    pub beta: f64,
    pub transpose_a: bool,
    pub transpose_b: bool,
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
}

impl Product {
    /// The same product, with a factor that is a contiguous vector stored as a column. rocBLAS has
    /// no WMMA kernel for a factor that is stored as a single row.
    fn with_vectors_as_columns(mut self) -> Self {
        if self.m == 1 && !self.transpose_a && self.a.leading == 1 {
            (self.transpose_a, self.a.leading) = (true, self.k.max(1));
        }
        if self.n == 1 && self.transpose_b && self.b.leading == 1 {
            (self.transpose_b, self.b.leading) = (false, self.k.max(1));
        }
        self
    }
}

/// A rocBLAS handle on one context's GPU.
pub struct Multiplier {
    rocblas: &'static Rocblas,
    handle: rocblas_handle,
    context: Context,
    /// A workspace too small for anything. rocBLAS then picks kernels that need none, so it never
    /// allocates or waits, and products on different streams share no memory.
    no_workspace: Buffer,
    workspaces: Vec<routine::Workspace>,
}

// SAFETY: a rocBLAS handle may be used by any one thread at a time, which `&mut self` ensures.
unsafe impl Send for Multiplier {}

impl Multiplier {
    /// Opens rocBLAS, and checks that it can run on the GPU of `context`.
    pub fn new(context: &Context) -> Result<Self, Error> {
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
        let made = Multiplier { rocblas, handle, context, no_workspace, workspaces };
        made.work_in(&made.no_workspace)?;
        Ok(made)
    }

    /// Gives rocBLAS one of our own buffers as its workspace.
    fn work_in(&self, buffer: &Buffer) -> Result<(), Error> {
        let (address, size) = (buffer.address(), buffer.size());
        // SAFETY: our buffers outlive the handle.
        check(unsafe { self.rocblas.rocblas_set_workspace(self.handle, address, size) })
    }

    /// Queues `product`.
    pub fn multiply(&mut self, work: &Work, product: &Product) -> Result<(), Error> {
        self.multiply_batch(work, product, Addressing::Strided)
    }

    /// Queues `product`, whose matrices are found by `addressing`.
    pub fn multiply_batch(
        &mut self,
        work: &Work,
        product: &Product,
        addressing: Addressing,
    ) -> Result<(), Error> {
        let product = product.with_vectors_as_columns();
        let Product { input, output, m, n, k, batch, alpha, beta, a, b, c, .. } = product;
        let (wide, narrow) = ([alpha, beta], [alpha as f32, beta as f32]);
        let [alpha, beta]: [*const c_void; 2] = match input.sum() {
            Element::F64 => wide.each_ref().map(|it| ptr::from_ref(it).cast()),
            _ => narrow.each_ref().map(|it| ptr::from_ref(it).cast()),
        };
        let operation = |transpose| match transpose {
            // The same for real numbers, but it keeps rocBLAS 5 from handing a product with one row
            // or column to its gemv, which has no WMMA and rounds bfloat16 twice.
            true if input.size() == 2 => rocblas_operation::rocblas_operation_conjugate_transpose,
            true => rocblas_operation::rocblas_operation_transpose,
            false => rocblas_operation::rocblas_operation_none,
        };
        let address = |matrix: Matrix| ptr::without_provenance_mut::<c_void>(matrix.address);
        let [op_a, op_b] = [product.transpose_a, product.transpose_b].map(operation);
        let (sum, algorithm) =
            (input.sum().rocblas(), rocblas_gemm_algo::rocblas_gemm_algo_standard);
        // SAFETY: the handle and the stream are live, and the scalars are of the compute type.
        // Only the GPU follows the matrices' addresses.
        #[rustfmt::skip]
        unsafe {
            check(self.rocblas.rocblas_set_stream(self.handle, work.hip_stream().cast()))?;
            check(match addressing {
                Addressing::Strided => self.rocblas.rocblas_gemm_strided_batched_ex(
                    self.handle, op_a, op_b, m, n, k,
                    alpha,
                    address(a), input.rocblas(), a.leading, a.batch_stride,
                    address(b), input.rocblas(), b.leading, b.batch_stride,
                    beta,
                    address(c), output.rocblas(), c.leading, c.batch_stride,
                    address(c), output.rocblas(), c.leading, c.batch_stride,
                    batch, sum, algorithm, 0, 0,
                ),
                Addressing::Listed => self.rocblas.rocblas_gemm_batched_ex(
                    self.handle, op_a, op_b, m, n, k,
                    alpha,
                    address(a), input.rocblas(), a.leading, address(b), input.rocblas(), b.leading,
                    beta,
                    address(c), output.rocblas(), c.leading, address(c), output.rocblas(), c.leading,
                    batch, sum, algorithm, 0, 0,
                ),
            })?;
        };
        Ok(())
    }
}

impl Drop for Multiplier {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the handle is live, and is destroyed once.
            unsafe { self.rocblas.rocblas_destroy_handle(self.handle) };
        }
    }
}
