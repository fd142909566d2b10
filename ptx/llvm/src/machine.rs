//! LLVM's side of the work: verifying, running passes and generating code for one GPU.

mod cycles;
mod releases;
mod workarounds;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::ptr;
use std::rc::Rc;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, core as sys};
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};
use ptx_ir::{Diagnostic, DiagnosticKind};

use crate::gpu::{Gpu, WAVE_SIZE};

/// Version 5 loads on every ROCm 6 and 7. LLVM's default does not.
const CODE_OBJECT_VERSION: u64 = 500;

pub(crate) struct Machine(TargetMachine);

fn internal(error: impl ToString) -> Diagnostic {
    let text = error.to_string();
    let words: Vec<_> = text.split_whitespace().take(60).collect();
    Diagnostic::new(DiagnosticKind::Internal, format!("LLVM: {}", words.join(" ")))
}

pub(crate) fn verify(module: &Module<'_>) -> Result<(), Diagnostic> {
    module.verify().map_err(internal)
}

/// For the whole process, once.
fn set_options() {
    // The scheduler's general estimate of the registers in use can cost a kernel some of its waves.
    let words = [c"zluda", c"-amdgpu-use-amdgpu-trackers", workarounds::OPTION].map(CStr::as_ptr);
    // SAFETY: the words are static C strings, and the overview may be null.
    unsafe { LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), ptr::null()) };
}

impl Machine {
    /// Making one takes as long as compiling a small kernel, so the last is kept.
    pub fn of(gpu: &Gpu) -> Result<Rc<Self>, Diagnostic> {
        thread_local! {
            static LAST: Cell<Option<(&'static str, Rc<Machine>)>> = const { Cell::new(None) };
        }
        let kept = LAST.take().filter(|it| it.0 == gpu.name);
        let machine = kept.map_or_else(|| Self::new(gpu).map(Rc::new), |it| Ok(it.1))?;
        LAST.set(Some((gpu.name, machine.clone())));
        Ok(machine)
    }

    fn new(gpu: &Gpu) -> Result<Self, Diagnostic> {
        static INITIALIZE: Once = Once::new();
        INITIALIZE.call_once(|| {
            Target::initialize_amd_gpu(&InitializationConfig::default());
            set_options();
        });
        let triple = TargetTriple::create("amdgcn-amd-amdhsa");
        let machine = Target::from_triple(&triple).map_err(internal)?.create_target_machine(
            &triple,
            gpu.name,
            &format!(
                "+wavefrontsize{WAVE_SIZE},{}{}",
                workarounds::FEATURES,
                workarounds::features_of(gpu)
            ),
            OptimizationLevel::Aggressive,
            RelocMode::PIC,
            CodeModel::Default,
        );
        machine.map(Self).ok_or_else(|| internal(format!("no back end for {}", gpu.name)))
    }

    pub fn new_module<'c>(&self, context: &'c Context) -> Module<'c> {
        let module = context.create_module("ptx");
        module.set_triple(&self.0.get_triple());
        module.set_data_layout(&self.0.get_target_data().get_data_layout());
        let version = context.i32_type().const_int(CODE_OBJECT_VERSION, false);
        module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, version);
        module
    }

    pub fn run_passes(&self, module: &Module<'_>, passes: &str) -> Result<(), Diagnostic> {
        module.run_passes(passes, &self.0, PassBuilderOptions::create()).map_err(internal)
    }

    pub fn generate(&self, module: &Module<'_>, output: FileType) -> Result<Vec<u8>, Diagnostic> {
        verify(module)?;
        let errors = ErrorTrap::set(module);
        let generation = Gpu::named(&self.0.get_cpu().to_string_lossy())?.generation;
        let defined = module.get_functions().filter(|it| it.count_basic_blocks() > 0);
        for function in defined.filter(|&it| !cycles::of(it).latches.is_empty()) {
            releases::keep_waits(function, generation);
        }
        workarounds::apply(module, &self.0).map_err(internal)?;
        let buffer = self.0.write_to_memory_buffer(module, output).map_err(internal)?;
        match errors.first.take() {
            Some(error) if error.contains("exceeds limit") => {
                Err(Diagnostic { kind: DiagnosticKind::Unsupported, ..internal(error) })
            }
            Some(error) => Err(internal(error)),
            None => Ok(buffer.as_slice().to_vec()),
        }
    }
}

/// While it lives, LLVM's errors are kept here, where by default they would end the process.
struct ErrorTrap<'m, 'c> {
    module: &'m Module<'c>,
    first: Box<RefCell<Option<String>>>,
}

impl<'m, 'c> ErrorTrap<'m, 'c> {
    fn set(module: &'m Module<'c>) -> Self {
        let trap = Self { module, first: Box::default() };
        let (context, first) = (module.get_context().raw(), ptr::from_ref(&*trap.first));
        // SAFETY: the context is alive, and `drop` removes the handler before the box is freed.
        unsafe {
            sys::LLVMContextSetDiagnosticHandler(context, Some(keep), first.cast_mut().cast())
        };
        trap
    }
}

impl Drop for ErrorTrap<'_, '_> {
    fn drop(&mut self) {
        let context = self.module.get_context().raw();
        // SAFETY: the context outlives the module that we borrow.
        unsafe { sys::LLVMContextSetDiagnosticHandler(context, None, ptr::null_mut()) };
    }
}

extern "C" fn keep(info: LLVMDiagnosticInfoRef, first: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic and the pointer that `ErrorTrap::set` gave it. The
    // description is a C string of our own, which we free after copying it.
    unsafe {
        if sys::LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let description = sys::LLVMGetDiagInfoDescription(info);
            let text = CStr::from_ptr(description).to_string_lossy().into_owned();
            sys::LLVMDisposeMessage(description);
            (*first.cast::<RefCell<Option<String>>>()).borrow_mut().get_or_insert(text);
        }
    }
}
