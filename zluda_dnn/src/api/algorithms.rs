//! The queries and searches for a convolution's algorithm.
//!
//! cuDNN's algorithms name NVIDIA's kernels, so here each is only a way to ask for the planner.
//! The queries are arithmetic on the descriptors, and call nothing in ROCm.

use cuda_abi::cudnn9::{
    cudnnConvolutionBwdDataAlgo_t as ToData, cudnnConvolutionBwdFilterAlgo_t as ToFilter,
    cudnnConvolutionFwdAlgo_t as Forward, *,
};
use zluda_common::border::Out;

use super::arguments::Pointer;
use super::arrays;
use super::passes::{Layer, addresses};
use crate::convolution::{Pass, Problem, workspace_size};
use crate::descriptors::CONVOLUTIONS;
use crate::error::{Error, Result, limit};
use crate::handle::Handle;

/// The enum of one pass's algorithms.
pub trait Algorithm: Copy + PartialEq + 'static {
    const PASS: Pass;
    /// Every one, in the order that we recommend.
    const RANKING: &[Self];
    /// The last of them, if NVIDIA's library never implemented it.
    const MISSING: Option<Self>;
    /// Programs count on this one needing no workspace. The handle's own memory stands in.
    const FRUGAL: Self;
    /// The room that cuDNN asks for: it may list two twice, with and without tensor cores.
    const MOST_RESULTS: c_int = Self::RANKING.len() as c_int + 2;

    fn number(self) -> u32;

    fn check(self) -> Result {
        limit(
            Self::RANKING.contains(&self) && Some(self) != Self::MISSING,
            "cuDNN has no such algorithm",
        )
    }

    fn workspace_size(self, problem: &Problem) -> Result<usize> {
        self.check().map(|()| if self == Self::FRUGAL { 0 } else { workspace_size(problem) })
    }
}

macro_rules! algorithms {
    ($($enum:ident for $pass:ident: $prefix:ident [$($name:tt)*], frugal $frugal:tt $(, missing $missing:tt)?;)*) => { pastey::paste! {$(
        impl Algorithm for $enum {
            const PASS: Pass = Pass::$pass;
            const RANKING: &[Self] = &[$(Self::[<$prefix $name>],)* $(Self::[<$prefix $missing>])?];
            const MISSING: Option<Self> = [$(Some(Self::[<$prefix $missing>]),)? None][0];
            const FRUGAL: Self = Self::[<$prefix $frugal>];

            fn number(self) -> u32 {
                self.0
            }
        }
    )*}};
}

algorithms! {
    Forward for Forward: CUDNN_CONVOLUTION_FWD_ALGO_ [IMPLICIT_PRECOMP_GEMM IMPLICIT_GEMM GEMM WINOGRAD WINOGRAD_NONFUSED FFT_TILING FFT], frugal IMPLICIT_GEMM, missing DIRECT;
    ToData for BackwardData: CUDNN_CONVOLUTION_BWD_DATA_ALGO_ [1 0 WINOGRAD WINOGRAD_NONFUSED FFT_TILING FFT], frugal 0;
    ToFilter for BackwardFilter: CUDNN_CONVOLUTION_BWD_FILTER_ALGO_ [1 0 3 WINOGRAD_NONFUSED FFT_TILING FFT], frugal 0, missing WINOGRAD;
}

/// The result of a query or a search, whose status each major version numbers in its own way.
pub trait Performance {
    type Algorithm: Algorithm;

    /// `workspace` is `None` if the algorithm cannot run the convolution. A `time` of -1 was not measured.
    fn new(algorithm: u32, workspace: Option<usize>, time: f32, math: cudnnMathType_t) -> Self;
}

