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
}

impl Program {
    pub fn parse(image: &Image) -> std::result::Result<Arc<Self>, ptx_jit::Error> {
        let ptx = ptx_jit::Module::new(image)?;
        let kernels = ptx.interface().kernels.iter().enumerate();
        let kernel_indices = kernels.map(|(index, kernel)| (kernel.name.clone(), index)).collect();
        Ok(Arc::new(Program { ptx, kernel_indices, compiled: Mutex::default() }))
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

    /// A kernel's code. Threads that need the same one wait for one compile, and others go on.
    pub fn compile(&self, index: usize, options: Options) -> Result<Arc<CodeObject>> {
        let slot = self.compiled.lock().entry((index, options.clone())).or_default().clone();
        let name = &self.interface().kernels[index].name;
        let compile = || {
            COMPILER.kernel(&self.ptx, name, &options).map(Arc::new).map_err(|error| report(&error))
        };
        slot.get_or_init(compile).clone()
    }
}
