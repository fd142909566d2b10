//! Capture and replay. `docs/capture.md` is the manual, and describes the format.
//!
//! A [`Recorder`] sits in the tracer, and saves chosen calls with the device memory that they can
//! reach. [`Captures`] reads them back, trusting nothing, and a [`Replayer`] runs each again and
//! compares. Both sides speak only CUDA's API, so they work on NVIDIA's libraries and on ours.

mod api;
mod convolution;
mod element;
mod format;
mod gemm;
pub mod options;
mod ptx;
mod read;
mod record;
mod replay;
mod store;
mod sums;

use std::sync::Arc;

pub use format::{FOLDER, Skipped};
pub use read::{Capture, Captures, Process};
pub use record::Recorder;
pub use replay::{Difference, Outcome, Replayer, Sample, Verdict, explain};

/// The untraced function `symbol` of the loaded library `soname`, such as `libcuda.so.1`.
pub type Resolve = fn(soname: &str, symbol: &str) -> Option<usize>;

/// The handle that a kernel was looked up in.
#[derive(Clone, Copy, Debug)]
pub enum Owner {
    /// A `CUmodule`.
    Module(usize),
    /// A `CUlibrary`.
    Library(usize),
}

/// What the tracer knows of a `CUfunction` or `CUkernel`.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name in the image.
    pub name: String,
    /// Where its variables are.
    pub owner: Owner,
    /// PTX text, fatbin containers end to end, or a cubin.
    pub image: Option<Arc<[u8]>>,
}

/// A traced call that has not been made yet.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The library's SONAME.
    pub library: &'static str,
    /// The exported symbol, such as `cuLaunchKernel_ptsz` or `cublasSgemm_v2`.
    pub function: &'static str,
    /// 0 unless it is made from within another traced call.
    pub depth: u32,
    /// One word for each C parameter, in order. Floats are bits, and narrower integers are
    /// zero-extended. The recorder follows the pointers among them as the function itself would.
    pub arguments: &'a [u64],
    /// For a call that takes a `CUfunction` or `CUkernel` that the tracer knows.
    pub kernel: Option<&'a Kernel>,
}