/// Lists the algorithms. With `data`, which is checked but not touched, it searches first.
///
/// # Safety
/// `results` must be null or have `room` for that many.
unsafe fn rank<P: Performance>(
    handle: cudnnHandle_t,
    layer: Layer,
    data: Option<Option<[Pointer; 3]>>,
    room: c_int,
    count: Out<c_int>,
    results: *mut P,
) -> Result {
    Handle::get(handle)?;
    let problem = match layer.problem(P::Algorithm::PASS) {
        Err(Error::Declined(_)) => None,
        other => Some(other?),
    };
    let mut time = -1.0;
    if let (Some(problem), Some(data)) = (&problem, data) {
        data.map(|it| addresses(problem, it)).transpose()?;
        time = Handle::plan(handle, |planner, work| planner.search(work, problem))?;
    }
    let math = CONVOLUTIONS.get(layer.2)?.math;
    let ranked = P::Algorithm::RANKING.iter().map(|algorithm| {
        let workspace = problem.as_ref().and_then(|it| algorithm.workspace_size(it).ok());
        P::new(algorithm.number(), workspace, workspace.map_or(-1.0, |_| time), math)
    });
    // SAFETY: by this function's contract.
    count.set_if_wanted(unsafe { arrays::write(results, room, ranked) }?);
    Ok(())
}

/// Defines a pass's functions, which take its two factors, its settings and its result in that order.
macro_rules! queries {
    ($pass:ident $algorithm:ty: $first:ident: $of_first:ty, $second:ident: $of_second:ty => $result:ident: $of_result:ty; $x:ident $w:ident $y:ident) => { pastey::paste! {
        pub fn [<cudnnGetConvolution $pass AlgorithmMaxCount>](handle: cudnnHandle_t, count: Out<c_int>) -> Result {
            Handle::get(handle)?;
            Ok(count.set(<$algorithm>::MOST_RESULTS)?)
        }

        pub fn [<cudnnGetConvolution $pass WorkspaceSize>](
            handle: cudnnHandle_t, $first: $of_first, $second: $of_second, settings: cudnnConvolutionDescriptor_t, $result: $of_result,
            algorithm: $algorithm, size: Out<usize>,
        ) -> Result {
            Handle::get(handle)?;
            Ok(size.set(algorithm.workspace_size(&Layer($x, $w, settings, $y).problem(Pass::$pass)?)?)?)
        }

        pub unsafe fn [<cudnnGetConvolution $pass Algorithm_v7>]<P: Performance>(
            handle: cudnnHandle_t, $first: $of_first, $second: $of_second, settings: cudnnConvolutionDescriptor_t, $result: $of_result,
            room: c_int, count: Out<c_int>, results: *mut P,
        ) -> Result {
            // SAFETY: the caller states the array's room.
            unsafe { rank(handle, Layer($x, $w, settings, $y), None, room, count, results) }
        }

        pub unsafe fn [<cudnnFindConvolution $pass Algorithm>]<P: Performance>(
            handle: cudnnHandle_t, $first: $of_first, $second: $of_second, settings: cudnnConvolutionDescriptor_t, $result: $of_result,
            room: c_int, count: Out<c_int>, results: *mut P,
        ) -> Result {
            // SAFETY: the caller states the array's room.
            unsafe { rank(handle, Layer($x, $w, settings, $y), Some(None), room, count, results) }
        }

        pub unsafe fn [<cudnnFindConvolution $pass AlgorithmEx>]<P: Performance>(
            handle: cudnnHandle_t, $first: $of_first, [<$first _data>]: Pointer, $second: $of_second, [<$second _data>]: Pointer,
            settings: cudnnConvolutionDescriptor_t, $result: $of_result, [<$result _data>]: Pointer,
            room: c_int, count: Out<c_int>, results: *mut P, _workspace: Pointer, _size: usize,
        ) -> Result {
            let data = Some([[<$x _data>], [<$w _data>], [<$y _data>]]);
            // SAFETY: the caller states the array's room.
            unsafe { rank(handle, Layer($x, $w, settings, $y), Some(data), room, count, results) }
        }
    }};
}

type Tensor = cudnnTensorDescriptor_t;
type Filter = cudnnFilterDescriptor_t;

queries!(Forward Forward: x: Tensor, w: Filter => y: Tensor; x w y);
queries!(BackwardData ToData: w: Filter, dy: Tensor => dx: Tensor; dx w dy);
queries!(BackwardFilter ToFilter: x: Tensor, dy: Tensor => dw: Filter; x dw dy);
