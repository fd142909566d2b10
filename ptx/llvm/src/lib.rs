//! Typed PTX IR to relocatable AMDGPU objects, through LLVM.
//!
//! An object has each kernel under its PTX name, with the arguments of its PTX signature. Module
//! variables are undefined symbols, reached through the GOT. LLVM may end the process when it
//! fails, and ROCm brings its own, so only the compile worker links this crate.

mod builder;
mod emit;
mod gpu;
mod machine;
mod optimize;
#[cfg(test)]
mod tests;

use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};

use inkwell::context::Context;
use inkwell::targets::FileType;
use ptx_ir::{Diagnostic, DiagnosticKind, Launch, Module};

use builder::Builder;
use gpu::Gpu;
use machine::Machine;

/// What to compile for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The GPU, such as `gfx1101`. Anything from a colon on is ignored.
    pub gfx: String,
    /// Gives each kernel two more `u32` arguments: one that is added to `%ctaid.x`, and the value
    /// of `%nctaid.x`. With them, a grid that is too large for HIP can be launched in pieces.
    pub split_grid: bool,
    /// Keeps shared memory in [a pool of global memory](ptx_ir::system::spill). Each kernel gets three
    /// further `u32` arguments: the halves of the pool's address, and the dynamic bytes.
    pub spills_shared: bool,
    /// What the kernels may take for granted.
    pub launch: Launch,
}

/// Which of a module's kernels to compile.
#[derive(Clone, Copy, Debug)]
pub enum Kernels<'a> {
    /// The one of this name.
    One(&'a str),
    /// All of them. The first that fails, fails the whole.
    All,
}

/// Compiles kernels into one relocatable ELF object.
pub fn compile(
    module: &Module,
    kernels: Kernels<'_>,
    options: &Options,
) -> Result<Vec<u8>, Diagnostic> {
    Ok(compile_with_warnings(module, kernels, options)?.0)
}

/// As [`compile`], and also gives the kernels' [warnings](Module::warnings).
pub fn compile_with_warnings(
    module: &Module,
    kernels: Kernels<'_>,
    options: &Options,
) -> Result<(Vec<u8>, Vec<Diagnostic>), Diagnostic> {
    translate(module, kernels, options, Some(FileType::Object))
}

/// Goes only as far as LLVM IR that LLVM's verifier accepts, which takes a small part of the time.
#[doc(hidden)]
pub fn verify(module: &Module, kernel: &str, options: &Options) -> Result<(), Diagnostic> {
    translate(module, Kernels::One(kernel), options, None).map(drop)
}

fn translate(
    module: &Module,
    kernels: Kernels<'_>,
    options: &Options,
    output: Option<FileType>,
) -> Result<(Vec<u8>, Vec<Diagnostic>), Diagnostic> {
    let gpu = Gpu::named(&options.gfx)?;
    let programs = match kernels {
        Kernels::One(name) => vec![module.lower(name)?],
        Kernels::All => {
            let kernels = module.interface().kernels.iter();
            kernels.map(|kernel| module.lower(&kernel.name)).collect::<Result<_, _>>()?
        }
    };
    let generated = panic::catch_unwind(AssertUnwindSafe(|| {
        let (machine, context) = (Machine::of(&gpu)?, Context::create());
        // The context frees the module, so the module may be lent for as long as the context is.
        let llvm_module = ManuallyDrop::new(machine.new_module(&context));
        let llvm_builder = context.create_builder();
        let builder = Builder::new(&context, &llvm_module, &llvm_builder, &gpu, options.launch);
        for program in &programs {
            emit::program(&builder, program, options);
        }
        machine::verify(&llvm_module)?;
        let Some(output) = output else { return Ok(Vec::new()) };
        optimize::run(&builder, &machine)?;
        machine.generate(&llvm_module, output)
    }));
    let generated = generated.unwrap_or_else(|payload| {
        let message = payload.downcast::<String>().map_or("a panic".to_owned(), |text| *text);
        Err(Diagnostic::new(DiagnosticKind::Internal, message))
    });
    let warnings = programs.iter().flat_map(|program| module.warnings(program)).collect();
    generated.map(|code| (code, warnings)).map_err(|diagnostic| match kernels {
        Kernels::One(name) => diagnostic.in_kernel(name),
        Kernels::All => diagnostic,
    })
}
