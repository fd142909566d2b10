//! What the tracer needs of the operating system: other processes, a shared clock, and a mark on a
//! file that lasts as long as its writer.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::{hold, is_held, leave_the_program, release_the_program};
pub use system::{is_running, now, start_writer};

/// The hidden subcommand of `zluda` that is the writer. The ring is its standard input.
pub const WRITER_COMMAND: &str = "trace-writer";

/// The process that a writer serves.
pub(crate) struct Program {
    pub pid: u32,
    pub parent: Option<u32>,
    /// Its name and arguments.
    pub command: Vec<String>,
}

/// What a writer begins with.
pub(crate) struct Start {
    pub program: Program,
    /// The empty file for the ring, and how large that may be.
    pub memory: std::fs::File,
    pub size_limit: u64,
}
