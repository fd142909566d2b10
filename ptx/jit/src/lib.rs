//! PTX to loadable kernels, for the driver and the command.
//!
//! An [`Image`] is cheap to read. It becomes a [`Module`] when something in it is first needed, and
//! a [`Compiler`] makes one kernel of that a [`CodeObject`], from the cache or in a worker process.
//! Nothing here links LLVM, starts a thread, or installs a signal or exit handler: this code runs
//! inside other people's programs.

mod cache;
mod code_object;
mod compiler;
mod error;
#[cfg_attr(unix, path = "identity/elf.rs")]
#[cfg_attr(windows, path = "identity/pe.rs")]
mod identity;
mod linker;
mod module;
mod notice;
mod outline;
mod pool;
#[doc(hidden)]
pub mod protocol;
mod worker;

pub use cache::Cache;
pub use code_object::CodeObject;
pub use compiler::{Compiler, Options};
pub use error::Error;
pub use linker::{LinkError, Linker};
pub use module::{Image, Module};
pub use ptx_ir::{
    Diagnostic, DiagnosticKind, Interface, Kernel, Launch, Parameter, Pointer, Variable,
    VariableSpace, system, texture,
};

/// A SHA-256.
type Digest = [u8; 32];

fn digest(bytes: &[u8]) -> Digest {
    <sha2::Sha256 as sha2::Digest>::digest(bytes).into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
