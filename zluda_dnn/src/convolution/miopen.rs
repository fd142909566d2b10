//! The route through MIOpen, in immediate mode: it lists solutions without running any.
//!
//! MIOpen takes packed tensors of one layout, and only an alpha of 1 and a beta of 0.

use std::ffi::c_void;
use std::{fmt, ptr};

use miopen_sys::*;
use zluda_common::backend::{Error, may_free};
use zluda_common::driver::{Context, Work};
use zluda_common::rocm;
use zluda_kernels::{Element, Workspace};

use super::flat::{Flat, Order};
use super::problem::Pass;
use super::routes::Refusal;

/// MIOpen's reference kernels, one for each pass. A solver keeps its number in every release.
const NAIVE_SOLVERS: [u64; 3] = [85, 86, 87];

/// More solutions than MIOpen has for any one problem.
const MOST_SOLUTIONS: usize = 32;

fn check(status: miopenStatus_t) -> Result<(), Refusal> {
    if status == miopenStatus_t::miopenStatusSuccess {
        Ok(())
    } else {
        Err(Refusal::Status(status))
    }
}

/// MIOpen's names for the type and the layout of `problem`, if it takes such a problem at all.
fn format(problem: &Flat) -> Result<(miopenDataType_t, miopenTensorLayout_t), Refusal> {
    let data = match problem.element {
        Element::F16 => miopenDataType_t::miopenHalf,
        Element::Bf16 => miopenDataType_t::miopenBFloat16,
        Element::F32 => miopenDataType_t::miopenFloat,
        _ => return Err(Refusal::Unsuited("MIOpen has no convolution of doubles")),
    };
    if problem.window.flipped {
        return Err(Refusal::Unsuited("MIOpen does not flip filters"));
    }
    let all_in = |order| {
        problem.input.is_packed(order)
            && problem.output.is_packed(order)
            && problem.filter_is(order)
    };
    match (all_in(Order::Planar), all_in(Order::ChannelsLast)) {
        (true, _) => Ok((data, miopenTensorLayout_t::miopenTensorNCHW)),
        (_, true) => Ok((data, miopenTensorLayout_t::miopenTensorNHWC)),
        _ => Err(Refusal::Unsuited("MIOpen needs packed tensors of one layout")),
    }
}

/// One of MIOpen's ways to run a convolution.
#[derive(Clone, Copy)]
pub struct Solution(miopenConvSolution_t);

impl Solution {
    /// Whether it is a kernel that AMD has written for convolutions, and not a product of copied windows.
    pub fn is_tuned(&self) -> bool {
        [
            miopenConvAlgorithm_t::miopenConvolutionAlgoWinograd,
            miopenConvAlgorithm_t::miopenConvolutionAlgoImplicitGEMM,
        ]
        .contains(&self.0.algorithm)
    }

    pub fn workspace_size(&self) -> usize {
        self.0.workspace_size
    }

    fn suits(&self, problem: &Flat) -> bool {
        // MIOpen's Winograd kernels for halves either sum in halves or do not use WMMA.
        let is_winograd = self.0.algorithm == miopenConvAlgorithm_t::miopenConvolutionAlgoWinograd;
        let needs_wide_sums = problem.element.size() == 2 && !problem.may_sum_in_halves;
        !(NAIVE_SOLVERS.contains(&self.0.solution_id) || is_winograd && needs_wide_sums)
    }
}

impl fmt::Display for Solution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MIOpen's solver {} ({:?})", self.0.solution_id, self.0.algorithm)
    }
}

/// A problem in MIOpen's descriptors, which live on the host alone.
pub struct Described {
    miopen: &'static Miopen,
    pass: Pass,
    x: miopenTensorDescriptor_t,
    w: miopenTensorDescriptor_t,
    y: miopenTensorDescriptor_t,
    convolution: miopenConvolutionDescriptor_t,
}

// SAFETY: MIOpen's descriptors belong to no thread.
unsafe impl Send for Described {}
// SAFETY: they are only read once they are made.
unsafe impl Sync for Described {}

impl Described {
    pub fn new(pass: Pass, problem: &Flat) -> Result<Self, Refusal> {
        let (data, layout) = format(problem)?;
        if pass != Pass::Forward && problem.element != Element::F32 {
            return Err(Refusal::Unsuited("MIOpen would round a gradient to 16 bits as it sums"));
        }
        let (miopen, null) = (&**rocm::miopen().map_err(Error::from)?, ptr::null_mut());
        let mut made =
            Described { miopen, pass, x: null, w: null, y: null, convolution: ptr::null_mut() };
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
        let (miopen, stream) = (&**rocm::miopen().map_err(Error::from)?, work.hip_stream().cast());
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
        problem: &Flat,
        described: &Described,
    ) -> Result<Vec<Solution>, Refusal> {
        let Described { x, w, y, convolution, .. } = *described;
        let mut listed = [miopenConvSolution_t::default(); MOST_SOLUTIONS];
        let mut count = 0;
        self.follow(work)?;
        // SAFETY: the handle and descriptors are live, and the array has the stated room.
        #[rustfmt::skip]
        check(unsafe {
            let (miopen, handle, room, list) = (self.miopen, self.handle, listed.len(), listed.as_mut_ptr());
            match described.pass {
                Pass::Forward => miopen.miopenConvolutionForwardGetSolution(handle, w, x, convolution, y, room, &mut count, list),
                Pass::BackwardData => miopen.miopenConvolutionBackwardDataGetSolution(handle, y, w, convolution, x, room, &mut count, list),
                Pass::BackwardFilter => miopen.miopenConvolutionBackwardWeightsGetSolution(handle, y, x, convolution, w, room, &mut count, list),
            }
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
        tensors: [usize; 3],
        workspace: Workspace,
    ) -> Result<(), Refusal> {
        let Described { x, w, y, convolution, .. } = *described;
        let [input, weights, output, scratch] =
            [tensors[0], tensors[1], tensors[2], workspace.address]
                .map(ptr::without_provenance_mut::<c_void>);
        self.follow(work)?;
        // SAFETY: the handle and descriptors are live. Only the GPU follows the addresses.
        #[rustfmt::skip]
        let status = unsafe {
            let (miopen, handle, size, id) = (self.miopen, self.handle, workspace.size, solution.0.solution_id);
            match described.pass {
                Pass::Forward => miopen.miopenConvolutionForwardImmediate(handle, w, weights, x, input, convolution, y, output, scratch, size, id),
                Pass::BackwardData => miopen.miopenConvolutionBackwardDataImmediate(handle, y, output, w, weights, convolution, x, input, scratch, size, id),
                Pass::BackwardFilter => miopen.miopenConvolutionBackwardWeightsImmediate(handle, y, output, x, input, convolution, w, weights, scratch, size, id),
            }
        };
        check(status)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if may_free(&self.context) {
            // SAFETY: the handle is live, and is destroyed once, when none of its kernels is queued.
            unsafe {
                rocm::hip().map(|hip| hip.hipDeviceSynchronize()).ok();
                self.miopen.miopenDestroy(self.handle);
            }
        }
    }
}
