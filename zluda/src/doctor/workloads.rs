//! The last checks: a kernel, a product and a convolution on each GPU, through our libraries.
//! Their numbers are small and whole, so every sum is exact.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use cuda_abi::cublas::{cublasHandle_t, cublasOperation_t, cublasStatus_t};
use cuda_abi::cudnn9::cudnnStatus_t;
use zluda_conformance::{Device, Shape};

use super::cuda::{Gpu, call, open};
use super::report::{Check, DEBUG, doctor_with};

type Workload = fn(&Gpu) -> Result<bool>;

/// Each says whether its answer is right.
pub const ALL: [(&str, Workload); 3] =
    [("kernel", kernel), ("gemm", gemm), ("convolution", convolution)];

const CUBLAS: &str = if cfg!(windows) { "cublas64_12.dll" } else { "libcublas.so.12" };
const CUDNN: &str = if cfg!(windows) { "cudnn64_9.dll" } else { "libcudnn.so.9" };

const THREADS: u32 = 64;

/// Thread `i` stores `i * i + 1` in element `i`.
const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry squares(.param .u64 input, .param .u64 out, .param .u64 scratch)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [out];
    cvta.to.global.u64 %rd0, %rd0;
    mov.u32 %r0, %tid.x;
    mad.lo.u32 %r1, %r0, %r0, 1;
    mul.wide.u32 %rd1, %r0, 8;
    add.u64 %rd2, %rd0, %rd1;
    st.global.u32 [%rd2], %r1;
    ret;
}
";

mod api {
    #![allow(non_snake_case, clippy::too_many_arguments)]
    use super::*;

    type Opaque = *mut c_void;
    const NO_BLAS: cublasStatus_t = cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    const NO_DNN: cudnnStatus_t = cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED;

    abi_support::loader! {
        struct Blas[3];
        0 fn cublasCreate_v2(handle: *mut cublasHandle_t) -> cublasStatus_t = NO_BLAS;
        1 fn cublasSgemm_v2(
            handle: cublasHandle_t, of_a: cublasOperation_t, of_b: cublasOperation_t, m: c_int, n: c_int, k: c_int,
            alpha: *const f32, a: Opaque, lda: c_int, b: Opaque, ldb: c_int, beta: *const f32, c: Opaque, ldc: c_int
        ) -> cublasStatus_t = NO_BLAS;
        2 fn cublasDestroy_v2(handle: cublasHandle_t) -> cublasStatus_t = NO_BLAS;
    }

    abi_support::loader! {
        struct Dnn[9];
        0 fn cudnnCreate(handle: *mut Opaque) -> cudnnStatus_t = NO_DNN;
        1 fn cudnnCreateTensorDescriptor(made: *mut Opaque) -> cudnnStatus_t = NO_DNN;
        2 fn cudnnCreateFilterDescriptor(made: *mut Opaque) -> cudnnStatus_t = NO_DNN;
        3 fn cudnnCreateConvolutionDescriptor(made: *mut Opaque) -> cudnnStatus_t = NO_DNN;
        4 fn cudnnSetTensor4dDescriptor(it: Opaque, format: u32, data: u32, n: c_int, c: c_int, h: c_int, w: c_int) -> cudnnStatus_t = NO_DNN;
        5 fn cudnnSetFilter4dDescriptor(it: Opaque, data: u32, format: u32, k: c_int, c: c_int, h: c_int, w: c_int) -> cudnnStatus_t = NO_DNN;
        6 fn cudnnSetConvolution2dDescriptor(
            it: Opaque, pad_h: c_int, pad_w: c_int, u: c_int, v: c_int, dilation_h: c_int, dilation_w: c_int, mode: u32, compute: u32
        ) -> cudnnStatus_t = NO_DNN;
        7 fn cudnnConvolutionForward(
            handle: Opaque, alpha: *const f32, of_x: Opaque, x: Opaque, of_w: Opaque, w: Opaque, settings: Opaque,
            algorithm: u32, workspace: Opaque, size: usize, beta: *const f32, of_y: Opaque, y: Opaque
        ) -> cudnnStatus_t = NO_DNN;
        8 fn cudnnDestroy(handle: Opaque) -> cudnnStatus_t = NO_DNN;
    }
}

pub fn check((name, workload): (&str, Workload)) -> Check {
    match on_each_gpu(workload) {
        Ok(1) => Check::ok(name, "ran, and gave the right answer"),
        Ok(count) => Check::ok(name, format!("ran, and gave the right answer on {count} GPUs")),
        Err(error) => {
            let route =
                if name == "kernel" { "" } else { "; ZLUDA_ROUTE=own avoids AMD's kernels" };
            let more = doctor_with(DEBUG);
            let fix = format!(
                "mend any failure above, and follow the message on stderr; {more} says more{route}"
            );
            Check::failed(name, format!("{error:#}"), &fix)
        }
    }
}

