//! The path that every GEMM of real numbers takes: cuBLAS's checks, in cuBLAS's order, then one product.

use cuda_abi::cublas::*;
use zluda_common::border::NullPointer;
use zluda_common::driver::Work;
use zluda_common::rocm;
use zluda_gemm::{Addressing, Element, Matrix, Product, check_hip};

use crate::arguments::{Address, Int};
use crate::error::{Error, Result, require};
use crate::handle::Handle;

/// The element types of a product.
#[derive(Clone, Copy)]
pub struct Types {
    input: Element,
    output: Element,
    scalars: Element,
}

impl Types {
    pub fn all(element: Element) -> Result<Types> {
        Ok(Types { input: element, output: element, scalars: element })
    }

    /// The types that an `Ex` function names. A compute type only sets the least precision, and
    /// the type of alpha and beta.
    pub fn named([a, b, c]: [cudaDataType; 3], compute: cublasComputeType_t) -> Result<Types> {
        use Element::{Bf16, F16, F32, F64};

        require(c.name().is_some(), "the type of C")?;
        match (element(a), element(c), scalar_type(compute)) {
            (Some(input), Some(output), Some(scalars))
                if a == b
                    && matches!(
                        (input, output, scalars),
                        (F16, F16, F16 | F32)
                            | (Bf16, Bf16, F32)
                            | (F16 | Bf16 | F32, F32, F32)
                            | (F64, F64, F64)
                    ) =>
            {
                Ok(Types { input, output, scalars })
            }
            _ => Err(Error::Unsupported(format!(
                "a product of {a:?} and {b:?} into {c:?} by {compute:?}"
            ))),
        }
    }
}

fn element(data: cudaDataType) -> Option<Element> {
    match data {
        cudaDataType::CUDA_R_16F => Some(Element::F16),
        cudaDataType::CUDA_R_16BF => Some(Element::Bf16),
        cudaDataType::CUDA_R_32F => Some(Element::F32),
        cudaDataType::CUDA_R_64F => Some(Element::F64),
        _ => None,
    }
}

fn scalar_type(compute: cublasComputeType_t) -> Option<Element> {
    type Compute = cublasComputeType_t;
    match compute {
        Compute::CUBLAS_COMPUTE_16F | Compute::CUBLAS_COMPUTE_16F_PEDANTIC => Some(Element::F16),
        Compute::CUBLAS_COMPUTE_32F
        | Compute::CUBLAS_COMPUTE_32F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_32F_FAST_16F
        | Compute::CUBLAS_COMPUTE_32F_FAST_16BF
        | Compute::CUBLAS_COMPUTE_32F_FAST_TF32
        | Compute::CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => Some(Element::F32),
        Compute::CUBLAS_COMPUTE_64F
        | Compute::CUBLAS_COMPUTE_64F_PEDANTIC
        | Compute::CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => Some(Element::F64),
        // Before CUDA 11 this argument was a data type, which cuBLAS still accepts.
        legacy => element(cudaDataType(legacy.0)),
    }
}

/// A GEMM function's arguments, unchecked.
pub struct Call {
    pub operations: [cublasOperation_t; 2],
    /// `m`, `n` and `k`.
    pub sizes: [Int; 3],
    /// Alpha and beta, on the host or the device as the handle's pointer mode says.
    pub scalars: [Address; 2],
    /// `A`, `B` and `C`, each with its leading dimension and its stride in the batch.
    pub matrices: [(Address, Int, i64); 3],
    pub addressing: Addressing,
    pub batch: Int,
}

