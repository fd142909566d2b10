//! Traces of a program's CUDA calls. `docs/tracing.md` is the manual, and has the format.
//!
//! In the traced program, `zluda_interposer` copies each call's raw words into a [`channel`]. A
//! [`writer`] process decodes them by the [`api`] tables and does all work on files. So a call costs
//! the program little, and whatever it had sent outlives its crash.

pub mod api;
pub mod channel;
mod escape;
pub mod launches;
pub mod process;
pub mod read;
pub mod report;
mod target;
pub mod timeline;
pub mod writer;

pub use escape::printable;
pub use target::Target;

/// The variable that names the folder for a trace.
pub const FOLDER_VARIABLE: &str = "ZLUDA_TRACE_DIR";

/// The first line of every `.jsonl` file has this `format`, and this `version` or an earlier one.
const FORMAT: &str = "zluda-trace";
const VERSION: u32 = 1;

/// The subfolder of a trace that holds the program's code.
const MODULES: &str = "modules";

/// The name of a module's files: the start of its image's SHA-256.
fn module_name(image: &[u8]) -> String {
    let digest = <sha2::Sha256 as sha2::Digest>::digest(image);
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
