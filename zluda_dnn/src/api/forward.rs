//! The forward convolution and its queries.
//!
//! cuDNN's algorithms name NVIDIA's kernels, so here each is only a way to ask for the planner.
//! The queries are arithmetic on the descriptors, and call nothing in ROCm.

use cuda_abi::cudnn9::{cudnnConvolutionFwdAlgo_t as Algorithm, *};
use zluda_common::border::{NullPointer, Out};

use super::arrays;
use crate::convolution::{Operands, Problem, workspace_size};
use crate::descriptors::{CONVOLUTIONS, FILTERS, TENSORS};
use crate::error::{Error, Result, limit, require};
use crate::handle::Handle;
use crate::scratch::Workspace;

/// Every algorithm, in the order that we recommend. NVIDIA's library never implemented the last.
const RANKING: [Algorithm; 8] = [
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_FFT,
    Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_DIRECT,
];

/// The room that cuDNN asks for: it may list two algorithms twice, with and without tensor cores.
const MOST_RESULTS: c_int = 10;

fn problem(
    x: cudnnTensorDescriptor_t,
    w: cudnnFilterDescriptor_t,
    convolution: cudnnConvolutionDescriptor_t,
    y: cudnnTensorDescriptor_t,
) -> Result<Problem> {
    Problem::new(
        &TENSORS.get(x)?,
        &FILTERS.get(w)?,
        &CONVOLUTIONS.get(convolution)?,
        &TENSORS.get(y)?,
    )
}

fn check_algorithm(algorithm: Algorithm) -> Result {
    let exists =
        RANKING.contains(&algorithm) && algorithm != Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_DIRECT;
    limit(exists, "cuDNN has no such algorithm")
}

fn workspace_for(problem: &Problem, algorithm: Algorithm) -> Result<usize> {
    check_algorithm(algorithm)?;
    // Programs count on this one needing none. The handle's own memory stands in.
    let needs_none = algorithm == Algorithm::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
    Ok(if needs_none { 0 } else { workspace_size(problem) })
}

pub fn cudnnGetConvolutionForwardAlgorithmMaxCount(
    handle: cudnnHandle_t,
    count: Out<c_int>,
) -> Result {
    Handle::get(handle)?;
    Ok(count.set(MOST_RESULTS)?)
}

/// The result of an algorithm query, whose status each major version numbers in its own way.
pub trait Performance {
    /// `workspace` is `None` if the algorithm cannot run the convolution.
    fn new(algorithm: Algorithm, workspace: Option<usize>, math: cudnnMathType_t) -> Self;
}

pub unsafe fn cudnnGetConvolutionForwardAlgorithm_v7<P: Performance>(
    handle: cudnnHandle_t,
    x: cudnnTensorDescriptor_t,
    w: cudnnFilterDescriptor_t,
    convolution: cudnnConvolutionDescriptor_t,
    y: cudnnTensorDescriptor_t,
    room: c_int,
    count: Out<c_int>,
    results: *mut P,
) -> Result {
    Handle::get(handle)?;
    let problem = match problem(x, w, convolution, y) {
        Err(Error::Declined(_)) => None,
        other => Some(other?),
    };
    let math = CONVOLUTIONS.get(convolution)?.math;
    let ranked = RANKING.iter().map(|&algorithm| {
        P::new(algorithm, problem.as_ref().and_then(|it| workspace_for(it, algorithm).ok()), math)
    });
    // SAFETY: the caller states the array's room.
    count.set_if_wanted(unsafe { arrays::write(results, room, ranked) }?);
    Ok(())
}

pub fn cudnnGetConvolutionForwardWorkspaceSize(
    handle: cudnnHandle_t,
    x: cudnnTensorDescriptor_t,
    w: cudnnFilterDescriptor_t,
    convolution: cudnnConvolutionDescriptor_t,
    y: cudnnTensorDescriptor_t,
    algorithm: Algorithm,
    size: Out<usize>,
) -> Result {
    Handle::get(handle)?;
    Ok(size.set(workspace_for(&problem(x, w, convolution, y)?, algorithm)?)?)
}

pub unsafe fn cudnnConvolutionForward(
    handle: cudnnHandle_t,
    alpha: *const c_void,
    x: cudnnTensorDescriptor_t,
    input: *const c_void,
    w: cudnnFilterDescriptor_t,
    weights: *const c_void,
    convolution: cudnnConvolutionDescriptor_t,
    algorithm: Algorithm,
    workspace: *mut c_void,
    workspace_size: usize,
    beta: *const c_void,
    y: cudnnTensorDescriptor_t,
    output: *mut c_void,
) -> Result {
    let handle = Handle::get(handle)?;
    let problem = problem(x, w, convolution, y)?;
    check_algorithm(algorithm)?;
    // SAFETY: cuDNN's scalars are on the host, and of the type that sums are made in.
    let read = |scalar| unsafe { problem.element.sum().read(scalar) }.ok_or(NullPointer);
    let addresses @ [input, weights, output] = [input.addr(), weights.addr(), output.addr()];
    require(!addresses.contains(&0), "a tensor's address is null")?;
    require(addresses.iter().all(|it| it % problem.element.size() == 0), "a tensor is misaligned")?;
    let operands = Operands { alpha: read(alpha)?, beta: read(beta)?, input, weights, output };

    let handle = &mut *handle.lock();
    let work = handle.context.work_on(handle.stream())?;
    handle.planner.forward(
        &work,
        &problem,
        &operands,
        Workspace::offered(workspace.addr(), workspace_size),
    )
}