impl Call {
    /// # Safety
    /// In host pointer mode, each scalar must be null or point to a value of the scalars' type.
    pub unsafe fn run(self, handle: cublasHandle_t, types: Result<Types>) -> Result {
        let Call { operations, sizes: [m, n, k], scalars, matrices, addressing, batch } = self;
        let handle = Handle::get(handle)?;
        let (m, n, k, batch) =
            (m.narrow("m")?, n.narrow("n")?, k.narrow("k")?, batch.narrow("batchCount")?);
        let [a, b, c] = matrices.map(|(address, leading, batch_stride)| {
            leading.narrow("a leading dimension").map(|leading| Matrix {
                address: address.0.addr(),
                leading,
                batch_stride,
            })
        });
        let (a, b, c, scalars) = (a?, b?, c?, scalars.map(|it| it.0.cast_const()));
        let Types { input, output, scalars: scalar_type } = types?;
        let transpose_a = transposes(operations[0], "transa")?;
        let transpose_b = transposes(operations[1], "transb")?;
        for (size, name) in [(m, "m"), (n, "n"), (k, "k"), (batch, "batchCount")] {
            require(size >= 0, name)?;
        }
        require(a.leading >= if transpose_a { k } else { m }.max(1), "lda")?;
        require(b.leading >= if transpose_b { n } else { k }.max(1), "ldb")?;
        require(c.leading >= m.max(1), "ldc")?;
        if m == 0 || n == 0 || batch == 0 {
            return Ok(());
        }

        let handle = &mut *handle.lock();
        let work = handle.context.work_on(handle.stream())?;
        // SAFETY: the contract is the same.
        let [alpha, beta] =
            unsafe { read_scalars(&work, handle.pointer_mode, scalars, scalar_type) }?;

        let k = if alpha == 0.0 { 0 } else { k };
        if k == 0 && beta == 1.0 {
            return Ok(());
        }
        require(k == 0 || (a.address != 0 && b.address != 0), "A or B")?;
        require(c.address != 0, "C")?;
        let product = Product {
            input,
            output,
            m,
            n,
            k,
            batch,
            alpha,
            beta,
            transpose_a,
            transpose_b,
            a,
            b,
            c,
        };
        Ok(handle.multiplier.multiply_batch(&work, &product, addressing)?)
    }
}

fn transposes(operation: cublasOperation_t, argument: &'static str) -> Result<bool> {
    match operation {
        cublasOperation_t::CUBLAS_OP_N => Ok(false),
        cublasOperation_t::CUBLAS_OP_T | cublasOperation_t::CUBLAS_OP_C => Ok(true),
        _ => Err(Error::Invalid(argument)),
    }
}

/// The values of alpha and beta.
///
/// # Safety
/// In host pointer mode, each scalar must be null or point to an `element`.
unsafe fn read_scalars<const N: usize>(
    work: &Work,
    mode: cublasPointerMode_t,
    scalars: [*const c_void; N],
    element: Element,
) -> Result<[f64; N]> {
    require(!scalars.contains(&std::ptr::null()), "alpha or beta")?;
    let (mut copies, mut values) = ([0u64; N], [0.0; N]);
    let on_host = if mode == cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE {
        fetch(work, &scalars, element, &mut copies)?;
        copies.each_ref().map(|copy| std::ptr::from_ref(copy).cast())
    } else {
        scalars
    };
    for (value, scalar) in values.iter_mut().zip(on_host) {
        // SAFETY: it is the caller's scalar, by this function's contract, or our copy of it.
        *value = unsafe { element.read(scalar) }.ok_or(NullPointer)?;
    }
    Ok(values)
}

/// Copies scalars from the device, in stream order, and waits for them. rocBLAS's GEMM would do
/// the same, but cannot take halves for a product that it sums in `f32`.
fn fetch(
    work: &Work,
    scalars: &[*const c_void],
    element: Element,
    copies: &mut [u64],
) -> Result<(), zluda_gemm::Error> {
    let (hip, stream) = (rocm::hip()?, work.hip_stream());
    let kind = hip_sys::hipMemcpyKind::hipMemcpyDefault;
    let queued = std::iter::zip(copies, scalars).try_for_each(|(copy, &scalar)| {
        // SAFETY: `copy` holds any element, and is borrowed until the stream has been waited for.
        check_hip(unsafe {
            hip.hipMemcpyAsync(
                std::ptr::from_mut(copy).cast(),
                scalar,
                element.size(),
                kind,
                stream,
            )
        })
    });
    // SAFETY: the stream is live.
    queued.and(check_hip(unsafe { hip.hipStreamSynchronize(stream) }))
}
