//! A module: a [`Program`] in one context, with its variables.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use cuda_abi::driver::{CUfunction, CUmodule};
use parking_lot::Mutex;
use zluda_common::handles::Registry;

use crate::context::Life;
use crate::driver;
use crate::error::{Error, Result};
use crate::function::{self, Function, Settings};
use crate::library::Library;
use crate::program::Program;
use crate::texture::reference::References;
use crate::variables::Variables;

static MODULES: Registry<Module> = Registry::new();

pub struct Module {
    handle: usize,
    pub life: Arc<Life>,
    pub program: Arc<Program>,
    /// The library that owns this module, if the program does not.
    pub library: Option<Arc<Library>>,
    pub variables: Variables,
    pub references: References,
    /// The functions that have been asked for, by their kernel's index.
    functions: Mutex<HashMap<usize, Arc<Function>>>,
}

impl Module {
    pub fn load(
        life: Arc<Life>,
        program: Arc<Program>,
        library: Option<Arc<Library>>,
    ) -> Result<Arc<Self>> {
        let managed = library.as_ref().map(|it| it.managed()).transpose()?.flatten();
        life.device.bind()?;
        let (shared, declared) = (|index| managed?.address(index), &program.interface().variables);
        let variables = Variables::new(&life, declared, shared)?;
        if let Some(managed) = managed {
            managed.point_to(declared, &variables.addresses);
        }
        let (references, functions) =
            (References::new(declared, &variables.addresses), Mutex::default());
        Ok(MODULES.insert_with(|handle| Module {
            handle,
            life,
            program,
            library,
            variables,
            references,
            functions,
        }))
    }

    pub fn get(handle: CUmodule) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        MODULES.get(handle).ok_or(Error::INVALID_HANDLE)
    }

    pub fn handle(&self) -> CUmodule {
        std::ptr::without_provenance_mut(self.handle)
    }

    /// The kernel at `index` of the interface. It is not compiled yet.
    pub fn function(self: &Arc<Self>, index: usize) -> Arc<Function> {
        let create = || {
            let settings = match &self.library {
                Some(library) => library.settings(index, self.life.device),
                None => Arc::<Settings>::default(),
            };
            Function::new(self.clone(), index, settings)
        };
        self.functions.lock().entry(index).or_insert_with(create).clone()
    }

    /// As [`function`](Self::function), checked so that a fault shows where CUDA would report it.
    /// An eager runtime asks for every kernel at start-up, so then each waits for its launch.
    pub fn loaded_function(self: &Arc<Self>, index: usize) -> Result<CUfunction> {
        let function = self.function(index);
        if !driver::loads_eagerly() {
            function.check()?;
        }
        Ok(function.handle())
    }

    /// A variable's address and size.
    pub fn variable(&self, name: &CStr) -> Result<(u64, usize)> {
        let mut variables =
            self.program.interface().variables.iter().zip(&self.variables.addresses);
        match variables.find(|(variable, _)| variable.name.as_bytes() == name.to_bytes()) {
            Some((variable, &address)) => Ok((address, variable.size as usize)),
            None if self.program.kernel_index(name).is_ok() => Err(Error::INVALID_VALUE),
            None => self.references.find(name, None).and(Err(Error::INVALID_VALUE)),
        }
    }

    /// Ends the handles of the module and its functions, once their launches are done.
    pub fn unload(&self) -> Result {
        self.life.device.bind()?;
        // A fault in those launches is for other calls to report.
        let _ = self.life.synchronize();
        MODULES.remove(self.handle());
        self.drop_functions();
        Ok(())
    }

    /// Functions hold their module, so this is also what lets it be dropped.
    fn drop_functions(&self) {
        for (_, function) in self.functions.lock().drain() {
            function::release(&function);
        }
    }
}

/// The modules of `library`, in every context, are unloaded.
pub fn unload_all_of(library: &Library) -> Result {
    let is_its = |module: &Module| module.library.as_ref().is_some_and(|it| it.id == library.id);
    for module in MODULES.remove_where(is_its) {
        module.life.library_modules.lock().remove(&library.id);
        module.unload()?;
    }
    Ok(())
}

pub fn release_owned_by(life: &Life) {
    for module in MODULES.remove_where(|module| module.life.id == life.id) {
        module.drop_functions();
    }
}
