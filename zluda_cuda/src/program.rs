//! A module's PTX and the kernels compiled from it. It belongs to no context, so a reset or a
//! second GPU of the same kind compiles nothing again, and each failure is reported once.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use cuda_abi::driver::CUresult;
use parking_lot::Mutex;
use ptx_jit::{Cache, CodeObject, Compiler, Image, Interface, Options};
use zluda_common::loader;

use crate::error::{Error, Result};

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    let folder = loader::own_folder().unwrap_or("/".as_ref());
    Compiler::new(folder, Cache::from_environment())
});

/// The libraries that have been told that one of their images cannot run.
static LACKING_KERNELS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The calling library, if it is one of those.
pub fn caller_that_lacks_kernels() -> Option<String> {
    loader::calling_library().filter(|it| LACKING_KERNELS.lock().contains(it))
}

/// Tells the user what the compiler found, and gives CUDA's status for it.
pub fn report(error: &ptx_jit::Error) -> Error {
    let status = Error::from(error);
    // NVIDIA's own libraries often lack PTX, and a program may have loaded dozens.
    match (status.0 == CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU)
        .then(loader::calling_library)
        .flatten()
    {
        Some(library) => {
            LACKING_KERNELS.lock().insert(library.clone());
            status.because(format_args!("{library} has kernels that cannot run: {error:#}"))
        }
        None => status.because(format_args!("{error:#}")),
    }
}

type Compiled = OnceLock<Result<Arc<CodeObject>>>;

pub struct Program {
    ptx: ptx_jit::Module,
    kernel_indices: HashMap<String, usize>,
    compiled: Mutex<HashMap<(usize, Options), Arc<Compiled>>>,
    checked: Mutex<HashMap<usize, Arc<OnceLock<Result>>>>,
}

impl Program {
    pub fn parse(image: Image) -> std::result::Result<Arc<Self>, ptx_jit::Error> {
        let ptx = ptx_jit::Module::skimmed(image)?;
        let kernels = ptx.interface().kernels.iter().enumerate();
        let kernel_indices = kernels.map(|(index, kernel)| (kernel.name.clone(), index)).collect();
        Ok(Arc::new(Program {
            ptx,
            kernel_indices,
            compiled: Mutex::default(),
            checked: Mutex::default(),
        }))
    }

    pub fn ptx(&self) -> &ptx_jit::Module {
        &self.ptx
    }

    pub fn interface(&self) -> &Interface {
        self.ptx.interface()
    }

    /// The place of a kernel in the interface.
    pub fn kernel_index(&self, name: &std::ffi::CStr) -> Result<usize> {
        name.to_str()
            .ok()
            .and_then(|name| self.kernel_indices.get(name).copied())
            .ok_or(Error::NOT_FOUND)
    }

    /// Fails if the kernel cannot be translated.
    pub fn check(&self, index: usize, options: &Options) -> Result {
        let slot = self.checked.lock().entry(index).or_default().clone();
        let name = &self.interface().kernels[index].name;
        *slot.get_or_init(|| {
            COMPILER.check(&self.ptx, name, options).map_err(|error| report(&error))
        })
    }

    /// As [`compile`](Self::compile), for a form that another can stand in for. That one reports a failure.
    pub fn compile_quietly(&self, index: usize, options: Options) -> Option<Arc<CodeObject>> {
        self.compile_once(index, options, |error| error.into()).ok()
    }

    /// Whether [`compile`](Self::compile) would need no compiler.
    pub fn is_at_hand(&self, index: usize, options: Options) -> bool {
        let (slot, name) = (self.slot(index, &options), &self.interface().kernels[index].name);
        if slot.get().is_none()
            && let Some(code) = COMPILER.cached(&self.ptx, name, &options)
        {
            let _ = slot.set(Ok(Arc::new(code)));
        }
        slot.get().is_some()
    }

    fn slot(&self, index: usize, options: &Options) -> Arc<Compiled> {
        self.compiled.lock().entry((index, options.clone())).or_default().clone()
    }

    /// A kernel's code. Threads that need the same one wait for one compile, and others go on.
    pub fn compile(&self, index: usize, options: Options) -> Result<Arc<CodeObject>> {
        self.compile_once(index, options, report)
    }

    fn compile_once(
        &self,
        index: usize,
        options: Options,
        fail: fn(&ptx_jit::Error) -> Error,
    ) -> Result<Arc<CodeObject>> {
        let slot = self.slot(index, &options);
        let name = &self.interface().kernels[index].name;
        let compile = || {
            COMPILER.kernel(&self.ptx, name, &options).map(Arc::new).map_err(|error| fail(&error))
        };
        slot.get_or_init(compile).clone()
    }
}
