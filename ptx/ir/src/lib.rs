//! A PTX module's interface, and its kernels as typed IR.
//!
//! Loading a module checks its syntax and finds its [`Interface`]; that is cheap, and keeps no
//! function body. [`Module::lower`] then parses one kernel and its callees again, decodes them,
//! runs the passes and validates the result. So a kernel that cannot be translated fails alone.

#![forbid(unsafe_code)]

mod callable;
mod decode;
mod diagnostic;
mod index;
mod interface;
mod launch;
mod layout;
mod limits;
mod link;
pub mod op;
mod passes;
pub mod program;
mod reference;
mod signature;
mod survey;
pub mod system;
#[cfg(test)]
mod tests;
pub mod texture;
mod types;
mod validate;

pub use diagnostic::{Diagnostic, DiagnosticKind, Excerpt};
use index::Index;
pub use interface::{Interface, Kernel, Parameter, Pointer, Variable, VariableSpace};
pub use launch::Launch;
pub use layout::Layout;
pub use link::{Linker, Unit};
pub use signature::Signature;
pub use types::Type;
pub use validate::Validated;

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

    /// The text that the spans in its programs refer to.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The text of a kernel, and of what follows it up to the next function.
    pub fn text_of(&self, kernel: &str) -> Option<&str> {
        Some(self.index.callables.text(self.index.callable(kernel)?, &self.source))
    }

    /// Translates one kernel, with the functions and variables that it can reach.
    pub fn lower(&self, kernel: &str) -> Result<Validated, Diagnostic> {
        let lowered = decode::program(&self.source, &self.index, kernel).and_then(|mut program| {
            limits::check(&program)?;
            system::prepare(&mut program, self.interface());
            passes::PASSES.iter().for_each(|pass| pass(&mut program));
            validate::validate(program)
        });
        lowered.map_err(|fault| fault.quoting(&self.source).in_kernel(kernel))
    }

    /// What may not go as on an NVIDIA GPU in `program`, which is one of this module's.
    pub fn warnings(&self, program: &program::Program) -> Vec<Diagnostic> {
        let mut lines = diagnostic::Lines::new(&self.source);
        let faults = program.warnings.iter().cloned();
        faults.map(|fault| fault.among(&mut lines).in_kernel(&program.kernel.name)).collect()
    }

    /// Why each kernel that [`lower`](Self::lower) refuses is refused, in source order. Each
    /// function is decoded once, however many kernels call it.
    pub fn untranslatable(&self) -> Vec<Diagnostic> {
        survey::untranslatable(&self.source, &self.index)
    }
}
