//! The harness for tests that cross crates: it builds the programs in `tests/programs` and runs
//! them against the distribution folder, on the simulator. `cargo xtask demo` and `bench` use it too.
//!
//! Nothing here skips: a missing tool or folder fails, with the command that provides it.

pub mod apps;
mod build;
pub mod calls;
pub mod compilers;
pub mod driver;
pub mod executed;
mod functions;
mod headers;
mod link_stub;
mod overlay;
mod places;
mod recording;
mod run;
mod stats;
pub mod suite;
pub mod windows;

pub use build::Build;
pub use functions::run_noting_functions;
pub use headers::declared;
pub use overlay::overlay_with_ffmpeg;
pub use places::{
    Cuda, dist, llvm_tool, mingw_tool, program_source, python, python_packages, scratch, tool,
    workspace,
};
pub use recording::assert_as_recorded;
pub use run::{
    GPU_VARIABLE, ROCM_VARIABLE, Ran, Run, gpu, lacking, launched, on_rocm_6, simulated,
    strictly_simulated, zluda,
};
pub use stats::{Dispatch, Stats};
pub use zluda_conformance::patterns;