fn on_each_gpu(workload: Workload) -> Result<i32> {
    let mut ordinal = 0;
    while let Some(gpu) = Gpu::open(ordinal)? {
        let is_right = workload(&gpu).with_context(|| format!("on GPU {ordinal}"))?;
        ensure!(is_right, "GPU {ordinal} gave a wrong answer");
        ordinal += 1;
    }
    Ok(ordinal)
}

fn kernel(gpu: &Gpu) -> Result<bool> {
    let shape = Shape { grid: [1; 3], block: [THREADS, 1, 1], shared_bytes: 0 };
    let squares = gpu.load(PTX)?.run("squares", shape, &[0], THREADS as usize)?;
    Ok(squares.into_iter().eq((0..THREADS.into()).map(|i: u64| i * i + 1)))
}

fn numbers(count: usize, period: usize) -> Vec<f32> {
    Vec::from_iter((0..count).map(|it| (it % period) as f32 - 2.0))
}

fn gemm(gpu: &Gpu) -> Result<bool> {
    const N: usize = 48;
    let (a, b) = (numbers(N * N, 5), numbers(N * N, 7));
    let arrays = [gpu.upload(&a)?, gpu.upload(&b)?, gpu.upload(&[f32::NAN; N * N])?];
    let ([at_a, at_b, at_c], n) = (arrays.each_ref().map(|it| it.pointer()), N as c_int);
    let (mut handle, plain) = (null_mut(), cublasOperation_t::CUBLAS_OP_N);
    // SAFETY: the signatures are cuBLAS's, and each matrix has N by N floats.
    unsafe {
        let blas = api::Blas::from_library(open(CUBLAS)?);
        call!(blas, cublasCreate_v2(&mut handle));
        call!(
            blas,
            cublasSgemm_v2(handle, plain, plain, n, n, n, &1.0, at_a, n, at_b, n, &0.0, at_c, n)
        );
        call!(blas, cublasDestroy_v2(handle));
    }
    let expected = |at: usize| (0..N).map(|k| a[k * N + at % N] * b[at / N * N + k]).sum::<f32>();
    Ok(arrays[2].download()?.into_iter().eq((0..N * N).map(expected)))
}

/// Eight channels of 10 by 10, through 3 by 3 filters, to eight of 8 by 8.
fn convolution(gpu: &Gpu) -> Result<bool> {
    const NCHW: u32 = 0;
    const FLOAT: u32 = 0;
    const CROSS_CORRELATION: u32 = 1;
    let (x, w) = (numbers(8 * 10 * 10, 7), numbers(8 * 8 * 3 * 3, 5));
    let arrays = [gpu.upload(&x)?, gpu.upload(&w)?, gpu.upload(&[f32::NAN; 8 * 8 * 8])?];
    let [at_x, at_w, at_y] = arrays.each_ref().map(|it| it.pointer());
    let [mut handle, mut of_x, mut of_w, mut of_y, mut settings] = [null_mut(); 5];
    // SAFETY: the signatures are cuDNN's, and each array has the size that its descriptor says.
    unsafe {
        let dnn = api::Dnn::from_library(open(CUDNN)?);
        call!(dnn, cudnnCreate(&mut handle));
        for (descriptor, size) in [(&mut of_x, 10), (&mut of_y, 8)] {
            call!(dnn, cudnnCreateTensorDescriptor(descriptor));
            call!(dnn, cudnnSetTensor4dDescriptor(*descriptor, NCHW, FLOAT, 1, 8, size, size));
        }
        call!(dnn, cudnnCreateFilterDescriptor(&mut of_w));
        call!(dnn, cudnnSetFilter4dDescriptor(of_w, FLOAT, NCHW, 8, 8, 3, 3));
        call!(dnn, cudnnCreateConvolutionDescriptor(&mut settings));
        call!(
            dnn,
            cudnnSetConvolution2dDescriptor(settings, 0, 0, 1, 1, 1, 1, CROSS_CORRELATION, FLOAT)
        );
        call!(
            dnn,
            cudnnConvolutionForward(
                handle,
                &1.0,
                of_x,
                at_x,
                of_w,
                at_w,
                settings,
                0,
                null_mut(),
                0,
                &0.0,
                of_y,
                at_y
            )
        );
        call!(dnn, cudnnDestroy(handle));
    }
    let expected = |at: usize| {
        let (filter, row, column) = (at / 64, at / 8 % 8, at % 8);
        let term = |tap: usize| {
            w[72 * filter + tap] * x[tap / 9 * 100 + (row + tap / 3 % 3) * 10 + column + tap % 3]
        };
        (0..72).map(term).sum::<f32>()
    };
    // Winograd's transforms round.
    Ok(arrays[2]
        .download()?
        .into_iter()
        .enumerate()
        .all(|(at, found)| (found - expected(at)).abs() < 0.01))
}
