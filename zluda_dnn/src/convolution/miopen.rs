//! The route through MIOpen, in immediate mode: it lists solutions without running any.
//!
//! MIOpen takes packed tensors of one layout, and only an alpha of 1 and a beta of 0.

use std::ffi::c_void;
use std::{fmt, ptr};

use miopen_sys::*;
use zluda_common::driver::{Context, Work};
use zluda_common::rocm;
use zluda_gemm::{Element, may_free};

use super::problem::{Operands, Order, Problem};
use crate::scratch::Workspace;

/// `ConvDirectNaiveConvFwd`, MIOpen's reference kernel. A solver keeps its number in every release.
const NAIVE_SOLVER: u64 = 85;

/// More solutions than MIOpen has for any one problem.
const MOST_SOLUTIONS: usize = 32;

/// Why MIOpen does not run a convolution.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Missing(#[from] rocm::NotFound),
    #[error("MIOpen {0}")]
    Unsuited(&'static str),
    #[error("MIOpen answered {0:?}")]
    Status(miopenStatus_t),
}

fn check(status: miopenStatus_t) -> Result<(), Refusal> {
    if status == miopenStatus_t::miopenStatusSuccess {
        Ok(())
    } else {
        Err(Refusal::Status(status))
    }
}

/// MIOpen's names for the type and the layout of `problem`, if it takes such a problem at all.
pub fn format(problem: &Problem) -> Result<(miopenDataType_t, miopenTensorLayout_t), Refusal> {
    let data = match problem.element {
        Element::F16 => miopenDataType_t::miopenHalf,
        Element::Bf16 => miopenDataType_t::miopenBFloat16,
        Element::F32 => miopenDataType_t::miopenFloat,
        Element::F64 => return Err(Refusal::Unsuited("has no convolution of doubles")),
    };
    if problem.window.flipped {
        return Err(Refusal::Unsuited("does not flip filters"));
    }
    let all_in = |order| {
        problem.input.is_packed(order)
            && problem.output.is_packed(order)
            && problem.filter_is(order)
    };
    match (all_in(Order::Planar), all_in(Order::ChannelsLast)) {
        (true, _) => Ok((data, miopenTensorLayout_t::miopenTensorNCHW)),
        (_, true) => Ok((data, miopenTensorLayout_t::miopenTensorNHWC)),
        _ => Err(Refusal::Unsuited("needs packed tensors of one layout")),
    }
}

/// One of MIOpen's ways to run a convolution.
#[derive(Clone, Copy)]
pub struct Solution(miopenConvSolution_t);

impl Solution {
    pub fn id(&self) -> u64 {
        self.0.solution_id
    }

    pub fn workspace_size(&self) -> usize {
        self.0.workspace_size
    }

    fn suits(&self, problem: &Problem) -> bool {
        // MIOpen's Winograd kernels for halves either sum in halves or do not use WMMA.
        let is_winograd = self.0.algorithm == miopenConvAlgorithm_t::miopenConvolutionAlgoWinograd;
        let needs_wide_sums = problem.element.size() == 2 && !problem.may_sum_in_halves;
        self.id() != NAIVE_SOLVER && !(is_winograd && needs_wide_sums)
    }
}

impl fmt::Display for Solution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MIOpen's solver {} ({:?})", self.id(), self.0.algorithm)
    }
}

/// A problem in MIOpen's descriptors, which live on the host alone.
pub struct Described {
    miopen: &'static Miopen,
    x: miopenTensorDescriptor_t,
    w: miopenTensorDescriptor_t,
    y: miopenTensorDescriptor_t,
    convolution: miopenConvolutionDescriptor_t,
}

// SAFETY: MIOpen's descriptors belong to no thread.
unsafe impl Send for Described {}

