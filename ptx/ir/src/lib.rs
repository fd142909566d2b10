//! A PTX module's interface, and its kernels as typed IR.

#![forbid(unsafe_code)]
#![allow(dead_code)]

mod diagnostic;
mod index;
mod interface;
mod layout;
mod types;

pub use diagnostic::{Diagnostic, DiagnosticKind};
use index::Index;
pub use interface::{Interface, Kernel, Parameter, Pointer, TRAP_FLAG, Variable, VariableSpace};

/// Checks the syntax of a whole module and returns its interface.
pub fn interface(source: &str) -> Result<Interface, Diagnostic> {
    Index::build(source).map(|index| index.interface)
}

/// A module whose syntax is right, from which kernels can be translated one at a time.
#[derive(Debug)]
pub struct Module {
    source: String,
    index: Index,
}

impl Module {
    /// Checks the syntax of a whole module, and notes where each function is.
    pub fn parse(source: String) -> Result<Self, Diagnostic> {
        Ok(Self { index: Index::build(&source)?, source })
    }

    /// The module's kernels and variables.
    pub fn interface(&self) -> &Interface {
        &self.index.interface
    }
}