impl Described {
    pub fn new(problem: &Problem) -> Result<Self, Refusal> {
        let (data, layout) = format(problem)?;
        let (miopen, null) = (&**rocm::miopen()?, ptr::null_mut());
        let mut made =
            Described { miopen, x: null, w: null, y: null, convolution: ptr::null_mut() };
        let tensors = [
            (&mut made.x, problem.input.dims()),
            (&mut made.w, problem.filter_dims()),
            (&mut made.y, problem.output.dims()),
        ];
        for (tensor, dims) in tensors {
            let dims = dims.map(|it| it as i32);
            // SAFETY: the descriptor is set after it is made, from an array of the stated length.
            unsafe {
                check(miopen.miopenCreateTensorDescriptor(tensor))?;
                check(miopen.miopenSetNdTensorDescriptorWithLayout(
                    *tensor,
                    data,
                    layout,
                    dims.as_ptr(),
                    4,
                ))?;
            }
        }
        let window = problem.window;
        let [[pad_h, pad_w], [stride_h, stride_w], [dilation_h, dilation_w]] =
            [window.padding, window.stride, window.dilation].map(|pair| pair.map(|it| it as i32));
        // This mode is cuDNN's cross-correlation.
        let mode = miopenConvolutionMode_t::miopenConvolution;
        // SAFETY: the descriptor is set after it is made.
        unsafe {
            check(miopen.miopenCreateConvolutionDescriptor(&mut made.convolution))?;
            check(miopen.miopenInitConvolutionDescriptor(
                made.convolution,
                mode,
                pad_h,
                pad_w,
                stride_h,
                stride_w,
                dilation_h,
                dilation_w,
            ))?;
            check(miopen.miopenSetConvolutionGroupCount(made.convolution, problem.groups as i32))?;
        }
        Ok(made)
    }
}

impl Drop for Described {
    fn drop(&mut self) {
        // SAFETY: each descriptor is live unless null, and is destroyed once.
        unsafe {
            for tensor in [self.x, self.w, self.y].into_iter().filter(|it| !it.is_null()) {
                self.miopen.miopenDestroyTensorDescriptor(tensor);
            }
            if !self.convolution.is_null() {
                self.miopen.miopenDestroyConvolutionDescriptor(self.convolution);
            }
        }
    }
}

/// A MIOpen handle on one context's GPU.
pub struct Session {
    miopen: &'static Miopen,
    context: Context,
    handle: miopenHandle_t,
    stream: miopenAcceleratorQueue_t,
}

// SAFETY: a MIOpen handle may be used by any one thread at a time, which `&mut self` ensures.
unsafe impl Send for Session {}

impl Session {
    pub fn open(context: &Context, work: &Work) -> Result<Self, Refusal> {
        let (miopen, stream) = (&**rocm::miopen()?, work.hip_stream().cast());
        let mut handle = ptr::null_mut();
        // SAFETY: the stream is live, and `handle` is valid for the write.
        check(unsafe { miopen.miopenCreateWithStream(&mut handle, stream) })?;
        Ok(Session { miopen, context: context.clone(), handle, stream })
    }

    fn follow(&mut self, work: &Work) -> Result<(), Refusal> {
        let stream = work.hip_stream().cast();
        if stream != self.stream {
            // SAFETY: the handle and the stream are live.
            check(unsafe { self.miopen.miopenSetStream(self.handle, stream) })?;
            self.stream = stream;
        }
        Ok(())
    }

    /// The solutions that are worth running, best first by MIOpen's own ranking.
    pub fn solutions(
        &mut self,
        work: &Work,
        problem: &Problem,
        described: &Described,
    ) -> Result<Vec<Solution>, Refusal> {
        let Described { x, w, y, convolution, .. } = *described;
        let mut listed = [miopenConvSolution_t::default(); MOST_SOLUTIONS];
        let mut count = 0;
        self.follow(work)?;
        // SAFETY: the handle and descriptors are live, and the array has the stated room.
        check(unsafe {
            self.miopen.miopenConvolutionForwardGetSolution(
                self.handle,
                w,
                x,
                convolution,
                y,
                listed.len(),
                &mut count,
                listed.as_mut_ptr(),
            )
        })?;
        let solutions = listed.into_iter().take(count).map(Solution);
        Ok(solutions.filter(|solution| solution.suits(problem)).collect())
    }

    /// Queues the unscaled convolution, which overwrites the output. The first call compiles it.
    pub fn run(
        &mut self,
        work: &Work,
        described: &Described,
        solution: Solution,
        operands: &Operands,
        workspace: Workspace,
    ) -> Result<(), Refusal> {
        let Described { x, w, y, convolution, .. } = *described;
        let [input, weights, output, scratch] =
            [operands.input, operands.weights, operands.output, workspace.address]
                .map(ptr::without_provenance_mut::<c_void>);
        self.follow(work)?;
        // SAFETY: the handle and descriptors are live. Only the GPU follows the addresses.
        check(unsafe {
            self.miopen.miopenConvolutionForwardImmediate(
                self.handle,
                w,
                weights,
                x,
                input,
                convolution,
                y,
                output,
                scratch,
                workspace.size,
                solution.id(),
            )
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the handle is live, and is destroyed once.
            unsafe { self.miopen.miopenDestroy(self.handle) };
        }
    }
}
